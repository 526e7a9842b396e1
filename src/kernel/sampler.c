/* A sample's pieces stay in the ring while they are unwound, and are never copied again. */
#include "kernel/sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embedded.h"
#include "kernel/bpf_loader.h"
#include "kernel/bpf_ring.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define SMALL_RING_SIZE (32 * MIB)
#define LARGE_RING_SIZE (64 * MIB)
#define MOST_CPUS_FOR_SMALL_RING 8
#define REACH_GROWTH 4

struct sampler {
	VECTOR(struct bpf_object *) objects;
	struct bpf_ring ring;
	sampler_pieces pieces;
};

struct error *sampler_create(size_t cpu_count, struct sampler **sampler)
{
	*sampler = NEW(struct sampler);
	struct error *error = bpf_ring_init(&(*sampler)->ring, "sonde_samples",
					    cpu_count <= MOST_CPUS_FOR_SMALL_RING ? SMALL_RING_SIZE
										  : LARGE_RING_SIZE,
					    sizeof(struct sampler_piece));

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
	bpf_ring_deinit(&sampler->ring);
	vector_deinit(&sampler->objects);
	vector_deinit(&sampler->pieces);
	free(sampler);
}

static int shared_map(const struct sampler *sampler, const char *name)
{
	return bpf_object__find_map_fd_by_name(sampler->objects.items[0], name);
}

static int configure(struct sampler *sampler, struct bpf_object *object,
		     struct sampler_settings settings)
{
	static const char *const shared[] = { "accounts", "reaches", "pythons", "python_cache" };
	struct stat pid_namespace;

	if (stat("/proc/self/ns/pid", &pid_namespace))
		return -errno;
	settings.ring_size = sampler->ring.size;
	settings.pid_namespace = (uint32_t)pid_namespace.st_ino;
	int result = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
						&settings, sizeof(settings));

	for (size_t i = 0; !result && sampler->objects.count && i < COUNT_OF(shared); i++)
		result = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, shared[i]),
					   shared_map(sampler, shared[i]));
	return result ? result
		      : bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "ring"),
					  sampler->ring.fd);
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

struct error *sampler_add_program(struct sampler *sampler, struct sampler_settings settings,
				  int *program)
{
	struct bpf_object *object = NULL;

	TRY(bpf_loader_open(embedded_sampler_bpf_o, &object));
	TRY(sampler_load(sampler, object, settings));
	*program = bpf_program__fd(bpf_object__next_program(object, NULL));
	return NULL;
}

int sampler_poll_fd(const struct sampler *sampler)
{
	return sampler->ring.wakeups;
}

void sampler_refresh(struct sampler *sampler)
{
	bpf_ring_refresh(&sampler->ring);
}

static uint32_t read_record(const struct sampler *sampler, uint64_t *position,
			    const struct sampler_record **record)
{
	struct span bytes;
	uint32_t flags = bpf_ring_read(&sampler->ring, position, &bytes);

	*record = (const struct sampler_record *)bytes.data;
	return flags;
}

const struct sampler_head *sampler_peek(struct sampler *sampler)
{
	const struct sampler_head *head = NULL;
	const struct sampler_record *record;
	uint64_t position = sampler->ring.position;

	for (uint64_t next = position; next < sampler->ring.end; position = next) {
		uint32_t flags = read_record(sampler, &next, &record);

		if (!flags && record->kind != SAMPLER_PIECE)
			head = (const struct sampler_head *)record;
		if (head || flags & BPF_RINGBUF_BUSY_BIT)
			break;
	}
	bpf_ring_release(&sampler->ring, position);
	return head;
}

bool sampler_is_drained(const struct sampler *sampler)
{
	return sampler->ring.position >= sampler->ring.end;
}

const sampler_pieces *sampler_gather(struct sampler *sampler, const struct sampler_head *head)
{
	uint64_t end = bpf_ring_reserved(&sampler->ring);
	const struct sampler_record *record;

	sampler->pieces.count = 0;
	for (uint64_t position = sampler->ring.position;
	     position < end && sampler->pieces.count < head->piece_count;) {
		if (!read_record(sampler, &position, &record) && record->kind == SAMPLER_PIECE &&
		    record->writer == head->record.writer)
			vector_push(&sampler->pieces, (const struct sampler_piece *)record);
	}
	return &sampler->pieces;
}

void sampler_consume(struct sampler *sampler)
{
	const struct sampler_record *record;
	uint64_t position = sampler->ring.position;

	read_record(sampler, &position, &record);
	bpf_ring_release(&sampler->ring, position);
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

bool sampler_add_python(struct sampler *sampler, int32_t pid, const struct python_process *process)
{
	return sampler->objects.count &&
	       !bpf_map_update_elem(shared_map(sampler, "pythons"), &pid, process, BPF_ANY);
}

void sampler_remove_python(struct sampler *sampler, int32_t pid,
			   const struct python_process *process)
{
	struct python_process known;

	/* Another process may have the id by now. */
	if (!bpf_map_lookup_elem(shared_map(sampler, "pythons"), &pid, &known) &&
	    known.salt == process->salt)
		(void)bpf_map_delete_elem(shared_map(sampler, "pythons"), &pid);
}

struct sampler_losses sampler_losses(const struct sampler *sampler)
{
	int cpu_count = libbpf_num_possible_cpus();
	struct sampler_losses lost = { 0 };
	uint32_t key = 0;

	if (cpu_count <= 0 || !sampler || !sampler->objects.count)
		return lost;
	AUTO_FREE struct sampler_account *accounts =
		NEW_ARRAY(struct sampler_account, (size_t)cpu_count);

	(void)bpf_map_lookup_elem(shared_map(sampler, "accounts"), &key, accounts);
	for (int cpu = 0; cpu < cpu_count; cpu++) {
		lost.samples += accounts[cpu].lost_samples;
		lost.waits += accounts[cpu].lost_waits;
	}
	return lost;
}
