/*
 * A file is identified by its content. Sonde may see a mapping long after it was made, and by then
 * the path, or the very inode, may hold another build. So a file is accepted on one of two proofs:
 *
 *  - It has the build id that the kernel read as the mapping was made.
 *  - It is the mapped inode, and has not changed since the sample. The process ran the page cache's
 *    bytes, so it is the sample's time that counts. Until the file's last change, the mapping has a
 *    stand-in: a binary with no file, and so no names.
 *
 * A local file is opened as soon as it is mapped, since it may be gone a moment later. One on a
 * remote mount has a stand-in until a sample lands in it and a copy has arrived.
 *
 * Keys are only shortcuts to a binary, and each hit is checked. A binary outlives its last mapping
 * for a while, because a build runs its compiler again and again. Meanwhile it closes its files,
 * unless they are on a file system that nobody unmounts.
 */
#include "unwind/binary_cache.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/file.h"
#include "base/text.h"
#include "unwind/runtime_set.h"

#define IDLE_LIMIT (10 * SECOND)
#define MOST_IDLE_BINARIES 128
/* A small file that has just been written may be overwritten before it is symbolized. */
#define NEW_FILE_AGE (10 * SECOND)
#define LARGEST_COPY (2 * MIB)
#define COPY_BUDGET (16 * MIB)
#define SLOW_MOUNT_INTERVAL (5 * MILLISECOND)
#define HUNG_MOUNT_INTERVAL (200 * MILLISECOND)

struct stand_in {
	struct binary *successor; /* the real binary, with a reference; NULL until it is found */
	uint64_t until;
	/* For a remote file. */
	struct mapped_file request;
	remote_mount mount;
	struct remote_file *copying;
	uint64_t next_try;
	int32_t gone_tid; /* a task that had exited before it could be asked */
};

void binaries_init(struct binaries *binaries, struct profile *profile,
		   struct symbolizer_thread *symbolizer)
{
	*binaries = (struct binaries){ .profile = profile,
				       .symbolizer = symbolizer,
				       .now = clock_now() };
}

static uint64_t budgeted_size(const struct binary_file *file)
{
	return file->is_copy && file->fd >= 0 && file->mount == LOCAL_MOUNT
		       ? file->version.stamp.size
		       : 0;
}

static void remove_key(struct binary *binary, uint64_t key)
{
	if (map_get(&binary->owner->by_key, key) == binary)
		map_remove(&binary->owner->by_key, key);
}

static void add_key(struct binary *binary, uint64_t key)
{
	if (map_get(&binary->owner->by_key, key) == binary)
		return;
	uint64_t *slot = &binary->keys[binary->key_count++ % BINARY_KEY_COUNT];

	remove_key(binary, *slot);
	*slot = key;
	map_put(&binary->owner->by_key, key, binary);
}

static void drop(struct binary *binary)
{
	for (size_t i = 0; i < BINARY_KEY_COUNT; i++)
		remove_key(binary, binary->keys[i]);
	if (binary->stand_in)
		remote_file_destroy(binary->stand_in->copying);
	free(binary->stand_in);
	binary_destroy(binary);
}

void binaries_deinit(struct binaries *binaries)
{
	vector_each(binary, &binaries->all)
		drop(*binary);
	vector_deinit(&binaries->all);
	map_deinit(&binaries->by_key);
}

static struct binary *add_binary(struct binaries *binaries, const struct mapped_range *range,
				 int failure)
{
	struct binary *binary = binary_create(binaries, range);

	binary->failure = failure;
	vector_push(&binaries->all, binary);
	return binary;
}

static uint64_t hash_text(const char *text)
{
	return hash_bytes(text, strlen(text));
}

static uint64_t inode_key(const char *path, uint64_t device, uint64_t inode)
{
	return hash_mix(hash_mix(hash_text(path), device), inode);
}

static uint64_t key_of(const struct mapped_file *request)
{
	const struct mapped_range *range = &request->range;

	if (*range->build_id)
		return inode_key(range->path, hash_text(range->build_id),
				 mapped_file_namespace(request->mapper));
	/* The 32-bit and 64-bit vDSOs have no inode. */
	return inode_key(range->path, range->device,
			 range->inode ? range->inode : range->start > UINT32_MAX);
}

