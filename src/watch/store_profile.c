/*
 * A push that is too large is split. A scrape gets one profile, so that is made smaller instead.
 *
 * The stacks are ranked, and the first so many stay whole. Any other keeps its outer frames as far
 * as it shares them with a whole one, then has "[truncated]", and then its innermost frame. So the
 * total, each function's own time and the wide parts of the flame graph are all still exact.
 * Keeping only some stacks and scaling them up would be as small, but would make every figure an
 * estimate.
 *
 * The rank is that of priority sampling: the count over a uniform random number. By count alone, a
 * hot function whose every stack is different would be in none of the whole ones.
 */
#include "watch/store_profile.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "formats/pprof/writer.h"

#define MOST_SAMPLES 16000
/* A profile may have 4 MiB, but one over the burst of 2 MB is refused for ever. Both count before
 * gzip. */
#define MOST_BYTES 1500000
/* Pyroscope would drop the innermost frames of a deeper stack. */
#define MOST_FRAMES 1000
#define TRUNCATED "[truncated]"
/* Where the innermost frames alone are too many, so many stacks keep theirs for each whole one. */
#define LEAVES_FOR_EACH_STACK 4

static const struct pprof_size store_limit = { MOST_SAMPLES, MOST_BYTES };

/* How many of the ranked stacks stay whole, and from how many the leaf frames are kept. */
struct detail {
	size_t whole;
	size_t leaves;
};

/* Sums the samples by stack, whatever their threads. The caller frees the vector. */
static timeline_sample_vector merge(const struct timeline_sample *samples, size_t count)
{
	timeline_sample_vector merged = { 0 };
	INTERN_TABLE(uint32_t) stacks = { 0 };

	for (size_t i = 0; i < count; i++) {
		uint32_t place = intern_table_add(&stacks, &samples[i].stack, sizeof(uint32_t));

		if (place >= merged.count)
			vector_push(&merged, { .stack = samples[i].stack });
		merged.items[place].count += samples[i].count;
		merged.items[place].period += samples[i].period;
	}
	intern_table_deinit(&stacks);
	return merged;
}

/* Appends nothing if the profile is over the limit. */
static struct pprof_size encode(const struct timeline *timeline, timeline_sample_vector samples,
				struct buffer *out)
{
	struct timeline part = *timeline;

	part.samples = samples;
	return pprof_encode(
		&part, (struct pprof_style){ .most_frames = MOST_FRAMES, .limit = store_limit },
		out);
}

/* The share of the limit that a profile of this size takes. */
static double fullness(struct pprof_size size)
{
	return MAX((double)size.samples / MOST_SAMPLES, (double)size.bytes / MOST_BYTES);
}

static double priority_of(const struct timeline_sample *sample)
{
	return (double)sample->count / ((double)hash_mix(hash_mix(0, sample->stack), 0) + 1);
}

static int compare_priorities(const void *left, const void *right)
{
	return COMPARE(priority_of(right), priority_of(left));
}

/*
 * For each stack of the timeline, the longest prefix that it shares with a whole stack. The caller
 * frees the array.
 */
static uint32_t *find_shared_prefixes(const struct timeline *timeline,
				      const struct timeline_sample *whole, size_t count)
{
	const struct timeline_stack *stacks = timeline->stacks.items;
	uint32_t *shared = NEW_ARRAY(uint32_t, timeline->stacks.count);

	for (size_t i = 0; i < count; i++) {
		for (uint32_t id = whole[i].stack; id && !shared[id]; id = stacks[id].caller)
			shared[id] = id;
	}
	for (uint32_t id = 1; id < timeline->stacks.count; id++)
		shared[id] = shared[id] ? id : shared[stacks[id].caller];
	return shared;
}

/* Returns the number of samples whose stacks it changed. */
static uint64_t shorten(struct timeline *timeline, timeline_sample_vector ranked,
			struct detail detail)
{
	AUTO_FREE uint32_t *shared = find_shared_prefixes(timeline, ranked.items, detail.whole);
	AUTO_FREE bool *is_kept = NEW_ARRAY(bool, timeline->frames.count);
	uint64_t changed = 0;

