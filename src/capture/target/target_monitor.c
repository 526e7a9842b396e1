#include "capture/target/target_monitor.h"

#include "base/parse.h"
#include "capture/accounting/cpu_diagnostics.h"
#include "capture/accounting/sched_times.h"
#include "capture/task_events.h"

/* Processes may be forked faster than they can be listed. */
#define LISTING_LIMIT 32
#define SPARE_IDS 4096
/* The first poll comes early, since /proc tells nothing of a task that has gone. */
#define FIRST_POLL (100 * MILLISECOND)
#define POLL_INTERVAL (500 * MILLISECOND)
/* On a machine with very many tasks, polls come less often than that. */
#define POLL_TIME_PERCENT 1
#define ADOPTION_TIME_PERCENT 5
/* An endless capture is checked for starvation in intervals of this length. */
#define DIAGNOSIS_INTERVAL (2 * SECOND)

void target_monitor_deinit(struct target_monitor *monitor)
{
	target_probes_destroy(TAKE(monitor->probes));
	polled_usage_destroy(TAKE(monitor->polled));
	vector_deinit(&monitor->refused);
	cpu_account_deinit(&monitor->account);
	cpu_quotas_deinit(&monitor->quotas);
}

static void list_whole_processes(const struct event_set *events, id_vector *pids)
{
	pids->count = 0;
	target_list_processes(events->target, pids);
	if (events->child)
		vector_push(pids, (uint32_t)events->child);
}

static void detect_joined(void *context, const struct target_record *record)
{
	*(bool *)context |= record->record.kind == SAMPLER_JOINED;
}

struct error *target_monitor_mark(struct target_monitor *monitor, struct sampler *sampler)
{
	struct event_set *events = monitor->events;
	const struct target *target = events->target;
	struct target_settings settings = { .is_command = events->child != 0,
					    .inherits = !target->no_inherit };
	CLEANUP(free_pointer_at) id_vector pids = { 0 };
	bool found_new = true;
	bool is_marked = false;

	list_whole_processes(events, &pids);
	TRY(target_probes_create(sampler, settings, pids.count + target->tids.count + SPARE_IDS,
				 &monitor->probes));
	if (target->user)
		target_probes_want_user(monitor->probes, target->uid);
	target_probes_want(monitor->probes, WANTED_THREAD, &target->tids);
	/* A child that was forked before its parent was wanted turns up in the next listing. */
	for (int listing = 0; (found_new || !is_marked) && listing < LISTING_LIMIT; listing++) {
		found_new = false;
		list_whole_processes(events, &pids);
		target_probes_want(monitor->probes, WANTED_PROCESS, &pids);
		is_marked = target_probes_iterate(monitor->probes, detect_joined, &found_new);
		found_new &= !events->child;
	}
	if (!is_marked) {
		target_probes_destroy(TAKE(monitor->probes));
		return error_create(
			"the kernel lacks the memory or descriptors to mark the target");
	}
	target_probes_finish_marking(monitor->probes);
	events->may_miss_threads |= found_new;
	events->marked = target_probes_state(monitor->probes);
	return NULL;
}

static void watch_quotas_of(struct target_monitor *monitor, int32_t pid)
{
	if (pid && monitor->is_counting)
		cpu_quotas_add_process(&monitor->quotas, pid);
}

void target_monitor_take(struct target_monitor *monitor, const struct target_record *record)
{
	if (record->record.kind == SAMPLER_USAGE) {
		if (monitor->is_counting)
			cpu_account_charge(&monitor->account, record);
		return;
	}
	bool is_known = tasks_has_running_process(monitor->tasks, record->pid);

	if (event_set_track(monitor->events, record->pid, is_known))
		tasks_scan(monitor->tasks, record->pid);
	watch_quotas_of(monitor, record->pid);
}

void target_monitor_reattach(struct target_monitor *monitor)
{
	struct event_set *events = monitor->events;
	id_vector *escaped = &monitor->tasks->escaped;

	vector_each(pid, escaped) {
		if (events->marked && !events->tracks_by_cpu &&
		    !event_set_samples_by_task(events) &&
		    event_set_track(events, (int32_t)*pid, false)) {
			tasks_rename(monitor->tasks, (int32_t)*pid, (int32_t)*pid, "", true);
			tasks_scan(monitor->tasks, (int32_t)*pid);
		}
	}
	escaped->count = 0;
}

struct poll_result {
	struct target_monitor *monitor;
	uint64_t longest_delay;
	int32_t most_delayed;
};

static void take_iterator_record(void *context, const struct target_record *record)
{
	struct poll_result *result = context;

	target_monitor_take(result->monitor, record);
	if (record->gain.run_delay <= result->longest_delay)
		return;
	result->longest_delay = record->gain.run_delay;
	result->most_delayed = record->pid;
}

static void put_off_poll(struct target_monitor *monitor, uint64_t cpu_time_before,
			 uint64_t allowed_percent)
{
	uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time_before;

	monitor->next_poll = MAX(monitor->next_poll, clock_now() + cost * 100 / allowed_percent);
}

