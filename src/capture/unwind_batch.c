#include "capture/unwind_batch.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"

/* Enough to be worth waking threads for, and few enough to stay in their caches. */
#define BATCH_SIZE 1024
#define ITEMS_IN_A_TURN 16
#define JUDGED_TIME (50 * MILLISECOND)
/* Of that time. Between the two, the number of threads stays. */
#define BUSY_PERCENT 70
#define CALM_PERCENT 30
/* With fewer, the time went to loading binaries, and more threads would not help. */
#define FEWEST_RECORDS_WHEN_BUSY 200

void unwind_batch_deinit(struct unwind_batch *batch)
{
	thread_pool_destroy(TAKE(batch->pool));
	for (size_t i = 0; i < COUNT_OF(batch->scratch); i++) {
		vector_deinit(&batch->scratch[i].found_pieces);
		vector_deinit(&batch->scratch[i].pieces);
		vector_deinit(&batch->scratch[i].locations);
		stack_builder_deinit(&batch->scratch[i].stack);
	}
	vector_deinit(&batch->items);
}

static enum cut cut_for(enum sampler_shortfall shortfall)
{
	if (shortfall == SHORTFALL_NONE)
		return CUT_NONE;
	return shortfall == SHORTFALL_OVERLOAD ? CUT_OVERLOAD : CUT_TOO_DEEP;
}

struct raw_sample raw_sample_from_head(const struct sampler_head *head,
				       char name[SAMPLER_NAME_SIZE + 1])
{
	struct raw_sample raw = {
		.time = head->time,
		.period = head->period,
		.pid = head->pid,
		.tid = head->tid,
		.cpu = head->cpu,
		.event = head->event,
		.thread_name = memcpy(name, head->name, sizeof(head->name)),
		.kernel_frames = { (const uint64_t *)head->kernel_frames,
				   head->kernel_frame_count },
		.stack.shortfall = cut_for(head->shortfall),
		.data_address = head->data_address,
	};

	name[SAMPLER_NAME_SIZE] = '\0';
	if (head->has_user_state)
		registers_from_kernel(&raw.registers, &head->registers);
	return raw;
}

static struct raw_sample read_sample(struct unwind_scratch *scratch, const struct ring_entry *entry)
{
	const struct sampler_head *head = (const struct sampler_head *)entry->record;
	struct raw_sample raw = raw_sample_from_head(head, scratch->name);

	ring_entry_find_pieces(entry, &scratch->found_pieces);
	scratch->pieces.count = 0;
	vector_each(piece, &scratch->found_pieces)
		vector_push(&scratch->pieces,
			    { (*piece)->address, (*piece)->size, (*piece)->bytes });
	raw.stack.pieces = scratch->pieces.items;
	raw.stack.count = scratch->pieces.count;
	raw.runtimes = &head->runtimes;
	return raw;
}

struct raw_sample unwind_batch_sample(struct unwind_batch *batch, const struct batch_item *item)
{
	struct raw_sample raw = read_sample(batch->scratch, &item->entry);

	raw.unwound = &item->unwound;
	return raw;
}

struct shared_work {
	struct unwind_batch *batch;
	const struct resolver *resolver;
	atomic_size_t next_item;
};

static void unwind_item(const struct resolver *resolver, struct unwind_scratch *scratch,
			struct batch_item *item)
{
	if (item->entry.record->kind < SAMPLER_SAMPLE)
		return;
	struct raw_sample raw = read_sample(scratch, &item->entry);

	item->unwound = resolver_unwind_ahead(resolver, &raw, &scratch->stack, &scratch->locations);
}

static void unwind_turns(void *context, size_t thread)
{
	struct shared_work *work = context;
	struct unwind_batch *batch = work->batch;
	struct unwind_scratch *scratch = &batch->scratch[thread];

	scratch->locations.count = 0;
	/* The profile's stacks may have been given new ids since the last batch. */
	scratch->stack.previous.count = 0;
	for (size_t first;
	     (first = atomic_fetch_add(&work->next_item, ITEMS_IN_A_TURN)) < batch->items.count;) {
		for (size_t i = first; i < MIN(first + ITEMS_IN_A_TURN, batch->items.count); i++)
			unwind_item(work->resolver, scratch, &batch->items.items[i]);
	}
}

bool unwind_batch_fill(struct unwind_batch *batch, struct sample_rings *rings,
		       struct resolver *resolver)
{
	struct batch_item item = { 0 };

	batch->items.count = 0;
	while (batch->items.count < (batch->helper_count ? BATCH_SIZE : 1) &&
	       sample_rings_next(rings, &item.entry))
		vector_push(&batch->items, item);
	batch->record_count += batch->items.count;
	if (batch->items.count > ITEMS_IN_A_TURN) {
		struct shared_work work = { batch, resolver, 0 };

		intern_table_update_index(&resolver->profile->stacks, sizeof(struct stack));
		thread_pool_run(batch->pool, batch->helper_count, unwind_turns, &work);
	}
	return batch->items.count;
}

static size_t most_helpers(void)
{
	cpu_set_t cpus;

	/* It fails on a machine with more CPUs than the set holds. */
	return sched_getaffinity(0, sizeof(cpus), &cpus)
		       ? MOST_UNWINDING_THREADS - 1
		       : (size_t)MIN(CPU_COUNT(&cpus), MOST_UNWINDING_THREADS) - 1;
}

void unwind_batch_end_round(struct unwind_batch *batch, uint64_t start, uint64_t end)
{
	batch->busy_time += end - start;
	if (end < batch->judged_at + JUDGED_TIME)
		return;
	double load = percent(batch->busy_time, end - batch->judged_at);

	if (load > BUSY_PERCENT && batch->record_count >= FEWEST_RECORDS_WHEN_BUSY)
		batch->helper_count = MIN(batch->helper_count + 1, most_helpers());
	else if (load < CALM_PERCENT && batch->helper_count)
		batch->helper_count--;
	if (batch->helper_count && !batch->pool)
		batch->pool = thread_pool_create();
	batch->judged_at = end;
	batch->busy_time = batch->record_count = 0;
}
