/*
 * After damage, later chunks refer to rows that were never read. Each table block says where its
 * rows belong, so gaps are filled with "unknown" rows, and a reference beyond a table reads as
 * row 0. Nothing that leaves this file can index out of bounds, and callers never form a loop.
 */
#include "recording/block_reader.h"

#include "recording/format.h"
#include "recording/role_block.h"

/* The blocks that add fields to the rows of the block that follows them. */
struct supplements {
	struct cursor counts;
	struct cursor payloads;
	struct cursor declarations;
	struct cursor labels;
};

void block_reader_deinit(struct block_reader *reader)
{
	vector_deinit(&reader->broken_stacks);
	open_waits_deinit(&reader->open_waits);
}

/* An id or enumeration value below `count`; 0, which means unknown, for any other. */
static uint32_t take_below(struct cursor *block, size_t count)
{
	uint64_t id = cursor_uleb(block);

	return id < count ? (uint32_t)id : 0;
}

static string_id take_string_id(struct block_reader *reader, struct cursor *block)
{
	return take_below(block, reader->profile->strings.texts.count);
}

/* Each of these adds one row. Given a failed cursor, which reads zeroes, it adds an unknown row. */

static void read_string(struct block_reader *reader, struct cursor *block)
{
	uint64_t length = cursor_uleb(block);
	const uint8_t *bytes = cursor_bytes(block, length);

	strings_append(&reader->profile->strings, (const char *)bytes, bytes ? length : 0);
}

static void read_metadata_entry(struct block_reader *reader, struct cursor *block)
{
	struct metadata_entry entry;

	entry.key = take_string_id(reader, block);
	entry.value = take_string_id(reader, block);
	vector_push(&reader->profile->metadata, entry);
}

static void read_event(struct block_reader *reader, struct cursor *block)
{
	struct event event = { 0 };

	event.name = take_string_id(reader, block);
	event.frequency = cursor_uleb(block);
	event.period = cursor_uleb(block);
	event.stack_limit = cursor_uleb(block);
	vector_push(&reader->profile->events, event);
}

static void read_event_format(struct block_reader *reader, struct cursor *block)
{
	uint64_t event = cursor_uleb(block);
	string_id format = take_string_id(reader, block);

	if (event < reader->profile->events.count)
		reader->profile->events.items[event].format = format;
}

static void read_module(struct block_reader *reader, struct cursor *block)
{
	struct module module = { 0 };

	module.path = take_string_id(reader, block);
	module.build_id = take_string_id(reader, block);
	module.kind = take_below(block, MODULE_KIND_COUNT);
	module.addressing = take_below(block, ADDRESSING_COUNT);
	module.instance = cursor_uleb(block);
	vector_push(&reader->profile->modules, module);
}

static void read_location(struct block_reader *reader, struct cursor *block)
{
	struct location location = { 0 };

	location.module = take_below(block, reader->profile->modules.count);
	location.address = cursor_uleb(block);
	location.function_offset = (uint32_t)cursor_uleb(block);
	vector_push(&reader->profile->locations, location);
}

static void read_stack(struct block_reader *reader, struct cursor *block)
{
	size_t id = reader->profile->stacks.count;
	uint32_t distance = take_below(block, id + 1);
	struct stack stack = { .caller = distance ? (stack_id)id - distance : 0 };

	stack.location = take_below(block, reader->profile->locations.count);
	vector_push(&reader->profile->stacks, stack);
	if (!reader->broken_stacks.count)
		vector_push(&reader->broken_stacks, false);
	vector_push(&reader->broken_stacks, !distance || reader->broken_stacks.items[stack.caller]);
}

static void read_thread(struct block_reader *reader, struct cursor *block)
{
	struct thread thread = { 0 };

	thread.pid = (int32_t)cursor_sleb(block);
	thread.tid = (int32_t)cursor_sleb(block);
	thread.name = take_string_id(reader, block);
	vector_push(&reader->profile->threads,
		    block->failed ? reader->profile->threads.items[0] : thread);
}

static size_t count_labels(const label_table *sets, label_set_id set)
{
	size_t count = 0;

	for (; set; set = sets->items[set].rest)
		count++;
	return count;
}

