#include "capture/switch_times.h"

#include "base/clock.h"
#include "stacks/perf_records.h"

/* So many records from one CPU in so short a time are a flood. They fill 160 KiB of its ring. */
#define FLOOD_RECORDS 5000
#define FLOOD_TIME (50 * MILLISECOND)

void switch_times_deinit(struct switch_times *times)
{
	vector_deinit(&times->cpus);
}

static bool is_flooded(struct cpu_switches *cpu, uint64_t time)
{
	if (++cpu->burst_size < FLOOD_RECORDS)
		return false;
	uint64_t elapsed = time - cpu->burst_start;

	cpu->burst_start = time;
	cpu->burst_size = 0;
	return elapsed < FLOOD_TIME;
}

/* Waits may need the same records. A process that was attached to meanwhile has them on. */
static void pause_reports(struct switch_times *times)
{
	if (times->events->reports_switches)
		return;
	event_set_enable_switch_reporters(times->events, false);
	times->is_paused = true;
}

bool switch_times_resume(struct switch_times *times, uint64_t most_timeslices, uint64_t elapsed)
{
	/* A timeslice makes two records, and two threads that take turns make a flood. */
	if (!times->is_paused || most_timeslices * 4 * FLOOD_TIME >= FLOOD_RECORDS * elapsed)
		return false;
	event_set_enable_switch_reporters(times->events, true);
	times->is_paused = false;
	times->complete_since = clock_now();
	return true;
}

bool switch_times_cover(const struct switch_times *times, uint64_t time)
{
	return (times->events->times_switches || times->events->reports_switches) &&
	       !times->is_paused && time && time >= times->complete_since;
}

struct cpu_run switch_times_take_record(struct switch_times *times,
					const struct perf_event_header *header, struct cursor body,
					uint32_t cpu)
{
	if (header->type != PERF_RECORD_SWITCH && header->type != PERF_RECORD_EXIT &&
	    header->type != PERF_RECORD_LOST)
		return (struct cpu_run){ 0 };
	while (times->cpus.count <= cpu)
		vector_push(&times->cpus, { 0 });
	struct cpu_switches *state = &times->cpus.items[cpu];
	struct cpu_run run = state->current;

	run.end = perf_record_time(&times->events->tracker, header, body);
	state->current = (struct cpu_run){ 0 };
	if (header->type == PERF_RECORD_LOST) {
		times->complete_since = MAX(times->complete_since, run.end);
		return (struct cpu_run){ 0 };
	}
	if (is_flooded(state, run.end))
		pause_reports(times);
	/* An exit has the process and its parent before the thread; a switch only the process. */
	cursor_bytes(&body, (header->type == PERF_RECORD_EXIT ? 2 : 1) * sizeof(uint32_t));
	uint32_t tid = cursor_u32(&body);

	if (header->type == PERF_RECORD_SWITCH && !(header->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
		state->current = (struct cpu_run){ tid, .start = run.end };
		return (struct cpu_run){ 0 };
	}
	return (struct cpu_run){ tid, run.tid == tid ? run.start : 0, run.end };
}
