/* What Sonde works out from instructions, against Capstone and against a compiler's own tables. */
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>

#include "base/file.h"
#include "unit.h"
#include "unwind/inferred_rules.h"

#define MOST_SHOWN 100

/* A library, read once with its unwind tables and once as if it had none. */
struct subject {
	struct elf_file *file;
	struct cfi_table truth;
	struct cfi_table nothing;
	struct function_map map;
	uint64_t start;
	uint64_t end;
};

struct score {
	size_t tried;
	size_t answered;
	size_t wrong;
};

/* With a path as its argument, this program tries every function of that file. */
static const char *chosen_path;

static void subject_init(struct subject *subject)
{
	Dl_info libc;

	assert_true(dladdr(gnu_get_libc_version(), &libc));
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, chosen_path ? chosen_path : libc.dli_fname,
					      FOLLOW_LINKS);

	subject->file = elf_file_create(fd);
	assert_non_null(subject->file);
	cfi_table_init(&subject->truth, subject->file);
	subject->nothing =
		(struct cfi_table){ subject->file, subject->file, .eh_frame.is_indexed = true,
				    .debug_frame.is_indexed = true };
	function_map_init(&subject->map, &subject->nothing);
	const GElf_Shdr *text = &elf_file_section(subject->file, ".text")->header;

	subject->start = text->sh_addr;
	subject->end = text->sh_addr + text->sh_size;
}

static void subject_deinit(struct subject *subject)
{
	function_map_deinit(&subject->map);
	cfi_table_deinit(&subject->truth);
	elf_file_destroy(subject->file);
}

/* The first that starts at or after `address`. */
static bool next_function(struct subject *subject, uint64_t address, struct cfi_function *function)
{
	for (; address < subject->end; address++) {
		if (cfi_table_find(&subject->truth, address, function) &&
		    function->start == address)
			return true;
	}
	return false;
}

#define each_function(function, subject)                                                           \
	for (struct cfi_function function = { .start = (subject)->start }; /* NOLINT */            \
	     next_function(subject, (function).start + (function).size, &(function));)

/* Those that the instruction names as written, by their DWARF numbers. */
static unsigned written_by(const cs_insn *instruction)
{
	static const x86_reg registers[][GENERAL_REGISTER_COUNT] = {
		{ X86_REG_RAX, X86_REG_RDX, X86_REG_RCX, X86_REG_RBX, X86_REG_RSI, X86_REG_RDI,
		  X86_REG_RBP, X86_REG_RSP, X86_REG_R8, X86_REG_R9, X86_REG_R10, X86_REG_R11,
		  X86_REG_R12, X86_REG_R13, X86_REG_R14, X86_REG_R15 },
		{ X86_REG_EAX, X86_REG_EDX, X86_REG_ECX, X86_REG_EBX, X86_REG_ESI, X86_REG_EDI,
		  X86_REG_EBP, X86_REG_ESP, X86_REG_R8D, X86_REG_R9D, X86_REG_R10D, X86_REG_R11D,
		  X86_REG_R12D, X86_REG_R13D, X86_REG_R14D, X86_REG_R15D },
		{ X86_REG_AL, X86_REG_DL, X86_REG_CL, X86_REG_BL, X86_REG_SIL, X86_REG_DIL,
		  X86_REG_BPL, X86_REG_SPL, X86_REG_R8B, X86_REG_R9B, X86_REG_R10B, X86_REG_R11B,
		  X86_REG_R12B, X86_REG_R13B, X86_REG_R14B, X86_REG_R15B },
	};
	const cs_x86 *details = &instruction->detail->x86;
	unsigned written = 0;

	/* Capstone 4 says that `test` writes its operand. */
	for (size_t i = 0; i < details->op_count && instruction->id != X86_INS_TEST; i++) {
		const cs_x86_op *operand = &details->operands[i];

		for (size_t n = 0; n < COUNT_OF(registers) * GENERAL_REGISTER_COUNT; n++) {
			if (operand->type == X86_OP_REG && operand->access & CS_AC_WRITE &&
			    operand->reg == registers[n / GENERAL_REGISTER_COUNT]
						     [n % GENERAL_REGISTER_COUNT])
				written |= 1U << n % GENERAL_REGISTER_COUNT;
		}
	}
	return written;
}

static bool agrees_with_capstone(const struct abi *abi, const struct operation *operation,
				 const cs_insn *instruction)
{
	uint8_t kind = operation->kind;
	bool has_destination = kind == OPERATION_SET || kind == OPERATION_COPY ||
			       kind == OPERATION_LOAD || kind == OPERATION_POP;
	unsigned written = has_destination && operation->destination != NO_REGISTER
				   ? 1U << operation->destination
				   : operation->clobbered;

	return operation->size == instruction->size &&
	       (!decoder_knows_moves(abi) || kind == OPERATION_PADDING ||
		!(written_by(instruction) & ~written));
}

