#include "analysis/report/breakdown.h"

static void add(breakdown *rows, uint64_t key, const struct stack_count *count)
{
	uint32_t id = intern_table_add(rows, &(struct breakdown_row){ .key = key }, sizeof(key));
	struct breakdown_row *row = &rows->items[id];

	row->period += row->last_counted == count ? 0 : count->period;
	row->last_counted = count;
}

static int compare_rows(const void *left, const void *right)
{
	const struct breakdown_row *a = left;
	const struct breakdown_row *b = right;

	return a->period != b->period ? COMPARE(b->period, a->period) : COMPARE(a->key, b->key);
}

void breakdown_by_calls(const struct stack_counts *stack_counts, uint16_t event,
			struct frame_cache *cache, const char *function, breakdown *callers,
			breakdown *callees)
{
	CLEANUP(free_pointer_at) frame_vector frames = { 0 };
	string_id name = strings_intern(&cache->texts, function);

	vector_each(count, &stack_counts->rows) {
		if (count->event != event)
			continue;
		frames_of_stack(cache, count->stack, &frames);
		for (size_t i = 0; i < frames.count; i++) {
			if (frames.items[i].name != name)
				continue;
			add(callees, i ? frames.items[i - 1].name : 0, count);
			if (i + 1 < frames.count)
				add(callers, frames.items[i + 1].name, count);
		}
	}
	vector_sort(callers, compare_rows);
	vector_sort(callees, compare_rows);
}

void breakdown_by_id(const struct stack_counts *stack_counts, uint16_t event,
		     enum breakdown_key key, bool hides_idle, breakdown *rows)
{
	vector_each(count, &stack_counts->rows) {
		const struct thread *thread = &stack_counts->profile->threads.items[count->thread];
		uint32_t task = (uint32_t)(key == BREAKDOWN_PID ? thread->pid : thread->tid);

		if (count->event == event && (!hides_idle || thread->tid))
			add(rows, key == BREAKDOWN_CPU ? count->cpu : task, count);
	}
	vector_sort(rows, compare_rows);
}