static bool is_on_device_of(const struct file_stamp *file, const char *folder)
{
	struct stat status;

	return !stat(folder, &status) && status.st_dev == file->device;
}

/* An open file keeps its file system from being unmounted, but nobody unmounts the system's own. */
static bool may_linger(const struct binary_file *file)
{
	return file->root == OWN_ROOT &&
	       (file->is_copy || is_on_device_of(&file->version.stamp, "/") ||
		is_on_device_of(&file->version.stamp, "/usr"));
}

static void succeed(struct binary *binary, struct binary *successor, uint64_t until)
{
	binary->stand_in->successor = successor;
	binary->stand_in->until = until;
	successor->mapping_count++;
}

/* The time from which samples in a mapping have surely run this version of its file. */
static uint64_t sure_since(const struct mapped_range *range, const struct file_version *version)
{
	/* A binary that is being overwritten is no ELF file for a moment. */
	bool is_generated = !version->identity && (text_ends_with(range->path, DELETED_SUFFIX) ||
						   runtime_is_code_log(range->path));

	return range->inode && !is_generated ? file_version_sure_since(version) : 0;
}

static struct binary *stand_in_until(struct binary *binary, const struct mapped_range *range,
				     uint64_t time)
{
	if (time <= binary->owner->now)
		return binary;
	struct binary *stand_in = add_binary(binary->owner, range, ESTALE);

	stand_in->stand_in = NEW(struct stand_in);
	succeed(stand_in, binary, time);
	return stand_in;
}

static struct binary *once_sure(struct binary *binary, const struct mapped_range *range,
				const struct file_version *version)
{
	return stand_in_until(binary, range, sure_since(range, version));
}

struct binary *binaries_postpone(struct binary *binary, const struct mapped_range *range,
				 uint64_t time)
{
	struct mapped_range unknown = { range->start, .path = "", .build_id = "" };
	struct binary *stand_in = stand_in_until(binary, &unknown, time);

	binary->mapping_count--;
	stand_in->mapping_count++;
	return stand_in;
}

/* Sharing must not keep one process's mount busy for as long as another process runs. */
static bool may_share(struct binary *binary, const struct binary_file *file)
{
	return (binary->may_linger || binary->source.is_copy ||
		binary->source.version.stamp.device == file->version.stamp.device) &&
	       binary_is_intact(binary);
}

/* Whether `binary`, which has the file's content, can serve it. It may take the file over. */
static bool reuse(struct binary *binary, struct binary_file *file)
{
	if (binary->is_detached) {
		binary->may_linger = may_linger(file);
		return binary_attach(binary, file);
	}
	if (!may_share(binary, file))
		return false;
	/* A copy's stamp serves only to recognize the original. */
	if (binary->source.is_copy)
		binary->source.version = file->version;
	return true;
}

/* For a file whose version is known. */
static struct binary *find_by_content(struct binaries *binaries, const struct mapped_range *range,
				      struct binary_file *file)
{
	AUTO_FREE char *path = mapped_file_path(range);
	const struct file_version *version = &file->version;
	struct binary *binary = NULL;

	for (size_t i = binaries->all.count; !binary && i--;) {
		struct binary *known = binaries->all.items[i];
		const struct file_version *own = &known->source.version;

		/* A file that is not ELF is identified by its inode alone. */
		if (own->identity == version->identity && !known->is_stale && !known->failure &&
		    (own->identity || (own->stamp.inode == version->stamp.inode &&
				       own->stamp.device == version->stamp.device)) &&
		    !strcmp(known->path, path) && reuse(known, file))
			binary = known;
	}
	if (binary)
		return binary;
	binary = add_binary(binaries, range, 0);
	binary->may_linger = may_linger(file);
	binary->source = binary_file_take(file);
	return binary;
}

