/* Spends its time in a BPF program named busy_filter, which is attached to nothing. */
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

#define STEPS 2000

int main(void)
{
	static struct bpf_insn code[STEPS + 2] = { { .code = BPF_LDX | BPF_MEM | BPF_W,
						     .src_reg = BPF_REG_1 } };
	static char packet[64];

	for (int i = 1; i <= STEPS; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_X };
	code[STEPS + 1].code = BPF_JMP | BPF_EXIT;
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				       .insn_cnt = STEPS + 2,
				       .prog_name = "busy_filter" };
	static union bpf_attr run;

	load.insns = (uintptr_t)code;
	load.license = (uintptr_t) "MIT";
	run.test.prog_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	for (long end = thread_microseconds() + 400000; thread_microseconds() < end;) {
		run.test.data_in = (uintptr_t)packet;
		run.test.data_size_in = sizeof(packet);
		run.test.repeat = 1000;
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)))
			return 1;
	}
	/* Its name can be asked for only while it is loaded. */
	usleep(200000);
	return 0;
}
