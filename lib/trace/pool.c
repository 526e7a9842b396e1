/*
 * A child of fork does not inherit a pool, or it would write over its parent's events. But a signal
 * handler may fork in the middle of an event, and the child then returns to stores that the program
 * has inlined. No fork handler can prepare for that: _Fork() and the raw system call run none.
 *
 * So a private page that grows down, as a stack does, lies above whatever an event stores to. In
 * the parent it has no room to grow. In the child the pool has left a hole below it, and the kernel
 * fills that with private memory at the first store. The parent finishes the real event.
 */
#include "trace/pool.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "trace/catalog.h"
#include "trace/losses.h"

#define CATALOG_SHARE 8

static size_t size_of(const struct pool *pool)
{
	size_t group = chunks_in_group(pool->channel.chunk_size);

	return chunk_offset(pool->shape, (pool->chunk_count + group - 1) / group * group);
}

static size_t header_size_of(const struct pool *pool)
{
	return whole_pages(offsetof(struct pool_header, states) + pool->chunk_count);
}

static bool put_guard_before(void *next)
{
	return mmap((char *)next - SHARED_PAGE, SHARED_PAGE, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN, -1, 0) != MAP_FAILED;
}

static void unmap(struct pool *pool)
{
	KEEP_ERRNO;

	if (pool->header)
		munmap((char *)pool->header - SHARED_PAGE, SHARED_PAGE + size_of(pool));
	pool->header = NULL;
}