TEST(the_decoder_agrees_with_capstone)
{
	CLEANUP(subject_deinit) struct subject subject;
	struct score score = { 0 };
	csh engine;

	subject_init(&subject);
	assert_int_equal(cs_open(CS_ARCH_X86,
				 subject.file->abi->word_size == 8 ? CS_MODE_64 : CS_MODE_32,
				 &engine),
			 CS_ERR_OK);
	cs_option(engine, CS_OPT_DETAIL, CS_OPT_ON);
	cs_insn *instruction = cs_malloc(engine);

	for (uint64_t address = subject.start; address < subject.end;) {
		struct operation operation = decode_operation(
			subject.file->abi, elf_file_code_at(subject.file, address));
		struct span code = elf_file_bytes_at(subject.file, address);
		uint64_t next = address;

		if (cs_disasm_iter(engine, &code.data, &code.size, &next, instruction)) {
			score.tried++;
			if (!agrees_with_capstone(subject.file->abi, &operation, instruction) &&
			    score.wrong++ < MOST_SHOWN)
				print_message("%#lx: %s %s\n", address, instruction->mnemonic,
					      instruction->op_str);
		}
		address += operation.size;
	}
	cs_free(instruction, 1);
	cs_close(&engine);
	assert_true(score.tried > 10000);
	assert_int_equal(score.wrong, 0);
}

/*
 * Tables and instructions may tell the same in two ways: by the stack pointer or the frame pointer,
 * or by a register or its saved copy. Rules of the same form must be equal.
 */
static bool rows_agree(const struct cfi_row *inferred, const struct cfi_row *truth)
{
	const struct cfi_rule *cfa = &inferred->cfa;

	if (cfa->kind == CFI_IS_REGISTER && truth->cfa.kind == CFI_IS_REGISTER &&
	    cfa->source == truth->cfa.source && cfa->offset != truth->cfa.offset)
		return false;
	for (size_t i = 0; i < REGISTER_COUNT; i++) {
		if (inferred->registers[i].kind == CFI_AT_OFFSET &&
		    truth->registers[i].kind == CFI_AT_OFFSET &&
		    inferred->registers[i].offset != truth->registers[i].offset)
			return false;
	}
	return true;
}

static void try_address(struct subject *subject, const struct cfi_function *function, uint64_t pc,
			bool is_return_address, struct score *score)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	uint64_t address = pc - is_return_address;
	struct cfi_row inferred;
	struct cfi_row truth;

	assert_true(cfi_row_at(function, address, &truth));
	if (truth.registers[function->return_column].kind != CFI_AT_OFFSET)
		return;
	score->tried++;
	if (!infer_rules(&subject->map, function_map_find(&subject->map, address), pc,
			 is_return_address, &arena, &inferred))
		return;
	score->answered++;
	if (!rows_agree(&inferred, &truth) && score->wrong++ < MOST_SHOWN)
		print_message("%#lx in %#lx%s: CFA r%d%+ld, but r%d%+ld in the tables\n", pc,
			      function->start, is_return_address ? ", after a call" : "",
			      inferred.cfa.source, inferred.cfa.offset, truth.cfa.source,
			      truth.cfa.offset);
}

/* Some hand-written tables leave out their pushes, and setcontext's describe another stack. */
static bool has_plain_tables(const struct subject *subject, const struct cfi_function *function)
{
	const struct abi *abi = subject->file->abi;
	struct cfi_row before;
	struct cfi_row after;

	for (uint64_t pc = function->start; pc - function->start < function->size;) {
		struct operation operation =
			decode_operation(abi, elf_file_code_at(subject->file, pc));

		if (operation.kind == OPERATION_PUSH && cfi_row_at(function, pc, &before) &&
		    cfi_row_at(function, pc + operation.size, &after) &&
		    before.cfa.source != abi->frame_pointer &&
		    before.cfa.offset == after.cfa.offset &&
		    (before.cfa.source == abi->stack_pointer || !before.cfa.offset))
			return false;
		pc += operation.size;
	}
	return true;
}

