/*
 * Runs COUNT programs, each a copy of this one with its own file, build id and function name, and
 * each with generated code of its own. Copy 17 is the thread p000017, and spends MICROSECONDS of
 * CPU time in work_000017 and as many in jit_000017, which that calls. So any stack with two
 * numbers in it has a wrong name.
 *
 * usage: mutator fork|exec MICROSECONDS
 *
 * It reads lines with a COUNT, and answers "done". With `exec`, the copies replace each other in
 * one process. Build it without -g, as only the symbol table gets the new name.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

/* The files of so many copies stay, for a profiler that lags. */
#define KEPT 4000
#define DIGITS 6
#define PATH_SIZE 64
#define PAGE 4096

/* push rbp; mov rbp, rsp; again: dec rdi; jnz again; pop rbp; ret */
static const unsigned char count_down[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
					    0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

static void check(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(1);
	}
}

static const char *numbered(const char *prefix, long number, const char *ending)
{
	static char text[PATH_SIZE];

	snprintf(text, sizeof(text), "%s%0*ld%s", prefix, DIGITS, number, ending);
	return text;
}

static const char *map_path(pid_t pid)
{
	static char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);
	return path;
}

static void list_in_map(const void *code, long number)
{
	FILE *map = fopen(map_path(getpid()), "w");

	check(map != NULL, "perf map");
	fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(count_down),
		numbered("jit_", number, ""));
	fclose(map);
}

static void list_in_dump(const void *code, long number)
{
	struct {
		uint32_t header[10];
		uint32_t kind;
		uint32_t size;
		uint64_t words[6];
		char name[16];
	} dump = { { 0x4a695444, 1, sizeof(dump.header), EM_X86_64, 0, (uint32_t)getpid() },
		   .size = sizeof(dump) - sizeof(dump.header),
		   .words = { 1, 0, (uint64_t)code, (uint64_t)code, sizeof(count_down) } };
	int fd = open(numbered("jit-", number, ".dump"), O_RDWR | O_CREAT | O_CLOEXEC, 0644);

	snprintf(dump.name, sizeof(dump.name), "jit_%0*d", DIGITS, (int)number);
	check(write(fd, &dump, sizeof(dump)) == sizeof(dump) &&
		      mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED,
	      "jitdump");
}

KEEP static void work_000000(void (*code)(long), long microseconds)
{
	for (long end = thread_microseconds() + microseconds; thread_microseconds() < end;)
		for (volatile int step = 0; step < 20000; step = step + 1)
			;
	for (long end = thread_microseconds() + microseconds; thread_microseconds() < end;)
		code(100000);
}

/* All copies have their code at one address, so that a mix-up is not hidden by chance. */
static void run(long number, long microseconds, int has_dump)
{
	void *code = mmap((void *)0x10000000, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(code != MAP_FAILED, "mmap");
	memcpy(code, count_down, sizeof(count_down));
	(has_dump ? list_in_dump : list_in_map)(code, number);
	work_000000((void (*)(long))code, microseconds);
}

static void mutate(char *image, long number)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
	const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
	const char *titles = image + sections[header->e_shstrndx].sh_offset;

	for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum;
	     section++) {
		char *bytes = image + section->sh_offset;

		if (!strcmp(titles + section->sh_name, ".note.gnu.build-id"))
			memcpy(bytes + section->sh_size - sizeof(number), &number, sizeof(number));
		if (!strcmp(titles + section->sh_name, ".strtab"))
			memcpy((char *)memmem(bytes, section->sh_size, "work_", 5) + 5,
			       numbered("", number, ""), DIGITS);
	}
}

static void become_copy(long number, long last, char **argv)
{
	int own = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	char range[PATH_SIZE];
	struct stat status;

	check(!fstat(own, &status), "itself");
	char *image =
		mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, own, 0);
	int copy = open(numbered("p", number, ""), O_WRONLY | O_CREAT | O_EXCL, 0755);

	mutate(image, number);
	check(write(copy, image, (size_t)status.st_size) == status.st_size && !close(copy), "copy");
	unlink(numbered("p", number - KEPT, ""));
	unlink(numbered("jit-", number - KEPT, ".dump"));
	snprintf(range, sizeof(range), "%ld %ld", number, last);
	execl(numbered("p", number, ""), "mutator", argv[1], argv[2], range, NULL);
	check(0, "exec");
}

static long read_count(void)
{
	char line[PATH_SIZE] = "";

	/* Nothing may be read ahead, since the next copy reads the next line. */
	for (char *next = line; next < line + sizeof(line) - 1; next++) {
		if (read(STDIN_FILENO, next, 1) != 1 || *next == '\n')
			break;
	}
	return strtol(line, NULL, 10);
}

static void answer(void)
{
	puts("done");
	fflush(stdout);
}

/* By now the id may be another process's. */
static void remove_map(pid_t pid)
{
	if (pid && kill(pid, 0) && errno == ESRCH)
		unlink(map_path(pid));
}

static void fork_copies(char **argv)
{
	static pid_t pids[KEPT];
	long number = 0;
	int status;

	signal(SIGPIPE, SIG_IGN);
	for (long count; (count = read_count()) > 0; answer()) {
		while (count--) {
			pid_t *pid = &pids[++number % KEPT];

			remove_map(*pid);
			*pid = fork();
			if (!*pid)
				become_copy(number, number, argv);
			check(waitpid(*pid, &status, 0) == *pid && !status, "a copy");
		}
	}
	for (size_t i = 0; i < KEPT; i++)
		remove_map(pids[i]);
}

int main(int argc, char **argv)
{
	char *rest = "";
	long number = argc > 3 ? strtol(argv[3], &rest, 10) : 0;
	long last = strtol(rest, NULL, 10);

	if (argc < 3)
		return 2;
	int forks = !strcmp(argv[1], "fork");

	/* A perf map has no times, so it cannot serve several programs in one process. */
	if (number)
		run(number, strtol(argv[2], NULL, 10), !forks || number % 2);
	if (forks && !number)
		fork_copies(argv);
	if (!forks && number && number == last)
		answer();
	if (!forks && number == last)
		last += read_count();
	if (!forks && number < last)
		become_copy(number + 1, last, argv);
	return 0;
}
