#include "capture/sources.h"

#include <inttypes.h>

#include "base/clock.h"
#include "linux/cgroup.h"
#include "linux/steal_time.h"
#include "linux/system.h"
#include "linux/tracefs.h"

/* A slow NMI makes the kernel lower its sample rate for the whole machine. */
#define NMI_STACK_LIMIT (32 * KIB)
#define TRACKING_RING_SIZE (512 * KIB)
#define SMALL_TRACKING_RING_SIZE (128 * KIB)
#define SAMPLE_RING_SIZE (16 * MIB)
#define ALL_RINGS_SIZE (32 * MIB)
/* perf reserves the full size for each copy. A ring should hold this many. */
#define COPIES_IN_A_RING 16

static uint64_t usual_stack_limit(const struct sampled_event *event)
{
	return event_is_hardware(&event->choice) ? NMI_STACK_LIMIT : SAMPLER_STACK_LIMIT;
}

static bool has_clock(const struct event_set *events)
{
	bool does = false;

	vector_each(event, &events->events)
		does |= event_is_clock(&event->choice);
	return does;
}

static struct error *create_sampler(struct sources *sources)
{
	const struct event_set *events = sources->events;
	uint64_t period = sampled_event_clock_period(events->events.items);
	bool is_steady = period && events->events.count == 1 && !sources->request->records_waits;
	/* The rings then get no samples. */
	uint64_t frequency = sources->request->follows_frame_pointers ? 1 : SECOND / MAX(period, 1);

	return sampler_create(
		ring_layout_for(events->cpus.count, is_steady ? MAX(frequency, 1) : 0),
		&sources->sampler);
}

/* Returns why BPF cannot be used. */
static struct error *prepare_bpf(struct sources *sources)
{
	bool needs_marks = !target_is_cpu_wide(sources->events->target) &&
			   (sources->request->records_waits || has_clock(sources->events));

	TRY(create_sampler(sources));
	return needs_marks ? target_monitor_mark(sources->monitor, sources->sampler) : NULL;
}

static struct error *attach_program(struct sources *sources, struct sampled_event *event)
{
	const struct event_set *events = sources->events;
	bool is_clock = event_is_clock(&event->choice);
	struct sampler_settings settings = {
		.stack_limit = sources->request->stack_limit ? sources->request->stack_limit
							     : usual_stack_limit(event),
		.cgroup = events->unfiltered_cgroup,
		.event = (uint32_t)(event - events->events.items),
		.keeps_to_targets = is_clock && events->marked,
	};
	int program;

	/* A program on a tracepoint would run for every task. */
	if (event->choice.type == PERF_TYPE_TRACEPOINT)
		return NULL;
	if (sources->request->follows_frame_pointers && !settings.keeps_to_targets &&
	    !settings.cgroup)
		return NULL;
	settings.steal_time_offset = is_clock ? steal_time_offset() : 0;
	if (!sources->request->follows_frame_pointers) {
		TRY(sampler_add_program(sources->sampler, is_clock ? PROGRAM_TICK : PROGRAM_SAMPLE,
					settings, &program));
		sampled_event_use_program(event, program, settings.stack_limit);
	} else {
		TRY(sampler_add_program(sources->sampler, PROGRAM_FILTER, settings, &program));
		event->program = program;
	}
	if (settings.keeps_to_targets)
		sampled_event_use_cpu_clocks(event);
	return NULL;
}

static struct error *attach_programs(struct sources *sources)
{
	vector_each(event, &sources->events->events)
		TRY(attach_program(sources, event));
	return NULL;
}

/* Returns whether they will have kernel stacks. */
static bool choose_wait_source(struct sources *sources, const struct error *no_sampler)
{
	struct wait_environment environment = { sources->request, sources->events,
						sources->drain->resolver, sources->drain->sink };
	struct error *no_probes = no_sampler ? NULL
					     : bpf_waits_create(environment, sources->sampler,
								&sources->drain->waits);
	const struct error *no_bpf = no_sampler ? no_sampler : no_probes;

	profile_add_metadata(sources->profile, METADATA_WAITS, "%s",
			     no_bpf ? "context switches" : "scheduler tracepoints");
	if (!no_bpf)
		return true;
	profile_add_metadata_once(
		sources->profile, METADATA_NOTE,
		"waits lack wakers and kernel stacks, their time on a run queue counts as blocked, "
		"and those under about 10 ms may lack a stack and a reason, because %s",
		no_bpf->message);
	sources->drain->waits = switch_waits_create(environment);
	sources->drain->rings_hold_samples = true;
	error_destroy(no_probes);
	return false;
}

static struct error *map_rings(struct sources *sources)
{
	bool holds_samples = sources->drain->rings_hold_samples;
	size_t size;

	vector_each(event, &sources->events->events) {
		holds_samples |= !event->has_own_stacks;
		if (sources->events->unfiltered_cgroup && event->program < 0)
			return error_create(NO_CGROUP_CONTROLLER);
	}
	if (sources->events->unfiltered_cgroup && sources->drain->rings_hold_samples)
		return error_create(NO_CGROUP_CONTROLLER);
	sources->drain->rings_hold_samples = holds_samples;
	size = holds_samples ? SAMPLE_RING_SIZE : TRACKING_RING_SIZE;
	while (size > (holds_samples ? MIB : SMALL_TRACKING_RING_SIZE) &&
	       size * sources->events->cpus.count > ALL_RINGS_SIZE)
		size /= 2;
	return event_set_map_rings(sources->events, size,
				   !holds_samples && !sources->events->marked);
}

