/*
 * The profile's tables only grow, so the writer keeps a count of what it has written from each and
 * a flush writes the rest, definitions before the things that use them.
 */
#include "recording/writer.h"

#include <errno.h>
#include <zstd.h>

#include "recording/format.h"
#include "recording/role_block.h"

#define COMPRESSION_LEVEL 3
/* A block, and then a chunk, is closed once it has passed this size. */
#define FULL_SIZE MIB

struct module_state {
	uint32_t symbol_quality;
	string_id problem;
	bool is_interpreter;
	struct name_checksums checksums;
};

struct recording_writer {
	struct profile *profile;
	struct output *output;
	ZSTD_CCtx *compressor;
	uint32_t sequence;
	struct buffer chunk;
	struct buffer block;
	struct buffer sample_counts;		   /* for the samples in `block` */
	struct buffer block_payloads;		   /* likewise */
	struct buffer labels;			   /* for the samples or waits in `block` */
	struct buffer declarations;		   /* for the names in `block` */
	size_t written[BLOCK_LABEL_SETS + 1];	   /* rows of each table, by its block type */
	VECTOR(struct module_state) module_states; /* as last written */
	VECTOR(struct sample) samples;
	struct buffer payloads; /* of those samples: each after its sample's index */
	VECTOR(struct wait) waits;
	VECTOR(struct thread_totals) totals;
	VECTOR(struct event_stack) event_stacks;
};

struct recording_writer *recording_writer_create(struct profile *profile, struct output *output)
{
	struct recording_writer *writer = NEW(struct recording_writer);
	struct recording_header header = { .version = RECORDING_VERSION };

	writer->profile = profile;
	writer->output = output;
	writer->compressor = ZSTD_createCCtx();
	/* Row 0 of these tables is implied, and never written. */
	writer->written[BLOCK_STRINGS] = 1;
	writer->written[BLOCK_LABEL_SETS] = 1;
	for (int type = BLOCK_MODULES; type <= BLOCK_THREADS; type++)
		writer->written[type] = 1;
	memcpy(header.magic, RECORDING_MAGIC, sizeof(header.magic));
	buffer_append(&output->pending, &header, sizeof(header));
	return writer;
}

void recording_writer_destroy(struct recording_writer *writer)
{
	if (!writer)
		return;
	ZSTD_freeCCtx(writer->compressor);
	buffer_deinit(&writer->chunk);
	buffer_deinit(&writer->block);
	buffer_deinit(&writer->sample_counts);
	buffer_deinit(&writer->block_payloads);
	buffer_deinit(&writer->payloads);
	buffer_deinit(&writer->declarations);
	buffer_deinit(&writer->labels);
	vector_deinit(&writer->event_stacks);
	vector_deinit(&writer->module_states);
	vector_deinit(&writer->samples);
	vector_deinit(&writer->waits);
	vector_deinit(&writer->totals);
	free(writer);
}

void recording_writer_add(struct recording_writer *writer, const struct sample *sample)
{
	vector_push(&writer->samples, *sample);
}

void recording_writer_add_payload(struct recording_writer *writer,
				  const struct sample_payload *payload)
{
	buffer_append_uleb(&writer->payloads, writer->samples.count - 1);
	payload_encode(payload, &writer->payloads);
}

void recording_writer_add_wait(struct recording_writer *writer, const struct wait *wait)
{
	vector_push(&writer->waits, *wait);
}

void recording_writer_add_totals(struct recording_writer *writer,
				 const struct thread_totals *totals)
{
	vector_push(&writer->totals, *totals);
}

void recording_writer_add_event_stack(struct recording_writer *writer, struct event_stack row)
{
	vector_push(&writer->event_stacks, row);
}

