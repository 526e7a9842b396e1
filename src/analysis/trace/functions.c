/* The `functions` analysis: the time in each traced function. */
#include "analysis/trace/analysis.h"
#include "model/trace/nesting.h"

enum {
	CALLS,
	TOTAL,
	SELF,
	LONGEST
};

struct functions {
	struct analysis_input *input;
	struct nesting calls;
	totals_table entries;
};

static void add_call(void *context, const struct slice *slice, const struct trace_event *end)
{
	struct functions *functions = context;
	const struct analysis_input *input = functions->input;

	(void)end;
	if (!analysis_wants(input, slice->thread, CPU_ANY, slice->start))
		return;
	uint64_t *sums = totals_row_for(&functions->entries,
					input->profile->stacks.items[slice->stack].location, 0)
				 ->sums;

	sums[CALLS]++;
	sums[TOTAL] += slice->is_recursive ? 0 : slice->length;
	sums[SELF] += slice->self;
	sums[LONGEST] = MAX(sums[LONGEST], slice->length);
}

static void add(void *state, struct analysis_input *input, const struct trace_event *event)
{
	struct functions *functions = state;
	const struct filter *filter = input->options->filter;

	if (!functions->input)
		*functions = (struct functions){ input, .calls = { input->profile, 1U << SLICE_CALL,
								   add_call, state, filter->from,
								   .until = filter->until } };
	nesting_add(&functions->calls, event);
}

static void report(void *state, struct analysis_input *input)
{
	struct functions *functions = state;
	struct findings *findings = input->findings;

	nesting_finish(&functions->calls);
	findings_add_table(findings, "functions", "Functions", 0);
	vector_each(entry, &functions->entries) {
		findings_add_row(findings, entry->sums[SELF]);
		findings_add_number(findings, "self", CELL_TIME, entry->sums[SELF]);
		findings_add_number(findings, "total", CELL_TIME, entry->sums[TOTAL]);
		findings_add_number(findings, "calls", CELL_COUNT, entry->sums[CALLS]);
		findings_add_number(findings, "max", CELL_TIME, entry->sums[LONGEST]);
		analysis_add_function(input, "function", (location_id)entry->key);
	}
	if (functions->calls.lacks_threads)
		findings_add_note(findings, "%s", NO_THREADS_NOTE);
	nesting_deinit(&functions->calls);
	totals_table_deinit(&functions->entries);
}

const struct analysis function_analysis = {
	"functions", "build with -finstrument-functions, and record with --preload functions",
	sizeof(struct functions), add, report
};
