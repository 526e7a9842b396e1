/*
 * Checks inferred unwind rules against what a program then does. It single-steps the program's
 * first thread. At each instruction that no table covers, it notes the caller's registers as the
 * rules give them, and compares them with the real ones once the function has returned.
 *
 * usage: stepper all|bursts COMMAND...
 * It prints a line for each file: the distinct addresses, how many of them had no rule, and how
 * many had a wrong one; then the same for steps.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/x86_64/kernel_layout.h"
#include "base/file.h"
#include "base/hash.h"
#include "linux/procfs.h"
#include "unwind/dwarf_expression.h"
#include "unwind/unwind_rule.h"

#define BURST_STEPS 50
#define MOST_BURST_STEPS 5000
#define MOST_PAUSE_MICROSECONDS 400

struct stack_counts {
	size_t tried;
	size_t declined;
	size_t wrong;
};

struct mapped_code {
	uint64_t start;
	uint64_t end;
	uint64_t shift;
	char *path;
	struct elf_file *file;
	struct unwind_tables tables;
	struct stack_counts addresses;
	struct stack_counts steps;
	size_t lost; /* steps whose rules gave up a register */
};

struct place {
	struct mapped_code *code;
	uint64_t address;
	const struct unwind_rule *rule; /* NULL if the tables cover it */
	bool was_tried;
	bool was_wrong;
};

struct prediction {
	struct place *place;
	int depth;
	struct registers caller;
	unsigned known; /* the registers that it speaks of */
};

static pid_t child;
static VECTOR(struct mapped_code *) mappings;
static VECTOR(struct prediction) predictions;
static struct map places;
static struct arena arena;
static struct remote_page_cache page_cache;
static struct remote_memory memory = { .cache = &page_cache };

static void load_if_wanted(void *context, const struct mapped_range *range)
{
	struct mapped_code *code = context;
	uint64_t shift = 0;

	if (code->path || code->start - range->start >= range->size)
		return;
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, range->path, FOLLOW_LINKS);

	*code = (struct mapped_code){ range->start, range->start + range->size,
				      .path = string_copy(range->path),
				      .file = elf_file_create(fd) };
	if (!code->file)
		return;
	elf_file_code_bias(code->file, range->offset, range->size, &shift);
	code->shift = shift + range->offset - range->start;
	unwind_tables_init(&code->tables, code->file, code->path,
			   (struct debug_search){ .root = OWN_ROOT });
}

static struct mapped_code *code_at(uint64_t pc)
{
	vector_each(known, &mappings) {
		if (pc >= (*known)->start && pc < (*known)->end)
			return *known;
	}
	struct mapped_code *code = NEW(struct mapped_code);

	code->start = pc;
	procfs_each_mapping(child, load_if_wanted, code);
	vector_push(&mappings, code);
	return code;
}

static struct place *place_at(uint64_t pc, bool is_return_address)
{
	struct place *place = map_get(&places, pc << 1 | is_return_address);
	struct unwind_rule_place ignored;

	if (place)
		return place;
	struct mapped_code *code = code_at(pc);

	place = arena_allocate(&arena, sizeof(*place));
	*place = (struct place){ code, .address = pc + code->shift };
	if (code->file)
		place->rule = unwind_rule_build(&code->tables, place->address, is_return_address,
						&arena, &ignored);
	if (place->rule && place->rule->kind != UNWIND_INFERRED &&
	    place->rule->kind != UNWIND_UNKNOWN && place->rule->kind != UNWIND_BARE_LEAF &&
	    place->rule->kind != UNWIND_FRAME_POINTER)
		place->rule = NULL;
	map_put(&places, pc << 1 | is_return_address, place);
	return place;
}

static uint64_t evaluate(const struct cfi_rule *cfi, const struct registers *registers,
			 uint64_t cfa)
{
	struct stack_copy stack = { .memory = &memory };
	uint64_t value = 0;

	if (cfi->kind == CFI_IS_REGISTER)
		return registers->values[cfi->source] + (uint64_t)cfi->offset;
	if (cfi->kind == CFI_AT_OFFSET)
		stack_copy_read(&stack, cfa + (uint64_t)cfi->offset, sizeof(value), &value);
	else
		dwarf_expression_evaluate(cursor_over(cfi->expression, cfi->expression_size),
					  registers, &stack, NULL, &value);
	return value;
}

static void count(struct place *place, bool is_declined, bool is_wrong)
{
	struct mapped_code *code = place->code;

	code->steps.tried++;
	code->steps.declined += is_declined;
	code->steps.wrong += is_wrong;
	code->addresses.tried += !place->was_tried;
	code->addresses.declined += !place->was_tried && is_declined;
	code->addresses.wrong += !place->was_wrong && is_wrong;
	if ((!place->was_wrong && is_wrong) || (!place->was_tried && is_declined))
		fprintf(stderr, "%s %#lx: %s\n", code->path, place->address,
			is_wrong ? "wrong" : "no rule");
	place->was_tried = true;
	place->was_wrong |= is_wrong;
}

