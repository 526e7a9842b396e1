/* The Go runtime. Its frames are native, and pclntab, its function table, describes them. */
#include "runtimes/go/pclntab.h"
#include "runtimes/go/registers_x86_64.h"
#include "runtimes/go/roles.h"
#include "runtimes/go/unwind.h"
#include "unwind/runtime.h"

static void *create_table(const struct elf_file *file)
{
	struct pclntab *table = NEW(struct pclntab);

	pclntab_init(table, file);
	if (table->layout == GO_ABSENT)
		free(TAKE(table));
	return table;
}

static bool symbolize(const void *table, uint64_t address, uint64_t *function_start,
		      symbolized_frames *names)
{
	struct go_function function;

	if (!pclntab_find(table, address, &function) || !*function.name)
		return false;
	*function_start = function.start;
	go_symbolize(table, &function, address, names);
	return true;
}

static uint64_t function_size(const void *table, uint64_t start)
{
	struct go_function function;

	return pclntab_find(table, start, &function) ? function.size : 0;
}

/* runtime.g starts with the bounds of the goroutine's stack. */
static const struct convention *find_convention(const struct elf_file *file)
{
	static const uint8_t registers[] = { GO_ARGUMENT_REGISTERS(REGISTER_OFFSET) };
	static const struct convention convention = {
		registers, COUNT_OF(registers),
		.stacks = { .can_move = true,
			    .bounds_register = REGISTER_OFFSET(GOROUTINE_REGISTER) }
	};

	return elf_file_section(file, ".gopclntab") || elf_file_section(file, ".go.buildinfo")
		       ? &convention
		       : NULL;
}

const struct runtime_kind go_runtime = {
	.language = { .name = "go", .refine_role = go_refine_role },
	.function_table = { create_table, free, symbolize, function_size },
	.describe_frame = go_describe_frame,
	.leave_frame = go_leave_frame,
	.find_convention = find_convention,
};
