#include "analysis/stack_counts.h"

#include "model/not_sampled.h"

void stack_counts_init(struct stack_counts *stack_counts, const struct profile *profile,
		       const struct filter *filter)
{
	*stack_counts = (struct stack_counts){ .profile = profile, .filter = filter };
}

void stack_counts_init_narrowed(struct stack_counts *stack_counts,
				const struct stack_counts *source, const struct filter *filter)
{
	stack_counts_init(stack_counts, source->profile, filter);
	vector_each(row, &source->rows) {
		struct sample alike = { .thread = row->thread,
					.stack = row->stack,
					.cpu = row->cpu };

		if (filter_accepts_sample(filter, source->profile, &alike))
			vector_push(&stack_counts->rows, *row);
		else if (filter_cannot_place(filter, source->profile, &alike))
			stack_counts->coverage.unplaced += row->samples;
	}
}

void stack_counts_deinit(struct stack_counts *stack_counts)
{
	intern_table_deinit(&stack_counts->rows);
	coverage_deinit(&stack_counts->coverage);
}

void stack_counts_add(struct stack_counts *stack_counts, struct stack_count row)
{
	size_t known = stack_counts->rows.count;
	uint32_t id =
		intern_table_add(&stack_counts->rows, &row, offsetof(struct stack_count, samples));

	if (id == known)
		return;
	stack_counts->rows.items[id].samples += row.samples;
	stack_counts->rows.items[id].period += row.period;
}

static void add_sample(void *context, const struct sample *sample)
{
	struct stack_counts *stack_counts = context;

	if (!filter_accepts_sample(stack_counts->filter, stack_counts->profile, sample)) {
		if (!sample_is_not_sampled(stack_counts->profile, sample))
			stack_counts->rejected += sample->count;
		else if (filter_cannot_place(stack_counts->filter, stack_counts->profile, sample))
			stack_counts->coverage.unplaced += sample->count;
		return;
	}
	stack_counts_add(stack_counts, (struct stack_count){ .stack = sample->stack,
							     .thread = sample->thread,
							     .cpu = sample->cpu,
							     .event = sample->event,
							     .is_cut = sample->cut != CUT_NONE,
							     .slice = stack_counts_time_slice(
								     stack_counts, sample->time),
							     .samples = sample->count,
							     .period = sample->period });
	coverage_add(&stack_counts->coverage, stack_counts->profile, sample);
}

struct sample_sink stack_counts_sink(struct stack_counts *stack_counts)
{
	return (struct sample_sink){ .accept = add_sample, .context = stack_counts };
}

struct stack_count stack_counts_total(const struct stack_counts *stack_counts, uint16_t event)
{
	struct stack_count total = { 0 };

	vector_each(row, &stack_counts->rows) {
		total.samples += row->event == event ? row->samples : 0;
		total.period += row->event == event ? row->period : 0;
	}
	return total;
}

struct sample_counts stack_counts_samples(const struct stack_counts *stack_counts, uint16_t event)
{
	struct sample_counts counts = { 0 };

	vector_each(row, &stack_counts->rows) {
		if (row->event == event)
			*(stack_count_is_not_sampled(stack_counts, row) ? &counts.not_sampled
									: &counts.taken) +=
				row->samples;
	}
	return counts;
}

bool stack_count_is_not_sampled(const struct stack_counts *stack_counts,
				const struct stack_count *row)
{
	return sample_is_not_sampled(stack_counts->profile,
				     &(struct sample){ .stack = row->stack, .cpu = row->cpu });
}

void sample_counts_append_share(struct sample_counts counts, const char *separator,
				struct buffer *out)
{
	if (counts.not_sampled)
		buffer_format(out, "%s%.1f%% of the CPU time not sampled", separator,
			      percent(counts.not_sampled, counts.taken + counts.not_sampled));
}
