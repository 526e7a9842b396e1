#include "capture/capture.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/drain.h"
#include "kernel/cgroup.h"
#include "kernel/system.h"

/* A slow NMI makes the kernel lower its sample rate for the whole machine. */
#define NMI_STACK_LIMIT (32 * KIB)
#define TRACKING_RING_SIZE (512 * KIB)
#define SAMPLE_RING_SIZE (16 * MIB)
#define ALL_RINGS_SIZE (32 * MIB)
/* perf reserves the full size for each copy. A ring should hold this many. */
#define COPIES_IN_A_RING 16
/* Rings that hold samples do not wake Sonde for a mapping, and its file should be opened soon. */
#define SHORT_SLEEP (10 * MILLISECOND)
#define LONG_SLEEP (50 * MILLISECOND)
/* While a runtime's frames are read from its memory, the sooner after the sample the better. */
#define HURRY_TIME (100 * MILLISECOND)
#define CALM_TIME (500 * MILLISECOND)
#define FINAL_DRAIN_TRIES 100

struct capture {
	struct profile *profile;
	struct event_set events;
	struct sampler *sampler;
	struct resolver resolver;
	struct drain drain;
	VECTOR(struct pollfd) waits; /* the last is the caller's */
	bool is_behind;
	uint64_t losses_repaired;
};

static uint64_t usual_stack_limit(const struct sampled_event *event)
{
	return event_is_hardware(&event->choice) ? NMI_STACK_LIMIT : SAMPLER_STACK_LIMIT;
}

/* Returns why BPF cannot be used. A program on a tracepoint would run for every task, so those get
 * none. */
static struct error *attach_programs(struct capture *capture,
				     const struct sampling_request *request)
{
	vector_each(event, &capture->events.events) {
		struct sampler_settings settings = {
			.stack_limit = request->stack_limit ? request->stack_limit
							    : usual_stack_limit(event),
			.cgroup = capture->events.unfiltered_cgroup,
			.event = (uint32_t)(event - capture->events.events.items),
		};
		int program;

		if (event->choice.type == PERF_TYPE_TRACEPOINT)
			continue;
		if (!capture->sampler)
			TRY(sampler_create(capture->events.cpus.count, &capture->sampler));
		TRY(sampler_add_program(capture->sampler, settings, &program));
		sampled_event_use_program(event, program, settings.stack_limit);
	}
	return NULL;
}

static struct error *probe_waits(struct capture *capture, struct wait_setting setting)
{
	if (!capture->sampler)
		TRY(sampler_create(capture->events.cpus.count, &capture->sampler));
	return probed_waits_create(setting, capture->sampler, &capture->drain.waits);
}

/* Returns whether they will have kernel stacks. */
static bool choose_wait_source(struct capture *capture, const struct sampling_request *request)
{
	struct wait_setting setting = { request, &capture->events, &capture->resolver,
					capture->drain.sink };
	struct error *no_bpf = probe_waits(capture, setting);

	profile_add_fact(capture->profile, FACT_WAITS, "%s",
			 no_bpf ? "context switches" : "scheduler tracepoints");
	if (!no_bpf)
		return true;
	profile_add_fact_once(
		capture->profile, FACT_NOTE,
		"waits lack wakers and kernel stacks, their time on a run queue counts as blocked, "
		"and those under about 10 ms may lack a stack and a reason, because %s",
		no_bpf->message);
	capture->drain.waits = switch_waits_create(setting);
	capture->drain.rings_hold_samples = true;
	error_destroy(no_bpf);
	return false;
}

static struct error *map_rings(struct capture *capture)
{
	size_t size = SAMPLE_RING_SIZE;

	vector_each(event, &capture->events.events)
		capture->drain.rings_hold_samples |= event->program < 0;
	if (!capture->drain.rings_hold_samples)
		return event_set_map_rings(&capture->events, TRACKING_RING_SIZE, true);
	if (capture->events.unfiltered_cgroup)
		return error_create(NO_CGROUP_CONTROLLER);
	while (size > MIB && size * capture->events.cpus.count > ALL_RINGS_SIZE)
		size /= 2;
	return event_set_map_rings(&capture->events, size, false);
}

/* Returns the largest copy among the events that have no program. */
static uint64_t use_perf_stacks(struct capture *capture, const struct sampling_request *request)
{
	size_t ring_size = capture->events.rings.items[0].size;
	uint64_t largest = 0;

	vector_each(event, &capture->events.events) {
		if (event->program >= 0)
			continue;
		if (request->follows_frame_pointers)
			sampled_event_use_frame_pointers(event);
		else if (request->stack_limit)
			sampled_event_use_stack_copy(event,
						     MIN(request->stack_limit, ring_size / 4));
		else
			sampled_event_use_stack_copy(
				event, MIN(usual_stack_limit(event), ring_size / COPIES_IN_A_RING));
		largest = MAX(largest, event->stack_limit);
	}
	return largest;
}

