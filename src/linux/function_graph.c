#include "linux/function_graph.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <traceevent/kbuffer.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/text.h"
#include "linux/guard.h"
#include "linux/system.h"
#include "linux/tracefs.h"

#define IN_INTERRUPT_FLAGS 0x58 /* a hard IRQ, a softirq or an NMI */

/* The common start of funcgraph_entry and funcgraph_exit records. */
struct raw_event {
	uint16_t type;
	uint8_t flags;
	uint8_t preemption;
	uint32_t thread;
	uint64_t address;
	int32_t depth;
} __attribute__((packed));

struct function_graph {
	int tracefs;
	int lock; /* against another Sonde that has found ftrace free too */
	struct guard guard;
	struct arena arena;
	VECTOR(struct tracefs_setting) earlier;
	id_vector cpus;
	VECTOR(int) pipes; /* each CPU's trace_pipe_raw, in the same order */
	uint64_t entry_type;
	uint64_t return_type;
	struct kbuffer *parser;
	char *page;
};

static const char *read_setting(struct function_graph *graph, const char *file)
{
	LOCAL_BUFFER(text);

	file_read_trusted(graph->tracefs, file, &text);
	return arena_copy_text(&graph->arena, buffer_text(&text), text.size);
}

static size_t count_bits(const char *hex)
{
	size_t count = 0;

	for (; *hex; hex++)
		count += (size_t)__builtin_popcountl(strtoul((char[]){ *hex, '\0' }, NULL, 16));
	return count;
}

static struct error *check_is_free(struct function_graph *graph)
{
	static const char *const lists[] = { "set_event",
					     "set_ftrace_filter",
					     "set_ftrace_notrace",
					     "set_graph_function",
					     "set_graph_notrace",
					     "set_ftrace_pid",
					     "set_ftrace_notrace_pid" };
	const char *busy = text_starts_with(read_setting(graph, "current_tracer"), "nop")
				   ? NULL
				   : "current_tracer";

