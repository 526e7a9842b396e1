/* How long each system call took, and how often it failed. */
#include "analysis/trace/analysis.h"
#include "model/nesting.h"

#define HIGHEST_ERRNO 4095

struct system_calls {
	struct study *study;
	struct nesting calls;
	totals_table entries;
};

static void add_call(void *context, const struct slice *slice, const struct trace_event *end)
{
	struct system_calls *calls = context;
	const struct profile *profile = calls->study->profile;

	if (!end || !study_wants(calls->study, slice->thread, slice->cpu, slice->start))
		return;
	struct entry *entry =
		totals_entry(&calls->entries, profile->stacks.items[slice->stack].location, 0);

	entry_add_length(entry, slice->length);
	*entry->sums += trace_event_number(profile, end, "ret") >= (uint64_t)-HIGHEST_ERRNO;
}

static void add(void *state, struct study *study, const struct trace_event *event)
{
	struct system_calls *calls = state;

	if (!calls->study)
		*calls = (struct system_calls){ study,
						.calls = { study->profile, 1U << SLICE_SYSTEM_CALL,
							   add_call, .context = state } };
	nesting_add(&calls->calls, event);
}

static void report(void *state, struct study *study)
{
	struct system_calls *calls = state;

	findings_add_table(study->findings, "syscalls", "System calls that returned", 0);
	vector_each(entry, &calls->entries) {
		findings_add_row(study->findings, entry_total(entry));
		study_add_function(study, "call", (location_id)entry->key);
		findings_add_number(study->findings, "errors", CELL_COUNT, *entry->sums);
		findings_add_lengths(study->findings, &entry->lengths);
	}
	if (calls->calls.lacks_threads)
		findings_add_note(study->findings, "%s", NO_THREADS_NOTE);
	nesting_deinit(&calls->calls);
	totals_table_deinit(&calls->entries);
}

const struct analysis system_call_analysis = { "syscalls", "record with --syscall '*'",
					       sizeof(struct system_calls), add, report };
