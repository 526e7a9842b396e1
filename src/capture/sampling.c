#include "capture/sampling.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "arch/registers.h"
#include "base/clock.h"
#include "linux/procfs.h"
#include "linux/system.h"

#define PARANOID "perf_event_paranoid"
#define USUAL_RATE_LIMIT 100000
/* The kernel's timer fires no more often than this many nanoseconds. */
#define SHORTEST_CLOCK_PERIOD 10000

/* Every record then ends in the task, the time and the event's id; a sample starts with them. */
static void identify_records(struct perf_event_attr *attributes)
{
	attributes->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attributes->sample_id_all = 1;
	attributes->read_format = PERF_FORMAT_LOST;
}

struct perf_event_attr attributes_for(const struct event_choice *choice)
{
	struct perf_event_attr attributes = perf_attributes(choice->type, choice->config[0]);

	attributes.config1 = choice->config[1];
	attributes.config2 = choice->config[2];
	attributes.exclude_kernel = choice->user_only;
	attributes.exclude_user = choice->kernel_only;
	attributes.exclude_guest = choice->host_only;
	attributes.exclude_host = choice->guest_only;
	/* Some PMUs refuse any exclusion at all. */
	attributes.exclude_hv = choice->user_only || choice->kernel_only;
	attributes.precise_ip = event_is_hardware(choice) ? choice->precision : 0;
	return attributes;
}

bool event_is_countable(const struct event_choice *choice)
{
	struct perf_event_attr attributes = attributes_for(choice);

	return !perf_probe(&attributes, (struct perf_scope){ 0 }, ANY_CPU);
}

/* Linux counts an event's losses since 6.0, and reports loaded BPF programs since 5.1. */
static bool kernel_knows(struct perf_event_attr attributes)
{
	attributes.exclude_kernel = 1;
	return perf_probe(&attributes, (struct perf_scope){ 0 }, ANY_CPU) != EINVAL;
}

static struct perf_event_attr sideband_attributes(void)
{
	struct perf_event_attr attributes =
		perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	identify_records(&attributes);
	if (!kernel_knows(attributes))
		attributes.read_format = 0;
	attributes.exclude_kernel = 1;
	return attributes;
}

struct perf_event_attr switch_event_attributes(void)
{
	struct perf_event_attr attributes = sideband_attributes();

	attributes.context_switch = 1;
	return attributes;
}

struct perf_event_attr tracker_attributes(void)
{
	struct perf_event_attr attributes = sideband_attributes();

	attributes.ksymbol = 1;
	attributes.ksymbol = kernel_knows(attributes);
	attributes.mmap = 1;
	attributes.mmap2 = 1;
	attributes.build_id = 1;
	attributes.build_id = kernel_knows(attributes);
	attributes.comm = 1;
	attributes.comm_exec = 1;
	attributes.task = 1;
	return attributes;
}

static struct error *explain_refusal(int number, const struct event_choice *choice,
				     struct perf_scope scope)
{
	long level = system_setting(PARANOID, 2);
	bool is_cpu_wide = scope.task == ANY_TASK || scope.is_cgroup;
	struct task_status status;

	if (!is_cpu_wide && scope.task && geteuid() && procfs_status(scope.task, &status) &&
	    status.uid != geteuid())
		return error_create("process %d belongs to another user; run with sudo",
				    status.pid);
	/* Debian's level 3 yields to CAP_SYS_ADMIN alone. */
	if (system_is_perf_privileged() && (level <= 2 || !geteuid()))
		return error_advise(
			error_system(number, "the kernel refused the event %s", choice->name),
			"a container or security policy forbids it, so record from the host");
	if (is_cpu_wide && level > 0 && level <= 2)
		return error_create("this user may not profile whole CPUs while kernel." PARANOID
				    " is %ld; run with sudo, or set it to 0",
				    level);
	if (level > 2)
		return error_create("this user may not profile while kernel." PARANOID
				    " is %ld; run with sudo, or set it to 2",
				    level);
	if (level > 1 && (choice->kernel_only || choice->type == PERF_TYPE_TRACEPOINT))
		return error_create(
			"this user may not sample the kernel (%s) while kernel." PARANOID
			" is %ld; run with sudo, or set it to 1",
			choice->name, level);
	return error_advise(error_system(number, "this user may not profile that target"),
			    "run with sudo, and in a container allow perf_event_open");
}

