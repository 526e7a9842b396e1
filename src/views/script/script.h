/* Prints every sample in turn, in the format of `perf script`. */
#pragma once

#include "analysis/filter.h"
#include "base/output.h"
#include "model/kept_samples.h"
#include "views/script/script_fields.h"

struct script_event {
	enum script_kind kind;
	bool is_page_fault;
};

enum script_times {
	TIMES_AS_RECORDED,
	TIMES_FROM_FIRST,
	TIMES_FROM_PREVIOUS,
};

struct script_style {
	struct script_fields fields;
	const struct script_event *events; /* one for each event of the profile; or NULL */
	uint64_t max_stack;		   /* 0 for no limit */
	enum script_times times;
	bool hides_stacks;
	bool hides_inlined;
	bool shows_nanoseconds;
};

/* Sorts the samples by time, and drops those that it does not show. Returns how many are left. */
size_t script_write(const struct profile *profile, struct kept_samples *samples,
		    const struct filter *filter, struct script_style style, struct output *output);
