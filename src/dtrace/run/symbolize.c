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
	struct d_symbolizer *names = NEW(struct d_symbolizer);

	names->profile = profile;
	names->writes_json = writes_json;
	return names;
}

void d_symbolizer_destroy(struct d_symbolizer *names)
{
	if (!names)
		return;
	kernel_symbolizer_destroy(names->kernel);
	map_deinit(&names->texts);
	arena_deinit(&names->arena);
	buffer_deinit(&names->text);
	free(names);
}

struct collection {
	struct d_symbolizer *names;
	root_lister list_roots;
	void *context;
};

static void list_all_roots(void *context, const struct id_visitor *visitor)
{
	const struct collection *collection = context;
	struct d_symbolizer *names = collection->names;

	collection->list_roots(collection->context, visitor);
	kernel_symbolizer_visit_ids(names->kernel, visitor);
	map_deinit(&names->texts);
	arena_deinit(&names->arena);
	names->texts_size = 0;
}

void d_symbolizer_collect(struct d_symbolizer *names, root_lister list_roots, void *context)
{
	collector_step(&names->collector, names->profile, names->texts_size, list_all_roots,
		       &(struct collection){ names, list_roots, context });
}

/* JSON has escapes of its own. A newline would end a frame. */
static void append_name(struct d_symbolizer *names, const char *name)
{
	if (names->writes_json && !strchr(name, '\n'))
		buffer_append_text(&names->text, name);
	else
		text_append_printable(&names->text, name);
}

static void append_module(struct d_symbolizer *names, const struct module *module)
{
	const char *name = text_base_name(profile_text(names->profile, module->path));

	if (module->kind == MODULE_SCRIPT || module->kind == MODULE_JIT) {
		buffer_append_text(&names->text, module->language ? module->language : "jit");
	} else if (text_starts_with(name, "[kernel")) {
		buffer_append_text(&names->text, "vmlinux");
	} else {
		AUTO_FREE char *bare =
			*name == '[' ? string_format("%.*s", (int)strcspn(name + 1, "]"), name + 1)
				     : NULL;

		append_name(names, bare ? bare : name);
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
static void append_location(struct d_symbolizer *names, location_id id, uint64_t address,
			    enum d_form form, bool is_caller)
{
	const struct profile *profile = names->profile;
	const struct module *module = profile_module_of(profile, id);
	const struct location *location = &profile->locations.items[id];
	const char *function = profile_function_at(profile, id);
	bool has_offsets = module->kind == MODULE_NATIVE || module->kind == MODULE_KERNEL;
	bool shows_offset = has_offsets && form != D_FORM_FUNCTION;

	if (module->kind == MODULE_UNKNOWN || (module->kind == MODULE_KERNEL && !*function)) {
		buffer_format(&names->text, "0x%" PRIx64, address);
		return;
	}
	append_module(names, module);
	if (form == D_FORM_MODULE)
		return;
	buffer_append_byte(&names->text, '`');
	append_name(names, *function || has_offsets ? function : "[unknown]");
	if (module->kind == MODULE_SCRIPT) {
		buffer_append_text(&names->text, " (");
		append_name(names, script_name(profile, location));
		buffer_append_byte(&names->text, ')');
	} else if (has_offsets && !*function) {
		buffer_format(&names->text, "0x%" PRIx64,
			      location->address - location->function_offset);
	}
	if (shows_offset && location->function_offset + is_caller)
		buffer_format(&names->text, "+0x%x", location->function_offset + is_caller);
}

/* Moves the text that has been put together into the cache, under `key`. */
static const char *keep(struct d_symbolizer *names, uint64_t key)
{
	char *text = arena_copy_text(&names->arena, buffer_text(&names->text), names->text.size);

	names->texts_size += names->text.size + sizeof(struct map_entry);
	names->text.size = 0;
	map_put(&names->texts, key, text);
	return text;
}

static location_id locate_in_kernel(struct d_symbolizer *names, uint64_t address)
{
	if (address < USER_ADDRESS_END)
		return 0;
	if (!names->kernel)
		names->kernel = kernel_symbolizer_create(names->profile);
	return kernel_symbolizer_locate(names->kernel, address);
}

const char *d_name_kernel_stack(struct d_symbolizer *names, const uint64_t *frames, size_t count)
{
	uint64_t key = hash_bytes(frames, count * sizeof(*frames));
	const char *known = map_get(&names->texts, key);

	for (size_t i = 0; !known && i < count && frames[i]; i++) {
		location_id id = locate_in_kernel(names, frames[i] - (i > 0));

		/* How many of the tracing machinery's frames there are depends on the kernel's
		 * build. */
		if (!names->text.size &&
		    TEXT_STARTS_WITH_ANY(profile_function_at(names->profile, id), "bpf_prog_",
					 "bpf_trampoline", "trace_call_bpf", "perf_trace_",
					 "bpf_trace_run", "__bpf_trace_", "__traceiter_"))
			continue;
		append_location(names, id, frames[i], D_FORM_FRAMES, i > 0);
		buffer_append_byte(&names->text, '\n');
	}
	return known ? known : keep(names, key);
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

const char *d_name_user_stack(struct d_symbolizer *names, struct d_user_stack stack,
			      const struct d_type *type)
{
	const struct profile *profile = names->profile;
	uint64_t key =
		hash_mix(hash_mix(0, (uintptr_t)type), (uint64_t)stack.id << 1 | stack.is_cut);
	const char *known = map_get(&names->texts, key);
	CLEANUP(free_pointer_at) id_vector locations = { 0 };

	if (!stack.was_taken)
		return type->form == D_FORM_FRAMES ? "[lost]\n" : "[lost]";
	if (known)
		return known;
	list_shown(profile, stack.id, &locations);
	if (type->form != D_FORM_FRAMES) {
		append_location(names, locations.count > 1 ? locations.items[1] : 0, 0, type->form,
				true);
		return keep(names, key);
	}
	size_t count = type->count ? MIN(type->count, locations.count) : locations.count;

	for (size_t i = 0; i < count; i++) {
		append_location(names, locations.items[i], 0, D_FORM_FRAMES,
				i || locations.items[0] !=
						profile->stacks.items[stack.id].location);
		buffer_append_byte(&names->text, '\n');
	}
	if (stack.is_cut && (!type->count || count < type->count))
		buffer_append_text(&names->text, "[cut]\n");
	return keep(names, key);
}

const char *d_name_user_address(struct d_symbolizer *names, uint64_t address, location_id location,
				enum d_form form)
{
	uint64_t key = hash_mix(hash_mix(hash_mix(0, form), address), location);
	const char *known = map_get(&names->texts, key);

	if (known)
		return known;
	append_location(names, location, address, form, false);
	return keep(names, key);
}

const char *d_name_kernel_address(struct d_symbolizer *names, uint64_t address, enum d_form form)
{
	return d_name_user_address(names, address, locate_in_kernel(names, address), form);
}
