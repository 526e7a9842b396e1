/* The unwind rule for one address: its CFA and register rules, from DWARF CFI, a runtime's function
 * table or the instructions. Each is built once and cached. */
#pragma once

#include "model/profile.h"
#include "symbols/dwarf/cfi_row.h"
#include "symbols/elf/function_map.h"
#include "symbols/files/debug_files.h"
#include "symbols/function_table.h"

/* How a frame's caller is found. */
enum unwind_rule_kind {
	UNWIND_CFI,
	UNWIND_INFERRED,  /* by rules from the instructions, if they lead to a return address */
	UNWIND_UNKNOWN,	  /* no way is known */
	UNWIND_OUTERMOST, /* the frame has no caller */
	UNWIND_PLANTED,	  /* outermost, unless a guess led here: any pointer to a function looks the
			     same */
	UNWIND_FRAME_POINTER,
	UNWIND_TRUSTED_FRAME,  /* by the frame pointer, with no code to check it against */
	UNWIND_BARE_LEAF,      /* no CFI: by the frame pointer, unless it proves frameless */
	UNWIND_FRAMELESS_LEAF, /* as above, but known to set no frame pointer */
	UNWIND_STUB,	       /* no unwind data, and at most a few words on the stack */
	UNWIND_GENERATED,      /* as its runtime says, or else by the frame pointer */
	UNWIND_AFTER_CLONE,
	UNWIND_RUNTIME, /* this and all higher values are a runtime's own, for its leave_frame() */
};

struct unwind_rule {
	location_id location;
	uint8_t kind;	 /* enum unwind_rule_kind */
	uint8_t runtime; /* its index in the list of runtimes, if the kind is a runtime's own */
	uint8_t rule_count;
	bool interrupts_caller : 1; /* so the caller's address is exact, not a return address */
	bool is_placeholder : 1;    /* it stands for no call, and is not shown */
	bool breaks_callchain : 1;  /* the chain of frame pointers skips callers beyond it */
	struct cfi_rule cfa;
	struct cfi_rule rules[]; /* for the registers that change */
};

/*
 * A frame as a runtime's function table describes it. The members are those of struct unwind_rule.
 */
struct frame_layout {
	uint64_t function_start;
	int64_t size; /* below the return address; unless 0, it has a saved frame pointer */
	uint8_t kind;
	bool interrupts_caller;
	bool is_placeholder;
	bool breaks_callchain;
};

/* A binary's sources of unwind data. */
struct unwind_tables {
	const struct elf_file *file;
	struct elf_file *debug_file; /* if .debug_frame is in a separate file */
	struct cfi_table cfi;
	struct function_table runtime_table;
	struct function_map functions;
};

/* Borrows `file`. The other two arguments say where to look for its debug file. */
void unwind_tables_init(struct unwind_tables *tables, const struct elf_file *file, const char *path,
			struct debug_search search);
void unwind_tables_deinit(struct unwind_tables *tables);

/* The address that a rule's frame is symbolized at, and the start of its function. */
struct unwind_rule_place {
	uint64_t address;
	uint64_t function_start;
};

/* `pc` is a link-time address. The rule lives in `arena`; the caller sets its location. */
struct unwind_rule *unwind_rule_build(struct unwind_tables *tables, uint64_t pc,
				      bool is_return_address, struct arena *arena,
				      struct unwind_rule_place *place);