	if (!strstr(read_setting(graph, "available_tracers"), "function_graph"))
		return error_create("this kernel has neither kprobe multi-attach nor "
				    "function_graph; name fewer functions");
	graph->lock = openat(graph->tracefs, "available_tracers", O_RDONLY | O_CLOEXEC);
	if (flock(graph->lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		busy = "current_tracer";
	if (count_bits(read_setting(graph, "tracing_cpumask")) < graph->cpus.count)
		busy = "tracing_cpumask";
	for (size_t i = 0; !busy && i < COUNT_OF(lists); i++) {
		const char *list = read_setting(graph, lists[i]);

		busy = *list && !TEXT_STARTS_WITH_ANY(list, "#", "no pid") ? lists[i] : NULL;
	}
	return busy ? error_create("so many functions need ftrace, and something else has set its "
				   "%s; wait for that to end, or run `trace-cmd reset`",
				   busy)
		    : NULL;
}

/* The clocks read "[local] global ...", and an unused buffer's size "7 (expanded: 1408)". */
static void save_settings(struct function_graph *graph)
{
	static const char *const plain[] = { "max_graph_depth", "tracing_thresh", "tracing_on" };
	const char *clocks = read_setting(graph, "trace_clock");
	const char *clock = strchr(clocks, '[') ? strchr(clocks, '[') + 1 : "local";
	const char *sizes = read_setting(graph, "buffer_size_kb");
	const char *size = strchr(sizes, ':') ? strchr(sizes, ':') + 2 : sizes;

	vector_push(&graph->earlier, { "current_tracer", "nop" });
	vector_push(&graph->earlier, { "set_graph_function", "" });
	vector_push(&graph->earlier, { "set_ftrace_notrace_pid", "" });
	vector_push(&graph->earlier,
		    { "trace_clock", arena_copy_text(&graph->arena, clock, strcspn(clock, "]")) });
	vector_push(&graph->earlier,
		    { "buffer_size_kb",
		      arena_copy_text(&graph->arena, size, strspn(size, "0123456789")) });
	for (size_t i = 0; i < COUNT_OF(plain); i++)
		vector_push(&graph->earlier, { plain[i], read_setting(graph, plain[i]) });
	vector_push(&graph->earlier, { 0 });
}

static struct error *configure(struct function_graph *graph, const text_vector *roots,
			       uint64_t buffer_size)
{
	AUTO_FREE char *size = string_format("%" PRIu64, buffer_size / KIB);
	AUTO_FREE char *own_id = string_format("%d", getpid());
	const struct tracefs_setting settings[] = { { "trace_clock", "mono" },
						    { "buffer_size_kb", size },
						    { "max_graph_depth", "0" },
						    { "tracing_thresh", "0" },
						    { "current_tracer", "function_graph" },
						    { "tracing_on", "1" } };
	LOCAL_BUFFER(names);

	vector_each(root, roots)
		buffer_format(&names, "%s\n", *root);
	/* These two filters only spare work, so the kernel may refuse them. */
	if (!tracefs_write(graph->tracefs,
			   (struct tracefs_setting){ "set_graph_function", buffer_text(&names) }))
		tracefs_write(graph->tracefs, (struct tracefs_setting){ "set_graph_function", "" });
	if (system_is_in_first_pid_namespace())
		tracefs_write(graph->tracefs,
			      (struct tracefs_setting){ "set_ftrace_notrace_pid", own_id });
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		if (!tracefs_write(graph->tracefs, settings[i]))
			return error_advise(
				error_system(errno, "cannot set ftrace's %s", settings[i].file),
				"run with sudo, or lower -b");
	}
	return NULL;
}

static struct error *open_pipes(struct function_graph *graph)
{
	vector_each(cpu, &graph->cpus) {
		AUTO_FREE char *path = string_format("per_cpu/cpu%u/trace_pipe_raw", *cpu);

		vector_push(&graph->pipes,
			    openat(graph->tracefs, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
		if (vector_last(&graph->pipes) < 0)
			return error_system(errno, "cannot read ftrace's %s", path);
	}
	return NULL;
}

static uint64_t event_type(struct function_graph *graph, const char *file)
{
	const char *id = system_field(read_setting(graph, file), "ID");

	return id ? strtoull(id, NULL, 10) : 0;
}

struct error *function_graph_create(const text_vector *roots, uint64_t buffer_size,
				    struct function_graph **result)
{
	struct function_graph *graph = *result = NEW(struct function_graph);

	graph->tracefs = graph->lock = -1;
	graph->parser = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
	graph->page = NEW_ARRAY(char, (size_t)getpagesize());
	TRY(tracefs_open(&graph->tracefs));
	/* An offline CPU's pipe can be opened, and has records once that CPU is online. */
	system_present_cpus(&graph->cpus);
	TRY(check_is_free(graph));
	graph->entry_type = event_type(graph, "events/ftrace/funcgraph_entry/format");
	graph->return_type = event_type(graph, "events/ftrace/funcgraph_exit/format");
	save_settings(graph);
	TRY(guard_init(&graph->guard, graph->tracefs, tracefs_restore, graph->earlier.items));
	TRY(configure(graph, roots, buffer_size));
	return open_pipes(graph);
}

void function_graph_destroy(struct function_graph *graph)
{
	if (!graph)
		return;
	vector_each(fd, &graph->pipes)
		file_close(fd);
	guard_deinit(&graph->guard);
	file_close(&graph->lock);
	file_close(&graph->tracefs);
	kbuffer_free(graph->parser);
	vector_deinit(&graph->pipes);
	vector_deinit(&graph->cpus);
	vector_deinit(&graph->earlier);
	arena_deinit(&graph->arena);
	free(graph->page);
	free(graph);
}

void function_graph_stop(struct function_graph *graph)
{
	tracefs_write(graph->tracefs, (struct tracefs_setting){ "tracing_on", "0" });
}

uint64_t function_graph_read(struct function_graph *graph, uint64_t time,
			     void (*accept)(void *context, const struct function_event *event),
			     void *context)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < graph->pipes.count; i++) {
		unsigned long long stamp = 0;

		while (stamp <= time &&
		       read(graph->pipes.items[i], graph->page, (size_t)getpagesize()) > 0 &&
		       !kbuffer_load_subbuffer(graph->parser, graph->page)) {
			/*
			 * kbuffer gives -1 where the kernel had no room to say how many were lost.
			 */
			lost += (uint64_t)abs(kbuffer_missed_events(graph->parser));
			for (const struct raw_event *raw =
				     kbuffer_read_event(graph->parser, &stamp);
			     raw; raw = kbuffer_next_event(graph->parser, &stamp)) {
				if (raw->type == graph->entry_type ||
				    raw->type == graph->return_type)
					accept(context, &(struct function_event){
								stamp, raw->address, raw->thread,
								graph->cpus.items[i], raw->depth,
								raw->type == graph->return_type,
								raw->flags & IN_INTERRUPT_FLAGS });
			}
		}
	}
	return lost;
}
