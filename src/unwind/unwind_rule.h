/* All that a walk needs to know about one address, worked out once. */
#pragma once

#include "model/profile.h"
#include "runtimes/go/pclntab.h"
#include "symbols/dwarf/cfi_row.h"
#include "symbols/elf/function_map.h"
#include "symbols/files/debug_files.h"

/* How the caller is found. */
enum site_kind {
	SITE_RULES,
	SITE_INFERRED,	/* by rules from the instructions, if they lead to a return address */
	SITE_UNKNOWN,	/* it cannot be */
	SITE_OUTERMOST, /* it has none */
	SITE_PLANTED,	/* outermost, unless a guess led here: any pointer to a function looks the
			   same */
	SITE_FRAME_POINTER,
	SITE_TRUSTED_FRAME, /* by the frame pointer, with no code to check it against */
	SITE_BARE_LEAF, /* no unwind data: by the frame pointer, unless it proves to have no frame
			 */
	SITE_FRAMELESS_LEAF, /* the same, but it is known to set no frame pointer */
	SITE_STUB,	     /* no unwind data, and at most a few words on the stack */
	SITE_GENERATED,	     /* as its runtime says, or else by the frame pointer */
	SITE_AFTER_CLONE,
	SITE_GO_CALLBACK, /* runtime.cgocallback: by rules, from its frame on the system stack */
	SITE_GO_C_CALL,	  /* runtime.asmcgocall: as SITE_GO_SWITCH, but no rules hold at its call */
	SITE_GO_GROWTH, /* as below, but it has none once the scheduler has taken the goroutine away
			 */
	SITE_GO_SWITCH, /* where the goroutine stopped, if this is the system stack; else by rules
			 */
};

struct site {
	location_id location;
	uint8_t kind;		/* enum site_kind */
	bool interrupts_caller; /* so the caller's address is exact, not a return address */
	bool is_placeholder;	/* it stands for no call, and is not shown */
	uint8_t rule_count;
	struct cfi_rule frame_address;
	struct cfi_rule rules[]; /* for the registers that change */
};

/* A binary's sources of unwind data. */
struct unwind_tables {
	const struct elf_file *file;
	struct elf_file *debug_file; /* if that is where .debug_frame went */
	struct cfi_table cfi;
	struct go_table go;
	struct function_map functions;
};

/* Borrows `file`. The other two say where to look for its debug file. */
void unwind_tables_init(struct unwind_tables *tables, const struct elf_file *file, const char *path,
			struct debug_search search);
void unwind_tables_deinit(struct unwind_tables *tables);

/* Where a site lies, for its location. */
struct site_place {
	uint64_t address;
	uint64_t function_start;
};

/* `pc` is a linked address. The site lives in `arena`; its location is left to the caller. */
struct site *site_build(struct unwind_tables *tables, uint64_t pc, bool is_return_address,
			struct arena *arena, struct site_place *place);
