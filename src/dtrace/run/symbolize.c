#include "dtrace/run/symbolize.h"

#include <inttypes.h>

#include "arch/x86_64/kernel_layout.h"
#include "base/text.h"
#include "model/roles.h"
#include "symbols/kernel/kernel_symbolizer.h"

struct d_symbolizer {
	struct profile *profile;
	struct kernel_symbolizer *kernel;
	struct collector collector;
	struct map texts; /* by a hash of the addresses or ids that each was made from */
	struct arena arena;
	size_t texts_size;
	struct buffer text;
	bool writes_json;
};

struct d_symbolizer *d_symbolizer_create(struct profile *profile, bool writes_json)
{
	struct d_symbolizer *symbolizer = NEW(struct d_symbolizer);

	symbolizer->profile = profile;
	symbolizer->writes_json = writes_json;
	return symbolizer;
}

void d_symbolizer_destroy(struct d_symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	kernel_symbolizer_destroy(symbolizer->kernel);
	map_deinit(&symbolizer->texts);
	arena_deinit(&symbolizer->arena);
	buffer_deinit(&symbolizer->text);
	free(symbolizer);
}

struct collection {
	struct d_symbolizer *symbolizer;
	root_lister list_roots;
	void *context;
};

static void list_all_roots(void *context, const struct id_visitor *visitor)
{
	const struct collection *collection = context;
	struct d_symbolizer *symbolizer = collection->symbolizer;

	collection->list_roots(collection->context, visitor);
	kernel_symbolizer_visit_ids(symbolizer->kernel, visitor);
	map_deinit(&symbolizer->texts);
	arena_deinit(&symbolizer->arena);
	symbolizer->texts_size = 0;
}

void d_symbolizer_collect(struct d_symbolizer *symbolizer, root_lister list_roots, void *context)
{
	collector_step(&symbolizer->collector, symbolizer->profile, symbolizer->texts_size,
		       list_all_roots, &(struct collection){ symbolizer, list_roots, context });
}

/* JSON has escapes of its own. A newline would end a frame. */
static void append_name(struct d_symbolizer *symbolizer, const char *name)
{
	if (symbolizer->writes_json && !strchr(name, '\n'))
		buffer_append_text(&symbolizer->text, name);
	else
		text_append_printable(&symbolizer->text, name);
}

static void append_module(struct d_symbolizer *symbolizer, const struct module *module)
{
	const char *name = text_base_name(profile_text(symbolizer->profile, module->path));

	if (module->kind == MODULE_SCRIPT || module->kind == MODULE_JIT) {
		buffer_append_text(&symbolizer->text, module->language ? module->language : "jit");
	} else if (text_starts_with(name, "[kernel")) {
		buffer_append_text(&symbolizer->text, "vmlinux");
	} else {
		AUTO_FREE char *bare =
			*name == '[' ? string_format("%.*s", (int)strcspn(name + 1, "]"), name + 1)
				     : NULL;

		append_name(symbolizer, bare ? bare : name);
	}
}

/* Its path within its package, if that is known. */
static const char *script_name(const struct profile *profile, const struct location *location)
{
	string_id path =
		location->frame_count
			? profile->source_frames.items[location->first_frame].declaration.file
			: 0;

	return path ? profile_text(profile, path)
		    : text_base_name(
			      profile_text(profile, profile->modules.items[location->module].path));
}

/* A caller's location lies just before its return address, which is what DTrace shows. */
static void append_location(struct d_symbolizer *symbolizer, location_id id, uint64_t address,
			    enum d_form form, bool is_caller)
{
	const struct profile *profile = symbolizer->profile;
	const struct module *module = profile_module_of(profile, id);
	const struct location *location = &profile->locations.items[id];
	const char *function = profile_function_at(profile, id);
	bool has_offsets = module->kind == MODULE_NATIVE || module->kind == MODULE_KERNEL;
	bool shows_offset = has_offsets && form != D_FORM_FUNCTION;

	if (module->kind == MODULE_UNKNOWN || (module->kind == MODULE_KERNEL && !*function)) {
		buffer_format(&symbolizer->text, "0x%" PRIx64, address);
		return;
	}
	append_module(symbolizer, module);
	if (form == D_FORM_MODULE)
		return;
	buffer_append_byte(&symbolizer->text, '`');
	append_name(symbolizer, *function || has_offsets ? function : "[unknown]");
	if (module->kind == MODULE_SCRIPT) {
		buffer_append_text(&symbolizer->text, " (");
		append_name(symbolizer, script_name(profile, location));
		buffer_append_byte(&symbolizer->text, ')');
	} else if (has_offsets && !*function) {
		buffer_format(&symbolizer->text, "0x%" PRIx64,
			      location->address - location->function_offset);
	}
	if (shows_offset && location->function_offset + is_caller)
		buffer_format(&symbolizer->text, "+0x%x", location->function_offset + is_caller);
}

