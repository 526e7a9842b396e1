#include "capture/target/target_probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/embedded.h"
#include "linux/bpf_links.h"

struct target_probes {
	struct bpf_object *object; /* the sampler's */
	struct bpf_links links;
	struct target_state *state;
};

static int map_fd(const struct target_probes *probes, const char *name)
{
	return bpf_object__find_map_fd_by_name(probes->object, name);
}

static struct error *set_up(struct target_probes *probes, struct sampler *sampler,
			    struct target_settings settings, size_t id_count)
{
	struct bpf_object *object = NULL;

	settings.cpu_words =
		(uint32_t)(libbpf_num_possible_cpus() + CPUS_IN_A_WORD - 1) / CPUS_IN_A_WORD;
	TRY(bpf_loader_open(embedded_targets_bpf_o, &object));
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "wanted"),
				 (uint32_t)id_count + 1);
	bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.target"),
				   &settings, sizeof(settings));
	TRY(sampler_load(sampler, object, (struct sampler_settings){ 0 }));
	probes->object = object;
	void *state = mmap(NULL, sizeof(*probes->state), PROT_READ | PROT_WRITE, MAP_SHARED,
			   map_fd(probes, "state"), 0);

	if (state == MAP_FAILED)
		return bpf_loader_explain(errno);
	probes->state = state;
	probes->state->own_pid = getpid();
	return bpf_links_attach(&probes->links, object);
}

struct error *target_probes_create(struct sampler *sampler, struct target_settings settings,
				   size_t id_count, struct target_probes **probes)
{
	*probes = NEW(struct target_probes);
	struct error *error = set_up(*probes, sampler, settings, id_count);

	if (error)
		target_probes_destroy(TAKE(*probes));
	return error;
}

void target_probes_destroy(struct target_probes *probes)
{
	if (!probes)
		return;
	bpf_links_deinit(&probes->links);
	if (probes->state)
		munmap(probes->state, sizeof(*probes->state));
	free(probes);
}

void target_probes_want(struct target_probes *probes, enum wanted_kind kind, const id_vector *ids)
{
	const uint8_t present = 1;

	vector_each(id, ids) {
		uint64_t key = wanted_key(kind, *id);

		(void)bpf_map_update_elem(map_fd(probes, "wanted"), &key, &present, BPF_ANY);
	}
}

void target_probes_want_user(struct target_probes *probes, uint32_t uid)
{
	probes->state->uid = uid;
	probes->state->has_user = true;
}

void target_probes_finish_marking(struct target_probes *probes)
{
	int wanted = map_fd(probes, "wanted");
	uint64_t key;

	probes->state->marked_at = clock_now();
	while (!bpf_map_get_next_key(wanted, NULL, &key) && !bpf_map_delete_elem(wanted, &key))
		continue;
}

static bool allows_any_cpu(const struct target_state *state)
{
	for (size_t i = 0; i < COUNT_OF(state->allowed); i++) {
		if (state->allowed[i])
			return true;
	}
	return false;
}

bool target_probes_iterate(struct target_probes *probes, target_visitor visit, void *context)
{
	LOCAL_BUFFER(records);
	struct target_state *state = probes->state;
	const struct target_state earlier = *state;

	memset(state->allowed, 0, sizeof(state->allowed));
	memset(state->visited, 0, sizeof(state->visited));
	state->lacks_a_mark = false;
	/* It fails when descriptors have run out, and the next iteration makes up for that. */
	bool has_run = bpf_links_iterate(&probes->links, &records);

	/* A user may have no task for a while, and only a tick finds one that joins by setuid(). */
	if (!has_run || (state->has_user && !allows_any_cpu(state))) {
		memcpy(state->allowed, earlier.allowed, sizeof(state->allowed));
		memcpy(state->visited, earlier.visited, sizeof(state->visited));
	}
	for (size_t i = 0; i < records.size / sizeof(struct target_record); i++)
		visit(context, (const struct target_record *)records.data + i);
	return has_run && !state->lacks_a_mark;
}

volatile struct target_state *target_probes_state(struct target_probes *probes)
{
	return probes->state;
}
