/* The sampler's ring buffers: their sizes, and merging their records by time. */
#include <linux/bpf.h>
#include <unistd.h>

#include "capture/bpf/targets_abi.h"
#include "capture/sample_rings.h"
#include "unit.h"

/* Rings in plain memory, laid out as the kernel's: two pages of positions, then the data. */
#define FAKE_RING_SIZE (16 * MIB)

static void fake_rings_init(struct sample_rings *rings, size_t count)
{
	size_t page = (size_t)getpagesize();

	for (size_t i = 0; i < count; i++) {
		struct sample_ring added = { .ring = BPF_RING_CLOSED };

		added.ring.size = FAKE_RING_SIZE;
		added.ring.consumer_page = calloc(1, 2 * page + FAKE_RING_SIZE);
		added.ring.producer_page = added.ring.consumer_page + page / sizeof(uint64_t);
		vector_push(&rings->each, added);
	}
}

static void fake_rings_deinit(struct sample_rings *rings)
{
	vector_each(each, &rings->each)
		free(each->ring.consumer_page);
	vector_deinit(&rings->each);
	vector_deinit(&rings->by_time);
}

/* Returns the record's header. */
static uint64_t *write_record(struct sample_ring *ring, const void *record, size_t size)
{
	uint64_t *position = (uint64_t *)ring->ring.producer_page;
	uint64_t *header = (uint64_t *)((char *)position + getpagesize() + *position);

	*header = size;
	memcpy(header + 1, record, size);
	*position += BPF_RINGBUF_HDR_SZ + size;
	return header;
}

static uint64_t *write_head(struct sample_ring *ring, uint32_t writer, uint64_t time)
{
	struct sampler_head head = { { SAMPLER_SAMPLE, writer }, time, .piece_count = time % 3 };

	return write_record(ring, &head, sizeof(head));
}

static void write_pieces(struct sample_ring *ring, uint32_t writer, uint64_t time)
{
	struct sampler_piece piece = { { SAMPLER_PIECE, writer }, .address = time };

	for (uint64_t i = 0; i < time % 3; i++)
		write_record(ring, &piece, sizeof(piece));
}

/* Checks that the samples follow `*last` one by one, each with its own pieces. */
static void read_round(struct sample_rings *rings, uint64_t limit, uint64_t *last)
{
	CLEANUP(free_pointer_at) sampler_pieces pieces = { 0 };
	struct ring_entry entry;

	sample_rings_refresh(rings, limit);
	while (sample_rings_next(rings, &entry)) {
		assert_int_equal(entry.time, ++*last);
		ring_entry_find_pieces(&entry, &pieces);
		assert_int_equal(pieces.count, entry.time % 3);
		vector_each(piece, &pieces)
			assert_int_equal((*piece)->address, entry.time);
		ring_entry_release(&entry);
	}
	sample_rings_finish(rings);
}

TEST(rings_merge_in_order_with_each_samples_own_pieces)
{
	CLEANUP(fake_rings_deinit) struct sample_rings rings = { 0 };
	uint64_t time = 0;
	uint64_t last = 0;

	fake_rings_init(&rings, 7);
	for (int round = 0; round < 100; round++) {
		/* Two CPUs that share a ring write at once. */
		for (uint32_t pairs = random_below(30); pairs; pairs--, time += 2) {
			struct sample_ring *ring =
				&rings.each.items[random_below(rings.each.count)];

			write_head(ring, 0, time + 1);
			write_head(ring, 1, time + 2);
			write_pieces(ring, 1, time + 2);
			write_pieces(ring, 0, time + 1);
		}
		uint64_t limit = last + random_below(time - last + 1);

		read_round(&rings, limit, &last);
		assert_int_equal(last, limit);
	}
	read_round(&rings, time, &last);
	vector_each(each, &rings.each)
		assert_int_equal(*each->ring.consumer_page, *each->ring.producer_page);
}

TEST(a_record_being_written_holds_back_the_other_rings)
{
	CLEANUP(fake_rings_deinit) struct sample_rings rings = { 0 };
	uint64_t last = 2;

	fake_rings_init(&rings, 2);
	uint64_t *unfinished = write_head(&rings.each.items[0], 0, 3);

	write_head(&rings.each.items[1], 1, 4);
	write_pieces(&rings.each.items[1], 1, 4);
	*unfinished |= BPF_RINGBUF_BUSY_BIT;
	read_round(&rings, 9, &last);
	assert_true(rings.is_stalled && last == 2);
	*unfinished &= ~(uint64_t)BPF_RINGBUF_BUSY_BIT;
	read_round(&rings, 9, &last);
	assert_true(!rings.is_stalled && last == 4);
}

TEST(every_cpu_has_a_ring_that_holds_the_deepest_stack)
{
	const uint64_t frequencies[] = { 0, 19, 999, 25000 };

	for (size_t cpus = 1; cpus <= CPU_LIMIT; cpus += 1 + random_below(cpus)) {
		for (size_t i = 0; i < COUNT_OF(frequencies); i++) {
			struct ring_layout layout = ring_layout_for(cpus, frequencies[i]);

			assert_int_equal((cpus - 1) / layout.cpus_per_ring, layout.count - 1);
			assert_true(layout.size >= 2 * SAMPLER_STACK_LIMIT);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rings_merge_in_order_with_each_samples_own_pieces),
		cmocka_unit_test(a_record_being_written_holds_back_the_other_rings),
		cmocka_unit_test(every_cpu_has_a_ring_that_holds_the_deepest_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
