#include "capture/accounting/switch_times.h"

#include "base/clock.h"
#include "unwind/perf_records.h"

/* So many records from one CPU in so short a time are a flood. They fill 160 KiB of its ring. */
#define FLOOD_RECORDS 5000
#define FLOOD_TIME (50 * MILLISECOND)
/* The fastest flood takes about ten times this to fill the usual ring of an ordinary user. */
#define LOOKAHEAD_INTERVAL MILLISECOND

void switch_times_deinit(struct switch_times *times)
{
	vector_deinit(&times->cpus);
}

static struct cpu_switches *state_of(struct switch_times *times, uint32_t cpu)
{
	return vector_slot(&times->cpus, cpu);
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

/* Whether the records that have come since the last call hold a flood. */
static bool has_flood(struct switch_times *times, struct cpu_slot *slot)
{
	struct cpu_switches *state = state_of(times, slot->cpu);
	struct perf_event_header header;
	struct cursor body;
	bool has = false;

	perf_ring_refresh(&slot->ring);
	for (state->scanned = MAX(state->scanned, slot->ring.position);
	     perf_ring_peek(&slot->ring, state->scanned, &header, &body);
	     state->scanned += header.size) {
		if (header.type == PERF_RECORD_SWITCH)
			has |= is_flooded(state,
					  perf_record_time(&times->events->tracker, &header, body));
	}
	return has;
}

void switch_times_look_ahead(struct switch_times *times)
{
	uint64_t now = clock_now();
	bool must_pause = false;

	/* Off-CPU recording needs every switch record. */
	if (!times->events->times_switches || times->events->reports_switches ||
	    now < times->next_lookahead)
		return;
	times->next_lookahead = now + LOOKAHEAD_INTERVAL;
	vector_each(slot, &times->events->cpus)
		must_pause |= has_flood(times, slot);
	if (!must_pause)
		return;
	times->paused_at = times->paused_at ? times->paused_at : now;
	/*
	 * Also during a pause: a process that was attached to meanwhile has its switch events
	 * enabled.
	 */
	event_set_enable_switch_events(times->events, false);
}

bool switch_times_resume(struct switch_times *times, uint64_t most_timeslices, uint64_t elapsed)
{
	/* A timeslice makes two records, and two threads that take turns make a flood. */
	if (!times->paused_at || most_timeslices * 4 * FLOOD_TIME >= FLOOD_RECORDS * elapsed)
		return false;
	event_set_enable_switch_events(times->events, true);
	times->paused_at = 0;
	times->complete_since = clock_now();
	return true;
}

bool switch_times_cover(const struct switch_times *times, uint64_t time)
{
	return (times->events->times_switches || times->events->reports_switches) &&
	       (!times->paused_at || times->last_record < times->paused_at) && time &&
	       time >= times->complete_since;
}

/* In each of these records the tid follows the pid, and in PERF_RECORD_EXIT the ppid too. */
static uint32_t thread_in(const struct perf_event_header *header, struct cursor body)
{
	cursor_bytes(&body, (header->type == PERF_RECORD_EXIT ? 2 : 1) * sizeof(uint32_t));
	return cursor_u32(&body);
}

struct cpu_run switch_times_take_record(struct switch_times *times,
					const struct perf_event_header *header, struct cursor body,
					uint32_t cpu)
{
	const struct cpu_run none = { 0 };

	if (header->type != PERF_RECORD_SWITCH && header->type != PERF_RECORD_EXIT &&
	    header->type != PERF_RECORD_COMM && header->type != PERF_RECORD_LOST)
		return none;
	struct cpu_switches *state = state_of(times, cpu);
	uint64_t time = perf_record_time(&times->events->tracker, header, body);
	uint32_t tid = thread_in(header, body);
	struct cpu_run ended = { tid, state->current.tid == tid ? state->current.start : 0, time };
	struct cpu_run begun = { tid, .start = time };

	times->last_record = time;
	if (header->type == PERF_RECORD_LOST) {
		times->complete_since = MAX(times->complete_since, time);
		state->current = none;
		return none;
	}
	if (header->type == PERF_RECORD_COMM) {
		/* Other than by exec, a thread may be renamed by a sibling. */
		if (!ended.start && !(header->misc & PERF_RECORD_MISC_COMM_EXEC))
			return none;
		state->current = begun;
		return ended;
	}
	bool is_switch_in =
		header->type == PERF_RECORD_SWITCH && !(header->misc & PERF_RECORD_MISC_SWITCH_OUT);

	state->current = is_switch_in ? begun : none;
	return is_switch_in ? none : ended;
}
