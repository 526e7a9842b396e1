#include "dtrace/probes.h"

#include <fnmatch.h>

#include "base/text.h"
#include "dtrace/providers/binaries.h"
#include "dtrace/providers/provider.h"

/* The room for each name of a probe in a library that is not loaded yet. */
#define LATE_NAME_ROOM 128
#define DESCRIPTION_FORM "provider:module:function:name"

static const struct d_provider *const providers[] = {
	&d_dtrace_provider, &d_syscall_provider, &d_stable_provider,  &d_profile_provider,
	&d_sdt_provider,    &d_fbt_provider,	 &d_process_provider,
};

const char *d_probe_title(struct d_script *script, const struct d_probe *probe)
{
	return d_format_text(script, "%s:%s:%s:%s", probe->names[D_PROVIDER],
			     probe->names[D_MODULE], probe->names[D_FUNCTION_NAME],
			     probe->names[D_PROBE]);
}

bool d_field_matches(const struct d_search *search, enum d_probe_field field, const char *name)
{
	return !*search->patterns[field] || !fnmatch(search->patterns[field], name, 0);
}

static size_t count_misses(const struct d_search *search, const struct d_probe *probe,
			   size_t *missed)
{
	size_t misses = 0;

	for (size_t i = 0; i < D_PROBE_FIELD_COUNT && misses <= (search->guesses != NULL); i++) {
		if (!d_field_matches(search, (enum d_probe_field)i, probe->names[i])) {
			misses++;
			*missed = i;
		}
	}
	return misses;
}

bool d_search_wants(const struct d_search *search, const struct d_probe *probe)
{
	return !count_misses(search, probe, &(size_t){ 0 });
}

static void make_room(struct d_script *script, enum d_probe_field field, size_t length)
{
	if (!script->is_running)
		script->name_rooms[field] =
			MAX(script->name_rooms[field],
			    d_whole_words(MIN(length, script->options.string_size) + 1));
}

/* A binary chooses the names of its probes, so they are made printable. */
static struct d_probe *keep(struct d_script *script, struct d_probe probe)
{
	if (!probe.id)
		probe.id = D_FIRST_PROCESS_ID +
			   strings_intern(&script->probe_titles, d_probe_title(script, &probe));
	struct d_probe *kept = map_get(&script->probes_by_id, probe.id);
	LOCAL_BUFFER(name);

	if (kept)
		return kept;
	kept = d_allocate(script, sizeof(probe));
	*kept = probe;
	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++) {
		name.size = 0;
		text_append_printable(&name, probe.names[i]);
		kept->names[i] = arena_copy_text(&script->arena, buffer_text(&name), name.size);
		make_room(script, (enum d_probe_field)i, name.size);
	}
	map_put(&script->probes_by_id, probe.id, kept);
	d_push(script, &script->probes, kept);
	return kept;
}

struct d_probe *d_accept_probe(struct d_search *search, struct d_probe probe)
{
	struct d_probe *kept = keep(search->script, probe);

	search->match_count++;
	/* A clause runs once for a probe, however many of its descriptions match that. */
	if (!kept->program &&
	    (!kept->clauses.count || vector_last(&kept->clauses) != search->clause)) {
		d_push(search->script, &search->clause->probes, kept);
		d_push(search->script, &kept->clauses, search->clause);
	}
	return kept;
}

struct d_probe *d_offer(struct d_search *search, struct d_probe probe)
{
	size_t missed = 0;
	size_t misses = count_misses(search, &probe, &missed);

	if (misses == 1 && search->guesses)
		d_guess_offer(&search->guesses[missed],
			      d_format_text(search->script, "%s", probe.names[missed]));
	return misses ? NULL : d_accept_probe(search, probe);
}

void d_warn(struct d_script *script, const char *function, const char *reason)
{
	vector_each(warning, &script->warnings) {
		if (warning->reason == reason) {
			warning->has_others |= strcmp(warning->function, function) != 0;
			return;
		}
	}
	d_push(script, &script->warnings, { function, reason, false });
}

static void ask_providers(struct d_search *search)
{
	for (size_t i = 0; i < COUNT_OF(providers); i++)
		providers[i]->offer(search);
}

/* The length of DESCRIPTION_FORM up to the end of that field. */
static size_t form_length(enum d_probe_field last)
{
	size_t length = 0;

	for (size_t i = 0; i <= last; i++)
		length += strcspn(&DESCRIPTION_FORM[length], ":") + 1;
	return length - 1;
}

/*
 * Splits a description into its four patterns. If it starts with pid, any extra colons belong to
 * the function, as in a C++ name.
 */
