#include "linux/cpu_quota.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "linux/cgroup.h"

#define CONTROLLER "cpu"

void cpu_quotas_deinit(cpu_quotas *quotas)
{
	vector_each(quota, quotas) {
		free(quota->cgroup);
		free(quota->folder);
	}
	vector_deinit(quotas);
}

/* "" if there is no such file. */
static char *read_file(const char *folder, const char *name, struct buffer *text)
{
	AUTO_FREE char *path = string_format("%s/%s", folder, name);

	if (!file_read_trusted(AT_FDCWD, path, text))
		text->size = 0;
	return buffer_text(text);
}

/* Not above 0 if there is no quota. Version 2 writes "QUOTA PERIOD", and version 1 has two files.
 */
static double read_cpus(const char *folder)
{
	LOCAL_BUFFER(text);
	char *rest;
	double quota = strtod(read_file(folder, "cpu.max", &text), &rest);
	double period = strtod(rest, NULL);

	if (!text.size) {
		quota = strtod(read_file(folder, "cpu.cfs_quota_us", &text), NULL);
		period = strtod(read_file(folder, "cpu.cfs_period_us", &text), NULL);
	}
	return period > 0 ? quota / period : 0;
}

static uint64_t count_after(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static struct throttling read_throttling(const char *cgroup, const char *folder)
{
	LOCAL_BUFFER(text);
	const char *counts = read_file(folder, "cpu.stat", &text);

	return (struct throttling){ cgroup, read_cpus(folder), count_after(counts, "nr_periods "),
				    count_after(counts, "nr_throttled ") };
}

static void add_one(cpu_quotas *quotas, const char *mount, const char *name)
{
	AUTO_FREE char *folder = string_format("%s/%s", mount, name + (*name == '/'));

	vector_each(quota, quotas) {
		if (!strcmp(quota->folder, folder))
			return;
	}
	if (read_cpus(folder) <= 0)
		return;
	char *cgroup = string_copy(*name ? name : "/");
	struct throttling first = read_throttling(cgroup, folder);

	vector_push(quotas, { cgroup, TAKE(folder), first });
}

void cpu_quotas_add(cpu_quotas *quotas, const char *cgroup)
{
	AUTO_FREE char *mount = cgroup_mount(CONTROLLER);

	if (!mount)
		return;
	AUTO_FREE char *name =
		string_copy(cgroup + (text_starts_with(cgroup, mount) ? strlen(mount) : 0));

	while (*name) {
		char *slash = strrchr(name, '/');

		add_one(quotas, mount, name);
		*(slash ? slash : name) = '\0';
	}
	add_one(quotas, mount, name);
}

void cpu_quotas_add_process(cpu_quotas *quotas, int32_t pid)
{
	AUTO_FREE char *cgroup = cgroup_of(pid, CONTROLLER);

	if (cgroup)
		cpu_quotas_add(quotas, cgroup);
}

struct throttling cpu_quotas_worst(const cpu_quotas *quotas)
{
	struct throttling worst = { 0 };

	vector_each(quota, quotas) {
		struct throttling now = read_throttling(quota->cgroup, quota->folder);

		now.periods -= MIN(now.periods, quota->first.periods);
		now.throttled_periods -= MIN(now.throttled_periods, quota->first.throttled_periods);
		if (now.throttled_periods > worst.throttled_periods)
			worst = now;
	}
	return worst;
}
