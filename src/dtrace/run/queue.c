#include "dtrace/run/queue.h"

void d_queue_deinit(struct d_queue *queue)
{
	vector_deinit(&queue->items);
	buffer_deinit(&queue->bytes);
	buffer_deinit(&queue->spare);
}

void d_queue_add(struct d_queue *queue, struct d_item item)
{
	vector_push(&queue->items, item);
	queue->is_sorted &= queue->items.count < 2 ||
			    queue->items.items[queue->items.count - 2].time <= item.time;
	vector_last(&queue->items).number = queue->added++;
}

static int compare_items(const void *left, const void *right)
{
	const struct d_item *first = left;
	const struct d_item *second = right;

	return first->time != second->time ? COMPARE(first->time, second->time)
					   : COMPARE(first->number, second->number);
}

void d_queue_sort(struct d_queue *queue)
{
	if (!queue->is_sorted)
		vector_sort(&queue->items, compare_items);
	queue->is_sorted = true;
}

struct d_record *d_queue_add_record(struct d_queue *queue, struct span record)
{
	struct d_item item = { ((const struct d_record *)record.data)->time, .kind = D_ITEM_RECORD,
			       .offset = queue->bytes.size, .size = record.size };

	buffer_append(&queue->bytes, record.data, record.size);
	d_queue_add(queue, item);
	return d_queued_record(queue, &item);
}

void d_queue_drop(struct d_queue *queue, size_t count)
{
	struct buffer kept = queue->spare;

	if (!count)
		return;
	kept.size = 0;
	queue->items.count -= count;
	memmove(queue->items.items, queue->items.items + count,
		queue->items.count * sizeof(struct d_item));
	vector_each(item, &queue->items) {
		if (item->kind != D_ITEM_RECORD)
			continue;
		buffer_append(&kept, d_queued_record(queue, item), item->size);
		item->offset = kept.size - item->size;
	}
	queue->spare = queue->bytes;
	queue->bytes = kept;
}

/* A stack is copied only after its record was sent, and before its thread's next firing. */
struct d_user_stack d_queue_find_stack(const struct d_queue *queue, const struct d_script *script,
				       const struct d_item *item)
{
	const struct d_record *own = d_queued_record(queue, item);

	while (++item < queue->items.items + queue->items.count) {
		const struct d_record *other =
			item->kind == D_ITEM_RECORD ? d_queued_record(queue, item) : NULL;

		if (item->kind == D_ITEM_STACK && item->stack.tid == own->tid &&
		    item->stack.cpu == own->cpu && item->stack.context == own->context)
			return item->stack;
		if (other && other->time != own->time && d_has_clause(other) &&
		    script->clauses.items[other->clause]->takes_user_stack &&
		    other->tid == own->tid && other->cpu == own->cpu &&
		    other->context == own->context)
			break;
	}
	return (struct d_user_stack){ 0 };
}
