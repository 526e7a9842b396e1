#include "symbols/resymbolize.h"

#include "arch/x86_64/kernel_layout.h"
#include "symbols/files/debuginfod.h"
#include "symbols/files/module_files.h"
#include "symbols/module_symbolizer.h"

struct job {
	struct profile *profile;
	module_id id;
	struct module *module;
	const id_vector *locations;
	struct module_search search;
};

/*
 * The recorder did not know the KASLR slide. Most locations are callers, and so lie in the last
 * byte of a call instruction: the right slide is the one under which that holds for most.
 */
static bool find_kernel_slide(const struct job *job, struct module_symbolizer *kernel)
{
	const struct elf_file *file = symbolizer_file(kernel->symbolizer);
	uint64_t text_start = kernel->bias;
	size_t best = 0;

	for (uint64_t slide = 0; slide < 2 * (KERNEL_IMAGE_END - KERNEL_IMAGE_START);
	     slide += KERNEL_IMAGE_ALIGNMENT) {
		size_t calls = 0;
		uint64_t target;

		vector_each(id, job->locations)
			calls += code_follows_call(
				elf_file_code_at(file, job->profile->locations.items[*id].address +
							       text_start - slide + 1),
				&target);
		if (calls > best) {
			best = calls;
			kernel->bias = text_start - slide;
		}
	}
	return best >= MAX(4, job->locations->count / 5);
}

/* Some of its debug data, such as one .dwo file, may be back. Other parts may have gone since. */
static bool lacked_debug_data(const struct module *module)
{
	return module->symbol_quality == SYMBOLS_DEBUG_INFO && module->problem;
}

static bool says_more(const struct profile *profile, const struct location *location,
		      const symbolized_frames *frames)
{
	if (!frames->count || frames->count != location->frame_count)
		return frames->count > location->frame_count;
	return frames->items[0].line && !profile->source_frames.items[location->first_frame].line;
}

static void improve_locations(const struct job *job, struct module_symbolizer *found,
			      bool is_better)
{
	const struct symbolizer *symbolizer = found->symbolizer;
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) symbolized_frames frames = { 0 };

	if (!module_symbolizer_can_translate(found) ||
	    (found->addressing == ADDRESS_KERNEL_FLOATING && !find_kernel_slide(job, found)))
		return;
	vector_each(id, job->locations) {
		const struct location *location = &job->profile->locations.items[*id];
		struct symbol_query query = symbol_query_for(location);

		if (location->frame_count && !is_better && !lacked_debug_data(job->module))
			continue;
		frames.count = 0;
		module_symbolizer_look_up(found, &query, &arena, &frames);
		if (!is_better && !says_more(job->profile, location, &frames))
			continue;
		/* Whose problem holds, the recorder's or this one, is settled below. */
		query.problem = NULL;
		if (frames.count && (vector_last(&frames).function || !location->frame_count))
			symbol_query_store(&query, &frames, job->profile, *id);
	}
	if (is_better || (symbolizer_quality(symbolizer) == SYMBOLS_DEBUG_INFO &&
			  !symbolizer_problem(symbolizer)))
		job->module->problem =
			strings_intern(&job->profile->strings, symbolizer_problem(symbolizer));
	job->module->symbol_quality =
		MAX(job->module->symbol_quality, (uint32_t)symbolizer_quality(symbolizer));
}

static bool has_unnamed_locations(const struct job *job)
{
	vector_each(id, job->locations) {
		if (!job->profile->locations.items[*id].frame_count)
			return true;
	}
	return false;
}

static void improve_module(const struct job *job)
{
	const struct module *module = job->module;
	bool is_kernel = module_is_kernel_image(module);
	/* A recorder that was killed leaves locations that its symbolizer thread had not reached.
	 */
	bool has_gaps = has_unnamed_locations(job) || lacked_debug_data(module);
	bool was_unreadable = module->addressing == ADDRESS_FILE_OFFSET && module->build_id;

	if ((!is_kernel && module->addressing != ADDRESS_LINKED && !was_unreadable) ||
	    (module->symbol_quality == SYMBOLS_DEBUG_INFO && !has_gaps))
		return;
	if (job->profile->has_fresh_names && !is_kernel && !debuginfod_is_configured())
		return;
	CLEANUP(module_symbolizer_deinit) struct module_symbolizer found;

	module_symbolizer_init(&found, job->profile, job->id, job->search);
	const struct symbolizer *symbolizer = found.symbolizer;
	bool is_better = symbolizer_quality(symbolizer) > module->symbol_quality;

	if (is_better || has_gaps)
		improve_locations(job, &found, is_better);
	if (!module->problem && module->symbol_quality < SYMBOLS_DEBUG_INFO)
		job->module->problem =
			strings_intern(&job->profile->strings, symbolizer_problem(symbolizer));
}

void resymbolize(struct profile *profile, struct debug_search search, const char *vmlinux)
{
	AUTO_FREE id_vector *by_module = NEW_ARRAY(id_vector, profile->modules.count);

	for (location_id id = 1; id < profile->locations.count; id++)
		vector_push(&by_module[profile->locations.items[id].module], id);
	for (module_id id = 0; id < profile->modules.count; id++) {
		struct job job = { profile,
				   id,
				   &profile->modules.items[id],
				   &by_module[id],
				   { search, .vmlinux = vmlinux } };

		if (by_module[id].count)
			improve_module(&job);
		vector_deinit(&by_module[id]);
	}
}
