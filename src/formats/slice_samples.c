#include "formats/slice_samples.h"

#include "formats/named_frames.h"

static void take_slice(void *context, const struct slice *slice, const struct trace_event *end)
{
	struct slice_samples *samples = context;
	const char *name = SPAN_SLICES >> slice->kind & 1 ? SPANS_EVENT : CALLS_EVENT;
	struct sample sample = {
		.time = slice->start,
		.count = 1,
		.period = slice->self,
		.thread = slice->thread,
		.stack = slice->stack,
		.cpu = slice->cpu,
		.event = find_event(samples->calls.profile, (struct line){ name, strlen(name) }),
	};

	(void)end;
	samples->sink.accept(samples->sink.context, &sample);
}

static void take_sample(void *context, const struct sample *sample)
{
	struct slice_samples *samples = context;

	samples->sink.accept(samples->sink.context, sample);
}

static void take_event(void *context, const struct trace_event *event)
{
	struct slice_samples *samples = context;

	nesting_add(&samples->calls, event);
	nesting_add(&samples->spans, event);
}

struct sample_sink slice_samples_init(struct slice_samples *samples, struct profile *profile,
				      struct sample_sink sink)
{
	*samples =
		(struct slice_samples){ sink,
					{ profile, CALL_SLICES, take_slice, .context = samples },
					{ profile, SPAN_SLICES, take_slice, .context = samples } };
	return (struct sample_sink){ take_sample, samples, .accept_event = take_event };
}

void slice_samples_finish(struct slice_samples *samples)
{
	nesting_finish(&samples->calls);
	nesting_finish(&samples->spans);
	if (samples->calls.lacks_threads || samples->spans.lacks_threads)
		profile_add_metadata(samples->calls.profile, METADATA_NOTE, "%s", NO_THREADS_NOTE);
	nesting_deinit(&samples->calls);
	nesting_deinit(&samples->spans);
}
