#include "capture/sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/file.h"
#include "base/text.h"
#include "linux/bpf_loader.h"
#include "unwind/runtime_set.h"

#define REACH_GROWTH 4

struct sampler {
	VECTOR(struct bpf_object *) objects;
	struct ring_layout layout;
	struct sample_rings rings;
	int other_rings; /* an array of all rings but the first */
};

static struct error *list_other_rings(struct sampler *sampler)
{
	const struct sample_ring *rings = sampler->rings.each.items;
	LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = (uint32_t)rings[0].ring.fd);

	sampler->other_rings =
		bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "sonde_rings", sizeof(uint32_t),
			       sizeof(uint32_t), sampler->layout.count, &options);
	if (sampler->other_rings < 0)
		return bpf_loader_explain(errno);
	for (uint32_t i = 1; i < sampler->layout.count; i++) {
		if (bpf_map_update_elem(sampler->other_rings, &i, &rings[i].ring.fd, BPF_ANY))
			return bpf_loader_explain(errno);
	}
	return NULL;
}

struct error *sampler_create(struct ring_layout layout, struct sampler **sampler)
{
	*sampler = NEW(struct sampler);
	**sampler = (struct sampler){ .layout = layout, .other_rings = -1 };
	struct error *error = sample_rings_init(&(*sampler)->rings, layout);

	if (!error)
		error = list_other_rings(*sampler);
	if (!error && access(KERNEL_BTF, R_OK))
		error = error_create("the kernel's BTF is missing from " KERNEL_BTF
				     "; use a kernel built with CONFIG_DEBUG_INFO_BTF");
	if (error)
		sampler_destroy(TAKE(*sampler));
	return error;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	vector_each(object, &sampler->objects)
		bpf_object__close(*object);
	file_close(&sampler->other_rings);
	sample_rings_deinit(&sampler->rings);
	vector_deinit(&sampler->objects);
	free(sampler);
}

/* The first object that has a map of this name made it, and the others share it. -1 if none has. */
static int shared_map(const struct sampler *sampler, const char *name)
{
	vector_each(object, &sampler->objects) {
		const struct bpf_map *map = bpf_object__find_map_by_name(*object, name);

		if (map)
			return bpf_map__fd(map);
	}
	return -1;
}

static int reuse_map(struct bpf_object *object, const char *name, int fd)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, name);

	return map && fd >= 0 ? bpf_map__reuse_fd(map, fd) : 0;
}

static int reuse_shared_maps(const struct sampler *sampler, struct bpf_object *object)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object)
	{
		const char *name = bpf_map__name(map);
		bool is_shared = TEXT_IS_ANY(name, "accounts", "reaches", "targets", "state") ||
				 runtime_owns_map(name);
		int fd = is_shared ? shared_map(sampler, name) : -1;
		int result = fd >= 0 ? bpf_map__reuse_fd(map, fd) : 0;

		if (result)
			return result;
	}
	return 0;
}

static int configure(struct sampler *sampler, struct bpf_object *object,
		     struct sampler_settings settings)
{
	struct stat pid_namespace;

	if (stat("/proc/self/ns/pid", &pid_namespace))
		return -errno;
	settings.ring_size = sampler->layout.size;
	settings.ring_count = sampler->layout.count;
	settings.cpus_per_ring = sampler->layout.cpus_per_ring;
	settings.pid_namespace = (uint32_t)pid_namespace.st_ino;
	int result = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
						&settings, sizeof(settings));

	if (!result)
		result = reuse_shared_maps(sampler, object);
	if (!result)
		result = reuse_map(object, "other_rings", sampler->other_rings);
	return result ? result
		      : reuse_map(object, "first_ring", sampler->rings.each.items->ring.fd);
}

struct error *sampler_load(struct sampler *sampler, struct bpf_object *object,
			   struct sampler_settings settings)
{
	int result = configure(sampler, object, settings);
	struct error *error = result ? bpf_loader_explain(-result) : bpf_loader_load(object);

	if (error)
		bpf_object__close(object);
	else
		vector_push(&sampler->objects, object);
	return error;
}

struct error *sampler_add_program(struct sampler *sampler, enum sampler_program kind,
				  struct sampler_settings settings, int *program)
{
	static const char *const names[] = { "sonde_tick", "sonde_sample", "sonde_filter" };
	struct bpf_object *object = NULL;

	TRY(bpf_loader_open(embedded_sampler_bpf_o, &object));
	for (size_t i = 0; i < COUNT_OF(names); i++)
		bpf_program__set_autoload(bpf_object__find_program_by_name(object, names[i]),
					  i == kind);
	TRY(sampler_load(sampler, object, settings));
	*program = bpf_program__fd(bpf_object__find_program_by_name(object, names[kind]));
	return NULL;
}

struct sample_rings *sampler_rings(struct sampler *sampler)
{
	return &sampler->rings;
}

bool sampler_extend_reach(struct sampler *sampler, uint32_t kernel_tid)
{
	int reaches = shared_map(sampler, "reaches");
	uint64_t reach = SAMPLER_FIRST_REACH;

	(void)bpf_map_lookup_elem(reaches, &kernel_tid, &reach);
	if (reach >= SAMPLER_STACK_LIMIT)
		return false;
	reach = MIN(reach * REACH_GROWTH, SAMPLER_STACK_LIMIT);
	return !bpf_map_update_elem(reaches, &kernel_tid, &reach, BPF_ANY);
}

static int find_shared_map(const void *sampler, const char *name)
{
	return shared_map(sampler, name);
}

struct runtime_maps sampler_runtime_maps(const struct sampler *sampler)
{
	return (struct runtime_maps){ sampler ? find_shared_map : NULL, sampler };
}

struct sampler_losses sampler_losses(const struct sampler *sampler)
{
	int cpu_count = libbpf_num_possible_cpus();
	struct sampler_losses lost = { 0 };
	uint32_t key = 0;

	if (cpu_count <= 0 || !sampler)
		return lost;
	AUTO_FREE struct sampler_account *accounts =
		NEW_ARRAY(struct sampler_account, (size_t)cpu_count);

	(void)bpf_map_lookup_elem(shared_map(sampler, "accounts"), &key, accounts);
	for (int cpu = 0; cpu < cpu_count; cpu++) {
		lost.samples += accounts[cpu].lost_samples;
		lost.waits += accounts[cpu].lost_waits;
		lost.passed_over += accounts[cpu].passed_over;
	}
	return lost;
}
