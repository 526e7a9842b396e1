#include "runtimes/go/pclntab.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define WORD sizeof(uint64_t)

#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_STACK_POINTER 2
#define VALUES_INLINE_INDEX 2
#define DATA_INLINE_TREE 3
#define INLINE_DEPTH_LIMIT 256

/* Word positions in the runtime's moduledata, which starts with the table's address. */
#define MODULE_NAMES 1
#define MODULE_TEXT 22
#define MODULE_FUNCTION_DATA_1_18 38
#define MODULE_FUNCTION_DATA_1_20 40
#define MODULE_WORDS 48

static enum go_layout layout_of(struct span bytes)
{
	struct cursor header = cursor_at(bytes, 0);
	uint32_t magic = cursor_u32(&header);
	uint16_t padding = cursor_u16(&header);
	uint8_t instruction_size = cursor_u8(&header);

	if (padding || instruction_size != 1 || cursor_u8(&header) != WORD)
		return GO_ABSENT;
	if (magic == MAGIC_1_16)
		return GO_1_16;
	if (magic == MAGIC_1_18)
		return GO_1_18;
	return magic == MAGIC_1_20 ? GO_1_20 : GO_ABSENT;
}

/* An external linker merges the table into other read-only data. */
static uint64_t find_table(const struct elf_file *file)
{
	static const char *const homes[] = { ".gopclntab", ".data.rel.ro.gopclntab",
					     ".data.rel.ro" };

	if (!elf_file_section(file, ".go.buildinfo") && !elf_file_section(file, homes[0]))
		return 0;
	for (size_t i = 0; i < COUNT_OF(homes); i++) {
		const struct elf_section *section = elf_file_section(file, homes[i]);
		struct span bytes = elf_section_bytes(section);

		for (size_t offset = 0; offset + WORD < bytes.size; offset += WORD) {
			if (layout_of((struct span){ bytes.data + offset, WORD }) != GO_ABSENT)
				return section->header.sh_addr + offset;
		}
	}
	return 0;
}

static uint64_t word_at(struct span bytes, uint64_t index)
{
	struct cursor cursor = cursor_at(bytes, index * WORD);

	return cursor_u64(&cursor);
}

static uint32_t u32_at(struct span bytes, uint64_t offset)
{
	struct cursor cursor = cursor_at(bytes, offset);

	return cursor_u32(&cursor);
}

static const char *string_at(struct span bytes, uint64_t offset)
{
	struct cursor cursor = cursor_at(bytes, offset);

	return cursor_string(&cursor);
}

static void read_module_data(struct pclntab *table, uint64_t names_address)
{
	static const char *const homes[] = { ".go.module", ".noptrdata" };

	for (size_t i = 0; i < COUNT_OF(homes); i++) {
		struct span data = elf_section_bytes(elf_file_section(table->file, homes[i]));

		for (uint64_t at = 0; at + MODULE_WORDS <= data.size / WORD; at++) {
			if (word_at(data, at) != table->address ||
			    word_at(data, at + MODULE_NAMES) != names_address)
				continue;
			table->text_start = word_at(data, at + MODULE_TEXT);
			table->function_data = word_at(
				data, at + (table->layout == GO_1_18 ? MODULE_FUNCTION_DATA_1_18
								     : MODULE_FUNCTION_DATA_1_20));
			return;
		}
	}
}

void pclntab_init(struct pclntab *table, const struct elf_file *file)
{
	*table = (struct pclntab){ .file = file, .address = find_table(file) };
	if (!table->address)
		return;
	struct span bytes = elf_file_bytes_at(file, table->address);
	struct cursor header = cursor_at(bytes, WORD);
	struct span *parts[] = { &table->names, &table->unit_files, &table->file_names,
				 &table->values, &table->functions };

	table->layout = layout_of(bytes);
	table->function_count = cursor_u64(&header);
	cursor_u64(&header); /* the number of files */
	if (table->layout >= GO_1_18)
		table->text_start = cursor_u64(&header);
	uint64_t names_address =
		table->address + word_at((struct span){ header.next, header.left }, 0);

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		*parts[i] = elf_file_bytes_at(file, table->address + cursor_u64(&header));
	if (table->function_count > table->functions.size / WORD)
		table->layout = GO_ABSENT;
	if (table->layout >= GO_1_18)
		read_module_data(table, names_address);
	const struct elf_section *text = elf_file_section(file, ".text");

	if (table->layout >= GO_1_18 && !table->text_start && text)
		table->text_start = text->header.sh_addr;
}

/* Field 0 of a functab row is a function's start, field 1 the offset of its _func. */
static uint64_t row_field(const struct pclntab *table, uint64_t row, unsigned field)
{
	if (table->layout == GO_1_16)
		return word_at(table->functions, row * 2 + field);
	return (field ? 0 : table->text_start) +
	       u32_at(table->functions, (row * 2 + field) * sizeof(uint32_t));
}

