/* The layouts and records of CPython's `capture` hook, for both BPF and user space. */
#pragma once

#include <linux/types.h>

/* Offsets in CPython's structures. Where a version lacks a member that is marked *, it is 0. */
struct python_chain {
	__u16 first_interpreter; /* in _PyRuntime */
	__u16 gil_holder;	 /* also in _PyRuntime * */
	__u16 next_interpreter;
	__u16 first_thread;
	__u16 previous_thread;
	__u16 next_thread;
	__u16 thread_pointer;
	__u16 thread_status; /* a word in which `active_mask` marks the GIL's holder * */
	__u16 active_mask;
	__u16 c_frame; /* the _PyCFrame, if that holds the top frame * */
	__u16 top_frame;
	__u16 frame_caller;
	__u16 frame_code;
	__u16 frame_position;
	__u16 frame_is_entry; /* * */
	__u16 frame_owner;    /* from `first_c_owner` up, the frame only marks a call from C * */
	__u16 first_c_owner;
	__u16 frame_locals;
	__u16 frame_globals;
	__u16 code_name;
	__u16 code_qualified_name; /* * */
	__u16 code_file;
	__u16 code_first_line;
	__u16 code_lines;
	__u16 text_state;
	__u16 ascii_text;
	__u16 compact_text;
	__u16 dict_keys;
	__u16 keys_log2_index_size; /* * */
	__u16 keys_kind;	    /* * */
	__u16 keys_index;	    /* * */
};

/* These are the same in every version, as part of the stable ABI or by long habit. */
#define PYTHON_OBJECT_TYPE 8
#define PYTHON_OBJECT_LENGTH 16
#define PYTHON_TEXT_HASH 24
/* The bit-fields of a string's state. */
#define PYTHON_TEXT_WIDTH(state) ((state) >> 2 & 7)
#define PYTHON_TEXT_IS_COMPACT 0x20
#define PYTHON_TEXT_IS_ASCII 0x40
#define PYTHON_REFERENCE_TAGS 3ULL
/* Before 3.11 the keys of a dictionary were in no installed header. */
#define PYTHON_OLD_KEYS_SIZE 8
#define PYTHON_OLD_KEYS_COUNT 32
#define PYTHON_OLD_KEYS_INDEX 40

struct python_process {
	__u64 runtime;
	__u64 code_type;
	__u64 salt; /* differs for each process and program */
	struct python_chain chain;
};

struct python_frame {
	__u64 code;	/* 0 in a frame that only marks a call from C */
	__u64 identity; /* tells the code from others at the same address */
	__u64 position;
	__u64 module_name : 63; /* a string, if the code is new; else 0 */
	__u64 is_entry : 1;	/* the outermost of one call of the interpreter's loop */
};

#define PYTHON_FRAME_LIMIT 4096
#define PYTHON_THREAD_LIMIT 4096
#define PYTHON_INTERPRETER_LIMIT 8
/* The frames travel as pieces of memory from this address, which no process has. */
#define PYTHON_FRAMES_ADDRESS (1ULL << 63)
#define PYTHON_HEADER_WORDS 32

/* The capture of one thread's chain of frames. */
struct python_capture {
	__u64 next; /* the frame to read; not 0 at the end if the chain was broken or too long */
	__u64 outermost;      /* the address of the last frame that had code */
	__u64 first_argument; /* of that frame */
	__u32 frame_count;
	__u32 piece_count;
	__u32 writer;
	__u8 was_tried;
	__u8 is_nested; /* in a subinterpreter, so the outer frames are another chain's */
	__u16 holds_interpreter_lock;
	/* The rest is scratch space. */
	struct python_frame frame;
	__u64 time; /* of the sample */
	__u64 file;
	__u64 file_hash;
	__u64 globals; /* of `frame` */
	__u64 words[PYTHON_HEADER_WORDS];
	__u64 text[PYTHON_HEADER_WORDS];
};
