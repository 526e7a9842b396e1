/*
 * Samples and the records of mappings, forks and exits arrive in different rings, all stamped with
 * one clock. They are merged by time, up to a moment noted before any ring's end is read. Whatever
 * a thread did before that moment is then in the rings, so each of its samples meets the address
 * space that it had, and nothing needs to be buffered or sorted.
 */
#include "capture/drain.h"

#include "base/clock.h"
#include "stacks/perf_records.h"

#define NEVER UINT64_MAX

void drain_deinit(struct drain *drain)
{
	vector_deinit(&drain->next_times);
	vector_deinit(&drain->pieces);
}

static enum cut deliver(struct drain *drain, const struct raw_sample *raw)
{
	struct sample sample = resolver_resolve(drain->resolver, raw);

	if (sample.holds_gil || !drain->needs_gil)
		drain->sink.accept(drain->sink.context, &sample);
	return sample.cut;
}

static enum cut cut_for(enum sampler_shortfall shortfall)
{
	if (shortfall == SHORTFALL_NONE)
		return CUT_NONE;
	return shortfall == SHORTFALL_OVERLOAD ? CUT_OVERLOAD : CUT_TOO_DEEP;
}

struct raw_sample raw_sample_from_head(const struct sampler_head *head,
				       char name[SAMPLER_NAME_SIZE + 1])
{
	struct raw_sample raw = {
		.time = head->time,
		.period = head->period,
		.pid = head->pid,
		.tid = head->tid,
		.cpu = head->cpu,
		.event = head->event,
		.thread_name = memcpy(name, head->name, sizeof(head->name)),
		.kernel_frames = { (const uint64_t *)head->kernel_frames,
				   head->kernel_frame_count },
		.stack.shortfall = cut_for(head->shortfall),
		.resume_sp = head->resume_sp,
		.resume_pc = head->resume_pc,
	};

	name[SAMPLER_NAME_SIZE] = '\0';
	if (head->has_user_state)
		registers_from_kernel(&raw.registers, &head->registers);
	return raw;
}

static void take_head(struct drain *drain, const struct sampler_head *head)
{
	const sampler_pieces *pieces = sampler_gather(drain->sampler, head);
	char name[SAMPLER_NAME_SIZE + 1];
	struct raw_sample raw = raw_sample_from_head(head, name);

	drain->pieces.count = 0;
	vector_each(piece, pieces)
		vector_push(&drain->pieces, { (*piece)->address, (*piece)->size, (*piece)->bytes });
	raw.stack.pieces = drain->pieces.items;
	raw.stack.count = drain->pieces.count;
	raw.python = &head->python;
	enum cut cut = head->record.kind == SAMPLER_SAMPLE
			       ? deliver(drain, &raw)
			       : drain->waits->operations->take_head(drain->waits, head, &raw);

	if (cut == CUT_TOO_DEEP && head->shortfall == SHORTFALL_REACH)
		sampler_extend_reach(drain->sampler, head->kernel_tid);
	sampler_consume(drain->sampler);
}

static void take_perf_sample(struct drain *drain, const struct perf_event_header *header,
			     struct cursor body, uint32_t cpu)
{
	const struct sampled_event *event = map_get(
		&drain->events->by_id, perf_record_event_id(&drain->events->tracker, header, body));
	CLEANUP(perf_sample_deinit) struct perf_sample sample = { .raw.cpu = cpu };

	if (!event || !perf_sample_decode(&sample, &event->attributes, header, body, true)) {
		drain->lost_in_rings++;
		return;
	}
	sample.raw.event = (uint16_t)(event - drain->events->events.items);
	deliver(drain, &sample.raw);
}

static void take_mapping(struct drain *drain, const struct perf_event_header *header,
			 struct cursor body)
{
	struct perf_mapping mapping;

	if (perf_mapping_decode(&mapping, header, body) && mapping.pid > 0)
		tasks_map(&drain->resolver->tasks, mapping.pid, mapping.tid, &mapping.range);
}

/* All of Sonde's events have their time and id where the tracker has. */
static uint64_t first_time(const struct drain *drain, struct perf_ring *ring)
{
	struct perf_event_header header;
	struct cursor body;

	return perf_ring_peek(ring, ring->position, &header, &body)
		       ? perf_record_time(&drain->events->tracker, &header, body)
		       : NEVER;
}

static void take_record(struct drain *drain, size_t index)
{
	struct perf_ring *ring = &drain->events->rings.items[index];
	struct perf_event_header header;
	struct cursor body;

	if (!perf_ring_peek(ring, ring->position, &header, &body))
		return;
	if (drain->waits && drain->waits->operations->take_record)
		drain->waits->operations->take_record(drain->waits, &header, body,
						      drain->events->cpus.items[index]);
	if (header.type == PERF_RECORD_SAMPLE) {
		take_perf_sample(drain, &header, body, drain->events->cpus.items[index]);
	} else if (header.type == PERF_RECORD_MMAP2) {
		take_mapping(drain, &header, body);
	} else if (header.type == PERF_RECORD_LOST) {
		cursor_u64(
			&body); /* the event that came next, which need not be the one that lost */
		drain->lost_in_rings += cursor_u64(&body);
	} else if (header.type == PERF_RECORD_THROTTLE) {
		drain->resolver->profile->losses[LOSS_THROTTLES]++;
	} else {
		perf_record_apply(drain->resolver, &header, body);
	}
	perf_ring_consume(ring, header.size);
	drain->next_times.items[index] = first_time(drain, ring);
}

static void take_records_until(struct drain *drain, uint64_t limit)
{
	const uint64_t *times = drain->next_times.items;

	for (;;) {
		size_t earliest = 0;

		for (size_t i = 1; i < drain->next_times.count; i++)
			earliest = times[i] < times[earliest] ? i : earliest;
		if (times[earliest] > limit)
			return;
		if (drain->follower.catch_up)
			drain->follower.catch_up(drain->follower.context, times[earliest]);
		take_record(drain, earliest);
	}
}

bool drain_rings(struct drain *drain)
{
	uint64_t limit = clock_now();

	runtime_services_watch(&drain->resolver->tasks.services);
	if (drain->sampler)
		sampler_refresh(drain->sampler);
	drain->next_times.count = 0;
	vector_each(ring, &drain->events->rings) {
		perf_ring_refresh(ring);
		vector_push(&drain->next_times, first_time(drain, ring));
	}
	/* These rings were read last, so they cover even a sample from just after the limit. */
	for (const struct sampler_head *head;
	     drain->sampler && (head = sampler_peek(drain->sampler));) {
		take_records_until(drain, head->time);
		take_head(drain, head);
	}
	if (drain->sampler && !sampler_is_drained(drain->sampler))
		return false;
	take_records_until(drain, limit);
	if (drain->waits && drain->waits->operations->catch_up)
		drain->waits->operations->catch_up(drain->waits);
	return true;
}
