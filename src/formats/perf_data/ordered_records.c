#include "formats/perf_data/ordered_records.h"

#include <zstd.h>

#include "formats/perf_data/tracing_data.h"
#include "unwind/perf_records.h"

#define DECOMPRESS_STEP MIB
#define LAST_KNOWN_KERNEL_RECORD RECORD_CALLCHAIN_DEFERRED

struct lister {
	struct ordered_records *list;
	struct perf_metadata *metadata;
	struct input *input;
	ZSTD_DStream *decompressor;
	struct buffer decompressed;
	bool is_stream_damaged;
	uint64_t latest_time;
};

bool record_event(const struct perf_metadata *metadata, const struct perf_event_header *header,
		  struct cursor body, uint16_t *event)
{
	/*
	 * perf sees to it that all events have their id in one place. Records that it synthesizes
	 * have the id 0.
	 */
	uint64_t id = metadata->attributes.count == 1
			      ? 0
			      : perf_record_event_id(metadata->attributes.items, header, body);

	*event = id ? perf_metadata_event(metadata, id) : 0;
	return *event || !id || map_get(&metadata->events_by_id, id);
}

/* A file's compressed records are pieces of one stream, and a record may span two of them. */
static void decompress(struct lister *lister, struct cursor packed)
{
	struct buffer *decompressed = &lister->decompressed;
	ZSTD_inBuffer in = { packed.next, packed.left, 0 };
	ZSTD_outBuffer out;

	if (!lister->decompressor)
		lister->decompressor = ZSTD_createDStream();
	do {
		out = (ZSTD_outBuffer){ buffer_room(decompressed, DECOMPRESS_STEP), DECOMPRESS_STEP,
					0 };
		if (lister->is_stream_damaged || packed.failed ||
		    !input_may_take(lister->input, lister->list->decompressed_size) ||
		    ZSTD_isError(ZSTD_decompressStream(lister->decompressor, &out, &in))) {
			lister->is_stream_damaged = true;
			return;
		}
		decompressed->size += out.pos;
		lister->list->decompressed_size += out.pos;
	} while (in.pos < in.size || out.pos == out.size);
}

static void take_tool_record(struct lister *lister, const struct perf_event_header *header,
			     struct cursor body, struct cursor *rest)
{
	switch (header->type) {
	/* These two are followed by data that their size leaves out. */
	case RECORD_HEADER_TRACING_DATA:
		tracing_data_read(
			lister->metadata,
			cursor_slice(rest, ((uint64_t)cursor_u32(&body) + 7) & ~(uint64_t)7));
		break;
	case RECORD_AUXTRACE:
		cursor_bytes(rest, cursor_u64(&body));
		lister->list->has_hardware_trace = true;
		break;
	case RECORD_COMPRESSED:
		decompress(lister, body);
		break;
	case RECORD_COMPRESSED2:
		decompress(lister, cursor_slice(&body, cursor_u64(&body)));
		break;
	default:
		perf_metadata_add_record(lister->metadata, header, body);
	}
}

static void add_kernel_record(struct lister *lister, const struct perf_event_header *header,
			      struct cursor body)
{
	uint16_t event;

	record_event(lister->metadata, header, body, &event);
	const struct perf_event_attr *attributes = &lister->metadata->attributes.items[event];
	uint64_t time = perf_record_time(attributes, header, body);

	/* Where only samples have times, the order in the file is all that there is to go by. */
	lister->latest_time = attributes->sample_id_all &&
					      attributes->sample_type & PERF_SAMPLE_TIME &&
					      time != UINT64_MAX
				      ? time
				      : lister->latest_time;
	lister->list->has_samples |= header->type == PERF_RECORD_SAMPLE;
	lister->list->has_deferred_callchains |= header->type == RECORD_CALLCHAIN_DEFERRED;
	vector_push(&lister->list->records, { lister->latest_time, body.next - sizeof(*header) });
}

static void list_records(struct lister *lister, struct cursor data, bool is_decompressed)
{
	struct perf_event_header header;
	struct cursor body;

	while (perf_take_record(&data, &header, &body)) {
		if (header.type && header.type <= LAST_KNOWN_KERNEL_RECORD &&
		    lister->metadata->attributes.count)
			add_kernel_record(lister, &header, body);
		else if (header.type < RECORD_HEADER_ATTR || header.type > RECORD_LAST_KNOWN)
			lister->list->unknown_records++;
		else if (!is_decompressed)
			take_tool_record(lister, &header, body, &data);
	}
	lister->list->is_cut |= data.failed;
}

static size_t run_end(const struct timed_record *records, size_t start, size_t count)
{
	size_t end = MIN(start + 1, count);

	while (end < count && records[end - 1].time <= records[end].time)
		end++;
	return end;
}

/* perf writes one CPU's buffer after another, so there are long sorted runs. The merge is stable.
 */
void ordered_records_sort(struct ordered_records *list)
{
	size_t count = list->records.count;
	struct timed_record *spare = NULL;

	while (run_end(list->records.items, 0, count) < count) {
		struct timed_record *from = list->records.items;
		struct timed_record *to =
			spare ? spare : reallocate(NULL, list->records.capacity, sizeof(*to));

		for (size_t out = 0; out < count;) {
			size_t left = out;
			size_t middle = run_end(from, left, count);
			size_t right = middle;
			size_t end = run_end(from, middle, count);

			while (out < end)
				to[out++] =
					from[right == end || (left < middle &&
							      from[left].time <= from[right].time)
						     ? left++
						     : right++];
		}
		list->records.items = to;
		spare = from;
	}
	free(spare);
}

void ordered_records_add(struct ordered_records *list, struct cursor data,
			 struct perf_metadata *metadata, struct input *input)
{
	struct lister lister = { .list = list, .metadata = metadata, .input = input };

	list->is_swapped = data.is_swapped;
	list_records(&lister, data, false);
	list_records(&lister,
		     (struct cursor){ .next = (const uint8_t *)lister.decompressed.data,
				      .left = input->refusal ? 0 : lister.decompressed.size,
				      .is_swapped = data.is_swapped },
		     true);
	list->is_cut |= lister.is_stream_damaged;
	vector_push(&list->decompressed, lister.decompressed);
	ZSTD_freeDStream(lister.decompressor);
}

void ordered_records_deinit(struct ordered_records *list)
{
	vector_deinit(&list->records);
	vector_each(buffer, &list->decompressed)
		buffer_deinit(buffer);
	vector_deinit(&list->decompressed);
}
