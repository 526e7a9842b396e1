/* Which service and container a process belongs to. It is asked while the process lives, and kept
 * for a while. */
#pragma once

#include "base/map.h"
#include "model/strings.h"

struct service {
	string_id name;
	string_id container; /* 0 for none */
};

struct services {
	struct strings texts; /* printable */
	INTERN_TABLE(struct service) all;
	struct map by_pid;     /* the values are places plus 1, not pointers */
	struct map by_command; /* the same, for time that several processes share */
};

void services_init(struct services *services);
void services_deinit(struct services *services);

/* Its place in `all`. `name` is for one that has gone; `chosen`, if not NULL, names every service.
 */
uint32_t services_find(struct services *services, int32_t pid, const char *name,
		       const char *chosen);

/* From the text of /proc/PID/cgroup. Both may be NULL; the caller frees them. */
void cgroup_text_parse(const char *text, char **unit, char **container);
