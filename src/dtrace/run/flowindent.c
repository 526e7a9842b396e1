/*
 * A return can be missed: to an exception, a longjmp() or a full buffer. So a call also ends when
 * one around it returns, or when another starts that is no deeper in the stack.
 */
#include "dtrace/run/flowindent.h"

#include "base/clock.h"
#include "base/text.h"

#define STEP 2
#define DEPTH_LIMIT 1000
/*
 * Threads with no open call are forgotten once the number of threads has doubled, and grown by this
 * many.
 */
#define THREAD_SLACK 1000
/* A thread that is exiting may fire probes for this long after its last. */
#define EXIT_TIME SECOND
/* Frames that are further apart lie on different stacks. */
#define KERNEL_STACK_SIZE (16 * KIB)
#define USER_STACK_SIZE (8 * MIB)

struct call {
	const struct d_probe *probe;
	uint64_t time;
	uint64_t frame; /* 0 if it is not known */
};

struct call_stack {
	VECTOR(struct call) calls; /* outermost first */
	uint64_t last_time;
	const struct d_probe *last_probe;
	uint32_t last_clause;
};

static void destroy_call_stack(struct call_stack *thread)
{
	vector_deinit(&thread->calls);
	free(thread);
}

void d_flowindent_deinit(struct d_flowindent *flow)
{
	map_each(entry, &flow->threads)
		destroy_call_stack(entry->value);
	map_deinit(&flow->threads);
	map_deinit(&flow->sources);
}

static bool is_system_call(const struct d_probe *probe)
{
	return probe->provider == &d_syscall_provider;
}

/* A tail call shares the frame of a function whose return is still to come. */
static bool is_tail_call(struct d_flowindent *flow, const struct d_record *record)
{
	if (record->return_address == D_PENDING_RETURN)
		return true;
	return record->return_address &&
	       TEXT_STARTS_WITH_ANY(d_name_kernel_address(flow->symbolizer, record->return_address,
							  D_FORM_FUNCTION),
				    "vmlinux`arch_rethook_trampoline", "vmlinux`return_to_handler",
				    "vmlinux`__kretprobe_trampoline");
}

static void end_calls_by_frame(struct d_flowindent *flow, struct call_stack *thread,
			       const struct d_record *record, const struct d_probe *probe,
			       bool is_entry)
{
	uint64_t reach = probe->provider == &d_fbt_provider ? KERNEL_STACK_SIZE : USER_STACK_SIZE;

	for (size_t depth = thread->calls.count; record->frame && depth--;) {
		const struct call *call = &thread->calls.items[depth];
		uint64_t rise = record->frame - call->frame;

		if (call->probe->provider != probe->provider || !call->frame)
			continue;
		if (rise >= reach || (!rise && (!is_entry || is_tail_call(flow, record))))
			return;
		thread->calls.count = depth;
	}
}

static bool is_same_function(const struct d_probe *left, const struct d_probe *right)
{
	return left->provider == right->provider &&
	       !strcmp(left->names[D_FUNCTION_NAME], right->names[D_FUNCTION_NAME]);
}

/* Returns when the call that `probe` returns from began, or 0. One system call never lies inside
 * another. */
static uint64_t end_calls_by_name(struct call_stack *thread, const struct d_probe *probe,
				  bool is_entry)
{
	for (size_t depth = thread->calls.count; (!is_entry || is_system_call(probe)) && depth--;) {
		const struct call *call = &thread->calls.items[depth];

		if (is_system_call(probe) ? is_system_call(call->probe)
					  : is_same_function(call->probe, probe)) {
			thread->calls.count = depth;
			return !is_entry && is_same_function(call->probe, probe) ? call->time : 0;
		}
	}
	return 0;
}

/* Whether no return is to come: the thread is in no call, or in one that ends the thread. */
static bool is_idle(const struct call_stack *thread)
{
	vector_each(call, &thread->calls) {
		const char *function = call->probe->names[D_FUNCTION_NAME];

		if (is_system_call(call->probe) ? TEXT_IS_ANY(function, "exit", "exit_group")
						: call->probe->provider == &d_fbt_provider &&
							  !strcmp(function, "do_exit"))
			return true;
	}
	return !thread->calls.count;
}

