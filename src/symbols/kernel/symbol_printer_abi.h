/* What the symbol printer's BPF program and its user share. */
#pragma once

struct printed_symbol {
	char text[640]; /* "name+0x1a/0x80 [module]" */
};
