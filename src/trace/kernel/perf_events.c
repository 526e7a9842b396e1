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

static struct perf_event_attr attributes_of(const struct kernel_perf_events *taps, uint32_t type,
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
	attributes.read_format = taps->counts_lost ? PERF_FORMAT_LOST : 0;
	attributes.inherit = attributes.enable_on_exec = taps->command != 0;
	return attributes;
}

static int open_on_ring(const struct kernel_perf_events *taps,
			const struct perf_event_attr *attributes, const struct tap_ring *ring)
{
	AUTO_CLOSE int fd = perf_open(
		attributes, (struct perf_scope){ .task = taps->command ? taps->command : ANY_TASK },
		(int)ring->cpu);

	return fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->ring.fd) ? file_take(&fd)
									       : -1;
}

static void add_tap(struct kernel_perf_events *taps, const char *tracepoint, size_t class_count)
{
	vector_push(&taps->taps,
		    { tracepoint, kernel_event_name(tracepoint, &taps->arena),
		      .classes = NEW_ARRAY(struct kernel_class, class_count), class_count });
}

static struct error *add_ring(struct kernel_perf_events *taps, uint32_t cpu)
{
	AUTO_FREE struct tap_ring *ring = NEW(struct tap_ring);
	int failure = perf_ring_init(&ring->ring, (int)cpu, taps->ring_size, taps->ring_size);

	if (failure) {
		perf_ring_deinit(&ring->ring);
		errno = failure;
		return refusal("events with a buffer of that size");
	}
	ring->cpu = cpu;
	ring->tracker = -1;
	vector_push(&taps->rings, TAKE(ring));
	vector_each(tap, &taps->taps) {
		if (tap->fds.count)
			vector_push(&tap->fds, -1);
	}
	return NULL;
}