static void read_label_set(struct block_reader *reader, struct cursor *block)
{
	size_t id = reader->profile->label_sets.count;
	uint32_t distance = take_below(block, id + 1);
	struct label label = { .rest = distance ? (label_set_id)id - distance : 0 };

	label.key = take_string_id(reader, block);
	label.text = take_string_id(reader, block);
	label.number = cursor_sleb(block);
	label.unit = take_string_id(reader, block);
	if (count_labels(&reader->profile->label_sets, label.rest) == MOST_LABELS_IN_A_SET) {
		cursor_fail(block);
		return;
	}
	vector_push(&reader->profile->label_sets, label);
}

static void read_rows(struct block_reader *reader, struct cursor *block, const size_t *count,
		      void (*read_row)(struct block_reader *, struct cursor *))
{
	uint64_t first = cursor_uleb(block);

	if (first < *count || first - *count > reader->missing_row_allowance) {
		cursor_fail(block);
		return;
	}
	reader->missing_row_allowance -= first - *count;
	while (*count < first)
		read_row(reader, &(struct cursor){ .failed = true });
	while (block->left)
		read_row(reader, block);
}

/* An empty cursor gives an unknown declaration. */
static struct declaration take_declaration(struct block_reader *reader, struct cursor *block)
{
	struct declaration declaration = { 0 };

	if (!block->left)
		return declaration;
	uint64_t flags = cursor_uleb(block);

	declaration.is_local = flags & DECLARATION_IS_LOCAL;
	declaration.file = take_string_id(reader, block);
	declaration.line = (uint32_t)cursor_uleb(block);
	declaration.ordinal = (uint32_t)cursor_uleb(block);
	declaration.signature = take_string_id(reader, block);
	if (flags & DECLARATION_HAS_UNIT)
		declaration.unit = (uint32_t)cursor_uleb(block);
	return declaration;
}

static void read_names(struct block_reader *reader, struct cursor *block,
		       struct cursor declarations)
{
	struct profile *profile = reader->profile;
	struct source_frame frames[RECORDING_INLINE_LIMIT];

	while (block->left) {
		location_id id = take_below(block, profile->locations.count);
		uint64_t function_offset = cursor_uleb(block);
		uint64_t count = cursor_uleb(block);

		if (count > COUNT_OF(frames))
			cursor_fail(block);
		for (size_t i = 0; i < count && !block->failed; i++) {
			frames[i].function = take_string_id(reader, block);
			frames[i].file = take_string_id(reader, block);
			frames[i].line = (uint32_t)cursor_uleb(block);
			frames[i].declaration = take_declaration(reader, &declarations);
		}
		if (declarations.failed)
			cursor_fail(block);
		if (id && !block->failed)
			profile_name_location(
				profile, id, profile->locations.items[id].address - function_offset,
				frames, count);
	}
}

static void read_module_naming(struct block_reader *reader, struct cursor *block)
{
	module_id id = take_below(block, reader->profile->modules.count);
	struct module *module = &reader->profile->modules.items[id];

	if (!id)
		return;
	module->symbol_quality = take_below(block, SYMBOL_QUALITY_COUNT);
	module->problem = take_string_id(reader, block);
	module->is_interpreter = block->left && cursor_uleb(block);
	if (!block->left)
		return;
	module->checksums.exports = (uint32_t)cursor_uleb(block);
	module->checksums.functions = (uint32_t)cursor_uleb(block);
	module->checksums.dwarf = (uint32_t)cursor_uleb(block);
	module->checksums.debug_link = (uint32_t)cursor_uleb(block);
}

/* Reads a cut and a stack, and returns the cut. */
static uint8_t take_stack(struct block_reader *reader, struct cursor *block, stack_id *id)
{
	uint64_t cut = cursor_uleb(block) & ~(uint64_t)SAMPLE_HOLDS_INTERPRETER_LOCK;
	uint64_t stack = cursor_uleb(block);

	*id = stack < reader->profile->stacks.count ? (stack_id)stack : 0;
	if (stack && (!*id || reader->broken_stacks.items[stack]))
		return CUT_DAMAGED;
	return cut < CUT_COUNT ? (uint8_t)cut : CUT_UNREADABLE;
}

/* Entries for some of a block's rows, each after the number of rows to pass over. */
struct sparse_column {
	struct cursor entries;
	uint64_t passed; /* since the last entry */
};

