/* A function's instructions, as far as it is sure that they are instructions. */
#pragma once

#include "arch/disassembler.h"
#include "dtrace/providers/binaries.h"

struct d_function_code {
	struct arena arena;
	instruction_vector instructions; /* its own, and then those of its cold part */
	bool is_whole;
	bool has_hidden_labels; /* some is reached only by a computed jump, or by an exception */
};

void d_function_code_init(struct d_function_code *code, struct d_binary *binary,
			  const struct symbol *function);
void d_function_code_deinit(struct d_function_code *code);

/* The compiler moves unlikely code out to NAME.cold, which the function jumps to. */
static inline bool d_is_cold(const struct symbol *symbol)
{
	return symbol && strstr(symbol->name, ".cold");
}