static void close_chunk(struct recording_writer *writer)
{
	struct buffer *file = &writer->output->pending;
	struct chunk_header header = { .sequence = writer->sequence++ };
	size_t room = ZSTD_compressBound(writer->chunk.size);
	char *start = buffer_room(file, sizeof(header) + room);
	size_t stored =
		ZSTD_compressCCtx(writer->compressor, start + sizeof(header), room,
				  writer->chunk.data, writer->chunk.size, COMPRESSION_LEVEL);

	if (ZSTD_isError(stored)) {
		writer->output->failure = ENOMEM;
		stored = 0;
	}
	memcpy(header.magic, CHUNK_MAGIC, sizeof(header.magic));
	header.stored_size = (uint32_t)stored;
	header.unpacked_size = (uint32_t)writer->chunk.size;
	header.payload_checksum = recording_checksum(start + sizeof(header), stored);
	header.header_checksum = chunk_header_checksum(&header);
	memcpy(start, &header, sizeof(header));
	file->size += sizeof(header) + stored;
	writer->chunk.size = 0;
}

static void move_block(struct buffer *chunk, enum block_type type, struct buffer *block)
{
	buffer_append_uleb(chunk, type);
	buffer_append_uleb(chunk, block->size);
	buffer_append(chunk, block->data, block->size);
	block->size = 0;
}

static void close_block(struct recording_writer *writer, enum block_type type)
{
	if (writer->chunk.size >= FULL_SIZE)
		close_chunk(writer);
	/* In one chunk with the rows that they add to, so that damage cannot part them. */
	if (writer->labels.size)
		move_block(&writer->chunk, BLOCK_LABELS, &writer->labels);
	if (writer->block_payloads.size)
		move_block(&writer->chunk, BLOCK_PAYLOADS, &writer->block_payloads);
	if (writer->sample_counts.size)
		move_block(&writer->chunk, BLOCK_SAMPLE_COUNTS, &writer->sample_counts);
	if (writer->declarations.size)
		move_block(&writer->chunk, BLOCK_DECLARATIONS, &writer->declarations);
	move_block(&writer->chunk, type, &writer->block);
}

static void put(struct recording_writer *writer, uint64_t value)
{
	buffer_append_uleb(&writer->block, value);
}

static void put_signed(struct recording_writer *writer, int64_t value)
{
	buffer_append_sleb(&writer->block, value);
}

static void put_string(struct recording_writer *writer, size_t id)
{
	const char *text = profile_text(writer->profile, (string_id)id);
	size_t length = strnlen(text, RECORDING_STRING_LIMIT);

	put(writer, length);
	buffer_append(&writer->block, text, length);
}

static void put_metadata_entry(struct recording_writer *writer, size_t id)
{
	const struct metadata_entry *entry = &writer->profile->metadata.items[id];

	put(writer, entry->key);
	put(writer, entry->value);
}

static void put_event(struct recording_writer *writer, size_t id)
{
	const struct event *event = &writer->profile->events.items[id];

	put(writer, event->name);
	put(writer, event->frequency);
	put(writer, event->period);
	put(writer, event->stack_limit);
}

static void put_module(struct recording_writer *writer, size_t id)
{
	const struct module *module = &writer->profile->modules.items[id];

	put(writer, module->path);
	put(writer, module->build_id);
	put(writer, module->kind);
	put(writer, module->addressing);
	put(writer, module->instance);
}

static void put_location(struct recording_writer *writer, size_t id)
{
	const struct location *location = &writer->profile->locations.items[id];

	put(writer, location->module);
	put(writer, location->address);
	put(writer, location->function_offset);
}

static void put_stack(struct recording_writer *writer, size_t id)
{
	const struct stack *stack = &writer->profile->stacks.items[id];

	put(writer, id - stack->caller);
	put(writer, stack->location);
}

static void put_thread(struct recording_writer *writer, size_t id)
{
	const struct thread *thread = &writer->profile->threads.items[id];

	put_signed(writer, thread->pid);
	put_signed(writer, thread->tid);
	put(writer, thread->name);
}