/* The binary that was last read from a file with this very stamp, or NULL. */
static struct binary *find_by_stamp(struct binaries *binaries, const struct mapped_range *range,
				    struct file_stamp stamp)
{
	struct binary *binary =
		map_get(&binaries->by_key, inode_key(range->path, stamp.device, stamp.inode));

	return binary && !binary->is_stale && !binary->failure &&
			       file_version_matches(&binary->source.version, stamp)
		       ? binary
		       : NULL;
}

/* NULL if the file, whose version is known, is not the mapped build after all. */
static struct binary *adopt(struct binaries *binaries, const struct mapped_file *request,
			    struct binary_file *file)
{
	const struct mapped_range *range = &request->range;
	struct file_stamp stamp = file->version.stamp;

	if (*range->build_id && file->version.build_id != hash_text(range->build_id))
		return NULL;
	file->root = mapped_file_root(request->mapper);
	struct binary *binary = find_by_content(binaries, range, file);

	add_key(binary, inode_key(range->path, stamp.device, stamp.inode));
	return binary;
}

static void copy_if_new(struct binaries *binaries, struct binary_file *file)
{
	struct file_stamp stamp = file->version.stamp;

	if (!file->version.identity || stamp.size > LARGEST_COPY ||
	    binaries->copied_size + stamp.size > COPY_BUDGET ||
	    stamp.changed + NEW_FILE_AGE < file->version.seen_at)
		return;
	AUTO_CLOSE int copy = memfd_create("sonde", MFD_CLOEXEC);

	if (sendfile(copy, file->fd, &(off_t){ 0 }, stamp.size) != (ssize_t)stamp.size ||
	    file_version_of_copy(copy, stamp).identity != file->version.identity ||
	    file_stamp_of(file->fd).modified != stamp.modified)
		return;
	file_close(&file->fd);
	file->fd = file_take(&copy);
	file->is_copy = true;
	binaries->copied_size += stamp.size;
}

/* NULL sets errno. */
static struct binary *open_local(struct binaries *binaries, const struct mapped_file *request,
				 struct file_version *version)
{
	CLEANUP(binary_file_close) struct binary_file file = NO_BINARY_FILE;

	file.fd = mapped_file_open(request->mapper, &request->range);
	if (file.fd < 0)
		return NULL;
	struct file_stamp stamp = file_stamp_of(file.fd);
	const struct binary *known = find_by_stamp(binaries, &request->range, stamp);

	file.version = known ? known->source.version : file_version_of(file.fd);
	file.is_copy = !strcmp(request->range.path, VDSO_PATH);
	if (!file.is_copy && (!known || known->is_detached))
		copy_if_new(binaries, &file);
	*version = file.version;
	struct binary *binary = adopt(binaries, request, &file);

	errno = ESTALE;
	return binary;
}

/* Returns 0 once the stand-in has its successor, or else an errno. */
static int await_copy(struct binary *binary, uint64_t timeout)
{
	struct stand_in *stand_in = binary->stand_in;
	const struct mapped_file *request = &stand_in->request;
	CLEANUP(binary_file_close) struct binary_file file = NO_BINARY_FILE;
	int failure = remote_file_await(stand_in->copying, REMOTE_OPENED, timeout);
	struct file_stamp stamp = file_stamp_from(&stand_in->copying->status);
	struct binary *found =
		failure ? NULL : find_by_stamp(binary->owner, &request->range, stamp);

	if (found && binary_is_intact(found)) {
		succeed(binary, found, sure_since(&request->range, &found->source.version));
		return 0;
	}
	failure =
		failure ? failure : remote_file_await(stand_in->copying, REMOTE_HAS_CODE, timeout);
	if (failure)
		return failure;
	file.fd = file_duplicate(stand_in->copying->copy);
	file.mount = stand_in->mount;
	file.version = file_version_of_copy(file.fd, stamp);
	file.is_copy = true;
	file.remote = TAKE(stand_in->copying);
	uint64_t since = sure_since(&request->range, &file.version);

	found = adopt(binary->owner, request, &file);
	if (found)
		succeed(binary, found, since);
	return found ? 0 : ESTALE;
}