static struct error *choose_stack_copying(struct capture *capture,
					  const struct sampling_request *request)
{
	struct error *no_bpf =
		request->follows_frame_pointers ? NULL : attach_programs(capture, request);
	struct error *error = map_rings(capture);

	if (!error) {
		uint64_t limit = use_perf_stacks(capture, request);

		if (no_bpf)
			profile_add_fact_once(capture->profile, FACT_NOTE,
					      "stacks deeper than %" PRIu64
					      " KiB are cut, because %s",
					      (limit + KIB / 2) / KIB, no_bpf->message);
	}
	error_destroy(no_bpf);
	return error;
}

/* Returns whether any event samples the kernel. */
static bool describe_events(struct capture *capture)
{
	struct profile *profile = capture->profile;
	bool samples_kernel = false;
	bool was_denied = false;

	vector_each(event, &capture->events.events) {
		const struct perf_event_attr *attributes = &event->attributes;
		bool is_denied = attributes->exclude_kernel && !event->choice.user_only;
		AUTO_FREE char *name =
			string_format("%s%s", event->choice.name, is_denied ? ":u" : "");

		vector_push(&profile->events,
			    { .name = strings_intern(&profile->strings, name),
			      .frequency = attributes->freq ? attributes->sample_freq : 0,
			      .period = attributes->freq ? 0 : attributes->sample_period,
			      .stack_limit = event->stack_limit });
		samples_kernel |= !attributes->exclude_kernel;
		was_denied |= is_denied;
	}
	if (was_denied)
		profile_add_fact_once(
			profile, FACT_NOTE,
			"time in the kernel is not sampled, because "
			"kernel.perf_event_paranoid is %ld; run with sudo, or set it to 1",
			system_setting("perf_event_paranoid", 2));
	return samples_kernel;
}

static void scan_processes(struct capture *capture)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };

	if (target_is_cpu_wide(capture->events.target))
		procfs_list_processes(&pids);
	else
		event_set_list_processes(&capture->events, &pids);
	vector_each(pid, &pids)
		tasks_scan(&capture->resolver.tasks, (int32_t)*pid);
}

static struct error *prepare(struct capture *capture, const struct sampling_request *request,
			     struct sample_sink sink)
{
	capture->drain.sink = sink;
	bool has_kernel_waits = request->records_waits && choose_wait_source(capture, request);

	TRY(request->follower ? event_set_map_rings(&capture->events, TRACKING_RING_SIZE, true)
			      : choose_stack_copying(capture, request));
	resolver_init(&capture->resolver, capture->profile,
		      !request->follower && (describe_events(capture) || has_kernel_waits));
	capture->resolver.merges_generated = request->is_endless;
	capture->resolver.tasks.services.sampler = capture->sampler;
	capture->drain.needs_gil = request->needs_gil;
	capture->drain.events = &capture->events;
	capture->drain.sampler = capture->sampler;
	capture->drain.resolver = &capture->resolver;
	TRY(event_set_open(&capture->events));
	if (capture->events.may_miss_threads)
		profile_add_fact_once(
			capture->profile, FACT_NOTE,
			"threads came and went faster than Sonde could attach, so some "
			"may be missed; try again, or use -G or -a");
	/* Changes are reported from here on, so nothing falls between the scan and the records. */
	scan_processes(capture);
	vector_each(ring, &capture->events.rings)
		vector_push(&capture->waits, { .fd = ring->fd, .events = POLLIN });
	if (capture->sampler)
		vector_push(&capture->waits,
			    { .fd = sampler_poll_fd(capture->sampler), .events = POLLIN });
	vector_push(&capture->waits, { .events = POLLIN });
	return NULL;
}

