/* A sample before unwinding: registers, stack bytes and callchains. It borrows all of them. */
#pragma once

#include "arch/registers.h"
#include "linux/remote_memory.h"
#include "model/profile.h"

/* What the runtimes' BPF hooks added to a sample. Only the runtimes know its members. */
struct runtime_captures;

struct stack_piece {
	uint64_t address;
	size_t size;
	const uint8_t *bytes;
};

/* The copied parts of a thread's stacks. What lies between them is unknown. */
struct stack_copy {
	const struct stack_piece *pieces;
	size_t count;
	size_t recent;	    /* the index of the piece last read */
	enum cut shortfall; /* why the copy ends early; CUT_NONE if it does not */
	struct remote_memory
		/*
		 * Not NULL if the thread is blocked, so that the rest can be read from its memory.
		 */
		*memory;
};

/* A callchain, innermost first: the PC, then return addresses. */
struct address_list {
	const uint64_t *addresses;
	size_t count;
};

/* A whole user stack that a worker thread has unwound ahead. All zeroes is none. */
struct unwound_stack {
	uint64_t space_version;	    /* valid only while the address space has this version */
	const id_vector *locations; /* from index `first` on, innermost first */
	uint32_t first;
	uint32_t count;
	uint32_t known_count; /* this many outer frames are the interned stack `known` */
	stack_id known;
};

struct raw_sample {
	uint64_t time;
	uint64_t period;
	int32_t pid;
	int32_t tid;
	uint32_t cpu;
	uint16_t event;
	const char *thread_name; /* NULL if the source does not say */
	struct address_list kernel_frames;
	bool is_inside_call;		 /* so even the first kernel frame is a return address */
	struct address_list user_frames; /* if the kernel has followed frame pointers */
	struct registers registers;
	struct stack_copy stack;
	const struct runtime_captures *runtimes; /* NULL unless BPF took the sample */
	const struct unwound_stack *unwound;	 /* may be NULL */
	uint64_t data_address;			 /* if its event has PERF_SAMPLE_ADDR */
	struct cursor record;			 /* its PERF_SAMPLE_RAW part */
};

static inline bool stack_piece_holds(const struct stack_piece *piece, uint64_t address, size_t size)
{
	return address - piece->address < piece->size &&
	       size <= piece->size - (address - piece->address);
}

/* Reads a word of 4 or 8 bytes. Unwinding moves up the stack, so the search starts where it last
 * ended. */
static inline bool stack_copy_read(struct stack_copy *stack, uint64_t address, size_t size,
				   uint64_t *word)
{
	for (size_t tries = 0; tries < stack->count; tries++) {
		const struct stack_piece *piece = &stack->pieces[stack->recent];

		if (stack_piece_holds(piece, address, size)) {
			const uint8_t *bytes = piece->bytes + (address - piece->address);

			*word = 0;
			if (size == sizeof(uint64_t))
				memcpy(word, bytes, sizeof(uint64_t));
			else
				memcpy(word, bytes, sizeof(uint32_t));
			return true;
		}
		bool is_just_below = stack->recent && stack_piece_holds(piece - 1, address, size);

		stack->recent =
			is_just_below ? stack->recent - 1 : (stack->recent + 1) % stack->count;
	}
	*word = 0;
	return stack->memory && remote_memory_read(stack->memory, address, word, size);
}

/* Reads any number of bytes: from the pieces as far as they go, and then from `memory`. */
bool stack_copy_read_bytes(struct stack_copy *stack, uint64_t address, void *into, size_t size);
