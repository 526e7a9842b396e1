/*
 * Captures the current thread's Python frames, in a process that the reader has registered.
 *
 * A module's code is freed as soon as it has run, and a process may exit before the reader comes.
 * So the first time that some code is seen, the memory that holds its names and lines is sent too.
 * Both caches are plain arrays, which take no lock and so are safe in any interrupt.
 */
#pragma once

#include "unwind/bpf/pieces.h"

static __always_inline int python_read(void *unused, void *into, __u32 size, __u64 address)
{
	(void)unused;
	return is_user_address(address) && !bpf_probe_read_user(into, size, (const void *)address);
}

#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)
#include "runtimes/python/bpf/chain.h"
#pragma clang attribute pop

#define PYTHON_PROCESS_LIMIT 8192
#define PYTHON_CACHE_SIZE 32768
#define PYTHON_TEXT_SIZE 512
#define PYTHON_THREADS_IN_A_RUN 64
#define PYTHON_FRAMES_IN_A_PIECE (STACK_PAGE_SIZE / sizeof(struct python_frame))

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PYTHON_PROCESS_LIMIT);
	__type(key, __s32);
	__type(value, struct python_process);
} python_processes SEC(".maps");

struct python_memory {
	__u64 sent_code; /* by identity */
	__u64 sent_at;	 /* the time of the sample that carries it */
	__u64 thread;	 /* by the thread's id */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PYTHON_CACHE_SIZE);
	__type(key, __u32);
	__type(value, struct python_memory);
} python_cache SEC(".maps");

static __always_inline struct python_memory *python_recall(__u64 hash)
{
	__u32 key = hash % PYTHON_CACHE_SIZE;

	return bpf_map_lookup_elem(&python_cache, &key);
}

/*
 * Returns whether capture->next is the wanted thread, and else moves it to the next. Inlined in
 * python_search_run(), its branches would be verified for each turn, which would double the time to
 * start.
 */
__noinline int python_search_step(const struct python_process *process,
				  struct python_capture *capture, __u64 thread_pointer)
{
	if (!process || !capture)
		return 0;
	if (python_word(NULL, capture->next + process->chain.thread_pointer) == thread_pointer &&
	    python_top_frame(NULL, &process->chain, capture->next))
		return 1;
	capture->next = python_word(NULL, capture->next + process->chain.next_thread);
	return 0;
}

/* Moves capture->next along the threads. Returns whether it stopped at the wanted one. */
__noinline int python_search_run(const struct python_process *process,
				 struct python_capture *capture, __u64 thread_pointer)
{
	if (!capture)
		return 0;
	for (int i = 0; i < PYTHON_THREADS_IN_A_RUN && capture->next; i++) {
		if (python_search_step(process, capture, thread_pointer))
			return 1;
	}
	return 0;
}

__noinline int python_search(const struct python_process *process, struct python_capture *capture,
			     __u64 thread_pointer, __u64 interpreter)
{
	if (!process || !capture)
		return 0;
	capture->next = python_word(NULL, interpreter + process->chain.first_thread);
	for (int i = 0; i < PYTHON_THREAD_LIMIT / PYTHON_THREADS_IN_A_RUN && capture->next; i++) {
		if (python_search_run(process, capture, thread_pointer))
			return 1;
	}
	return 0;
}

/* CPython knows a thread by pthread_self(), which is the thread pointer. */
static __always_inline __u64 python_find_thread(const struct python_process *process,
						struct python_capture *capture,
						__u64 thread_pointer)
{
	const struct python_chain *chain = &process->chain;
	struct python_memory *known = python_recall((__u32)bpf_get_current_pid_tgid());
	__u64 interpreter = python_word(NULL, process->runtime + chain->first_interpreter);

	if (!known || !interpreter)
		return 0;
	__u64 thread = known->thread;

	/* A thread may have a state in each of several interpreters; the newest comes first. */
	if (python_word(NULL, thread + chain->thread_pointer) == thread_pointer &&
	    !python_word(NULL, interpreter + chain->next_interpreter) &&
	    python_thread_is_listed(NULL, chain, interpreter, thread))
		return thread;
	for (int i = 0; i < PYTHON_INTERPRETER_LIMIT && interpreter; i++) {
		if (python_search(process, capture, thread_pointer, interpreter)) {
			known->thread = capture->next;
			capture->is_nested =
				python_word(NULL, interpreter + chain->next_interpreter) != 0;
			return capture->next;
		}
		interpreter = python_word(NULL, interpreter + chain->next_interpreter);
	}
	return 0;
}

