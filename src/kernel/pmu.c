#include "kernel/pmu.h"

#include <errno.h>
#include <glob.h>
#include <string.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"

#define HIGHEST_BIT 63

struct encoder {
	const char *folder;
	const char *pmu;
	struct arena *arena;
	struct event_choice *choice;
};

/* The first line of one of the PMU's files, or NULL. */
static const char *read_line(const struct encoder *encoder, const char *part, const char *name,
			     const char *suffix)
{
	AUTO_FREE char *path =
		string_format("%s/%s/%s%s%s", encoder->folder, encoder->pmu, part, name, suffix);
	LOCAL_BUFFER(text);

	if (!file_read_trusted(AT_FDCWD, path, &text))
		return NULL;
	const char *line = buffer_text(&text);

	return arena_copy_text(encoder->arena, line, strcspn(line, "\n"));
}

static uint64_t *config_word(struct event_choice *choice, const char *name, size_t length)
{
	static const char *const names[] = { "config", "config1", "config2" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (length == strlen(names[i]) && text_starts_with(name, names[i]))
			return &choice->config[i];
	}
	return NULL;
}

/* A format reads "config:0-7,32-35": the value's bits go to those places, lowest first. */
static bool scatter(struct event_choice *choice, const char *format, uint64_t value)
{
	CLEANUP(free_pointer_at) id_vector bits = { 0 };
	size_t length = strcspn(format, ":");
	uint64_t *word = config_word(choice, format, length);

	if (!word || !format[length] || !parse_id_list(format + length + 1, HIGHEST_BIT, &bits))
		return false;
	vector_each(bit, &bits) {
		*word = (*word & ~((uint64_t)1 << *bit)) | (value & 1) << *bit;
		value >>= 1;
	}
	return !value;
}

static struct error *apply_value(const struct encoder *encoder, const char *name, const char *text)
{
	const char *format = read_line(encoder, "format/", name, "");
	uint64_t *word = config_word(encoder->choice, name, strlen(name));
	char *end;

	errno = 0;
	uint64_t value = strtoull(text, &end, 0);

	if (!format && !word)
		return error_usage("%s has no event or term '%s'; `sonde list pmu` shows its "
				   "events, and %s/%s/format its terms",
				   encoder->pmu, name, encoder->folder, encoder->pmu);
	if (word)
		*word = value;
	if (errno || end == text || *end || (!word && !scatter(encoder->choice, format, value)))
		return error_usage(
			"%s cannot be '%s' in the event '%s'; give a number that fits %s", name,
			text, encoder->choice->name, format ? format : "64 bits");
	return NULL;
}

static struct error *apply_terms(const struct encoder *encoder, const char *terms,
				 bool allows_aliases)
{
	AUTO_FREE char *copy = string_copy(terms);
	struct event_choice *choice = encoder->choice;

	for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
		const char *name = strsep(&value, "=");
		const char *alias =
			allows_aliases && !value ? read_line(encoder, "events/", name, "") : NULL;

		if (alias) {
			const char *scale = read_line(encoder, "events/", name, ".scale");

			choice->scale = scale ? strtod(scale, NULL) : 0;
			choice->unit = read_line(encoder, "events/", name, ".unit");
			TRY(apply_terms(encoder, alias, false));
		} else if (value && !strcmp(name, "name")) {
			choice->name = arena_copy_text(encoder->arena, value, strlen(value));
		} else if (*name && (allows_aliases || !value || strcmp(value, "?") != 0)) {
			TRY(apply_value(encoder, name, value ? value : "1"));
		}
	}
	return NULL;
}

struct error *pmu_encode(const char *folder, const char *pmu, const char *terms,
			 struct arena *arena, struct event_choice *choice)
{
	struct encoder encoder = { folder, pmu, arena, choice };
	const char *type = read_line(&encoder, "", "type", "");

	if (!type)
		return error_usage("this machine has no PMU '%s' for the event '%s'; `sonde list "
				   "pmu` shows what it has",
				   pmu, choice->name);
	choice->type = (uint32_t)strtoul(type, NULL, 10);
	choice->cpus = read_line(&encoder, "", "cpumask", "");
	return apply_terms(&encoder, terms, true);
}

void pmu_list(const char *folder, struct arena *arena, text_vector *names)
{
	AUTO_FREE char *pattern = string_format("%s/*/events/*", folder);
	CLEANUP(globfree) glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *pmu = found.gl_pathv[i] + strlen(folder) + 1;
		AUTO_FREE char *name =
			string_format("%.*s/%s/", (int)strcspn(pmu, "/"), pmu, text_base_name(pmu));

		/* Files such as NAME.scale describe an event. */
		if (!strchr(text_base_name(pmu), '.'))
			vector_push(names, arena_copy_text(arena, name, strlen(name)));
	}
}

bool pmu_find_alias(const char *folder, const char *name, struct arena *arena,
		    struct event_choice *choice)
{
	CLEANUP(free_pointer_at) text_vector known = { 0 };
	AUTO_FREE char *ending = string_format("/%s/", name);

	pmu_list(folder, arena, &known);
	vector_each(candidate, &known) {
		if (text_ends_with(*candidate, ending))
			return !error_discard(pmu_encode(
				folder,
				arena_copy_text(arena, *candidate, strcspn(*candidate, "/")), name,
				arena, choice));
	}
	return false;
}
