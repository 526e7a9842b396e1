/* Turns the records of capture/bpf/waits.bpf.c into waits. */
#include "base/text.h"
#include "capture/off_cpu/wait_probes.h"
#include "capture/off_cpu/wait_source.h"
#include "capture/unwind_batch.h"
#include "linux/cgroup.h"
#include "unwind/wait_reasons.h"

/* Waits are cheap while at least about one in this many has a new stack. */
#define REPEATS_FOR_NEW_STACK 16
#define MOST_INTEREST 256

/* A waker's stack, kept until the wait that it ended arrives. */
struct wake {
	uint64_t wait_start;
	stack_id stack;
	uint8_t cut;
};

struct probed_waits {
	struct wait_source source;
	struct wait_probes *probes;
	unsigned interest; /* new stacks raise it, and known ones lower it */
	struct reason_cache reasons;
	struct map wakes; /* by the id of the woken thread */
};

static void destroy(struct wait_source *source)
{
	struct probed_waits *waits = (struct probed_waits *)source;

	wait_probes_destroy(waits->probes);
	reason_cache_deinit(&waits->reasons);
	map_each(entry, &waits->wakes)
		free(entry->value);
	map_deinit(&waits->wakes);
	free(waits);
}

/* Drops the frames inside the innermost function whose name starts so. False if there is none. */
static bool trim_to(struct resolver *resolver, struct raw_sample *raw, const char *start)
{
	struct address_list *frames = &raw->kernel_frames;

	for (size_t i = 0; i < frames->count; i++) {
		location_id id =
			kernel_symbolizer_locate(resolver->kernel, frames->addresses[i] - 1);

		if (text_starts_with(profile_function_at(resolver->profile, id), start)) {
			*frames = (struct address_list){ frames->addresses + i, frames->count - i };
			return true;
		}
	}
	return false;
}

static thread_id waker_of(struct profile *profile, const struct wait_facts *metadata, bool is_open)
{
	const struct waker_facts *waker = &metadata->waker;
	char name[SAMPLER_NAME_SIZE + 1] = "";

	/* Something ended a block that is over, even if the kernel did not report it. */
	if (!waker->is_known)
		return !is_open && metadata->length.blocked
			       ? profile_intern_thread(profile, 0, 0, "[unknown]")
			       : 0;
	if (waker->interruptions & IN_TIMER)
		return profile_intern_thread(profile, 0, 0, "[timer]");
	if (waker->interruptions & IN_DEVICE_INTERRUPT)
		return profile_intern_thread(profile, 0, 0, "[interrupt]");
	if (waker->interruptions)
		return profile_intern_thread(profile, 0, 0,
					     waker->interruptions & IN_NETWORK ? "[network]"
									       : "[softirq]");
	return profile_intern_thread(profile, waker->pid, waker->tid,
				     memcpy(name, waker->name, sizeof(waker->name)));
}

static enum wait_reason reason_for_poll(struct probed_waits *waits, const struct wait *wait,
					const struct waker_facts *waker)
{
	enum wait_reason reason = reason_of_stack(
		&waits->reasons, waits->source.setting.resolver->profile, wait->waker_stack);

	if (waker->interruptions & IN_TIMER)
		return REASON_SLEEP;
	if (waker->interruptions == IN_NETWORK)
		return REASON_NETWORK;
	return reason == REASON_NETWORK || reason == REASON_PIPE ? reason : REASON_POLL;
}

static enum wait_reason reason_for(struct probed_waits *waits, const struct wait *wait,
				   const struct wait_facts *metadata)
{
	enum wait_reason reason = reason_of_stack(
		&waits->reasons, waits->source.setting.resolver->profile, wait->stack);

	if (metadata->state == 'R')
		return metadata->is_newborn ? REASON_OTHER : REASON_PREEMPTED;
	if (metadata->state == 'T')
		return REASON_STOPPED;
	if (reason == REASON_POLL)
		return reason_for_poll(waits, wait, &metadata->waker);
	return metadata->is_for_disk && reason != REASON_PAGE_FAULT && reason != REASON_NETWORK
		       ? REASON_DISK
		       : reason;
}

