#include "trace/stale_files.h"

#include "base/file.h"
#include "trace/drainer/reclaim.h"
#include "trace/pool_counters.h"
#include "trace/rundir.h"

static bool is_stray(const char *name, enum session_owner owner, const uint64_t *channels,
		     size_t count)
{
	struct pool_name pool = pool_name_parse(name);

	if (pool.owner != owner)
		return false;
	while (count && channels[count - 1] != pool.channel)
		count--;
	return !count;
}

static void clear_folder(uint32_t user, const uint64_t *channels, size_t count)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) text_vector names = { 0 };
	CLEANUP(counters_deinit) struct counters_file counters = { 0 };
	AUTO_CLOSE int rundir = rundir_open_of(user);
	AUTO_CLOSE int pools = rundir_open_folder(rundir, POOL_FOLDER);

	rundir_list(pools, &arena, &names);
	vector_each(name, &names) {
		if (is_stray(*name, rundir_session_owner(user), channels, count))
			pool_remove(pools, *name);
	}
	counters_follow(&counters, rundir);
	counters_measure(&counters, pools);
	counters_keep_only(&counters, rundir_session_owner(user), channels, count);
}

/* If the link is the file's only name, its rundir has been deleted. */
static void remove_if_orphan(void *parent, const char *name, const struct stat *status)
{
	if (S_ISREG(status->st_mode) && status->st_nlink == 1)
		unlinkat(*(int *)parent, name, 0);
}

void stale_files_remove(const uint64_t *channels, size_t count)
{
	CLEANUP(free_pointer_at) id_vector users = { 0 };
	AUTO_CLOSE int parent = rundir_open_parent();

	rundir_list_users(&users);
	vector_each(user, &users)
		clear_folder(*user, channels, count);
	folder_each_entry(parent, COUNTERS_LINK_PREFIX, remove_if_orphan, &parent);
}