struct error *explain_open_failure(int number, const struct event_choice *choice,
				   struct perf_scope scope)
{
	if (number == EACCES || number == EPERM)
		return explain_refusal(number, choice, scope);
	if (number == EMFILE || number == ENFILE)
		return error_create(
			"the target needs more open files than Sonde may have (two or more for "
			"each thread and CPU); raise `ulimit -n`");
	if (number == ESRCH)
		return error_create("the target exited before it could be profiled");
	if (number == ENOSYS)
		return error_create("perf events are not available here; use a kernel with "
				    "CONFIG_PERF_EVENTS, and in a container allow perf_event_open");
	if (event_is_hardware(choice) &&
	    (number == ENOENT || number == EOPNOTSUPP || number == ENODEV || number == EINVAL))
		return error_create("this machine cannot sample the hardware event %s (virtual "
				    "machines often have no counters); use cpu-clock",
				    choice->name);
	return error_advise(error_system(number, "cannot open the event %s", choice->name),
			    "`sonde doctor` shows what this kernel allows");
}

static struct error *set_rate(struct sampled_event *event, const struct sampling_request *request)
{
	uint64_t limit = (uint64_t)system_setting("perf_event_max_sample_rate", USUAL_RATE_LIMIT);
	struct perf_event_attr *attributes = &event->attributes;

	if (request->period && request->period < SHORTEST_CLOCK_PERIOD &&
	    event_is_clock(&event->choice))
		return error_usage("the period of %s is in nanoseconds; use -c %d or more",
				   event->choice.name, SHORTEST_CLOCK_PERIOD);
	if (request->period ||
	    (!request->frequency && event->choice.type == PERF_TYPE_TRACEPOINT)) {
		attributes->sample_period = MAX(request->period, 1);
		/*
		 * With PERF_SAMPLE_PERIOD, the kernel samples every software event whatever the
		 * period.
		 */
		attributes->sample_type |= request->period ? 0 : PERF_SAMPLE_PERIOD;
		return NULL;
	}
	if (request->frequency > limit && request->frequency != HIGHEST_FREQUENCY)
		return error_create(
			"the kernel allows at most %" PRIu64
			" samples a second; lower -F, or raise kernel.perf_event_max_sample_rate",
			limit);
	attributes->freq = 1;
	attributes->sample_freq =
		MIN(request->frequency ? request->frequency : DEFAULT_FREQUENCY, limit);
	attributes->sample_type |= PERF_SAMPLE_PERIOD;
	return NULL;
}

static bool fires_only_in_kernel(const struct event_choice *choice)
{
	return choice->kernel_only || (choice->type == PERF_TYPE_SOFTWARE &&
				       (choice->config[0] == PERF_COUNT_SW_CONTEXT_SWITCHES ||
					choice->config[0] == PERF_COUNT_SW_CPU_MIGRATIONS));
}

bool sampled_event_adapt(const struct sampled_event *event, uint32_t cpu,
			 struct perf_event_attr *attributes)
{
	struct event_choice on_cpu;

	if (!event_is_hardware(&event->choice))
		return true;
	if (!event_choice_for_cpu(&event->choice, cpu, &on_cpu))
		return false;
	attributes->type = on_cpu.type;
	attributes->config = on_cpu.config[0];
	attributes->config1 = on_cpu.config[1];
	attributes->config2 = on_cpu.config[2];
	return true;
}

