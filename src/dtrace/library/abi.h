/*
 * The layouts that generated BPF code, the BPF library and the consumer share.
 *
 * A script has one block of memory: an array map's value, which Sonde maps too. It holds a struct
 * d_shared, the global variables, constants and probe tables, and then one scratch area for each
 * program and CPU. The kernel runs most programs only once at a time on a CPU. A preemptible
 * program has several areas for each CPU, and claims one.
 */
#pragma once

#include <linux/types.h>

#include "arch/operand.h"

#define D_ARGUMENT_COUNT 10
#define D_CALL_ARGUMENT_COUNT 8
#define D_CALL_STATE_COUNT 6
#define D_AREAS_FOR_A_CPU 8

/* A string is padded with zeroes. A null one starts with this word, and so also reads as "". */
#define D_NULL_STRING 0xff00

/* The result of a string search that would hold the CPU for too long. */
#define D_GAVE_UP (-2)

enum d_state {
	D_STARTING,
	D_ACTIVE,
	D_STOPPED,
};

enum d_drop {
	D_DROP_RECORD,
	D_DROP_AGGREGATION,
	D_DROP_VARIABLE,
	D_DROP_ARGUMENT,
	D_DROP_FIRING,
	D_DROP_RESULT,	  /* a return probe fired at its tail call, with no result */
	D_DROP_TAIL_CALL, /* a tail call never arrived where it was expected */
	D_DROP_COUNT,
};

struct d_shared {
	__u64 state;	  /* enum d_state */
	__u64 generation; /* the one that aggregations are added to now */
	__u64 string_size;
	__u64 tracer_task; /* the address of Sonde's own task_struct */
	__u64 tracer_tgid;
	__u64 wall_clock_offset;
	__u64 exit_status;
	__u64 library_changes; /* how often the launched command has loaded or unloaded a library */
	__u64 switch_times;    /* the offset of each CPU's time of its latest context switch */
	__u64 drops[D_DROP_COUNT];
};

/* The values are those of DTrace's DTRACEFLT constants. */
enum d_fault {
	D_FAULT_ADDRESS = 1,
	D_FAULT_OPERATION = 3,
	D_FAULT_DIVISION = 4,
	D_FAULT_SCRATCH = 5,
	D_FAULT_INDEX = 11,
};

/*
 * A call of the BPF library. Strings are passed as offsets in the script's memory. If the result is
 * a string, the first argument is its zeroed destination.
 */
struct d_call {
	__u64 arguments[D_CALL_ARGUMENT_COUNT];
	__u64 state[D_CALL_STATE_COUNT];
};

union d_fault_code {
	__u64 whole;
	struct {
		__u32 site;
		__u16 action;
		__u16 fault;
	} parts;
};

/* A uprobe's part in following tail calls. The roles of one instruction run in this order. */
enum d_role {
	D_ROLE_PLAIN,	  /* only fires, at the same rank as D_ROLE_TAIL_CALL */
	D_ROLE_RESUME,	  /* a watched call has returned */
	D_ROLE_ARRIVE,	  /* a callee starts */
	D_ROLE_ENTRY,	  /* an entry probe */
	D_ROLE_PASS,	  /* a callee makes a tail call of its own */
	D_ROLE_DEPART,	  /* a probed function makes a tail call */
	D_ROLE_TAIL_CALL, /* that function's return probe */
	D_ROLE_LOSE,	  /* a callee's tail call leads to unknown code */
	D_ROLE_RETURN,	  /* a callee returns */
	D_ROLE_CALL,	  /* a watched call is made */
};

/* What a uprobe does about tail calls. It follows the operands in the uprobe's table entry. */
struct d_tail_call_step {
	/*
	 * If the target is no constant, a jump counts only if it leads out of the function's
	 * `parts`.
	 */
	struct operand target;
	struct {
		__u64 start; /* relative to the jump */
		__u64 size;
	} parts[2];
	__u32 stays_if; /* as probe_point_condition() gives it */
	__u8 role;	/* enum d_role */
	__u8 call_size;
	__u8 is_followed; /* every function that the jump leads to has its exits probed */
	__u8 is_arrival;  /* a d_frame counts here only if a tail call has just been made */
	struct stack_policy stacks;
};

