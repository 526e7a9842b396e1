/* Disassembles a function into the instructions on which a uprobe is sure to be safe. */
#pragma once

#include "arch/disassembler.h"
#include "dtrace/providers/binaries.h"

struct d_function_code {
	struct arena arena;
	instruction_vector instructions; /* its own, and then those of its cold part */
	struct symbol parts[2];		 /* the function, and its cold part or zeroes */
	bool is_whole;
	bool has_hidden_labels; /* some code is reached only by an indirect jump or an exception */
	bool lacks_labels;	/* and that code was left out, since it may be data */
};

void d_function_code_init(struct d_function_code *code, struct d_binary *binary,
			  const struct symbol *function);
void d_function_code_deinit(struct d_function_code *code);

bool d_code_holds(const struct d_function_code *code, uint64_t address);
/* Adds as keys the addresses that its jumps lead to, by themselves or through a table. */
void d_list_labels(const struct d_binary *binary, const struct d_function_code *code,
		   struct map *labels);
/* The address of the first instruction that each call runs just once. */
uint64_t d_entry_address(const struct d_binary *binary, const struct d_function_code *code);
/* Whether the return address is on top of the stack, as far as the CFI says. */
bool d_has_no_frame(struct d_binary *binary, uint64_t address, bool if_unknown);

/* The compiler moves unlikely code out to NAME.cold, which the function jumps to. */
static inline bool d_is_cold(const struct symbol *symbol)
{
	return symbol && symbol->name && strstr(symbol->name, ".cold");
}
