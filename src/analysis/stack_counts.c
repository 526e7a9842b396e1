#include "analysis/stack_counts.h"

#include "model/not_sampled.h"

void tally_init(struct tally *tally, const struct profile *profile, const struct filter *filter)
{
	*tally = (struct tally){ .profile = profile, .filter = filter };
}

void tally_init_narrowed(struct tally *tally, const struct tally *source,
			 const struct filter *filter)
{
	tally_init(tally, source->profile, filter);
	vector_each(row, &source->rows) {
		struct sample alike = { .thread = row->thread,
					.stack = row->stack,
					.cpu = row->cpu };

		if (filter_accepts_sample(filter, source->profile, &alike))
			vector_push(&tally->rows, *row);
		else if (filter_cannot_place(filter, source->profile, &alike))
			tally->coverage.unplaced += row->samples;
	}
}

void tally_deinit(struct tally *tally)
{
	table_deinit(&tally->rows);
	coverage_deinit(&tally->coverage);
}

void tally_add(struct tally *tally, struct tally_row row)
{
	size_t known = tally->rows.count;
	uint32_t id = table_intern(&tally->rows, &row, offsetof(struct tally_row, samples));

	if (id == known)
		return;
	tally->rows.items[id].samples += row.samples;
	tally->rows.items[id].period += row.period;
}

static void add_sample(void *context, const struct sample *sample)
{
	struct tally *tally = context;

	if (!filter_accepts_sample(tally->filter, tally->profile, sample)) {
		if (!sample_is_not_sampled(tally->profile, sample))
			tally->rejected += sample->count;
		else if (filter_cannot_place(tally->filter, tally->profile, sample))
			tally->coverage.unplaced += sample->count;
		return;
	}
	tally_add(tally, (struct tally_row){ .stack = sample->stack,
					     .thread = sample->thread,
					     .cpu = sample->cpu,
					     .event = sample->event,
					     .is_cut = sample->cut != CUT_NONE,
					     .slice = tally_time_slice(tally, sample->time),
					     .samples = sample->count,
					     .period = sample->period });
	coverage_add(&tally->coverage, tally->profile, sample);
}

struct sample_sink tally_sink(struct tally *tally)
{
	return (struct sample_sink){ .accept = add_sample, .context = tally };
}

struct tally_row tally_total(const struct tally *tally, uint16_t event)
{
	struct tally_row total = { 0 };

	vector_each(row, &tally->rows) {
		total.samples += row->event == event ? row->samples : 0;
		total.period += row->event == event ? row->period : 0;
	}
	return total;
}

struct sample_counts tally_count_samples(const struct tally *tally, uint16_t event)
{
	struct sample_counts counts = { 0 };

	vector_each(row, &tally->rows) {
		if (row->event == event)
			*(tally_row_is_not_sampled(tally, row) ? &counts.not_sampled
							       : &counts.taken) += row->samples;
	}
	return counts;
}

bool tally_row_is_not_sampled(const struct tally *tally, const struct tally_row *row)
{
	return sample_is_not_sampled(tally->profile,
				     &(struct sample){ .stack = row->stack, .cpu = row->cpu });
}

void sample_counts_append_share(struct sample_counts counts, const char *separator,
				struct buffer *out)
{
	if (counts.not_sampled)
		buffer_format(out, "%s%.1f%% of the CPU time not sampled", separator,
			      percent(counts.not_sampled, counts.taken + counts.not_sampled));
}
