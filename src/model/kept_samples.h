/* A list of samples with copies of their payloads, to be printed. All zeroes is empty. */
#pragma once

#include "model/profile.h"

struct kept_sample {
	struct sample sample;
	const struct sample_payload *payload; /* NULL if it has none */
};

struct kept_samples {
	VECTOR(struct kept_sample) each;
	struct arena payloads;
};

static inline void kept_samples_deinit(struct kept_samples *samples)
{
	vector_deinit(&samples->each);
	arena_deinit(&samples->payloads);
}

/* `payload` may be NULL. */
static inline void kept_samples_add(struct kept_samples *samples, const struct sample *sample,
				    const struct sample_payload *payload)
{
	vector_push(&samples->each,
		    { *sample, payload ? payload_copy(payload, &samples->payloads) : NULL });
}
