#include "runtimes/perf_map/jit_names.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtimes/perf_map/remote_jitdump.h"
#include "symbols/files/remote_file.h"
#include "symbols/symbolizer.h"

/* File times and process start times are both coarse. */
#define CLOCK_SLACK (2 * SECOND)
/* Each read of a map on a remote mount takes a helper process. */
#define REMOTE_INTERVAL (500 * MILLISECOND)

struct unnamed {
	location_id id;
	uint64_t time; /* of its first sample */
};

struct jit_names {
	struct profile *profile;
	int root;
	remote_mount mount; /* of the map */
	char *path;
	uint32_t owner;
	uint64_t process_start;
	uint64_t read_at;
	struct perf_map map;
	struct module module; /* the template for `generations` */
	/* An address reused for other code is a new location, in the next of these modules. */
	id_vector generations;
	VECTOR(struct unnamed) unnamed; /* the oldest first */
	struct jitdump dump;
	struct remote_jitdump *remote_dump; /* NULL if it is local */
	module_id unread_module;	    /* for samples newer than the jitdump's copy; or 0 */
	size_t dump_passed;		    /* how many of `unnamed` the jitdump has gone past */
	uint64_t dump_ended_at;		    /* when the jitdump was last found to end */
};

struct jit_names *jit_names_create(struct profile *profile, int32_t pid, struct mapper mapper)
{
	struct jit_names *names = NEW(struct jit_names);
	struct task_status status = { .inner_pid = pid, .uid = geteuid() };
	AUTO_FREE char *title = string_format(JIT_MODULE_PREFIX "%d", pid);

	(void)procfs_status(mapper.tid, &status);
	names->profile = profile;
	names->dump.fd = -1;
	names->dump.clock_offset = procfs_clock_offset(mapper.tid);
	names->root = mapped_file_root(mapper);
	names->path = string_format("/tmp/perf-%d.map", status.inner_pid);
	names->mount = mapped_file_mount(mapper, &(struct mapped_range){ .path = names->path });
	names->owner = status.uid;
	names->process_start = mapper.tid ? procfs_start_time(pid) : 0;
	names->module = (struct module){ .path = strings_intern(&profile->strings, title),
					 .kind = MODULE_JIT,
					 .addressing = ADDRESS_RUNTIME };
	return names;
}

static int open_map(int root, const void *path)
{
	return file_open_regular(root, path, REFUSE_FINAL_LINK);
}

/* Returns a copy of what was appended to the map, or -1 with errno set. */
static int copy_remote_map(struct jit_names *names, struct stat *status)
{
	struct remote_file *file = remote_file_create((struct remote_request){
		names->mount, names->root, open_map, names->path, true,
		.text_start = names->map.offset - names->map.last_line.size });
	int failure = remote_file_await(file, REMOTE_HAS_ALL, 2 * REMOTE_STALL_LIMIT);
	AUTO_CLOSE int fd = failure ? -1 : file_take(&file->copy);

	*status = file->status;
	remote_file_destroy(file);
	if (fd >= 0 && perf_map_drop_if_rewritten(&names->map, fd))
		return copy_remote_map(names, status);
	errno = failure;
	return file_take(&fd);
}

static const char *read_map(struct jit_names *names, bool is_final)
{
	struct stat status = { 0 };
	AUTO_CLOSE int fd =
		names->mount ? copy_remote_map(names, &status) : open_map(names->root, names->path);

	if (fd < 0 || (!names->mount && fstat(fd, &status))) {
		if (errno == ETIMEDOUT || errno == EINPROGRESS)
			return "is on a file system that did not answer in time";
		if (errno == ENOENT && names->dump.fd >= 0)
			return "does not exist, and the jitdump does not list that code; a runtime "
			       "may hold records back until it exits, so record until then";
		if (errno == ENOENT)
			return "does not exist; have the runtime write it, as `node "
			       "--perf-basic-prof --interpreted-frames-native-stack` does";
		return errno == EACCES ? "may not be read by this user; run with sudo"
				       : "is not a regular file; remove it";
	}
	if (status.st_uid != names->owner && status.st_uid != 0)
		return "belongs to neither the process's user nor root; remove it";
	if (nanoseconds_of(status.st_mtim) + CLOCK_SLACK < names->process_start)
		return "was left by an earlier process; remove it";
	perf_map_update(&names->map, fd, is_final);
	return NULL;
}

static void refresh(struct jit_names *names, bool is_final)
{
	names->read_at = clock_now();
	const char *problem = read_map(names, is_final);
	AUTO_FREE char *sentence =
		string_format("%s %s", names->path, problem ? problem : "does not list that code");
	string_id text = strings_intern(&names->profile->strings, sentence);

	vector_each(id, &names->generations)
		names->profile->modules.items[*id].problem = text;
}

static void apply_name(struct jit_names *names, location_id id, const struct perf_map_entry *entry)
{
	struct profile *profile = names->profile;

	location_set_frames(profile, id, entry->start,
			    &(struct symbolized_frame){ .function = entry->name }, 1);
	profile->modules.items[profile->locations.items[id].module].symbol_quality = SYMBOLS_SYMTAB;
}

void jit_names_use_dump(struct jit_names *names, int fd)
{
	jitdump_deinit(&names->dump);
	remote_jitdump_destroy(TAKE(names->remote_dump));
	names->dump = (struct jitdump){ fd, UINT64_MAX, .clock_offset = names->dump.clock_offset };
}