static void put_label_set(struct recording_writer *writer, size_t id)
{
	const struct label *label = &writer->profile->label_sets.items[id];

	put(writer, id - label->rest);
	put(writer, label->key);
	put(writer, label->text);
	put_signed(writer, label->number);
	put(writer, label->unit);
}

static void write_new_rows(struct recording_writer *writer, enum block_type type, size_t count,
			   void (*put_row)(struct recording_writer *, size_t))
{
	size_t *next = &writer->written[type];

	while (*next < count) {
		put(writer, *next);
		while (*next < count && writer->block.size < FULL_SIZE)
			put_row(writer, (*next)++);
		close_block(writer, type);
	}
}

static void append_declaration(struct buffer *out, const struct declaration *declaration)
{
	buffer_append_uleb(out, (declaration->is_local ? DECLARATION_IS_LOCAL : 0) |
					(declaration->unit ? DECLARATION_HAS_UNIT : 0));
	buffer_append_uleb(out, declaration->file);
	buffer_append_uleb(out, declaration->line);
	buffer_append_uleb(out, declaration->ordinal);
	buffer_append_uleb(out, declaration->signature);
	if (declaration->unit)
		buffer_append_uleb(out, declaration->unit);
}

static void put_names(struct recording_writer *writer, location_id id)
{
	const struct location *location = &writer->profile->locations.items[id];
	uint32_t kept = MIN(location->frame_count, RECORDING_INLINE_LIMIT);

	put(writer, id);
	put(writer, location->function_offset);
	put(writer, kept);
	for (uint32_t i = location->frame_count - kept; i < location->frame_count; i++) {
		const struct source_frame *frame =
			&writer->profile->source_frames.items[location->first_frame + i];

		put(writer, frame->function);
		put(writer, frame->file);
		put(writer, frame->line);
		append_declaration(&writer->declarations, &frame->declaration);
	}
}

static void write_names(struct recording_writer *writer)
{
	id_vector *named = &writer->profile->newly_named;

	for (size_t next = 0; next < named->count;) {
		while (next < named->count && writer->block.size < FULL_SIZE)
			put_names(writer, named->items[next++]);
		close_block(writer, BLOCK_NAMES);
	}
	named->count = 0;
}

static void write_module_states(struct recording_writer *writer)
{
	for (size_t id = 0; id < writer->profile->modules.count; id++) {
		const struct module *module = &writer->profile->modules.items[id];

		if (id == writer->module_states.count)
			vector_push(&writer->module_states, { 0 });
		struct module_state *state = &writer->module_states.items[id];

		if (state->symbol_quality == module->symbol_quality &&
		    state->problem == module->problem &&
		    state->is_interpreter == module->is_interpreter &&
		    !memcmp(&state->checksums, &module->checksums, sizeof(state->checksums)))
			continue;
		*state = (struct module_state){ module->symbol_quality, module->problem,
						module->is_interpreter, module->checksums };
		put(writer, id);
		put(writer, module->symbol_quality);
		put(writer, module->problem);
		put(writer, module->is_interpreter);
		put(writer, module->checksums.exports);
		put(writer, module->checksums.functions);
		put(writer, module->checksums.dwarf);
		put(writer, module->checksums.debug_link);
		close_block(writer, BLOCK_MODULE_NAMING);
	}
}

static void write_roles(struct recording_writer *writer)
{
	while (writer->written[BLOCK_ROLES] < writer->profile->roles->functions.count) {
		role_block_write(writer->profile, &writer->written[BLOCK_ROLES], &writer->block,
				 FULL_SIZE);
		if (writer->block.size)
			close_block(writer, BLOCK_ROLES);
	}
}

static void write_event_formats(struct recording_writer *writer, size_t first)
{
	for (size_t id = first; id < writer->profile->events.count; id++) {
		if (!writer->profile->events.items[id].format)
			continue;
		put(writer, id);
		put(writer, writer->profile->events.items[id].format);
		close_block(writer, BLOCK_EVENT_FORMAT);
	}
}

