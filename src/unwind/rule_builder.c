/* Builds the unwind rule of an address (unwind/unwind_rule.h). unwind/unwinder.c applies it. */
#include "unwind/unwind_rule.h"

#include "base/text.h"
#include "unwind/inferred_rules.h"
#include "unwind/runtime.h"

/* The dynamic loader's entry code has no unwind data, and is no longer than this. */
#define ENTRY_CODE_SIZE 96

struct draft {
	const struct abi *abi;
	struct arena *arena;
	enum unwind_rule_kind kind;
	bool interrupts_caller;
	bool is_placeholder;
	bool breaks_callchain;
	struct cfi_row row;
	struct unwind_rule_place place;
};

void unwind_tables_init(struct unwind_tables *tables, const struct elf_file *file, const char *path,
			struct debug_search search)
{
	*tables = (struct unwind_tables){ .file = file };
	cfi_table_init(&tables->cfi, file);
	function_map_init(&tables->functions, &tables->cfi);
	function_table_init(&tables->runtime_table, file);
	if (!elf_file_section(file, ".debug_frame"))
		tables->debug_file = debug_files_find(search, path, file->build_id, file);
	if (tables->debug_file && elf_file_section(tables->debug_file, ".debug_frame"))
		tables->cfi.debug_frame_file = tables->debug_file;
	else
		elf_file_destroy(TAKE(tables->debug_file));
}

void unwind_tables_deinit(struct unwind_tables *tables)
{
	function_table_deinit(&tables->runtime_table);
	function_map_deinit(&tables->functions);
	cfi_table_deinit(&tables->cfi);
	elf_file_destroy(tables->debug_file);
}

static void set_saved(struct draft *draft, uint8_t target, int64_t offset)
{
	draft->row.registers[target] =
		(struct cfi_rule){ .kind = CFI_AT_OFFSET, .target = target, .offset = offset };
}

static void set_cfa(struct draft *draft, int64_t above_stack_pointer)
{
	draft->kind = UNWIND_CFI;
	draft->row = (struct cfi_row){ .cfa = { .kind = CFI_IS_REGISTER,
						.source = draft->abi->stack_pointer,
						.offset = above_stack_pointer } };
}

/*
 * A frame of `size` bytes below the return address. Unless it is empty, it starts with the saved
 * frame pointer.
 */
static void set_plain_frame(struct draft *draft, int64_t size)
{
	int64_t word = draft->abi->word_size;

	set_cfa(draft, size + word);
	set_saved(draft, draft->abi->program_counter, -word);
	if (size)
		set_saved(draft, draft->abi->frame_pointer, -2 * word);
}

static void set_linked_frame(struct draft *draft)
{
	set_plain_frame(draft, draft->abi->word_size);
	draft->row.cfa.source = draft->abi->frame_pointer;
	draft->kind = UNWIND_INFERRED;
}

static void set_signal_frame(struct draft *draft)
{
	set_cfa(draft, 0);
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		set_saved(draft, i, signal_frame_offset(i));
	draft->interrupts_caller = true;
}

static bool draft_from_cfi(struct draft *draft, struct cfi_table *table)
{
	struct cfi_function function;

	if (!cfi_table_find(table, draft->place.address, &function))
		return false;
	draft->place.function_start = function.start;
	if (function.return_column != draft->abi->program_counter ||
	    !cfi_row_at(&function, draft->place.address, &draft->row))
		return false;
	uint8_t return_rule_kind = draft->row.registers[function.return_column].kind;

	draft->kind = return_rule_kind == CFI_UNDEFINED ? UNWIND_OUTERMOST : UNWIND_CFI;
	draft->interrupts_caller = function.is_signal_frame;
	return return_rule_kind != CFI_UNCHANGED;
}

static bool draft_from_runtime(struct draft *draft, const struct function_table *table)
{
	const struct runtime_kind *runtime = runtime_kinds[table->runtime];
	struct frame_layout frame;

	if (!table->reader || !runtime->describe_frame ||
	    !runtime->describe_frame(table->data, draft->place.address, &frame))
		return false;
	set_plain_frame(draft, frame.size);
	draft->place.function_start = frame.function_start;
	draft->kind = frame.kind;
	draft->interrupts_caller = frame.interrupts_caller;
	draft->is_placeholder = frame.is_placeholder;
	draft->breaks_callchain = frame.breaks_callchain;
	return true;
}

static bool is_stub_section(const struct elf_section *section)
{
	return section && (text_starts_with(section->name, ".plt") ||
			   TEXT_IS_ANY(section->name, ".iplt", ".init", ".fini"));
}

/* In a function that sets no frame pointer, following the register would skip a caller. */
static void guess_from_shape(struct draft *draft, struct code_point point, bool is_return_address,
			     bool may_keep_frame_pointer)
{
	enum code_shape shape = code_shape_at(point);

	if (is_return_address && !code_is_before_prologue(point))
		draft->kind = may_keep_frame_pointer ? UNWIND_FRAME_POINTER : UNWIND_UNKNOWN;
	else if (shape == SHAPE_NO_FRAME)
		set_plain_frame(draft, 0);
	else if (shape == SHAPE_FRAME_POINTER_PUSHED)
		set_plain_frame(draft, draft->abi->word_size);
	else
		draft->kind = may_keep_frame_pointer ? UNWIND_BARE_LEAF : UNWIND_FRAMELESS_LEAF;
}

