#include "session/kernel_taps.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/system.h"
#include "kernel/tracefs.h"
#include "session/filter_compiler.h"
#include "session/rules.h"

#define ENTRY_TRACEPOINT "raw_syscalls:sys_enter"
#define EXIT_TRACEPOINT "raw_syscalls:sys_exit"
#define CALL_NUMBER_OFFSET 8
/* The kernel takes a filter of one page. */
#define MOST_CALLS_IN_FILTER 200

static struct error *refusal(const char *what)
{
	return error_advise(error_system(errno, "cannot trace the kernel's %s", what),
			    errno == EACCES || errno == EPERM ? "run with sudo"
							      : "trace fewer events");
}

static struct perf_event_attr attributes_of(const struct kernel_taps *taps, uint32_t type,
					    uint64_t config)
{
	struct perf_event_attr attributes = perf_attributes(type, config);

	/* Without the period, one that counts in nanoseconds would give a sample for each. */
	attributes.sample_type =
		PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	attributes.sample_period = 1;
	attributes.sample_id_all = 1;
	attributes.read_format = taps->counts_lost ? PERF_FORMAT_LOST : 0;
	attributes.inherit = attributes.enable_on_exec = taps->command != 0;
	return attributes;
}

static int open_on_ring(const struct kernel_taps *taps, const struct perf_event_attr *attributes,
			size_t ring)
{
	AUTO_CLOSE int fd = perf_open(
		attributes, (struct perf_scope){ .task = taps->command ? taps->command : ANY_TASK },
		(int)taps->cpus.items[ring]);

	return fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, taps->rings.items[ring].fd)
		       ? file_take(&fd)
		       : -1;
}

static void add_tap(struct kernel_taps *taps, const char *tracepoint, size_t class_count)
{
	vector_push(&taps->taps,
		    { tracepoint, kernel_event_name(tracepoint, &taps->arena),
		      .classes = NEW_ARRAY(struct kernel_class, class_count), class_count });
}

struct error *kernel_taps_init(struct kernel_taps *taps, size_t ring_size, int32_t command)
{
	CLEANUP(free_pointer_at) text_vector tracepoints = { 0 };

