#include "linux/system.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/x86_64/kernel_layout.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"

long system_number_in(const char *path, long fallback)
{
	LOCAL_BUFFER(text);

	return file_read_trusted(AT_FDCWD, path, &text) ? strtol(buffer_text(&text), NULL, 10)
							: fallback;
}

long system_setting(const char *name, long fallback)
{
	AUTO_FREE char *path = string_format("/proc/sys/kernel/%s", name);

	return system_number_in(path, fallback);
}

bool system_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool system_is_perf_privileged(void)
{
	return system_has_capability(CAP_PERFMON) || system_has_capability(CAP_SYS_ADMIN);
}

bool system_read_cpus(const char *path, id_vector *cpus)
{
	LOCAL_BUFFER(text);

	if (!file_read_trusted(AT_FDCWD, path, &text))
		return false;
	text.size = strcspn(buffer_text(&text), "\n");
	return parse_id_list(buffer_text(&text), UINT16_MAX, cpus);
}

static void list_cpus(const char *path, int count_name, id_vector *cpus)
{
	long count = system_read_cpus(path, cpus) ? 0 : sysconf(count_name);

	for (long cpu = 0; cpu < count; cpu++)
		vector_push(cpus, (uint32_t)cpu);
}

void system_online_cpus(id_vector *cpus)
{
	list_cpus("/sys/devices/system/cpu/online", _SC_NPROCESSORS_ONLN, cpus);
}

void system_present_cpus(id_vector *cpus)
{
	list_cpus("/sys/devices/system/cpu/present", _SC_NPROCESSORS_CONF, cpus);
}

void system_possible_cpus(id_vector *cpus)
{
	list_cpus("/sys/devices/system/cpu/possible", _SC_NPROCESSORS_CONF, cpus);
}

const char *system_field(const char *text, const char *key)
{
	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (!text_starts_with(line, key))
			continue;
		const char *colon = line + strlen(key) + strspn(line + strlen(key), " \t");

		if (*colon == ':')
			return colon + 1 + strspn(colon + 1, " \t");
	}
	return NULL;
}

char *system_cpu_model(void)
{
	AUTO_CLOSE int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	/* Only the first CPU: reading the whole file makes the kernel interrupt each of them. */
	char text[KIB / 2] = "";

	(void)!read(fd, text, sizeof(text) - 1);
	const char *model = system_field(text, "model name");

	return model ? string_format("%.*s", (int)strcspn(model, "\n"), model) : string_copy("");
}

bool system_is_in_first_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) || status.st_ino == FIRST_PID_NAMESPACE;
}

uint32_t system_cpu_package(uint32_t cpu)
{
	AUTO_FREE char *path =
		string_format("/sys/devices/system/cpu/cpu%u/topology/physical_package_id", cpu);

	return (uint32_t)system_number_in(path, 0);
}
