/* A timeline as a pprof profile in memory. It holds only the frames and strings that it uses. */
#pragma once

#include "base/buffer.h"
#include "model/timeline/timeline.h"

enum pprof_labels {
	PPROF_NO_LABELS,
	PPROF_THREAD_NAMES,
	PPROF_THREAD_IDS, /* and names */
};

struct pprof_size {
	size_t samples;
	size_t bytes; /* before it was compressed */
};

struct pprof_style {
	uint32_t measure;
	enum pprof_labels labels;
	size_t most_frames;	 /* the innermost of each stack; 0 for all */
	struct pprof_size limit; /* zeroes for none */
};

static inline bool pprof_size_is_within(struct pprof_size size, struct pprof_size limit)
{
	return size.samples <= limit.samples && size.bytes <= limit.bytes;
}

/* Appends the gzipped profile and returns its size. One over the limit is not appended. */
struct pprof_size pprof_encode(const struct timeline *timeline, struct pprof_style style,
			       struct buffer *out);
