/*
 * The code generator: turns checked clauses into BPF programs.
 *
 * The code is meant to be cheap to verify. An expression leaves an integer in R0, or an object at a
 * `struct d_place`: a constant offset from a register. A result that must outlive one operator goes
 * to the firing's scratch area, which is in a map's value. The verifier does not track what is
 * stored there, so its paths merge after each branch and its time grows with the code's length
 * alone. A D pointer is a mere number, and is read through with bpf_probe_read_kernel().
 */
#pragma once

#include "dtrace/script.h"

/* Generates the script's programs, the shapes of its maps, and its initial memory. */
void d_generate(struct d_script *script);
/* Appends a program's disassembly. */
void d_disassemble(const struct d_program *program, struct buffer *text);
