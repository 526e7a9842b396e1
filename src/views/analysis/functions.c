/* The time in each traced function. */
#include "model/nesting.h"
#include "views/analysis/analysis.h"

enum {
	CALLS,
	TOTAL,
	SELF,
	LONGEST
};

struct functions {
	struct study *study;
	struct nesting calls;
	ledger entries;
};

/* The time is what lies in the study's, so a function that was entered before it still counts. */
static void add_call(void *context, const struct slice *slice, const struct trace_event *end)
{
	struct functions *functions = context;
	const struct study *study = functions->study;
	const struct stack *stacks = study->profile->stacks.items;
	uint64_t start = MAX(slice->start, study_start(study));
	uint64_t length = slice->start + slice->length - MIN(slice->start + slice->length, start);

	(void)end;
	if (slice->start + slice->length < start ||
	    !study_wants(study, slice->thread, CPU_ANY, start))
		return;
	uint64_t *sums = ledger_entry(&functions->entries, stacks[slice->stack].location, 0)->sums;

	sums[CALLS]++;
	sums[TOTAL] += slice->is_recursive ? 0 : length;
	sums[SELF] += length;
	sums[LONGEST] = MAX(sums[LONGEST], length);
	if (slice->depth)
		ledger_entry(&functions->entries, stacks[stacks[slice->stack].caller].location, 0)
			->sums[SELF] -= length;
}

static void add(void *state, struct study *study, const struct trace_event *event)
{
	struct functions *functions = state;

	if (!functions->study)
		*functions = (struct functions){ study, .calls = { study->profile, 1U << SLICE_CALL,
								   add_call, .context = state } };
	nesting_add(&functions->calls, event);
}

static void report(void *state, struct study *study)
{
	struct functions *functions = state;
	struct findings *findings = study->findings;

	nesting_finish(&functions->calls);
	findings_add_table(findings, "functions", "Functions", 0);
	vector_each(entry, &functions->entries) {
		findings_add_row(findings, entry->sums[SELF]);
		findings_add_number(findings, "self", CELL_TIME, entry->sums[SELF]);
		findings_add_number(findings, "total", CELL_TIME, entry->sums[TOTAL]);
		findings_add_number(findings, "calls", CELL_COUNT, entry->sums[CALLS]);
		findings_add_number(findings, "max", CELL_TIME, entry->sums[LONGEST]);
		study_add_function(study, "function", (location_id)entry->key);
	}
	if (functions->calls.lacks_threads)
		findings_add_note(findings, "%s", NO_THREADS_NOTE);
	nesting_deinit(&functions->calls);
	ledger_deinit(&functions->entries);
}

const struct analysis function_analysis = {
	"functions", "build with -finstrument-functions, and record with --preload functions",
	sizeof(struct functions), add, report
};
