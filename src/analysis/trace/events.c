/* The `events` analysis: how often each event fired. */
#include "analysis/trace/analysis.h"
#include "base/clock.h"

#define PEAK_WINDOW (100 * MILLISECOND)

enum {
	COUNT,
	WINDOW,
	IN_WINDOW,
	PEAK
};

static void add(void *state, struct analysis_input *input, const struct trace_event *event)
{
	if (!analysis_wants(input, event->thread, event->cpu, event->time))
		return;
	uint64_t *sums =
		totals_row_for(state, trace_class_of(input->profile, event)->name, 0)->sums;
	uint64_t window = (event->time - analysis_start(input)) / PEAK_WINDOW;

	sums[COUNT]++;
	sums[IN_WINDOW] = sums[WINDOW] == window ? sums[IN_WINDOW] + 1 : 1;
	sums[WINDOW] = window;
	sums[PEAK] = MAX(sums[PEAK], sums[IN_WINDOW]);
}

static void report(void *state, struct analysis_input *input)
{
	struct findings *findings = input->findings;
	uint64_t duration = analysis_duration(input);
	uint64_t window = MIN(duration, PEAK_WINDOW);

	findings_add_table(findings, "events", "Events (the peak is of the busiest 100 ms)", 0);
	vector_each(entry, (totals_table *)state) {
		findings_add_row(findings, entry->sums[COUNT]);
		findings_add_text(findings, "event", "%s",
				  profile_text(input->profile, (string_id)entry->key));
		findings_add_number(findings, "count", CELL_COUNT, entry->sums[COUNT]);
		findings_add_real(findings, "per_second",
				  duration ? (double)entry->sums[COUNT] / seconds_of(duration) : 0);
		findings_add_real(findings, "peak_per_second",
				  duration ? (double)entry->sums[PEAK] / seconds_of(window) : 0);
	}
	totals_table_deinit(state);
}

const struct analysis event_analysis = { "events", "`sonde trace view` shows what it holds",
					 sizeof(totals_table), add, report };
