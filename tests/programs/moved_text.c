/*
 * Moves its text to other memory, as libraries for huge pages do, and works there.
 *
 * usage: moved_text anonymous|memfd|headers|altered MILLISECONDS
 *
 * `headers` moves all from the ELF header on, to a memfd. `altered` changes a byte in the page of
 * `leaf`, so that the file no longer says what is there.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define PAGE 4096
#define ON_OWN_PAGE __attribute__((aligned(PAGE), section(".text.paged")))

extern char header __asm__("__executable_start");
extern char text_start __asm__("_init");
extern char etext;

KEEP ON_OWN_PAGE static void leaf(long milliseconds)
{
	SPIN(milliseconds);
}

KEEP ON_OWN_PAGE static void serve(long milliseconds)
{
	leaf(milliseconds);
}

static char *page_of(const void *address)
{
	return (char *)((uintptr_t)address & ~(uintptr_t)(PAGE - 1));
}

int main(int count, char **words)
{
	if (count != 3)
		return 2;
	int has_headers = !strcmp(words[1], "headers");
	char *start = page_of(has_headers ? &header : &text_start);
	size_t size = (size_t)(page_of(&etext + PAGE - 1) - start);
	int fd = has_headers || !strcmp(words[1], "memfd") ? memfd_create("text", 0) : -1;

	if (fd >= 0 && ftruncate(fd, (off_t)size))
		return 1;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	memcpy(copy, start, size);
	if (!strcmp(words[1], "altered"))
		copy[(char *)leaf - start + PAGE - 1] ^= 1;
	if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start ||
	    mprotect(start, size, PROT_READ | PROT_EXEC))
		return 1;
	puts("moved");
	fflush(stdout);
	serve(strtol(words[2], NULL, 10));
	return 0;
}
