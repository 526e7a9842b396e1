/*
 * libbpf's ring reader hands over one record at a time and then frees it. This one reads in place,
 * so that a sample's pieces stay in the ring while they are unwound and are never copied again.
 */
#include "kernel/sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/file.h"
#include "kernel/bpf_loader.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define SMALL_RING_SIZE (32 * MIB)
#define LARGE_RING_SIZE (64 * MIB)
#define MOST_CPUS_FOR_SMALL_RING 8
#define RECORD_FLAGS (BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT)
#define REACH_GROWTH 4

struct sampler {
	VECTOR(struct bpf_object *) objects;
	int ring;
	int wakeups; /* the ring itself is readable whenever it is not empty; this is edge-triggered
		      */
	size_t size;
	size_t page_size;
	uint64_t *consumer_page;
	const uint64_t *producer_page; /* the data follows */
	uint64_t position;
	uint64_t end;
	sampler_pieces pieces;
};

/* The kernel offers the data twice in a row. A little of the second copy covers a record that
 * wraps. */
static size_t read_only_size(const struct sampler *sampler)
{
	return sampler->page_size + sampler->size + 2 * sampler->page_size;
}

static struct error *map_ring(struct sampler *sampler)
{
	sampler->ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "sonde_samples", 0, 0,
				       (uint32_t)sampler->size, NULL);
	if (sampler->ring < 0)
		return bpf_loader_explain(errno);
	if (access(KERNEL_BTF, R_OK))
		return error_create("the kernel's BTF is missing from " KERNEL_BTF
				    "; use a kernel built with CONFIG_DEBUG_INFO_BTF");
	void *consumer = mmap(NULL, sampler->page_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			      sampler->ring, 0);

	if (consumer == MAP_FAILED)
		return bpf_loader_explain(errno);
	sampler->consumer_page = consumer;
	void *producer = mmap(NULL, read_only_size(sampler), PROT_READ, MAP_SHARED, sampler->ring,
			      (off_t)sampler->page_size);

	if (producer == MAP_FAILED)
		return bpf_loader_explain(errno);
	sampler->producer_page = producer;
	sampler->wakeups = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_ctl(sampler->wakeups, EPOLL_CTL_ADD, sampler->ring,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return bpf_loader_explain(errno);
	return NULL;
}

struct error *sampler_create(size_t cpu_count, struct sampler **sampler)
{
	*sampler = NEW(struct sampler);
	(*sampler)->size =
		cpu_count <= MOST_CPUS_FOR_SMALL_RING ? SMALL_RING_SIZE : LARGE_RING_SIZE;
	(*sampler)->wakeups = -1;
	(*sampler)->page_size = (size_t)getpagesize();
	struct error *error = map_ring(*sampler);

	if (error)
		sampler_destroy(TAKE(*sampler));
	return error;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	if (sampler->consumer_page)
		munmap(sampler->consumer_page, sampler->page_size);
	if (sampler->producer_page)
		munmap((void *)sampler->producer_page, read_only_size(sampler));
	vector_each(object, &sampler->objects)
		bpf_object__close(*object);
	file_close(&sampler->wakeups);
	file_close(&sampler->ring);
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
	settings.ring_size = sampler->size;
	settings.pid_namespace = (uint32_t)pid_namespace.st_ino;
	int result = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
						&settings, sizeof(settings));

	for (size_t i = 0; !result && sampler->objects.count && i < COUNT_OF(shared); i++)
		result = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, shared[i]),
					   shared_map(sampler, shared[i]));
	return result ? result
		      : bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "ring"),
					  sampler->ring);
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
	return sampler->wakeups;
}

void sampler_refresh(struct sampler *sampler)
{
	epoll_wait(sampler->wakeups, &(struct epoll_event){ 0 }, 1, 0);
	sampler->end = __atomic_load_n(sampler->producer_page, __ATOMIC_ACQUIRE);
}

/* Returns the record's flags, and steps `position` over it. */
static uint32_t read_record(const struct sampler *sampler, uint64_t *position,
			    const struct sampler_record **record)
{
	const char *start = (const char *)sampler->producer_page + sampler->page_size +
			    (*position & (sampler->size - 1));
	uint32_t length = __atomic_load_n((const uint32_t *)start, __ATOMIC_ACQUIRE);

	*record = (const struct sampler_record *)(start + BPF_RINGBUF_HDR_SZ);
	*position += BPF_RINGBUF_HDR_SZ + (length & ~RECORD_FLAGS); /* all kinds fill whole words */
	return length & RECORD_FLAGS;
}

static void release(struct sampler *sampler, uint64_t position)
{
	sampler->position = position;
	__atomic_store_n(sampler->consumer_page, position, __ATOMIC_RELEASE);
}

const struct sampler_head *sampler_peek(struct sampler *sampler)
{
	const struct sampler_head *head = NULL;
	const struct sampler_record *record;
	uint64_t position = sampler->position;

	for (uint64_t next = position; next < sampler->end; position = next) {
		uint32_t flags = read_record(sampler, &next, &record);

		if (!flags && record->kind != SAMPLER_PIECE)
			head = (const struct sampler_head *)record;
		if (head || flags & BPF_RINGBUF_BUSY_BIT)
			break;
	}
	release(sampler, position);
	return head;
}

bool sampler_is_drained(const struct sampler *sampler)
{
	return sampler->position >= sampler->end;
}

const sampler_pieces *sampler_gather(struct sampler *sampler, const struct sampler_head *head)
{
	uint64_t end = __atomic_load_n(sampler->producer_page, __ATOMIC_ACQUIRE);
	const struct sampler_record *record;

	sampler->pieces.count = 0;
	for (uint64_t position = sampler->position;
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
	uint64_t position = sampler->position;

	read_record(sampler, &position, &record);
	release(sampler, position);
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
