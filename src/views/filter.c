#include "views/filter.h"

#include "base/parse.h"
#include "base/text.h"

void filter_deinit(struct filter *filter)
{
	vector_deinit(&filter->pids);
	vector_deinit(&filter->tids);
	vector_deinit(&filter->cpus);
	vector_deinit(&filter->thread_names);
	vector_deinit(&filter->libraries);
	vector_deinit(&filter->symbols);
	arena_deinit(&filter->texts);
}

static bool allows_id(const id_vector *ids, uint32_t id)
{
	return !ids->count || id_list_contains(ids, id);
}

static bool allows_text(const text_vector *texts, const char *text)
{
	vector_each(wanted, texts) {
		if (!strcmp(*wanted, text))
			return true;
	}
	return !texts->count;
}

/* A C++ function may be given without its parameters. */
static bool allows_symbol(const text_vector *symbols, const char *name)
{
	vector_each(wanted, symbols) {
		if (text_starts_with(name, *wanted) && name[strlen(*wanted)] == '(')
			return true;
	}
	return allows_text(symbols, name);
}

bool filter_accepts_sample(const struct filter *filter, const struct profile *profile,
			   const struct sample *sample)
{
	const struct thread *thread = &profile->threads.items[sample->thread];
	uint64_t elapsed = sample->time - MIN(sample->time, profile->start_time);

	return allows_id(&filter->pids, (uint32_t)thread->pid) &&
	       allows_id(&filter->tids, (uint32_t)thread->tid) &&
	       allows_id(&filter->cpus, sample->cpu) &&
	       allows_text(&filter->thread_names, profile_text(profile, thread->name)) &&
	       elapsed >= filter->from && (!filter->until || elapsed < filter->until);
}

bool filter_accepts_frame(const struct filter *filter, const struct frame_cache *cache,
			  const struct frame *frame)
{
	const char *path =
		profile_text(cache->profile, cache->profile->modules.items[frame->module].path);

	return (allows_text(&filter->libraries, frame_text(cache, frame->library)) ||
		allows_text(&filter->libraries, path)) &&
	       allows_symbol(&filter->symbols, frame_text(cache, frame->name));
}

bool filter_accepts_any_frame(const struct filter *filter, const struct frame_cache *cache,
			      const frame_vector *frames)
{
	vector_each(frame, frames) {
		if (filter_accepts_frame(filter, cache, frame))
			return true;
	}
	return false;
}