/* Whether the next row has an entry. If so, the cursor is at its contents. */
static bool has_entry(struct sparse_column *column)
{
	struct cursor entry = column->entries;

	if (!entry.left || cursor_uleb(&entry) > column->passed) {
		column->passed++;
		return false;
	}
	*column = (struct sparse_column){ .entries = entry };
	return true;
}

static label_set_id take_labels(struct block_reader *reader, struct sparse_column *column)
{
	return has_entry(column) ? take_below(&column->entries, reader->profile->label_sets.count)
				 : 0;
}

static void read_samples(struct block_reader *reader, struct cursor *block,
			 const struct supplements *supplements)
{
	struct sparse_column counts = { .entries = supplements->counts };
	struct sparse_column payloads = { .entries = supplements->payloads };
	struct sparse_column labels = { .entries = supplements->labels };
	struct profile *profile = reader->profile;
	struct sample sample = { 0 };

	while (block->left) {
		struct sample_payload payload = has_entry(&payloads)
							? payload_decode(&payloads.entries)
							: (struct sample_payload){ 0 };

		sample.count = has_entry(&counts) ? cursor_uleb(&counts.entries) : 1;
		if (!sample.count || sample.count > RECORDING_COUNT_LIMIT ||
		    payloads.entries.failed)
			cursor_fail(block);
		sample.time += (uint64_t)cursor_sleb(block);
		sample.period += (uint64_t)cursor_sleb(block);
		sample.event = (uint16_t)take_below(block, RECORDING_EVENT_LIMIT);
		sample.cpu = (uint32_t)cursor_uleb(block);
		sample.thread = take_below(block, profile->threads.count);
		sample.holds_interpreter_lock =
			block->left && *block->next & SAMPLE_HOLDS_INTERPRETER_LOCK;
		sample.cut = take_stack(reader, block, &sample.stack);
		sample.labels = take_labels(reader, &labels);
		if (block->failed)
			return;
		const struct event *event = vector_slot(&profile->events, sample.event);

		/* The tracepoint's format was lost to damage, so its record cannot be read. */
		if (!event->format)
			payload.raw.size = 0;
		sink_accept(&reader->sink, &sample, &payload);
	}
}

static struct wait_time take_wait_time(struct cursor *block)
{
	uint64_t blocked = cursor_uleb(block);

	return (struct wait_time){ blocked, cursor_uleb(block) };
}

static void read_waits(struct block_reader *reader, struct cursor *block,
		       const struct supplements *supplements)
{
	struct sparse_column labels = { .entries = supplements->labels };
	struct profile *profile = reader->profile;
	struct wait wait = { 0 };

	while (block->left && reader->sink.accept_wait) {
		wait.start += (uint64_t)cursor_sleb(block);
		uint64_t flags = cursor_uleb(block);

		wait.is_open = flags & WAIT_IS_OPEN;
		wait.length = take_wait_time(block);
		wait.weight = flags & WAIT_HAS_WEIGHT ? take_wait_time(block) : wait.length;
		uint64_t state = cursor_uleb(block);

		wait.state = (char)(state >= 'A' && state <= 'Z' ? state : STATE_UNKNOWN);
		wait.reason = (uint8_t)take_below(block, REASON_COUNT);
		wait.cpu = (uint32_t)cursor_uleb(block);
		wait.thread = take_below(block, profile->threads.count);
		wait.cut = take_stack(reader, block, &wait.stack);
		wait.waker = take_below(block, profile->threads.count);
		wait.waker_cut = take_stack(reader, block, &wait.waker_stack);
		wait.labels = take_labels(reader, &labels);
		if (!block->failed)
			open_waits_add(&reader->open_waits, profile, &wait, reader->sink);
	}
}

static void read_totals(struct block_reader *reader, struct cursor *block)
{
	struct thread_totals totals;

	while (block->left && reader->sink.accept_totals) {
		totals.time = cursor_uleb(block);
		totals.running = cursor_uleb(block);
		totals.unrecorded = take_wait_time(block);
		totals.cpu = (uint32_t)cursor_uleb(block);
		totals.thread = take_below(block, reader->profile->threads.count);
		if (!block->failed)
			reader->sink.accept_totals(reader->sink.context, &totals);
	}
}

