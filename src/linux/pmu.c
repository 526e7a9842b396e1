/*
 * A PMU with a `cpus` file counts in CPU cores, and a machine with several of those is hybrid. Each
 * of them answers ENOENT for a CPU of the other kind. A generic event (PERF_TYPE_HARDWARE or
 * PERF_TYPE_HW_CACHE) names its PMU in the upper half of its config; without that it goes to the
 * PMU whose type is PERF_TYPE_RAW, which has only the large cores.
 */
#include "linux/pmu.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"
#include "linux/perf_events.h"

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

/* The path of one of the PMU's files, or NULL if it has none. */
static const char *find_file(const struct encoder *encoder, const char *name)
{
	AUTO_FREE char *path = string_format("%s/%s/%s", encoder->folder, encoder->pmu, name);

	return access(path, F_OK) ? NULL : arena_copy_text(encoder->arena, path, strlen(path));
}

void pmu_list_hybrid(const char *folder, struct arena *arena, text_vector *pmus)
{
	AUTO_FREE char *pattern = string_format("%s/*/cpus", folder);
	CLEANUP(globfree) glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	/* Backwards, so that cpu_core comes before cpu_atom. */
	for (size_t i = found.gl_pathc; found.gl_pathc > 1 && i--;) {
		const char *pmu = found.gl_pathv[i] + strlen(folder) + 1;

		vector_push(pmus, arena_copy_text(arena, pmu, strcspn(pmu, "/")));
	}
}

static bool counts_cycles(uint32_t pmu_type)
{
	struct perf_event_attr attributes =
		perf_attributes(PERF_TYPE_HARDWARE, (uint64_t)pmu_type << PERF_PMU_TYPE_SHIFT |
							    PERF_COUNT_HW_CPU_CYCLES);

	attributes.exclude_kernel = 1;
	return !perf_probe(&attributes, (struct perf_scope){ 0 }, ANY_CPU);
}

/* Arm's PMUs took the extended type later than Intel's; without it, the CPU chooses the PMU. */
static bool takes_extended_type(uint32_t pmu_type)
{
	return counts_cycles(pmu_type) || !counts_cycles(0);
}

/* A core PMU also takes the generic and raw names, as in cpu_atom/LLC-loads/ and cpu_core/r1a/. */
static bool apply_generic(const struct encoder *encoder, const char *name)
{
	struct event_choice *choice = encoder->choice;
	struct event_choice generic = { 0 };
	uint32_t pmu_type = choice->type;

	if ((pmu_type != PERF_TYPE_RAW && !find_file(encoder, "cpus")) ||
	    !event_table_find(name, &generic) || !event_is_hardware(&generic))
		return false;
	choice->config[0] = generic.config[0];
	if (generic.type == PERF_TYPE_RAW)
		return true;
	choice->type = generic.type;
	if (choice->core_pmu && takes_extended_type(pmu_type))
		choice->config[0] |= (uint64_t)pmu_type << PERF_PMU_TYPE_SHIFT;
	return true;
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
		} else if (allows_aliases && !value && apply_generic(encoder, name)) {
			continue;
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
	CLEANUP(free_pointer_at) text_vector hybrid = { 0 };
	uint64_t number;

	if (!type)
		return error_usage("this machine has no PMU '%s' for the event '%s'; `sonde list "
				   "pmu` shows what it has",
				   pmu, choice->name);
	if (!parse_unsigned(type, &number) || number > UINT32_MAX)
		return error_create("%s/%s/type holds no PMU type, so the event '%s' cannot be "
				    "opened; check that sysfs is mounted there",
				    folder, pmu, choice->name);
	choice->type = (uint32_t)number;
	pmu_list_hybrid(folder, arena, &hybrid);
	vector_each(core_pmu, &hybrid) {
		if (!strcmp(*core_pmu, pmu))
			choice->core_pmu = *core_pmu;
	}
	choice->cpus_file = find_file(&encoder, choice->core_pmu ? "cpus" : "cpumask");
	return apply_terms(&encoder, terms, true);
}

void pmu_add_variants(const char *folder, const char *name, struct arena *arena,
		      struct event_choice *choice)
{
	CLEANUP(free_pointer_at) text_vector pmus = { 0 };

	pmu_list_hybrid(folder, arena, &pmus);
	if (!pmus.count)
		return;
	struct event_variant *variants = arena_allocate(arena, pmus.count * sizeof(*variants));

	choice->variants = variants;
	vector_each(pmu, &pmus) {
		struct event_choice one = { .name = name };

		if (!error_discard(pmu_encode(folder, *pmu, name, arena, &one)))
			variants[choice->variant_count++] =
				(struct event_variant){ *pmu,
							one.cpus_file,
							one.type,
							{ one.config[0], one.config[1],
							  one.config[2] } };
	}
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
