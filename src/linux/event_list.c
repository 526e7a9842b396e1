/* Parses perf's syntax for a list of events, as -e takes it. event_names.c has the names. */
#include <linux/perf_event.h>
#include <string.h>

#include "base/text.h"
#include "linux/event_names.h"
#include "linux/pmu.h"
#include "linux/tracefs.h"

#define HIGHEST_PRECISION 3

struct parser {
	struct arena *arena;
	event_choices *choices;
};

static struct error *apply_modifiers(const char *letters, struct event_choice *choice)
{
	if (!letters)
		return NULL;
	/* A group adds its own modifiers after a colon. */
	if (!*letters || letters[strspn(letters, "ukphGH:")])
		return error_usage("unknown modifier in the event '%s'; use :u for user code, :k "
				   "for the kernel or :p for precision",
				   choice->name);
	if (strchr(letters, 'h') && !strpbrk(letters, "uk"))
		return error_usage(":h alone is not supported: in perf it keeps the event '%s' to "
				   "the hypervisor; use :u or :k",
				   choice->name);
	choice->host_only = strchr(letters, 'H') && !strchr(letters, 'G');
	choice->guest_only = strchr(letters, 'G') && !strchr(letters, 'H');
	if (strpbrk(letters, "uk")) {
		choice->user_only = !strchr(letters, 'k');
		choice->kernel_only = !strchr(letters, 'u');
	}
	for (; *letters; letters++)
		choice->precision += *letters == 'p' && choice->precision < HIGHEST_PRECISION;
	return NULL;
}

static const char *keep(struct parser *parser, const char *text)
{
	return arena_copy_text(parser->arena, text, strlen(text));
}

/* tracepoint = GROUP ":" NAME [":" MODIFIERS], where both names may have wildcards */
static struct error *parse_tracepoints(struct parser *parser, const char *group, char *rest)
{
	CLEANUP(free_pointer_at) text_vector names = { 0 };
	AUTO_FREE char *pattern = string_format("%s:%s", group, strsep(&rest, ":"));

	if (strpbrk(pattern, "*?["))
		TRY(tracefs_list(pattern, parser->arena, &names));
	if (!names.count)
		vector_push(&names, pattern);
	vector_each(name, &names) {
		AUTO_FREE char *whole =
			string_format("%s%s%s", *name, rest ? ":" : "", rest ? rest : "");
		struct event_choice choice = { .name = keep(parser, whole),
					       .type = PERF_TYPE_TRACEPOINT };

		TRY(tracefs_event_id(*name, &choice.config[0]));
		TRY(apply_modifiers(rest, &choice));
		vector_push(parser->choices, choice);
	}
	return NULL;
}

/* event = PMU "/" TERMS "/" [MODIFIERS] | NAME [":" MODIFIERS] | tracepoint */
static struct error *parse_event(struct parser *parser, const char *text)
{
	struct event_choice choice = { .name = keep(parser, text) };
	AUTO_FREE char *copy = string_copy(text);
	bool names_pmu = strchr(text, '/');
	char *rest = copy;
	const char *first = strsep(&rest, names_pmu ? "/" : ":");

	if (text_starts_with(text, "mem:"))
		return error_usage("the event '%s' is not supported: in perf it is a hardware "
				   "breakpoint; a debugger's watchpoint does that",
				   text);
	if (names_pmu) {
		const char *terms = strsep(&rest, "/");

		if (!rest)
			return error_usage(
				"the event '%s' lacks its closing slash; write it as PMU/TERMS/",
				text);
		if (strchr(first, ':') || event_table_find(first, &(struct event_choice){ 0 }))
			return error_usage(
				"the event '%s' is not supported: in perf it has settings of its "
				"own between the slashes; here -c, -F and --call-graph hold for "
				"all events",
				text);
		TRY(pmu_encode(PMU_FOLDER, first, terms, parser->arena, &choice));
		rest = *rest ? rest + (*rest == ':') : NULL;
	} else if (!event_table_find(first, &choice) &&
		   !pmu_find_alias(PMU_FOLDER, first, parser->arena, &choice)) {
		return rest ? parse_tracepoints(parser, first, rest)
			    : error_usage("unknown event '%s'; `sonde list` shows the events",
					  text);
	} else if (event_is_hardware(&choice) && (choice.core_pmu || !choice.cpus_file)) {
		pmu_add_variants(PMU_FOLDER, first, parser->arena, &choice);
	}
	TRY(apply_modifiers(rest, &choice));
	vector_push(parser->choices, choice);
	return NULL;
}

