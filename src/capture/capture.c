#include "capture/capture.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/output_permissions.h"
#include "base/text.h"
#include "capture/sources.h"

/* Rings that hold samples do not wake Sonde for a mapping, and its file should be opened soon. */
#define SHORT_SLEEP (10 * MILLISECOND)
#define LONG_SLEEP (50 * MILLISECOND)
/*
 * While a language runtime's frames are read from the target's memory, the sooner after the sample
 * the better.
 */
#define HURRY_TIME (100 * MILLISECOND)
#define FINAL_DRAIN_TRIES 100
/* A lower rate is worth a note once it has spared so many ticks, and such a share of them. */
#define SKIPPED_TICKS_NOTED 20
#define SKIPPED_PERCENT_NOTED 1
#define NEVER UINT64_MAX

static const char note_on_depth[] =
	"very deep stacks were sampled less often, to spare the target; each such sample counts "
	"for several, so shares are unbiased";
static const char note_on_backlog[] =
	"at times Sonde could not keep up, and lowered the rate for all threads; each such sample "
	"counts for several, so shares are unbiased";

struct capture {
	struct profile *profile;
	struct event_set events;
	struct sampler *sampler;
	struct resolver resolver;
	struct target_monitor monitor;
	struct drain drain;
	VECTOR(struct pollfd) pollfds; /* the last is the caller's */
	uint64_t delay;
	uint64_t begins_at; /* NEVER once sampling has begun */
	uint64_t next_cpu_check;
	bool accounts_cpu_time;
	bool is_behind;
	uint64_t losses_repaired;
	uint64_t lost_switches; /* as of that repair */
	/* Of the parts that have ended: */
	uint64_t earlier_losses[LOSS_COUNT];
	int64_t earlier_passed_over;
	size_t lasting_metadata; /* the entries after so many describe only the last part */
};

/* Whether the first event's samples are meant to cover all of the target's CPU time. */
static bool should_cover_all(const struct capture *capture, const struct sampling_request *request)
{
	const struct event_choice *choice = &capture->events.events.items[0].choice;
	const struct target *target = capture->events.target;

	return capture->accounts_cpu_time && !target_is_cpu_wide(target) && !target->cpus.count &&
	       !choice->user_only && !choice->kernel_only && !request->needs_interpreter_lock;
}

static void list_pollfds(struct capture *capture)
{
	capture->pollfds.count = 0;
	vector_each(slot, &capture->events.cpus)
		vector_push(&capture->pollfds, { .fd = slot->ring.fd, .events = POLLIN });
	for (size_t i = 0; capture->sampler && i < capture->drain.rings->each.count; i++)
		vector_push(&capture->pollfds,
			    { .fd = capture->drain.rings->each.items[i].ring.wakeups,
			      .events = POLLIN });
	vector_push(&capture->pollfds, { .events = POLLIN });
}

static void note_gaps_in_attaching(struct capture *capture)
{
	size_t refused = capture->events.refused_count;

	if (capture->events.may_miss_threads)
		profile_add_metadata_once(
			capture->profile, METADATA_NOTE,
			"threads came and went faster than Sonde could attach, so some "
			"may be missed; try again, or use -G or -a");
	if (refused)
		profile_add_metadata_once(
			capture->profile, METADATA_GAP,
			"this user may not profile %zu of the target's processes; run "
			"with sudo",
			refused);
}

static struct error *prepare(struct capture *capture, const struct sampling_request *request,
			     struct sample_sink sink)
{
	struct event_set *events = &capture->events;
	struct tasks *tasks = &capture->resolver.tasks;
	struct drain *drain = &capture->drain;
	struct sources sources = { request, capture->profile,		events, &capture->monitor,
				   drain,   .sampler = capture->sampler };

	capture->monitor = (struct target_monitor){ events,
						    tasks,
						    { capture->profile, sink, .period = 0 },
						    .is_endless = request->is_endless };
	if (should_cover_all(capture, request))
		capture->monitor.account.period = sampled_event_clock_period(events->events.items);
	drain->sink = sink;
	drain->resolver = &capture->resolver;
	struct error *error = sources_choose(&sources);

