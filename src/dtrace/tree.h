/*
 * The compiler's data structures: types, syntax nodes, variables, aggregations, actions, probes and
 * clauses. The parser builds a tree of nodes, and the checker a second one with types.
 */
#pragma once

#include "base/vector.h"

#define D_KEY_LIMIT 10
#define D_WIDTH_LIMIT 65535

enum d_type_kind {
	D_VOID,
	D_INTEGER,
	D_FLOAT,
	D_POINTER,
	D_ARRAY,
	D_STRUCT,
	D_UNION,
	D_FUNCTION,
	D_STRING,
	D_TUPLE,      /* an associative array: its members are the keys, its target the value */
	D_TRANSLATED, /* a translator's output: its value is the input, its members are inlines */
	/* These can only be recorded, or used as keys: */
	D_KERNEL_STACK,
	D_USER_STACK, /* in any form but D_FORM_FRAMES, the caller alone */
	D_KERNEL_SYMBOL,
	D_USER_SYMBOL,
};

/* How a stack or an address is printed. */
enum d_form {
	D_FORM_FRAMES,
	D_FORM_MODULE,
	D_FORM_FUNCTION,
	D_FORM_ADDRESS,
};

struct d_member {
	const char *name; /* "" if it has none */
	struct d_type *type;
	uint64_t bit_offset;
	unsigned bit_size; /* 0 unless it is a bit-field */
	struct d_inline *definition;
};

struct d_type {
	enum d_type_kind kind;
	enum d_form form;
	const char *name;
	uint64_t size;
	uint64_t alignment;
	uint64_t count; /* of elements or frames; 0 if unknown */
	struct d_type *target;
	struct d_type *pointer; /* the pointer to this type, once there is one */
	VECTOR(struct d_member) members;
	uint32_t depth; /* how deeply pointers and arrays are nested */
	const struct btf *btf;
	uint32_t kernel_id; /* in BTF, if its members are still to be read */
	bool is_signed;
	bool is_boolean;
	bool is_character; /* so an array of it is text */
	bool is_complete;
	bool is_opaque; /* the type of a kernel variable that the script has not declared */
};

/* Operators of one character stand for themselves. */
enum d_operator {
	D_SHIFT_LEFT = 256,
	D_SHIFT_RIGHT,
	D_AT_MOST,
	D_AT_LEAST,
	D_EQUAL,
	D_UNEQUAL,
	D_AND,
	D_OR,
	D_XOR,
	D_ARROW,
	D_INCREMENT,
	D_DECREMENT,
	D_OPERATOR_END,
};

enum d_node_kind {
	/* In both trees: */
	D_NUMBER,
	D_TEXT,
	D_UNARY,
	D_BINARY,
	D_ASSIGN,
	D_CONDITIONAL,
	D_CAST,
	D_IF, /* `right` and `third` are blocks */
	D_BLOCK,
	/* From the parser: */
	D_NAME, /* as written, with any self->, this->, @ or ` */
	D_CALL,
	D_INDEX,
	D_MEMBER,
	D_POSTFIX,
	D_SIZEOF,
	D_OFFSETOF,
	/* From the checker: */
	D_VARIABLE, /* `list` has its keys */
	D_FIELD,
	D_ELEMENT,
	D_DEREFERENCE,
	D_ADDRESS,
	D_STRINGOF,
	D_BUILTIN,
	D_SUBROUTINE, /* a function of the BPF library, named by `text` */
	D_LET,	      /* `right`, evaluated after `left` has set the binding */
	D_BOUND,
	D_ACTION,
};

enum d_builtin {
	D_ARGUMENT,    /* number `value` */
	D_PROBE_NAME,  /* field `value` */
	D_SHARED_WORD, /* at offset `value` */
	D_HELPER,      /* the result of the BPF helper `value` */
	D_REGISTER,    /* uregs[], at offset `value` */
	D_TIMESTAMP,
	D_EVENT,
	D_ERRNO,
	D_EXECNAME,
	D_PROBE_ID,
	D_CLAUSE_ID,
	D_CHIP,
	D_STACK_DEPTH, /* in these two `value` has flags for bpf_get_stack() */
	D_CALLER,
	D_STACK,
	D_SYMBOL,
	D_COPYIN,
	D_COPYINSTR,
	D_SIGNAL,
	D_WORK_AREA,   /* `value` bytes for the BPF library to work in */
	D_TOKEN_STATE, /* of strtok() */
};

/*
 * A memory operand: bytes at a constant offset from a register, such as the script's memory or the
 * firing's scratch area.
 */
struct d_place {
	uint8_t base;
	int32_t offset;
	uint32_t size;
};

typedef VECTOR(struct d_node *) d_nodes;

struct d_node {
	enum d_node_kind kind;
	int operation; /* an operator, or an enum d_builtin */
	const char *at;
	struct d_type *type;
	struct d_node *left;
	struct d_node *right;
	struct d_node *third;
	d_nodes list;
	uint64_t value;
	const char *text;
	uint32_t room; /* the bytes that a string needs with its terminator, in whole words */
	bool may_be_null;
	bool takes_null;      /* as its first argument */
	bool gives_old_value; /* x++ */
	bool is_increment;    /* an assignment that adds or subtracts `third` */
	const struct d_member *member;
	struct d_variable *variable;
	struct d_place *binding; /* in an assignment such as +=, the place of the old value */
	struct d_action *action;
};

struct d_inline {
	const char *at;
	struct d_type *type;
	const struct d_type *parameters; /* a tuple, or NULL */
	const struct d_node *body;
	bool is_built_in;
	bool is_expanding;
};

/* One value in a record or a key. */
struct d_field {
	struct d_type *type;
	uint32_t offset;
	uint32_t size;
};

