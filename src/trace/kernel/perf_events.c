#include "trace/kernel/perf_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "linux/system.h"
#include "linux/tracefs.h"
#include "trace/filter_compiler.h"
#include "trace/rules.h"

#define ENTRY_TRACEPOINT "raw_syscalls:sys_enter"
#define EXIT_TRACEPOINT "raw_syscalls:sys_exit"
/* The kernel takes a filter of one page. */
#define LONGEST_NUMBERS 3500

static struct error *refusal(const char *what)
{
	return error_advise(error_system(errno, "cannot trace the kernel's %s", what),
			    errno == EACCES || errno == EPERM ? "run with sudo"
							      : "trace fewer events");
}

static struct perf_event_attr attributes_of(const struct kernel_perf_events *events, uint32_t type,
					    uint64_t config)
{
	struct perf_event_attr attributes = perf_attributes(type, config);

	/*
	 * Without the period, a tracepoint that counts in nanoseconds would give a sample for each.
	 */
	attributes.sample_type =
		PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	attributes.sample_period = 1;
	attributes.sample_id_all = 1;
	attributes.read_format = events->counts_lost ? PERF_FORMAT_LOST : 0;
	attributes.inherit = attributes.enable_on_exec = events->command != 0;
	return attributes;
}

static int open_on_ring(const struct kernel_perf_events *events,
			const struct perf_event_attr *attributes, const struct kernel_ring *ring)
{
	AUTO_CLOSE int fd = perf_open(
		attributes,
		(struct perf_scope){ .task = events->command ? events->command : ANY_TASK },
		(int)ring->cpu);

	return fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->ring.fd) ? file_take(&fd)
									       : -1;
}

static void add_tracepoint(struct kernel_perf_events *events, const char *tracepoint,
			   size_t class_count)
{
	vector_push(&events->tracepoints,
		    { tracepoint, kernel_event_name(tracepoint, &events->arena),
		      .classes = NEW_ARRAY(struct kernel_class, class_count), class_count });
}

static struct error *add_ring(struct kernel_perf_events *events, uint32_t cpu)
{
	AUTO_FREE struct kernel_ring *ring = NEW(struct kernel_ring);
	int failure = perf_ring_init(&ring->ring, (int)cpu, events->ring_size, events->ring_size);

	if (failure) {
		perf_ring_deinit(&ring->ring);
		errno = failure;
		return refusal("events with a buffer of that size");
	}
	ring->cpu = cpu;
	ring->tracker = -1;
	vector_push(&events->rings, TAKE(ring));
	vector_each(tracepoint, &events->tracepoints) {
		if (tracepoint->fds.count)
			vector_push(&tracepoint->fds, -1);
	}
	return NULL;
}

