#include "doctor/event_listing.h"

#include <fnmatch.h>

#include "base/message.h"
#include "base/text.h"
#include "capture/sampling.h"
#include "linux/pmu.h"
#include "linux/tracefs.h"

enum kind {
	HARDWARE,
	SOFTWARE,
	TRACEPOINT,
	CACHE,
	PMU,
	KIND_COUNT
};

static const struct {
	const char *short_name;
	const char *name;
	const char *label;
} kinds[KIND_COUNT] = {
	[HARDWARE] = { "hw", "hardware", "Hardware event" },
	[SOFTWARE] = { "sw", "software", "Software event" },
	[TRACEPOINT] = { "tracepoint", "tracepoints", "Tracepoint event" },
	[CACHE] = { "cache", "hwcache", "Hardware cache event" },
	[PMU] = { "pmu", "pmus", "Kernel PMU event" },
};

struct listing {
	const char *pattern;
	enum kind only; /* KIND_COUNT for all */
	struct arena names;
	struct buffer *out;
};

static bool wants(const struct listing *listing, enum kind kind, const char *name)
{
	return (listing->only == KIND_COUNT || listing->only == kind) &&
	       (!name || !fnmatch(listing->pattern, name, FNM_CASEFOLD));
}

static void add(const struct listing *listing, enum kind kind, const char *name, const char *units)
{
	buffer_format(listing->out, "  %-50s [%s%s]\n", name, kinds[kind].label, units);
}

/* On a hybrid CPU it names the PMUs that have the event, as perf does. */
static void add_if_countable(struct listing *listing, enum kind kind, const char *names,
			     struct event_choice *event)
{
	LOCAL_BUFFER(units);

	event->user_only = true;
	if (event_is_hardware(event))
		pmu_add_variants(PMU_FOLDER, event->name, &listing->names, event);
	for (size_t i = 0; i < event->variant_count; i++) {
		struct event_choice variant = event_choice_variant(event, i);

		if (event_is_countable(&variant))
			buffer_format(&units, "%s%s",
				      units.size ? ", " : ". Unit: ", variant.core_pmu);
	}
	if (event->variant_count ? units.size : event_is_countable(event))
		add(listing, kind, names, buffer_text(&units));
}

static void add_builtin(struct listing *listing)
{
	CLEANUP(free_pointer_at) event_choices events = { 0 };

	event_list_builtin(&listing->names, &events);
	for (size_t i = 0; i < events.count; i++) {
		struct event_choice *event = &events.items[i];
		bool has_alias = i + 1 < events.count && event[1].type == event->type &&
				 event[1].config[0] == event->config[0];
		AUTO_FREE char *names =
			has_alias ? string_format("%s OR %s", event->name, event[1].name)
				  : string_copy(event->name);
		/* The first four kinds have the kernel's own numbers. */
		enum kind kind = (enum kind)event->type;

		if (wants(listing, kind, event->name) ||
		    (has_alias && wants(listing, kind, event[1].name)))
			add_if_countable(listing, kind, names, event);
		i += has_alias;
	}
}

static void add_all(const struct listing *listing, enum kind kind, const text_vector *names)
{
	vector_each(name, names) {
		if (wants(listing, kind, *name))
			add(listing, kind, *name, "");
	}
}

static struct error *list(struct listing *listing)
{
	CLEANUP(free_pointer_at) text_vector names = { 0 };

	add_builtin(listing);
	pmu_list(PMU_FOLDER, &listing->names, &names);
	add_all(listing, PMU, &names);
	names.count = 0;
	if (wants(listing, TRACEPOINT, NULL))
		TRY(tracefs_list("*", &listing->names, &names));
	add_all(listing, TRACEPOINT, &names);
	return NULL;
}

struct error *event_listing_write(const char *wanted, struct buffer *out)
{
	AUTO_FREE char *pattern = string_format(wanted && strpbrk(wanted, "*?[") ? "%s" : "*%s*",
						wanted ? wanted : "");
	struct listing listing = { .pattern = pattern, .only = KIND_COUNT, .out = out };

	for (int kind = 0; wanted && kind < KIND_COUNT; kind++) {
		if (!strcmp(wanted, kinds[kind].short_name) || !strcmp(wanted, kinds[kind].name))
			listing = (struct listing){ .pattern = "*",
						    .only = (enum kind)kind,
						    .out = out };
	}
	struct error *error = list(&listing);

	arena_deinit(&listing.names);
	if (error && listing.only == TRACEPOINT)
		return error;
	if (error)
		message("%s", error->message);
	else if (!out->size)
		message(listing.only == HARDWARE || listing.only == CACHE
				? "this machine has no such hardware counters"
				: "no event matches; `sonde list` shows them all");
	error_destroy(error);
	return NULL;
}
