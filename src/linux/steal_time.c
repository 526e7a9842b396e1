#include "linux/steal_time.h"

#include <bpf/btf.h>
#include <string.h>

#include "base/file.h"
#include "linux/bpf_loader.h"

static const struct btf_var_secinfo *find_per_cpu(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = id > 0 ? btf__type_by_id(btf, (uint32_t)id) : NULL;

	for (size_t i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = btf_var_secinfos(section) + i;
		uint32_t name_offset = btf__type_by_id(btf, variable->type)->name_off;

		if (!strcmp(btf__name_by_offset(btf, name_offset), name))
			return variable;
	}
	return NULL;
}

static bool is_charged_to_tasks(void)
{
	LOCAL_BUFFER(parameters);

	return file_read_trusted(AT_FDCWD, "/proc/cmdline", &parameters) &&
	       strstr(buffer_text(&parameters), "no-steal-acc");
}

int64_t steal_time_offset(void)
{
	if (is_charged_to_tasks())
		return 0;
	struct btf *btf = btf__parse_raw(KERNEL_BTF);
	const struct btf_var_secinfo *timers = btf ? find_per_cpu(btf, "hrtimer_bases") : NULL;
	const struct btf_var_secinfo *steal = timers ? find_per_cpu(btf, "steal_time") : NULL;
	int64_t offset = steal ? (int64_t)steal->offset - timers->offset : 0;

	btf__free(btf);
	return offset;
}
