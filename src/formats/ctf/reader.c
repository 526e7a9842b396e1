#include "formats/ctf/reader.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "formats/ctf/packets.h"
#include "model/strings.h"

#define METADATA_FILE "metadata"
#define LARGEST_METADATA (64 * MIB)

void ctf_reader_deinit(struct ctf_reader *reader)
{
	vector_each(stream, &reader->streams)
		ctf_stream_deinit(stream);
	vector_each(file, &reader->files) {
		if (file->is_mapped)
			munmap((void *)file->bytes.data, file->bytes.size);
		free(file->path);
	}
	vector_each(trace, &reader->traces) {
		ctf_metadata_deinit(&(*trace)->metadata);
		free(*trace);
	}
	vector_deinit(&reader->streams);
	vector_deinit(&reader->files);
	vector_deinit(&reader->traces);
	vector_deinit(&reader->heap);
}

static const char *printable(struct ctf_metadata *metadata, const char *text)
{
	LOCAL_BUFFER(clean);

	text_append_printable(&clean, text);
	return arena_copy_text(&metadata->arena, buffer_text(&clean), clean.size);
}

static const char *origin_of(struct ctf_metadata *metadata)
{
	const char *host = ctf_environment(metadata, "hostname");
	const char *name = ctf_environment(metadata, "procname");
	const char *pid = ctf_environment(metadata, "vpid");
	LOCAL_BUFFER(text);

	buffer_append_text(&text, host ? host : "");
	if (name)
		buffer_format(&text, "%s%s", text.size ? ":" : "", name);
	if (pid)
		buffer_format(&text, "%s(%s)", text.size ? ":" : "", pid);
	return printable(metadata, buffer_text(&text));
}

static struct error *cannot_read(const char *path)
{
	return error_advise(error_system(errno, "cannot read %s", path),
			    errno == EACCES ? "run as the trace's owner"
					    : "name a folder that holds traces");
}

static struct error *add_trace(struct ctf_reader *reader, const char *path, struct buffer *text,
			       struct ctf_trace **trace)
{
	vector_push(&reader->traces, *trace = NEW(struct ctf_trace));
	struct ctf_metadata *metadata = &(*trace)->metadata;
	struct error *cause = ctf_metadata_init(
		metadata, (struct span){ (const uint8_t *)buffer_text(text), text->size });

	if (cause) {
		struct error *error = error_create("%s is no metadata that Sonde can read: %s",
						   path, cause->message);

		error_destroy(cause);
		return error;
	}
	(*trace)->origin = origin_of(metadata);
	(*trace)->clock_steps = ctf_clock_steps_read(metadata);
	vector_each(event, &metadata->events) {
		AUTO_FREE char *title = string_format("%s%s%s: ", (*trace)->origin,
						      *(*trace)->origin ? " " : "", event->name);

		event->name = printable(metadata, event->name);
		event->title = printable(metadata, title);
		event->title_length = strlen(event->title);
	}
	return NULL;
}

/* Leaves `trace` NULL if the folder is no trace. */
static struct error *read_metadata(struct ctf_reader *reader, const char *folder,
				   struct ctf_trace **trace)
{
	AUTO_FREE char *path = string_format("%s/" METADATA_FILE, folder);
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, path, FOLLOW_LINKS);
	LOCAL_BUFFER(text);

	if (fd < 0)
		return errno == EACCES ? cannot_read(path) : NULL;
	if (file_read_rest(fd, LARGEST_METADATA, &text))
		return add_trace(reader, path, &text, trace);
	return errno == EFBIG ? error_create("%s has over 64 MiB, which no tracer's metadata has; "
					     "name a folder that holds traces",
					     path)
			      : cannot_read(path);
}

static struct error *add_file(struct ctf_reader *reader, const struct ctf_trace *trace,
			      const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, path, FOLLOW_LINKS);
	struct span bytes = file_map(fd, false);

	if (fd < 0 && errno == EACCES)
		return cannot_read(path);
	if (!bytes.size)
		return NULL;
	vector_push(&reader->files,
		    { trace, string_copy(path), .bytes = bytes, .is_mapped = true });
	ctf_file_identify(&vector_last(&reader->files));
	return NULL;
}

