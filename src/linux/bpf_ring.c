#include "linux/bpf_ring.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "linux/bpf_loader.h"

#define RECORD_FLAGS (BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT)

static size_t page_size(void)
{
	return (size_t)getpagesize();
}

/*
 * The kernel maps the data pages twice in a row. A little of the second copy covers a record that
 * wraps.
 */
static size_t read_only_size(const struct bpf_ring *ring)
{
	return page_size() + ring->size + ring->overhang;
}

struct error *bpf_ring_init(struct bpf_ring *ring, const char *name, size_t size,
			    size_t largest_record)
{
	*ring = BPF_RING_CLOSED;
	ring->size = size;
	ring->overhang = MIN(size, (largest_record / page_size() + 1) * page_size());
	ring->fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, name, 0, 0, (uint32_t)size, NULL);
	if (ring->fd < 0)
		return bpf_loader_explain(errno);
	void *consumer = mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);

	if (consumer == MAP_FAILED)
		return bpf_loader_explain(errno);
	ring->consumer_page = consumer;
	void *producer = mmap(NULL, read_only_size(ring), PROT_READ, MAP_SHARED, ring->fd,
			      (off_t)page_size());

	if (producer == MAP_FAILED)
		return bpf_loader_explain(errno);
	ring->producer_page = producer;
	ring->wakeups = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_ctl(ring->wakeups, EPOLL_CTL_ADD, ring->fd,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return bpf_loader_explain(errno);
	return NULL;
}

void bpf_ring_deinit(struct bpf_ring *ring)
{
	if (ring->consumer_page)
		munmap(ring->consumer_page, page_size());
	if (ring->producer_page)
		munmap((void *)ring->producer_page, read_only_size(ring));
	file_close(&ring->wakeups);
	file_close(&ring->fd);
	*ring = BPF_RING_CLOSED;
}

uint64_t bpf_ring_reserved(const struct bpf_ring *ring)
{
	return __atomic_load_n(ring->producer_page, __ATOMIC_ACQUIRE);
}

void bpf_ring_refresh(struct bpf_ring *ring)
{
	struct epoll_event events[2];

	epoll_wait(ring->wakeups, events, COUNT_OF(events), 0);
	ring->end = bpf_ring_reserved(ring);
}

uint32_t bpf_ring_read(const struct bpf_ring *ring, uint64_t *position, struct span *record)
{
	const uint8_t *start =
		(const uint8_t *)ring->producer_page + page_size() + (*position & (ring->size - 1));
	uint32_t length = __atomic_load_n((const uint32_t *)start, __ATOMIC_ACQUIRE);

	*record = (struct span){ start + BPF_RINGBUF_HDR_SZ, length & ~RECORD_FLAGS };
	*position += BPF_RINGBUF_HDR_SZ + record->size; /* Sonde's records need no padding */
	return length & RECORD_FLAGS;
}

void bpf_ring_release(struct bpf_ring *ring, uint64_t position)
{
	ring->position = position;
	__atomic_store_n(ring->consumer_page, position, __ATOMIC_RELEASE);
}
