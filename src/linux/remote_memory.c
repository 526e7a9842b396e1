/* Unlike /proc/PID/mem, process_vm_readv() never touches a device's memory or a guard page. */
#include "linux/remote_memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

bool remote_read(int32_t tid, uint64_t address, void *into, size_t size)
{
	errno = EFAULT;
	return process_vm_readv(tid, &(struct iovec){ into, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

void remote_memory_open(struct remote_memory *memory, int32_t tid)
{
	memory->tid = tid;
	memory->other_tid = 0;
	memory->refusal = 0;
	memset(memory->addresses, 0, sizeof(memory->addresses));
}

static const uint8_t *fetch_page(struct remote_memory *memory, uint64_t page)
{
	size_t slot = page / REMOTE_PAGE_SIZE % REMOTE_CACHED_PAGES;

	if (!page || memory->refusal)
		return NULL;
	if (memory->addresses[slot] == page)
		return memory->pages[slot];
	if (!remote_read(memory->tid, page, memory->pages[slot], REMOTE_PAGE_SIZE) &&
	    (errno != ESRCH ||
	     !remote_read(memory->other_tid, page, memory->pages[slot], REMOTE_PAGE_SIZE))) {
		memory->refusal = errno == EPERM || errno == ENOSYS ? errno : 0;
		return NULL;
	}
	memory->addresses[slot] = page;
	return memory->pages[slot];
}

bool remote_memory_read(struct remote_memory *memory, uint64_t address, void *into, size_t size)
{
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