	capture->sampler = sources.sampler;
	TRY(error);
	resolver_init(&capture->resolver, capture->profile, sources.has_kernel_stacks);
	capture->resolver.merges_generated = request->is_endless;
	tasks->services.maps = sampler_runtime_maps(capture->sampler);
	drain->needs_interpreter_lock = request->needs_interpreter_lock;
	drain->events = events;
	drain->sampler = capture->sampler;
	drain->rings = capture->sampler ? sampler_rings(capture->sampler) : NULL;
	drain->monitor = &capture->monitor;
	events->times_switches = capture->monitor.account.period && !capture->monitor.probes;
	TRY(event_set_open(events));
	note_gaps_in_attaching(capture);
	/*
	 * Side-band records flow from here on, so nothing falls between the scan of /proc and them.
	 */
	vector_each(pid, &events->processes) {
		if ((int)*pid != events->child)
			tasks_scan(tasks, (int32_t)*pid);
	}
	if (events->child)
		tasks_get(tasks, events->child, events->child);
	list_pollfds(capture);
	return NULL;
}

struct error *capture_create(const struct target *target, int child,
			     const struct sampling_request *request, struct profile *profile,
			     struct sample_sink sink, struct capture **capture)
{
	output_permissions_add_live();
	*capture = NEW(struct capture);
	(*capture)->profile = profile;
	(*capture)->delay = request->delay;
	(*capture)->accounts_cpu_time = !request->tracking_client && !request->is_snapshot;
	if (request->tracking_client) {
		(*capture)->sampler = request->tracking_client->sampler;
		(*capture)->drain.tracking_client = *request->tracking_client;
	}
	struct error *error = event_set_init(&(*capture)->events, target, child, request);

	if (!error)
		error = prepare(*capture, request, sink);
	if (error)
		capture_destroy(TAKE(*capture));
	return error;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	if (capture->drain.waits)
		capture->drain.waits->operations->destroy(capture->drain.waits);
	event_set_deinit(&capture->events);
	target_monitor_deinit(&capture->monitor);
	drain_deinit(&capture->drain);
	resolver_deinit(&capture->resolver);
	sampler_destroy(capture->sampler);
	vector_deinit(&capture->pollfds);
	free(capture);
}

/* The capture goes on with the CPUs that it has. */
static void note_failure(struct capture *capture, struct error *error)
{
	if (error)
		profile_add_metadata_once(capture->profile, METADATA_GAP,
					  "some CPUs are not sampled, because %s", error->message);
	error_destroy(error);
}

static void begin(struct capture *capture)
{
	struct wait_source *waits = capture->drain.waits;

	capture->begins_at = NEVER;
	if (capture->accounts_cpu_time)
		target_monitor_start(&capture->monitor);
	capture->profile->start_time = capture->profile->end_time = clock_now();
	note_failure(capture, event_set_start(&capture->events));
	if (waits)
		waits->operations->start(waits, capture->profile->start_time);
}

void capture_start(struct capture *capture)
{
	runtime_services_watch(&capture->resolver.tasks.services);
	capture->profile->start_time = capture->profile->end_time = clock_now();
	capture->begins_at = capture->profile->start_time + capture->delay;
	if (capture->delay)
		profile_add_metadata(capture->profile, METADATA_DELAY, "%" PRIu64 " ms",
				     capture->delay / MILLISECOND);
	else
		begin(capture);
}

bool capture_has_begun(const struct capture *capture)
{
	return capture->begins_at == NEVER;
}

/*
 * Reads /proc again after side-band records were lost. That may hide a fork, so it looks for new
 * processes too.
 */
static void rescan(struct capture *capture)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };
	struct tasks *tasks = &capture->resolver.tasks;
	struct target target = *capture->events.target;
	uint32_t child = (uint32_t)capture->events.child;

	if (child)
		target.pids = (id_vector){ &child, 1, 0 };
	drain_rings(&capture->drain);
	tasks_rescan(tasks);
	if (capture->events.marked)
		target_list_processes(&target, &pids);
	vector_each(pid, &pids) {
		if (!tasks_has_process(tasks, (int32_t)*pid))
			tasks_scan(tasks, (int32_t)*pid);
	}
}

static void follow_cpus(struct capture *capture)
{
	struct target_probes *probes = capture->monitor.probes;
	struct wait_source *waits = capture->drain.waits;
	CLEANUP(free_pointer_at) id_vector arrived = { 0 };

	if (clock_now() < capture->next_cpu_check &&
	    !(probes && target_probes_state(probes)->has_new_cpu))
		return;
	if (probes)
		target_probes_state(probes)->has_new_cpu = false;
	note_failure(capture, event_set_follow_cpus(&capture->events, &arrived));
	vector_each(cpu, &arrived) {
		if (waits && waits->operations->add_cpu)
			waits->operations->add_cpu(waits, *cpu);
	}
	/* A CPU's tracking events miss what happens just after it comes online. */
	if (arrived.count && capture->events.tracks_by_cpu)
		rescan(capture);
	if (arrived.count)
		list_pollfds(capture);
	capture->next_cpu_check =
		clock_now() + cpu_generations_interval(&capture->events.generations);
}

