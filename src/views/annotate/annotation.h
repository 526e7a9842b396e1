/*
 * The listing of `sonde annotate`: a function's disassembly among its source lines, with each
 * instruction's share of the samples.
 */
#pragma once

#include "analysis/stack_counts.h"
#include "arch/disassembler.h"
#include "base/error.h"
#include "symbols/files/debug_files.h"

struct annotation_line {
	const char *text; /* printable */
	double share;	  /* in percent */
	bool is_instruction;
	bool is_warning; /* of a source file, or of debug data */
};

/* All zeroes is empty. */
struct annotation {
	VECTOR(struct annotation_line) lines;
	struct arena text;
};

struct annotation_request {
	const char *function; /* NULL for the hottest */
	bool is_exact;	      /* `function` is a frame's full name, and stands for no other */
	uint16_t event;
	bool hides_source;
	bool ranks_lines; /* perf's --print-line: the hottest lines first, and the line beside each
			     hot instruction */
	enum syntax syntax;
	struct debug_search search;
	const char *vmlinux;
};

void annotation_deinit(struct annotation *annotation);
/* Annotates each function of that name that has samples, the hottest first. */
MUST_CHECK struct error *annotation_build(struct annotation *annotation,
					  const struct stack_counts *stack_counts,
					  struct annotation_request request);