	*taps = (struct kernel_taps){ .command = command, .counts_lost = true };
	TRY(kernel_events_list(&taps->arena, &tracepoints));
	vector_each(tracepoint, &tracepoints)
		add_tap(taps, *tracepoint, 1);
	add_tap(taps, ENTRY_TRACEPOINT, SYSTEM_CALL_LIMIT);
	add_tap(taps, EXIT_TRACEPOINT, SYSTEM_CALL_LIMIT);
	struct perf_event_attr tracker =
		attributes_of(taps, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	taps->counts_lost = perf_probe(&tracker, (struct perf_scope){ 0 }, ANY_CPU) != EINVAL;
	tracker.read_format = 0;
	tracker.disabled = command != 0;
	tracker.comm = tracker.task = 1;
	system_online_cpus(&taps->cpus);
	for (size_t i = 0; i < taps->cpus.count; i++) {
		vector_push(&taps->rings, { .fd = -1 });
		errno = perf_ring_init(&taps->rings.items[i], OWN_SCOPE, (int)taps->cpus.items[i],
				       ring_size, ring_size);
		if (errno)
			return refusal("events with a buffer of that size");
		vector_push(&taps->trackers, open_on_ring(taps, &tracker, i));
		if (vector_last(&taps->trackers) < 0)
			return refusal("events");
	}
	return NULL;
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

void kernel_taps_deinit(struct kernel_taps *taps)
{
	vector_each(tap, &taps->taps) {
		close_tap(tap);
		for (size_t i = 0; i < tap->class_count; i++)
			forget_rules(&tap->classes[i]);
		free(tap->classes);
		free(tap->kernel_filter);
	}
	vector_each(fd, &taps->trackers)
		file_close(fd);
	vector_each(ring, &taps->rings)
		perf_ring_deinit(ring);
	vector_deinit(&taps->taps);
	vector_deinit(&taps->trackers);
	vector_deinit(&taps->rings);
	vector_deinit(&taps->cpus);
	map_deinit(&taps->by_type);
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
		return system_call_name((uint32_t)index) &&
		       rule_matches(rule, system_call_name((uint32_t)index));
	return rule_matches(rule, strchr(rule->pattern, ':') ? tap->tracepoint : tap->name);
}

/* Gives whether any rule wants it. `uses` counts what each rule has matched. */
static bool weigh_class(struct kernel_taps *taps, struct tap *tap, size_t index,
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
	if (class->filters.count && !class->event.description.name)
		class->event =
			is_for_calls(tap)
				? kernel_event_of_system_call(
					  system_call_name((uint32_t)index),
					  !strcmp(tap->tracepoint, EXIT_TRACEPOINT), &taps->arena)
				: kernel_event_of_tracepoint(tap->tracepoint, &taps->arena);
	return class->filters.count;
}

/* The drainer's own calls are left out, since each would cause more. */
static char *filter_for_calls(const struct tap *tap, size_t wanted_count)
{
	const char *separator = " && (";
	LOCAL_BUFFER(text);

	buffer_format(&text, "common_pid != %d",
		      system_is_in_first_pid_namespace() ? getpid() : -1);
	for (size_t i = 0; i < tap->class_count && wanted_count <= MOST_CALLS_IN_FILTER; i++) {
		if (tap->classes[i].filters.count) {
			buffer_format(&text, "%sid == %zu", separator, i);
			separator = " || ";
		}
	}
	return string_format("%s%s", buffer_text(&text),
			     wanted_count <= MOST_CALLS_IN_FILTER ? ")" : "");
}

static struct error *open_tap(struct kernel_taps *taps, struct tap *tap)
{
	uint64_t type = 0;

	TRY(tracefs_event_id(tap->tracepoint, &type));
	struct perf_event_attr attributes = attributes_of(taps, PERF_TYPE_TRACEPOINT, type);

	for (size_t i = 0; i < taps->rings.count; i++) {
		int fd = open_on_ring(taps, &attributes, i);

		vector_push(&tap->fds, fd);
		if (fd < 0 || (tap->kernel_filter &&
			       ioctl(fd, PERF_EVENT_IOC_SET_FILTER, tap->kernel_filter))) {
			close_tap(tap);
			return refusal(tap->name);
		}
	}
	map_put(&taps->by_type, type, tap);
	return NULL;
}

static struct error *prepare_tap(struct kernel_taps *taps, struct tap *tap, size_t wanted_count)
{
	AUTO_FREE char *filter = is_for_calls(tap) ? filter_for_calls(tap, wanted_count) : NULL;

	if (filter && (!tap->kernel_filter || strcmp(filter, tap->kernel_filter) != 0)) {
		close_tap(tap);
		free(tap->kernel_filter);
		tap->kernel_filter = TAKE(filter);
	}
	struct error *error = tap->fds.count ? NULL : open_tap(taps, tap);

	/* The kernel will not let a few be sampled, as sampling causes them. */
	if (error && error->number == EPERM &&
	    text_starts_with(tap->tracepoint, "irq_vectors:irq_work"))
		error_destroy(TAKE(error));
	return error;
}

static void switch_tap(const struct kernel_taps *taps, struct tap *tap)
{
	bool is_wanted = false;

	for (size_t i = 0; i < tap->class_count; i++)
		is_wanted |= tap->classes[i].filters.count != 0;
	/* A command's are enabled by its exec. */
	for (size_t i = 0;
	     i < tap->fds.count && is_wanted != tap->is_enabled && !(is_wanted && taps->command);
	     i++)
		ioctl(tap->fds.items[i], is_wanted ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
		      0);
	tap->is_enabled = is_wanted;
}

struct error *kernel_taps_apply(struct kernel_taps *taps, const struct session_config *config,
				uint32_t channel)
{
	size_t uses[MOST_RULES] = { 0 };

	vector_each(tap, &taps->taps) {
		size_t wanted_count = 0;

		for (size_t i = 0; i < tap->class_count; i++)
			wanted_count += weigh_class(taps, tap, i, config, channel, uses);
		if (wanted_count)
			TRY(prepare_tap(taps, tap, wanted_count));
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

struct kernel_class *kernel_taps_class_of(const struct kernel_taps *taps, struct span record)
{
	struct cursor type = cursor_at(record, 0);
	struct cursor number = cursor_at(record, CALL_NUMBER_OFFSET);
	const struct tap *tap = map_get(&taps->by_type, cursor_u16(&type));
	uint64_t index = tap && is_for_calls(tap) ? cursor_u64(&number) : 0;

	return tap && index < tap->class_count && tap->classes[index].filters.count
		       ? &tap->classes[index]
		       : NULL;
}

uint64_t kernel_taps_count_lost(const struct kernel_taps *taps, size_t ring)
{
	uint64_t total = 0;

	vector_each(tap, &taps->taps) {
		uint64_t count_and_lost[2] = { 0 };

		if (taps->counts_lost && tap->fds.count &&
		    read(tap->fds.items[ring], count_and_lost, sizeof(count_and_lost)) > 0)
			total += count_and_lost[1];
	}
	return total;
}
