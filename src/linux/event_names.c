#include "linux/event_names.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/parse.h"
#include "base/text.h"
#include "linux/system.h"

#define MODIFIERS_OF_PERF "ukhpPGHSDIWebRX"
#define RAW_DIGIT_LIMIT 16

static const struct {
	const char *name;
	uint32_t type;
	uint32_t config;
} plain_events[] = {
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS },
	{ "cgroup-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
};

static bool parse_plain(const char *name, struct event_choice *choice)
{
	for (size_t i = 0; i < COUNT_OF(plain_events); i++) {
		if (strcmp(name, plain_events[i].name) != 0)
			continue;
		choice->type = plain_events[i].type;
		choice->config[0] = plain_events[i].config;
		return true;
	}
	return false;
}

/* In the order of the kernel's ids. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const outcomes[] = { "loads",	"load-misses", "stores",
					"store-misses", "prefetches",  "prefetch-misses" };

#define CACHE_EVENT_COUNT (COUNT_OF(caches) * COUNT_OF(outcomes))

static uint64_t cache_config(size_t index)
{
	size_t outcome = index % COUNT_OF(outcomes);

	return index / COUNT_OF(outcomes) | outcome / 2 << 8 | outcome % 2 << 16;
}

static char *cache_name(size_t index)
{
	return string_format("%s-%s", caches[index / COUNT_OF(outcomes)],
			     outcomes[index % COUNT_OF(outcomes)]);
}

static bool parse_cache(const char *name, struct event_choice *choice)
{
	for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
		AUTO_FREE char *candidate = cache_name(i);

		if (strcasecmp(name, candidate) != 0)
			continue;
		choice->type = PERF_TYPE_HW_CACHE;
		choice->config[0] = cache_config(i);
		return true;
	}
	return false;
}

static bool parse_raw(const char *name, struct event_choice *choice)
{
	size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	if (!digits || digits > RAW_DIGIT_LIMIT || name[1 + digits])
		return false;
	choice->type = PERF_TYPE_RAW;
	choice->config[0] = strtoull(name + 1, NULL, 16);
	return true;
}

bool event_table_find(const char *name, struct event_choice *choice)
{
	return parse_plain(name, choice) || parse_cache(name, choice) || parse_raw(name, choice);
}

bool event_name_is_tracepoint(const char *name, size_t length)
{
	const char *colon = length ? memchr(name, ':', length) : NULL;

	for (const char *next = colon; next && next < name + length; next++) {
		if (!strchr(MODIFIERS_OF_PERF ":", *next))
			return !memchr(name, '/', (size_t)(colon - name));
	}
	return false;
}

void event_list_builtin(struct arena *arena, event_choices *choices)
{
	for (size_t i = 0; i < COUNT_OF(plain_events); i++)
		vector_push(choices, { .name = plain_events[i].name,
				       .type = plain_events[i].type,
				       .config = { plain_events[i].config } });
	for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
		AUTO_FREE char *name = cache_name(i);

		vector_push(choices, { .name = arena_copy_text(arena, name, strlen(name)),
				       .type = PERF_TYPE_HW_CACHE,
				       .config = { cache_config(i) } });
	}
}

char *event_name_of(uint32_t type, uint64_t config)
{
	CLEANUP(free_pointer_at) event_choices known = { 0 };
	CLEANUP(arena_deinit) struct arena arena = { 0 };

	event_list_builtin(&arena, &known);
	vector_each(event, &known) {
		if (event->type == type && event->config[0] == config)
			return string_copy(event->name);
	}
	return type == PERF_TYPE_RAW ? string_format("r%" PRIx64, config)
				     : string_format("type%u/0x%" PRIx64 "/", type, config);
}

struct event_choice event_choice_variant(const struct event_choice *choice, size_t index)
{
	const struct event_variant *variant = &choice->variants[index];
	struct event_choice result = *choice;

	result.type = variant->type;
	memcpy(result.config, variant->config, sizeof(result.config));
	result.cpus_file = variant->cpus_file;
	result.core_pmu = variant->pmu;
	result.variants = NULL;
	result.variant_count = 0;
	return result;
}

/* The file is empty while all of a PMU's CPUs are offline. */
static bool file_lists_cpu(const char *path, uint32_t cpu)
{
	CLEANUP(free_pointer_at) id_vector cpus = { 0 };

	return system_read_cpus(path, &cpus) && id_list_contains(&cpus, cpu);
}

bool event_choice_for_cpu(const struct event_choice *choice, uint32_t cpu,
			  struct event_choice *on_cpu)
{
	for (size_t i = 0; i < choice->variant_count; i++) {
		if (file_lists_cpu(choice->variants[i].cpus_file, cpu)) {
			*on_cpu = event_choice_variant(choice, i);
			return true;
		}
	}
	*on_cpu = *choice;
	return !choice->variant_count &&
	       (!choice->cpus_file || file_lists_cpu(choice->cpus_file, cpu));
}

bool event_is_clock(const struct event_choice *choice)
{
	return choice->type == PERF_TYPE_SOFTWARE &&
	       (choice->config[0] == PERF_COUNT_SW_CPU_CLOCK ||
		choice->config[0] == PERF_COUNT_SW_TASK_CLOCK);
}

bool event_is_page_fault(const struct event_choice *choice)
{
	uint64_t config = choice->config[0];

	return choice->type == PERF_TYPE_SOFTWARE &&
	       (config == PERF_COUNT_SW_PAGE_FAULTS || config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

bool event_is_hardware(const struct event_choice *choice)
{
	return choice->type != PERF_TYPE_SOFTWARE && choice->type != PERF_TYPE_TRACEPOINT;
}
