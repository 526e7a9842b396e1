#include "symbols/module_symbolizer.h"

#include "base/file.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/files/module_files.h"

void module_symbolizer_init_file(struct module_symbolizer *module, struct elf_file *binary,
				 const char *path, const char *build_id, struct debug_search search)
{
	*module = (struct module_symbolizer){ symbolizer_create(binary, path, build_id, search),
					      ADDRESS_LINKED, .container_root = -1 };
}

void module_symbolizer_init(struct module_symbolizer *module, const struct profile *profile,
			    module_id id, struct module_search search)
{
	const struct module *recorded = &profile->modules.items[id];
	struct elf_file *binary = module_file_open(profile, recorded, search.debug, search.vmlinux);

	*module = NO_MODULE_SYMBOLIZER;
	module->addressing = recorded->addressing;
	if (!binary && search.tries_running && recorded->addressing == ADDRESS_LINKED)
		binary = module_file_open_running(profile, recorded, &module->container_root);
	if (!binary && search.needs_code)
		return;
	if (module->container_root >= 0 && search.debug.root == OWN_ROOT)
		search.debug.root = module->container_root;
	module->symbolizer = symbolizer_create(binary, profile_text(profile, recorded->path),
					       binary ? binary->build_id
						      : profile_text(profile, recorded->build_id),
					       search.debug);
	if (module_is_kernel_image(recorded) && symbolizer_file(module->symbolizer))
		module->bias = symbol_address(symbolizer_file(module->symbolizer), "_text");
}

void module_symbolizer_deinit(struct module_symbolizer *module)
{
	symbolizer_destroy(TAKE(module->symbolizer));
	file_close(&module->container_root);
}

bool module_symbolizer_can_translate(const struct module_symbolizer *module)
{
	const struct elf_file *file =
		module->symbolizer ? symbolizer_file(module->symbolizer) : NULL;

	if (!file)
		return false;
	/* Only the binary itself has its code at these offsets; a debug file has none. */
	if (module->addressing == ADDRESS_FILE_OFFSET)
		return elf_file_section(file, ".text");
	return module->addressing == ADDRESS_LINKED || module->bias;
}

void module_symbolizer_look_up(struct module_symbolizer *module, struct symbol_query *query,
			       struct arena *arena, symbolized_frames *frames)
{
	uint64_t bias = module->bias;

	/* Each segment has a bias of its own. */
	if (module->addressing == ADDRESS_FILE_OFFSET &&
	    !elf_file_code_bias(symbolizer_file(module->symbolizer), query->address, 1, &bias))
		return;
	uint64_t function_start = query->function_start + bias;

	query->first_frame = frames->count;
	symbolize_address(module->symbolizer, query->address + bias, &function_start, arena,
			  frames);
	query->function_start = function_start - bias;
	query->frame_count = frames->count - query->first_frame;
	query->quality = symbolizer_quality(module->symbolizer);
	query->problem = symbolizer_problem(module->symbolizer);
}

void symbol_query_store(const struct symbol_query *query, const symbolized_frames *frames,
			struct profile *profile, location_id id)
{
	struct module *module = &profile->modules.items[profile->locations.items[id].module];

	module->symbol_quality = MAX(module->symbol_quality, (uint32_t)query->quality);
	if (query->problem && !module->problem)
		module->problem = strings_intern(&profile->strings, query->problem);
	if (query->frame_count)
		location_set_frames(profile, id, query->function_start,
				    vector_from(frames, query->first_frame), query->frame_count);
}
