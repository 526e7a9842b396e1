#include "capture/sample_rings.h"

#include <linux/bpf.h>

/* Even the smallest holds the deepest stack, with room to spare. */
#define SLOW_RING_SIZE (4 * MIB)
#define USUAL_RING_SIZE (8 * MIB)
#define BURST_RING_SIZE (32 * MIB)
#define ALL_RINGS_SIZE (256 * MIB)
#define SLOW_FREQUENCY 100
#define USUAL_FREQUENCY 1000
#define CPUS_PER_RING 8
#define CPUS_PER_SLOW_RING 64
#define CPUS_FOR_USUAL_SIZE 4

struct ring_layout ring_layout_for(size_t cpu_count, uint64_t frequency)
{
	struct ring_layout layout = { BURST_RING_SIZE, .cpus_per_ring = CPUS_PER_RING };

	if (frequency && frequency <= SLOW_FREQUENCY)
		layout =
			(struct ring_layout){ SLOW_RING_SIZE, .cpus_per_ring = CPUS_PER_SLOW_RING };
	else if (frequency && frequency <= USUAL_FREQUENCY)
		layout.size = USUAL_RING_SIZE << (cpu_count > CPUS_FOR_USUAL_SIZE);
	layout.count = (uint32_t)((cpu_count + layout.cpus_per_ring - 1) / layout.cpus_per_ring);
	while (layout.size > USUAL_RING_SIZE && layout.size * layout.count > ALL_RINGS_SIZE)
		layout.size /= 2;
	return layout;
}

struct error *sample_rings_init(struct sample_rings *rings, struct ring_layout layout)
{
	*rings = (struct sample_rings){ 0 };
	for (uint32_t i = 0; i < layout.count; i++) {
		vector_push(&rings->each, { 0 });
		TRY(bpf_ring_init(&vector_last(&rings->each).ring, "sonde_samples", layout.size,
				  sizeof(struct sampler_piece)));
	}
	return NULL;
}

void sample_rings_deinit(struct sample_rings *rings)
{
	vector_each(each, &rings->each)
		bpf_ring_deinit(&each->ring);
	vector_deinit(&rings->each);
	vector_deinit(&rings->by_time);
}

static uint32_t read_record(const struct sample_ring *ring, uint64_t *position,
			    const struct sampler_record **record)
{
	struct span bytes;
	uint32_t flags = bpf_ring_read(&ring->ring, position, &bytes);

	*record = (const struct sampler_record *)bytes.data;
	return flags;
}

/* Moves the cursor over pieces. Returns whether it is then at a record of this round. */
static bool seek_record(struct sample_rings *rings, struct sample_ring *ring,
			struct heap_entry *found)
{
	const struct sampler_record *record;

	for (uint64_t next = ring->cursor; next < ring->ring.end; ring->cursor = next) {
		uint32_t flags = read_record(ring, &next, &record);

		if (flags & BPF_RINGBUF_BUSY_BIT) {
			rings->is_stalled = true;
			return false;
		}
		if (flags || record->kind == SAMPLER_PIECE)
			continue;
		uint64_t time = *(const uint64_t *)(record + 1);

		*found = (struct heap_entry){ (int64_t)time, ring };
		return time <= rings->limit;
	}
	return false;
}

void sample_rings_refresh(struct sample_rings *rings, uint64_t limit)
{
	struct heap_entry found;

	rings->limit = limit;
	rings->is_stalled = false;
	rings->by_time.count = 0;
	vector_each(ring, &rings->each)
		bpf_ring_refresh(&ring->ring);
	vector_each(ring, &rings->each) {
		if (seek_record(rings, ring, &found))
			heap_add(&rings->by_time, found);
	}
}

bool sample_rings_next(struct sample_rings *rings, struct ring_entry *entry)
{
	struct heap_entry found;

	/* The record that is being written may be older than any other. */
	if (rings->is_stalled || !rings->by_time.count)
		return false;
	struct sample_ring *ring = rings->by_time.items[0].item;

	read_record(ring, &ring->cursor, &entry->record);
	entry->time = (uint64_t)rings->by_time.items[0].key;
	entry->ring = ring;
	entry->end = ring->cursor;
	if (seek_record(rings, ring, &found))
		heap_replace_first(&rings->by_time, found);
	else
		heap_remove_first(&rings->by_time);
	return true;
}

void ring_entry_find_pieces(const struct ring_entry *entry, sampler_pieces *pieces)
{
	const struct sampler_head *head = (const struct sampler_head *)entry->record;
	const struct bpf_ring *ring = &entry->ring->ring;
	const struct sampler_record *record;

	pieces->count = 0;
	/* Writers keep changing the producer's position, so it is read only if it has to be. */
	for (uint64_t position = entry->end;
	     pieces->count < head->piece_count &&
	     (position < ring->end || position < bpf_ring_reserved(ring));) {
		if (!read_record(entry->ring, &position, &record) &&
		    record->kind == SAMPLER_PIECE && record->writer == head->record.writer)
			vector_push(pieces, (const struct sampler_piece *)record);
	}
}

void ring_entry_release(const struct ring_entry *entry)
{
	bpf_ring_release(&entry->ring->ring, entry->end);
}

void sample_rings_finish(struct sample_rings *rings)
{
	vector_each(ring, &rings->each)
		bpf_ring_release(&ring->ring, ring->cursor);
}
