#include "recording/role_block.h"

#include "recording/format.h"

void role_block_classify_new_frames(const struct profile *profile)
{
	vector_each(id, &profile->newly_named) {
		for (uint32_t i = 0; i < profile->locations.items[*id].frame_count; i++)
			role_of_frame(profile, *id, i);
	}
}

/* A reader takes a row to hold for the module as the recording has last described it. */
static bool is_worth_writing(const struct profile *profile, const struct function_role *row)
{
	return row->role.origin != ORIGIN_UNKNOWN &&
	       row->is_in_interpreter == profile->modules.items[row->module].is_interpreter;
}

void role_block_write(const struct profile *profile, size_t *next, struct buffer *block,
		      size_t size)
{
	while (*next < profile->roles->functions.count && block->size < size) {
		const struct function_role *row = &profile->roles->functions.items[(*next)++];

		if (!is_worth_writing(profile, row))
			continue;
		buffer_append_uleb(block, row->module);
		buffer_append_uleb(block, row->function);
		buffer_append_uleb(block, row->file);
		buffer_append_uleb(
			block, (row->is_inlined ? ROLE_OF_INLINED : 0) |
				       (row->role.is_interpreter_internal ? ROLE_IS_INTERNAL : 0));
		buffer_append_uleb(block, row->role.origin);
		buffer_append_uleb(block, row->role.awaits);
	}
}

void role_block_read(struct profile *profile, struct cursor *block)
{
	while (block->left) {
		uint64_t module = cursor_uleb(block);
		uint64_t function = cursor_uleb(block);
		uint64_t file = cursor_uleb(block);
		uint64_t flags = cursor_uleb(block);
		uint64_t origin = cursor_uleb(block);
		uint64_t awaits = cursor_uleb(block);

		/* A row that is damaged, or a later version's, leaves its function unclassified. */
		if (block->failed || module >= profile->modules.count ||
		    MAX(function, file) >= profile->strings.texts.count || origin >= ORIGIN_COUNT ||
		    awaits >= AWAITS_COUNT)
			continue;
		/* Views rely on a script's frame to be left once the internals are hidden. */
		if (flags & ROLE_IS_INTERNAL &&
		    profile->modules.items[module].kind != MODULE_NATIVE)
			continue;
		roles_store(profile, (struct function_role){
					     .module = (module_id)module,
					     .function = (string_id)function,
					     .file = (string_id)file,
					     .is_inlined = (flags & ROLE_OF_INLINED) != 0,
					     .role = { (uint8_t)origin, (uint8_t)awaits,
						       flags & ROLE_IS_INTERNAL },
				     });
	}
}
