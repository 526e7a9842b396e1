/* The entry points of Sonde's subcommands. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Runs the command that argv[0] names. */
MUST_CHECK struct error *commands_dispatch(char **argv, int *status);
void commands_print_usage(FILE *stream);

/*
 * argv[0] is the subcommand's name. *status starts as 0, and a subcommand sets it only to pass on
 * the exit status of a program that it launched, or to report a finding.
 */
MUST_CHECK struct error *command_record(char **argv, int *status);
MUST_CHECK struct error *command_report(char **argv, int *status);
MUST_CHECK struct error *command_fold(char **argv, int *status);
MUST_CHECK struct error *command_flame(char **argv, int *status);
MUST_CHECK struct error *command_view(char **argv, int *status);
MUST_CHECK struct error *command_export(char **argv, int *status);
MUST_CHECK struct error *command_top(char **argv, int *status);
MUST_CHECK struct error *command_watch(char **argv, int *status);
MUST_CHECK struct error *command_trace(char **argv, int *status);
MUST_CHECK struct error *command_stat(char **argv, int *status);
MUST_CHECK struct error *command_script(char **argv, int *status);
MUST_CHECK struct error *command_annotate(char **argv, int *status);
MUST_CHECK struct error *command_diff(char **argv, int *status);
MUST_CHECK struct error *command_dump(char **argv, int *status);
MUST_CHECK struct error *command_perfmap(char **argv, int *status);
MUST_CHECK struct error *command_dtrace(char **argv, int *status);
MUST_CHECK struct error *command_list(char **argv, int *status);
MUST_CHECK struct error *command_doctor(char **argv, int *status);

struct record_options;
/* Records the target and writes its flame graph to `path`, for `sonde record -o FILE.svg`. */
MUST_CHECK struct error *record_and_draw(struct record_options *options, const char *path,
					 int *status);