/* Moves the text that has been put together into the cache, under `key`. */
static const char *keep(struct d_symbolizer *symbolizer, uint64_t key)
{
	char *text = arena_copy_text(&symbolizer->arena, buffer_text(&symbolizer->text),
				     symbolizer->text.size);

	symbolizer->texts_size += symbolizer->text.size + sizeof(struct map_entry);
	symbolizer->text.size = 0;
	map_put(&symbolizer->texts, key, text);
	return text;
}

static location_id locate_in_kernel(struct d_symbolizer *symbolizer, uint64_t address)
{
	if (address < USER_ADDRESS_END)
		return 0;
	if (!symbolizer->kernel)
		symbolizer->kernel = kernel_symbolizer_create(symbolizer->profile);
	return kernel_symbolizer_locate(symbolizer->kernel, address);
}

const char *d_name_kernel_stack(struct d_symbolizer *symbolizer, const uint64_t *frames,
				size_t count)
{
	uint64_t key = hash_bytes(frames, count * sizeof(*frames));
	const char *known = map_get(&symbolizer->texts, key);

	for (size_t i = 0; !known && i < count && frames[i]; i++) {
		location_id id = locate_in_kernel(symbolizer, frames[i] - (i > 0));

		/* How many of the tracing machinery's frames there are depends on the kernel's
		 * build. */
		if (!symbolizer->text.size &&
		    TEXT_STARTS_WITH_ANY(profile_function_at(symbolizer->profile, id), "bpf_prog_",
					 "bpf_trampoline", "trace_call_bpf", "perf_trace_",
					 "bpf_trace_run", "__bpf_trace_", "__traceiter_"))
			continue;
		append_location(symbolizer, id, frames[i], D_FORM_FRAMES, i > 0);
		buffer_append_byte(&symbolizer->text, '\n');
	}
	return known ? known : keep(symbolizer, key);
}

static void list_shown(const struct profile *profile, stack_id stack, id_vector *locations)
{
	bool is_scripted = false;

	for (stack_id id = stack; id; id = profile->stacks.items[id].caller)
		is_scripted |=
			profile_module_of(profile, profile->stacks.items[id].location)->kind ==
			MODULE_SCRIPT;
	for (stack_id id = stack; id; id = profile->stacks.items[id].caller) {
		if (!is_scripted || !role_of_location(profile, profile->stacks.items[id].location)
					     .is_interpreter_internal)
			vector_push(locations, profile->stacks.items[id].location);
	}
}

const char *d_name_user_stack(struct d_symbolizer *symbolizer, struct d_user_stack stack,
			      const struct d_type *type)
{
	const struct profile *profile = symbolizer->profile;
	uint64_t key =
		hash_mix(hash_mix(0, (uintptr_t)type), (uint64_t)stack.id << 1 | stack.is_cut);
	const char *known = map_get(&symbolizer->texts, key);
	CLEANUP(free_pointer_at) id_vector locations = { 0 };

	if (!stack.was_taken)
		return type->form == D_FORM_FRAMES ? "[lost]\n" : "[lost]";
	if (known)
		return known;
	list_shown(profile, stack.id, &locations);
	if (type->form != D_FORM_FRAMES) {
		append_location(symbolizer, locations.count > 1 ? locations.items[1] : 0, 0,
				type->form, true);
		return keep(symbolizer, key);
	}
	size_t count = type->count ? MIN(type->count, locations.count) : locations.count;

	for (size_t i = 0; i < count; i++) {
		append_location(symbolizer, locations.items[i], 0, D_FORM_FRAMES,
				i || locations.items[0] !=
						profile->stacks.items[stack.id].location);
		buffer_append_byte(&symbolizer->text, '\n');
	}
	if (stack.is_cut && (!type->count || count < type->count))
		buffer_append_text(&symbolizer->text, "[cut]\n");
	return keep(symbolizer, key);
}

const char *d_name_user_address(struct d_symbolizer *symbolizer, uint64_t address,
				location_id location, enum d_form form)
{
	uint64_t key = hash_mix(hash_mix(hash_mix(0, form), address), location);
	const char *known = map_get(&symbolizer->texts, key);

	if (known)
		return known;
	append_location(symbolizer, location, address, form, false);
	return keep(symbolizer, key);
}

const char *d_name_kernel_address(struct d_symbolizer *symbolizer, uint64_t address,
				  enum d_form form)
{
	return d_name_user_address(symbolizer, address, locate_in_kernel(symbolizer, address),
				   form);
}
