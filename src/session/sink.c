#include "session/sink.h"

#include "base/clock.h"

void sink_count_lost(struct sink *sink, uint32_t cause, struct loss loss)
{
	struct loss *all = &sink->unwritten;

	if (!loss.count)
		return;
	sink->lost[cause && cause < LOSS_CAUSE_COUNT ? cause : LOSS_DAMAGED] += loss.count;
	all->first_at = all->count ? MIN(all->first_at, loss.first_at) : loss.first_at;
	all->last_at = MAX(all->last_at, loss.last_at);
	all->count += loss.count;
}

void sink_write_losses(struct sink *sink)
{
	if (!sink->unwritten.count)
		return;
	uint64_t last_at = MIN(sink->unwritten.last_at, clock_now());

	ctf_channel_count_lost_between(sink->channel, sink->unwritten.count,
				       MIN(sink->unwritten.first_at, last_at), last_at);
	sink->unwritten = (struct loss){ 0 };
}
