/*
 * Runs generated code, and lists it in a perf map: 150 ms under each NAME, all at one address.
 *
 * usage: jit early|late|never NAME...   (when the map is written)
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

/* push rbp; mov rbp, rsp; again: dec rdi; jnz again; pop rbp; ret */
static const unsigned char count_down[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
					    0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

static void list(const void *code, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "a");

	if (!map)
		return;
	fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(count_down), name);
	fclose(map);
}

KEEP static void enter(void (*code)(long))
{
	for (long end = thread_microseconds() + 150000; thread_microseconds() < end;)
		code(1000000);
}

int main(int argc, char **argv)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc < 3 || code == MAP_FAILED)
		return 2;
	printf("%d\n", getpid());
	memcpy(code, count_down, sizeof(count_down));
	for (int i = 2; i < argc; i++) {
		prctl(PR_SET_NAME, argv[i]);
		if (!strcmp(argv[1], "early"))
			list(code, argv[i]);
		enter((void (*)(long))code);
		/* A map has no times, so the old code must have been seen before the new is listed.
		 */
		usleep(150000);
		if (!strcmp(argv[1], "late"))
			list(code, argv[i]);
	}
	return 0;
}
