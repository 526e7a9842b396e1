/* A small program with one of each thing that the ELF readers parse. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/sdt.h>

#define ROUNDS 20000000

#ifdef WITH_GO_TABLE
/* One function, in Go 1.20's layout. */
__attribute__((section(".gopclntab"), used)) static const struct {
	uint32_t magic;
	uint8_t sizes[4];
	uint64_t counts[2];
	uint64_t text_start;
	uint64_t offsets[5];
	char names[16];
	uint32_t unit_files[2];
	char file_names[8];
	uint8_t values[8];
	uint32_t functions[4];
	uint32_t function[20];
} pclntab = { 0xfffffff1,
	      { 0, 0, 1, 8 },
	      { 1, 1 },
	      0,
	      { 72, 88, 96, 104, 112 },
	      "runtime.clone",
	      { 0, 0 },
	      "a.go",
	      { 0, 2, 16, 2, 127, 0 },
	      { 0, 16, 400, 0 },
	      { 0, 0, 0, 0, 1, 1, 1, 3, 0, 1, 4U << 24, 0, 0, 1 } };
#endif

static volatile uint64_t total;

static inline void add(uint64_t number)
{
	total += number;
}

/* Its alignment gives it an unwind rule that is an expression. */
__attribute__((noinline)) static void work(int size)
{
	volatile char aligned[64] __attribute__((aligned(64))) = { 1 };
	volatile char varying[size];

	varying[0] = aligned[0];
	for (uint64_t i = 0; i < ROUNDS; i++)
		add(i + (uint64_t)varying[0]);
}

int main(int argc, char **argv)
{
	DTRACE_PROBE2(seed, start, argc, argv);
	work(argc);
	exit(0);
}