static void set_price(struct probed_waits *waits, bool is_new_stack)
{
	if (is_new_stack)
		waits->interest = MIN(waits->interest + REPEATS_FOR_NEW_STACK, MOST_INTEREST);
	else
		waits->interest -= waits->interest > 0;
	if (!waits->interest || waits->interest == MOST_INTEREST)
		wait_probes_set_price(waits->probes,
				      waits->interest ? WAIT_PRICE_WHEN_NEW : WAIT_PRICE);
}

static enum cut deliver_wait(struct probed_waits *waits, const struct wait_facts *metadata,
			     const struct raw_sample *raw, bool is_open)
{
	const struct wait_setting *setting = &waits->source.setting;
	size_t known_stacks = setting->resolver->profile->stacks.count;
	struct sample sample = is_open ? resolver_resolve_still(setting->resolver, *raw)
				       : resolver_resolve(setting->resolver, raw);
	const struct wake *wake = map_get(&waits->wakes, (uint32_t)metadata->tid);
	struct wait wait = { .start = metadata->start,
			     .length = { metadata->length.blocked, metadata->length.runnable },
			     .weight = { metadata->weight.blocked, metadata->weight.runnable },
			     .thread = sample.thread,
			     .stack = sample.stack,
			     .waker = waker_of(setting->resolver->profile, metadata, is_open),
			     .cpu = metadata->cpu,
			     .cut = sample.cut,
			     .state = metadata->state,
			     .is_open = is_open };

	if (wake && wake->wait_start == wait.start && wait.waker) {
		wait.waker_stack = wake->stack;
		wait.waker_cut = wake->cut;
	}
	if (!is_open)
		free(map_remove(&waits->wakes, (uint32_t)metadata->tid));
	wait.reason = (uint8_t)reason_for(waits, &wait, metadata);
	if (!setting->request->takes_waker_stacks)
		wait.waker_stack = 0;
	wait_source_deliver(&waits->source, &wait);
	set_price(waits, sample.stack >= known_stacks);
	return wait.cut;
}

static void deliver_totals(const struct wait_setting *setting, const struct wait_facts *metadata,
			   const struct raw_sample *raw)
{
	struct thread_totals totals = {
		.time = raw->time,
		.running = metadata->running,
		.unrecorded = { metadata->weight.blocked, metadata->weight.runnable },
		.thread = profile_intern_thread(setting->resolver->profile, raw->pid, raw->tid,
						raw->thread_name),
		.cpu = metadata->cpu,
	};

	if (totals.running || wait_time_sum(totals.unrecorded))
		setting->sink.accept_totals(setting->sink.context, &totals);
}

static enum cut keep_wake(struct probed_waits *waits, const struct wait_facts *metadata,
			  struct raw_sample *raw)
{
	struct resolver *resolver = waits->source.setting.resolver;
	struct wake *wake = NEW(struct wake);

	trim_to(resolver, raw, "try_to_wake_up");
	/* It may be no target, and nobody would report its exit. */
	if (!raw->registers.abi)
		raw->pid = raw->tid = 0;
	struct sample sample = resolver_resolve(resolver, raw);

	*wake = (struct wake){ metadata->start, sample.stack, sample.cut };
	free(map_get(&waits->wakes, (uint32_t)metadata->tid));
	map_put(&waits->wakes, (uint32_t)metadata->tid, wake);
	return sample.cut;
}

static enum cut take_head(struct wait_source *source, const struct sampler_head *head,
			  struct raw_sample *raw)
{
	struct probed_waits *waits = (struct probed_waits *)source;
	const struct wait_facts *metadata = &((const struct wait_record *)head)->metadata;
	struct resolver *resolver = source->setting.resolver;