void jit_names_use_remote_dump(struct jit_names *names, remote_mount mount, struct mapper mapper,
			       const struct mapped_range *range)
{
	jit_names_use_dump(names, -1);
	names->remote_dump = remote_jitdump_create(&names->dump, mount, mapper, range);
}

static bool name_from(struct jit_names *names, const struct perf_map *code, location_id id)
{
	const struct location *location = &names->profile->locations.items[id];
	const struct perf_map_entry *entry = perf_map_find(code, location->address);

	if (entry && !location->frame_count)
		apply_name(names, id, entry);
	return names->profile->locations.items[id].frame_count;
}

/* A runtime may write its jitdump late. Each location is then symbolized as of its own time. */
static void advance_dump(struct jit_names *names, uint64_t time, bool is_final)
{
	uint64_t now = MIN(clock_now(), names->dump.current_until);

	if (names->dump.fd < 0 || time < names->dump_ended_at)
		return;
	for (; names->dump_passed < names->unnamed.count; names->dump_passed++) {
		struct unnamed next = names->unnamed.items[names->dump_passed];

		if (!jitdump_advance(&names->dump, next.time) && !is_final)
			break;
		name_from(names, &names->dump.code, next.id);
	}
	if (!is_final && !jitdump_advance(&names->dump, time))
		names->dump_ended_at = now;
}

static void name_the_unnamed(struct jit_names *names, bool is_final)
{
	size_t passed = 0;
	size_t kept = 0;

	if (!names->unnamed.count)
		return;
	if (is_final && names->remote_dump)
		remote_jitdump_finish(names->remote_dump);
	refresh(names, is_final);
	if (is_final)
		advance_dump(names, UINT64_MAX, true);
	for (size_t i = 0; i < names->unnamed.count; i++) {
		if (name_from(names, &names->map, names->unnamed.items[i].id))
			continue;
		passed += i < names->dump_passed;
		names->unnamed.items[kept++] = names->unnamed.items[i];
	}
	names->unnamed.count = kept;
	names->dump_passed = passed;
}

void jit_names_catch_up(struct jit_names *names)
{
	name_the_unnamed(names, false);
}

void jit_names_destroy(struct jit_names *names)
{
	if (!names)
		return;
	name_the_unnamed(names, true);
	perf_map_deinit(&names->map);
	jitdump_deinit(&names->dump);
	remote_jitdump_destroy(names->remote_dump);
	vector_deinit(&names->generations);
	vector_deinit(&names->unnamed);
	file_close(&names->root);
	free(names->path);
	free(names);
}

static module_id add_module(struct jit_names *names)
{
	/* A pid is reused, and its earlier modules may still be there. */
	static uint64_t last_instance;

	names->module.instance = ++last_instance;
	return profile_intern_module(names->profile, names->module);
}

static module_id generation_module(struct jit_names *names, size_t generation)
{
	if (generation == names->generations.count)
		vector_push(&names->generations, add_module(names));
	return names->generations.items[generation];
}

/*
 * This location is never named: the address may have held several functions while the jitdump was
 * unreadable.
 */
static location_id locate_without_dump(struct jit_names *names, uint64_t address)
{
	struct profile *profile = names->profile;

	if (!names->unread_module) {
		names->unread_module = add_module(names);
		profile->modules.items[names->unread_module].problem = strings_intern(
			&profile->strings,
			"its jitdump is on a FUSE or network mount, and could not be copied in "
			"time; have the runtime write it to a local folder");
	}
	return profile_intern_location(profile, names->unread_module, address, address);
}

location_id jit_names_locate(struct jit_names *names, uint64_t address, uint64_t time,
			     bool by_function)
{
	struct profile *profile = names->profile;
	int failure = names->remote_dump ? remote_jitdump_update(names->remote_dump, time) : 0;

	if (failure == ETIMEDOUT)
		return locate_without_dump(names, by_function ? 0 : address);
	if (failure)
		jit_names_use_dump(names, -1);
	if (time > names->read_at + (names->mount && names->read_at ? REMOTE_INTERVAL : 0))
		refresh(names, false);
	advance_dump(names, time, false);
	const struct perf_map_entry *entry = perf_map_find(&names->dump.code, address);

	if (!entry)
		entry = perf_map_find(&names->map, address);
	if (by_function)
		address = entry ? entry->start : 0;
	for (size_t generation = 0;; generation++) {
		size_t known_locations = profile->locations.count;
		location_id id = profile_intern_location(
			profile, generation_module(names, generation), address, address);
		const struct location *location = &profile->locations.items[id];

		if (location->frame_count) {
			if (entry &&
			    !strcmp(entry->name,
				    profile_text(profile,
						 profile->source_frames.items[location->first_frame]
							 .function)))
				return id;
			continue;
		}
		if (entry)
			apply_name(names, id, entry);
		else if (id == known_locations)
			vector_push(&names->unnamed, { id, time });
		return id;
	}
}

void jit_names_visit_ids(struct jit_names *names, const struct id_visitor *visitor)
{
	visitor->string(visitor->context, &names->module.path);
	visitor->module(visitor->context, &names->unread_module);
	vector_each(module, &names->generations)
		visitor->module(visitor->context, module);
	vector_each(unnamed, &names->unnamed)
		visitor->location(visitor->context, &unnamed->id);
}
