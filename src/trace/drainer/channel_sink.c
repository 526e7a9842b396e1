#include "trace/drainer/channel_sink.h"

#include "base/clock.h"

/* These end the names of the stream files of losses, which readers show with each loss. */
static const char *const cause_names[LOSS_CAUSE_COUNT] = {
	[LOSS_BUFFER_FULL] = "buffer-full",	      [LOSS_TOO_LARGE] = "event-too-large",
	[LOSS_FILE_SYSTEM] = "file-system-budget",    [LOSS_CGROUP] = "cgroup-budget",
	[LOSS_MACHINE_MEMORY] = "memory-budget",      [LOSS_UNKNOWN_ROOM] = "unknown-room",
	[LOSS_FILE_SIZE] = "file-size-limit",	      [LOSS_DESCRIPTORS] = "descriptor-limit",
	[LOSS_ADDRESS_SPACE] = "address-space-limit", [LOSS_UNREACHABLE] = "folder-unreachable",
	[LOSS_THREAD_LIMIT] = "thread-limit",	      [LOSS_DAMAGED] = "buffer-damaged",
};

void channel_sink_count_lost(struct channel_sink *sink, uint32_t cause, struct loss loss)
{
	cause = cause && cause < LOSS_DAMAGED ? cause : LOSS_DAMAGED;
	struct loss *all = &sink->pending[cause];

	if (!loss.count)
		return;
	sink->lost[cause] += loss.count;
	all->first_at = all->count ? MIN(all->first_at, loss.first_at) : loss.first_at;
	all->last_at = MAX(all->last_at, loss.last_at);
	all->count += loss.count;
}

void channel_sink_write_losses(struct channel_sink *sink)
{
	for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		struct ctf_data_stream **stream = &sink->loss_streams[cause];
		struct loss *loss = &sink->pending[cause];

		if (!loss->count)
			continue;
		uint64_t last_at = MIN(loss->last_at, clock_now());
		uint64_t first_at = MIN(loss->first_at, last_at);

		if (!*stream)
			*stream = ctf_channel_add_loss_stream(sink->channel, cause_names[cause],
							      first_at);
		ctf_channel_count_lost_in(sink->channel, *stream, loss->count, first_at, last_at);
		*loss = (struct loss){ 0 };
	}
}
