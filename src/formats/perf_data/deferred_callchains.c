#include "formats/perf_data/deferred_callchains.h"

#include "unwind/perf_records.h"

static bool is_same_request(const struct deferred_callchain *left,
			    const struct deferred_callchain *right)
{
	return left->cookie == right->cookie && left->tid == right->tid;
}

static int compare_chains(const void *left_item, const void *right_item)
{
	const struct deferred_callchain *left = left_item;
	const struct deferred_callchain *right = right_item;

	if (left->cookie != right->cookie)
		return COMPARE(left->cookie, right->cookie);
	if (left->tid != right->tid)
		return COMPARE(left->tid, right->tid);
	return COMPARE(left->position, right->position);
}

static int32_t take_tid(struct cursor *body)
{
	cursor_u32(body); /* the pid */
	return (int32_t)cursor_u32(body);
}

static void add_chain(struct deferred_callchains *chains, const struct perf_event_attr *attributes,
		      struct cursor body, const struct map *execs, size_t position)
{
	struct deferred_callchain chain = { .cookie = cursor_u64(&body), .position = position };
	uint64_t count = cursor_u64(&body);

	chain.addresses = cursor_slice(&body, MIN(count, UINT16_MAX) * sizeof(uint64_t));
	if (attributes->sample_id_all && attributes->sample_type & PERF_SAMPLE_TID)
		chain.tid = take_tid(&body);
	else
		chains->lacks_tids = true;
	chain.exec_position = (uintptr_t)map_get(execs, (uint32_t)chain.tid);
	if (!body.failed)
		vector_push(&chains->sorted, chain);
}

void deferred_callchains_init(struct deferred_callchains *chains,
			      const struct perf_metadata *metadata,
			      const struct ordered_records *list)
{
	/* By thread. The values are positions, not pointers. */
	CLEANUP(map_deinit) struct map execs = { 0 };

	*chains = (struct deferred_callchains){ 0 };
	for (size_t i = 0; list->has_deferred_callchains && i < list->records.count; i++) {
		struct perf_event_header header = { 0 };
		struct cursor body = ordered_records_open(list, &list->records.items[i], &header);
		uint16_t event;

		if (header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC &&
		    i)
			map_put(&execs, (uint32_t)take_tid(&body), (void *)(uintptr_t)i);
		if (header.type == RECORD_CALLCHAIN_DEFERRED &&
		    record_event(metadata, &header, body, &event))
			add_chain(chains, &metadata->attributes.items[event], body, &execs, i);
	}
	for (size_t i = 0; chains->lacks_tids && i < chains->sorted.count; i++)
		chains->sorted.items[i].tid = 0;
	vector_sort(&chains->sorted, compare_chains);
}

void deferred_callchains_deinit(struct deferred_callchains *chains)
{
	vector_deinit(&chains->sorted);
}

const struct deferred_callchain *deferred_callchains_find(const struct deferred_callchains *chains,
							  uint64_t cookie, int32_t tid,
							  size_t position)
{
	const struct deferred_callchain key = { cookie, chains->lacks_tids ? 0 : tid,
						.position = position };
	const struct deferred_callchain *items = chains->sorted.items;
	size_t next = 0;

	for (size_t end = chains->sorted.count; next < end;) {
		size_t middle = next + (end - next) / 2;

		if (compare_chains(&items[middle], &key) < 0)
			next = middle + 1;
		else
			end = middle;
	}
	/* An exec returns to another program, whose frames are not those that called it. */
	if (next < chains->sorted.count && is_same_request(&items[next], &key))
		return items[next].exec_position <= position ? &items[next] : NULL;
	/* The thread may be sampled again between the chain and its return. */
	return next && is_same_request(&items[next - 1], &key) ? &items[next - 1] : NULL;
}
