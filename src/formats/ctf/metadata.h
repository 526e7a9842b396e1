/*
 * A CTF 1.8 trace's metadata, parsed from TSDL: field types, clocks, stream classes and event
 * classes.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"

#define CTF_PACKET_MAGIC 0xc1fc1fc1
/*
 * A stream of Sonde's that has no context for the thread starts each event header with a structure
 * of this name, whose one member is `id`. Babeltrace warns of any other name in a header, and takes
 * the last `id` as the event's.
 */
#define CTF_THREAD_FIELD "sonde_thread"
/*
 * In the name of a data stream of Sonde's that has only counts of discarded events, before their
 * cause.
 */
#define CTF_LOSS_FILE_MARK "_lost-"
#define CTF_DEEPEST_TYPE 100
#define CTF_CAPTION_ROOM 32

enum ctf_kind {
	CTF_INTEGER,
	CTF_FLOAT,
	CTF_STRING,
	CTF_ARRAY,
	CTF_SEQUENCE,
	CTF_STRUCT,
	CTF_VARIANT,
};

enum ctf_order {
	CTF_NATIVE,
	CTF_LITTLE,
	CTF_BIG,
};

/*
 * What a header's or context's integer field means to the reader, as CTF 2's roles do. Such a field
 * is not printed.
 */
enum ctf_role {
	CTF_NO_ROLE,
	CTF_MAGIC,
	CTF_STREAM_CLASS,
	CTF_STREAM_INSTANCE,
	CTF_CONTENT_SIZE,
	CTF_PACKET_SIZE,
	CTF_DISCARDED,
	CTF_PACKET_NUMBER,
	CTF_PACKET_END,
	CTF_EVENT_CLASS,
	CTF_TIME,
	CTF_THREAD,
	CTF_PROCESS_IDENTITY,
	CTF_THREAD_IDENTITY,
	CTF_ROLE_COUNT,
};

enum ctf_scope {
	CTF_PACKET_HEADER,
	CTF_PACKET_CONTEXT,
	CTF_EVENT_HEADER,
	CTF_STREAM_CONTEXT,
	CTF_EVENT_CONTEXT,
	CTF_FIELDS,
	CTF_SCOPE_COUNT,
};

/* One mapping of an enumeration. */
struct ctf_label {
	const char *name;
	uint64_t first;
	uint64_t last;
};

/* As parsed, types share their parts. Resolving gives each scope a tree of its own. */
struct ctf_type {
	enum ctf_kind kind;
	enum ctf_order order;
	enum ctf_role role;
	uint32_t size; /* both in bits */
	uint32_t alignment;
	uint8_t base;
	bool is_signed;
	bool is_text; /* a character, or an array or sequence of them */
	bool is_enumeration;
	const char *name;	  /* as a member, without the underscore that guards keywords */
	const char *written_name; /* with it */
	const char *clock;
	const char *reference;	  /* the path of a sequence's length, or of a variant's tag */
	uint64_t count;		  /* of an array */
	struct ctf_type *members; /* an array or a sequence has one */
	size_t member_count;
	const struct ctf_label *labels;
	size_t label_count;
	/* Set by resolving: */
	const char *caption; /* ", NAME = ", readable for CTF_CAPTION_ROOM bytes at least */
	size_t caption_length;
	bool is_plain;			 /* a little-endian integer that starts at any whole byte */
	uint32_t slot;			 /* in the decoder, if it is a length or tag; else 0 */
	const struct ctf_type *source;	 /* what `reference` names */
	const struct ctf_type **choices; /* of a variant, for each of its tag's labels */
};

struct ctf_clock {
	const char *name;
	uint64_t frequency;
	int64_t offset_seconds;
	int64_t offset;
	const char *uuid; /* or NULL */
};

struct ctf_event_class {
	const char *name;
	const char *title; /* "ORIGIN NAME: " */
	size_t title_length;
	const char *uri;
	uint64_t id;
	uint64_t stream_id;
	int64_t level;				  /* -1 if it has none */
	struct ctf_type *scopes[CTF_SCOPE_COUNT]; /* only CTF_EVENT_CONTEXT and CTF_FIELDS */
};

struct ctf_stream_class {
	uint64_t id;
	struct ctf_type *scopes[CTF_SCOPE_COUNT]; /* only those up to CTF_STREAM_CONTEXT */
	const struct ctf_clock *clock;		  /* NULL if its events have no times */
	unsigned discarded_size;
	struct map events; /* by id */
};

struct ctf_env_entry {
	const char *name;
	const char *value;
};

struct ctf_metadata {
	enum ctf_order order;
	const char *uuid;
	struct ctf_type *packet_header;
	VECTOR(struct ctf_env_entry) environment;
	VECTOR(struct ctf_clock) clocks;
	VECTOR(struct ctf_stream_class) streams;
	VECTOR(struct ctf_event_class) events;
	uint32_t slot_count;
	struct arena arena;
};

/* The file may be plain or packetized TSDL. Call ctf_metadata_deinit() even after a failure. */
MUST_CHECK struct error *ctf_metadata_init(struct ctf_metadata *metadata, struct span file);
void ctf_metadata_deinit(struct ctf_metadata *metadata);
/* NULL if it has none. */
const char *ctf_environment(const struct ctf_metadata *metadata, const char *name);

static inline bool ctf_label_covers(const struct ctf_label *label, uint64_t value)
{
	return value - label->first <= label->last - label->first;
}

/* The two stages of ctf_metadata_init(). */
MUST_CHECK struct error *ctf_parse(struct ctf_metadata *metadata, const char *text);
MUST_CHECK struct error *ctf_resolve(struct ctf_metadata *metadata);
