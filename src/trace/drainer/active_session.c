#include "trace/drainer/active_session.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "trace/trace_folder.h"

#define SCAN_INTERVAL (50 * MILLISECOND)
#define WRITERS_OF(recording)                                                                      \
	((struct ctf_writer *[]){ (recording)->user_trace.writer,                                  \
				  (recording)->kernel_trace.writer })

void active_session_init(struct active_session *recording, int rundir, int session,
			 struct session_config *config)
{
	*recording = (struct active_session){ .config = config };
	checkpoint_init(&recording->checkpoint, session);
	memcpy(recording->name, config->name, sizeof(recording->name));
	clock_watch_init(&recording->clock_watch, session, config);
	user_source_init(&recording->users, rundir, config);
}

void active_session_deinit(struct active_session *recording)
{
	for (size_t i = 0; i < MOST_CHANNELS; i++)
		kernel_source_destroy(recording->kernel_sources[i]);
	user_source_deinit(&recording->users);
	checkpoint_deinit(&recording->checkpoint);
	ctf_writer_destroy(recording->user_trace.writer);
	ctf_writer_destroy(recording->kernel_trace.writer);
	free(recording->user_trace.path);
	free(recording->kernel_trace.path);
	free(recording->config);
}

static struct error *open_trace(struct active_session *recording, struct trace_output *trace)
{
	const struct session_config *config = recording->config;
	struct ctf_identity identity = { recording->name, trace == &recording->kernel_trace,
					 .clock_offset = config->clock_offset };
	int folder = -1;

	if (!config->takes_snapshots)
		TRY(trace_folder_create(config->output, identity.is_kernel, &folder, &trace->path));
	trace->writer = ctf_writer_create(identity, folder);
	return NULL;
}

static struct error *open_channel(struct active_session *recording, uint32_t index)
{
	const struct session_config *config = recording->config;
	const struct channel_config *channel = &config->channels[index];
	struct trace_output *trace = channel->domain == DOMAIN_KERNEL ? &recording->kernel_trace
								      : &recording->user_trace;
	struct channel_sink sink = { .id = channel->id };

	if (!trace->writer)
		TRY(open_trace(recording, trace));
	context_set_init(&sink.contexts, channel);
	sink.channel = recording->channels[index] =
		ctf_writer_add_channel(trace->writer, channel->name, sink.contexts.fields,
				       config->takes_snapshots ? channel_size(config, channel) : 0);
	if (channel->domain != DOMAIN_KERNEL && recording->users.sink_count < MOST_CHANNELS)
		recording->users.sinks[recording->users.sink_count++] = sink;
	return NULL;
}

static void save_checkpoint(struct active_session *recording)
{
	const struct trace_output *trace = &recording->user_trace;

	checkpoint_save(&recording->checkpoint, &recording->users, trace->writer,
			trace->path ? trace->path : "");
}

static struct error *apply_to_channel(struct active_session *recording, uint32_t index)
{
	const struct session_config *config = recording->config;
	struct kernel_source **source = &recording->kernel_sources[index];
	bool is_kernel = config->channels[index].domain == DOMAIN_KERNEL;
	struct error *error =
		is_kernel && !*source ? kernel_source_create(config, index, source) : NULL;

	if (error) {
		kernel_source_destroy(TAKE(*source));
		return error;
	}
	if (config->was_started && !recording->channels[index])
		TRY(open_channel(recording, index));
	return is_kernel ? kernel_source_apply(*source, config, recording->channels[index]) : NULL;
}

struct error *active_session_apply(struct active_session *recording)
{
	bool is_first = !recording->user_trace.writer;
	struct error *error = NULL;

	/* A change that failed is taken back, with any channel that it made. */
	for (uint32_t i = recording->config->channel_count; i < MOST_CHANNELS; i++) {
		kernel_source_destroy(TAKE(recording->kernel_sources[i]));
		recording->channels[i] = NULL;
	}
	for (uint32_t i = 0; i < recording->config->channel_count && !error; i++)
		error = apply_to_channel(recording, i);
	if (is_first && recording->user_trace.writer) {
		user_source_scan(&recording->users);
		checkpoint_restore(&recording->checkpoint, &recording->users);
		save_checkpoint(recording);
	}
	return error;
}

static uint64_t count_user_events(const struct active_session *recording)
{
	uint64_t count = recording->users.untraced.count;

	vector_each(channel, &recording->user_trace.writer->channels)
		count += (*channel)->kept_count + (*channel)->lost_count;
	return count;
}

static struct haul drain_programs(struct active_session *recording)
{
	if (clock_now() >= recording->next_scan) {
		user_source_scan(&recording->users);
		recording->next_scan = clock_now() + SCAN_INTERVAL;
	}
	struct haul haul = user_source_drain(&recording->users);

	ctf_writer_flush(recording->user_trace.writer);
	if (recording->saved_count != count_user_events(recording))
		save_checkpoint(recording);
	recording->saved_count = count_user_events(recording);
	user_source_release(&recording->users);
	return haul;
}

static size_t drain_kernel(struct active_session *recording, bool is_thorough)
{
	size_t size = 0;

	for (size_t i = 0; i < MOST_CHANNELS; i++)
		size += recording->kernel_sources[i]
				? kernel_source_drain(recording->kernel_sources[i], is_thorough)
				: 0;
	if (recording->kernel_trace.writer)
		ctf_writer_flush(recording->kernel_trace.writer);
	return size;
}

struct haul active_session_step(struct active_session *recording)
{
	clock_watch_check(&recording->clock_watch, recording->config, WRITERS_OF(recording));
	struct haul haul = recording->user_trace.writer ? drain_programs(recording)
							: (struct haul){ 0, UINT64_MAX };

	haul.size += drain_kernel(recording, false);
	return haul;
}

static struct error *take_failure(const struct trace_output *trace)
{
	int failure = trace->writer ? trace->writer->failure : 0;

	if (!failure)
		return NULL;
	trace->writer->failure = 0;
	return error_advise(error_system(failure,
					 "events were lost because %s could not be written",
					 trace->path),
			    "free some space there, or trace to another disk");
}

struct error *active_session_flush(struct active_session *recording)
{
	uint64_t start = clock_now();

	recording->next_scan = 0;
	while (active_session_step(recording).backlog_since <= start)
		continue;
	drain_kernel(recording, true);
	TRY(take_failure(&recording->user_trace));
	return take_failure(&recording->kernel_trace);
}

static struct error *save_snapshot(struct ctf_writer *writer, const char *output,
				   uint64_t most_bytes)
{
	AUTO_CLOSE int folder = -1;
	AUTO_FREE char *path = NULL;

	if (!writer)
		return NULL;
	TRY(trace_folder_create(output, writer->identity.is_kernel, &folder, &path));
	int failure = ctf_writer_save_histories(writer, folder, most_bytes);

	return failure ? error_advise(error_system(failure, "cannot write %s", path),
				      "free some space there")
		       : NULL;
}

struct error *active_session_snapshot(struct active_session *recording, const char *path,
				      uint64_t most_bytes)
{
	if (recording->user_trace.writer && recording->kernel_trace.writer)
		most_bytes /= 2;
	clock_watch_date_snapshot(&recording->clock_watch, WRITERS_OF(recording));
	TRY(save_snapshot(recording->user_trace.writer, path, most_bytes));
	return save_snapshot(recording->kernel_trace.writer, path, most_bytes);
}
