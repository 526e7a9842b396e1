/*
 * The reorder buffer, which sorts records by the time of their firing.
 *
 * A firing reads the clock before it reaches the ring, and another CPU's may overtake it in
 * between. So records wait here until all that could precede them have come.
 */
#pragma once

#include "dtrace/run/ustack_capture.h"
#include "linux/function_graph.h"

enum d_item_kind {
	D_ITEM_RECORD,
	D_ITEM_STACK,
	D_ITEM_FETCH,
	D_ITEM_FUNCTION,
};

struct d_item {
	uint64_t time;
	uint64_t number; /* how many items were added before this one */
	enum d_item_kind kind;
	union {
		struct {
			size_t offset; /* among the queue's bytes */
			size_t size;
		};
		struct d_user_stack stack;
		uint64_t generation;
		struct function_event event;
	};
};

/* All zeroes is empty. */
struct d_queue {
	VECTOR(struct d_item) items;
	struct buffer bytes;
	struct buffer spare;
	uint64_t added;
	bool is_sorted;
};

void d_queue_deinit(struct d_queue *queue);

void d_queue_add(struct d_queue *queue, struct d_item item);
/* Returns the copy, which is valid until the next change. */
struct d_record *d_queue_add_record(struct d_queue *queue, struct span record);
/* A stable sort by time. */
void d_queue_sort(struct d_queue *queue);
void d_queue_drop(struct d_queue *queue, size_t count);

static inline struct d_record *d_queued_record(const struct d_queue *queue,
					       const struct d_item *item)
{
	return (struct d_record *)(queue->bytes.data + item->offset);
}

/* The user stack that followed a record, unless it was dropped. */
struct d_user_stack d_queue_find_stack(const struct d_queue *queue, const struct d_script *script,
				       const struct d_item *item);
