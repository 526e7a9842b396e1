/*
 * Finds a process's service name (its systemd unit or its command) and its container, for
 * Pyroscope's labels. Results are cached, since /proc has them only while the process lives.
 */
#pragma once

#include "base/map.h"
#include "model/strings.h"

struct service {
	string_id name;
	string_id container; /* 0 for none */
};

struct services {
	struct strings texts; /* the names, made printable */
	INTERN_TABLE(struct service) all;
	struct map by_pid;     /* the values are indices in `all` plus 1, not pointers */
	struct map by_command; /* the same, for samples that have a command but no one pid */
};

void services_init(struct services *services);
void services_deinit(struct services *services);

/*
 * Returns the service's index in `all`. `name` serves if the process has gone. `chosen`, if not
 * NULL, names every service.
 */
uint32_t services_find(struct services *services, int32_t pid, const char *name,
		       const char *chosen);

/*
 * Finds the systemd unit and the container's short id in the text of /proc/PID/cgroup. Either may
 * be NULL; the caller frees them.
 */
void cgroup_text_parse(const char *text, char **unit, char **container);
