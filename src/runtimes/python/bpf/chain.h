/*
 * Follows CPython's lists of thread states and frames. It runs in BPF as a sample is taken, and in
 * user space where there is no such capture. The including file defines python_read() first.
 *
 * The thread may have been stopped between any two instructions, so nothing here is trusted.
 */
#pragma once

#include "runtimes/python/bpf/abi.h"

#define PYTHON_FRAME_HEADER_LIMIT 112
#define PYTHON_CODE_HEADER_SIZE 144

static inline __u64 python_word(void *memory, __u64 address)
{
	__u64 word = 0;

	return python_read(memory, &word, sizeof(word), address) ? word : 0;
}

/* A freed PyThreadState keeps its contents, but its neighbour no longer points to it. */
static inline int python_thread_is_listed(void *memory, const struct python_chain *chain,
					  __u64 interpreter, __u64 thread)
{
	__u64 previous = python_word(memory, thread + chain->previous_thread);

	return python_word(memory, previous ? previous + chain->next_thread
					    : interpreter + chain->first_thread) == thread;
}

static inline __u64 python_top_frame(void *memory, const struct python_chain *chain, __u64 thread)
{
	return python_word(
		memory, (chain->c_frame ? python_word(memory, thread + chain->c_frame) : thread) +
				chain->top_frame);
}

static inline void python_begin(void *memory, const struct python_process *process, __u64 thread,
				struct python_capture *capture)
{
	const struct python_chain *chain = &process->chain;

	capture->next = python_top_frame(memory, chain, thread);
	if (chain->gil_holder)
		capture->holds_interpreter_lock =
			python_word(memory, process->runtime + chain->gil_holder) == thread;
	else
		capture->holds_interpreter_lock =
			(python_word(memory, thread + chain->thread_status) & chain->active_mask) !=
			0;
}

/* A member of the structure that was read last, and whatever follows it in its word. */
static inline __u64 python_member(const struct python_capture *capture, __u64 offset)
{
	return capture->words[offset / sizeof(__u64) % PYTHON_HEADER_WORDS] >>
	       offset % sizeof(__u64) * 8;
}

static inline __u64 python_mix(__u64 state, __u64 word)
{
	state = (state ^ word) * 0x9e3779b97f4a7c15ULL;
	return state ^ state >> 29;
}

static inline __u64 python_text_start(const struct python_chain *chain, __u64 object, __u64 state)
{
	return object + (state & PYTHON_TEXT_IS_ASCII ? chain->ascii_text : chain->compact_text);
}

/* Hashes a string's length, and as much of its end as fits in capture->text. */
static inline __u64 python_hash_text(void *memory, const struct python_chain *chain, __u64 object,
				     struct python_capture *capture)
{
	__u64 state = python_word(memory, object + chain->text_state);
	__u64 whole = python_word(memory, object + PYTHON_OBJECT_LENGTH) * PYTHON_TEXT_WIDTH(state);
	__u64 size = whole < sizeof(capture->text) ? whole : sizeof(capture->text);
	__u64 hash = whole;

	__builtin_memset(capture->text, 0, sizeof(capture->text));
	if (!python_read(memory, capture->text, (__u32)size,
			 python_text_start(chain, object, state) + whole - size))
		return hash;
	for (int i = 0; i < PYTHON_HEADER_WORDS; i++)
		hash = python_mix(hash, capture->text[i]);
	return hash;
}

/*
 * A loop that compiles and frees code gets the same addresses each time, even for the names. So the
 * identity includes the hashes of the function's names and of the file's name. It leaves the code
 * object in capture->words. Returns 0 if this is no code object.
 */
static inline __u64 python_identify(void *memory, const struct python_process *process, __u64 code,
				    struct python_capture *capture)
{
	const struct python_chain *chain = &process->chain;

	if (!python_read(memory, capture->words, PYTHON_CODE_HEADER_SIZE, code) ||
	    python_member(capture, PYTHON_OBJECT_TYPE) != process->code_type)
		return 0;
	__u64 name = python_member(capture, chain->code_name);
	__u64 file = python_member(capture, chain->code_file);
	__u64 identity = python_mix(python_mix(process->salt, code), name);

