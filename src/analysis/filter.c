#include "analysis/filter.h"

#include "base/parse.h"
#include "base/text.h"
#include "model/not_sampled.h"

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

static bool allows_symbol(const text_vector *symbols, const struct frame_cache *cache,
			  const struct frame *frame)
{
	vector_each(wanted, symbols) {
		if (frame_is_meant(cache, frame, *wanted))
			return true;
	}
	return !symbols->count;
}

static bool allows_library(const text_vector *libraries, const char *display_name, const char *path)
{
	vector_each(wanted, libraries) {
		if (!strcmp(*wanted, display_name) || path_ends_with(path, *wanted))
			return true;
	}
	return !libraries->count;
}

/* Time that was not sampled may be either's. */
static bool is_hidden(const struct hidden_parts *hides, const struct profile *profile,
		      const struct module *module)
{
	if (module->kind == MODULE_KERNEL)
		return hides->hides_kernel;
	return hides->hides_user && !module_is_not_sampled(profile, module);
}

bool filter_accepts_task(const struct filter *filter, const struct profile *profile, thread_id id,
			 uint32_t cpu)
{
	const struct thread *thread = &profile->threads.items[id];

	return (!filter->hides.hides_idle || thread->tid) &&
	       allows_id(&filter->pids, (uint32_t)thread->pid) &&
	       allows_id(&filter->tids, (uint32_t)thread->tid) &&
	       (cpu == CPU_ANY || allows_id(&filter->cpus, cpu)) &&
	       allows_text(&filter->thread_names, profile_text(profile, thread->name));
}

bool filter_accepts_sample(const struct filter *filter, const struct profile *profile,
			   const struct sample *sample)
{
	uint64_t elapsed = sample->time - MIN(sample->time, profile->start_time);

	if ((filter->hides.hides_user || filter->hides.hides_kernel) &&
	    is_hidden(&filter->hides, profile,
		      profile_module_of(profile, profile->stacks.items[sample->stack].location)))
		return false;
	return (sample->holds_interpreter_lock || !filter->needs_interpreter_lock) &&
	       filter_accepts_task(filter, profile, sample->thread, sample->cpu) &&
	       elapsed >= filter->from && (!filter->until || elapsed < filter->until);
}

bool filter_cannot_place(const struct filter *filter, const struct profile *profile,
			 const struct sample *rejected)
{
	if (!sample_is_not_sampled(profile, rejected))
		return false;
	const struct thread *thread = &profile->threads.items[rejected->thread];
	struct filter known = *filter;

	known.cpus.count = 0;
	known.pids.count = thread->pid < 0 ? 0 : known.pids.count;
	known.tids.count = thread->tid < 0 ? 0 : known.tids.count;
	return filter_accepts_sample(&known, profile, rejected);
}

bool filter_accepts_frame(const struct filter *filter, const struct frame_cache *cache,
			  const struct frame *frame)
{
	const struct module *module = &cache->profile->modules.items[frame->module];
	const char *path = profile_text(cache->profile, module->path);

	return !is_hidden(&filter->hides, cache->profile, module) &&
	       allows_library(&filter->libraries, frame_text(cache, frame->library), path) &&
	       allows_symbol(&filter->symbols, cache, frame);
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