static void draft_from_code(struct draft *draft, struct function_map *functions, uint64_t pc,
			    bool is_return_address)
{
	const struct inferred_function *function =
		function_map_find(functions, draft->place.address);
	bool may_keep_frame_pointer = !function || function->may_keep_frame_pointer;

	if (function)
		draft->place.function_start = function->start;
	if (infer_rules(functions, function, pc, is_return_address, draft->arena, &draft->row))
		draft->kind = UNWIND_INFERRED;
	else if (inherits_frame_pointer(functions, pc, is_return_address))
		set_linked_frame(draft);
	else if (!may_keep_frame_pointer && decoder_knows_moves(draft->abi))
		draft->kind = UNWIND_UNKNOWN;
	else
		guess_from_shape(draft, elf_file_code_at(functions->file, pc), is_return_address,
				 may_keep_frame_pointer);
}

/* makecontext() plants a function's start as the return address of a new stack's first frame. */
static bool is_planted(struct unwind_tables *tables, uint64_t pc)
{
	struct cfi_function function;
	uint64_t target;

	return cfi_table_find(&tables->cfi, pc, &function) && function.start == pc &&
	       !code_follows_call(elf_file_code_at(tables->file, pc), &target);
}

/* The entry code ends with its first call, except in the loader, which then goes on to a second. */
static bool is_entry_code(struct unwind_tables *tables, uint64_t address)
{
	const struct elf_file *file = tables->file;
	uint64_t entry = file->header.e_entry;
	bool is_loader = file->header.e_type == ET_DYN && elf_file_section(file, ".gnu.version_d");
	struct cfi_function function;
	uint64_t target;

	if (!entry || address - entry >= ENTRY_CODE_SIZE ||
	    cfi_table_find(&tables->cfi, entry, &function))
		return false;
	for (uint64_t end = entry + 1; !is_loader && end <= address; end++) {
		if (code_follows_call(elf_file_code_at(file, end), &target))
			return false;
	}
	return true;
}

static void guess(struct draft *draft, struct unwind_tables *tables, uint64_t pc,
		  bool is_return_address)
{
	const struct elf_file *file = tables->file;
	enum code_shape shape = code_shape_at(elf_file_code_at(file, pc));

	if (shape == SHAPE_SIGRETURN && draft->abi->word_size == sizeof(uint64_t)) {
		draft->place = (struct unwind_rule_place){ pc, pc };
		set_signal_frame(draft);
	} else if (is_entry_code(tables, draft->place.address)) {
		draft->place.function_start = file->header.e_entry;
		draft->kind = UNWIND_OUTERMOST;
	} else if (shape == SHAPE_AFTER_CLONE && !is_return_address) {
		draft->kind = UNWIND_AFTER_CLONE;
	} else if (is_stub_section(elf_file_section_at(file, draft->place.address))) {
		guess_from_shape(draft, elf_file_code_at(file, pc), is_return_address, true);
		if (draft->kind == UNWIND_BARE_LEAF)
			draft->kind = UNWIND_STUB;
	} else {
		draft_from_code(draft, &tables->functions, pc, is_return_address);
	}
}

/*
 * The code is read only where the tables fail: touching it all would double Sonde's resident
 * memory.
 */
static void fill_draft(struct draft *draft, struct unwind_tables *tables, uint64_t pc,
		       bool is_return_address)
{
	const struct elf_file *file = tables->file;

	/* A runtime's table does not mark the runtime's own sigreturn as a signal frame. */
	if (tables->runtime_table.reader &&
	    code_shape_at(elf_file_code_at(file, pc)) == SHAPE_SIGRETURN) {
		guess(draft, tables, pc, is_return_address);
		return;
	}
	if (draft_from_runtime(draft, &tables->runtime_table))
		return;
	if (is_return_address && is_planted(tables, pc) &&
	    code_shape_at(elf_file_code_at(file, pc)) != SHAPE_SIGRETURN) {
		draft->place = (struct unwind_rule_place){ pc, pc };
		draft->kind = UNWIND_PLANTED;
	} else if (!draft_from_cfi(draft, &tables->cfi)) {
		guess(draft, tables, pc, is_return_address);
	} else if (draft->interrupts_caller) {
		/* A trampoline is returned to at its first byte, which is where its symbol is. */
		draft->place = (struct unwind_rule_place){ pc, pc };
	}
}

struct unwind_rule *unwind_rule_build(struct unwind_tables *tables, uint64_t pc,
				      bool is_return_address, struct arena *arena,
				      struct unwind_rule_place *place)
{
	struct draft draft = { .abi = tables->file->abi,
			       .arena = arena,
			       .place = { pc - is_return_address, pc - is_return_address } };
	struct cfi_rule rules[REGISTER_COUNT];
	uint8_t count = 0;

	fill_draft(&draft, tables, pc, is_return_address);
	for (size_t i = 0; i < REGISTER_COUNT; i++) {
		if (draft.row.registers[i].kind != CFI_UNCHANGED &&
		    (draft.row.registers[i].kind != CFI_UNDEFINED || draft.kind == UNWIND_INFERRED))
			rules[count++] = draft.row.registers[i];
	}
	struct unwind_rule *rule = arena_allocate(arena, sizeof(*rule) + count * sizeof(*rules));

	*rule = (struct unwind_rule){ .kind = draft.kind,
				      .interrupts_caller = draft.interrupts_caller,
				      .is_placeholder = draft.is_placeholder,
				      .breaks_callchain = draft.breaks_callchain,
				      .runtime = (uint8_t)tables->runtime_table.runtime,
				      .rule_count = count,
				      .cfa = draft.row.cfa };
	memcpy(rule->rules, rules, count * sizeof(*rules));
	*place = draft.place;
	return rule;
}
