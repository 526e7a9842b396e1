/*
 * Hits tracepoints and faults with values that it prints or is given.
 * usage: hits seek OFFSET... | hits exec PATH | hits touch PAGES | hits count N
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

/* No file has this number. */
#define CLOSED_FD 999

static KEEP void seek(long offset)
{
	lseek(CLOSED_FD, offset, SEEK_SET);
}

static KEEP void touch(volatile char *byte)
{
	*byte = 1;
}

static void touch_pages(size_t count)
{
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, count * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	madvise(pages, count * size, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < count; i++) {
		touch(pages + i * size + i);
		printf("%lx\n", (unsigned long)(pages + i * size + i));
	}
}

int main(int count, char **words)
{
	for (int i = 2; i < count; i++) {
		long number = strtol(words[i], NULL, 0);

		if (!strcmp(words[1], "seek"))
			seek(number);
		if (!strcmp(words[1], "exec"))
			execl(words[i], words[i], (char *)NULL);
		if (!strcmp(words[1], "touch"))
			touch_pages((size_t)number);
		for (long offset = 0; !strcmp(words[1], "count") && offset < number; offset++) {
			seek(offset);
			usleep(1000);
		}
	}
	return 0;
}
