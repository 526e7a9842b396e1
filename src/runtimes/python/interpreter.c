#include "runtimes/python/interpreter.h"

#include "symbols/elf/symbol_table.h"

#define FIRST_VERSION 8

static bool defines(const struct elf_file *file, const char *name)
{
	return symbol_defined(file, name).address;
}

static uint64_t word_in(const struct elf_file *file, uint64_t address)
{
	struct cursor bytes = cursor_at(elf_file_bytes_at(file, address), 0);

	return cursor_u64(&bytes);
}

/* Before 3.11 no symbol holds the version, but each added functions. 0 is older than any known. */
static unsigned minor_version_of(const struct elf_file *file)
{
	static const char *const additions[] = { "PyConfig_Clear", "PyFrame_GetCode", "Py_NewRef" };
	uint64_t stated = symbol_defined(file, "Py_Version").address;
	unsigned version = 0;

	if (stated)
		return word_in(file, stated) >> 24 == 3 ? (uint8_t)(word_in(file, stated) >> 16)
							: 0;
	for (unsigned i = 0; i < COUNT_OF(additions); i++)
		version = defines(file, additions[i]) ? FIRST_VERSION + i : version;
	return version;
}

/* A function begins with only its return address on the stack. A .cold part begins with more. */
static bool find_part(struct cfi_table *table, uint64_t address, struct cfi_function *function)
{
	struct cfi_row row;

	return cfi_table_find(table, address, function) && cfi_row_at(function, address, &row) &&
	       row.cfa.offset > (int64_t)sizeof(uint64_t);
}

/* Compilers split off the loop's cold paths, and in a stripped file only its jumps tell where. */
static void find_parts(struct python_interpreter *interpreter, struct binary *binary)
{
	uint64_t start = interpreter->loop[0].start;
	struct code_point point = elf_file_code_at(binary->file, start);
	struct cfi_function part;
	size_t count = 1;

	for (; point.address - start < interpreter->loop[0].size &&
	       point.offset < point.code.size && count < PYTHON_LOOP_PARTS;
	     point.address++, point.offset++) {
		uint64_t target = code_far_branch(point);

		if (target && !python_interpreter_is_in_loop(interpreter, target) &&
		    find_part(&binary->tables.cfi, target, &part)) {
			interpreter->loop[count].start = part.start;
			interpreter->loop[count++].size = part.size;
		}
	}
}

static void adopt_published(const struct python_interpreter *interpreter,
			    const struct elf_file *file, uint16_t place, __u16 *offset)
{
	if (place)
		*offset = (__u16)word_in(file, interpreter->runtime + place);
}

struct error *python_interpreter_init(struct python_interpreter *interpreter, struct binary *binary)
{
	const struct elf_file *file = binary->file;
	const struct python_layout *layout = python_layouts;
	struct symbol loop = symbol_defined(file, "_PyEval_EvalFrameDefault");
	unsigned version = minor_version_of(file);

	while (layout->minor_version && layout->minor_version != version)
		layout++;
	if (!version)
		return error_create("a Python older than 3.8");
	if (defines(file, "_Py_DecRefShared"))
		return error_create("a free-threaded Python 3.%u", version);
	if (file->abi->word_size != sizeof(uint64_t))
		return error_create("a 32-bit Python");
	*interpreter = (struct python_interpreter){ *layout,
						    symbol_defined(file, "_PyRuntime").address,
						    symbol_defined(file, "PyCode_Type").address,
						    { { loop.address, loop.size } } };
	if (!layout->minor_version || !interpreter->runtime || !interpreter->code_type)
		return error_create("Python 3.%u", version);
	struct python_chain *chain = &interpreter->layout.chain;

	adopt_published(interpreter, file, layout->published_first_interpreter,
			&chain->first_interpreter);
	adopt_published(interpreter, file, layout->published_next_interpreter,
			&chain->next_interpreter);
	adopt_published(interpreter, file, layout->published_first_thread, &chain->first_thread);
	find_parts(interpreter, binary);
	return NULL;
}

bool python_interpreter_is_in_loop(const struct python_interpreter *interpreter, uint64_t address)
{
	for (size_t i = 0; i < PYTHON_LOOP_PARTS; i++) {
		if (address - interpreter->loop[i].start < interpreter->loop[i].size)
			return true;
	}
	return false;
}
