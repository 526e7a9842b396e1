/* The recording format: round trips, truncated files, flipped bits and malformed blocks. */
#include <unistd.h>

#include "base/file.h"
#include "recording/block_reader.h"
#include "recording/format.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "unit.h"

#define FLUSHES 8
#define SAMPLES_IN_A_FLUSH 50

struct recording {
	struct profile profile;
	sample_vector samples;
	struct recording_health health;
	struct buffer file;
	size_t flush_ends[FLUSHES];
};

static void recording_deinit(struct recording *recording)
{
	profile_deinit(&recording->profile);
	vector_deinit(&recording->samples);
	buffer_deinit(&recording->file);
}

#define LOCAL_RECORDING(name) CLEANUP(recording_deinit) struct recording name = { 0 }

static string_id random_string(struct profile *profile)
{
	AUTO_FREE char *text = string_format("name %u", random_below(200));

	return strings_intern(&profile->strings, text);
}

static uint64_t random_count(void)
{
	return random_below(3) ? 1 : 1 + (random_word() >> (33 + random_below(31)));
}

static label_set_id random_labels(struct profile *profile)
{
	CLEANUP(free_pointer_at) label_vector labels = { 0 };

	while (random_below(2)) {
		vector_push(&labels, { random_string(profile), .text = random_string(profile) });
		vector_push(&labels, { random_string(profile), 0, (int64_t)random_word(),
				       .unit = random_string(profile) });
	}
	return profile_intern_labels(profile, &labels);
}

static struct sample random_sample(struct profile *profile)
{
	module_id module =
		profile_intern_module(profile, (struct module){ .path = random_string(profile),
								.kind = MODULE_NATIVE,
								.addressing = ADDRESS_LINKED,
								.instance = random_below(2) });
	uint64_t address = random_word() | 0xff;
	location_id location = profile_intern_location(profile, module, address, address - 0xff);
	struct source_frame frames[] = { { random_string(profile), .line = 7 },
					 { random_string(profile),
					   random_string(profile),
					   random_below(999),
					   { random_string(profile), random_below(999),
					     random_below(3), random_string(profile),
					     random_below(2), 0 } } };

	profile_name_location(profile, location, address - 9, frames, 1 + random_below(2));
	return (struct sample){
		.time = random_word(),
		.count = random_count(),
		.period = random_word(),
		.thread = profile_intern_thread(profile, (int32_t)random_below(5),
						(int32_t)random_below(9), "thread"),
		.stack = profile_intern_stack(profile, random_below(profile->stacks.count),
					      location),
		.cpu = random_below(64),
		.cut = (uint16_t)random_below(CUT_DAMAGED),
		.labels = random_labels(profile),
	};
}

static void write_random(struct recording *recording)
{
	struct output output = { .fd = file_from_memory((struct span){ 0 }) };

	profile_init(&recording->profile);
	vector_push(&recording->profile.events,
		    { .name = random_string(&recording->profile), .frequency = 99 });
	struct recording_writer *writer = recording_writer_create(&recording->profile, &output);

	for (int flush = 0; flush < FLUSHES; flush++) {
		for (int i = 0; i < SAMPLES_IN_A_FLUSH; i++) {
			vector_push(&recording->samples, random_sample(&recording->profile));
			recording_writer_add(writer, &vector_last(&recording->samples));
		}
		recording->profile.losses[LOSS_SAMPLES] += 3;
		assert_null(flush + 1 < FLUSHES ? recording_writer_flush(writer)
						: recording_writer_finish(writer));
		recording->flush_ends[flush] = output.written;
	}
	recording_writer_destroy(writer);
	lseek(output.fd, 0, SEEK_SET);
	assert_true(file_read_rest(output.fd, SIZE_MAX, &recording->file));
	output_deinit(&output);
}

static void collect(void *samples, const struct sample *sample)
{
	vector_push((sample_vector *)samples, *sample);
}

static void read_back(struct recording *copy, const void *bytes, size_t size)
{
	struct input input = { .fd = file_from_memory((struct span){ bytes, size }),
			       .name = "test" };

	profile_init(&copy->profile);
	lseek(input.fd, 0, SEEK_SET);
	assert_null(
		recording_read(&input, &copy->profile,
			       (struct sample_sink){ .accept = collect, .context = &copy->samples },
			       NULL, &copy->health));
	input_deinit(&input);
}

#define assert_tables_equal(a, b)                                                                  \
	do {                                                                                       \
		assert_int_equal((a)->count, (b)->count);                                          \
		assert_memory_equal((a)->items, (b)->items, (a)->count *vector_item_size(a));      \
	} while (0)

/* Without their padding. */
static void assert_samples_equal(const sample_vector *a, const sample_vector *b)
{
	assert_int_equal(a->count, b->count);
	for (size_t i = 0; i < a->count; i++)
		assert_memory_equal(&a->items[i], &b->items[i],
				    offsetof(struct sample, labels) + sizeof(label_set_id));
}

