#include "model/collector.h"

#include <malloc.h>

#include "base/clock.h"
#include "model/profile_copy.h"
#include "model/roles.h"

/* A collection is due once the tables have grown by half and by this much. */
#define SLACK (256 * KIB)
/* So that what a burst has left behind goes, though nothing more is added. */
#define LONGEST_INTERVAL (60 * SECOND)

#define table_size(table) ((table)->count * vector_item_size(table))

size_t profile_size(const struct profile *profile)
{
	return table_size(&profile->strings.texts) + profile->strings.text_size +
	       table_size(&profile->modules) + table_size(&profile->locations) +
	       table_size(&profile->source_frames) + table_size(&profile->stacks) +
	       table_size(&profile->threads) + table_size(&profile->label_sets) +
	       table_size(&profile->roles->functions);
}

static bool is_under_test(void)
{
	return getenv("SONDE_COLLECT_ALWAYS");
}

/* Fills the copy's tables past every id of the source, so that no id means what it did. */
static void add_decoys(struct profile_copy *copy)
{
	const struct profile *source = copy->source;
	struct profile *profile = &copy->profile;
	size_t count =
		MAX(MAX(source->strings.texts.count, source->locations.count),
		    MAX(MAX(source->modules.count, source->threads.count), source->stacks.count));
	CLEANUP(free_pointer_at) label_vector labels = { 0 };

	for (size_t i = 0; i < MAX(count, source->label_sets.count); i++) {
		AUTO_FREE char *text = string_format("[stale id %zu]", i);
		string_id name = strings_intern(&profile->strings, text);
		module_id module = profile_intern_module(
			profile, (struct module){ .path = name, .kind = MODULE_JIT });
		struct source_frame frame = { .function = name };

		profile_intern_stack(profile, 0, profile_intern_named(profile, module, &frame, 1));
		profile_intern_thread(profile, -1, -1, text);
		vector_push(&labels, { .key = name });
		profile_intern_labels(profile, &labels);
	}
}

#define EXCHANGE(left, right)                                                                      \
	do {                                                                                       \
		__typeof__(left) held_ = (left);                                                   \
		(left) = (right);                                                                  \
		(right) = held_;                                                                   \
	} while (0)

static void replace_tables(struct profile *profile, root_lister list_roots, void *context,
			   bool has_decoys)
{
	CLEANUP(profile_copy_deinit) struct profile_copy copy;

	profile_copy_init(&copy, profile);
	struct id_visitor visitor = profile_copy_visitor(&copy);

	if (has_decoys)
		add_decoys(&copy);
	list_roots(context, &visitor);
	EXCHANGE(profile->strings, copy.profile.strings);
	EXCHANGE(profile->modules, copy.profile.modules);
	EXCHANGE(profile->locations, copy.profile.locations);
	EXCHANGE(profile->source_frames, copy.profile.source_frames);
	EXCHANGE(profile->roles, copy.profile.roles);
	EXCHANGE(profile->stacks, copy.profile.stacks);
	EXCHANGE(profile->threads, copy.profile.threads);
	EXCHANGE(profile->label_sets, copy.profile.label_sets);
	EXCHANGE(profile->events, copy.profile.events);
	EXCHANGE(profile->metadata, copy.profile.metadata);
	vector_deinit(&profile->newly_named);
}

void collector_run(struct collector *collector, struct profile *profile, root_lister list_roots,
		   void *context)
{
	/* Every other time, or the tables would only grow. */
	replace_tables(profile, list_roots, context, is_under_test() && collector->count % 2 == 0);
	/* By itself malloc gives back only the top of its heap. */
	malloc_trim(0);
	*collector = (struct collector){ collector->count + 1, clock_now(), profile_size(profile) };
}

bool collector_step(struct collector *collector, struct profile *profile, size_t cache_size,
		    root_lister list_roots, void *context)
{
	size_t size = profile_size(profile) + cache_size;
	bool is_due = size > collector->kept_size + collector->kept_size / 2 + SLACK ||
		      (size > SLACK && clock_now() > collector->last_time + LONGEST_INTERVAL) ||
		      is_under_test();

	if (is_due)
		collector_run(collector, profile, list_roots, context);
	return is_due;
}