static void sleep_until_needed(struct capture *capture, int wake_fd, uint64_t deadline)
{
	uint64_t now = clock_now();
	uint64_t sleep = capture->drain.rings_hold_samples ? SHORT_SLEEP : LONG_SLEEP;
	const volatile struct target_state *marked = capture->events.marked;
	bool is_hurried = capture->is_behind ||
			  (marked && now < marked->changed_at + READER_ALERT_TIME) ||
			  now < capture->resolver.tasks.services.hurried_at + HURRY_TIME;
	struct timespec timeout = { .tv_nsec = (long)MIN(is_hurried ? MILLISECOND : sleep,
							 deadline > now ? deadline - now : 0) };

	vector_last(&capture->pollfds).fd = wake_fd;
	ppoll(capture->pollfds.items, capture->pollfds.count, &timeout, NULL);
}

/* A ring does not say what kind of record it lost. If it holds samples, it is nearly always those.
 */
static void count_losses(struct capture *capture)
{
	struct event_losses counted = capture->events.losses;
	uint64_t *losses = capture->profile->losses;
	struct sampler_losses in_sampler = sampler_losses(capture->sampler);

	counted.switches = MAX(counted.switches, capture->lost_switches);
	uint64_t explained = counted.samples + counted.records + counted.switches;
	uint64_t unexplained =
		capture->drain.lost_in_rings - MIN(capture->drain.lost_in_rings, explained);

	losses[LOSS_SAMPLES] = counted.samples + in_sampler.samples;
	/* A wait is two switches. */
	losses[LOSS_WAITS] =
		capture->drain.waits ? (counted.switches + 1) / 2 + in_sampler.waits : 0;
	losses[LOSS_PROCESS_RECORDS] = counted.records;
	losses[capture->drain.rings_hold_samples ? LOSS_SAMPLES : LOSS_PROCESS_RECORDS] +=
		unexplained;
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		losses[loss] -= MIN(losses[loss], capture->earlier_losses[loss]);
	cpu_account_set_losses(&capture->monitor.account, losses[LOSS_SAMPLES],
			       losses[LOSS_THROTTLES],
			       in_sampler.passed_over - capture->earlier_passed_over);
}

void capture_step(struct capture *capture, int wake_fd, uint64_t deadline)
{
	struct target_monitor *monitor = &capture->monitor;

	sleep_until_needed(capture, wake_fd, MIN(deadline, capture->begins_at));
	follow_cpus(capture);
	bool is_poll_due = monitor->is_counting && clock_now() >= monitor->next_poll;

	if (is_poll_due)
		target_monitor_poll(monitor);
	capture->is_behind = !drain_rings(&capture->drain);
	/* Draining may have taken a wake-up that was meant for this. */
	follow_cpus(capture);
	if (is_poll_due && !capture->is_behind) {
		target_monitor_adopt(monitor, capture->drain.lost_in_rings);
		count_losses(capture);
		target_monitor_settle(monitor);
	}
	if (clock_now() >= capture->begins_at)
		begin(capture);
	binaries_sweep(&capture->resolver.tasks.binaries, clock_now());
	symbolizer_thread_exchange(capture->resolver.symbolizer, 0);
}

static bool is_worth_a_note(const struct tick_counts *ticks, uint64_t skipped)
{
	return skipped >= SKIPPED_TICKS_NOTED &&
	       percent(skipped, ticks->all) >= SKIPPED_PERCENT_NOTED;
}

static void note_lower_rates(struct capture *capture)
{
	const struct tick_counts *ticks = &capture->drain.ticks;

	if (is_worth_a_note(ticks, ticks->skipped_for_depth))
		profile_add_metadata_once(capture->profile, METADATA_NOTE, "%s", note_on_depth);
	if (is_worth_a_note(ticks, ticks->skipped_for_backlog))
		profile_add_metadata_once(capture->profile, METADATA_NOTE, "%s", note_on_backlog);
}

void capture_refresh(struct capture *capture)
{
	struct profile *profile = capture->profile;

	if (capture->losses_repaired != capture->drain.lost_in_rings) {
		capture->losses_repaired = capture->drain.lost_in_rings;
		capture->lost_switches = event_set_lost_switches(&capture->events);
		rescan(capture);
	}
	tasks_sweep(&capture->resolver.tasks);
	count_losses(capture);
	note_lower_rates(capture);
	profile->end_time = clock_now();
	if (!capture_has_begun(capture))
		profile->start_time = profile->end_time;
	else if (capture->drain.waits && drain_rings(&capture->drain))
		capture->drain.waits->operations->report_long(capture->drain.waits,
							      profile->end_time);
}