static void predict(struct place *place, const struct registers *registers, int depth)
{
	const unsigned callee_saved_sp_and_pc = 0x1f0c8;
	const struct unwind_rule *rule = place->rule;

	if (rule && rule->kind != UNWIND_INFERRED)
		count(place, true, false);
	if (!rule || rule->kind != UNWIND_INFERRED)
		return;
	struct prediction prediction = { place, depth, *registers, callee_saved_sp_and_pc };

	remote_memory_open(&memory, child);
	uint64_t cfa = evaluate(&rule->cfa, registers, 0);

	prediction.caller.values[registers->abi->stack_pointer] = cfa;
	for (const struct cfi_rule *cfi = rule->rules; cfi < rule->rules + rule->rule_count;
	     cfi++) {
		if (cfi->kind == CFI_UNDEFINED)
			prediction.known &= ~(1U << cfi->target);
		else
			prediction.caller.values[cfi->target] = evaluate(cfi, registers, cfa);
	}
	vector_push(&predictions, prediction);
}

/* A subroutine in assembly may leave anything in the registers, as its caller has saved them. */
static void check_predictions(const struct registers *registers, int depth)
{
	bool is_subroutine = place_at(registers_pc(registers), true)->rule;
	const struct abi *abi = registers->abi;

	for (; predictions.count && vector_last(&predictions).depth == depth; predictions.count--) {
		const struct prediction *prediction = &vector_last(&predictions);
		bool is_wrong = false;

		for (size_t i = 0; i < REGISTER_COUNT; i++) {
			if (is_subroutine && i != abi->stack_pointer && i != abi->program_counter)
				continue;
			is_wrong |= prediction->known >> i & 1 &&
				    prediction->caller.values[i] != registers->values[i];
		}
		prediction->place->code->lost +=
			!is_subroutine && __builtin_popcount(prediction->known) < 8;
		count(prediction->place, false, is_wrong);
	}
}

/* Returns false once the program has ended. */
static bool resume(enum __ptrace_request request, int *signal)
{
	int status;

	ptrace(request, child, NULL, (void *)(intptr_t)*signal);
	if (request == PTRACE_CONT) {
		static uint64_t counter;

		usleep((unsigned)(hash_mix(1, ++counter) % MOST_PAUSE_MICROSECONDS));
		tgkill(child, child, SIGSTOP);
	}
	if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
		return false;
	*signal = WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGSTOP ? 0 : WSTOPSIG(status);
	return true;
}

static bool step(size_t least, size_t most, int *signal)
{
	enum operation_kind last = OPERATION_OTHER;
	struct registers registers = { 0 };
	int depth = 0;

	predictions.count = 0;
	for (size_t i = 0; i < least || (predictions.count && i < most); i++) {
		uint64_t last_pc = i ? registers_pc(&registers) : 0;
		struct user_regs_struct saved;

		ptrace(PTRACE_GETREGS, child, NULL, &saved);
		registers_from_kernel(&registers, (const struct kernel_registers *)&saved);
		if (registers_pc(&registers) != last_pc) {
			struct place *place = place_at(registers_pc(&registers), false);

			if (last == OPERATION_RETURN) {
				check_predictions(&registers, depth--);
				predict(place_at(registers_pc(&registers), true), &registers,
					depth);
			}
			depth += last == OPERATION_CALL;
			predict(place, &registers, depth);
			last = place->code->file
				       ? decode_operation(registers.abi,
							  elf_file_code_at(place->code->file,
									   place->address))
						 .kind
				       : OPERATION_INVALID;
		}
		/* In the vDSO, calls cannot be counted. */
		if (last == OPERATION_INVALID)
			predictions.count = 0;
		if (!resume(PTRACE_SINGLESTEP, signal))
			return false;
	}
	return true;
}

int main(int argc, char **argv)
{
	int signal = 0;

	if (argc < 3)
		return 2;
	child = fork();
	if (!child) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(argv[2], argv + 2);
		_exit(1);
	}
	waitpid(child, NULL, 0);
	ptrace(PTRACE_SETOPTIONS, child, NULL, (void *)PTRACE_O_EXITKILL);
	if (!strcmp(argv[1], "all"))
		step(SIZE_MAX, SIZE_MAX, &signal);
	else
		while (resume(PTRACE_CONT, &signal) && step(BURST_STEPS, MOST_BURST_STEPS, &signal))
			;
	vector_each(entry, &mappings) {
		const struct mapped_code *code = *entry;

		if (code->steps.tried)
			printf("%s %zu %zu %zu %zu %zu %zu %zu\n", code->path,
			       code->addresses.tried, code->addresses.declined,
			       code->addresses.wrong, code->steps.tried, code->steps.declined,
			       code->steps.wrong, code->lost);
	}
	return 0;
}
