#include "model/timeline/weights.h"

struct scale {
	const struct timeline *timeline;
	uint32_t measure;
	enum measure_kind kind;
	weighing_vector *weighings;
};

double timeline_amount(const struct timeline *timeline, const struct timeline_sample *sample,
		       uint64_t amount)
{
	double unit = 1;

	for (unsigned i = timeline_input_of(timeline, sample->at.thread)->decimals; i; i--)
		unit *= 10;
	return (double)amount / unit;
}

static void weigh_sample(const struct scale *scale, const struct timeline_sample *sample)
{
	bool is_wall = scale->kind == MEASURE_WALL;

	if (is_wall ? sample->wall != 0 : sample->measure == scale->measure)
		vector_push(scale->weighings,
			    { sample->at, sample->stack, sample->labels,
			      timeline_amount(scale->timeline, sample, sample->count),
			      timeline_amount(scale->timeline, sample,
					      is_wall ? sample->wall : sample->period) });
}

static void weigh_wait(const struct scale *scale, const struct timeline_wait *wait)
{
	struct weighing part = { wait->at, wait->stack, wait->labels, 1,
				 (double)wait->weight.blocked };

	if (wait->weight.blocked) {
		vector_push(scale->weighings, part);
		part.count = 0;
	}
	part.at.time += wait->length.blocked;
	part.stack = wait->queue_stack;
	part.weight = (double)wait->weight.runnable;
	if (wait->weight.runnable)
		vector_push(scale->weighings, part);
}

static void weigh_slice(const struct scale *scale, const struct timeline_slice *slice)
{
	struct weighing part = { slice->at, slice->stack, 0, 1, (double)slice->length };

	vector_push(scale->weighings, part);
	part.stack = scale->timeline->stacks.items[slice->stack].caller;
	part.count = 0;
	part.weight = -part.weight;
	if (slice->depth)
		vector_push(scale->weighings, part);
}

void timeline_weigh(const struct timeline *timeline, uint32_t measure, weighing_vector *weighings)
{
	struct scale scale = { timeline, measure, timeline->measures.items[measure].kind,
			       weighings };
	size_t wait_count = scale.kind == MEASURE_WALL || scale.kind == MEASURE_OFF_CPU
				    ? timeline->waits.count
				    : 0;
	size_t wait = 0;

	vector_each(sample, &timeline->samples) {
		while (wait < wait_count && timeline->waits.items[wait].at.time < sample->at.time)
			weigh_wait(&scale, &timeline->waits.items[wait++]);
		weigh_sample(&scale, sample);
	}
	while (wait < wait_count)
		weigh_wait(&scale, &timeline->waits.items[wait++]);
	vector_each(slice, &timeline->slices) {
		if (timeline_slice_measure(slice) == scale.kind)
			weigh_slice(&scale, slice);
	}
	vector_each(sum, &timeline->sums)
		weigh_sample(&scale, sum);
}

void timeline_add_up(const struct timeline *timeline, uint32_t measure, bool keeps_labels,
		     stack_sums *sums)
{
	CLEANUP(free_pointer_at) weighing_vector weighings = { 0 };

	timeline_weigh(timeline, measure, &weighings);
	vector_each(weighing, &weighings) {
		struct stack_sum key = { timeline->threads.items[weighing->at.thread].lane,
					 weighing->stack,
					 .labels = keeps_labels ? weighing->labels : 0 };
		uint32_t id = intern_table_add(
			sums, &key, offsetof(struct stack_sum, labels) + sizeof(key.labels));

		sums->items[id].count += weighing->count;
		sums->items[id].weight += weighing->weight;
	}
}