static void forget_idle_threads(struct d_flowindent *flow, uint64_t now)
{
	struct map kept = { 0 };

	map_each(entry, &flow->threads) {
		struct call_stack *thread = entry->value;

		if (thread->last_time + EXIT_TIME < now && is_idle(thread))
			destroy_call_stack(thread);
		else
			map_put(&kept, entry->key, thread);
	}
	map_deinit(&flow->threads);
	flow->threads = kept;
	flow->threads_kept = kept.count;
}

static struct call_stack *thread_of(struct d_flowindent *flow, const struct d_record *record)
{
	/* Each CPU has an idle thread, and all have the id 0. */
	uint64_t key = record->thread ? record->thread : (uint64_t)(record->cpu + 1) << 32;
	struct call_stack *thread = map_get(&flow->threads, key);

	if (!thread) {
		if (flow->threads.count > 2 * flow->threads_kept + THREAD_SLACK)
			forget_idle_threads(flow, record->time);
		thread = NEW(struct call_stack);
		map_put(&flow->threads, key, thread);
	}
	return thread;
}

static void print_source(struct d_flowindent *flow, struct buffer *out, const struct d_probe *probe)
{
	const char *source = map_get(&flow->sources, probe->id);

	if (!source) {
		source = probe->provider->source ? probe->provider->source(flow->script, probe)
						 : NULL;
		source = source ? source : "";
		map_put(&flow->sources, probe->id, (void *)source);
	}
	text_append_printable(out, source);
	buffer_append(out, " ", *source != '\0');
}

static void print_flow(struct d_flowindent *flow, struct buffer *out, const struct d_record *record,
		       const struct d_probe *probe)
{
	const struct d_options *options = &flow->script->options;
	struct call_stack *thread = thread_of(flow, record);
	const char *function = probe->names[D_FUNCTION_NAME];
	const char *name = probe->names[D_PROBE];
	bool is_entry = !strcmp(name, "entry");
	bool is_further_clause = thread->last_time == record->time && thread->last_probe == probe &&
				 thread->last_clause < record->clause;
	LOCAL_BUFFER(text);

	thread->last_time = record->time;
	thread->last_probe = probe;
	thread->last_clause = record->clause;
	if (is_further_clause || (!is_entry && strcmp(name, "return") != 0)) {
		buffer_format(&text, "%*s | %s:%s", (int)thread->calls.count * STEP, "", function,
			      name);
		buffer_format(out, "%3u %-41s ", record->cpu, buffer_text(&text));
		return;
	}
	end_calls_by_frame(flow, thread, record, probe, is_entry);
	uint64_t start = end_calls_by_name(thread, probe, is_entry);

	buffer_format(&text, "%*s %s %s", (int)thread->calls.count * STEP, "",
		      is_system_call(probe) ? (is_entry ? "=>" : "<=") : (is_entry ? "->" : "<-"),
		      function);
	buffer_format(out, "%3u %-41s ", record->cpu, buffer_text(&text));
	if (start && options->shows_flow_times)
		buffer_format(out, "%.3f us ", (double)(record->time - start) / 1000);
	if (is_entry && options->shows_flow_sources)
		print_source(flow, out, probe);
	if (is_entry && thread->calls.count < DEPTH_LIMIT)
		vector_push(&thread->calls, { probe, record->time, record->frame });
}

bool d_flowindent_print(struct d_flowindent *flow, struct buffer *out,
			const struct d_record *record, const struct d_probe *probe)
{
	const struct d_options *options = &flow->script->options;

	if (options->is_quiet && !options->indents_flow)
		return false;
	if (!flow->has_heading && options->indents_flow)
		buffer_format(out, "%3s %-41s\n", "CPU", "FUNCTION");
	else if (!flow->has_heading)
		buffer_format(out, "%3s %6s %32s\n", "CPU", "ID", "FUNCTION:NAME");
	flow->has_heading = true;
	if (options->indents_flow)
		print_flow(flow, out, record, probe);
	else
		buffer_format(out, "%3u %6u %*s:%s ", record->cpu, probe->id,
			      MAX(31 - (int)strlen(probe->names[D_PROBE]), 0),
			      probe->names[D_FUNCTION_NAME], probe->names[D_PROBE]);
	return true;
}