/* The key of a d_frame. It has no thread, since a coroutine may go on in another. */
struct d_frame_key {
	__u64 frame; /* the address of the frame's return address */
	__u32 process;
	__u32 depth; /* 0 for the frame's record; from 1 on, its outer pending returns */
};

/* The record of a stack frame that has pending returns, or whose call is watched. */
struct d_frame {
	__u64 return_address;
	__u64 jumped_from; /* the last tail call; 0 once that has arrived */
	__u32 probe;	   /* the offset of the innermost pending return's probe entry */
	__u32 count;
	__u32 is_watched;
	__u32 is_passing; /* D_ROLE_PASS has kept the record for the D_ROLE_DEPART that follows */
};

/* An entry probe's return_address, if a tail call has led there whose return is still to fire. */
#define D_PENDING_RETURN 1

/* The state of one probe firing, at the start of its scratch area. */
struct d_firing {
	struct d_call call;
	__u64 probe; /* the offset of its struct d_probe_entry */
	__u64 arguments[D_ARGUMENT_COUNT];
	__u64 lacks_result; /* so arg1 cannot be read */
	__u64 fault_code;
	__u64 fault_value;
	__u64 spare;
	__u64 is_claimed;
	/* Only some programs set these: */
	__u64 event;	       /* the address of a tracepoint's fields */
	__u64 interrupt_level; /* not 0 in an interrupt, which has its own self-> variables */
	__u64 frame;	       /* the stack pointer, for flowindent */
	__u64 return_address;
	struct d_frame_key pending; /* the pending return that is firing */
	__u64 frame_shift;	    /* how far the stack pointer has risen since its `ret` */
	/* The rest starts as zeroes. */
	__u64 time; /* read when it is first needed */
	__u64 error_number;
	__u64 closed_generation; /* plus 1; 0 again once the firing aggregates */
	__u64 wants_user_stack;
	__u64 copied_size; /* the bytes that copyin() has used */
};

#define D_FIRING_RESET_SIZE (sizeof(struct d_firing) - __builtin_offsetof(struct d_firing, time))

/*
 * An entry of a probe table. A bit for each clause follows, and then the probe's names that the
 * script reads.
 */
struct d_probe_entry {
	__u64 id; /* 0 if no clause enables the probe */
};

/* Values of d_record.clause for records that are no clause's. */
#define D_FAULT_RECORD 0xffffffffU
#define D_GATE_RECORD 0xfffffffeU

/* The header of the record that one run of a clause writes. Its actions' data follows. */
struct d_record {
	__u64 time;
	__u32 clause;
	__u32 probe;
	__u32 cpu;
	__s32 pid; /* both 0 unless the consumer needs them */
	__s32 tid;
	__u32 context; /* enum d_context */
	__u32 thread;  /* in the initial pid namespace */
	__u32 unused;
	__u64 frame;
	__u64 return_address;
};

static inline int d_has_clause(const struct d_record *record)
{
	return record->clause < D_GATE_RECORD;
}

/* A thread has set or cleared a gate: a self-> variable that enables function_graph's events. */
struct d_gate_record {
	struct d_record record;
	__u64 variable;
	__u64 value;
	__u64 process;
};

struct d_fault_record {
	struct d_record record;
	union d_fault_code code;
	__u64 value;
};

/* The kinds of BPF program. One may interrupt another. */
enum d_context {
	D_IN_TRACEPOINT,
	D_IN_TIMER,
	D_IN_EVENT,	 /* a tracepoint's perf event, which has its fields */
	D_IN_BREAKPOINT, /* a lone kprobe or uprobe */
	D_IN_KPROBE_LINK,
	D_IN_UPROBE_LINK,
	D_IN_TRAMPOLINE, /* fentry or fexit */
	D_CONTEXT_COUNT,
};

/* The start of the map key of an aggregation or a dynamic variable. */
struct d_key {
	__u32 id;
	__u32 part; /* an aggregation's generation, or a self-> variable's thread */
};

/* For vtimestamp: a task's time on a CPU, since a clause first read it in that task. */
struct d_thread_clock {
	__u64 total;
	__u64 since;
};