/* A block that has entries for some of the rows of the block after it. */
struct sparse_column {
	struct buffer *entries;
	size_t next_row; /* the one after that of its last entry */
};

/* Starts the entry of a row, and returns where its contents go. */
static struct buffer *begin_entry(struct sparse_column *column, size_t row)
{
	buffer_append_uleb(column->entries, row - column->next_row);
	column->next_row = row + 1;
	return column->entries;
}

/* Moves the next of `payloads` into the column, if it is that of the sample in `row`. */
static void put_payload(struct sparse_column *column, struct cursor *payloads, size_t row)
{
	struct cursor entry = *payloads;

	if (!entry.left || cursor_uleb(&entry) != row)
		return;
	struct sample_payload payload = payload_decode(&entry);

	payload_encode(&payload, begin_entry(column, row));
	*payloads = entry;
}

/* Counts the sparse columns that go before the block as part of it. */
static bool block_has_room(const struct recording_writer *writer)
{
	size_t columns =
		writer->sample_counts.size + writer->block_payloads.size + writer->labels.size;

	return writer->block.size + columns < FULL_SIZE;
}

static void put_sample(struct recording_writer *writer, const struct sample *sample,
		       const struct sample *previous)
{
	put_signed(writer, (int64_t)(sample->time - previous->time));
	put_signed(writer, (int64_t)(sample->period - previous->period));
	put(writer, sample->event);
	put(writer, sample->cpu);
	put(writer, sample->thread);
	put(writer,
	    sample->cut | (sample->holds_interpreter_lock ? SAMPLE_HOLDS_INTERPRETER_LOCK : 0));
	put(writer, sample->stack);
}

static void write_samples(struct recording_writer *writer)
{
	static const struct sample origin;
	struct cursor pending_payloads = cursor_over(writer->payloads.data, writer->payloads.size);

	for (size_t next = 0; next < writer->samples.count;) {
		struct sparse_column counts = { &writer->sample_counts, next };
		struct sparse_column payloads = { &writer->block_payloads, next };
		struct sparse_column labels = { &writer->labels, next };

		for (const struct sample *previous = &origin;
		     next < writer->samples.count && block_has_room(writer); next++) {
			const struct sample *sample = &writer->samples.items[next];

			if (sample->count > 1)
				buffer_append_uleb(begin_entry(&counts, next),
						   MIN(sample->count, RECORDING_COUNT_LIMIT));
			if (sample->labels)
				buffer_append_uleb(begin_entry(&labels, next), sample->labels);
			put_payload(&payloads, &pending_payloads, next);
			put_sample(writer, sample, previous);
			previous = sample;
		}
		close_block(writer, BLOCK_SAMPLES);
	}
	writer->samples.count = 0;
	writer->payloads.size = 0;
}

static void put_wait_time(struct recording_writer *writer, struct wait_time time)
{
	put(writer, time.blocked);
	put(writer, time.runnable);
}

static void put_wait(struct recording_writer *writer, const struct wait *wait,
		     uint64_t previous_start)
{
	put_signed(writer, (int64_t)(wait->start - previous_start));
	put(writer,
	    (wait->is_open ? WAIT_IS_OPEN : 0) | (wait_is_sampled(wait) ? WAIT_HAS_WEIGHT : 0));
	put_wait_time(writer, wait->length);
	if (wait_is_sampled(wait))
		put_wait_time(writer, wait->weight);
	put(writer, (uint8_t)wait->state);
	put(writer, wait->reason);
	put(writer, wait->cpu);
	put(writer, wait->thread);
	put(writer, wait->cut);
	put(writer, wait->stack);
	put(writer, wait->waker);
	put(writer, wait->waker_cut);
	put(writer, wait->waker_stack);
}

