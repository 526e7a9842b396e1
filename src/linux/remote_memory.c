/* Unlike /proc/PID/mem, process_vm_readv() never touches a device's memory or a guard page. */
#include "linux/remote_memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

static bool read_thread(int32_t tid, uint64_t address, void *into, size_t size)
{
	errno = EFAULT;
	return process_vm_readv(tid, &(struct iovec){ into, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

static bool read_directly(struct remote_memory *memory, uint64_t address, void *into, size_t size)
{
	bool was_read = read_thread(memory->tid, address, into, size) ||
			(errno == ESRCH && read_thread(memory->other_tid, address, into, size));

	memory->failure = was_read ? 0 : errno;
	memory->refusal =
		memory->failure == EPERM || memory->failure == ENOSYS ? memory->failure : 0;
	return was_read;
}

void remote_memory_open(struct remote_memory *memory, int32_t tid)
{
	*memory = (struct remote_memory){ tid, .cache = memory->cache };
	if (memory->cache)
		memset(memory->cache->addresses, 0, sizeof(memory->cache->addresses));
}

static const uint8_t *fetch_page(struct remote_memory *memory, uint64_t page)
{
	struct remote_page_cache *cache = memory->cache;
	size_t slot = page / REMOTE_PAGE_SIZE % REMOTE_CACHED_PAGES;

	if (!page || memory->refusal)
		return NULL;
	if (cache->addresses[slot] != page &&
	    !read_directly(memory, page, cache->pages[slot], REMOTE_PAGE_SIZE))
		return NULL;
	cache->addresses[slot] = page;
	return cache->pages[slot];
}

bool remote_memory_read(struct remote_memory *memory, uint64_t address, void *into, size_t size)
{
	if (!memory->cache)
		return read_directly(memory, address, into, size);
	for (size_t done = 0; done < size;) {
		size_t offset = (address + done) % REMOTE_PAGE_SIZE;
		size_t part = MIN(size - done, REMOTE_PAGE_SIZE - offset);
		const uint8_t *page = fetch_page(memory, address + done - offset);

		if (!page)
			return false;
		memcpy((char *)into + done, page + offset, part);
		done += part;
	}
	return true;
}
