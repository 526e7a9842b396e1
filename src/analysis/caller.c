#include "analysis/caller.h"

#include "base/text.h"
#include "model/not_sampled.h"

/* From worst to best. */
enum rank {
	RANK_NONE,
	RANK_SCHEDULER,
	RANK_KERNEL,
	RANK_LIBRARY,
	RANK_RUNTIME_LIBRARY,
	RANK_PROGRAM,
};

/* A static program holds its libraries. */
static bool is_library_function(const char *name)
{
	return TEXT_STARTS_WITH_ANY(name, "_", "std::", "core::", "runtime.", "runtime/",
				    "syscall.", "pthread_", "futex_", "lll_", "sem_", "epoll_") ||
	       TEXT_IS_ANY(name, "read", "write", "readv", "writev", "pread64", "pwrite64", "fsync",
			   "fdatasync", "recv", "recvfrom", "recvmsg", "send", "sendto", "sendmsg",
			   "accept", "accept4", "connect", "poll", "ppoll", "select", "pselect",
			   "sleep", "usleep", "nanosleep", "clock_nanosleep", "pause", "wait4",
			   "waitpid", "syscall");
}

static bool is_standard_script(const char *path)
{
	return text_starts_with(path, "<frozen ") ||
	       (strstr(path, "/lib/python3") && !strstr(path, "-packages/"));
}

static enum rank rank_of(const struct frame_cache *cache, const struct frame *frame)
{
	const struct module *module = &cache->profile->modules.items[frame->module];
	const char *path = profile_text(cache->profile, module->path);
	const char *library = text_base_name(path);
	const char *name = profile_text(cache->profile, frame_source(cache, frame)->function);

	switch (module->kind) {
	case MODULE_UNKNOWN:
		return RANK_NONE;
	case MODULE_KERNEL:
		return strstr(name, "schedule") || strstr(name, "wake_up") ? RANK_SCHEDULER
									   : RANK_KERNEL;
	case MODULE_SCRIPT:
		return is_standard_script(path) ? RANK_RUNTIME_LIBRARY : RANK_PROGRAM;
	case MODULE_JIT:
		if (!strcmp(library, "[java stubs]"))
			return RANK_LIBRARY;
		return TEXT_STARTS_WITH_ANY(name, "java.", "jdk.", "sun.") ? RANK_RUNTIME_LIBRARY
									   : RANK_PROGRAM;
	default:
		break;
	}
	if (TEXT_STARTS_WITH_ANY(library, "libc.so", "libc-", "libpthread", "ld-", "libstdc++",
				 "libc++", "libgcc_s", "[vdso]", "libjvm.so", "libjava.so",
				 "libjli.so", "libnio.so", "libnet.so") ||
	    module->is_interpreter || strstr(library, ".cpython-") || is_library_function(name))
		return RANK_LIBRARY;
	return RANK_PROGRAM;
}

string_id caller_of_stack(struct frame_cache *cache, stack_id stack)
{
	const struct profile *profile = cache->profile;
	enum rank best = RANK_NONE;
	string_id name = 0;

	if (stack_is_not_sampled(profile, stack))
		return frame_cache_intern(cache, NOT_SAMPLED_NAME);
	for (; stack && best < RANK_PROGRAM; stack = profile->stacks.items[stack].caller) {
		struct frame_range range =
			frames_of_location(cache, profile->stacks.items[stack].location);

		for (uint32_t i = 0; i < range.count; i++) {
			const struct frame *frame = &cache->frames.items[range.first + i];
			enum rank rank = rank_of(cache, frame);

			name = rank > best ? frame->name : name;
			best = MAX(best, rank);
		}
	}
	return name ? name : frame_cache_intern(cache, NO_STACK_NAME);
}
