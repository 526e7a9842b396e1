/* The target and sampling options that record, flame, top, stat and watch share. */
#pragma once

#include "cli/options.h"
#include "record/recorder.h"

struct option_group target_options(struct target *target);
struct option_group sampling_options(struct record_options *options);
/* The few sampling options that `sonde watch` takes. */
struct option_group watch_sampling_options(struct record_options *options);
struct option_group off_cpu_options(struct sampling_request *sampling);
/* For -D. */
MUST_CHECK struct error *option_delay(const char *value, uint64_t *nanoseconds);
/*
 * Refuses a -G between two -e. Call it for each -e, before that is parsed; *has_preceded starts as
 * false.
 */
MUST_CHECK struct error *option_event_order(const struct target *target, bool *has_preceded);
/* For a command that takes one running process. `word` may be NULL. */
MUST_CHECK struct error *target_from_word(struct target *target, const char *word);