static void drain_fully(struct capture *capture)
{
	for (int tries = 0; !drain_rings(&capture->drain) && tries < FINAL_DRAIN_TRIES; tries++)
		usleep(1000);
}

static void note_escapes(struct capture *capture)
{
	uint64_t escaped = tasks_count_escaped(&capture->resolver.tasks);

	if (escaped && event_set_samples_by_task(&capture->events))
		profile_add_metadata(
			capture->profile, METADATA_GAP,
			"the kernel stopped sampling %" PRIu64
			" process%s that ran a setuid or unreadable program; attach with "
			"-p once it runs, or use -G or -a",
			escaped, escaped == 1 ? "" : "es");
}

void capture_stop(struct capture *capture)
{
	struct wait_source *waits = capture_has_begun(capture) ? capture->drain.waits : NULL;
	struct profile *profile = capture->profile;

	/*
	 * A poll covers only the threads that are known, so drain first. Time after the events stop
	 * must not count.
	 */
	if (capture->monitor.polled)
		drain_fully(capture);
	target_monitor_adopt(&capture->monitor, capture->drain.lost_in_rings);
	if (capture->monitor.is_counting)
		target_monitor_poll(&capture->monitor);
	event_set_stop(&capture->events);
	profile->end_time = clock_now();
	if (waits)
		waits->operations->halt(waits, profile->end_time);
	drain_fully(capture);
	if (waits) {
		waits->operations->finish(waits);
		drain_fully(capture);
	}
	if (!capture_has_begun(capture)) {
		profile->start_time = profile->end_time;
		profile_add_metadata(
			profile, METADATA_REMARK,
			"the run was over before the delay, so nothing was sampled; lower -D");
	}
	note_escapes(capture);
	count_losses(capture);
	note_lower_rates(capture);
	target_monitor_conclude(&capture->monitor);
}

void capture_end_part(struct capture *capture)
{
	struct wait_source *waits = capture->drain.waits;
	struct profile *profile = capture->profile;

	/* Once the rings are empty, the figures below are all of one instant. */
	drain_fully(capture);
	target_monitor_poll(&capture->monitor);
	profile->end_time = clock_now();
	if (waits)
		waits->operations->report_totals(waits, profile->end_time);
	drain_fully(capture);
	count_losses(capture);
	note_lower_rates(capture);
	capture->lasting_metadata = profile->metadata.count;
	note_escapes(capture);
	target_monitor_conclude(&capture->monitor);
}

static void drop_metadata_of_part(struct capture *capture)
{
	struct profile *profile = capture->profile;
	size_t kept = 0;

	profile->metadata.count = capture->lasting_metadata;
	vector_each(entry, &profile->metadata) {
		if (strcmp(profile_text(profile, entry->key), METADATA_DELAY) != 0 &&
		    !TEXT_IS_ANY(profile_text(profile, entry->value), note_on_depth,
				 note_on_backlog))
			profile->metadata.items[kept++] = *entry;
	}
	profile->metadata.count = kept;
}

void capture_begin_part(struct capture *capture)
{
	struct profile *profile = capture->profile;

	profile->start_time = profile->end_time;
	/* Throttles are counted as they come. The others are the kernel's totals. */
	profile->losses[LOSS_THROTTLES] = 0;
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		capture->earlier_losses[loss] += profile->losses[loss];
		profile->losses[loss] = 0;
	}
	capture->earlier_passed_over += capture->monitor.account.missed.passed_over;
	capture->drain.ticks = (struct tick_counts){ 0 };
	drop_metadata_of_part(capture);
	target_monitor_restart(&capture->monitor);
}

void capture_report_waits(struct capture *capture)
{
	struct wait_source *waits = capture->drain.waits;

	if (waits)
		waits->operations->report_all(waits, clock_now());
}

void capture_visit_unsymbolized(struct capture *capture,
				void (*visit)(void *context, location_id *id), void *context)
{
	tasks_catch_up(&capture->resolver.tasks);
	symbolizer_thread_visit_ids(capture->resolver.symbolizer,
				    &(struct id_visitor){ .location = visit, .context = context });
}

bool capture_await_symbols(struct capture *capture, uint64_t timeout)
{
	return symbolizer_thread_exchange(capture->resolver.symbolizer, timeout);
}

void capture_visit_ids(struct capture *capture, const struct id_visitor *visitor)
{
	if (capture->drain.waits)
		capture->drain.waits->operations->visit_ids(capture->drain.waits, visitor);
	resolver_visit_ids(&capture->resolver, visitor);
}

struct resolver *capture_resolver(struct capture *capture)
{
	return &capture->resolver;
}