static void split(struct d_search *search, struct d_description description)
{
	struct d_script *script = search->script;
	enum d_probe_field last = search->clause->source->last_field;
	size_t count = 1;

	for (const char *colon = description.text; (colon = strchr(colon, ':')); colon++)
		count++;
	bool has_scopes = count > D_PROBE_FIELD_COUNT && last == D_PROBE &&
			  text_starts_with(description.text, "pid");

	if (count > last + 1 && !has_scopes)
		d_fail(script, description.at,
		       "the probe description '%s' has too many fields; write %.*s",
		       description.text, (int)form_length(last), DESCRIPTION_FORM);
	const char *rest = description.text;

	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++) {
		bool is_given = i <= last && i + count > last;
		size_t length = !is_given ? 0
				: has_scopes && i == D_FUNCTION_NAME
					? (size_t)(strrchr(rest, ':') - rest)
					: strcspn(rest, ":");

		search->patterns[i] = arena_copy_text(&script->arena, rest, length);
		rest += length + (is_given && rest[length]);
	}
}

static const char *advice_for(struct d_search *search)
{
	struct d_guess guesses[D_PROBE_FIELD_COUNT] = { 0 };
	const char *provider = search->patterns[D_PROVIDER];
	const char *advice = search->advice;

	if (TEXT_STARTS_WITH_ANY(search->patterns[D_PROBE], "profile-", "tick-"))
		return "give a rate such as 97 or 10ms, of at most 5000 a second";
	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++)
		guesses[i].wrong = search->patterns[i];
	search->guesses = guesses;
	ask_providers(search);
	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++) {
		if (guesses[i].best && guesses[i].distance)
			return d_format_text(search->script, "did you mean '%s'?", guesses[i].best);
	}
	if (!*provider && TEXT_IS_ANY(search->patterns[D_MODULE], "syscall", "fbt"))
		return "a description has four fields, as in syscall::read:entry";
	if (advice)
		return advice;
	if (!TEXT_IS_ANY(provider, "", "dtrace", "syscall", "profile", "fbt", "sdt", "proc",
			 "sched", "io"))
		return "the providers are dtrace, syscall, profile, fbt, sdt, proc, sched, io, "
		       "pid$target and a program's own";
	return "-l lists the probes, and -Z allows this";
}

static _Noreturn void refuse(struct d_search *search, const struct d_description *description)
{
	const char *const *patterns = search->patterns;
	const char *obstacle = search->obstacle;

	d_fail(search->script, description->at,
	       "probe description %s:%s:%s:%s does not match any probes%s %s", patterns[0],
	       patterns[1], patterns[2], patterns[3], obstacle ? ":" : ";",
	       obstacle ? obstacle : advice_for(search));
}

void d_match_probes(struct d_script *script)
{
	for (size_t i = 0; i < D_PROBE_FIELD_COUNT; i++)
		make_room(script, (enum d_probe_field)i, 0);
	vector_each(clause, &script->clauses) {
		vector_each(description, &(*clause)->descriptions) {
			struct d_search search = { .script = script, .clause = *clause };

			split(&search, *description);
			ask_providers(&search);
			if (!search.match_count && !script->options.allows_no_match)
				refuse(&search, description);
		}
		(*clause)->source->match_count += (*clause)->probes.count;
	}
	for (size_t i = 0; script->watched_pids.count && i < D_PROBE_FIELD_COUNT; i++)
		make_room(script, (enum d_probe_field)i, LATE_NAME_ROOM - 1);
}

void d_choose_hooks(struct d_script *script)
{
	for (size_t i = 0; i < COUNT_OF(providers); i++) {
		if (providers[i]->choose_hooks)
			providers[i]->choose_hooks(script);
	}
}

/* Each description has been split and matched before, so nothing here can fail. */
void d_match_new_libraries(struct d_script *script)
{
	size_t first = script->binaries.count;

	script->is_running = true;
	script->launched_program = NULL;
	for (size_t i = 0; i < script->watched_pids.count; i++) {
		if (!i || script->watched_pids.items[i] != script->watched_pids.items[i - 1])
			d_find_binaries(script, (int32_t)script->watched_pids.items[i]);
	}
	vector_each(clause, &script->clauses) {
		for (size_t i = 0; first < script->binaries.count && (*clause)->awaits_libraries &&
				   i < (*clause)->descriptions.count;
		     i++) {
			struct d_search search = { .script = script,
						   .clause = *clause,
						   .first_binary = first };

			split(&search, (*clause)->descriptions.items[i]);
			d_process_provider.offer(&search);
		}
	}
}
