#include "dtrace/run/flow.h"

#include "dtrace/providers/provider.h"

#define STEP 2

struct thread {
	VECTOR(const struct d_probe *) calls; /* their entries, outermost first */
	uint64_t last_time;
	const struct d_probe *last_probe;
};

static void forget(struct thread *thread)
{
	vector_deinit(&thread->calls);
	free(thread);
}

void d_flow_deinit(struct d_flow *flow)
{
	map_each(entry, &flow->threads)
		forget(entry->value);
	map_deinit(&flow->threads);
}

static bool is_system_call(const struct d_probe *probe)
{
	return probe->provider == &d_syscall_provider;
}

/* Ends the call that `probe` ends, and any inside it whose return was not seen. */
static void unwind(struct thread *thread, const struct d_probe *probe, bool is_entry)
{
	for (size_t depth = thread->calls.count; depth--;) {
		const struct d_probe *call = thread->calls.items[depth];

		/* One system call never lies inside another. */
		if (is_system_call(probe) ? is_system_call(call)
					  : !is_entry && call->provider == probe->provider &&
						    !strcmp(call->names[D_FUNCTION_NAME],
							    probe->names[D_FUNCTION_NAME])) {
			thread->calls.count = depth;
			return;
		}
	}
}

static char *describe_flow(struct d_flow *flow, const struct d_record *record,
			   const struct d_probe *probe)
{
	struct thread *thread = map_get(&flow->threads, (uint32_t)record->tid);
	const char *function = probe->names[D_FUNCTION_NAME];
	const char *name = probe->names[D_PROBE];
	bool is_entry = !strcmp(name, "entry");

	if (!thread) {
		thread = NEW(struct thread);
		map_put(&flow->threads, (uint32_t)record->tid, thread);
	}
	bool is_further_clause = thread->last_time == record->time && thread->last_probe == probe;

	thread->last_time = record->time;
	thread->last_probe = probe;
	if (is_further_clause || (!is_entry && strcmp(name, "return") != 0))
		return string_format("%*s | %s:%s", (int)thread->calls.count * STEP, "", function,
				     name);
	unwind(thread, probe, is_entry);
	const char *arrow =
		is_system_call(probe) ? (is_entry ? "=>" : "<=") : (is_entry ? "->" : "<-");
	char *text =
		string_format("%*s %s %s", (int)thread->calls.count * STEP, "", arrow, function);

	if (is_entry)
		vector_push(&thread->calls, probe);
	return text;
}

bool d_flow_print(struct d_flow *flow, struct buffer *out, const struct d_options *options,
		  const struct d_record *record, const struct d_probe *probe)
{
	const char *function = probe->names[D_FUNCTION_NAME];

	if (options->is_quiet && !options->indents_flow)
		return false;
	if (!flow->has_heading && options->indents_flow)
		buffer_format(out, "%3s %-41s\n", "CPU", "FUNCTION");
	else if (!flow->has_heading)
		buffer_format(out, "%3s %6s %32s\n", "CPU", "ID", "FUNCTION:NAME");
	flow->has_heading = true;
	if (options->indents_flow) {
		AUTO_FREE char *text = describe_flow(flow, record, probe);

		buffer_format(out, "%3u %-41s ", record->cpu, text);
	} else {
		buffer_format(out, "%3u %6u %*s:%s ", record->cpu, probe->id,
			      MAX(31 - (int)strlen(probe->names[D_PROBE]), 0), function,
			      probe->names[D_PROBE]);
	}
	return true;
}
