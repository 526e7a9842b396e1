/*
 * Samples and the records of mappings, forks and exits arrive in different rings, all stamped with
 * one clock. They are merged by time, up to a time taken before any ring's end is read. Whatever
 * a thread did before that time is then in the rings, so each of its samples meets the address
 * space that it had, and nothing needs to be buffered or sorted.
 */
#include "capture/drain.h"

#include "base/clock.h"
#include "base/text.h"
#include "unwind/perf_records.h"

void drain_deinit(struct drain *drain)
{
	vector_deinit(&drain->by_time);
	pointer_targets_deinit(&drain->pointer_targets);
	unwind_batch_deinit(&drain->batch);
}

static enum cut deliver(struct drain *drain, const struct raw_sample *raw, uint64_t count)
{
	struct cpu_account *account = &drain->monitor->account;
	struct sample sample = resolver_resolve(drain->resolver, raw);
	const struct sampled_event *event = &drain->events->events.items[raw->event];
	struct sample_payload payload = pointer_targets_make_payload(
		&drain->pointer_targets, drain->resolver, raw, event->attributes.sample_type);
	uint64_t period = sampled_event_clock_period(event);

	sample.count = count;
	/* Some kernels add the ticks that a late timer skipped. What ran then is not known: it may
	 * have been another virtual machine. */
	sample.period = period ? period * count : raw->period;
	if (!raw->event && raw->period > sample.period)
		cpu_account_add_skipped(account, raw->period - sample.period);
	if (!raw->event && !raw->tid)
		account->idle += sample.period;
	else if (!raw->event)
		cpu_account_add_sample(
			account,
			raw->thread_name
				? raw->thread_name
				: tasks_get(&drain->resolver->tasks, raw->pid, raw->tid)->name,
			sample.period);
	if (sample.holds_interpreter_lock || !drain->needs_interpreter_lock)
		sink_accept(&drain->sink, &sample, &payload);
	return sample.cut;
}

static enum cut take_sample(struct drain *drain, const struct sampler_head *head,
			    const struct raw_sample *raw)
{
	drain->ticks.all += head->stride;
	drain->ticks.skipped_for_depth += head->stride_for_depth - 1;
	drain->ticks.skipped_for_backlog += head->stride - head->stride_for_depth;
	return deliver(drain, raw, head->stride);
}

static void take_item(struct drain *drain, const struct batch_item *item)
{
	const struct sampler_record *record = item->entry.record;

	if (record->kind < SAMPLER_SAMPLE) {
		target_monitor_take(drain->monitor, (const struct target_record *)record);
		return;
	}
	const struct sampler_head *head = (const struct sampler_head *)record;
	struct raw_sample raw = unwind_batch_sample(&drain->batch, item);
	enum cut cut = record->kind == SAMPLER_SAMPLE
			       ? take_sample(drain, head, &raw)
			       : drain->waits->operations->take_head(drain->waits, head, &raw);

	if (cut == CUT_TOO_DEEP && head->shortfall == SHORTFALL_REACH)
		sampler_extend_reach(drain->sampler, head->kernel_tid);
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
	deliver(drain, &sample.raw, 1);
}

static void take_mapping(struct drain *drain, const struct perf_event_header *header,
			 struct cursor body)
{
	struct tasks *tasks = &drain->resolver->tasks;
	struct perf_mapping mapping;
	LOCAL_BUFFER(build_id);

	if (!perf_mapping_decode(&mapping, header, body) || mapping.pid <= 0)
		return;
	text_append_hex(&build_id, mapping.build_id);
	mapping.range.build_id = buffer_text(&build_id);
	tasks_map(tasks, mapping.pid, mapping.tid, &mapping.range);
}

/* A CPU's tracker also reports the target's neighbours, and a task's the children that do not
 * inherit it. Their files are never opened. */
static bool is_of_a_stranger(struct drain *drain, uint32_t type, struct cursor body)
{
	const struct event_set *events = drain->events;
	struct tasks *tasks = &drain->resolver->tasks;

	if (target_is_cpu_wide(events->target) || events->only_tracks ||
	    (type != PERF_RECORD_MMAP2 && type != PERF_RECORD_COMM && type != PERF_RECORD_FORK &&
	     type != PERF_RECORD_EXIT))
		return false;
	int32_t pid = (int32_t)cursor_u32(&body);
	int32_t parent = type == PERF_RECORD_FORK ? (int32_t)cursor_u32(&body) : pid;
	bool is_stranger =
		!tasks_has_process(tasks, parent) || (pid != parent && events->target->no_inherit);

	if (is_stranger && pid != parent)
		tasks_forget_process(tasks, pid);
	return is_stranger;
}

