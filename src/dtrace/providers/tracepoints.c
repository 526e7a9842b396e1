/* Raw tracepoints, which need neither tracefs nor a perf event. */
#include <bpf/bpf.h>
#include <errno.h>

#include "dtrace/providers/provider.h"

struct error *d_attach_tracepoint(const char *name, int fd, struct d_links *links)
{
	int link = bpf_raw_tracepoint_open(name, fd);

	if (link < 0)
		return error_advise(error_system(errno, "cannot attach to the tracepoint %s", name),
				    "use a kernel that is built with tracepoints");
	vector_push(&links->fds, link);
	return NULL;
}

static struct error *attach_to_switches(const struct d_program *program, int fd,
					struct d_links *links)
{
	(void)program;
	return d_attach_tracepoint("sched_switch", fd, links);
}

const struct d_provider d_switch_provider = {
	.name = "vtimestamp",
	.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
	.attach = attach_to_switches,
};
