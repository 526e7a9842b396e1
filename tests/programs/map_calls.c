/* Spends its time in bpf calls on a map, during which the kernel runs no program on a timer. */
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

int main(void)
{
	static char value[256 * 1024];
	static uint32_t key;
	static union bpf_attr create = { .map_type = BPF_MAP_TYPE_ARRAY,
					 .key_size = sizeof(key),
					 .value_size = sizeof(value),
					 .max_entries = 1 };
	static union bpf_attr update;

	update.map_fd = (uint32_t)syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create));
	update.key = (uintptr_t)&key;
	update.value = (uintptr_t)value;
	for (long end = thread_microseconds() + 400000; thread_microseconds() < end;) {
		if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)))
			return 1;
	}
	return 0;
}