static struct error *search(struct ctf_reader *reader, const char *folder);

static struct error *visit(struct ctf_reader *reader, const struct ctf_trace *trace,
			   const char *folder, const char *name)
{
	AUTO_FREE char *path = string_format("%s/%s", folder, name);
	struct stat status;

	if (*name == '.' || lstat(path, &status))
		return NULL;
	if (S_ISDIR(status.st_mode))
		return search(reader, path);
	return trace && strcmp(name, METADATA_FILE) != 0 ? add_file(reader, trace, path) : NULL;
}

static struct error *search(struct ctf_reader *reader, const char *folder)
{
	AUTO_FREE struct dirent **entries = NULL;
	struct ctf_trace *trace = NULL;
	int count = scandir(folder, &entries, NULL, alphasort);
	struct error *error =
		count < 0 ? cannot_read(folder) : read_metadata(reader, folder, &trace);

	for (int i = 0; i < count; i++) {
		error = error ? error : visit(reader, trace, folder, entries[i]->d_name);
		free(entries[i]);
	}
	return error;
}

struct error *ctf_reader_add(struct ctf_reader *reader, const char *folder)
{
	size_t earlier_count = reader->traces.count;

	TRY(search(reader, folder));
	return reader->traces.count > earlier_count
		       ? NULL
		       : error_create("there is no CTF trace in or below %s; name a folder that "
				      "has a metadata file",
				      folder);
}

/* After a gap, the next page starts with a packet. */
static void add_stored_file(struct ctf_reader *reader, const struct ctf_trace *trace,
			    const char *recording, const struct embedded_file *file)
{
	size_t skipped = -file->offset % CTF_PAGE;

	if (file->bytes.size <= skipped)
		return;
	vector_push(&reader->files, { trace, string_format("%s in %s", file->path, recording),
				      .bytes = { (const uint8_t *)file->bytes.data + skipped,
						 file->bytes.size - skipped } });
	ctf_file_identify(&vector_last(&reader->files));
}

/* Returns NULL, with a warning, if the metadata cannot be read. */
static struct ctf_trace *add_stored_trace(struct ctf_reader *reader, const char *recording,
					  struct embedded_file *metadata)
{
	AUTO_FREE char *path = string_format("%s in %s", metadata->path, recording);
	struct ctf_trace *trace = NULL;
	struct error *error = add_trace(reader, path, &metadata->bytes, &trace);

	if (!error)
		return trace;
	message("%s; its events are left out", error->message);
	error_destroy(error);
	ctf_metadata_deinit(&trace->metadata);
	free(reader->traces.items[--reader->traces.count]);
	return NULL;
}

static bool is_metadata(const struct embedded_file *file)
{
	return !strcmp(text_base_name(file->path), METADATA_FILE);
}

static string_id folder_of(struct strings *folders, const struct embedded_file *file)
{
	return strings_intern_sized(folders, file->path,
				    (size_t)(text_base_name(file->path) - file->path));
}

void ctf_reader_add_stored(struct ctf_reader *reader, const char *recording,
			   const embedded_files *files)
{
	CLEANUP(map_deinit) struct map traces = { 0 }; /* by folder */
	CLEANUP(strings_deinit) struct strings folders;

	strings_init(&folders);
	vector_each(file, files) {
		if (!is_metadata(file) || file->offset)
			continue;
		struct ctf_trace *trace = add_stored_trace(reader, recording, file);

		if (trace)
			map_put(&traces, folder_of(&folders, file), trace);
	}
	vector_each(file, files) {
		const struct ctf_trace *trace = map_get(&traces, folder_of(&folders, file));

		if (trace && !is_metadata(file))
			add_stored_file(reader, trace, recording, file);
	}
}