/* Cuts the next item off a list. Commas between braces or slashes belong to their item. */
static char *take_item(char **list)
{
	char *item = *list;
	bool is_in_slashes = false;
	bool is_in_braces = false;
	char *next = item;

	for (; *next && (*next != ',' || is_in_slashes || is_in_braces); next++) {
		is_in_slashes ^= *next == '/';
		is_in_braces = *next == '{' || (is_in_braces && *next != '}');
	}
	*list = *next ? next + 1 : NULL;
	*next = '\0';
	return item + strspn(item, " ");
}

/* group = "{" event {"," event} "}" [":" MODIFIERS] */
static struct error *parse_group(struct parser *parser, char *text)
{
	size_t leader = parser->choices->count;
	char *end = strchr(text, '}');

	if (!end || (end[1] && end[1] != ':'))
		return error_usage(
			"the group '%s' is not closed properly; write it as {EVENT,EVENT}", text);
	*end = '\0';
	for (char *members = text + 1; members;) {
		AUTO_FREE char *member = string_format("%s%s", take_item(&members), end + 1);

		TRY(parse_event(parser, member));
	}
	for (size_t i = leader + 1; i < parser->choices->count; i++)
		parser->choices->items[i].follows_leader = true;
	return NULL;
}

struct error *event_list_parse(const char *list, struct arena *arena, event_choices *choices)
{
	struct parser parser = { arena, choices };
	AUTO_FREE char *copy = string_copy(list);
	size_t first = choices->count;

	for (char *rest = copy; rest;) {
		char *item = take_item(&rest);

		TRY(*item == '{' ? parse_group(&parser, item) : parse_event(&parser, item));
	}
	choices->items[first].starts_list = true;
	return NULL;
}

static void add_variants(const struct event_choice *choice, struct arena *arena,
			 event_choices *members)
{
	int length = (int)strcspn(choice->name, ":");
	const char *modifiers = choice->name + length + (choice->name[length] == ':');

	if (!choice->variant_count)
		vector_push(members, *choice);
	for (size_t i = 0; i < choice->variant_count; i++) {
		AUTO_FREE char *name = string_format("%s/%.*s/%s", choice->variants[i].pmu, length,
						     choice->name, modifiers);

		vector_push(members, event_choice_variant(choice, i));
		vector_last(members).name = arena_copy_text(arena, name, strlen(name));
	}
}

static bool share_pmu(const struct event_choice *one, const struct event_choice *other)
{
	return one->core_pmu && other->core_pmu ? !strcmp(one->core_pmu, other->core_pmu)
						: one->core_pmu == other->core_pmu;
}

/* Software events get a group of their own too, or they would count on one kind of core only. */
static void move_regrouped(event_choices *members, event_choices *choices)
{
	while (members->count) {
		struct event_choice leader = members->items[0];
		size_t kept = 0;

		vector_each(member, members) {
			member->follows_leader = member != members->items;
			if (share_pmu(member, &leader))
				vector_push(choices, *member);
			else
				members->items[kept++] = *member;
		}
		members->count = kept;
	}
}

void event_list_split_by_pmu(struct arena *arena, event_choices *choices)
{
	CLEANUP(free_pointer_at) event_choices given = *choices;
	CLEANUP(free_pointer_at) event_choices members = { 0 };

	*choices = (event_choices){ 0 };
	vector_each(choice, &given) {
		if (!choice->follows_leader)
			move_regrouped(&members, choices);
		add_variants(choice, arena, &members);
	}
	move_regrouped(&members, choices);
}
