#include "linux/breakpoints.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "linux/perf_events.h"
#include "linux/system.h"

#define SEMAPHORE_SHIFT 32
#define LONGEST_TRIAL 8

/* bpf_attr's link_create for uprobe_multi, which the build's headers may lack. */
struct uprobe_link {
	uint32_t program;
	uint32_t target;
	uint32_t attach_type;
	uint32_t link_flags;
	uint64_t path;
	uint64_t offsets;
	uint64_t semaphores;
	uint64_t cookies;
	uint32_t count;
	uint32_t flags;
	int32_t pid;
	uint32_t unused;
};

struct kprobe_link_info {
	uint64_t header[2];
	uint64_t addresses;
	uint32_t count;
	uint32_t flags;
	uint64_t missed; /* since Linux 6.7 */
};

/* The perf event type of the kprobe or uprobe PMU; -1 if there is none. */
static int event_type(const char *source)
{
	AUTO_FREE char *path = string_format("/sys/bus/event_source/devices/%s/type", source);

	return (int)system_number_in(path, -1);
}

bool kernel_has_kprobes(void)
{
	return event_type("kprobe") >= 0;
}

bool kernel_has_uprobes(void)
{
	return event_type("uprobe") >= 0;
}

static int load_trial(enum bpf_prog_type type, enum bpf_attach_type attach_type, uint32_t flags,
		      const struct bpf_insn *start, size_t count)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .prog_flags = flags);
	struct bpf_insn code[LONGEST_TRIAL + 2] = { 0 };

	count = MIN(count, LONGEST_TRIAL);
	if (count)
		memcpy(code, start, count * sizeof(*code));
	code[count].code = BPF_ALU64 | BPF_MOV;
	code[count + 1].code = BPF_JMP | BPF_EXIT;
	return bpf_prog_load(type, "sonde_trial", "Dual MIT/GPL", code, count + 2, &options);
}

bool kernel_accepts(enum bpf_prog_type type, uint32_t flags, const struct bpf_insn *code,
		    size_t count)
{
	AUTO_CLOSE int program = load_trial(type, 0, flags, code, count);

	return program >= 0;
}

/* Only a kernel that has kprobe_multi reads the request far enough to miss its symbols. */
bool kernel_has_kprobe_multi(void)
{
	AUTO_CLOSE int program =
		load_trial(BPF_PROG_TYPE_KPROBE, BPF_TRACE_KPROBE_MULTI, 0, NULL, 0);
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .kprobe_multi = { .cnt = 1, .syms = (const char **)1 });

	return program >= 0 &&
	       bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options) == -EFAULT;
}

static int link_uprobes(struct uprobe_link request)
{
	request.attach_type = ATTACH_UPROBE_MULTI;
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

/*
 * The first kernels with uprobe_multi filtered by thread, not by process. They are those that
 * accept a negative pid.
 */
bool kernel_has_uprobe_multi(void)
{
	AUTO_CLOSE int program = load_trial(BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0, NULL, 0);
	const uint64_t offset = 0;
	struct uprobe_link request = { (uint32_t)program, .path = (uintptr_t) "/",
				       .offsets = (uintptr_t)&offset, .count = 1 };

	if (program < 0 || link_uprobes(request) >= 0 || errno != EBADF)
		return false;
	request.pid = -1;
	return link_uprobes(request) < 0 && errno == EINVAL;
}

static int attach_many(const struct breakpoint_request *request, const char *path,
		       const struct breakpoint *points, size_t count)
{
	AUTO_FREE uint64_t *places = NEW_ARRAY(uint64_t, 3 * count);
	uint64_t *semaphores = places + count;
	uint64_t *cookies = semaphores + count;
	bool has_addresses = request->file >= 0 || points->address;

	for (size_t i = 0; i < count; i++) {
		places[i] = has_addresses ? points[i].address : (uintptr_t)points[i].name;
		semaphores[i] = points[i].semaphore;
		cookies[i] = points[i].cookie;
	}
	if (request->file >= 0)
		return link_uprobes((struct uprobe_link){
			(uint32_t)request->program, .path = (uintptr_t)path,
			.offsets = (uintptr_t)places, .semaphores = (uintptr_t)semaphores,
			.cookies = (uintptr_t)cookies, .count = (uint32_t)count,
			.pid = request->pid });
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .kprobe_multi = { .flags = request->is_return ? BPF_F_KPROBE_MULTI_RETURN : 0,
				      .cnt = (uint32_t)count,
				      .syms = has_addresses ? NULL : (const char **)places,
				      .addrs = has_addresses ? (const unsigned long *)places : NULL,
				      .cookies = (const __u64 *)cookies });
	int link = bpf_link_create(request->program, 0, BPF_TRACE_KPROBE_MULTI, &options);

	return MAX(link, -1);
}

int breakpoints_attach(const struct breakpoint_request *request, const struct breakpoint *points,
		       size_t count)
{
	AUTO_FREE char *path = string_format("/proc/self/fd/%d", request->file);
	bool is_user = request->file >= 0;

	if (request->is_multi)
		return attach_many(request, path, points, count);
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = (uint32_t)event_type(is_user ? "uprobe" : "kprobe"),
		.config = points->semaphore << SEMAPHORE_SHIFT | request->is_return,
		.config1 = (uintptr_t)(is_user		 ? path
				       : points->address ? NULL
							 : points->name),
		.config2 = points->address,
	};
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = points->cookie);
	/* The link keeps the event, whose program runs on every CPU and in each of the process's
	 * threads. */
	AUTO_CLOSE int event = perf_open(
		&attributes, (struct perf_scope){ .task = is_user ? request->pid : ANY_TASK },
		is_user ? ANY_CPU : 0);
	int link =
		event < 0 ? -1 : bpf_link_create(request->program, event, BPF_PERF_EVENT, &options);

	return MAX(link, -1);
}

uint64_t breakpoints_count_missed_returns(int link)
{
	struct kprobe_link_info metadata = { 0 };
	uint32_t size = sizeof(metadata);

	return bpf_obj_get_info_by_fd(link, &metadata, &size) ? 0 : metadata.missed;
}