TEST(a_set_of_labels_has_one_id_in_any_order)
{
	CLEANUP(profile_deinit) struct profile profile;
	CLEANUP(free_pointer_at) label_vector labels = { 0 };

	profile_init(&profile);
	for (int round = 0; round < 500; round++) {
		label_set_id set = random_labels(&profile);

		for (label_set_id id = set; id; id = profile.label_sets.items[id].rest) {
			size_t place = random_below(labels.count + 1);

			vector_push(&labels, { 0 });
			vector_last(&labels) = labels.items[place];
			labels.items[place] = profile.label_sets.items[id];
		}
		assert_int_equal(profile_intern_labels(&profile, &labels), set);
	}
	assert_true(profile.label_sets.count > 500);
}

static void collect_wait(void *labels, const struct wait *wait)
{
	vector_push((id_vector *)labels, wait->labels);
}

/* So many that they fill several blocks. */
TEST(waits_and_events_keep_their_labels)
{
	const uint32_t count = 150000;
	CLEANUP(profile_deinit) struct profile profile;
	CLEANUP(profile_deinit) struct profile copy;
	CLEANUP(recorded_trace_deinit) struct recorded_trace trace = { 0 };
	CLEANUP(free_pointer_at) id_vector written = { 0 };
	CLEANUP(free_pointer_at) id_vector read = { 0 };
	struct output output = { .fd = file_from_memory((struct span){ 0 }) };
	struct input input = { .fd = file_duplicate(output.fd), .name = "test" };
	struct recording_health health;

	profile_init(&profile);
	profile_init(&copy);
	struct sample place = random_sample(&profile);
	struct recording_writer *writer = recording_writer_create(&profile, &output);

	for (uint32_t i = 0; i < count; i++) {
		vector_push(&written, i % 100 ? random_below(profile.label_sets.count)
					      : random_labels(&profile));
		recording_writer_add_wait(writer,
					  &(struct wait){ i, .labels = vector_last(&written) });
		recording_writer_add_event_stack(
			writer, (struct event_stack){ random_word(), -5, .stack = place.stack });
		recording_writer_add_event_stack(
			writer, (struct event_stack){ i, profile.threads.items[place.thread].tid,
						      place.stack, vector_last(&written),
						      .cut = CUT_TOO_DEEP });
	}
	assert_null(recording_writer_finish(writer));
	recording_writer_destroy(writer);
	lseek(input.fd, 0, SEEK_SET);
	assert_null(recording_read(
		&input, &copy,
		(struct sample_sink){ .context = &read, .accept_wait = collect_wait }, &trace,
		&health));
	assert_tables_equal(&read, &written);
	for (uint32_t i = 0; i < count; i++) {
		struct trace_event event = { i, .thread = place.thread };

		recorded_trace_join(&trace, &copy, &event);
		assert_true(event.stack == place.stack && event.cut == CUT_TOO_DEEP);
		assert_int_equal(event.labels, written.items[i]);
	}
	input_deinit(&input);
	output_deinit(&output);
}

TEST(everything_survives_a_round_trip)
{
	LOCAL_RECORDING(original);
	LOCAL_RECORDING(copy);

	write_random(&original);
	read_back(&copy, original.file.data, original.file.size);
	assert_true(copy.health.finished && !copy.health.damaged_chunks);
	assert_samples_equal(&copy.samples, &original.samples);
	assert_tables_equal(&copy.profile.modules, &original.profile.modules);
	assert_tables_equal(&copy.profile.stacks, &original.profile.stacks);
	assert_tables_equal(&copy.profile.label_sets, &original.profile.label_sets);
	assert_tables_equal(&copy.profile.threads, &original.profile.threads);
	assert_tables_equal(&copy.profile.locations, &original.profile.locations);
	assert_tables_equal(&copy.profile.source_frames, &original.profile.source_frames);
	assert_int_equal(copy.profile.losses[LOSS_SAMPLES], 3 * FLUSHES);
	for (string_id id = 0; id < original.profile.strings.texts.count; id++)
		assert_string_equal(profile_text(&copy.profile, id),
				    profile_text(&original.profile, id));
}

TEST(counts_stay_with_their_samples_across_blocks_and_chunks)
{
	struct output output = { .fd = file_from_memory((struct span){ 0 }) };
	LOCAL_RECORDING(original);
	LOCAL_RECORDING(copy);

	profile_init(&original.profile);
	struct recording_writer *writer = recording_writer_create(&original.profile, &output);

	for (int i = 0; i < 400000; i++) {
		vector_push(&original.samples, { .time = random_word(), .count = random_count() });
		recording_writer_add(writer, &vector_last(&original.samples));
	}
	assert_null(recording_writer_finish(writer));
	recording_writer_destroy(writer);
	lseek(output.fd, 0, SEEK_SET);
	assert_true(file_read_rest(output.fd, SIZE_MAX, &original.file));
	output_deinit(&output);
	assert_true(original.file.size > 3 * MIB);
	read_back(&copy, original.file.data, original.file.size);
	assert_samples_equal(&copy.samples, &original.samples);
}

