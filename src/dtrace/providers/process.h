/* What the pid provider and USDT share: both put uprobes into one process. */
#pragma once

#include "arch/operands.h"
#include "dtrace/providers/function_exits.h"
#include "dtrace/providers/provider.h"

/* One instruction of a probe. */
struct d_point {
	struct d_binary *binary;
	uint64_t address;   /* as linked */
	uint64_t semaphore; /* a link-time address too, or 0 */
	unsigned argument_count;
	struct operand operands[D_ARGUMENT_COUNT + 1]; /* the last is the frame, for flowindent */
	uint64_t function;  /* the address of the function that a return point leaves */
	struct d_exit exit; /* any other point has only its step */
};

/* Makes the probe if it is new, and gives it the point unless it has that. */
void d_accept_point(struct d_search *search, const char *provider, const char *function,
		    const char *name, const struct d_point *point);
/* The function's name, demangled. */
const char *d_function_name(struct d_script *script, const struct symbol *function);
/* Matches the demangled name, with or without parameters, and the mangled one. */
bool d_function_matches(struct d_search *search, const struct symbol *function);

/* pid.c */
void d_offer_functions(struct d_search *search, struct d_binary *binary, const char *provider);
/* usdt.c */
void d_offer_usdt_probes(struct d_search *search, struct d_binary *binary);