/* Draining blocks for the first try alone. Later samples only poll for the copy. */
static void fetch(struct binary *binary, uint64_t start, uint64_t size)
{
	struct stand_in *stand_in = binary->stand_in;
	struct mapped_file *request = &stand_in->request;
	bool is_first_try = !stand_in->next_try;

	if (!stand_in->copying) {
		request->mapper = binary->owner->task;
		request->range.start = start;
		request->range.size = size;
		stand_in->copying = remote_file_create((struct remote_request){
			stand_in->mount, OWN_ROOT, mapped_file_opener, .context = request });
	}
	int failure = await_copy(binary, is_first_try ? REMOTE_STALL_LIMIT : 0);

	stand_in->next_try =
		clock_now() + (failure == ETIMEDOUT ? HUNG_MOUNT_INTERVAL : SLOW_MOUNT_INTERVAL);
	if (failure != EINPROGRESS)
		remote_file_destroy(TAKE(stand_in->copying));
	if (!failure || failure == EINPROGRESS || failure == ETIMEDOUT)
		return;
	binary->failure = failure;
	if (procfs_task_goes_on(request->mapper.tid)) {
		succeed(binary, add_binary(binary->owner, &request->range, failure), 0);
	} else {
		stand_in->gone_tid = request->mapper.tid;
		stand_in->next_try = 0;
	}
}

struct binary *binaries_settle(struct binary *binary, uint64_t start, uint64_t size)
{
	const struct stand_in *stand_in = binary->stand_in;

	if (!stand_in)
		return binary;
	if (!stand_in->successor && clock_now() >= stand_in->next_try &&
	    stand_in->gone_tid != binary->owner->task.tid)
		fetch(binary, start, size);
	return stand_in->successor && binary->owner->now >= stand_in->until
		       ? binaries_settle(stand_in->successor, start, size)
		       : binary;
}

/* Mappings of one remote file share a stand-in. */
static struct binary *defer(struct binaries *binaries, const struct mapped_range *range,
			    remote_mount mount, struct binary *earlier)
{
	if (earlier && earlier->stand_in && !earlier->stand_in->successor)
		return earlier;
	struct binary *binary = add_binary(binaries, range, ETIMEDOUT);

	binary->stand_in = NEW(struct stand_in);
	*binary->stand_in = (struct stand_in){ .request.range = *range, .mount = mount };
	binary->stand_in->request.range.path = binary->path;
	binary->stand_in->request.range.build_id = binary->build_id;
	return binary;
}

/*
 * Whether the binary found by a mapping's key is surely the mapped file, without opening anything.
 */
static bool is_evident(struct binary *binary, const struct mapped_range *range)
{
	const struct binary_file *file = &binary->source;

	if (!binary_is_intact(binary))
		return false;
	/* While a file is held open, its inode cannot be reused. */
	return !range->inode || (!file->is_copy && file->version.stamp.inode == range->inode &&
				 file->version.stamp.device == range->device);
}

/* An exited task leaves no path into its container, but other tasks may run the same build. */
static struct binary *find_by_build_id(struct binaries *binaries, const struct mapped_range *range)
{
	AUTO_FREE char *path = mapped_file_path(range);

	vector_each(known, &binaries->all) {
		if (*range->build_id &&
		    (*known)->source.version.build_id == hash_text(range->build_id) &&
		    !strcmp((*known)->path, path) && binary_is_intact(*known))
			return *known;
	}
	return NULL;
}

static struct binary *find_live(struct binaries *binaries, const struct mapped_file *request)
{
	const struct mapped_range *range = &request->range;
	uint64_t key = key_of(request);
	struct binary *earlier = map_get(&binaries->by_key, key);
	struct file_version version;

	if (earlier && earlier->stand_in && earlier->stand_in->successor && *range->build_id)
		earlier = earlier->stand_in->successor;
	if (earlier && is_evident(earlier, range))
		return once_sure(earlier, range, &earlier->source.version);
	remote_mount mount = mapped_file_mount(request->mapper, range);
	struct binary *binary = mount ? defer(binaries, range, mount, earlier)
				      : open_local(binaries, request, &version);

