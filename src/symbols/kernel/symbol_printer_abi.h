/* The result that symbol_printer.bpf.c hands to symbol_printer.c. */
#pragma once

struct printed_symbol {
	char text[640]; /* "name+0x1a/0x80 [module]" */
};