	if (file != capture->file) {
		capture->file = file;
		capture->file_hash = python_hash_text(memory, chain, file, capture);
	}
	identity = python_mix(python_mix(identity, file), capture->file_hash);
	identity = python_mix(identity, python_word(memory, name + PYTHON_TEXT_HASH));
	__u64 qualified = python_member(capture, chain->code_qualified_name);

	/* Unlike co_name, co_qualname is not interned, and so may have no cached hash. */
	if (chain->code_qualified_name && qualified != name)
		identity =
			python_mix(identity, python_hash_text(memory, chain, qualified, capture));
	identity = python_mix(identity, python_member(capture, chain->code_lines));
	return python_mix(identity, (__u32)python_member(capture, chain->code_first_line)) | 1;
}

/* Whether each entry of a dictionary's keys has a hash before its key and its value. */
static inline int python_keys_have_hashes(void *memory, const struct python_chain *chain,
					  __u64 keys)
{
	return !chain->keys_index || !(__u8)python_word(memory, keys + chain->keys_kind);
}

/* The entries follow the index, in the order of their insertion. */
static inline __u64 python_first_entry(void *memory, const struct python_chain *chain, __u64 keys)
{
	if (chain->keys_index)
		return keys + chain->keys_index +
		       (1ULL << python_word(memory, keys + chain->keys_log2_index_size) % 64);
	__u64 slots = python_word(memory, keys + PYTHON_OLD_KEYS_SIZE);

	return keys + PYTHON_OLD_KEYS_INDEX + (slots << ((slots > 0xff) + (slots > 0xffff)));
}

/* The first entry in a module's globals is its `__name__`. Other globals may yield anything. */
static inline __u64 python_module_name(void *memory, const struct python_chain *chain,
				       __u64 globals)
{
	__u64 keys = python_word(memory, globals + chain->dict_keys);

	return python_word(
		memory, python_first_entry(memory, chain, keys) +
				sizeof(__u64) * (1 + python_keys_have_hashes(memory, chain, keys)));
}

enum python_step {
	PYTHON_STOPPED,
	PYTHON_STEPPED,
	PYTHON_STEPPED_TO_OTHER_CODE, /* which is now in capture->words */
};

/* Reads the next frame into capture->frame. */
static inline enum python_step python_step(void *memory, const struct python_process *process,
					   struct python_capture *capture)
{
	const struct python_chain *chain = &process->chain;
	struct python_frame *frame = &capture->frame;
	__u64 address = capture->next;
	__u32 size = chain->frame_locals < PYTHON_FRAME_HEADER_LIMIT ? chain->frame_locals
								     : PYTHON_FRAME_HEADER_LIMIT;

	if (!address || !python_read(memory, capture->words, size, address))
		return PYTHON_STOPPED;
	__u64 caller = python_member(capture, chain->frame_caller);
	__u64 code = python_member(capture, chain->frame_code) & ~PYTHON_REFERENCE_TAGS;
	int is_other_code = code != frame->code;

	if (chain->frame_owner &&
	    (__u8)python_member(capture, chain->frame_owner) >= chain->first_c_owner) {
		*frame = (struct python_frame){ .is_entry = 1 };
		capture->next = caller;
		return PYTHON_STEPPED;
	}
	frame->position = python_member(capture, chain->frame_position);
	frame->module_name = 0;
	capture->globals = python_member(capture, chain->frame_globals);
	frame->is_entry = chain->frame_is_entry
				  ? (__u8)python_member(capture, chain->frame_is_entry) != 0
				  : !chain->frame_owner;
	if (is_other_code)
		frame->identity = python_identify(memory, process, code, capture);
	if (!code || !frame->identity)
		return PYTHON_STOPPED;
	frame->code = code;
	capture->next = caller;
	capture->outermost = address;
	return is_other_code ? PYTHON_STEPPED_TO_OTHER_CODE : PYTHON_STEPPED;
}

static inline void python_end(void *memory, const struct python_chain *chain,
			      struct python_capture *capture)
{
	if (capture->outermost)
		capture->first_argument =
			python_word(memory, capture->outermost + chain->frame_locals) &
			~PYTHON_REFERENCE_TAGS;
}
