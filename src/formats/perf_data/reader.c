/*
 * A file has a header that points to its events and its records, with more sections after the
 * records. A pipe has a short header, and then all of that as records. The build ids and the order
 * of the records are known only at the end, so the whole input is mapped or read first.
 */
#include "formats/perf_data/reader.h"

#include <inttypes.h>

#include "base/message.h"
#include "base/text.h"
#include "formats/perf_data/folder.h"
#include "formats/perf_data/replay.h"

#define MAGIC "PERFILE2"
#define SWAPPED_MAGIC "2ELIFREP"
#define MAGIC_SIZE 8
#define PIPE_HEADER_SIZE 16
#define SECTION_SIZE 16
#define FEATURE_WORDS 4

struct file {
	struct span bytes;
	bool is_swapped;
	bool is_cut;
	bool heads_folder;
};

bool perf_data_detect(struct span start)
{
	return start.size >= MAGIC_SIZE && (!memcmp(start.data, MAGIC, MAGIC_SIZE) ||
					    !memcmp(start.data, SWAPPED_MAGIC, MAGIC_SIZE));
}

static struct cursor part_of(struct file *file, uint64_t offset, uint64_t size)
{
	struct cursor part = cursor_at(file->bytes, offset);

	file->is_cut |= size != UINT64_MAX && size > part.left;
	part.left = MIN(part.left, size);
	part.is_swapped = file->is_swapped;
	return part;
}

static struct cursor take_section(struct file *file, struct cursor *pointer)
{
	uint64_t offset = cursor_u64(pointer);

	return part_of(file, offset, cursor_u64(pointer));
}

static void read_features(struct file *file, struct cursor header, uint64_t offset,
			  struct perf_metadata *metadata)
{
	struct cursor sections = part_of(file, offset, UINT64_MAX);

	for (uint64_t word = 0; word < FEATURE_WORDS; word++) {
		for (uint64_t bits = cursor_u64(&header); bits; bits &= bits - 1)
			perf_metadata_add_feature(metadata,
						  word * 64 + (uint64_t)__builtin_ctzll(bits),
						  take_section(file, &sections));
	}
	file->is_cut |= sections.failed;
}

/* Returns the records. */
static struct cursor read_file_header(struct file *file, struct cursor header,
				      struct perf_metadata *metadata)
{
	uint64_t entry_size = cursor_u64(&header);
	struct cursor events = take_section(file, &header);
	uint64_t data_offset = cursor_u64(&header);
	uint64_t data_size = cursor_u64(&header);

	cursor_bytes(&header, SECTION_SIZE); /* event types, which perf no longer writes */
	while (entry_size > SECTION_SIZE && events.left >= entry_size) {
		struct cursor attributes = cursor_slice(&events, entry_size - SECTION_SIZE);

		perf_metadata_add_event(metadata, attributes, take_section(file, &events));
	}
	struct cursor features = header;

	file->heads_folder = cursor_u64(&features) >> HEADER_DIR_FORMAT & 1;
	/* perf fills in the size and adds the features as it ends. */
	if (data_size)
		read_features(file, header, data_offset + data_size, metadata);
	file->is_cut |= !data_size;
	return part_of(file, data_offset, data_size ? data_size : UINT64_MAX);
}

static void report_gaps(const char *name, const struct ordered_records *list, bool is_cut,
			struct replay_gaps gaps)
{
	if (is_cut)
		message("%s is unfinished, cut short or damaged; the records before that point are "
			"used",
			name);
	if (list->unknown_records)
		message("%s: skipped %" PRIu64 " record%s of kinds that Sonde does not know", name,
			list->unknown_records, text_plural(list->unknown_records));
	if (gaps.broken_samples)
		message("%s: skipped %" PRIu64 " damaged sample%s", name, gaps.broken_samples,
			text_plural(gaps.broken_samples));
	if (gaps.missing_chains)
		message("%s lacks the deferred user frames of %" PRIu64
			" sample%s, as when a thread calls exec "
			"or is in the kernel at the end; record without `defer` to keep them",
			name, gaps.missing_chains, text_plural(gaps.missing_chains));
	if (gaps.has_foreign_stacks)
		message("%s has stack copies of another kind of CPU, so user callers are missing; "
			"give Sonde the output of `perf script`",
			name);
	if (list->has_hardware_trace)
		message("%s holds a hardware trace, which Sonde does not decode; `perf inject "
			"--itrace=i --strip` turns it into samples",
			name);
}

static const char *call_graph_of(const struct perf_event_attr *attributes)
{
	if (attributes->sample_type & PERF_SAMPLE_STACK_USER)
		return "dwarf";
	return attributes->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK ? "lbr" : "fp";
}

static void note_call_graphs(const struct perf_metadata *metadata)
{
	for (size_t i = 0; i < metadata->attributes.count; i++) {
		const struct perf_event_attr *attributes = &metadata->attributes.items[i];

		if ((attributes->sample_type & PERF_SAMPLE_CALLCHAIN ||
		     perf_metadata_is_off_cpu(metadata, i)) &&
		    !profile_metadata(metadata->profile, METADATA_CALL_GRAPH))
			profile_add_metadata(metadata->profile, METADATA_CALL_GRAPH, "%s",
					     call_graph_of(attributes));
	}
}

static struct error *add_folder(struct ordered_records *list, struct perf_folder *folder,
				struct perf_metadata *metadata, struct input *input)
{
	TRY(perf_folder_load(folder));
	/* `perf inject` makes one file of a folder, and may leave the feature set. */
	if (!folder->files.count && !list->has_samples)
		return error_create(
			"%s is only the header of what `perf record --threads` wrote; name the "
			"whole folder, with data.0 and the files after it",
			input->name);
	vector_each(file, &folder->files) {
		input->total += file->records.size;
		ordered_records_add(list,
				    (struct cursor){ file->records.data, file->records.size,
						     .is_swapped = list->is_swapped },
				    metadata, input);
	}
	return NULL;
}

struct error *perf_data_read(const struct import *import)
{
	CLEANUP(perf_metadata_deinit)
	struct perf_metadata metadata = { .profile = import->profile };
	struct file file = { .bytes = input_whole(import->input) };
	CLEANUP(ordered_records_deinit) struct ordered_records list = { 0 };
	CLEANUP(perf_folder_deinit) struct perf_folder folder;

	perf_folder_init(&folder, import->input->name);
	metadata.kallsyms = folder.kallsyms;
	file.is_swapped = file.bytes.size && file.bytes.data[0] == SWAPPED_MAGIC[0];
	struct cursor header = part_of(&file, MAGIC_SIZE, UINT64_MAX);
	uint64_t header_size = cursor_u64(&header);

	ordered_records_add(&list,
			    header_size == PIPE_HEADER_SIZE
				    ? header
				    : read_file_header(&file, header, &metadata),
			    &metadata, import->input);
	if (file.heads_folder && metadata.attributes.count)
		TRY(add_folder(&list, &folder, &metadata, import->input));
	TRY(import_check_limits(import->input));
	if (!metadata.attributes.count)
		return error_create("%s is a perf.data that is cut off or damaged before its first "
				    "event; copy or record it again",
				    import->input->name);
	TRY(perf_metadata_check(&metadata, import->input->name));
	ordered_records_sort(&list);
	note_call_graphs(&metadata);
	report_gaps(import->input->name, &list, file.is_cut || list.is_cut,
		    perf_data_replay(import, &metadata, &list));
	return NULL;
}
