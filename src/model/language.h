/*
 * The part of a runtime's table that needs no process: what it knows about the names and command
 * lines in a profile, whichever tool recorded that. unwind/runtime.h has the rest.
 */
#pragma once

#include "base/common.h"

/* For fnmatch(): the version at the end of a program's name. */
#define LAUNCHER_VERSION "*([0-9.])"

enum launcher_kind {
	LAUNCHER_INTERPRETER, /* its first operand is a script */
	LAUNCHER_WRAPPER,     /* its operands are a command */
};

/*
 * The command-line grammar of a program that runs another; see analysis/target_name.c. Lists of
 * words are patterns for fnmatch(), with spaces between them.
 */
struct launcher {
	const char *programs;
	/* As for getopt(): a colon follows one with a value, and two if that must be attached. */
	const char *letters;
	const char *flags;	/* whole words that stand alone */
	const char *valued;	/* whole words with a value: the next word, or what follows "=" */
	const char *shown;	/* flags that say what kind of name follows */
	const char *subcommand; /* the one that runs a command */
	enum launcher_kind kind;
	char module_letter;  /* its value is a module that is run */
	bool takes_number;   /* before the command */
	bool takes_settings; /* NAME=VALUE, there too */
	bool has_arguments_after_dashes;
};

struct frame_description;
struct frame_role;

/* Any member but `name` may be NULL. */
struct language {
	const char *name;  /* of the runtime's folder */
	const char *title; /* for messages, if the runtime can cut a stack with CUT_RUNTIME */
	const char *package_file;  /* the name of a script that stands for its folder */
	const char *script_suffix; /* of its source files, if its frames are MODULE_SCRIPT */
	const struct launcher *launcher;
	/* Changes the role of a frame that it knows, and leaves any other; see model/roles.h. */
	void (*refine_role)(const struct frame_description *frame, struct frame_role *role);
};

/* In the order of the list of runtimes; NULL past its end. runtimes/list.c defines it. */
const struct language *language_at(size_t index);
