/*
 * Turns checked clauses into BPF programs.
 *
 * The code is meant to be dull to the verifier. An expression leaves an integer in R0, or an
 * object at a place that is known now. A result that must outlive one operator goes to the
 * firing's scratch area, which is a map's value: the verifier does not follow what is stored
 * there, so its paths merge after each branch and its time grows with the code's length alone.
 * A pointer of D is a mere number, and is read through with bpf_probe_read_kernel().
 */
#pragma once

#include "dtrace/script.h"

/* Makes the script's programs, its maps and its memory. */
void d_generate(struct d_script *script);
/* Appends a program's instructions as text. */
void d_list_program(const struct d_program *program, struct buffer *text);
