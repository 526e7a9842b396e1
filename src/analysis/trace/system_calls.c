/* The `syscalls` analysis: how long each system call took, and how often it failed. */
#include "analysis/trace/analysis.h"
#include "model/trace/nesting.h"

#define HIGHEST_ERRNO 4095

struct system_calls {
	struct analysis_input *input;
	struct nesting calls;
	totals_table entries;
};

static void add_call(void *context, const struct slice *slice, const struct trace_event *end)
{
	struct system_calls *calls = context;
	const struct profile *profile = calls->input->profile;

	if (!end || !analysis_wants(calls->input, slice->thread, slice->cpu, slice->start))
		return;
	struct totals_row *entry =
		totals_row_for(&calls->entries, profile->stacks.items[slice->stack].location, 0);

	totals_row_add_length(entry, slice->length);
	*entry->sums += trace_event_number(profile, end, "ret") >= (uint64_t)-HIGHEST_ERRNO;
}

static void add(void *state, struct analysis_input *input, const struct trace_event *event)
{
	struct system_calls *calls = state;

	if (!calls->input)
		*calls = (struct system_calls){ input,
						.calls = { input->profile, 1U << SLICE_SYSTEM_CALL,
							   add_call, .context = state } };
	nesting_add(&calls->calls, event);
}

static void report(void *state, struct analysis_input *input)
{
	struct system_calls *calls = state;

	findings_add_table(input->findings, "syscalls", "System calls that returned", 0);
	vector_each(entry, &calls->entries) {
		findings_add_row(input->findings, totals_row_length(entry));
		analysis_add_function(input, "call", (location_id)entry->key);
		findings_add_number(input->findings, "errors", CELL_COUNT, *entry->sums);
		findings_add_lengths(input->findings, &entry->lengths);
	}
	if (calls->calls.lacks_threads)
		findings_add_note(input->findings, "%s", NO_THREADS_NOTE);
	nesting_deinit(&calls->calls);
	totals_table_deinit(&calls->entries);
}

const struct analysis system_call_analysis = { "syscalls", "record with --syscall '*'",
					       sizeof(struct system_calls), add, report };