/* Sends at most a page of the target's memory. */
static __always_inline int python_send(__u64 address, __u64 size, __u32 writer)
{
	__u64 page = address & ~(STACK_PAGE_SIZE - 1);
	int pieces = copy_piece(page, address, address + size, writer);

	return pieces + copy_piece(page + STACK_PAGE_SIZE, address, address + size, writer);
}

static __always_inline int python_send_text(const struct python_capture *capture, __u64 object)
{
	return python_send(object, PYTHON_TEXT_SIZE, capture->writer);
}

/*
 * Sends the names and line table of the code in capture->words, unless that has been done. It is
 * not called from python_take_frame(), because one chain of BPF calls shares 512 bytes of stack.
 */
__noinline int python_send_code(const struct python_process *process,
				struct python_capture *capture)
{
	if (!process || !capture)
		return 0;
	const struct python_chain *chain = &process->chain;
	struct python_memory *known = python_recall(capture->frame.identity >> 1);

	/* A later tick may have sent it in the middle of this capture, which is read first. */
	if (!known ||
	    (known->sent_code == capture->frame.identity && known->sent_at <= capture->time))
		return 0;
	__u64 module_name = python_module_name(NULL, chain, capture->globals);
	int pieces = python_send(capture->frame.code, PYTHON_CODE_HEADER_SIZE, capture->writer);

	if (is_user_address(module_name)) {
		capture->frame.module_name = module_name;
		pieces += python_send_text(capture, module_name);
	}
	if (chain->code_qualified_name)
		pieces += python_send_text(capture,
					   python_member(capture, chain->code_qualified_name));
	pieces += python_send_text(capture, python_member(capture, chain->code_name));
	pieces += python_send_text(capture, python_member(capture, chain->code_file));
	pieces += python_send(python_member(capture, chain->code_lines), STACK_PAGE_SIZE,
			      capture->writer);
	capture->piece_count += (__u32)pieces % RING_FULL;
	if (pieces < RING_FULL) {
		known->sent_at = capture->time;
		known->sent_code = capture->frame.identity;
	}
	return 0;
}

__noinline int python_take_frame(const struct python_process *process,
				 struct python_capture *capture)
{
	return process && capture ? (int)python_step(NULL, process, capture) : PYTHON_STOPPED;
}

/* Returns whether the piece was filled with frames. */
__noinline int python_take_piece(const struct python_process *process,
				 struct python_capture *capture)
{
	if (!process || !capture)
		return 0;
	struct sampler_piece *piece = ring_reserve(sizeof(*piece));
	__u64 count = 0;

	if (!piece)
		return 0;
	for (; count < PYTHON_FRAMES_IN_A_PIECE; count++) {
		int step = python_take_frame(process, capture);

		if (step == PYTHON_STOPPED)
			break;
		if (step == PYTHON_STEPPED_TO_OTHER_CODE)
			python_send_code(process, capture);
		((struct python_frame *)piece->bytes)[count] = capture->frame;
	}
	piece->record = (struct sampler_record){ SAMPLER_PIECE, capture->writer };
	piece->address = PYTHON_FRAMES_ADDRESS + capture->frame_count * sizeof(struct python_frame);
	piece->size = count * sizeof(struct python_frame);
	bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
	capture->frame_count += (__u32)count;
	capture->piece_count++;
	return count == PYTHON_FRAMES_IN_A_PIECE;
}

/* The `capture` hook. Returns how many pieces it sent. */
__noinline int python_capture(struct python_capture *capture, __s32 pid, __u64 thread_pointer,
			      __u32 writer, __u64 time)
{
	const struct python_process *process = bpf_map_lookup_elem(&python_processes, &pid);

	if (!process || !capture)
		return 0;
	__builtin_memset(capture, 0, __builtin_offsetof(struct python_capture, words));
	capture->was_tried = 1;
	capture->writer = writer;
	capture->time = time;
	__u64 thread = python_find_thread(process, capture, thread_pointer);

	capture->next = 0;
	if (thread)
		python_begin(NULL, process, thread, capture);
	for (__u64 i = 0; i < PYTHON_FRAME_LIMIT / PYTHON_FRAMES_IN_A_PIECE && capture->next; i++) {
		if (!python_take_piece(process, capture))
			break;
	}
	python_end(NULL, &process->chain, capture);
	return (int)capture->piece_count;
}
