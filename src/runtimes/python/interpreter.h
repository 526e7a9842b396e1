/* A CPython binary's version, global symbols and evaluation loop, from its ELF file. */
#pragma once

#include "runtimes/python/layout.h"
#include "unwind/binary.h"

#define PYTHON_LOOP_PARTS 4

struct python_interpreter {
	struct python_layout layout;
	/* Link-time addresses. */
	uint64_t runtime;
	uint64_t code_type;
	struct {
		uint64_t start;
		uint64_t size;
	} loop[PYTHON_LOOP_PARTS]; /* _PyEval_EvalFrameDefault, and the parts split off it */
};

/* For a loaded binary. The error names a version that Sonde does not know. */
MUST_CHECK struct error *python_interpreter_init(struct python_interpreter *interpreter,
						 struct binary *binary);
bool python_interpreter_is_in_loop(const struct python_interpreter *interpreter, uint64_t address);
