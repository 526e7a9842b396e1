#include "trace/pool_counters.h"

#include <sys/mman.h>

#include "base/file.h"
#include "trace/drainer/pool_reader.h"
#include "trace/rundir.h"

bool counters_follow(struct counters_file *file, int rundir)
{
	struct stat status;

	if (fstatat(rundir, COUNTERS_FILE, &status, AT_SYMLINK_NOFOLLOW) ||
	    (file->shared && status.st_ino == file->inode) ||
	    (size_t)status.st_size < sizeof(*file->shared))
		return false;
	AUTO_CLOSE int fd = rundir_open_file(rundir, COUNTERS_FILE, O_RDWR);
	struct counters *shared = file_map_shared(fd, sizeof(*shared));

	if (!shared)
		return false;
	counters_deinit(file);
	*file = (struct counters_file){ shared, status.st_ino };
	return true;
}

void counters_deinit(struct counters_file *file)
{
	if (file->shared)
		munmap(TAKE(file->shared), sizeof(*file->shared));
}

void counters_give_back(const struct counters_file *file, const char *pool, uint64_t size)
{
	if (!file->shared)
		return;
	usage_give_back(&file->shared->usage, size);
	usage_give_back(&file->shared->by_cgroup[pool_name_parse(pool).cgroup_slot], size);
}

static void add_size(void *by_cgroup, const char *name, const struct stat *status)
{
	if (S_ISREG(status->st_mode))
		((uint64_t *)by_cgroup)[pool_name_parse(name).cgroup_slot] +=
			(uint64_t)status->st_blocks * S_BLKSIZE;
}

/* Memory that is being taken meanwhile may count twice or not at all, until the next time. */
void counters_measure(const struct counters_file *file, int pools)
{
	uint64_t taken[CGROUP_SLOT_COUNT];
	uint64_t held[CGROUP_SLOT_COUNT] = { 0 };
	uint64_t all_held = 0;

	if (!file->shared)
		return;
	uint64_t all_taken = LOAD(file->shared->usage.taken);

	for (size_t slot = 0; slot < CGROUP_SLOT_COUNT; slot++)
		taken[slot] = LOAD(file->shared->by_cgroup[slot].taken);
	folder_each_entry(pools, "", add_size, held);
	for (size_t slot = 0; slot < CGROUP_SLOT_COUNT; slot++) {
		STORE(file->shared->by_cgroup[slot].returned, taken[slot] - held[slot]);
		all_held += held[slot];
	}
	STORE(file->shared->usage.returned, all_taken - all_held);
}

void counters_pass_losses(const struct counters_file *file, enum session_owner owner,
			  struct channel_sink *sink, uint64_t passed[LOSS_CAUSE_COUNT])
{
	uint64_t counts[LOSS_CAUSE_COUNT] = { 0 };
	struct loss loss = { .first_at = UINT64_MAX };

	for (size_t i = 0; file->shared && i < LOSS_COUNTER_COUNT; i++) {
		struct loss_counter *counter = &file->shared->losses[owner][i];

		if (LOAD(counter->channel) != sink->id)
			continue;
		uint64_t first_at = __atomic_exchange_n(&counter->first_at, 0, __ATOMIC_ACQ_REL);

		for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
			counts[cause] += LOAD(counter->counts[cause]);
		loss.first_at = first_at ? MIN(first_at, loss.first_at) : loss.first_at;
		loss.last_at = MAX(LOAD(counter->last_at), loss.last_at);
	}
	for (uint32_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		loss.count = counts[cause] - MIN(counts[cause], passed[cause]);
		passed[cause] += loss.count;
		channel_sink_count_lost(sink, cause, loss);
	}
}

/* A counter that is being claimed stays, as its program may only have been preempted. */
void counters_keep_only(const struct counters_file *file, enum session_owner owner,
			const uint64_t *channels, size_t count)
{
	for (size_t i = 0; file->shared && i < LOSS_COUNTER_COUNT; i++) {
		uint64_t *place = &file->shared->losses[owner][i].channel;
		uint64_t channel = LOAD(*place);
		bool is_needed = !channel || channel == COUNTER_BEING_CLAIMED;

		for (size_t other = 0; other < count; other++)
			is_needed |= channels[other] == channel;
		if (!is_needed)
			STORE(*place, 0);
	}
}