/* Its descendants are taken one by one, since some may have events already. */
static void attach_to(struct target_monitor *monitor, uint32_t pid, bool was_refused)
{
	struct target alone = { .pids = { &pid, 1, 0 }, .no_inherit = true };
	CLEANUP(free_pointer_at) id_vector covered = { 0 };
	size_t samplers = monitor->events->of_tasks.samplers.count;

	if (!error_discard(task_events_open(monitor->events, &alone, &covered)))
		return;
	/* Between setuid() and exec, a process is refused for a moment. */
	bool may_retry = samplers == monitor->events->of_tasks.samplers.count;

	if (may_retry)
		vector_push(&monitor->refused, pid);
	if (was_refused || !may_retry)
		profile_add_metadata_once(
			monitor->account.profile, METADATA_GAP,
			"Sonde could not attach to some of the user's processes; run "
			"with sudo");
}

void target_monitor_adopt(struct target_monitor *monitor, uint64_t lost_records)
{
	if (!monitor->polled || !monitor->events->target->user)
		return;
	CLEANUP(free_pointer_at) id_vector pids = { 0 };
	CLEANUP(free_pointer_at) id_vector refused = monitor->refused;
	uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
	/* A process whose fork went unreported may have inherited events, and must not get more. */
	bool saw_all_forks = lost_records == monitor->lost_records;

	monitor->lost_records = lost_records;
	monitor->refused = (id_vector){ 0 };
	target_list_processes(monitor->events->target, &pids);
	vector_each(pid, &pids) {
		bool is_new = !polled_usage_has_process(monitor->polled, (int32_t)*pid);
		bool was_refused = id_list_contains(&refused, *pid);

		if (!is_new && !was_refused)
			continue;
		if (saw_all_forks || was_refused)
			attach_to(monitor, *pid, was_refused);
		tasks_scan(monitor->tasks, (int32_t)*pid);
		if (is_new)
			polled_usage_add_process(monitor->polled, (int32_t)*pid);
	}
	put_off_poll(monitor, start, ADOPTION_TIME_PERCENT);
}

void target_monitor_poll(struct target_monitor *monitor)
{
	struct poll_result result = { .monitor = monitor };
	uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);

	if (monitor->probes)
		target_probes_iterate(monitor->probes, take_iterator_record, &result);
	else if (monitor->polled)
		result.most_delayed = polled_usage_poll(monitor->polled);
	watch_quotas_of(monitor, result.most_delayed);
	monitor->next_poll = clock_now() + (monitor->is_counting ? POLL_INTERVAL : FIRST_POLL);
	put_off_poll(monitor, start, POLL_TIME_PERCENT);
}

static void begin_interval(struct target_monitor *monitor)
{
	const struct target *target = monitor->events->target;

	monitor->interval_start = clock_now();
	monitor->charged_before = monitor->account.charged;
	cpu_quotas_deinit(&monitor->quotas);
	watch_quotas_of(monitor, monitor->events->child);
	vector_each(pid, &target->pids)
		watch_quotas_of(monitor, (int32_t)*pid);
	if (target->cgroup)
		cpu_quotas_add(&monitor->quotas, target->cgroup);
}

void target_monitor_start(struct target_monitor *monitor)
{
	const struct event_set *events = monitor->events;

	if (!monitor->probes && !target_is_cpu_wide(events->target))
		monitor->polled = polled_usage_create(events, monitor->tasks, &monitor->account);
	if (monitor->polled && events->target->user)
		profile_add_metadata(
			monitor->account.profile, METADATA_NOTE,
			"without BPF, a process that another user's process starts is found only "
			"within half a second; one that ends sooner is left out, even of the "
			"total");
	target_monitor_poll(monitor);
	monitor->is_counting = true;
	begin_interval(monitor);
}

void target_monitor_settle(struct target_monitor *monitor)
{
	struct cpu_account *account = &monitor->account;
	uint64_t now = clock_now();
	bool had_rows = account->not_sampled;

	if (monitor->polled)
		polled_usage_settle(monitor->polled);
	if (cpu_account_settle(account, now, false) && monitor->is_endless && !had_rows)
		cpu_diagnostics_add_shortfall(account, monitor->events);
	if (monitor->is_endless)
		cpu_account_limit_commands(account);
	if (!monitor->is_endless || now < monitor->interval_start + DIAGNOSIS_INTERVAL)
		return;
	struct sched_times gain = { account->charged.runtime - monitor->charged_before.runtime,
				    account->charged.run_delay -
					    monitor->charged_before.run_delay };

	cpu_diagnostics_add_starvation(account->profile, gain, now - monitor->interval_start,
				       &monitor->quotas);
	begin_interval(monitor);
}

void target_monitor_conclude(struct target_monitor *monitor)
{
	if (!monitor->is_counting)
		return;
	if (monitor->polled)
		polled_usage_settle(monitor->polled);
	cpu_account_settle(&monitor->account, monitor->account.profile->end_time, true);
	if (!monitor->is_endless)
		cpu_diagnostics_add_all(&monitor->account, monitor->events, &monitor->quotas,
					sched_times_are_kept());
}

void target_monitor_restart(struct target_monitor *monitor)
{
	struct cpu_account *account = &monitor->account;

	cpu_account_deinit(account);
	*account =
		(struct cpu_account){ account->profile, account->sink, .period = account->period };
	begin_interval(monitor);
}