static void read_trace_part(struct recorded_trace *trace, struct cursor *block)
{
	struct file_part part = { .path = cursor_string(block) };

	part.offset = cursor_uleb(block);
	part.bytes = (struct span){ block->next, block->left };
	if (trace && !block->failed)
		embedded_files_add(&trace->files, part);
}

static void read_event_stacks(struct block_reader *reader, struct cursor *block)
{
	struct event_stack row = { 0 };

	while (block->left && reader->trace) {
		row.time += (uint64_t)cursor_sleb(block);
		row.tid = cursor_sleb(block);
		row.cut = take_stack(reader, block, &row.stack);
		row.labels = take_below(block, reader->profile->label_sets.count);
		if (!block->failed)
			recorded_trace_add_stack(reader->trace, row);
	}
}

static void read_progress(struct profile *profile, struct cursor *block)
{
	profile->start_time = cursor_uleb(block);
	profile->end_time = cursor_uleb(block);
	for (int loss = 0; loss < LOSS_COUNT && block->left; loss++)
		profile->losses[loss] = cursor_uleb(block);
}

/* Skips a type that it does not know, which is a later version's addition. */
static void read_table_block(struct block_reader *reader, uint64_t type, struct cursor *block)
{
	struct profile *profile = reader->profile;

	switch (type) {
	case BLOCK_STRINGS:
		read_rows(reader, block, &profile->strings.texts.count, read_string);
		break;
	case BLOCK_METADATA:
		read_rows(reader, block, &profile->metadata.count, read_metadata_entry);
		break;
	case BLOCK_EVENTS:
		read_rows(reader, block, &profile->events.count, read_event);
		break;
	case BLOCK_MODULES:
		read_rows(reader, block, &profile->modules.count, read_module);
		break;
	case BLOCK_LOCATIONS:
		read_rows(reader, block, &profile->locations.count, read_location);
		break;
	case BLOCK_STACKS:
		read_rows(reader, block, &profile->stacks.count, read_stack);
		break;
	case BLOCK_THREADS:
		read_rows(reader, block, &profile->threads.count, read_thread);
		break;
	case BLOCK_LABEL_SETS:
		read_rows(reader, block, &profile->label_sets.count, read_label_set);
		break;
	default:
		break;
	}
}

static void read_block(struct block_reader *reader, uint64_t type, struct cursor *block,
		       const struct supplements *supplements)
{
	struct profile *profile = reader->profile;

	switch (type) {
	case BLOCK_EVENT_FORMAT:
		read_event_format(reader, block);
		break;
	case BLOCK_NAMES:
		read_names(reader, block, supplements->declarations);
		break;
	case BLOCK_MODULE_NAMING:
		read_module_naming(reader, block);
		break;
	case BLOCK_ROLES:
		role_block_read(profile, block);
		break;
	case BLOCK_SAMPLES:
		read_samples(reader, block, supplements);
		break;
	case BLOCK_WAITS:
		read_waits(reader, block, supplements);
		break;
	case BLOCK_THREAD_TOTALS:
		read_totals(reader, block);
		break;
	case BLOCK_TRACE_PART:
		read_trace_part(reader->trace, block);
		break;
	case BLOCK_EVENT_STACKS:
		read_event_stacks(reader, block);
		break;
	case BLOCK_PROGRESS:
		read_progress(profile, block);
		break;
	case BLOCK_END:
		reader->finished = true;
		break;
	default:
		read_table_block(reader, type, block);
		break;
	}
}

bool block_reader_apply(struct block_reader *reader, struct cursor chunk)
{
	struct supplements supplements = { 0 };

	while (chunk.left) {
		uint64_t type = cursor_uleb(&chunk);
		struct cursor block = cursor_slice(&chunk, cursor_uleb(&chunk));

		if (chunk.failed)
			return false;
		if (type == BLOCK_SAMPLE_COUNTS) {
			supplements.counts = block;
		} else if (type == BLOCK_PAYLOADS) {
			supplements.payloads = block;
		} else if (type == BLOCK_DECLARATIONS) {
			supplements.declarations = block;
		} else if (type == BLOCK_LABELS) {
			supplements.labels = block;
		} else {
			read_block(reader, type, &block, &supplements);
			supplements = (struct supplements){ 0 };
		}
		if (block.failed)
			return false;
	}
	return true;
}
