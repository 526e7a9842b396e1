#include "unwind/raw_sample.h"

bool stack_copy_read_bytes(struct stack_copy *stack, uint64_t address, void *into, size_t size)
{
	char *next = into;

	for (size_t misses = 0; size && misses < stack->count;) {
		const struct stack_piece *piece = &stack->pieces[stack->recent];
		uint64_t offset = address - piece->address;

		if (offset >= piece->size) {
			stack->recent = (stack->recent + 1) % stack->count;
			misses++;
			continue;
		}
		size_t part = MIN(size, piece->size - offset);

		memcpy(next, piece->bytes + offset, part);
		next += part;
		address += part;
		size -= part;
		misses = 0;
	}
	return !size || (stack->memory && remote_memory_read(stack->memory, address, next, size));
}
