/* Every sample in turn, in the text that `perf script` prints. */
#pragma once

#include "base/output.h"
#include "views/filter.h"

#define SCRIPT_FIELD_NAMES "comm, pid, tid, cpu, time, period, event, ip, sym, symoff, dso, srcline"

struct script_style {
	uint32_t fields; /* 0 for the usual ones */
	bool hides_stacks;
	bool hides_inlined;
	bool shows_nanoseconds;
};

/* Takes perf's list for -F, in which +name and -name change the usual fields. */
MUST_CHECK struct error *script_fields_parse(uint32_t *fields, const char *list);

/* Sorts the samples by time. Returns how many it wrote. */
size_t script_write(const struct profile *profile, sample_vector *samples,
		    const struct filter *filter, struct script_style style, struct output *output);
