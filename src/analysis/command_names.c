#include "analysis/command_names.h"

/* The first function that was seen with some short display name under some command. */
struct sighting {
	string_id command;
	string_id short_name;
	/* The key ends here. */
	string_id display_name;
};

struct search {
	struct frame_cache *cache;
	bool *is_contested; /* by short display name */
	INTERN_TABLE(struct sighting) sightings;
};

static void visit(struct search *search, const struct location *location, string_id command)
{
	struct frame_cache *cache = search->cache;

	for (uint32_t i = 0; i < location->frame_count; i++) {
		const struct function_entry *function =
			&cache->names->functions.functions
				 .items[cache->ids.functions[location->first_frame + i]];
		struct sighting sighting = { command, function->short_name,
					     function->display_name };

		if (!search->is_contested[function->short_name] || function->yields)
			continue;
		uint32_t id = intern_table_add(&search->sightings, &sighting,
					       offsetof(struct sighting, display_name));
		string_id first = search->sightings.items[id].display_name;

		if (first == function->display_name)
			continue;
		map_put(&cache->names->in_one_command, first, cache);
		map_put(&cache->names->in_one_command, function->display_name, cache);
	}
}

void frame_cache_rely_on_commands(struct frame_cache *cache,
				  const struct stack_counts *stack_counts)
{
	const struct profile *profile = cache->profile;
	const struct function_set *set = &cache->names->functions;
	AUTO_FREE bool *is_contested = NEW_ARRAY(bool, set->strings.texts.count);
	struct search search = { cache, .is_contested = is_contested };
	bool has_contest = false;

	cache->shows_commands = true;
	vector_each(function, &set->functions) {
		if (function->display_name != function->short_name && !function->yields)
			has_contest = is_contested[function->short_name] = true;
	}
	if (!has_contest)
		return;
	/* For each stack, the last command under which it was visited */
	AUTO_FREE string_id *by_stack = NEW_ARRAY(string_id, profile->stacks.count);
	AUTO_FREE string_id *by_location = NEW_ARRAY(string_id, profile->locations.count);

	vector_each(row, &stack_counts->rows) {
		string_id command = frame_cache_thread_name(cache, row->thread);

		for (stack_id id = row->stack; id && by_stack[id] != command;
		     id = profile->stacks.items[id].caller) {
			location_id location = profile->stacks.items[id].location;

			if (by_location[location] != command)
				visit(&search, &profile->locations.items[location], command);
			by_stack[id] = by_location[location] = command;
		}
	}
	intern_table_deinit(&search.sightings);
}
