#include "record/embedded_trace.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/folder.h"
#include "record/trace_filter.h"
#include "trace/loss_report.h"
#include "trace/trace_folder.h"
#include "trace/transient_session.h"
#include "unwind/tasks.h"

#define SCAN_INTERVAL (200 * MILLISECOND)
#define PART_SIZE (256 * KIB)

struct growing_file {
	const char *path;
	uint64_t copied;
	uint64_t size; /* at the last scan */
};

struct embedded_trace {
	struct session_config *config; /* until it starts */
	const struct target *target;
	struct trace_filter *filter; /* NULL for a command or the whole machine */
	char *name;
	char *folder;
	bool is_running;
	file_part_sink accept;
	void *context;
	struct strings paths;
	VECTOR(struct growing_file) files; /* by the id of the path, less 1 */
	struct buffer part;
	uint64_t next_scan;
	uint64_t event_count;
};

struct error *embedded_trace_create(const struct session_config *config,
				    const struct target *target, file_part_sink accept,
				    void *context, struct embedded_trace **result)
{
	struct embedded_trace *trace = *result = NEW(struct embedded_trace);
	const char *chosen = getenv("TMPDIR");
	const char *above = chosen && *chosen == '/' ? chosen : "/tmp";
	AUTO_FREE char *folder = string_format("%s/sonde-trace-XXXXXX", above);

	if (!mkdtemp(folder))
		return error_advise(
			error_system(errno,
				     "cannot make a folder in %s for the trace to pass through",
				     above),
			"set TMPDIR to another place");
	*trace =
		(struct embedded_trace){ NEW(struct session_config), target, .folder = TAKE(folder),
					 .accept = accept, .context = context };
	*trace->config = *config;
	strings_init(&trace->paths);
	snprintf(trace->config->output, sizeof(config->output), "%s", trace->folder);
	trace->name = transient_session_prepare(trace->config, EMBEDDED_SESSION_PREFIX,
						target_is_command(target));
	return NULL;
}

void embedded_trace_destroy(struct embedded_trace *trace)
{
	if (!trace)
		return;
	if (trace->is_running)
		error_discard(transient_session_end(trace->name, NULL));
	if (trace->folder)
		folder_remove(trace->folder);
	trace_filter_destroy(trace->filter);
	strings_deinit(&trace->paths);
	vector_deinit(&trace->files);
	buffer_deinit(&trace->part);
	free(trace->config);
	free(trace->name);
	free(trace->folder);
	free(trace);
}

struct error *embedded_trace_start(struct embedded_trace *trace, int command,
				   struct profile *profile)
{
	LOCAL_BUFFER(patterns);

	each_rule(rule, trace->config)
		buffer_format(&patterns, "%s%s", patterns.size ? ", " : "", rule->pattern);
	profile_add_metadata(profile, METADATA_TRACE, "%s", buffer_text(&patterns));
	if (target_names_tasks(trace->target) || trace->target->cpus.count)
		TRY(trace_filter_create(trace->config, trace->target, profile, &trace->filter));
	trace->config->command = command;
	TRY(transient_session_start(TAKE(trace->config)));
	trace->is_running = true;
	return NULL;
}

static void take_fork(void *filter, int32_t pid, int32_t tid, int32_t parent_pid,
		      int32_t parent_tid)
{
	trace_filter_take_fork(filter, pid, tid, parent_pid, parent_tid);
}

void embedded_trace_follow(struct embedded_trace *trace, struct tasks *tasks)
{
	if (!target_names_tasks(trace->target))
		return;
	tasks->on_fork = take_fork;
	tasks->fork_context = trace->filter;
	trace_filter_catch_up(trace->filter);
}

static bool is_metadata(const struct growing_file *file)
{
	return !strcmp(strrchr(file->path, '/'), "/metadata");
}