TEST(inferred_rules_agree_with_the_tables)
{
	CLEANUP(subject_deinit) struct subject subject;
	struct score score = { 0 };

	subject_init(&subject);
	each_function(function, &subject)
	{
		if (!has_plain_tables(&subject, &function))
			continue;
		for (uint64_t pc = function.start; pc - function.start < function.size;) {
			struct operation operation = decode_operation(
				subject.file->abi, elf_file_code_at(subject.file, pc));
			bool is_tried = chosen_path || !random_below(16);

			/* The padding between blocks never runs, and its rules are those before it.
			 */
			if (is_tried && operation.kind != OPERATION_PADDING)
				try_address(&subject, &function, pc, false, &score);
			pc += operation.size;
			if (is_tried && operation.kind == OPERATION_CALL)
				try_address(&subject, &function, pc, true, &score);
		}
	}
	print_message("%zu addresses, %zu answered, %zu wrongly\n", score.tried, score.answered,
		      score.wrong);
	assert_true(score.tried > 10000 && percent(score.answered, score.tried) > 90);
	assert_int_equal(score.wrong, 0);
}

TEST(inferred_functions_agree_with_the_tables)
{
	CLEANUP(subject_deinit) struct subject subject;
	size_t count = 0;
	size_t joined = 0;
	size_t split = 0;

	subject_init(&subject);
	each_function(function, &subject)
	{
		const struct inferred_function *first =
			function_map_find(&subject.map, function.start);
		struct cfi_row row;

		/* A cold part begins within a frame, and is no function. */
		if (!cfi_row_at(&function, function.start, &row) ||
		    row.cfa.offset != subject.file->abi->word_size)
			continue;
		count++;
		if (first && first->start != function.start)
			joined++;
		else if (!first || first->size < function.size)
			split++;
	}
	print_message("%zu functions, %zu joined to another, %zu split\n", count, joined, split);
	assert_true(count > 1000 && percent(joined, count) < 1 && percent(split, count) < 3);
}

/* The CFA's distance from the stack pointer at `offset`; 0 if there is no rule, -1 for any other.
 */
static int cfa_offset(struct span code, size_t offset)
{
	const uint64_t address = 0x1000;
	CLEANUP(frame_analyzer_deinit)
	struct frame_analyzer analyzer = { .abi = abi_for_elf(EM_X86_64, true) };
	struct frame_rules rules;
	const struct symbolic_value *cfa = &rules.registers[analyzer.abi->stack_pointer];

	if (!frame_rules_find(&analyzer, (struct code_point){ code, offset, address + offset },
			      false, (struct entry_point){ address, true }, &rules))
		return 0;
	return cfa->base == analyzer.abi->stack_pointer && !cfa->loads ? cfa->offsets[0] : -1;
}

#define CODE(bytes) ((struct span){ (const uint8_t *)(bytes), sizeof(bytes) - 1 })

TEST(misleading_returns_give_no_false_rule)
{
	/* push %rbx; mov %rsp,(%rdi); mov (%rsi),%rsp; pop %rbx; ret */
	assert_int_equal(cfa_offset(CODE("\x53\x48\x89\x27\x48\x8b\x26\x5b\xc3"), 4), 16);
	/* push %rbx; mov %rdi,%rsp; pop %rbx; ret */
	assert_int_equal(cfa_offset(CODE("\x53\x48\x89\xfc\x5b\xc3"), 1), 16);
	/* push %rbx; push %rax; ret, which is a jump */
	assert_int_equal(cfa_offset(CODE("\x53\x50\xc3"), 1), 16);
	/* 1: push %rax; dec %edi; jnz 1b; pop %rax; ret */
	assert_int_equal(cfa_offset(CODE("\x50\xff\xcf\x75\xfb\x58\xc3"), 1), 0);
	/* push %rax; call *abort@GOTPCREL(%rip); and the next function's ret */
	assert_int_equal(cfa_offset(CODE("\x50\xff\x15\x00\x10\x00\x00\xc3"), 1), 16);
	/* push %rax; call 1f; ret; 1: push %rax; call *%rdi; ret, where neither call returns */
	assert_int_equal(cfa_offset(CODE("\x50\xe8\x01\x00\x00\x00\xc3\x50\xff\xd7\xc3"), 1), 16);
	/* push %rbx; jmp *next(%rip), which stays in the frame */
	assert_int_equal(cfa_offset(CODE("\x53\xff\x25\x00\x10\x00\x00"), 1), 16);
	/* push %rax; mov $60,%eax; syscall; and the next function's ret */
	assert_int_equal(cfa_offset(CODE("\x50\xb8\x3c\x00\x00\x00\x0f\x05\xc3"), 1), 16);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_decoder_agrees_with_capstone),
		cmocka_unit_test(inferred_rules_agree_with_the_tables),
		cmocka_unit_test(inferred_functions_agree_with_the_tables),
		cmocka_unit_test(misleading_returns_give_no_false_rule),
	};

	chosen_path = argc > 1 ? argv[1] : NULL;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