/* A grows-down mapping cannot grow close to a foreign one, so a spare page is reserved first. */
static bool map(struct pool *pool, int fd)
{
	size_t size = size_of(pool);
	char *start = reserve(-1, SHARED_PAGE + size);

	if (!start)
		return false;
	pool->header = (struct pool_header *)(start + SHARED_PAGE);
	if (mmap(pool->header, size, PROT_NONE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED ||
	    madvise(pool->header, size, MADV_DONTFORK))
		return false;
	madvise(pool->header, size, MADV_DONTDUMP);
	madvise(pool->header, size, MADV_NOHUGEPAGE);
	return put_guard_before((char *)pool->header + POOL_CATALOG_OFFSET) &&
	       put_guard_before(pool_data(pool, 0));
}

static void note_namespaces(struct pool_header *header)
{
	static const char *const names[] = { NAMESPACE_NAMES };
	char path[FILE_NAME_SIZE];
	struct stat status;

	for (size_t i = 0; i < NAMESPACE_COUNT; i++) {
		stpcpy(stpcpy(path, "/proc/self/ns/"), names[i]);
		header->namespaces[i] = stat(path, &status) ? 0 : status.st_ino;
	}
}

static bool copy_catalog(struct pool *pool)
{
	uint8_t *copy = (uint8_t *)pool->header + POOL_CATALOG_OFFSET;

	if (catalog.size > pool->shape.catalog_room ||
	    !populate_up_to(copy, &pool->catalog_backed, catalog.size))
		return false;
	memcpy(copy + pool->catalog_size, catalog.bytes + pool->catalog_size,
	       catalog.size - pool->catalog_size);
	pool->catalog_size = catalog.size;
	STORE(pool->header->catalog_size, (uint32_t)catalog.size);
	return true;
}

static void fill_header(struct pool *pool)
{
	struct pool_header *header = pool->header;

	header->magic = POOL_MAGIC;
	header->pid = getpid();
	header->shape = pool->shape;
	header->created_at = monotonic_time();
	header->usage.taken = header_size_of(pool) + pool->catalog_backed;
	if (pool->channel.has_namespaces)
		note_namespaces(header);
}

static bool create_file(struct pool *pool, const struct rundir *rundir, enum session_owner owner)
{
	char prefix[FILE_NAME_SIZE];
	struct new_file file;
	char *end = stpcpy(put_number(prefix, owner, 10), "-");

	end = stpcpy(put_number(end, pool->channel.id, 16), "-");
	stpcpy(put_number(end, pool->budget.cgroup_slot, 16), "-");
	bool is_made = new_file_init(&file, rundir, POOL_FOLDER, prefix, size_of(pool)) &&
		       map(pool, file.fd) && populate(pool->header, header_size_of(pool)) &&
		       copy_catalog(pool);

	if (is_made) {
		fill_header(pool);
		is_made = new_file_publish(&file);
	}
	if (!is_made)
		unmap(pool);
	new_file_deinit(&file);
	return is_made;
}

/* Under RLIMIT_FSIZE or RLIMIT_AS a pool has fewer chunks, and less room for its catalog. */
static enum loss_cause fit_limits(struct pool *pool)
{
	uint64_t file_size = resource_limit(RLIMIT_FSIZE);
	uint64_t addresses = resource_limit(RLIMIT_AS) / MEMORY_SHARE;
	uint64_t most = smaller(file_size, addresses);
	size_t catalog_room = whole_pages(larger(catalog.size, most / CATALOG_SHARE));

	pool->shape = (struct pool_shape){ pool->channel.chunk_size,
					   (uint32_t)smaller(catalog_room, LARGEST_CATALOG) };
	while (pool->chunk_count && size_of(pool) > most)
		pool->chunk_count /= 2;
	if (pool->chunk_count)
		return LOSS_NONE;
	return file_size < addresses ? LOSS_FILE_SIZE : LOSS_ADDRESS_SPACE;
}

static enum loss_cause create(struct pool *pool, const struct rundir *rundir,
			      enum session_owner owner)
{
	size_t size = header_size_of(pool) + whole_pages(catalog.size);
	enum loss_cause cause = LOSS_NONE;

	if (!budget_init(&pool->budget, rundir))
		return loss_cause_of(errno);
	if (!budget_take(&pool->budget, size, size, &cause))
		return cause;
	if (create_file(pool, rundir, owner))
		return LOSS_NONE;
	budget_refund(&pool->budget, size);
	return loss_cause_of(errno);
}

enum loss_cause pool_init(struct pool *pool, const struct published_channel *channel,
			  const struct rundir *rundir, enum session_owner owner)
{
	*pool = (struct pool){ .channel = *channel,
			       .chunk_count = channel->chunk_count + THREAD_CHUNKS };
	enum loss_cause cause = fit_limits(pool);

	cause = cause ? cause : create(pool, rundir, owner);
	if (cause) {
		budget_deinit(&pool->budget);
		return cause;
	}
	pool->budget.own = &pool->header->usage;
	pool->users = 1;
	return LOSS_NONE;
}

void pool_drop_user(struct pool *pool)
{
	if (--pool->users)
		return;
	unmap(pool);
	budget_deinit(&pool->budget);
}

/* Without the catalog no later event could be decoded, so it is charged even over budget. */
void pool_update_catalog(struct pool *pool)
{
	size_t earlier = pool->catalog_backed;

	if (pool->catalog_size == catalog.size)
		return;
	STORE(pool->header->lacks_catalog, !copy_catalog(pool));
	budget_charge(&pool->budget, pool->catalog_backed - earlier);
}

enum loss_cause pool_populate(struct pool *pool, void *start, size_t *backed, size_t needed,
			      size_t wanted)
{
	enum loss_cause cause = LOSS_NONE;

	if (needed <= *backed)
		return LOSS_NONE;
	size_t size = budget_take(&pool->budget, whole_pages(needed) - *backed,
				  whole_pages(wanted) - *backed, &cause);

	if (!size || populate_up_to(start, backed, *backed + size))
		return cause;
	budget_refund(&pool->budget, size);
	return loss_cause_of(errno);
}

static void raise_to(uint32_t *place, uint32_t value)
{
	for (uint32_t seen = LOAD(*place);
	     seen < value && !__atomic_compare_exchange_n(place, &seen, value, false,
							  __ATOMIC_RELEASE, __ATOMIC_ACQUIRE);)
		continue;
}

/* Threads may do this at once for the same chunks, and none undoes another's work. */
enum loss_cause pool_prepare(struct pool *pool, uint32_t index)
{
	uint32_t ready = LOAD(pool->ready_count);
	size_t group = chunks_in_group(pool->channel.chunk_size);
	size_t backed = whole_pages(ready * sizeof(struct chunk));
	size_t needed = (index + 1) * sizeof(struct chunk);
	enum loss_cause cause = pool_populate(pool, pool_chunks(pool), &backed, needed, needed);

	if (cause || index < ready)
		return cause;
	for (size_t next = (ready + group - 1) / group + 1; next <= index / group + 1; next++) {
		if (!put_guard_before(pool_data(pool, next * group)))
			return LOSS_ADDRESS_SPACE;
	}
	raise_to(&pool->header->used_count, index + 1);
	raise_to(&pool->ready_count, index + 1);
	return LOSS_NONE;
}
