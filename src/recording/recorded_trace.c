#include "recording/recorded_trace.h"

#define KEY_SIZE offsetof(struct event_stack, stack)

void recorded_trace_deinit(struct recorded_trace *trace)
{
	embedded_files_deinit(&trace->files);
	intern_table_deinit(&trace->stacks);
}

void recorded_trace_add_stack(struct recorded_trace *trace, struct event_stack row)
{
	size_t known = trace->stacks.count;
	uint32_t id = intern_table_add(&trace->stacks, &row, KEY_SIZE);

	trace->stacks.items[id].is_ambiguous = id < known;
	intern_table_update_index(&trace->stacks, KEY_SIZE);
}

void recorded_trace_join(const struct recorded_trace *trace, const struct profile *profile,
			 struct trace_event *event)
{
	struct event_stack key = { event->time, .tid = profile->threads.items[event->thread].tid };
	uint32_t id = intern_table_find(&trace->stacks, &key, KEY_SIZE);

	if (id == trace->stacks.count || trace->stacks.items[id].is_ambiguous)
		return;
	event->stack = trace->stacks.items[id].stack;
	event->cut = trace->stacks.items[id].cut;
	event->labels = trace->stacks.items[id].labels;
}
