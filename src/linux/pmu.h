/* Events that the kernel describes in sysfs, one folder for each source of counters (PMU). */
#pragma once

#include "linux/event_names.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

/* `terms` is as in "event=0x3c,umask=1,edge,name=x", or has the name of one of the PMU's events. */
MUST_CHECK struct error *pmu_encode(const char *folder, const char *pmu, const char *terms,
				    struct arena *arena, struct event_choice *choice);
/* Looks for an event of this name in every PMU. */
bool pmu_find_alias(const char *folder, const char *name, struct arena *arena,
		    struct event_choice *choice);
/* On a hybrid CPU, gives `choice` the event of this name in each core PMU that has it. */
void pmu_add_variants(const char *folder, const char *name, struct arena *arena,
		      struct event_choice *choice);
/* Appends the core PMUs' names if the CPU is hybrid, and else nothing. */
void pmu_list_hybrid(const char *folder, struct arena *arena, text_vector *pmus);
/* Appends "pmu/event/" for each named event, sorted. */
void pmu_list(const char *folder, struct arena *arena, text_vector *names);