	if (binary) {
		add_key(binary, key);
		return mount ? binary : once_sure(binary, range, &version);
	}
	int failure = errno;

	binary = find_by_build_id(binaries, range);
	if (binary)
		return binary;
	if (earlier && earlier->failure == failure && !earlier->stand_in)
		return earlier;
	binary = add_binary(binaries, range, failure);
	add_key(binary, key);
	return binary;
}

/* A recorded mapping's file is looked for only if a sample lands in it. */
static struct binary *find_recorded(struct binaries *binaries, const struct mapped_range *range)
{
	uint64_t key = inode_key(range->path, hash_text(range->build_id), range->inode);
	struct binary *binary = map_get(&binaries->by_key, key);

	if (!binary) {
		binary = add_binary(binaries, range, 0);
		binary->may_linger = true;
		add_key(binary, key);
	}
	return binary;
}

struct binary *binaries_acquire(struct binaries *binaries, struct mapper mapper,
				const struct mapped_range *range)
{
	struct mapped_file request = { mapper, *range };

	binaries->task = mapper;
	request.range.build_id = range->build_id ? range->build_id : "";
	struct binary *binary = binaries->origin.is_recorded
					? find_recorded(binaries, &request.range)
					: find_live(binaries, &request);

	binary->mapping_count++;
	binary->idle_since = 0;
	return binary;
}

static int compare_later_first(const void *left, const void *right)
{
	return compare_leading_u64(right, left);
}

/* Binaries that have been idle since before this time are evicted. */
static uint64_t eviction_time(const struct binaries *binaries, uint64_t now)
{
	uint64_t oldest = now - MIN(now, IDLE_LIMIT);
	LOCAL_VECTOR(uint64_t, times);

	vector_each(binary, &binaries->all) {
		if ((*binary)->idle_since && !(*binary)->mapping_count)
			vector_push(&times, (*binary)->idle_since);
	}
	if (times.count <= MOST_IDLE_BINARIES)
		return oldest;
	vector_sort(&times, compare_later_first);
	return MAX(oldest, times.items[MOST_IDLE_BINARIES] + 1);
}

/* Detaches or evicts a binary that nothing maps. Returns whether it stays in the cache. */
static bool handle_unmapped(struct binary *binary, uint64_t now, uint64_t oldest)
{
	const struct stand_in *stand_in = binary->stand_in;

	binary->idle_since = binary->idle_since ? binary->idle_since : now;
	if (stand_in && stand_in->successor) {
		stand_in->successor->mapping_count--;
		return false;
	}
	if (binary->is_stale || binary->idle_since < oldest)
		return false;
	if (!binary->may_linger && !binary->is_detached && binary->file)
		binary_detach(binary);
	return binary->may_linger || binary->is_detached;
}

void binaries_sweep(struct binaries *binaries, uint64_t now)
{
	uint64_t oldest = eviction_time(binaries, now);
	size_t kept = 0;

	binaries->copied_size = 0;
	/* Newest first, so that a stand-in is freed before a binary that only it refers to. */
	for (size_t i = binaries->all.count; i--;) {
		struct binary **entry = &binaries->all.items[i];

		if ((*entry)->mapping_count)
			(*entry)->idle_since = 0;
		else if (!handle_unmapped(*entry, now, oldest))
			drop(TAKE(*entry));
	}
	vector_each(entry, &binaries->all) {
		if (!*entry)
			continue;
		binaries->copied_size += budgeted_size(&(*entry)->source);
		binaries->all.items[kept++] = *entry;
	}
	binaries->all.count = kept;
}

void binaries_visit_ids(struct binaries *binaries, const struct id_visitor *visitor)
{
	vector_each(binary, &binaries->all) {
		visitor->module(visitor->context, &(*binary)->module);
		map_each(entry, &(*binary)->unwind_rules)
			visitor->location(visitor->context,
					  &((struct unwind_rule *)entry->value)->location);
	}
	symbolizer_thread_visit_ids(binaries->symbolizer, visitor);
}
