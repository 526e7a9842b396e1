/* Finds the caller of a frame of HotSpot's generated code. */
#pragma once

#include "runtimes/hotspot/cache.h"
#include "unwind/unwinder.h"

struct code_range {
	uint64_t start;
	uint64_t end;
};

/* All zeroes, but for `cache.jvm`, is ready for use. */
struct java_unwinder {
	struct jvm_cache cache;
	uint64_t call_stub_return;
	bool knows_entries;
	VECTOR(struct code_range) entries; /* the interpreter's code that builds frames, sorted */
};

/* What runs in a frame: its compiled code, or its method and bytecode. */
struct java_activation {
	uint64_t pc;	       /* as it was before any deoptimization */
	uint64_t method;       /* of an interpreted frame */
	uint64_t bytecodes[2]; /* the address of its current bytecode is one of these */
};

void java_unwinder_deinit(struct java_unwinder *unwinder);

/* Unwinds a frame whose pc lies in a blob. It fills in `activation` even if it finds no caller. */
enum generated_step java_unwind(struct java_unwinder *unwinder, uint64_t time,
				struct generated_frame frame, struct java_activation *activation);
