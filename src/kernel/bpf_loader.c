#include "kernel/bpf_loader.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/system.h"

struct error *bpf_loader_explain(int number)
{
	bool is_privileged = system_has_capability(CAP_SYS_ADMIN) ||
			     (system_has_capability(CAP_BPF) && system_has_capability(CAP_PERFMON));

	if (!is_privileged)
		return error_create("this user may not use BPF; run with sudo, or give Sonde "
				    "CAP_BPF and CAP_PERFMON");
	if (number == EPERM || number == ENOSYS)
		return error_create("BPF is disabled here (%s); allow the bpf system call, or "
				    "leave the container",
				    strerror(number));
	return error_create("the kernel refused Sonde's BPF program (%s); it needs Linux 5.15 or "
			    "later, and SONDE_BPF_LOG=1 shows the details",
			    strerror(number));
}

static void quieten(void)
{
	if (!getenv("SONDE_BPF_LOG"))
		libbpf_set_print(NULL);
}

bool bpf_loader_has_tracepoint(const char *name)
{
	quieten();
	return libbpf_find_vmlinux_btf_id(name, BPF_TRACE_RAW_TP) > 0;
}

struct error *bpf_loader_open(struct span image, struct bpf_object **object)
{
	quieten();
	*object = bpf_object__open_mem(image.data, image.size, NULL);
	return *object ? NULL : error_system(errno, "libbpf cannot read Sonde's BPF program");
}

struct error *bpf_loader_load(struct bpf_object *object)
{
	int result = bpf_object__load(object);

	return result ? bpf_loader_explain(-result) : NULL;
}
