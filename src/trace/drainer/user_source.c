#include "trace/drainer/user_source.h"

#include <inttypes.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "trace/drainer/reclaim.h"
#include "trace/rule_table.h"
#include "trace/rundir.h"

/* Small enough to stay in the CPU's cache. */
#define BATCH_SIZE MIB

/* Where programs' timestamps are CLOCK_MONOTONIC already, the conversion is the identity. */
static void add_point(struct user_source *source, struct clock_point point)
{
	cycle_clock_add(&source->clock, source->uses_cycles
						? point
						: (struct clock_point){ point.time, point.time });
}

void user_source_init(struct user_source *source, int rundir, const struct session_config *config)
{
	*source = (struct user_source){ rundir, inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
					.uses_cycles = config->uses_cycles };
	add_point(source, config->origin);
}

void user_source_deinit(struct user_source *source)
{
	vector_each(pool, &source->pools)
		pool_reader_destroy(*pool);
	vector_each(user, &source->users) {
		file_close(&user->pools);
		counters_deinit(&user->counters);
	}
	file_close(&source->inotify);
	vector_deinit(&source->pools);
	vector_deinit(&source->users);
	vector_deinit(&source->slices);
	vector_deinit(&source->heap);
	map_deinit(&source->by_name);
	buffer_deinit(&source->batch);
	cycle_clock_deinit(&source->clock);
}

static uint64_t key_of(int folder, const char *name)
{
	return hash_mix(hash_bytes(name, strlen(name)), (uint64_t)folder);
}

static struct channel_sink *sink_for(struct user_source *source, const struct traced_user *user,
				     const char *name)
{
	struct pool_name pool = pool_name_parse(name);

	if (pool.is_hidden || pool.owner != user->owner)
		return NULL;
	for (size_t i = 0; i < source->sink_count; i++) {
		if (source->sinks[i].id == pool.channel)
			return &source->sinks[i];
	}
	return NULL;
}

static void scan_pools(struct user_source *source, const struct traced_user *user)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) text_vector names = { 0 };

	rundir_list(user->pools, &arena, &names);
	vector_each(name, &names) {
		struct channel_sink *sink = sink_for(source, user, *name);
		struct pool_reader *pool =
			sink && !map_get(&source->by_name, key_of(user->pools, *name))
				? pool_reader_create(user->pools, *name, sink)
				: NULL;

		if (!pool)
			continue;
		vector_push(&source->pools, pool);
		map_put(&source->by_name, key_of(user->pools, *name), pool);
	}
}

static struct traced_user *find_or_add_user(struct user_source *source, uint32_t id)
{
	vector_each(user, &source->users) {
		if (user->id == id)
			return user;
	}
	vector_push(&source->users, { id, rundir_session_owner(id), .pools = -1 });
	return &vector_last(&source->users);
}

/*
 * The folder may have been removed and made again. Pool readers keep using the descriptor's number.
 */
static void open_pools(struct user_source *source, struct traced_user *user, int rundir)
{
	if (user->id == geteuid())
		mkdirat(rundir, POOL_FOLDER, 0700);
	AUTO_CLOSE int pools = rundir_open_folder(rundir, POOL_FOLDER);
	AUTO_FREE char *path = string_format("/proc/self/fd/%d", pools);

	inotify_add_watch(source->inotify, path, IN_MOVED_TO);
	if (user->pools < 0)
		user->pools = file_take(&pools);
	else
		dup3(pools, user->pools, O_CLOEXEC);
}

static void pass_losses(struct user_source *source, struct traced_user *user)
{
	for (size_t i = 0; i < source->sink_count; i++)
		counters_pass_losses(&user->counters, user->owner, &source->sinks[i],
				     user->passed_losses[i]);
}

static void scan_user(struct user_source *source, uint32_t id)
{
	AUTO_CLOSE int rundir = rundir_open_of(id);
	struct stat control;

	if (rundir < 0)
		return;
	struct traced_user *user = find_or_add_user(source, id);

	if (id != geteuid() && !fstatat(rundir, CONTROL_FILE, &control, AT_SYMLINK_NOFOLLOW) &&
	    control.st_ino != user->shared_control && rule_table_share(source->rundir, rundir))
		user->shared_control = control.st_ino;
	if (counters_follow(&user->counters, rundir))
		memset(user->passed_losses, 0, sizeof(user->passed_losses));
	if (file_is_removed(user->pools))
		open_pools(source, user, rundir);
	scan_pools(source, user);
}

void user_source_scan(struct user_source *source)
{
	CLEANUP(free_pointer_at) id_vector ids = { 0 };
	char notices[SHARED_PAGE];

	(void)!read(source->inotify, notices, sizeof(notices));
	vector_each(pool, &source->pools)
		(*pool)->is_abandoned = rundir_is_abandoned((*pool)->fd);
	rundir_list_users(&ids);
	vector_each(id, &ids)
		scan_user(source, *id);
}

static void merge(struct user_source *source)
{
	heap_vector *heap = &source->heap;

	while (heap->count) {
		struct heap_entry first = heap->items[0];
		int64_t second = MIN(heap->count > 1 ? heap->items[1].key : INT64_MAX,
				     heap->count > 2 ? heap->items[2].key : INT64_MAX);

		if (chunk_slice_write_until(first.item, &source->clock, &first.key, second))
			heap_replace_first(heap, first);
		else
			heap_remove_first(heap);
	}
}

struct drain_result user_source_drain(struct user_source *source)
{
	struct drain_result drained = { 0, UINT64_MAX };

	source->slices.count = 0;
	vector_each(pool, &source->pools)
		pool_reader_poll(*pool, &source->slices);
	add_point(source, cycle_clock_sample());
	vector_sort(&source->slices, compare_leading_u64);
	vector_each(slice, &source->slices) {
		if (drained.size >= BATCH_SIZE) {
			drained.backlog_since = slice->unread_since;
			break;
		}
		char *memory =
			buffer_room(&source->batch, BATCH_SIZE + LARGEST_CHUNK + SPARE_BYTES) +
			drained.size;

		drained.size += MAX(slice->size, 1);
		if (chunk_slice_copy(slice, memory) && chunk_slice_advance(slice))
			heap_add(&source->heap,
				 (struct heap_entry){ (int64_t)cycle_clock_time(&source->clock,
										slice->next.time),
						      slice });
	}
	merge(source);
	vector_each(user, &source->users)
		pass_losses(source, user);
	for (size_t i = 0; i < source->sink_count; i++)
		channel_sink_write_losses(&source->sinks[i]);
	return drained;
}

static void give_back(const struct user_source *source, const struct pool_reader *pool,
		      uint64_t size)
{
	vector_each(user, &source->users) {
		if (user->pools == pool->folder)
			counters_give_back(&user->counters, pool->name, size);
	}
}

static void reclaim(struct user_source *source)
{
	vector_each(pool, &source->pools)
		pool_reclaim(*pool);
	vector_each(user, &source->users)
		counters_measure(&user->counters, user->pools);
	source->next_reclaim = clock_now() + RECLAIM_INTERVAL;
}

void user_source_release(struct user_source *source)
{
	for (size_t i = source->pools.count; i--;) {
		struct pool_reader *pool = source->pools.items[i];

		pool_reader_release(pool);
		if (!pool->is_abandoned || pool->has_backlog)
			continue;
		give_back(source, pool, pool_remove(pool->folder, pool->name));
		map_remove(&source->by_name, key_of(pool->folder, pool->name));
		pool_reader_destroy(pool);
		source->pools.items[i] = source->pools.items[--source->pools.count];
	}
	if (clock_now() >= source->next_reclaim)
		reclaim(source);
}