	raw->is_inside_call = true;
	if (head->record.kind == SAMPLER_TOTALS) {
		deliver_totals(&source->setting, metadata, raw);
		return CUT_NONE;
	}
	if (head->record.kind == SAMPLER_WAKER)
		return keep_wake(waits, metadata, raw);
	/* A bell that was answered outside the scheduler came too late for the stacks to be true.
	 */
	if (!trim_to(resolver, raw, metadata->is_newborn ? "schedule_tail" : "__schedule")) {
		raw->kernel_frames.count = 0;
		raw->registers.abi = NULL;
	}
	return deliver_wait(waits, metadata, raw, false);
}

static void take_surveyed(void *context, const struct wait_record *record)
{
	struct probed_waits *waits = context;
	char name[SAMPLER_NAME_SIZE + 1];
	struct raw_sample raw = raw_sample_from_head(&record->head, name);

	if (record->head.record.kind == SAMPLER_TOTALS) {
		deliver_totals(&waits->source.setting, &record->metadata, &raw);
		return;
	}
	raw.is_inside_call = true;
	deliver_wait(waits, &record->metadata, &raw, true);
}

static void start(struct wait_source *source, uint64_t time)
{
	wait_probes_start(((struct probed_waits *)source)->probes, time);
}

static void survey(struct wait_source *source, uint64_t time)
{
	(void)time;
	wait_probes_survey(((struct probed_waits *)source)->probes, SURVEY_LONG, take_surveyed,
			   source);
}

static void report_totals(struct wait_source *source, uint64_t time)
{
	(void)time;
	wait_probes_survey(((struct probed_waits *)source)->probes, SURVEY_TOTALS, take_surveyed,
			   source);
}

static void report_all(struct wait_source *source, uint64_t time)
{
	(void)time;
	wait_probes_survey(((struct probed_waits *)source)->probes, SURVEY_WAITS, take_surveyed,
			   source);
}

static void visit_ids(struct wait_source *source, const struct id_visitor *visitor)
{
	struct probed_waits *waits = (struct probed_waits *)source;

	reason_cache_deinit(&waits->reasons);
	map_each(entry, &waits->wakes)
		visitor->stack(visitor->context, &((struct wake *)entry->value)->stack);
}

static void halt(struct wait_source *source, uint64_t time)
{
	wait_probes_halt(((struct probed_waits *)source)->probes, time);
}

static void finish(struct wait_source *source)
{
	wait_probes_finish(((struct probed_waits *)source)->probes, take_surveyed, source);
}

/* If it fails, that CPU's waits lack their stacks, and are counted as such. */
static void add_cpu(struct wait_source *source, uint32_t cpu)
{
	error_discard(wait_probes_add_cpu(((struct probed_waits *)source)->probes, cpu));
}

struct error *probed_waits_create(struct wait_setting setting, struct sampler *sampler,
				  struct wait_source **source)
{
	static const struct wait_operations operations = { destroy,
							   start,
							   survey,
							   halt,
							   finish,
							   report_totals,
							   report_all,
							   visit_ids,
							   .take_head = take_head,
							   .add_cpu = add_cpu };
	const struct event_set *events = setting.events;
	const struct target *target = events->target;
	struct wait_probes *probes = NULL;
	struct wait_scope scope = {
		.settings = { .follows_all = target_is_cpu_wide(target),
			      .is_cgroup_version_1 =
				      events->cgroup >= 0 && cgroup_is_version_1(events->cgroup),
			      .takes_waker_stacks = setting.request->takes_waker_stacks },
		.copying = { .stack_limit = setting.request->stack_limit
						    ? setting.request->stack_limit
						    : SAMPLER_STACK_LIMIT,
			     .cgroup = events->cgroup >= 0 ? cgroup_id(events->cgroup)
							   : events->unfiltered_cgroup },
		.cpus = target->cpus,
	};

	TRY(wait_probes_create(sampler, &scope, &probes));
	struct probed_waits *waits = NEW(struct probed_waits);

	waits->source = (struct wait_source){ .operations = &operations, .setting = setting };
	waits->probes = probes;
	waits->interest = MOST_INTEREST;
	*source = &waits->source;
	return NULL;
}
