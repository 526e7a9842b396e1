/*
 * Command-line parsing from tables, which also give each command its --help.
 *
 * In a command that perf has too, each of perf's flags is honoured with perf's meaning or refused
 * by name, so that none is misread as another. refused_options() holds the second kind, and
 * tests/support/perf_flags.py checks both against perf's own lists. The forms that perf derives
 * from a long name, --no-NAME and abbreviations, are refused with the name to use.
 */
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
/* PID_MAX_LIMIT in the kernel. */
#define HIGHEST_TASK_ID (4 * MIB)

struct option_group {
	const char *title;
	const struct option_spec *specs;
	struct error *(*apply)(void *context, int id, const char *value);
	void *context;
};

/*
 * A row for refused_options(). Either `letter` may be 0 or `name` NULL. `meaning` goes on from "in
 * perf it", and ends with what to use here, if there is anything:
 *
 *	REFUSED('D', "dump-raw-trace", "dumps the raw records; `sonde script` prints the samples")
 */
#define REFUSED(letter, name, meaning)                                                             \
	{                                                                                          \
		(letter) ? (letter) : LONG_ONLY, name, NULL, meaning, NULL                         \
	}

/* As any group, it takes its letters and names from later ones. --help leaves it out. */
struct option_group refused_options(const struct option_spec *specs);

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
/* For a value or a use that only perf has, such as "--sort mem". `meaning` is as for REFUSED. */
MUST_CHECK struct error *option_refuse(const char *as_typed, const char *meaning);
MUST_CHECK struct error *option_duration(const char *value, uint64_t *nanoseconds);
bool any_word_starts_command(const char *word, bool follows_dashes);