TEST(counts_apply_to_the_next_block_alone_and_must_make_sense)
{
#define TWO_SAMPLES BLOCK_SAMPLES, 14, 1, 1, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0
	const uint8_t sound[] = { BLOCK_SAMPLE_COUNTS, 2, 1, 9, TWO_SAMPLES, TWO_SAMPLES };
	const uint8_t zero[] = { BLOCK_SAMPLE_COUNTS, 2, 0, 0, TWO_SAMPLES };
	const uint8_t cut_off[] = { BLOCK_SAMPLE_COUNTS, 1, 0, TWO_SAMPLES };
	LOCAL_RECORDING(copy);
	struct block_reader reader = { .profile = &copy.profile,
				       .sink = { .accept = collect, .context = &copy.samples } };

	profile_init(&copy.profile);
	assert_true(block_reader_apply(&reader, cursor_over(sound, sizeof(sound))));
	assert_false(block_reader_apply(&reader, cursor_over(zero, sizeof(zero))));
	assert_false(block_reader_apply(&reader, cursor_over(cut_off, sizeof(cut_off))));
	block_reader_deinit(&reader);
	assert_int_equal(copy.samples.count, 4);
	for (size_t i = 0; i < copy.samples.count; i++)
		assert_int_equal(copy.samples.items[i].count, i == 1 ? 9 : 1);
}

TEST(a_cut_keeps_every_flush_before_it)
{
	LOCAL_RECORDING(original);

	write_random(&original);
	for (size_t size = 16; size < original.file.size; size += 1 + random_below(80)) {
		LOCAL_RECORDING(copy);
		size_t flushes = 0;

		while (original.flush_ends[flushes] <= size)
			flushes++;
		read_back(&copy, original.file.data, size);
		assert_true(!copy.health.finished && !copy.health.damaged_chunks);
		assert_int_equal(copy.samples.count, flushes * SAMPLES_IN_A_FLUSH);
	}
}

TEST(a_flipped_bit_is_noticed_and_costs_one_flush)
{
	LOCAL_RECORDING(original);

	write_random(&original);
	for (int i = 0; i < 300; i++) {
		uint8_t *byte =
			(uint8_t *)original.file.data + 16 + random_below(original.file.size - 16);
		uint8_t bit = (uint8_t)(1 << random_below(8));
		LOCAL_RECORDING(copy);

		*byte ^= bit;
		read_back(&copy, original.file.data, original.file.size);
		*byte ^= bit;
		assert_int_equal(copy.health.damaged_chunks, 1);
		assert_int_equal(copy.samples.count, (FLUSHES - 1) * SAMPLES_IN_A_FLUSH);
	}
}

static void assert_is_consistent(const struct recording *recording)
{
	const struct profile *profile = &recording->profile;

	for (size_t id = 1; id < profile->stacks.count; id++)
		assert_true(profile->stacks.items[id].caller < id &&
			    profile->stacks.items[id].location < profile->locations.count);
	vector_each(location, &profile->locations)
		assert_true(location->module < profile->modules.count &&
			    location->first_frame + location->frame_count <=
				    profile->source_frames.count);
	vector_each(sample, &recording->samples)
		assert_true(sample->stack < profile->stacks.count &&
			    sample->thread < profile->threads.count &&
			    sample->event < profile->events.count && sample->cut < CUT_COUNT);
}

/* A checksum stops accidents, not a file that was made wrong. */
TEST(no_block_can_make_an_id_point_outside_its_table)
{
	size_t samples = 0;

	for (int i = 0; i < 2000; i++) {
		LOCAL_RECORDING(copy);
		struct block_reader reader = { .profile = &copy.profile,
					       .sink = { .accept = collect,
							 .context = &copy.samples },
					       .missing_row_allowance = 100 };

		profile_init(&copy.profile);
		for (int j = 0; j < 20; j++) {
			uint8_t block[32] = { (uint8_t)random_below(BLOCK_SAMPLE_COUNTS + 1),
					      (uint8_t)random_below(sizeof(block) - 2) };

			for (size_t k = 2; k < sizeof(block); k++)
				block[k] = (uint8_t)random_below(random_below(8) ? 6 : 256);
			(void)block_reader_apply(&reader, cursor_over(block, 2U + block[1]));
		}
		block_reader_deinit(&reader);
		assert_is_consistent(&copy);
		samples += copy.samples.count;
	}
	assert_true(samples > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(everything_survives_a_round_trip),
		cmocka_unit_test(a_set_of_labels_has_one_id_in_any_order),
		cmocka_unit_test(waits_and_events_keep_their_labels),
		cmocka_unit_test(counts_stay_with_their_samples_across_blocks_and_chunks),
		cmocka_unit_test(counts_apply_to_the_next_block_alone_and_must_make_sense),
		cmocka_unit_test(a_cut_keeps_every_flush_before_it),
		cmocka_unit_test(a_flipped_bit_is_noticed_and_costs_one_flush),
		cmocka_unit_test(no_block_can_make_an_id_point_outside_its_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
