/*
 * A CPU's topology folder in sysfs is removed as the CPU goes down and made anew as it comes up, so
 * its inode number serves as the generation. Rejected: uevents, which a suspend does not send and
 * a container may not hear; and reading the event, which interrupts its CPU.
 */
#include "linux/cpu_hotplug.h"

#include <stdio.h>
#include <sys/stat.h>

#include "linux/system.h"

void cpu_generations_read(cpu_generations *generations)
{
	CLEANUP(free_pointer_at) id_vector online = { 0 };
	char path[sizeof("/sys/devices/system/cpu/cpu4294967295/topology")];
	struct stat status;

	system_online_cpus(&online);
	generations->count = 0;
	vector_each(cpu, &online) {
		snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/topology", *cpu);
		*vector_slot(generations, *cpu) = stat(path, &status) ? 1 : status.st_ino;
	}
}
