#include "recording/reader.h"

#include <zstd.h>

#include "model/roles.h"
#include "recording/block_reader.h"
#include "recording/format.h"

/* No chunk holds more rows: it closes near 2 MiB, and a row takes at least two bytes. */
#define ROWS_IN_A_CHUNK MIB
#define MOST_MISSING_ROWS (8 * MIB)
/* What a row takes in memory, roughly. */
#define ROW_SIZE 24
#define ROWS_IN_A_STORED_FILE 8

struct reader {
	struct input *input;
	struct block_reader blocks;
	struct buffer unpacked;
	uint32_t next_sequence;
	uint64_t damaged_chunks;
	uint64_t unpacked_total;
	bool skipped_bytes; /* since the last good chunk */
};

static struct error *read_header(struct input *input)
{
	struct recording_header header;
	struct span bytes = input_peek(input, sizeof(header));

	if (input->failure)
		return error_system(input->failure, "cannot read %s", input->name);
	if (!bytes.size)
		return error_create("%s is empty; make a recording with `sonde record`",
				    input->name);
	if (memcmp(bytes.data, RECORDING_MAGIC, MIN(bytes.size, sizeof(header.magic))) != 0)
		return error_create("%s is not a Sonde recording; make one with `sonde record`",
				    input->name);
	if (bytes.size < sizeof(header))
		return error_create("%s is cut off inside its header and holds no samples; copy or "
				    "record it again",
				    input->name);
	memcpy(&header, bytes.data, sizeof(header));
	if (header.version != RECORDING_VERSION)
		return error_create("%s has format version %u, and this Sonde reads version %d; "
				    "install a newer Sonde",
				    input->name, header.version, RECORDING_VERSION);
	input_skip(input, sizeof(header));
	return NULL;
}

static bool is_sound(const struct chunk_header *header)
{
	return !memcmp(header->magic, CHUNK_MAGIC, sizeof(header->magic)) &&
	       header->header_checksum == chunk_header_checksum(header) &&
	       header->stored_size <= CHUNK_SIZE_LIMIT && header->unpacked_size <= CHUNK_SIZE_LIMIT;
}

/* Steps to the next sound chunk header, and over it. */
static bool find_chunk(struct reader *reader, struct chunk_header *header)
{
	for (;;) {
		struct span bytes = input_peek(reader->input, sizeof(*header));

		if (bytes.size < sizeof(*header))
			return false;
		memcpy(header, bytes.data, sizeof(*header));
		if (is_sound(header)) {
			input_skip(reader->input, sizeof(*header));
			return true;
		}
		const uint8_t *candidate = memchr(bytes.data + 1, CHUNK_MAGIC[0], bytes.size - 1);

		input_skip(reader->input,
			   candidate ? (size_t)(candidate - bytes.data) : bytes.size);
		reader->skipped_bytes = true;
	}
}

static void count_damage(struct reader *reader, uint64_t chunks)
{
	uint64_t *allowance = &reader->blocks.missing_row_allowance;

	reader->damaged_chunks += chunks;
	*allowance = MIN(*allowance + chunks * ROWS_IN_A_CHUNK, MOST_MISSING_ROWS);
}

static bool apply_payload(struct reader *reader, const struct chunk_header *header,
			  const void *payload)
{
	char *unpacked = buffer_room(&reader->unpacked, header->unpacked_size);
	size_t size =
		ZSTD_decompress(unpacked, header->unpacked_size, payload, header->stored_size);

	reader->unpacked_total += header->unpacked_size;
	return size == header->unpacked_size &&
	       block_reader_apply(&reader->blocks, cursor_over(unpacked, size));
}

static void read_chunk(struct reader *reader, const struct chunk_header *header)
{
	struct span payload = input_peek(reader->input, header->stored_size);

	/* The search goes on inside a bad payload: if bytes are missing, the next chunk starts
	 * there. */
	if (recording_checksum(payload.data, header->stored_size) != header->payload_checksum) {
		reader->skipped_bytes = true;
		return;
	}
	if (header->sequence >= reader->next_sequence) {
		count_damage(reader, header->sequence - reader->next_sequence);
		reader->next_sequence = header->sequence + 1;
		reader->skipped_bytes = false;
		if (!apply_payload(reader, header, payload.data))
			count_damage(reader, 1);
	}
	input_skip(reader->input, header->stored_size);
}

static bool is_within_limits(const struct reader *reader)
{
	const struct profile *profile = reader->blocks.profile;
	uint64_t rows = profile->strings.texts.count + profile->metadata.count +
			profile->events.count + profile->modules.count + profile->locations.count +
			profile->stacks.count + profile->threads.count +
			profile->source_frames.count + profile->label_sets.count +
			profile->roles->functions.count;

	if (reader->blocks.trace)
		rows += ROWS_IN_A_STORED_FILE * reader->blocks.trace->files.count +
			reader->blocks.trace->stacks.count;
	return input_may_take(reader->input, MAX(reader->unpacked_total, rows * ROW_SIZE));
}

struct error *recording_read(struct input *input, struct profile *profile, struct sample_sink sink,
			     struct recorded_trace *trace, struct recording_health *health)
{
	struct reader reader = { .input = input,
				 .blocks = { .profile = profile, .sink = sink, .trace = trace } };
	struct chunk_header header;
	bool ends_inside_chunk = false;

	TRY(read_header(input));
	while (is_within_limits(&reader) && !reader.blocks.finished &&
	       find_chunk(&reader, &header)) {
		ends_inside_chunk = input_peek(input, header.stored_size).size < header.stored_size;
		if (!ends_inside_chunk)
			read_chunk(&reader, &header);
	}
	open_waits_close(&reader.blocks.open_waits, profile, !reader.blocks.finished, sink);
	health->finished = reader.blocks.finished;
	health->damaged_chunks = reader.damaged_chunks +
				 (input->failure || (reader.skipped_bytes && !ends_inside_chunk));
	block_reader_deinit(&reader.blocks);
	buffer_deinit(&reader.unpacked);
	return NULL;
}
