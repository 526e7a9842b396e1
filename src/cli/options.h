/* Command-line parsing from tables, which also give each command its --help. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct option_spec {
	int id; /* its letter, or from LONG_ONLY up if it has none; 0 ends a table */
	const char *name;
	const char *value; /* NULL for a flag */
	const char *help;  /* NULL hides an alias */
	/* For a value that may be left out: whether the next word is one. */
	bool (*is_value)(const char *word);
};

#define LONG_ONLY 256

struct option_group {
	const char *title;
	const struct option_spec *specs;
	struct error *(*apply)(void *context, int id, const char *value);
	void *context;
};

struct command_line {
	const char *usage;
	const char *summary;
	/* Where two groups share a letter or name, the earlier one has it. */
	const struct option_group *groups;
	size_t group_count;
	/* Whether a word that is no option starts a command. If NULL, none does. */
	bool (*starts_command)(const char *word, bool follows_dashes);
	const char **file; /* gets any other such word; NULL if there may be none */
	const char **second_file;
	text_vector *operands; /* if not NULL, gets all such words instead */
	char **command;	       /* set if there is one */
	bool showed_help;      /* so there is nothing more to do */
};

/* argv[0] is the command's name. */
MUST_CHECK struct error *options_parse(struct command_line *line, char **argv);
MUST_CHECK struct error *option_wrong(const char *option, const char *value, const char *expected);
MUST_CHECK struct error *option_duration(const char *value, uint64_t *nanoseconds);
bool any_word_starts_command(const char *word, bool follows_dashes);