static void take_record(struct drain *drain, const struct perf_event_header *header,
			struct cursor body, uint32_t cpu)
{
	if (is_of_a_stranger(drain, header->type, body))
		return;
	if (drain->waits && drain->waits->operations->take_record)
		drain->waits->operations->take_record(drain->waits, header, body, cpu);
	if (drain->monitor->polled)
		polled_usage_take_record(drain->monitor->polled, header, body, cpu);
	if (header->type == PERF_RECORD_SAMPLE) {
		take_perf_sample(drain, header, body, cpu);
	} else if (header->type == PERF_RECORD_MMAP2) {
		take_mapping(drain, header, body);
	} else if (header->type == PERF_RECORD_LOST) {
		/* The first word is the event that came next, which need not be the one that lost.
		 */
		cursor_u64(&body);
		drain->lost_in_rings += cursor_u64(&body);
	} else if (header->type == PERF_RECORD_THROTTLE) {
		drain->resolver->profile->losses[LOSS_THROTTLES]++;
	} else {
		perf_record_apply(drain->resolver, header, body);
	}
}

/* All of Sonde's events have their time and id where the tracker has. */
static bool find_first(const struct drain *drain, struct cpu_slot *slot, struct heap_entry *first)
{
	struct perf_event_header header;
	struct cursor body;

	if (!perf_ring_peek(&slot->ring, slot->ring.position, &header, &body))
		return false;
	*first = (struct heap_entry){
		(int64_t)perf_record_time(&drain->events->tracker, &header, body), slot
	};
	return true;
}

static void take_records_until(struct drain *drain, uint64_t limit)
{
	struct tasks *tasks = &drain->resolver->tasks;
	struct perf_event_header header;
	struct cursor body;

	while (drain->by_time.count && (uint64_t)drain->by_time.items[0].key <= limit) {
		struct heap_entry first = drain->by_time.items[0];
		struct cpu_slot *slot = first.item;

		if (drain->tracking_client.catch_up)
			drain->tracking_client.catch_up(drain->tracking_client.context,
							(uint64_t)first.key);
		perf_ring_peek(&slot->ring, slot->ring.position, &header, &body);
		tasks->binaries.now = (uint64_t)first.key;
		take_record(drain, &header, body, slot->cpu);
		perf_ring_consume(&slot->ring, header.size);
		if (perf_ring_reached_gap(&slot->ring))
			tasks->gap_end = MAX(tasks->gap_end, slot->ring.full_until);
		if (drain->monitor->polled)
			polled_usage_look_ahead(drain->monitor->polled);
		if (find_first(drain, slot, &first))
			heap_replace_first(&drain->by_time, first);
		else
			heap_remove_first(&drain->by_time);
	}
}

static void refresh_perf_rings(struct drain *drain)
{
	struct heap_entry first;

	drain->by_time.count = 0;
	vector_each(slot, &drain->events->cpus) {
		perf_ring_refresh(&slot->ring);
		if (find_first(drain, slot, &first))
			heap_add(&drain->by_time, first);
	}
}

static bool take_samples_until(struct drain *drain, uint64_t limit)
{
	sample_rings_refresh(drain->rings, limit);
	while (unwind_batch_fill(&drain->batch, drain->rings, drain->resolver)) {
		vector_each(item, &drain->batch.items) {
			take_records_until(drain, item->entry.time);
			take_item(drain, item);
			ring_entry_release(&item->entry);
		}
	}
	sample_rings_finish(drain->rings);
	unwind_batch_end_round(&drain->batch, limit, clock_now());
	return !drain->rings->is_stalled;
}

bool drain_rings(struct drain *drain)
{
	uint64_t limit = clock_now();

	runtime_services_watch(&drain->resolver->tasks.services);
	refresh_perf_rings(drain);
	if (drain->rings && !take_samples_until(drain, limit))
		return false;
	take_records_until(drain, limit);
	if (drain->waits && drain->waits->operations->catch_up)
		drain->waits->operations->catch_up(drain->waits);
	target_monitor_reattach(drain->monitor);
	return true;
}
