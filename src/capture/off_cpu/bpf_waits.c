/*
 * The BPF source of off-CPU waits: unwinds the records of capture/bpf/waits.bpf.c, joins each wait
 * to its waker's stack, and classifies its reason.
 */
#include "base/text.h"
#include "capture/off_cpu/wait_probes.h"
#include "capture/off_cpu/wait_reasons.h"
#include "capture/off_cpu/wait_source.h"
#include "capture/unwind_batch.h"
#include "linux/cgroup.h"

/* WAIT_PRICE_WHEN_NEW holds while at least about one wait in this many has a new stack. */
#define REPEATS_FOR_NEW_STACK 16
#define MOST_NOVELTY 256

/* A waker's stack, kept until the wait that it ended arrives. */
struct wakeup {
	uint64_t wait_start;
	stack_id stack;
	uint8_t cut;
};

struct bpf_waits {
	struct wait_source source;
	struct wait_probes *probes;
	unsigned novelty; /* new stacks raise it, and known ones lower it */
	struct reason_cache reasons;
	struct map wakeups; /* by the id of the woken thread */
};

static void destroy(struct wait_source *source)
{
	struct bpf_waits *waits = (struct bpf_waits *)source;

	wait_probes_destroy(waits->probes);
	reason_cache_deinit(&waits->reasons);
	map_each(entry, &waits->wakeups)
		free(entry->value);
	map_deinit(&waits->wakeups);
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

static thread_id waker_of(struct profile *profile, const struct wait_info *info, bool is_open)
{
	const struct waker_info *waker = &info->waker;
	char name[SAMPLER_NAME_SIZE + 1] = "";

	/* Something ended a block that is over, even if the kernel did not report it. */
	if (!waker->is_known)
		return !is_open && info->length.blocked
			       ? profile_intern_thread(profile, 0, 0, "[unknown]")
			       : 0;
	if (waker->irq_context & IN_TIMER)
		return profile_intern_thread(profile, 0, 0, "[timer]");
	if (waker->irq_context & IN_DEVICE_INTERRUPT)
		return profile_intern_thread(profile, 0, 0, "[interrupt]");
	if (waker->irq_context)
		return profile_intern_thread(
			profile, 0, 0, waker->irq_context & IN_NETWORK ? "[network]" : "[softirq]");
	return profile_intern_thread(profile, waker->pid, waker->tid,
				     memcpy(name, waker->name, sizeof(waker->name)));
}

static enum wait_reason reason_for_poll(struct bpf_waits *waits, const struct wait *wait,
					const struct waker_info *waker)
{
	enum wait_reason reason = reason_of_stack(
		&waits->reasons, waits->source.environment.resolver->profile, wait->waker_stack);

	if (waker->irq_context & IN_TIMER)
		return REASON_SLEEP;
	if (waker->irq_context == IN_NETWORK)
		return REASON_NETWORK;
	return reason == REASON_NETWORK || reason == REASON_PIPE ? reason : REASON_POLL;
}

static enum wait_reason reason_for(struct bpf_waits *waits, const struct wait *wait,
				   const struct wait_info *info)
{
	enum wait_reason reason = reason_of_stack(
		&waits->reasons, waits->source.environment.resolver->profile, wait->stack);

	if (info->state == 'R')
		return info->is_new_task ? REASON_OTHER : REASON_PREEMPTED;
	if (info->state == 'T')
		return REASON_STOPPED;
	if (reason == REASON_POLL)
		return reason_for_poll(waits, wait, &info->waker);
	return info->in_iowait && reason != REASON_PAGE_FAULT && reason != REASON_NETWORK
		       ? REASON_DISK
		       : reason;
}

static void set_price(struct bpf_waits *waits, bool is_new_stack)
{
	if (is_new_stack)
		waits->novelty = MIN(waits->novelty + REPEATS_FOR_NEW_STACK, MOST_NOVELTY);
	else
		waits->novelty -= waits->novelty > 0;
	if (!waits->novelty || waits->novelty == MOST_NOVELTY)
		wait_probes_set_price(waits->probes,
				      waits->novelty ? WAIT_PRICE_WHEN_NEW : WAIT_PRICE);
}

static enum cut deliver_wait(struct bpf_waits *waits, const struct wait_info *info,
			     const struct raw_sample *raw, bool is_open)
{
	const struct wait_environment *environment = &waits->source.environment;
	size_t known_stacks = environment->resolver->profile->stacks.count;
	struct sample sample = is_open ? resolver_resolve_blocked(environment->resolver, *raw)
				       : resolver_resolve(environment->resolver, raw);
	const struct wakeup *wakeup = map_get(&waits->wakeups, (uint32_t)info->tid);
	struct wait wait = { .start = info->start,
			     .length = { info->length.blocked, info->length.runnable },
			     .weight = { info->weight.blocked, info->weight.runnable },
			     .thread = sample.thread,
			     .stack = sample.stack,
			     .waker = waker_of(environment->resolver->profile, info, is_open),
			     .cpu = info->cpu,
			     .cut = sample.cut,
			     .state = info->state,
			     .is_open = is_open };

	if (wakeup && wakeup->wait_start == wait.start && wait.waker) {
		wait.waker_stack = wakeup->stack;
		wait.waker_cut = wakeup->cut;
	}
	if (!is_open)
		free(map_remove(&waits->wakeups, (uint32_t)info->tid));
	wait.reason = (uint8_t)reason_for(waits, &wait, info);
	if (!environment->request->takes_waker_stacks)
		wait.waker_stack = 0;
	wait_source_deliver(&waits->source, &wait);
	set_price(waits, sample.stack >= known_stacks);
	return wait.cut;
}

static void deliver_totals(const struct wait_environment *environment, const struct wait_info *info,
			   const struct raw_sample *raw)
{
	struct thread_totals totals = {
		.time = raw->time,
		.running = info->running,
		.unrecorded = { info->weight.blocked, info->weight.runnable },
		.thread = profile_intern_thread(environment->resolver->profile, raw->pid, raw->tid,
						raw->thread_name),
		.cpu = info->cpu,
	};

	if (totals.running || wait_time_sum(totals.unrecorded))
		environment->sink.accept_totals(environment->sink.context, &totals);
}

static enum cut keep_wakeup(struct bpf_waits *waits, const struct wait_info *info,
			    struct raw_sample *raw)
{
	struct resolver *resolver = waits->source.environment.resolver;
	struct wakeup *wakeup = NEW(struct wakeup);

	trim_to(resolver, raw, "try_to_wake_up");
	/* The waker may be outside the target, and then no record would report its exit. */
	if (!raw->registers.abi)
		raw->pid = raw->tid = 0;
	struct sample sample = resolver_resolve(resolver, raw);

	*wakeup = (struct wakeup){ info->start, sample.stack, sample.cut };
	free(map_get(&waits->wakeups, (uint32_t)info->tid));
	map_put(&waits->wakeups, (uint32_t)info->tid, wakeup);
	return sample.cut;
}

static enum cut take_head(struct wait_source *source, const struct sampler_head *head,
			  struct raw_sample *raw)
{
	struct bpf_waits *waits = (struct bpf_waits *)source;
	const struct wait_info *info = &((const struct wait_record *)head)->info;
	struct resolver *resolver = source->environment.resolver;

	raw->is_inside_call = true;
	if (head->record.kind == SAMPLER_TOTALS) {
		deliver_totals(&source->environment, info, raw);
		return CUT_NONE;
	}
	if (head->record.kind == SAMPLER_WAKER)
		return keep_wakeup(waits, info, raw);
	/*
	 * A self-interrupt that arrived outside the scheduler came too late for the stacks to be
	 * true.
	 */
	if (!trim_to(resolver, raw, info->is_new_task ? "schedule_tail" : "__schedule")) {
		raw->kernel_frames.count = 0;
		raw->registers.abi = NULL;
	}
	return deliver_wait(waits, info, raw, false);
}

static void take_iterator_record(void *context, const struct wait_record *record)
{
	struct bpf_waits *waits = context;
	char name[SAMPLER_NAME_SIZE + 1];
	struct raw_sample raw = raw_sample_from_head(&record->head, name);

	if (record->head.record.kind == SAMPLER_TOTALS) {
		deliver_totals(&waits->source.environment, &record->info, &raw);
		return;
	}
	raw.is_inside_call = true;
	deliver_wait(waits, &record->info, &raw, true);
}

static void start(struct wait_source *source, uint64_t time)
{
	wait_probes_start(((struct bpf_waits *)source)->probes, time);
}

static void report_long(struct wait_source *source, uint64_t time)
{
	(void)time;
	wait_probes_iterate(((struct bpf_waits *)source)->probes, ITERATE_LONG,
			    take_iterator_record, source);
}

static void report_totals(struct wait_source *source, uint64_t time)
{
	(void)time;
	wait_probes_iterate(((struct bpf_waits *)source)->probes, ITERATE_TOTALS,
			    take_iterator_record, source);
}

static void report_all(struct wait_source *source, uint64_t time)
{
	(void)time;
	wait_probes_iterate(((struct bpf_waits *)source)->probes, ITERATE_WAITS,
			    take_iterator_record, source);
}

static void visit_ids(struct wait_source *source, const struct id_visitor *visitor)
{
	struct bpf_waits *waits = (struct bpf_waits *)source;

	reason_cache_deinit(&waits->reasons);
	map_each(entry, &waits->wakeups)
		visitor->stack(visitor->context, &((struct wakeup *)entry->value)->stack);
}

static void halt(struct wait_source *source, uint64_t time)
{
	wait_probes_halt(((struct bpf_waits *)source)->probes, time);
}

static void finish(struct wait_source *source)
{
	wait_probes_finish(((struct bpf_waits *)source)->probes, take_iterator_record, source);
}

/* If it fails, that CPU's waits lack their stacks, and are counted as such. */
static void add_cpu(struct wait_source *source, uint32_t cpu)
{
	error_discard(wait_probes_add_cpu(((struct bpf_waits *)source)->probes, cpu));
}

struct error *bpf_waits_create(struct wait_environment environment, struct sampler *sampler,
			       struct wait_source **source)
{
	static const struct wait_operations operations = { destroy,
							   start,
							   report_long,
							   halt,
							   finish,
							   report_totals,
							   report_all,
							   visit_ids,
							   .take_head = take_head,
							   .add_cpu = add_cpu };
	const struct event_set *events = environment.events;
	const struct target *target = events->target;
	struct wait_probes *probes = NULL;
	struct wait_scope scope = {
		.settings = { .follows_all = target_is_cpu_wide(target),
			      .is_cgroup_version_1 =
				      events->cgroup >= 0 && cgroup_is_version_1(events->cgroup),
			      .takes_waker_stacks = environment.request->takes_waker_stacks },
		.copying = { .stack_limit = environment.request->stack_limit
						    ? environment.request->stack_limit
						    : SAMPLER_STACK_LIMIT,
			     .cgroup = events->cgroup >= 0 ? cgroup_id(events->cgroup)
							   : events->unfiltered_cgroup },
		.cpus = target->cpus,
	};

	TRY(wait_probes_create(sampler, &scope, &probes));
	struct bpf_waits *waits = NEW(struct bpf_waits);

	waits->source =
		(struct wait_source){ .operations = &operations, .environment = environment };
	waits->probes = probes;
	waits->novelty = MOST_NOVELTY;
	*source = &waits->source;
	return NULL;
}
