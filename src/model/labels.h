/*
 * Labels, as pprof has them: keys with values on a sample, a wait or a traced event, such as the
 * lock that was waited for or the task that ran.
 *
 * Sets of labels are interned as stacks are. Each is a smaller set plus one label, in the order of
 * the labels' text, so equal sets have one id. Set 0 is the empty one.
 */
#pragma once

#include "model/strings.h"

/* Readers keep each set to this size. Sets share their tails, so copying all could be quadratic. */
#define MOST_LABELS_IN_A_SET 64

typedef uint32_t label_set_id;

struct label {
	string_id key;
	string_id text; /* 0 if the value is a number */
	int64_t number;
	string_id unit;	   /* of the number; may be 0 */
	label_set_id rest; /* the set's other labels; always a lower id */
};

typedef VECTOR(struct label) label_vector;
/* By label_set_id: each set's first label. */
typedef INTERN_TABLE(struct label) label_table;

/* A table of label sets, with the strings that they refer to. */
struct label_space {
	label_table *sets;
	struct strings *strings;
};

void label_table_init(label_table *sets);

/* Ignores each label's `rest`, leaves out those without a key, and empties `labels`. */
label_set_id labels_intern(struct label_space space, label_vector *labels);

/* Copies sets from one table into another, each once. Zero the last two members. */
struct label_copier {
	const label_table *source;
	const struct strings *source_strings;
	struct label_space target;
	string_id (*intern)(struct strings *strings, const char *text);
	id_vector copies; /* the target's ids plus 1, by the source's */
	label_vector labels;
};

void label_copier_deinit(struct label_copier *copier);
label_set_id label_copier_copy(struct label_copier *copier, label_set_id set);
