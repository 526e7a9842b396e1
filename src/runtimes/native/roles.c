/* Frame roles in the kernel, and in the C, C++ and Rust libraries. */
#include "model/roles.h"
#include "base/text.h"

static struct frame_role kernel_role(const char *function)
{
	bool is_scheduler = TEXT_CONTAINS_ANY(function, "schedule", "wake_up");
	bool awaits_work =
		TEXT_CONTAINS_ANY(function, "ep_poll", "do_epoll_wait", "do_sys_poll", "do_select",
				  "sys_accept", "sys_pause", "sigsuspend", "sigtimedwait",
				  "mq_timedreceive", "do_msgrcv", "io_wq_worker");

	return (struct frame_role){ .origin = is_scheduler ? ORIGIN_SCHEDULER : ORIGIN_KERNEL,
				    .awaits = awaits_work ? AWAITS_WORK : AWAITS_UNKNOWN };
}

static bool is_system_library(const char *name)
{
	return TEXT_STARTS_WITH_ANY(name, "libc.so", "libc-", "libpthread", "ld-", "libstdc++",
				    "libc++", "libgcc_s", "[vdso]");
}

/* A static program holds its libraries, so only a function's name tells them from its own code. */
static bool is_c_library_function(const char *name)
{
	return TEXT_STARTS_WITH_ANY(name, "_", "pthread_", "futex_", "lll_", "sem_", "epoll_") ||
	       TEXT_IS_ANY(name, "read", "write", "readv", "writev", "pread64", "pwrite64", "fsync",
			   "fdatasync", "recv", "recvfrom", "recvmsg", "send", "sendto", "sendmsg",
			   "accept", "accept4", "connect", "poll", "ppoll", "select", "pselect",
			   "sleep", "usleep", "nanosleep", "clock_nanosleep", "pause", "wait4",
			   "waitpid", "syscall");
}

/* Templates and generics are compiled into the program. Rust writes "<std::T as Trait>::f". */
static bool is_cxx_or_rust_library_function(const struct frame_description *frame)
{
	const char *name = frame->function + strspn(frame->function, "<&");

	return TEXT_STARTS_WITH_ANY(name, "std::", "core::", "alloc::") ||
	       text_starts_with(frame->file, "/rustc/") || strstr(frame->file, "/include/c++/");
}

/* Condition variables, and Rust's parking, on which its channels are built. */
static bool awaits_work(const char *function)
{
	return TEXT_CONTAINS_ANY(function, "pthread_cond_wait", "pthread_cond_timedwait",
				 "pthread_cond_clockwait", "sigsuspend", "sigtimedwait",
				 "Condvar::wait", "thread::park");
}

struct frame_role native_role(const struct frame_description *frame)
{
	if (frame->kind == MODULE_UNKNOWN)
		return (struct frame_role){ .origin = ORIGIN_UNKNOWN };
	if (frame->kind == MODULE_KERNEL)
		return kernel_role(frame->function);
	if (frame->kind != MODULE_NATIVE)
		return (struct frame_role){ .origin = ORIGIN_USER };
	bool is_library = is_system_library(frame->module_name) ||
			  is_c_library_function(frame->function) ||
			  is_cxx_or_rust_library_function(frame);

	return (struct frame_role){
		.origin = is_library ? ORIGIN_RUNTIME : ORIGIN_USER,
		.awaits = awaits_work(frame->function) ? AWAITS_WORK : AWAITS_UNKNOWN,
	};
}
