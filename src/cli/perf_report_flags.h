/* The flags of perf's report, script, diff and annotate that Sonde honours or refuses alike. */
#pragma once

#include "arch/disassembler.h"
#include "cli/input_options.h"

/* perf's forms of --time. Put it before filter_options(); it needs profile_reader_load(). */
struct option_group perf_time_options(struct profile_reader *reader);
/* Tells -d FILE from perf script's -d. It goes before filter_options() too. */
struct option_group perf_script_letters(struct filter *filter);
/* Put these last, so that a command's own options may honour any of them. */
struct option_group perf_report_refusals(void);
/* The refusals that top has too. */
struct option_group perf_viewing_refusals(void);
MUST_CHECK struct error *option_separator(const char *value, const char **separator);
MUST_CHECK struct error *option_disassembler_style(const char *value, enum syntax *syntax);
/* Tells Sonde's -p PID and -C CPU from the meanings that some commands of perf give the letters. */
bool is_id_list(const char *word);
