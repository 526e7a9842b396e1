#include "trace/kernel/system_calls.h"

#include "base/text.h"

/* sigreturn wipes its own number. */
#define AFTER_SIGRETURN (-1)

const char *kernel_call_name(size_t slot)
{
	uint32_t number = (uint32_t)(slot % CALL_SLOTS_32);

	if (number == CALL_UNKNOWN)
		return UNKNOWN_CALL_NAME;
	return slot < CALL_SLOTS_32 ? system_call_name(number) : system_call_name_32(number);
}

static size_t slot_of(enum system_call_abi abi, uint64_t number)
{
	size_t first = abi == CALL_ABI_32 ? CALL_SLOTS_32 : 0;
	bool is_known = abi != CALL_ABI_UNKNOWN && number < SYSTEM_CALL_LIMIT &&
			kernel_call_name(first + number);

	return first + (is_known ? number : CALL_UNKNOWN);
}

static bool is_sigreturn(size_t slot)
{
	return TEXT_IS_ANY(kernel_call_name(slot), "rt_sigreturn", "sigreturn");
}

/* Having succeeded, it returns as the new program's execve. */
static bool is_exec(size_t slot)
{
	return TEXT_IS_ANY(kernel_call_name(slot), "execve", "execveat");
}

void kernel_call_append_numbers(size_t slot, struct buffer *filter)
{
	buffer_format(filter, " || id == %zu", slot % CALL_SLOTS_32);
	if (is_sigreturn(slot))
		buffer_format(filter, " || id == %d", AFTER_SIGRETURN);
	for (size_t other = 0; is_exec(slot) && other < CALL_SLOT_COUNT; other++) {
		if (kernel_call_name(other) && !strcmp(kernel_call_name(other), "execve"))
			buffer_format(filter, " || id == %zu", other % CALL_SLOTS_32);
	}
}

size_t kernel_calls_enter(struct kernel_calls *calls, int32_t tid, struct span record,
			  struct cursor registers)
{
	struct cursor fields = cursor_at(record, CALL_NUMBER_OFFSET);
	uint64_t number = cursor_u64(&fields);
	size_t slot = slot_of(system_call_abi_at_entry(fields, registers), number);

	if ((slot >= CALL_UNKNOWN || is_sigreturn(slot) || is_exec(slot)) &&
	    !text_starts_with(kernel_call_name(slot), "exit"))
		map_put(&calls->entered, (uint32_t)tid, (void *)(slot + 1));
	else
		map_remove(&calls->entered, (uint32_t)tid);
	return slot;
}

size_t kernel_calls_leave(struct kernel_calls *calls, int32_t tid, struct span record,
			  struct cursor registers)
{
	struct cursor fields = cursor_at(record, CALL_NUMBER_OFFSET);
	uint64_t number = cursor_u64(&fields);
	size_t slot = slot_of(system_call_abi_at_exit(number, registers), number);
	uintptr_t entered_plus_one = (uintptr_t)map_remove(&calls->entered, (uint32_t)tid);
	size_t entered = entered_plus_one - 1;

	if (!entered_plus_one)
		return slot;
	bool is_same = entered % CALL_SLOTS_32 == number ||
		       entered % CALL_SLOTS_32 == CALL_UNKNOWN ||
		       (is_sigreturn(entered) && (int64_t)number == AFTER_SIGRETURN) ||
		       (is_exec(entered) && is_exec(slot));

	return is_same ? entered : slot;
}
