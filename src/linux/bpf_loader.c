#include "linux/bpf_loader.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>

#include "linux/rlimits.h"
#include "linux/system.h"

/* What libbpf opens in passing: BTF, and the maps and programs that probe for features. */
#define LIBBPF_OWN_FILES 4

static bool is_privileged(void)
{
	return system_has_capability(CAP_SYS_ADMIN) ||
	       (system_has_capability(CAP_BPF) && system_has_capability(CAP_PERFMON));
}

struct error *bpf_loader_explain(int number)
{
	if (!is_privileged())
		return error_create("this user may not use BPF; run with sudo, or give Sonde "
				    "CAP_BPF and CAP_PERFMON");
	if (number == EPERM || number == ENOSYS)
		return error_create("BPF is disabled here (%s); allow the bpf system call, or "
				    "leave the container",
				    strerror(number));
	TRY(rlimits_explain(number));
	/* A call that is given the -1 of an earlier failure answers EBADF or EINVAL. */
	TRY(rlimits_explain(rlimits_probe_files(1)));
	return error_create("the kernel refused Sonde's BPF program (%s); it needs Linux 5.15 or "
			    "later, and SONDE_BPF_LOG=1 shows the details",
			    strerror(number));
}

static size_t count_files(const struct bpf_object *object)
{
	size_t count = LIBBPF_OWN_FILES;
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) count++;
	bpf_object__for_each_program(program, object) count += bpf_program__autoload(program);
	return count;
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
	if (*object)
		return NULL;
	int number = errno;

	TRY(rlimits_explain(number));
	return error_system(number, "libbpf cannot read Sonde's BPF program");
}

/*
 * libbpf takes a probe that lacked a descriptor for a feature that the kernel lacks, remembers
 * that, and then fails every load with some other errno. So it is not asked unless there are
 * enough.
 */
struct error *bpf_loader_load(struct bpf_object *object)
{
	int number = rlimits_probe_files(count_files(object));

	number = number ? number : -bpf_object__load(object);
	return number ? bpf_loader_explain(number) : NULL;
}