static int probe_on_any(const struct sampled_event *event, struct perf_scope scope,
			const id_vector *cpus)
{
	int failure = ENOENT;

	for (size_t i = 0; failure == ENOENT && i < cpus->count; i++) {
		struct perf_event_attr attributes = event->attributes;

		if (sampled_event_adapt(event, cpus->items[i], &attributes))
			failure = perf_probe(&attributes, scope, (int)cpus->items[i]);
	}
	return failure;
}

/* The kernel may let a user sample a tracepoint, and yet withhold PERF_SAMPLE_RAW. */
static bool try_records(struct sampled_event *event, struct perf_scope scope, const id_vector *cpus)
{
	event->attributes.sample_type |= PERF_SAMPLE_RAW;
	event->lacks_records = probe_on_any(event, scope, cpus) != 0;
	if (event->lacks_records)
		event->attributes.sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
	return !event->lacks_records;
}

struct error *sampled_event_init(struct sampled_event *event, const struct event_choice *wanted,
				 const struct sampling_request *request, struct perf_scope scope,
				 const id_vector *cpus)
{
	struct perf_event_attr *attributes = &event->attributes;
	struct event_choice *choice = &event->choice;
	bool wants_records = request->takes_payloads && wanted->type == PERF_TYPE_TRACEPOINT;

	*event = (struct sampled_event){ .choice = *wanted,
					 .attributes = attributes_for(wanted),
					 .program = -1 };
	identify_records(attributes);
	attributes->read_format = tracker_attributes().read_format;
	/*
	 * A precise event's own registers are stale, so the kernel must take its callchain early.
	 */
	attributes->sample_type |= attributes->precise_ip ? PERF_SAMPLE_CALLCHAIN : 0;
	if (request->takes_payloads &&
	    (event_is_page_fault(choice) || (request->takes_addresses && !event_is_clock(choice))))
		attributes->sample_type |= PERF_SAMPLE_ADDR;
	TRY(set_rate(event, request));
	/* Closing a tracepoint waits for a grace period, so the usual case gets only one probe. */
	if (wants_records && try_records(event, scope, cpus))
		return NULL;
	int failure = probe_on_any(event, scope, cpus);

	if ((failure == EACCES || failure == EPERM) && !attributes->exclude_kernel) {
		choice->kernel_only = fires_only_in_kernel(choice);
		attributes->exclude_kernel = !choice->kernel_only;
		failure = probe_on_any(event, scope, cpus);
		if (!failure && wants_records)
			try_records(event, scope, cpus);
	}
	return failure ? explain_open_failure(failure, choice, scope) : NULL;
}

uint64_t sampled_event_clock_period(const struct sampled_event *event)
{
	const struct perf_event_attr *attributes = &event->attributes;

	if (!event_is_clock(&event->choice))
		return 0;
	return attributes->freq ? SECOND / attributes->sample_freq : attributes->sample_period;
}

void sampled_event_use_cpu_clocks(struct sampled_event *event)
{
	event->is_per_cpu = true;
	event->attributes.config = PERF_COUNT_SW_CPU_CLOCK;
}

void sampled_event_use_program(struct sampled_event *event, int program, uint64_t stack_limit)
{
	event->program = program;
	event->has_own_stacks = true;
	event->stack_limit = stack_limit;
}

void sampled_event_use_frame_pointers(struct sampled_event *event)
{
	event->attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
	event->attributes.exclude_callchain_kernel = event->attributes.exclude_kernel;
}

void sampled_event_use_stack_copy(struct sampled_event *event, uint64_t stack_limit)
{
	sampled_event_use_frame_pointers(event);
	event->stack_limit = MIN((stack_limit + 7) & ~(uint64_t)7, PERF_STACK_COPY_LIMIT);
	event->attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	event->attributes.exclude_callchain_user = 1;
	event->attributes.sample_regs_user = PERF_REGISTER_MASK;
	event->attributes.sample_stack_user = (uint32_t)event->stack_limit;
}
