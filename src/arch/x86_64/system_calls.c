/* The system calls, for x86-64; see arch/system_calls.h. */
#include "arch/system_calls.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "arch/x86_64/kernel_layout.h"
#include "base/text.h"

static const char *const from_headers[SYSTEM_CALL_LIMIT] = {
#include "arch/x86_64/system_call_names_64.h"
};

static const char *const from_headers_32[SYSTEM_CALL_LIMIT] = {
#include "arch/x86_64/system_call_names_32.h"
};

/* System calls that the build's headers may lack. Both ABIs number them alike. */
static const char *const newer[SYSTEM_CALL_LIMIT] = {
	[451] = "cachestat", "fchmodat2",	  "map_shadow_stack", "futex_wake",
	"futex_wait",	     "futex_requeue",	  "statmount",	      "listmount",
	"lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
	"setxattrat",	     "getxattrat",	  "listxattrat",      "removexattrat",
	"open_tree_attr",    "file_getattr",	  "file_setattr",
};

const char *system_call_name(uint32_t number)
{
	if (number >= SYSTEM_CALL_LIMIT)
		return NULL;
	return from_headers[number] ? from_headers[number] : newer[number];
}

const char *system_call_name_32(uint32_t number)
{
	if (number >= SYSTEM_CALL_LIMIT)
		return NULL;
	return from_headers_32[number] ? from_headers_32[number] : newer[number];
}

const char *system_call_of_shared_function(const char *function)
{
	static const char prefix[] = "__ia32_sys_";

	if (!text_starts_with(function, prefix))
		return NULL;
	const char *call = function + strlen(prefix);

	return TEXT_IS_ANY(call, "fork", "getegid", "geteuid", "getgid", "getpgrp", "getpid",
			   "getppid", "gettid", "getuid", "inotify_init", "munlockall",
			   "ni_syscall", "pause", "restart_syscall", "rt_sigreturn", "sched_yield",
			   "setsid", "sync", "uprobe", "uretprobe", "vfork", "vhangup")
		       ? call
		       : NULL;
}

bool system_call_is_only_32(uint32_t number)
{
	const char *name = system_call_name_32(number);

	for (uint32_t i = 0; name && i < SYSTEM_CALL_LIMIT; i++) {
		if (system_call_name(i) && !strcmp(system_call_name(i), name))
			return false;
	}
	return name;
}

/* These split a 64-bit value in two, take a structure of arguments, or have another order. */
bool system_call_is_alike_32(const char *name)
{
	return !TEXT_IS_ANY(name, "pread64", "pwrite64", "readahead", "fadvise64", "fallocate",
			    "sync_file_range", "fanotify_mark", "lookup_dcookie", "mmap", "select",
			    "clone");
}

size_t system_call_argument_offset(unsigned index)
{
	static const size_t offsets[SYSTEM_CALL_ARGUMENT_COUNT] = {
		offsetof(struct kernel_registers, di), offsetof(struct kernel_registers, si),
		offsetof(struct kernel_registers, dx), offsetof(struct kernel_registers, r10),
		offsetof(struct kernel_registers, r8), offsetof(struct kernel_registers, r9),
	};

	return offsets[index];
}

/* `syscall` leaves its return address in rcx, and `int 0x80` does not. With FRED, neither does. */
static bool syscall_sets_rcx(void)
{
	static long rcx = -1;
	long number = SYS_getpid;

	if (rcx == -1)
		__asm__ volatile("syscall" : "+a"(number), "=c"(rcx) : "1"(0L) : "r11");
	return rcx;
}

/* The two ABIs take their arguments from different registers. */
enum system_call_abi system_call_abi_at_entry(struct cursor arguments, struct cursor registers)
{
	enum {
		BX,
		CX,
		SI,
		DI,
		BP,
		COUNT
	};
	uint64_t mode = cursor_u64(&registers);
	uint64_t saved[COUNT];
	uint64_t taken[SYSTEM_CALL_ARGUMENT_COUNT];

	if (mode != PERF_SAMPLE_REGS_ABI_64)
		return mode == PERF_SAMPLE_REGS_ABI_32 ? CALL_ABI_32 : CALL_ABI_UNKNOWN;
	for (size_t i = 0; i < COUNT_OF(saved); i++)
		saved[i] = cursor_u64(&registers);
	for (size_t i = 0; i < COUNT_OF(taken); i++)
		taken[i] = cursor_u64(&arguments);
	/* Kernels differ in whether they truncate a 32-bit call's arguments. */
	if ((uint32_t)((taken[0] ^ saved[BX]) | (taken[1] ^ saved[CX]) | (taken[3] ^ saved[SI]) |
		       (taken[4] ^ saved[DI]) | (taken[5] ^ saved[BP])))
		return CALL_ABI_64;
	return taken[0] != saved[DI] || taken[1] != saved[SI] || syscall_sets_rcx()
		       ? CALL_ABI_32
		       : CALL_ABI_UNKNOWN;
}

/* An exec and a sigreturn have replaced the registers. */
enum system_call_abi system_call_abi_at_exit(uint64_t number, struct cursor registers)
{
	uint64_t mode = cursor_u64(&registers);
	uint64_t rcx = cursor_u64(&registers);

	if (mode != PERF_SAMPLE_REGS_ABI_64)
		return mode == PERF_SAMPLE_REGS_ABI_32 ? CALL_ABI_32 : CALL_ABI_UNKNOWN;
	return rcx == cursor_u64(&registers) || number == SYS_execve || (int64_t)number < 0 ||
			       !syscall_sets_rcx()
		       ? CALL_ABI_64
		       : CALL_ABI_32;
}
