/* Reads folded stacks, and writes the profile that a scrape of them gets as `fitted`, and those
 * that are pushed as `part-N`. */
#include <stdio.h>

#include "base/clock.h"
#include "watch/store_profile.h"

static void save(const char *path, const struct buffer *pprof)
{
	FILE *file = fopen(path, "we");

	if (!file || fwrite(pprof->data, pprof->size, 1, file) != 1 || fclose(file))
		abort();
}

static void save_part(void *context, struct store_profile *part)
{
	unsigned *count = context;
	AUTO_FREE char *path = string_format("part-%u", (*count)++);

	save(path, &part->pprof);
}

static void add_line(struct timeline *timeline, char *line)
{
	char *frames = strsep(&line, " ");
	uint64_t count = strtoull(line, NULL, 10);
	uint32_t stack = 0;

	for (const char *name; (name = strsep(&frames, ";"));)
		stack = timeline_add_pseudo_frame(timeline, stack, name);
	vector_push(&timeline->samples,
		    { .stack = stack, .count = count, .period = count * MILLISECOND });
}

int main(void)
{
	CLEANUP(timeline_deinit) struct timeline timeline;
	AUTO_FREE char *line = NULL;
	LOCAL_BUFFER(fitted);
	unsigned parts = 0;

	timeline_init(&timeline);
	timeline_intern_measure(&timeline,
				(struct measure){ timeline_intern(&timeline, "cpu"), MEASURE_EVENT,
						  timeline_intern(&timeline, "ns"),
						  .is_counted = true });
	vector_push(&timeline.inputs, { .end = SECOND, .clock_offset = (int64_t)date_of(0) });
	vector_push(&timeline.threads, { 0 });
	vector_push(&timeline.lanes, { 0 });
	for (size_t size = 0; getline(&line, &size, stdin) > 0;)
		add_line(&timeline, line);
	store_profile_fit(&timeline, timeline.samples.items, timeline.samples.count, &fitted);
	save("fitted", &fitted);
	store_profile_split(&timeline, timeline.samples.items, timeline.samples.count, save_part,
			    &parts);
	return 0;
}