static bool read_function(const struct pclntab *table, uint64_t row, struct go_function *function)
{
	struct cursor cursor = cursor_at(table->functions, row_field(table, row, 1));

	cursor_bytes(&cursor, table->layout == GO_1_16 ? WORD : sizeof(uint32_t));
	*function = (struct go_function){ .start = row_field(table, row, 0),
					  .name = string_at(table->names, cursor_u32(&cursor)) };
	cursor_bytes(&cursor, 2 * sizeof(uint32_t)); /* argument size and deferred return */
	function->size = row_field(table, row + 1, 0) - function->start;
	function->frame_sizes = cursor_u32(&cursor);
	function->files = cursor_u32(&cursor);
	function->lines = cursor_u32(&cursor);
	uint32_t value_count = cursor_u32(&cursor);

	function->unit = cursor_u32(&cursor);
	if (table->layout == GO_1_20)
		cursor_u32(&cursor); /* its first line */
	cursor_u8(&cursor);	     /* an id, which differs between releases */
	uint8_t flags = cursor_u8(&cursor);
	uint8_t data_count = (uint8_t)(cursor_u16(&cursor) >> 8);
	struct span tables = { cursor.next, cursor.left };

	function->is_outermost = flags & FLAG_TOP_FRAME;
	function->switches_stacks = flags & FLAG_WRITES_STACK_POINTER;
	if (table->function_data && value_count > VALUES_INLINE_INDEX &&
	    data_count > DATA_INLINE_TREE) {
		uint32_t tree = u32_at(tables, ((uint64_t)value_count + DATA_INLINE_TREE) *
						       sizeof(uint32_t));

		function->inline_indexes =
			tree == UINT32_MAX ? 0
					   : u32_at(tables, VALUES_INLINE_INDEX * sizeof(uint32_t));
		function->inline_tree = table->function_data + tree;
	}
	return !cursor.failed;
}

bool pclntab_find(const struct pclntab *table, uint64_t address, struct go_function *function)
{
	uint64_t low = 0;
	uint64_t high = table->function_count;

	/* One more row holds the end of the last function. */
	if (table->layout == GO_ABSENT || address >= row_field(table, high, 0))
		return false;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (row_field(table, middle, 0) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && read_function(table, low - 1, function);
}

/*
 * A pcvalue table is pairs of a delta to the value and the length of code that the value holds for.
 */
static int64_t value_at(const struct pclntab *table, const struct go_function *function,
			uint32_t list, uint64_t address)
{
	struct cursor cursor = cursor_at(table->values, list);
	uint64_t end = function->start;
	int64_t value = -1;

	while (list && cursor.left) {
		uint32_t zigzag = (uint32_t)cursor_uleb(&cursor);

		if (!zigzag && end != function->start)
			break;
		value += zigzag & 1 ? -(int64_t)(zigzag >> 1) - 1 : (int64_t)(zigzag >> 1);
		end += cursor_uleb(&cursor);
		if (address < end)
			return value;
	}
	return -1;
}

int64_t go_frame_size(const struct pclntab *table, const struct go_function *function,
		      uint64_t address)
{
	return value_at(table, function, function->frame_sizes, address);
}

static struct symbolized_frame name_at(const struct pclntab *table,
				       const struct go_function *function, const char *name,
				       uint64_t address)
{
	int64_t file = value_at(table, function, function->files, address);
	int64_t line = value_at(table, function, function->lines, address);

	if (file < 0 || line < 0)
		return (struct symbolized_frame){ .function = name };
	uint32_t offset =
		u32_at(table->unit_files, (function->unit + (uint64_t)file) * sizeof(uint32_t));

	return (struct symbolized_frame){ name, string_at(table->file_names, offset),
					  .line = (uint32_t)line };
}

void go_symbolize(const struct pclntab *table, const struct go_function *function, uint64_t address,
		  symbolized_frames *names)
{
	const uint64_t row_size = table->layout == GO_1_20 ? 16 : 20;
	const uint64_t name_field = table->layout == GO_1_20 ? 4 : 12;
	struct span tree = elf_file_bytes_at(table->file, function->inline_tree);

	for (int depth = 0; depth < INLINE_DEPTH_LIMIT; depth++) {
		int64_t row = value_at(table, function, function->inline_indexes, address);
		uint64_t offset = (uint64_t)row * row_size + name_field;

		if (row < 0 || offset >= tree.size)
			break;
		vector_push(names, name_at(table, function,
					   string_at(table->names, u32_at(tree, offset)), address));
		/* The next field is parentPc: an address in the caller that has the call's line. */
		address = function->start + u32_at(tree, offset + sizeof(uint32_t));
	}
	vector_push(names, name_at(table, function, function->name, address));
}
