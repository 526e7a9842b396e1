#include "runtimes/python/frames.h"

#include "runtimes/python/chain.h"

/* A thread uses no more of its stack, and the next thread's is usually further away. */
#define STACK_REACH (4 * MIB)

void python_frames_unpack(const struct python_capture *capture, struct stack_copy *pieces,
			  python_frames *frames)
{
	size_t count = MIN(capture->frame_count, PYTHON_FRAME_LIMIT);

	vector_reserve(frames, count);
	frames->count = stack_copy_read_bytes(pieces, PYTHON_FRAMES_ADDRESS, frames->items,
					      count * sizeof(*frames->items))
				? count
				: 0;
}

/*
 * Without BPF the thread pointer is not known. But the C library puts it just above a thread's
 * stack, so it is the nearest above the stack pointer. The main thread's is elsewhere, and that
 * thread's state is the oldest.
 */
static uint64_t find_thread(const struct python_chain *chain, uint64_t interpreter,
			    const struct raw_sample *raw, struct stack_copy *memory)
{
	uint64_t thread = python_word(memory, interpreter + chain->first_thread);
	uint64_t least = STACK_REACH;
	uint64_t nearest = 0;
	uint64_t oldest = 0;

	for (int i = 0; thread && i < PYTHON_THREAD_LIMIT; i++) {
		uint64_t distance = python_word(memory, thread + chain->thread_pointer) -
				    registers_sp(&raw->registers);

		nearest = distance < least ? thread : nearest;
		least = MIN(least, distance);
		oldest = thread;
		thread = python_word(memory, thread + chain->next_thread);
	}
	return nearest || raw->tid != raw->pid ? nearest : oldest;
}

void python_frames_read(const struct python_process *process, const struct raw_sample *raw,
			struct stack_copy *memory, struct map *states,
			const struct map *known_codes, struct python_capture *capture,
			python_frames *frames)
{
	const struct python_chain *chain = &process->chain;
	uint64_t interpreter = python_word(memory, process->runtime + chain->first_interpreter);
	uint64_t thread = (uint64_t)map_get(states, (uint32_t)raw->tid);

	*capture = (struct python_capture){ 0 };
	frames->count = 0;
	/* The main interpreter is the last. */
	for (int i = 0; i < PYTHON_INTERPRETER_LIMIT &&
			python_word(memory, interpreter + chain->next_interpreter);
	     i++)
		interpreter = python_word(memory, interpreter + chain->next_interpreter);
	if (!thread || !python_thread_is_listed(memory, chain, interpreter, thread) ||
	    (raw->tid != raw->pid &&
	     python_word(memory, thread + chain->thread_pointer) - registers_sp(&raw->registers) >
		     STACK_REACH))
		thread = find_thread(chain, interpreter, raw, memory);
	if (!thread)
		return;
	map_put(states, (uint32_t)raw->tid, (void *)thread);
	python_begin(memory, process, thread, capture);
	while (frames->count < PYTHON_FRAME_LIMIT && python_step(memory, process, capture)) {
		if (capture->frame.code && !map_get(known_codes, capture->frame.identity))
			capture->frame.module_name =
				python_module_name(memory, chain, capture->globals);
		vector_push(frames, capture->frame);
	}
	python_end(memory, chain, capture);
}

bool python_frame_code(const struct python_process *process, const struct python_frame *frame,
		       struct stack_copy *memory, struct python_code_parts *parts)
{
	const struct python_chain *chain = &process->chain;
	struct python_capture code = { 0 };

	if (python_identify(memory, process, frame->code, &code) != frame->identity)
		return false;
	*parts = (struct python_code_parts){
		python_member(&code, chain->code_name), python_member(&code, chain->code_file),
		python_member(&code, chain->code_lines),
		(uint32_t)python_member(&code, chain->code_first_line),
		.qualified_name = chain->code_qualified_name
					  ? python_member(&code, chain->code_qualified_name)
					  : 0
	};
	return true;
}
