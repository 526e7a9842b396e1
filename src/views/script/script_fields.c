#include "views/script/script_fields.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

struct script_fields script_fields_for_all(uint32_t fields)
{
	struct script_fields all = { 0 };

	for (int kind = 0; kind < SCRIPT_KIND_COUNT; kind++)
		all.of_kind[kind] = fields;
	return all;
}

/* 0 if there is no such field. */
static uint32_t field_named(const char *name)
{
	char names[] = SCRIPT_FIELD_NAMES;
	uint32_t field = 1;
	char *rest;

	for (char *each = strtok_r(names, ", ", &rest); each; each = strtok_r(NULL, ", ", &rest)) {
		if (!strcmp(each, name))
			return field;
		field <<= 1;
	}
	return 0;
}

static struct error *apply_list(const char *list, uint32_t *fields, uint32_t *named)
{
	AUTO_FREE char *copy = string_copy(list);

	if (*list != '+' && *list != '-')
		*fields = *named = 0;
	for (char *rest = *copy ? copy : NULL, *word; (word = strsep(&rest, ","));) {
		uint32_t field = field_named(word + (*word == '+' || *word == '-'));

		if (!field)
			return error_usage("unknown field '%s'; choose from " SCRIPT_FIELD_NAMES,
					   word);
		*fields = *word == '-' ? *fields & ~field : *fields | field;
		*named = (*named | field) & *fields;
	}
	return NULL;
}

struct error *script_fields_parse(struct script_fields *fields, const char *list)
{
	static const char *const prefixes[SCRIPT_KIND_COUNT] = {
		[SCRIPT_KIND_HARDWARE] = "hw:",
		[SCRIPT_KIND_SOFTWARE] = "sw:",
		[SCRIPT_KIND_TRACEPOINT] = "trace:",
		[SCRIPT_KIND_RAW] = "raw:",
	};

	for (int kind = 0; kind < SCRIPT_KIND_COUNT; kind++) {
		if (prefixes[kind] && text_starts_with(list, prefixes[kind]))
			return apply_list(list + strlen(prefixes[kind]), &fields->of_kind[kind],
					  &fields->named[kind]);
	}
	if (strchr(list, ':'))
		return error_usage("unknown kind of event in -F %s; choose from hw, sw, trace, raw",
				   list);
	if (!*list)
		return error_usage("-F needs a field; choose from " SCRIPT_FIELD_NAMES);
	for (int kind = 0; kind < SCRIPT_KIND_COUNT; kind++)
		TRY(apply_list(list, &fields->of_kind[kind], &fields->named[kind]));
	return NULL;
}

bool script_fields_name(const struct script_fields *fields, enum script_field field)
{
	uint32_t named = 0;

	for (int kind = 0; kind < SCRIPT_KIND_COUNT; kind++)
		named |= fields->named[kind];
	return named & field;
}
