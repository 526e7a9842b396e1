/* The options of the commands that read a profile: the input, filters, stacks and waits. */
#pragma once

#include "cli/options.h"
#include "cli/profile_reader.h"

struct option_group input_options(struct profile_reader *reader);
struct option_group filter_options(struct filter *filter);
struct option_group task_filter_options(struct filter *filter);
struct option_group stack_options(struct stack_options *options);
struct option_group wait_options(struct wall_time_options *options);

/* Applies the option of filter_options() that has this letter. */
MUST_CHECK struct error *filter_option(struct filter *filter, int letter, const char *value);
MUST_CHECK struct error *filter_option_time(struct filter *filter, const char *value);