typedef VECTOR(struct d_field) d_fields;

enum d_scope {
	D_GLOBAL,
	D_THREAD,
	D_CLAUSE,
};

/* The hash map entries of an aggregation, an associative array or a self-> variable. */
struct d_entries {
	d_fields keys;
	uint32_t id;
	uint32_t key_size;
	uint32_t map;
	uint64_t most; /* the most entries that there can be; UINT64_MAX if unbounded */
};

typedef VECTOR(struct d_clause *) d_clauses;

struct d_variable {
	struct d_type *type;
	enum d_scope scope;
	bool has_declared_keys;
	struct d_entries entries;
	struct d_place place; /* if it has no entries */
	/* For a self-> variable: */
	d_clauses setters;
	d_clauses clearers; /* the clauses that are sure to leave it 0 */
	bool is_gate;	    /* it is the whole predicate of a clause that function_graph serves */
};

static inline bool d_has_entries(const struct d_variable *variable)
{
	return variable->scope == D_THREAD || variable->entries.keys.count;
}

enum d_aggregator {
	D_COUNT,
	D_SUM,
	D_AVG,
	D_MIN,
	D_MAX,
	D_STDDEV,
	D_QUANTIZE,
	D_LQUANTIZE,
	D_LLQUANTIZE,
};

/* The buckets of lquantize() or llquantize(). */
struct d_scale {
	int64_t base;
	int64_t limit;
	int64_t step; /* or the number of steps in a magnitude */
	int64_t factor;
};

struct d_aggregation {
	const char *name;
	const char *function_name;
	enum d_aggregator function;
	struct d_scale scale;
	struct d_entries entries;
	/* The first use's sizes, which set the columns' widths. */
	uint8_t first_key_sizes[D_KEY_LIMIT];
	/* A key needs the unwinder, so the consumer aggregates from records. */
	bool is_in_consumer;
};

static inline bool d_is_histogram(const struct d_aggregation *aggregation)
{
	return aggregation->function >= D_QUANTIZE;
}

/* XOR with this turns a minimum or a maximum into an unsigned number that only grows, and back. */
static inline uint64_t d_min_max_mask(enum d_aggregator function)
{
	return function == D_MAX ? 1ULL << 63 : INT64_MAX;
}

/* The words of an aggregation's entry: a count or a value, a sum, and a 128-bit sum of squares. */
#define D_WORD_LIMIT 4
static inline uint32_t d_word_count(const struct d_aggregation *aggregation)
{
	return aggregation->function == D_STDDEV ? D_WORD_LIMIT
						 : 1U + (aggregation->function == D_AVG);
}

/* A piece of a printf() format: literal text, and then perhaps one conversion. */
struct d_conversion {
	const char *before;
	char letter; /* 0 in the last one */
	char flags[8];
	int width;
	int precision; /* -1 if there is none */
	uint8_t size;  /* as h and hh ask; else 0 */
	bool takes_width;
	bool takes_precision;
	bool is_aggregated; /* %@ */
};

typedef VECTOR(struct d_conversion) d_format;

enum d_action_kind {
	D_TRACE,
	D_TRACEMEM,
	D_PRINTF,
	D_SYSTEM,
	D_FREOPEN,
	D_FTRUNCATE,
	D_SETOPT,
	D_EXIT,
	D_AGGREGATE, /* its values are the keys */
	/* From here on, each works on aggregations as they were when the action ran. */
	D_PRINTA,
	D_CLEAR,
	D_TRUNC,
	D_NORMALIZE,
};

struct d_action {
	enum d_action_kind kind;
	d_nodes values;
	struct d_node *operand; /* these two are for D_AGGREGATE */
	struct d_node *weight;
	d_format format;
	VECTOR(struct d_aggregation *) aggregations;
	bool is_conditional;
	/* Its offsets in the clause's record: */
	uint32_t presence; /* of a word that says whether it ran, if it is conditional */
	uint32_t extra;	   /* of a generation, or of a bucket and what is added to it */
	d_fields fields;
};

enum d_probe_field {
	D_PROVIDER,
	D_MODULE,
	D_FUNCTION_NAME,
	D_PROBE,
	D_PROBE_FIELD_COUNT,
};

typedef VECTOR(struct d_probe *) d_probes;

struct d_probe {
	const char *names[D_PROBE_FIELD_COUNT];
	const struct d_provider *provider;
	uint64_t hook; /* a provider's probes with the same hook share a program */
	uint32_t slot; /* its first slot in that program's probe table */
	uint32_t id;
	void *detail;			 /* private to its provider */
	VECTOR(struct d_point *) points; /* its uprobe addresses, if it is in a process */
	d_clauses clauses;
	struct d_program *program; /* NULL until it has its slots */
};

struct d_description {
	const char *at;
	const char *text;
};

struct d_clause {
	struct d_source *source;
	VECTOR(struct d_description) descriptions;
	struct d_node *predicate;
	struct d_node *body;
	d_probes probes;
	VECTOR(struct d_action *) actions; /* those that add to its record */
	struct d_node *pid;		   /* both NULL unless the record needs them */
	struct d_node *tid;
	/* If function_graph serves it, the variable that is its predicate. */
	struct d_variable *gate;
	uint32_t index;
	uint32_t record_size; /* 0 if it writes no record */
	bool runs_once;
	bool is_confined; /* its predicate holds only in $target */
	bool may_exit;
	bool reads_user_code;
	bool takes_user_stack;
	bool needs_context;
	bool reads_process;
	bool reads_arguments;
	bool predicate_reads_thread; /* pid, tid or execname */
	bool awaits_libraries;
};
