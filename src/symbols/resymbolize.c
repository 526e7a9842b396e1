#include "symbols/resymbolize.h"

#include "arch/x86_64/kernel_layout.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/files/debuginfod.h"
#include "symbols/files/module_files.h"
#include "symbols/symbolizer.h"

struct job {
	struct profile *profile;
	struct module *module;
	const id_vector *locations;
	struct debug_search search;
};

/*
 * The recorder did not know where the kernel started. Most locations are callers, and so lie in
 * the last byte of a call: the right alignment is the one under which that holds for most.
 */
static bool settle_kernel(const struct job *job, const struct elf_file *file, uint64_t *shift)
{
	uint64_t text_start = *shift;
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
			*shift = text_start - slide;
		}
	}
	return best >= MAX(4, job->locations->count / 5);
}

/* What to add to the module's addresses to get those of the file. */
static bool find_shift(const struct job *job, const struct elf_file *file, uint64_t *shift)
{
	*shift = 0;
	if (job->module->addressing == ADDRESS_LINKED)
		return true;
	/* Only the binary itself has its code at these offsets; a debug file has none. */
	if (job->module->addressing == ADDRESS_FILE_OFFSET)
		return elf_file_section(file, ".text");
	*shift = symbol_address(file, "_text");
	return *shift &&
	       (job->module->addressing == ADDRESS_KERNEL_TEXT || settle_kernel(job, file, shift));
}

/* Some of it, such as one .dwo file, may be back. Other parts may have gone since. */
static bool lacked_debug_data(const struct module *module)
{
	return module->symbol_quality == SYMBOLS_DEBUG_INFO && module->problem;
}

static bool says_more(const struct profile *profile, const struct location *location,
		      const symbolized_frames *names)
{
	if (!names->count || names->count != location->frame_count)
		return names->count > location->frame_count;
	return names->items[0].line && !profile->source_frames.items[location->first_frame].line;
}

static void rename_locations(const struct job *job, struct symbolizer *symbolizer, bool is_better)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) symbolized_frames names = { 0 };
	uint64_t shift;

	if (!find_shift(job, symbolizer_file(symbolizer), &shift))
		return;
	vector_each(id, job->locations) {
		const struct location *location = &job->profile->locations.items[*id];

		if (location->frame_count && !is_better && !lacked_debug_data(job->module))
			continue;
		/* Each segment has its own. */
		if (job->module->addressing == ADDRESS_FILE_OFFSET &&
		    !elf_file_code_shift(symbolizer_file(symbolizer), location->address, 1, &shift))
			continue;
		uint64_t function_start = location->address - location->function_offset + shift;

		names.count = 0;
		symbolize_address(symbolizer, location->address + shift, &function_start, &arena,
				  &names);
		if (!is_better && !says_more(job->profile, location, &names))
			continue;
		if (names.count && (vector_last(&names).function || !location->frame_count))
			location_set_frames(job->profile, *id, function_start - shift, names.items,
					    names.count);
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

static void improve_module(const struct job *job, const char *vmlinux)
{
	const struct module *module = job->module;
	bool is_kernel = module_is_kernel_image(module);
	/* A recorder that was killed leaves locations that its names thread had not reached. */
	bool has_gaps = has_unnamed_locations(job) || lacked_debug_data(module);
	bool was_unreadable = module->addressing == ADDRESS_FILE_OFFSET && module->build_id;

	if ((!is_kernel && module->addressing != ADDRESS_LINKED && !was_unreadable) ||
	    (module->symbol_quality == SYMBOLS_DEBUG_INFO && !has_gaps))
		return;
	if (job->profile->has_fresh_names && !is_kernel && !debuginfod_is_configured())
		return;
	struct symbolizer *symbolizer =
		symbolizer_create(module_file_open(job->profile, module, job->search, vmlinux),
				  profile_text(job->profile, module->path),
				  profile_text(job->profile, module->build_id), job->search);
	bool is_better = symbolizer_quality(symbolizer) > module->symbol_quality;

	if (symbolizer_file(symbolizer) && (is_better || has_gaps))
		rename_locations(job, symbolizer, is_better);
	if (!module->problem && module->symbol_quality < SYMBOLS_DEBUG_INFO)
		job->module->problem =
			strings_intern(&job->profile->strings, symbolizer_problem(symbolizer));
	symbolizer_destroy(symbolizer);
}

void resymbolize(struct profile *profile, struct debug_search search, const char *vmlinux)
{
	AUTO_FREE id_vector *by_module = NEW_ARRAY(id_vector, profile->modules.count);

	for (location_id id = 1; id < profile->locations.count; id++)
		vector_push(&by_module[profile->locations.items[id].module], id);
	for (module_id id = 0; id < profile->modules.count; id++) {
		struct job job = { profile, &profile->modules.items[id], &by_module[id], search };

		if (by_module[id].count)
			improve_module(&job, vmlinux);
		vector_deinit(&by_module[id]);
	}
}
