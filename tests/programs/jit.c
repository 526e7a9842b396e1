/*
 * Runs generated code, and lists it in a perf map: 150 ms under each NAME, all at one address.
 *
 * usage: jit early|late|never NAME...   (when the map is written)
 *        jit dump|buffered NAME...       (a jitdump file instead, written at once or at the end)
 *
 * With a jitdump, a NAME that begins with + runs until the program is killed.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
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

static FILE *open_dump(void)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 62, 0, (uint32_t)getpid() };
	char path[64];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	FILE *dump = fopen(path, "w+");

	if (!dump ||
	    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		_exit(1);
	fwrite(header, sizeof(header), 1, dump);
	return dump;
}

/* `words` are the record's, from its process and thread on. */
static void add_record(FILE *dump, uint64_t kind, const uint64_t *words, size_t count,
		       const char *name)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	uint64_t header[] = { kind | ((2 + count) * sizeof(*words) + strlen(name) + 1) << 32,
			      (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec };

	fwrite(header, sizeof(header), 1, dump);
	fwrite(words, sizeof(*words), count, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
}

/* The code is loaded elsewhere, and then moved. */
static void list_in_dump(FILE *dump, uint64_t code, const char *name)
{
	add_record(dump, 0, (uint64_t[]){ 0, 4096, 4096, sizeof(count_down), 0 }, 5, name);
	add_record(dump, 1, (uint64_t[]){ 0, code, 4096, code, sizeof(count_down), 0 }, 6, "");
}

KEEP static void enter(void (*code)(long))
{
	for (long end = thread_microseconds() + 150000; thread_microseconds() < end;)
		code(1000000);
}

static void run_with_dump(char *code, int argc, char **argv)
{
	int is_buffered = !strcmp(argv[1], "buffered");
	FILE *dump = open_dump();

	for (int i = 2; i < argc; i++, code += is_buffered ? 64 : 0) {
		memcpy(code, count_down, sizeof(count_down));
		prctl(PR_SET_NAME, argv[i]);
		list_in_dump(dump, (uint64_t)code, argv[i]);
		if (!is_buffered)
			fflush(dump);
		do
			enter((void (*)(long))(void *)code);
		while (argv[i][0] == '+');
	}
	fclose(dump);
}

int main(int argc, char **argv)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc < 3 || code == MAP_FAILED)
		return 2;
	printf("%d\n", getpid());
	if (!strcmp(argv[1], "dump") || !strcmp(argv[1], "buffered")) {
		run_with_dump(code, argc, argv);
		return 0;
	}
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