static bool open_tracker(const struct kernel_perf_events *events, struct kernel_ring *ring)
{
	struct perf_event_attr tracker =
		attributes_of(events, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	tracker.read_format = 0;
	tracker.disabled = events->command != 0;
	tracker.comm = tracker.task = 1;
	file_close(&ring->tracker);
	ring->tracker = open_on_ring(events, &tracker, ring);
	return ring->tracker >= 0;
}

/* A command's events outlive hotplug, but only children born later would inherit new ones. */
static struct error *add_first_rings(struct kernel_perf_events *events)
{
	CLEANUP(free_pointer_at) cpu_generations generations = { 0 };
	CLEANUP(free_pointer_at) id_vector cpus = { 0 };

	cpu_generations_read(&generations);
	(events->command ? system_present_cpus : system_online_cpus)(&cpus);
	vector_each(cpu, &cpus) {
		TRY(add_ring(events, *cpu));
		if (open_tracker(events, vector_last(&events->rings)))
			vector_last(&events->rings)->generation =
				cpu_generation(&generations, *cpu);
		else if (errno != ENODEV)
			return refusal("events");
	}
	return NULL;
}

struct error *kernel_perf_events_init(struct kernel_perf_events *events, size_t ring_size,
				      int32_t command)
{
	CLEANUP(free_pointer_at) text_vector tracepoints = { 0 };

	*events = (struct kernel_perf_events){ .ring_size = ring_size,
					       .command = command,
					       .counts_lost = true };
	TRY(kernel_events_list(&events->arena, &tracepoints));
	vector_each(tracepoint, &tracepoints)
		add_tracepoint(events, *tracepoint, 1);
	add_tracepoint(events, ENTRY_TRACEPOINT, CALL_SLOT_COUNT);
	add_tracepoint(events, EXIT_TRACEPOINT, CALL_SLOT_COUNT);
	vector_last(&events->tracepoints).is_for_returns = true;
	struct perf_event_attr tracker =
		attributes_of(events, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	events->counts_lost = perf_probe(&tracker, (struct perf_scope){ 0 }, ANY_CPU) != EINVAL;
	return add_first_rings(events);
}

static void close_tracepoint(struct kernel_tracepoint *tracepoint)
{
	vector_each(fd, &tracepoint->fds)
		file_close(fd);
	vector_deinit(&tracepoint->fds);
	tracepoint->is_enabled = false;
}

static void forget_rules(struct kernel_class *class)
{
	vector_each(filter, &class->filters)
		buffer_deinit(filter);
	vector_deinit(&class->filters);
	class->takes_all = false;
}

void kernel_perf_events_deinit(struct kernel_perf_events *events)
{
	vector_each(tracepoint, &events->tracepoints) {
		close_tracepoint(tracepoint);
		for (size_t i = 0; i < tracepoint->class_count; i++)
			forget_rules(&tracepoint->classes[i]);
		free(tracepoint->classes);
		free(tracepoint->kernel_filter);
	}
	vector_each(ring, &events->rings) {
		file_close(&(*ring)->tracker);
		perf_ring_deinit(&(*ring)->ring);
		free(*ring);
	}
	vector_deinit(&events->tracepoints);
	vector_deinit(&events->rings);
	map_deinit(&events->by_type);
	map_deinit(&events->calls.entered);
	arena_deinit(&events->arena);
}

static bool is_for_calls(const struct kernel_tracepoint *tracepoint)
{
	return tracepoint->class_count > 1;
}

static bool rule_takes(const struct rule_config *rule, const struct kernel_tracepoint *tracepoint,
		       size_t index)
{
	if (rule->is_system_call != is_for_calls(tracepoint))
		return false;
	if (rule->is_system_call)
		return kernel_call_name(index) && rule_matches(rule, kernel_call_name(index)) &&
		       (index % CALL_SLOTS_32 != CALL_UNKNOWN ||
			TEXT_IS_ANY(rule->pattern, "*", UNKNOWN_CALL_NAME));
	return rule_matches(rule,
			    strchr(rule->pattern, ':') ? tracepoint->full_name : tracepoint->name);
}

/*
 * Compiles the filters of the rules that match an event class, and returns whether there are any.
 * `uses` counts what each rule has matched.
 */
static bool match_class(struct kernel_perf_events *events, struct kernel_tracepoint *tracepoint,
			size_t index, const struct session_config *config, uint32_t channel,
			size_t *uses)
{
	struct kernel_class *class = &tracepoint->classes[index];

	forget_rules(class);
	each_rule(rule, config) {
		if (rule->channel != channel || !rule_takes(rule, tracepoint, index))
			continue;
		uses[rule - config->rules]++;
		if (!rule_is_live(config, rule))
			continue;
		class->takes_all |= !*rule->filter;
		vector_push(&class->filters, { 0 });
		error_discard(filter_compile(rule->filter, &vector_last(&class->filters)));
	}
	if (class->filters.count && is_for_calls(tracepoint) && !class->event.description.name)
		class->event = kernel_event_of_system_call(index, tracepoint->is_for_returns,
							   &events->arena);
	return class->filters.count;
}

/* The drainer's own system calls are left out, since each would cause more. */
static char *filter_for_calls(const struct kernel_tracepoint *tracepoint)
{
	LOCAL_BUFFER(numbers);
	LOCAL_BUFFER(text);

	buffer_format(&text, "common_pid != %d",
		      system_is_in_first_pid_namespace() ? getpid() : -1);
	for (size_t i = 0; i < tracepoint->class_count; i++) {
		if (tracepoint->classes[i].filters.count)
			kernel_call_append_numbers(i, &numbers);
	}
	if (numbers.size <= LONGEST_NUMBERS && !tracepoint->classes[CALL_UNKNOWN].filters.count)
		buffer_format(&text, " && (%s)", buffer_text(&numbers) + strlen(" || "));
	return string_copy(buffer_text(&text));
}

static int open_tracepoint_on_ring(const struct kernel_perf_events *events,
				   const struct kernel_tracepoint *tracepoint,
				   const struct kernel_ring *ring)
{
	struct perf_event_attr attributes =
		attributes_of(events, PERF_TYPE_TRACEPOINT, tracepoint->type);

	if (is_for_calls(tracepoint)) {
		attributes.sample_type |= PERF_SAMPLE_REGS_USER;
		attributes.sample_regs_user =
			tracepoint->is_for_returns ? CALL_EXIT_REGISTERS : CALL_ENTRY_REGISTERS;
	}
	AUTO_CLOSE int fd = open_on_ring(events, &attributes, ring);

	return fd < 0 || (tracepoint->kernel_filter &&
			  ioctl(fd, PERF_EVENT_IOC_SET_FILTER, tracepoint->kernel_filter))
		       ? -1
		       : file_take(&fd);
}

static struct error *open_tracepoint(struct kernel_perf_events *events,
				     struct kernel_tracepoint *tracepoint)
{
	TRY(tracefs_event_id(tracepoint->full_name, &tracepoint->type));
	if (!is_for_calls(tracepoint) && !tracepoint->classes->event.description.name)
		TRY(kernel_event_of_tracepoint(tracepoint->full_name, &events->arena,
					       &tracepoint->classes->event));
	vector_each(ring, &events->rings) {
		int fd = open_tracepoint_on_ring(events, tracepoint, *ring);
		bool has_failed = fd < 0 && errno != ENODEV;

		vector_push(&tracepoint->fds, fd);
		if (has_failed) {
			close_tracepoint(tracepoint);
			return refusal(tracepoint->name);
		}
	}
	map_put(&events->by_type, tracepoint->type, tracepoint);
	return NULL;
}

static struct error *prepare_tracepoint(struct kernel_perf_events *events,
					struct kernel_tracepoint *tracepoint)
{
	AUTO_FREE char *filter = is_for_calls(tracepoint) ? filter_for_calls(tracepoint) : NULL;

	if (filter &&
	    (!tracepoint->kernel_filter || strcmp(filter, tracepoint->kernel_filter) != 0)) {
		close_tracepoint(tracepoint);
		free(tracepoint->kernel_filter);
		tracepoint->kernel_filter = TAKE(filter);
	}
	struct error *error = tracepoint->fds.count ? NULL : open_tracepoint(events, tracepoint);

	/* The kernel will not let a few tracepoints be sampled, as sampling fires them. */
	if (error && error->number == EPERM &&
	    text_starts_with(tracepoint->full_name, "irq_vectors:irq_work"))
		error_destroy(TAKE(error));
	return error;
}

static void switch_tracepoint(const struct kernel_perf_events *events,
			      struct kernel_tracepoint *tracepoint)
{
	bool is_wanted = false;

	for (size_t i = 0; i < tracepoint->class_count; i++)
		is_wanted |= tracepoint->classes[i].filters.count != 0;
	/* A command's events are enabled by its exec. */
	for (size_t i = 0; i < tracepoint->fds.count && is_wanted != tracepoint->is_enabled &&
			   !(is_wanted && events->command);
	     i++)
		ioctl(tracepoint->fds.items[i],
		      is_wanted ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	tracepoint->is_enabled = is_wanted;
}

struct error *kernel_perf_events_apply(struct kernel_perf_events *events,
				       const struct session_config *config, uint32_t channel)
{
	size_t uses[MOST_RULES] = { 0 };

	vector_each(tracepoint, &events->tracepoints) {
		size_t wanted_count = 0;

		for (size_t i = 0; i < tracepoint->class_count; i++)
			wanted_count += match_class(events, tracepoint, i, config, channel, uses);
		if (wanted_count)
			TRY(prepare_tracepoint(events, tracepoint));
	}
	each_rule(rule, config) {
		if (rule->channel == channel && !uses[rule - config->rules])
			return error_create("this kernel has no %s '%s'; `sonde trace list "
					    "--kernel%s` lists them",
					    rule->is_system_call ? "system call" : "tracepoint",
					    rule->pattern,
					    rule->is_system_call ? " --syscall" : "");
	}
	vector_each(tracepoint, &events->tracepoints)
		switch_tracepoint(events, tracepoint);
	return NULL;
}

static bool reopen_ring(struct kernel_perf_events *events, size_t index)
{
	struct kernel_ring *ring = events->rings.items[index];
	bool is_whole = open_tracker(events, ring);

	ring->closed_lost = kernel_perf_events_count_lost(events, index);
	vector_each(tracepoint, &events->tracepoints) {
		if (!tracepoint->fds.count)
			continue;
		int *fd = &tracepoint->fds.items[index];

		file_close(fd);
		*fd = open_tracepoint_on_ring(events, tracepoint, ring);
		is_whole &= *fd >= 0 &&
			    (!tracepoint->is_enabled || !ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0));
	}
	return is_whole;
}

/* What fails is tried again at the next check. */
void kernel_perf_events_follow_cpus(struct kernel_perf_events *events)
{
	CLEANUP(free_pointer_at) cpu_generations generations = { 0 };

	if (events->command || clock_now() < events->next_cpu_check)
		return;
	cpu_generations_read(&generations);
	events->next_cpu_check = clock_now() + cpu_generations_interval(&generations);
	for (uint32_t cpu = 0; cpu < generations.count; cpu++) {
		uint64_t generation = generations.items[cpu];
		size_t index = 0;

		while (index < events->rings.count && events->rings.items[index]->cpu != cpu)
			index++;
		if (!generation ||
		    (index == events->rings.count && error_discard(add_ring(events, cpu))))
			continue;
		if (events->rings.items[index]->generation != generation &&
		    reopen_ring(events, index))
			events->rings.items[index]->generation = generation;
	}
}

struct kernel_class *kernel_perf_events_class_of(struct kernel_perf_events *events, int32_t tid,
						 struct span record, struct cursor rest)
{
	struct cursor type = cursor_at(record, 0);
	const struct kernel_tracepoint *tracepoint = map_get(&events->by_type, cursor_u16(&type));
	size_t index = 0;

	if (tracepoint && is_for_calls(tracepoint))
		index = (tracepoint->is_for_returns ? kernel_calls_leave : kernel_calls_enter)(
			&events->calls, tid, record, rest);
	return tracepoint && tracepoint->classes[index].filters.count ? &tracepoint->classes[index]
								      : NULL;
}

uint64_t kernel_perf_events_count_lost(const struct kernel_perf_events *events, size_t ring)
{
	uint64_t total = events->rings.items[ring]->closed_lost;

	vector_each(tracepoint, &events->tracepoints) {
		uint64_t count_and_lost[2] = { 0 };

		if (events->counts_lost && tracepoint->fds.count &&
		    read(tracepoint->fds.items[ring], count_and_lost, sizeof(count_and_lost)) > 0)
			total += count_and_lost[1];
	}
	return total;
}
