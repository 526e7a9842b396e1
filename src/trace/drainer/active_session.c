#include "trace/drainer/active_session.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "trace/trace_folder.h"

#define SCAN_INTERVAL (50 * MILLISECOND)
#define WRITERS_OF(active)                                                                         \
	((struct ctf_writer *[]){ (active)->user_trace.writer, (active)->kernel_trace.writer })

void active_session_init(struct active_session *active, int rundir, int session,
			 struct session_config *config)
{
	*active = (struct active_session){ .config = config };
	checkpoint_init(&active->checkpoint, session);
	memcpy(active->name, config->name, sizeof(active->name));
	clock_watch_init(&active->clock_watch, session, config);
	user_source_init(&active->users, rundir, config);
}

void active_session_deinit(struct active_session *active)
{
	for (size_t i = 0; i < MOST_CHANNELS; i++)
		kernel_source_destroy(active->kernel_sources[i]);
	user_source_deinit(&active->users);
	checkpoint_deinit(&active->checkpoint);
	ctf_writer_destroy(active->user_trace.writer);
	ctf_writer_destroy(active->kernel_trace.writer);
	free(active->user_trace.path);
	free(active->kernel_trace.path);
	free(active->config);
}

static struct error *open_trace(struct active_session *active, struct trace_output *trace)
{
	const struct session_config *config = active->config;
	struct ctf_identity identity = { active->name, trace == &active->kernel_trace,
					 .clock_offset = config->clock_offset };
	int folder = -1;

	if (!config->takes_snapshots)
		TRY(trace_folder_create(config->output, identity.is_kernel, &folder, &trace->path));
	trace->writer = ctf_writer_create(identity, folder);
	return NULL;
}

static struct error *open_channel(struct active_session *active, uint32_t index)
{
	const struct session_config *config = active->config;
	const struct channel_config *channel = &config->channels[index];
	struct trace_output *trace =
		channel->domain == DOMAIN_KERNEL ? &active->kernel_trace : &active->user_trace;
	struct channel_sink sink = { .id = channel->id };

	if (!trace->writer)
		TRY(open_trace(active, trace));
	context_set_init(&sink.contexts, channel);
	sink.channel = active->channels[index] =
		ctf_writer_add_channel(trace->writer, channel->name, sink.contexts.fields,
				       config->takes_snapshots ? channel_size(config, channel) : 0);
	if (channel->domain != DOMAIN_KERNEL && active->users.sink_count < MOST_CHANNELS)
		active->users.sinks[active->users.sink_count++] = sink;
	return NULL;
}

static void save_checkpoint(struct active_session *active)
{
	const struct trace_output *trace = &active->user_trace;

	checkpoint_save(&active->checkpoint, &active->users, trace->writer,
			trace->path ? trace->path : "");
}

static struct error *apply_to_channel(struct active_session *active, uint32_t index)
{
	const struct session_config *config = active->config;
	struct kernel_source **source = &active->kernel_sources[index];
	bool is_kernel = config->channels[index].domain == DOMAIN_KERNEL;
	struct error *error =
		is_kernel && !*source ? kernel_source_create(config, index, source) : NULL;

	if (error) {
		kernel_source_destroy(TAKE(*source));
		return error;
	}
	if (config->was_started && !active->channels[index])
		TRY(open_channel(active, index));
	return is_kernel ? kernel_source_apply(*source, config, active->channels[index]) : NULL;
}

struct error *active_session_apply(struct active_session *active)
{
	bool is_first = !active->user_trace.writer;
	struct error *error = NULL;

	/* A change that failed is taken back, with any channel that it made. */
	for (uint32_t i = active->config->channel_count; i < MOST_CHANNELS; i++) {
		kernel_source_destroy(TAKE(active->kernel_sources[i]));
		active->channels[i] = NULL;
	}
	for (uint32_t i = 0; i < active->config->channel_count && !error; i++)
		error = apply_to_channel(active, i);
	if (is_first && active->user_trace.writer) {
		user_source_scan(&active->users);
		checkpoint_restore(&active->checkpoint, &active->users);
		save_checkpoint(active);
	}
	return error;
}

static uint64_t count_user_events(const struct active_session *active)
{
	uint64_t count = active->users.untraced.count;

	vector_each(channel, &active->user_trace.writer->channels)
		count += (*channel)->kept_count + (*channel)->lost_count;
	return count;
}

static struct drain_result drain_programs(struct active_session *active)
{
	if (clock_now() >= active->next_scan) {
		user_source_scan(&active->users);
		active->next_scan = clock_now() + SCAN_INTERVAL;
	}
	struct drain_result drained = user_source_drain(&active->users);

	ctf_writer_flush(active->user_trace.writer);
	if (active->saved_count != count_user_events(active))
		save_checkpoint(active);
	active->saved_count = count_user_events(active);
	user_source_release(&active->users);
	return drained;
}

static size_t drain_kernel(struct active_session *active, bool is_thorough)
{
	size_t size = 0;

	for (size_t i = 0; i < MOST_CHANNELS; i++)
		size += active->kernel_sources[i]
				? kernel_source_drain(active->kernel_sources[i], is_thorough)
				: 0;
	if (active->kernel_trace.writer)
		ctf_writer_flush(active->kernel_trace.writer);
	return size;
}

struct drain_result active_session_step(struct active_session *active)
{
	clock_watch_check(&active->clock_watch, active->config, WRITERS_OF(active));
	struct drain_result drained = active->user_trace.writer
					      ? drain_programs(active)
					      : (struct drain_result){ 0, UINT64_MAX };

	drained.size += drain_kernel(active, false);
	return drained;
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

struct error *active_session_flush(struct active_session *active)
{
	uint64_t start = clock_now();

	active->next_scan = 0;
	while (active_session_step(active).backlog_since <= start)
		continue;
	drain_kernel(active, true);
	TRY(take_failure(&active->user_trace));
	return take_failure(&active->kernel_trace);
}

static struct error *save_snapshot(struct ctf_writer *writer, const char *output,
				   uint64_t most_bytes)
{
	AUTO_CLOSE int folder = -1;
	AUTO_FREE char *path = NULL;

	if (!writer)
		return NULL;
	TRY(trace_folder_create(output, writer->identity.is_kernel, &folder, &path));
	int failure = ctf_writer_save_snapshot(writer, folder, most_bytes);

	return failure ? error_advise(error_system(failure, "cannot write %s", path),
				      "free some space there")
		       : NULL;
}

struct error *active_session_snapshot(struct active_session *active, const char *path,
				      uint64_t most_bytes)
{
	if (active->user_trace.writer && active->kernel_trace.writer)
		most_bytes /= 2;
	clock_watch_date_snapshot(&active->clock_watch, WRITERS_OF(active));
	TRY(save_snapshot(active->user_trace.writer, path, most_bytes));
	return save_snapshot(active->kernel_trace.writer, path, most_bytes);
}