int64_t ctf_reader_clock_offset(const struct ctf_reader *reader)
{
	int64_t earliest = INT64_MAX;

	vector_each(trace, &reader->traces) {
		vector_each(stream, &(*trace)->metadata.streams) {
			if (stream->clock)
				earliest = MIN(earliest, ctf_clock_time(stream->clock, 0));
		}
	}
	return earliest == INT64_MAX ? 0 : earliest;
}

static int compare_streams(const struct ctf_file *left, const struct ctf_file *right)
{
	int order = strcmp(left->trace->metadata.uuid, right->trace->metadata.uuid);

	order = order ? order
		      : COMPARE(left->roles[CTF_STREAM_CLASS], right->roles[CTF_STREAM_CLASS]);
	return order ? order
		     : COMPARE(left->roles[CTF_STREAM_INSTANCE], right->roles[CTF_STREAM_INSTANCE]);
}

static bool has_identity(const struct ctf_file *file)
{
	return *file->trace->metadata.uuid && file->roles[CTF_STREAM_INSTANCE] != UINT64_MAX;
}

static int compare_files(const void *left_file, const void *right_file)
{
	const struct ctf_file *left = left_file;
	const struct ctf_file *right = right_file;
	int order = compare_streams(left, right);

	order = order ? order : COMPARE(left->roles[CTF_TIME], right->roles[CTF_TIME]);
	return order ? order : strcmp(left->path, right->path);
}

static void start(struct ctf_reader *reader)
{
	vector_sort(&reader->files, compare_files);
	for (size_t first = 0, end = 0; first < reader->files.count; first = end) {
		const struct ctf_file *files = reader->files.items;

		for (end++; end < reader->files.count && has_identity(&files[first]) &&
			    !compare_streams(&files[first], &files[end]);)
			end++;
		vector_push(&reader->streams, { 0 });
		ctf_stream_init(&vector_last(&reader->streams), &files[first], &files[end - 1]);
	}
	vector_each(stream, &reader->streams) {
		if (ctf_stream_advance(stream))
			heap_add(&reader->heap, (struct heap_entry){ stream->event.time, stream });
	}
	reader->has_started = true;
}

static const struct ctf_stream *advance(struct ctf_reader *reader)
{
	struct ctf_stream *stream = reader->heap.count ? reader->heap.items[0].item : NULL;

	if (!reader->has_started)
		start(reader);
	else if (stream && ctf_stream_advance(stream))
		heap_replace_first(&reader->heap,
				   (struct heap_entry){ stream->event.time, stream });
	else if (stream)
		heap_remove_first(&reader->heap);
	return reader->heap.count ? reader->heap.items[0].item : NULL;
}

const struct ctf_event *ctf_reader_next(struct ctf_reader *reader)
{
	for (const struct ctf_stream *stream; (stream = advance(reader));) {
		if (!stream->loss_count)
			return &stream->event;
		for (size_t i = 0; reader->accept_loss && i < stream->loss_count; i++)
			reader->accept_loss(reader->context, &stream->losses[i]);
	}
	return NULL;
}

struct ctf_losses ctf_reader_losses(const struct ctf_reader *reader)
{
	struct ctf_losses losses = { 0 };

	vector_each(stream, &reader->streams) {
		const char *cause = strstr(stream->file->path, CTF_LOSS_FILE_MARK);

		losses.may_lack_buffers |=
			stream->lost_count && (!cause || strstr(cause, "buffer-full"));
		losses.events += stream->lost_count;
		losses.packets += stream->missing_packets;
	}
	return losses;
}

void ctf_report_losses(struct ctf_losses losses)
{
	if (losses.events)
		message("the tracer discarded %" PRIu64 " event%s; %s", losses.events,
			text_plural(losses.events),
			losses.may_lack_buffers
				? "trace fewer, or give the channel more room with --num-subbuf or "
				  "--subbuf-size"
				: "the file that is named with each loss says which limit it was");
	if (losses.packets)
		message("the trace lacks %" PRIu64
			" packet%s; the tracer overwrote or removed them",
			losses.packets, text_plural(losses.packets));
}