static bool open_tracker(const struct kernel_perf_events *taps, struct tap_ring *ring)
{
	struct perf_event_attr tracker =
		attributes_of(taps, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	tracker.read_format = 0;
	tracker.disabled = taps->command != 0;
	tracker.comm = tracker.task = 1;
	file_close(&ring->tracker);
	ring->tracker = open_on_ring(taps, &tracker, ring);
	return ring->tracker >= 0;
}

/* A command's events outlive hotplug, but only children born later would inherit new ones. */
static struct error *add_first_rings(struct kernel_perf_events *taps)
{
	CLEANUP(free_pointer_at) cpu_generations generations = { 0 };
	CLEANUP(free_pointer_at) id_vector cpus = { 0 };

	cpu_generations_read(&generations);
	(taps->command ? system_present_cpus : system_online_cpus)(&cpus);
	vector_each(cpu, &cpus) {
		TRY(add_ring(taps, *cpu));
		if (open_tracker(taps, vector_last(&taps->rings)))
			vector_last(&taps->rings)->generation = cpu_generation(&generations, *cpu);
		else if (errno != ENODEV)
			return refusal("events");
	}
	return NULL;
}

struct error *kernel_perf_events_init(struct kernel_perf_events *taps, size_t ring_size,
				      int32_t command)
{
	CLEANUP(free_pointer_at) text_vector tracepoints = { 0 };

	*taps = (struct kernel_perf_events){ .ring_size = ring_size,
					     .command = command,
					     .counts_lost = true };
	TRY(kernel_events_list(&taps->arena, &tracepoints));
	vector_each(tracepoint, &tracepoints)
		add_tap(taps, *tracepoint, 1);
	add_tap(taps, ENTRY_TRACEPOINT, CALL_SLOT_COUNT);
	add_tap(taps, EXIT_TRACEPOINT, CALL_SLOT_COUNT);
	vector_last(&taps->taps).is_for_returns = true;
	struct perf_event_attr tracker =
		attributes_of(taps, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	taps->counts_lost = perf_probe(&tracker, (struct perf_scope){ 0 }, ANY_CPU) != EINVAL;
	return add_first_rings(taps);
}

static void close_tap(struct tap *tap)
{
	vector_each(fd, &tap->fds)
		file_close(fd);
	vector_deinit(&tap->fds);
	tap->is_enabled = false;
}

static void forget_rules(struct kernel_class *class)
{
	vector_each(filter, &class->filters)
		buffer_deinit(filter);
	vector_deinit(&class->filters);
	class->takes_all = false;
}

void kernel_perf_events_deinit(struct kernel_perf_events *taps)
{
	vector_each(tap, &taps->taps) {
		close_tap(tap);
		for (size_t i = 0; i < tap->class_count; i++)
			forget_rules(&tap->classes[i]);
		free(tap->classes);
		free(tap->kernel_filter);
	}
	vector_each(ring, &taps->rings) {
		file_close(&(*ring)->tracker);
		perf_ring_deinit(&(*ring)->ring);
		free(*ring);
	}
	vector_deinit(&taps->taps);
	vector_deinit(&taps->rings);
	map_deinit(&taps->by_type);
	map_deinit(&taps->calls.entered);
	arena_deinit(&taps->arena);
}

static bool is_for_calls(const struct tap *tap)
{
	return tap->class_count > 1;
}

static bool rule_takes(const struct rule_config *rule, const struct tap *tap, size_t index)
{
	if (rule->is_system_call != is_for_calls(tap))
		return false;
	if (rule->is_system_call)
		return kernel_call_name(index) && rule_matches(rule, kernel_call_name(index)) &&
		       (index % CALL_SLOTS_32 != CALL_UNKNOWN ||
			TEXT_IS_ANY(rule->pattern, "*", UNKNOWN_CALL_NAME));
	return rule_matches(rule, strchr(rule->pattern, ':') ? tap->tracepoint : tap->name);
}

/*
 * Compiles the filters of the rules that match an event class, and returns whether there are any.
 * `uses` counts what each rule has matched.
 */
static bool weigh_class(struct kernel_perf_events *taps, struct tap *tap, size_t index,
			const struct session_config *config, uint32_t channel, size_t *uses)
{
	struct kernel_class *class = &tap->classes[index];

	forget_rules(class);
	each_rule(rule, config) {
		if (rule->channel != channel || !rule_takes(rule, tap, index))
			continue;
		uses[rule - config->rules]++;
		if (!rule_is_live(config, rule))
			continue;
		class->takes_all |= !*rule->filter;
		vector_push(&class->filters, { 0 });
		error_discard(filter_compile(rule->filter, &vector_last(&class->filters)));
	}
	if (class->filters.count && is_for_calls(tap) && !class->event.description.name)
		class->event =
			kernel_event_of_system_call(index, tap->is_for_returns, &taps->arena);
	return class->filters.count;
}

/* The drainer's own system calls are left out, since each would cause more. */
static char *filter_for_calls(const struct tap *tap)
{
	LOCAL_BUFFER(numbers);
	LOCAL_BUFFER(text);

	buffer_format(&text, "common_pid != %d",
		      system_is_in_first_pid_namespace() ? getpid() : -1);
	for (size_t i = 0; i < tap->class_count; i++) {
		if (tap->classes[i].filters.count)
			kernel_call_append_numbers(i, &numbers);
	}
	if (numbers.size <= LONGEST_NUMBERS && !tap->classes[CALL_UNKNOWN].filters.count)
		buffer_format(&text, " && (%s)", buffer_text(&numbers) + strlen(" || "));
	return string_copy(buffer_text(&text));
}

static int open_tap_on_ring(const struct kernel_perf_events *taps, const struct tap *tap,
			    const struct tap_ring *ring)
{
	struct perf_event_attr attributes = attributes_of(taps, PERF_TYPE_TRACEPOINT, tap->type);

	if (is_for_calls(tap)) {
		attributes.sample_type |= PERF_SAMPLE_REGS_USER;
		attributes.sample_regs_user =
			tap->is_for_returns ? CALL_EXIT_REGISTERS : CALL_ENTRY_REGISTERS;
	}
	AUTO_CLOSE int fd = open_on_ring(taps, &attributes, ring);

	return fd < 0 || (tap->kernel_filter &&
			  ioctl(fd, PERF_EVENT_IOC_SET_FILTER, tap->kernel_filter))
		       ? -1
		       : file_take(&fd);
}

static struct error *open_tap(struct kernel_perf_events *taps, struct tap *tap)
{
	TRY(tracefs_event_id(tap->tracepoint, &tap->type));
	if (!is_for_calls(tap) && !tap->classes->event.description.name)
		TRY(kernel_event_of_tracepoint(tap->tracepoint, &taps->arena,
					       &tap->classes->event));
	vector_each(ring, &taps->rings) {
		int fd = open_tap_on_ring(taps, tap, *ring);
		bool has_failed = fd < 0 && errno != ENODEV;

		vector_push(&tap->fds, fd);
		if (has_failed) {
			close_tap(tap);
			return refusal(tap->name);
		}
	}
	map_put(&taps->by_type, tap->type, tap);
	return NULL;
}

static struct error *prepare_tap(struct kernel_perf_events *taps, struct tap *tap)
{
	AUTO_FREE char *filter = is_for_calls(tap) ? filter_for_calls(tap) : NULL;

	if (filter && (!tap->kernel_filter || strcmp(filter, tap->kernel_filter) != 0)) {
		close_tap(tap);
		free(tap->kernel_filter);
		tap->kernel_filter = TAKE(filter);
	}
	struct error *error = tap->fds.count ? NULL : open_tap(taps, tap);

	/* The kernel will not let a few tracepoints be sampled, as sampling fires them. */
	if (error && error->number == EPERM &&
	    text_starts_with(tap->tracepoint, "irq_vectors:irq_work"))
		error_destroy(TAKE(error));
	return error;
}

static void switch_tap(const struct kernel_perf_events *taps, struct tap *tap)
{
	bool is_wanted = false;

	for (size_t i = 0; i < tap->class_count; i++)
		is_wanted |= tap->classes[i].filters.count != 0;
	/* A command's events are enabled by its exec. */
	for (size_t i = 0;
	     i < tap->fds.count && is_wanted != tap->is_enabled && !(is_wanted && taps->command);
	     i++)
		ioctl(tap->fds.items[i], is_wanted ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
		      0);
	tap->is_enabled = is_wanted;
}

struct error *kernel_perf_events_apply(struct kernel_perf_events *taps,
				       const struct session_config *config, uint32_t channel)
{
	size_t uses[MOST_RULES] = { 0 };

	vector_each(tap, &taps->taps) {
		size_t wanted_count = 0;

		for (size_t i = 0; i < tap->class_count; i++)
			wanted_count += weigh_class(taps, tap, i, config, channel, uses);
		if (wanted_count)
			TRY(prepare_tap(taps, tap));
	}
	each_rule(rule, config) {
		if (rule->channel == channel && !uses[rule - config->rules])
			return error_create("this kernel has no %s '%s'; `sonde trace list "
					    "--kernel%s` lists them",
					    rule->is_system_call ? "system call" : "tracepoint",
					    rule->pattern,
					    rule->is_system_call ? " --syscall" : "");
	}
	vector_each(tap, &taps->taps)
		switch_tap(taps, tap);
	return NULL;
}

static bool reopen_ring(struct kernel_perf_events *taps, size_t index)
{
	struct tap_ring *ring = taps->rings.items[index];
	bool is_whole = open_tracker(taps, ring);

	ring->closed_lost = kernel_perf_events_count_lost(taps, index);
	vector_each(tap, &taps->taps) {
		if (!tap->fds.count)
			continue;
		int *fd = &tap->fds.items[index];

		file_close(fd);
		*fd = open_tap_on_ring(taps, tap, ring);
		is_whole &= *fd >= 0 && (!tap->is_enabled || !ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0));
	}
	return is_whole;
}

/* What fails is tried again at the next check. */
void kernel_perf_events_follow_cpus(struct kernel_perf_events *taps)
{
	CLEANUP(free_pointer_at) cpu_generations generations = { 0 };

	if (taps->command || clock_now() < taps->next_cpu_check)
		return;
	cpu_generations_read(&generations);
	taps->next_cpu_check = clock_now() + cpu_generations_interval(&generations);
	for (uint32_t cpu = 0; cpu < generations.count; cpu++) {
		uint64_t generation = generations.items[cpu];
		size_t index = 0;

		while (index < taps->rings.count && taps->rings.items[index]->cpu != cpu)
			index++;
		if (!generation ||
		    (index == taps->rings.count && error_discard(add_ring(taps, cpu))))
			continue;
		if (taps->rings.items[index]->generation != generation && reopen_ring(taps, index))
			taps->rings.items[index]->generation = generation;
	}
}

struct kernel_class *kernel_perf_events_class_of(struct kernel_perf_events *taps, int32_t tid,
						 struct span record, struct cursor rest)
{
	struct cursor type = cursor_at(record, 0);
	const struct tap *tap = map_get(&taps->by_type, cursor_u16(&type));
	size_t index = 0;

	if (tap && is_for_calls(tap))
		index = (tap->is_for_returns ? kernel_calls_leave
					     : kernel_calls_enter)(&taps->calls, tid, record, rest);
	return tap && tap->classes[index].filters.count ? &tap->classes[index] : NULL;
}

uint64_t kernel_perf_events_count_lost(const struct kernel_perf_events *taps, size_t ring)
{
	uint64_t total = taps->rings.items[ring]->closed_lost;

	vector_each(tap, &taps->taps) {
		uint64_t count_and_lost[2] = { 0 };

		if (taps->counts_lost && tap->fds.count &&
		    read(tap->fds.items[ring], count_and_lost, sizeof(count_and_lost)) > 0)
			total += count_and_lost[1];
	}
	return total;
}