/* Returns the largest copy among the events that have no program. */
static uint64_t use_perf_stacks(struct sources *sources)
{
	size_t ring_size = sources->events->ring_size;
	uint64_t largest = 0;

	vector_each(event, &sources->events->events) {
		if (event->has_own_stacks)
			continue;
		if (sources->request->follows_frame_pointers)
			sampled_event_use_frame_pointers(event);
		else if (sources->request->stack_limit)
			sampled_event_use_stack_copy(
				event, MIN(sources->request->stack_limit, ring_size / 4));
		else
			sampled_event_use_stack_copy(
				event, MIN(usual_stack_limit(event), ring_size / COPIES_IN_A_RING));
		largest = MAX(largest, event->stack_limit);
	}
	return largest;
}

static struct error *choose_stack_copying(struct sources *sources, const struct error *no_sampler)
{
	struct error *no_program = no_sampler ? NULL : attach_programs(sources);
	const struct error *no_bpf = no_sampler ? no_sampler : no_program;
	struct error *error = map_rings(sources);

	if (!error) {
		uint64_t limit = use_perf_stacks(sources);

		if (no_bpf && limit)
			profile_add_metadata_once(sources->profile, METADATA_NOTE,
						  "stacks deeper than %" PRIu64
						  " KiB are cut, because %s",
						  (limit + KIB / 2) / KIB, no_bpf->message);
	}
	error_destroy(no_program);
	return error;
}

static void describe_tracepoint(struct sources *sources, const struct sampled_event *event)
{
	struct pointer_targets *pointer_targets = &sources->drain->pointer_targets;
	struct profile *profile = sources->profile;
	LOCAL_BUFFER(format);
	LOCAL_BUFFER(strings);

	if (event->choice.filter) {
		profile_add_metadata(profile, METADATA_FILTER, "%s: %s", event->choice.name,
				     event->choice.filter);
		profile_add_metadata_once(profile, METADATA_NOTE,
					  "hits that fail the filter `%s` are not recorded",
					  event->choice.filter);
	}
	if (event->lacks_records)
		profile_add_metadata_once(
			profile, METADATA_NOTE,
			"the fields of %s are not recorded, because this user may "
			"not have them; run with sudo",
			event->choice.name);
	if (!(event->attributes.sample_type & PERF_SAMPLE_RAW) ||
	    !tracefs_read_format(event->choice.name, &format))
		return;
	vector_last(&profile->events).format =
		strings_intern(&profile->strings, buffer_text(&format));
	if (!pointer_targets->strings.count && tracefs_read("printk_formats", &strings))
		pointer_targets_add_strings(
			pointer_targets,
			(struct span){ (const uint8_t *)strings.data, strings.size });
}

/* Returns whether any event samples the kernel. */
static bool describe_events(struct sources *sources)
{
	struct profile *profile = sources->profile;
	bool samples_kernel = false;
	bool was_denied = false;

	vector_each(event, &sources->events->events) {
		const struct perf_event_attr *attributes = &event->attributes;
		bool is_denied = attributes->exclude_kernel && !event->choice.user_only;
		AUTO_FREE char *name =
			string_format("%s%s", event->choice.name, is_denied ? ":u" : "");

		vector_push(&profile->events,
			    { .name = strings_intern(&profile->strings, name),
			      .frequency = attributes->freq ? attributes->sample_freq : 0,
			      .period = attributes->freq ? 0 : attributes->sample_period,
			      .stack_limit = event->stack_limit });
		if (event->choice.type == PERF_TYPE_TRACEPOINT)
			describe_tracepoint(sources, event);
		if (event_is_clock(&event->choice))
			profile_add_metadata_once(profile, METADATA_CLOCK, "one for each %s",
						  event->is_per_cpu ? "CPU" : "thread");
		samples_kernel |= !attributes->exclude_kernel;
		was_denied |= is_denied;
	}
	if (was_denied)
		profile_add_metadata_once(
			profile, METADATA_NOTE,
			"time in the kernel is not sampled, because "
			"kernel.perf_event_paranoid is %ld; run with sudo, or set it to 1",
			system_setting("perf_event_paranoid", 2));
	return samples_kernel;
}

struct error *sources_choose(struct sources *sources)
{
	if (sources->request->tracking_client)
		return event_set_map_rings(sources->events, TRACKING_RING_SIZE, true);
	struct error *no_bpf = prepare_bpf(sources);

	if (no_bpf)
		sampler_destroy(TAKE(sources->sampler));
	sources->has_kernel_stacks =
		sources->request->records_waits && choose_wait_source(sources, no_bpf);
	struct error *error = choose_stack_copying(sources, no_bpf);

	error_destroy(no_bpf);
	sources->has_kernel_stacks |= !error && describe_events(sources);
	return error;
}
