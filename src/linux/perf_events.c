#include "linux/perf_events.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

/* A PERF_RECORD_MMAP2 with a path longer than nearly any. */
#define MAPPING_RECORD_SIZE KIB

struct perf_event_attr perf_attributes(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = type,
		.config = config,
		.disabled = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

int perf_open_in_group(const struct perf_event_attr *attributes, struct perf_scope scope, int cpu,
		       int leader)
{
	return (int)syscall(SYS_perf_event_open, attributes, scope.task, cpu, leader,
			    PERF_FLAG_FD_CLOEXEC | (scope.is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

int perf_probe(const struct perf_event_attr *attributes, struct perf_scope scope, int cpu)
{
	AUTO_CLOSE int fd = perf_open(attributes, scope, cpu);

	return fd < 0 ? errno : 0;
}

bool perf_has_inherit_thread(void)
{
	struct perf_event_attr probe = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	probe.exclude_kernel = probe.inherit = probe.inherit_thread = 1;
	return perf_probe(&probe, OWN_SCOPE, ANY_CPU) != EINVAL;
}

int perf_ring_init(struct perf_ring *ring, int cpu, size_t size, size_t wake_at)
{
	struct perf_event_attr owner = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	size_t page_size = (size_t)getpagesize();

	owner.exclude_kernel = 1;
	owner.watermark = 1;
	owner.wakeup_watermark = (uint32_t)wake_at;
	*ring = (struct perf_ring){ .fd = perf_open(&owner, OWN_SCOPE, cpu) };
	if (ring->fd < 0)
		return errno;
	void *memory =
		mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);

	if (memory == MAP_FAILED)
		return errno;
	ring->control = memory;
	ring->data = (uint8_t *)memory + page_size;
	ring->size = size;
	return 0;
}

void perf_ring_deinit(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, (size_t)getpagesize() + ring->size);
	ring->control = NULL;
	file_close(&ring->fd);
	buffer_deinit(&ring->joined);
}

void perf_ring_refresh(struct perf_ring *ring)
{
	ring->end = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	ring->most_unread = MAX(ring->most_unread, ring->end - ring->position);
}

/* What fills it is seen by two refreshes at most, and a record takes up to a quarter. */
bool perf_ring_may_have_overflowed(const struct perf_ring *ring)
{
	uint64_t unread =
		__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - ring->position;

	return MAX(ring->most_unread, unread) > ring->size / 3;
}

bool perf_ring_peek(struct perf_ring *ring, uint64_t position, struct perf_event_header *header,
		    struct cursor *body)
{
	size_t offset = position & (ring->size - 1);
	const void *record = ring->data + offset;

	if (position >= ring->end)
		return false;
	memcpy(header, record, sizeof(*header));
	if (header->size < sizeof(*header))
		return false;
	if (offset + header->size > ring->size) {
		ring->joined.size = 0;
		buffer_append(&ring->joined, record, ring->size - offset);
		buffer_append(&ring->joined, ring->data, header->size - (ring->size - offset));
		record = ring->joined.data;
	}
	*body = cursor_over((const char *)record + sizeof(*header), header->size - sizeof(*header));
	return true;
}

void perf_ring_consume(struct perf_ring *ring, size_t size)
{
	uint64_t tail = ring->position;

	ring->position += size;
	__atomic_store_n(&ring->control->data_tail, ring->position, __ATOMIC_RELEASE);
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

	/* The kernel tells of a loss only afterwards, when later samples have long been unwound. */
	if (head - tail + MAPPING_RECORD_SIZE <= ring->size)
		return;
	ring->full_at = ring->full_at ? ring->full_at : head;
	ring->full_until = clock_now();
}

bool perf_ring_reached_gap(struct perf_ring *ring)
{
	if (!ring->full_at || ring->position < ring->full_at)
		return false;
	ring->full_at = 0;
	return true;
}
