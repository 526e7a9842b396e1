#include "model/timeline/pruning.h"

#include <float.h>

/* A stack's weight is its share of a measure, plus this if any row uses it. */
#define LEAST_SHARE 0x1p-60

typedef void (*stack_visitor)(void *context, uint32_t *stack, double share);

static void visit_samples(struct timeline *timeline, stack_visitor visit, void *context)
{
	AUTO_FREE double *totals = NEW_ARRAY(double, timeline->measures.count);
	timeline_sample_vector *tables[] = { &timeline->samples, &timeline->sums };

	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		vector_each(sample, tables[i])
			totals[sample->measure] += (double)sample->period;
	}
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		vector_each(sample, tables[i])
			visit(context, &sample->stack,
			      (double)sample->period / (totals[sample->measure] + 1));
	}
}

static void visit_stacks(struct timeline *timeline, stack_visitor visit, void *context)
{
	double waited = 1;

	visit_samples(timeline, visit, context);
	vector_each(wait, &timeline->waits)
		waited += (double)wait_time_sum(wait->weight);
	vector_each(wait, &timeline->waits) {
		visit(context, &wait->stack, (double)wait->weight.blocked / waited);
		visit(context, &wait->queue_stack, (double)wait->weight.runnable / waited);
		visit(context, &wait->waker_stack, (double)wait->weight.blocked / waited);
	}
	vector_each(slice, &timeline->slices)
		visit(context, &slice->stack, FLT_MAX);
	vector_each(event, &timeline->events)
		visit(context, &event->stack, 1 / (double)timeline->events.count);
}

static void add_share(void *context, uint32_t *stack,
		      double share) /* NOLINT(*-non-const-parameter) */
{
	((double *)context)[*stack] += share + LEAST_SHARE;
}

static void renumber(void *context, uint32_t *stack, double share)
{
	(void)share;
	*stack = ((const uint32_t *)context)[*stack];
}

/* Each stack's inclusive weight: its own and that of its callees. */
static double *weigh_stacks(struct timeline *timeline)
{
	double *shares = NEW_ARRAY(double, timeline->stacks.count);

	shares[0] = FLT_MAX;
	visit_stacks(timeline, add_share, shares);
	for (size_t id = timeline->stacks.count - 1; id; id--)
		shares[timeline->stacks.items[id].caller] += shares[id];
	return shares;
}

static size_t count_from(const double *shares, size_t count, double least)
{
	size_t found = 0;

	for (size_t i = 0; i < count; i++)
		found += shares[i] >= least;
	return found;
}

static struct pruning cut_light_stacks(struct timeline *timeline, size_t limit)
{
	size_t count = timeline->stacks.count;
	AUTO_FREE double *shares = weigh_stacks(timeline);
	AUTO_FREE uint32_t *stand_ins = NEW_ARRAY(uint32_t, count);
	struct pruning pruning = { .used = count_from(shares, count, LEAST_SHARE) };
	double least = LEAST_SHARE;

	for (pruning.kept = pruning.used; pruning.kept > limit && least < 0.001;) {
		least = MAX(least * 1.5, 1e-9);
		pruning.kept = count_from(shares, count, least);
	}
	if (pruning.kept == pruning.used)
		return pruning;
	for (uint32_t id = 1; id < count; id++) {
		uint32_t caller = timeline->stacks.items[id].caller;

		if (shares[id] >= least)
			stand_ins[id] = id;
		else
			stand_ins[id] = shares[caller] >= least
						? timeline_add_pseudo_frame(timeline, caller,
									    PRUNED_FRAME_NAME)
						: stand_ins[caller];
	}
	visit_stacks(timeline, renumber, stand_ins);
	return pruning;
}

static void put_in_preorder(struct timeline *timeline)
{
	size_t count = timeline->stacks.count;
	AUTO_FREE double *shares = weigh_stacks(timeline);
	AUTO_FREE struct timeline_stack *old = TAKE(timeline->stacks.items);
	AUTO_FREE uint32_t *sizes = NEW_ARRAY(uint32_t, count);
	AUTO_FREE uint32_t *places = NEW_ARRAY(uint32_t, count);
	AUTO_FREE uint32_t *last_places = NEW_ARRAY(uint32_t, count);

	for (size_t id = count - 1; id; id--) {
		sizes[id] += shares[id] > 0;
		sizes[old[id].caller] += sizes[id];
	}
	intern_table_deinit(&timeline->stacks);
	timeline->stacks.count = timeline->stacks.capacity = sizes[0] + 1;
	timeline->stacks.items = NEW_ARRAY(struct timeline_stack, timeline->stacks.count);
	for (size_t id = 1; id < count; id++) {
		if (!sizes[id])
			continue;
		places[id] = last_places[id] = last_places[old[id].caller] + 1;
		last_places[old[id].caller] += sizes[id];
		timeline->stacks.items[places[id]] =
			(struct timeline_stack){ places[old[id].caller], old[id].frame };
	}
	visit_stacks(timeline, renumber, places);
}

struct pruning timeline_prune(struct timeline *timeline, size_t limit)
{
	struct pruning pruning = cut_light_stacks(timeline, limit);

	put_in_preorder(timeline);
	return pruning;
}
