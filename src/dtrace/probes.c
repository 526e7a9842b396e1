#include "dtrace/probes.h"

#include <fnmatch.h>

#include "base/text.h"
#include "dtrace/providers/provider.h"
#include "dtrace/spelling.h"

static const struct d_provider *const providers[] = {
	&d_dtrace_provider,
	&d_syscall_provider,
	&d_profile_provider,
};

const char *d_probe_title(struct d_script *script, const struct d_probe *probe)
{
	return d_format_text(script, "%s:%s:%s:%s", probe->names[D_PROVIDER],
			     probe->names[D_MODULE], probe->names[D_FUNCTION_NAME],
			     probe->names[D_PROBE]);
}

static bool matches(const char *pattern, const char *name)
{
	return !*pattern || !fnmatch(pattern, name, 0);
}

static const struct d_probe *keep(struct d_script *script, struct d_probe probe)
{
	struct d_probe *kept = map_get(&script->probes_by_id, probe.id);

	if (kept)
		return kept;
	kept = d_allocate(script, sizeof(probe));
	*kept = probe;
	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++) {
		size_t length = strlen(probe.names[i]);

		kept->names[i] = arena_copy_text(&script->arena, probe.names[i], length);
		script->name_rooms[i] =
			MAX(script->name_rooms[i],
			    d_whole_words(MIN(length, script->options.string_size) + 1));
	}
	map_put(&script->probes_by_id, probe.id, kept);
	d_push(script, &script->probes, kept);
	return kept;
}

void d_offer(struct d_search *search, struct d_probe probe)
{
	size_t misses = 0;
	size_t missed = 0;

	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++) {
		if (!matches(search->patterns[i], probe.names[i])) {
			misses++;
			missed = i;
		}
	}
	if (misses == 1 && search->guesses)
		d_guess_offer(&search->guesses[missed],
			      d_format_text(search->script, "%s", probe.names[missed]));
	if (misses)
		return;
	struct d_probe *kept = (struct d_probe *)keep(search->script, probe);

	search->match_count++;
	/* A clause runs once for a probe, however many of its descriptions match that. */
	if (kept->last_clause != search->clause)
		d_push(search->script, &search->clause->probes, kept);
	kept->last_clause = search->clause;
}

static void ask_providers(struct d_search *search)
{
	for (size_t i = 0; i < COUNT_OF(providers); i++)
		providers[i]->offer(search);
}

static void split(struct d_search *search, struct d_description description)
{
	struct d_script *script = search->script;
	enum d_probe_field last = search->clause->source->last_field;
	size_t count = 1;

	for (const char *colon = description.text; (colon = strchr(colon, ':')); colon++)
		count++;
	if (count > last + 1)
		d_fail(script, description.at,
		       "the probe description '%s' has too many fields; write %.*s",
		       description.text, (int[]){ 8, 15, 24, 29 }[last],
		       "provider:module:function:name");
	const char *rest = description.text;

	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++) {
		bool is_given = i <= last && i + count > last;
		size_t length = is_given ? strcspn(rest, ":") : 0;

		search->patterns[i] = arena_copy_text(&script->arena, rest, length);
		rest += length + (is_given && rest[length]);
	}
}

static const char *advice_for(struct d_search *search)
{
	struct d_guess guesses[D_PROBE_FIELD_COUNT] = { 0 };
	bool has_provider = false;

	if (TEXT_STARTS_WITH_ANY(search->patterns[D_PROBE], "profile-", "tick-"))
		return "give a rate such as 97 or 10ms, of at most 5000 a second";
	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++)
		guesses[i].wrong = search->patterns[i];
	search->guesses = guesses;
	ask_providers(search);
	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++) {
		if (guesses[i].best)
			return d_format_text(search->script, "did you mean '%s'?", guesses[i].best);
	}
	for (size_t i = 0; i < COUNT_OF(providers); i++)
		has_provider |= matches(search->patterns[D_PROVIDER], providers[i]->name);
	if (!has_provider)
		return "the providers are dtrace, profile and syscall";
	return "-l lists the probes, and -Z allows this";
}

void d_match_probes(struct d_script *script)
{
	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++)
		script->name_rooms[i] = sizeof(uint64_t);
	vector_each(clause, &script->clauses) {
		vector_each(description, &(*clause)->descriptions) {
			struct d_search search = { .script = script, .clause = *clause };

			split(&search, *description);
			ask_providers(&search);
			if (!search.match_count && !script->options.allows_no_match)
				d_fail(script, description->at,
				       "probe description %s:%s:%s:%s does not match any probes; "
				       "%s",
				       search.patterns[0], search.patterns[1], search.patterns[2],
				       search.patterns[3], advice_for(&search));
		}
		(*clause)->source->match_count += (*clause)->probes.count;
	}
}