static void note_size(struct embedded_trace *trace, const char *path, uint64_t size)
{
	string_id id = strings_intern(&trace->paths, path);

	if (id > trace->files.count)
		vector_push(&trace->files, { .path = strings_get(&trace->paths, id) });
	trace->files.items[id - 1].size = size;
}

static void scan_files(struct embedded_trace *trace)
{
	FTS *tree = fts_open((char *[]){ trace->folder, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

	for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (entry->fts_info != FTS_F || entry->fts_name[0] == '.')
			continue;
		AUTO_FREE char *metadata = string_format(
			"%.*smetadata", entry->fts_pathlen - entry->fts_namelen, entry->fts_path);

		/* The scan may have passed the metadata's place before that file was there. */
		note_size(trace, metadata, 0);
		note_size(trace, entry->fts_path, (uint64_t)entry->fts_statp->st_size);
	}
	if (tree)
		fts_close(tree);
}

static bool copy_part(struct embedded_trace *trace, struct growing_file *file, int fd)
{
	size_t wanted = MIN(file->size - file->copied, PART_SIZE);
	char *bytes = buffer_room(&trace->part, wanted);
	ssize_t size = pread(fd, bytes, wanted, (off_t)file->copied);

	if (size <= 0) {
		file->size = file->copied;
		return false;
	}
	trace->accept(trace->context, (struct file_part){ file->path + strlen(trace->folder) + 1,
							  file->copied,
							  { (uint8_t *)bytes, (size_t)size } });
	file->copied += (size_t)size;
	return true;
}

/*
 * The metadata is replaced whole, before any event that needs it is written. So it is read after
 * the scan of the streams' sizes.
 */
static void copy_metadata(struct embedded_trace *trace, struct growing_file *file)
{
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, file->path, REFUSE_FINAL_LINK);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || (uint64_t)status.st_size == file->copied)
		return;
	file->size = (uint64_t)status.st_size;
	for (file->copied = 0; copy_part(trace, file, fd);)
		continue;
}

/* Returns whether more is waiting. */
static bool copy_from_streams(struct embedded_trace *trace)
{
	bool is_behind = false;

	vector_each(file, &trace->files) {
		if (file->copied >= file->size || is_metadata(file))
			continue;
		AUTO_CLOSE int fd = open(file->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);

		/* The folder then takes room only for what is not yet copied. */
		if (copy_part(trace, file, fd))
			(void)fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
					(off_t)file->copied);
		is_behind |= file->copied < file->size;
	}
	return is_behind;
}

uint64_t embedded_trace_step(struct embedded_trace *trace)
{
	if (clock_now() >= trace->next_scan) {
		if (trace->filter && trace->is_running)
			trace_filter_update(trace->filter, trace->name);
		scan_files(trace);
		vector_each(file, &trace->files) {
			if (is_metadata(file))
				copy_metadata(trace, file);
		}
		trace->next_scan = clock_now() + SCAN_INTERVAL;
	}
	return copy_from_streams(trace) ? 0 : trace->next_scan;
}

void embedded_trace_finish(struct embedded_trace *trace, struct profile *profile)
{
	struct drainer_reply counts = { 0 };
	struct error *error = transient_session_end(trace->name, &counts);

	trace->is_running = false;
	report_losses(&counts);
	if (trace->filter)
		trace_filter_add_gaps(trace->filter);
	if (counts.untraced.count)
		profile_add_metadata(profile, METADATA_GAP,
				     "the events of %" PRIu64 " process%s went untraced",
				     counts.untraced.count, counts.untraced.count == 1 ? "" : "es");
	if (error)
		profile_add_metadata(profile, METADATA_GAP, "%s", error->message);
	error_destroy(error);
	for (size_t i = 0; i < MOST_CHANNELS; i++) {
		trace->event_count += counts.kept[i];
		profile->losses[LOSS_EVENTS] += counts.lost[i];
	}
	for (trace->next_scan = 0; !embedded_trace_step(trace);)
		continue;
}

uint64_t embedded_trace_event_count(const struct embedded_trace *trace)
{
	return trace->event_count;
}