struct error *capture_create(const struct target *target, int child,
			     const struct sampling_request *request, struct profile *profile,
			     struct sample_sink sink, struct capture **capture)
{
	*capture = NEW(struct capture);
	(*capture)->profile = profile;
	if (request->follower) {
		(*capture)->sampler = request->follower->sampler;
		(*capture)->drain.follower = *request->follower;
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
	drain_deinit(&capture->drain);
	resolver_deinit(&capture->resolver);
	sampler_destroy(capture->sampler);
	vector_deinit(&capture->waits);
	free(capture);
}

void capture_start(struct capture *capture)
{
	runtime_services_watch(&capture->resolver.tasks.services);
	capture->profile->start_time = clock_now();
	capture->profile->end_time = capture->profile->start_time;
	event_set_start(&capture->events);
	if (capture->drain.waits)
		capture->drain.waits->operations->start(capture->drain.waits,
							capture->profile->start_time);
}

/* Sampling a thread costs most where it switches so often that its waits are sampled too. */
static void choose_clock(struct capture *capture, uint64_t now)
{
	uint64_t last = capture->drain.waits->last_sampled;
	bool is_hectic = last && now < last + CALM_TIME;

	if (is_hectic == capture->events.is_slow)
		return;
	event_set_slow_down(&capture->events, is_hectic);
	if (!profile_fact(capture->profile, FACT_UNEVEN))
		profile_add_fact(
			capture->profile, FACT_UNEVEN,
			"while threads switched very often, the CPU was sampled at %d Hz to spare "
			"them, so go by time and not by counts of samples; -F keeps one rate",
			SLOW_FREQUENCY);
}

void capture_step(struct capture *capture, int wake_fd, uint64_t deadline)
{
	uint64_t now = clock_now();
	uint64_t sleep = capture->drain.rings_hold_samples ? SHORT_SLEEP : LONG_SLEEP;
	bool is_hurried = capture->is_behind ||
			  now < capture->resolver.tasks.services.hurried_at + HURRY_TIME;
	struct timespec timeout = { .tv_nsec = (long)MIN(is_hurried ? MILLISECOND : sleep,
							 deadline > now ? deadline - now : 0) };

	vector_last(&capture->waits).fd = wake_fd;
	ppoll(capture->waits.items, capture->waits.count, &timeout, NULL);
	capture->is_behind = !drain_rings(&capture->drain);
	if (capture->events.may_slow_down)
		choose_clock(capture, clock_now());
	binaries_sweep(&capture->resolver.tasks.binaries, clock_now());
	name_worker_exchange(capture->resolver.names, 0);
}

/* A ring does not say what kind of record it lost. If it holds samples, it is nearly always those.
 */
static void count_losses(struct capture *capture, struct event_totals totals)
{
	uint64_t *losses = capture->profile->losses;
	struct sampler_losses in_sampler = sampler_losses(capture->sampler);
	uint64_t explained = totals.lost_samples + totals.lost_records + totals.lost_switches;
	uint64_t unexplained =
		capture->drain.lost_in_rings - MIN(capture->drain.lost_in_rings, explained);

	losses[LOSS_SAMPLES] = totals.lost_samples + in_sampler.samples;
	/* A wait is two switches. */
	losses[LOSS_WAITS] = (totals.lost_switches + 1) / 2 + in_sampler.waits;
	losses[LOSS_PROCESS_RECORDS] = totals.lost_records;
	losses[capture->drain.rings_hold_samples ? LOSS_SAMPLES : LOSS_PROCESS_RECORDS] +=
		unexplained;
}

void capture_tidy(struct capture *capture)
{
	if (capture->losses_repaired != capture->drain.lost_in_rings) {
		capture->losses_repaired = capture->drain.lost_in_rings;
		tasks_rescan(&capture->resolver.tasks);
	}
	tasks_sweep(&capture->resolver.tasks);
	count_losses(capture, (struct event_totals){ 0 });
	capture->profile->end_time = clock_now();
	if (capture->drain.waits && drain_rings(&capture->drain))
		capture->drain.waits->operations->survey(capture->drain.waits,
							 capture->profile->end_time);
}

static void drain_fully(struct capture *capture)
{
	for (int tries = 0; !drain_rings(&capture->drain) && tries < FINAL_DRAIN_TRIES; tries++)
		usleep(1000);
}

uint64_t capture_stop(struct capture *capture)
{
	struct wait_source *waits = capture->drain.waits;

	event_set_stop(&capture->events);
	capture->profile->end_time = clock_now();
	if (waits)
		waits->operations->halt(waits, capture->profile->end_time);
	drain_fully(capture);
	if (waits) {
		waits->operations->finish(waits);
		drain_fully(capture);
	}
	struct event_totals totals = event_set_totals(&capture->events);
	uint64_t escaped = tasks_count_escaped(&capture->resolver.tasks);

	if (escaped && !target_is_cpu_wide(capture->events.target))
		profile_add_fact(capture->profile, FACT_GAP,
				 "the kernel stopped sampling %" PRIu64
				 " process%s that ran a setuid or unreadable program; attach with "
				 "-p once it runs, or use -G or -a",
				 escaped, escaped == 1 ? "" : "es");
	count_losses(capture, totals);
	return totals.first_event_count;
}

bool capture_await_names(struct capture *capture, uint64_t patience)
{
	return name_worker_exchange(capture->resolver.names, patience);
}

void capture_forget_ids(struct capture *capture)
{
	resolver_forget_ids(&capture->resolver);
}

struct resolver *capture_resolver(struct capture *capture)
{
	return &capture->resolver;
}