	for (size_t i = 0; i < MIN(detail.leaves, ranked.count); i++)
		is_kept[timeline->stacks.items[ranked.items[i].stack].frame] = true;
	vector_each(sample, &ranked) {
		struct timeline_stack leaf = timeline->stacks.items[sample->stack];
		uint32_t prefix = shared[sample->stack];

		if (prefix == sample->stack || (prefix == leaf.caller && is_kept[leaf.frame]))
			continue;
		sample->stack = timeline_add_pseudo_frame(timeline, prefix, TRUNCATED);
		if (is_kept[leaf.frame])
			sample->stack = timeline_intern_stack(timeline, sample->stack, leaf.frame);
		changed += sample->count;
	}
	return changed;
}

static struct pprof_size encode_shortened(struct timeline *timeline, timeline_sample_vector ranked,
					  struct detail detail, struct buffer *out)
{
	struct timeline_input *input = timeline->inputs.items;
	timeline_sample_vector samples = merge(ranked.items, ranked.count);
	AUTO_FREE char *note = string_format("%" PRIu64 " samples have " TRUNCATED
					     " for some frames, to fit a profile store's limits",
					     shorten(timeline, samples, detail));

	vector_push(&input->notes, { .text = timeline_intern(timeline, note) });
	struct pprof_size size = encode(timeline, samples, out);

	input->notes.count--;
	vector_deinit(&samples);
	return size;
}

/* `samples` come from merge(), and may be sorted in place. */
static struct pprof_size encode_to_fit(struct timeline *timeline, timeline_sample_vector samples,
				       struct buffer *out)
{
	struct pprof_size size = encode(timeline, samples, out);
	LOCAL_BUFFER(unused);

	if (pprof_size_is_within(size, store_limit))
		return size;
	vector_sort(&samples, compare_priorities);
	struct detail detail = { 0, samples.count };
	bool keeps_leaves = fullness(encode_shortened(timeline, samples, detail, &unused)) < 0.75;

	for (detail.whole = samples.count;
	     detail.whole && !pprof_size_is_within(size, store_limit);) {
		/* The size falls more slowly than the number of whole stacks does. */
		detail.whole = (size_t)((double)detail.whole * 0.75 / fullness(size));
		detail.leaves = keeps_leaves ? samples.count : detail.whole * LEAVES_FOR_EACH_STACK;
		size = encode_shortened(timeline, samples, detail, out);
	}
	return size;
}

void store_profile_fit(struct timeline *timeline, const struct timeline_sample *samples,
		       size_t count, struct buffer *out)
{
	timeline_sample_vector merged = merge(samples, count);

	encode_to_fit(timeline, merged, out);
	vector_deinit(&merged);
}

static void split(struct timeline *timeline, timeline_sample_vector samples,
		  void (*accept)(void *context, struct store_profile *part), void *context)
{
	struct store_profile part = { 0 };
	size_t half = samples.count / 2;
	struct pprof_size size = half ? encode(timeline, samples, &part.pprof)
				      : encode_to_fit(timeline, samples, &part.pprof);

	if (half && !pprof_size_is_within(size, store_limit)) {
		split(timeline, (timeline_sample_vector){ samples.items, half, 0 }, accept,
		      context);
		split(timeline,
		      (timeline_sample_vector){ samples.items + half, samples.count - half, 0 },
		      accept, context);
		return;
	}
	part.unpacked_size = size.bytes;
	vector_each(sample, &samples)
		part.samples += sample->count;
	accept(context, &part);
	buffer_deinit(&part.pprof);
	/* Pyroscope would take profiles of one series at one time for duplicates. */
	timeline->inputs.items->start += MILLISECOND;
	timeline->inputs.items->end += MILLISECOND;
}

void store_profile_split(struct timeline *timeline, const struct timeline_sample *samples,
			 size_t count, void (*accept)(void *context, struct store_profile *part),
			 void *context)
{
	struct timeline_input *input = timeline->inputs.items;
	uint64_t start = input->start;
	uint64_t end = input->end;
	timeline_sample_vector merged = merge(samples, count);

	split(timeline, merged, accept, context);
	input->start = start;
	input->end = end;
	vector_deinit(&merged);
}