static void write_waits(struct recording_writer *writer)
{
	for (size_t next = 0; next < writer->waits.count;) {
		struct sparse_column labels = { &writer->labels, next };

		for (uint64_t previous = 0; next < writer->waits.count && block_has_room(writer);
		     next++) {
			const struct wait *wait = &writer->waits.items[next];

			if (wait->labels)
				buffer_append_uleb(begin_entry(&labels, next), wait->labels);
			put_wait(writer, wait, previous);
			previous = wait->start;
		}
		close_block(writer, BLOCK_WAITS);
	}
	writer->waits.count = 0;
}

static void write_event_stacks(struct recording_writer *writer)
{
	for (size_t next = 0; next < writer->event_stacks.count;) {
		for (uint64_t previous = 0;
		     next < writer->event_stacks.count && block_has_room(writer); next++) {
			const struct event_stack *row = &writer->event_stacks.items[next];

			put_signed(writer, (int64_t)(row->time - previous));
			put_signed(writer, row->tid);
			put(writer, row->cut);
			put(writer, row->stack);
			put(writer, row->labels);
			previous = row->time;
		}
		close_block(writer, BLOCK_EVENT_STACKS);
	}
	writer->event_stacks.count = 0;
}

static void write_totals(struct recording_writer *writer)
{
	for (size_t next = 0; next < writer->totals.count;) {
		while (next < writer->totals.count && writer->block.size < FULL_SIZE) {
			const struct thread_totals *totals = &writer->totals.items[next++];

			put(writer, totals->time);
			put(writer, totals->running);
			put_wait_time(writer, totals->unrecorded);
			put(writer, totals->cpu);
			put(writer, totals->thread);
		}
		close_block(writer, BLOCK_THREAD_TOTALS);
	}
	writer->totals.count = 0;
}

void recording_writer_add_trace_part(struct recording_writer *writer, struct file_part part)
{
	buffer_append(&writer->block, part.path, strlen(part.path) + 1);
	put(writer, part.offset);
	buffer_append(&writer->block, part.bytes.data, part.bytes.size);
	close_block(writer, BLOCK_TRACE_PART);
	output_drain(writer->output);
}

static void write_progress(struct recording_writer *writer)
{
	put(writer, writer->profile->start_time);
	put(writer, writer->profile->end_time);
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		put(writer, writer->profile->losses[loss]);
	close_block(writer, BLOCK_PROGRESS);
}

static void write_news(struct recording_writer *writer)
{
	const struct profile *profile = writer->profile;
	size_t first_new_event = writer->written[BLOCK_EVENTS];

	write_new_rows(writer, BLOCK_STRINGS, profile->strings.texts.count, put_string);
	write_new_rows(writer, BLOCK_METADATA, profile->metadata.count, put_metadata_entry);
	write_new_rows(writer, BLOCK_EVENTS, profile->events.count, put_event);
	write_event_formats(writer, first_new_event);
	write_new_rows(writer, BLOCK_MODULES, profile->modules.count, put_module);
	write_new_rows(writer, BLOCK_LOCATIONS, profile->locations.count, put_location);
	write_new_rows(writer, BLOCK_STACKS, profile->stacks.count, put_stack);
	write_new_rows(writer, BLOCK_THREADS, profile->threads.count, put_thread);
	write_new_rows(writer, BLOCK_LABEL_SETS, profile->label_sets.count, put_label_set);
	role_block_classify_new_frames(profile);
	write_names(writer);
	write_module_states(writer);
	write_roles(writer);
	write_progress(writer);
	write_samples(writer);
	write_waits(writer);
	write_totals(writer);
	write_event_stacks(writer);
}

struct error *recording_writer_flush(struct recording_writer *writer)
{
	write_news(writer);
	close_chunk(writer);
	return output_flush(writer->output);
}

struct error *recording_writer_finish(struct recording_writer *writer)
{
	write_news(writer);
	close_block(writer, BLOCK_END);
	close_chunk(writer);
	return output_flush(writer->output);
}
