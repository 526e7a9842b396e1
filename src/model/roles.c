#include "model/roles.h"

#include "base/text.h"
#include "model/language.h"

#define KEY_SIZE offsetof(struct function_role, role)

void roles_destroy(struct role_table *roles)
{
	if (roles)
		intern_table_deinit(&roles->functions);
	free(roles);
}

static struct function_role key_of_frame(const struct profile *profile, location_id id,
					 uint32_t index)
{
	const struct location *location = &profile->locations.items[id];
	struct function_role key = {
		.module = location->module,
		.is_inlined = index + 1 < location->frame_count,
		.is_in_interpreter = profile_module_of(profile, id)->is_interpreter,
	};

	if (index < location->frame_count) {
		const struct source_frame *frame =
			&profile->source_frames.items[location->first_frame + index];

		key.function = frame->function;
		/* The file of a line may be that of a library's macro. */
		key.file = frame->declaration.file ? frame->declaration.file : frame->file;
	}
	return key;
}

static struct frame_role classify_function(const struct profile *profile,
					   const struct function_role *key)
{
	const struct module *module = &profile->modules.items[key->module];
	const char *path = profile_text(profile, module->path);
	const struct frame_description frame = {
		.kind = module->kind,
		.module_name = text_base_name(path),
		.module_path = path,
		.function = profile_text(profile, key->function),
		.file = profile_text(profile, key->file),
		.is_inlined = key->is_inlined,
		.is_in_interpreter = key->is_in_interpreter,
	};
	struct frame_role role = native_role(&frame);
	const struct language *language;

	for (size_t i = 0; (language = language_at(i)); i++) {
		if (language->refine_role)
			language->refine_role(&frame, &role);
	}
	return role;
}

struct frame_role role_of_frame(const struct profile *profile, location_id id, uint32_t index)
{
	struct role_table *roles = profile->roles;
	struct function_role key = key_of_frame(profile, id, index);
	size_t known = roles->functions.count;
	uint32_t row = intern_table_add(&roles->functions, &key, KEY_SIZE);

	if (row >= known)
		roles->functions.items[row].role = classify_function(profile, &key);
	return roles->functions.items[row].role;
}

struct frame_role role_of_location(const struct profile *profile, location_id id)
{
	return role_of_frame(profile, id, MAX(profile->locations.items[id].frame_count, 1) - 1);
}

void roles_store(struct profile *profile, struct function_role entry)
{
	entry.is_in_interpreter = profile->modules.items[entry.module].is_interpreter;
	intern_table_add(&profile->roles->functions, &entry, KEY_SIZE);
}

void roles_copy(struct profile *profile, location_id to, const struct profile *source,
		location_id from)
{
	struct role_table *known = source->roles;

	intern_table_update_index(&known->functions, KEY_SIZE);
	for (uint32_t i = 0; i < source->locations.items[from].frame_count; i++) {
		struct function_role key = key_of_frame(source, from, i);
		uint32_t row = intern_table_find(&known->functions, &key, KEY_SIZE);

		if (row == known->functions.count)
			continue;
		struct function_role entry = key_of_frame(profile, to, i);

		entry.is_in_interpreter = key.is_in_interpreter;
		entry.role = known->functions.items[row].role;
		intern_table_add(&profile->roles->functions, &entry, KEY_SIZE);
	}
}

bool *roles_find_scripted_stacks(const struct profile *profile)
{
	bool has_interpreter = false;

	vector_each(module, &profile->modules)
		has_interpreter |= module->is_interpreter;
	bool *is_scripted = has_interpreter ? NEW_ARRAY(bool, profile->stacks.count) : NULL;

	for (stack_id id = 1; is_scripted && id < profile->stacks.count; id++) {
		const struct stack *stack = &profile->stacks.items[id];

		is_scripted[id] =
			is_scripted[stack->caller] ||
			profile_module_of(profile, stack->location)->kind == MODULE_SCRIPT;
	}
	return is_scripted;
}
