/* Gets one thread's chain of Python frames: as BPF captured it, or else from the process now. */
#pragma once

#include "base/map.h"
#include "runtimes/python/bpf/abi.h"
#include "unwind/raw_sample.h"

typedef VECTOR(struct python_frame) python_frames;

/* Both replace `frames`, innermost first. */
void python_frames_unpack(const struct python_capture *capture, struct stack_copy *pieces,
			  python_frames *frames);
/*
 * `states` caches the address of each thread's PyThreadState, by thread id. Code whose identity is
 * among `known_codes` gets no module name.
 */
void python_frames_read(const struct python_process *process, const struct raw_sample *raw,
			struct stack_copy *memory, struct map *states,
			const struct map *known_codes, struct python_capture *capture,
			python_frames *frames);

/* The members of a code object. */
struct python_code_parts {
	uint64_t name;
	uint64_t file;
	uint64_t lines;
	uint32_t first_line;
	uint64_t qualified_name; /* 0 before 3.11 */
};

/* False if the frame's code is no longer there. */
bool python_frame_code(const struct python_process *process, const struct python_frame *frame,
		       struct stack_copy *memory, struct python_code_parts *parts);
