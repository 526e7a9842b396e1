/*
 * libdw keeps every row of a line program, with all its columns, until the Dwarf is closed. That is
 * most of the memory that symbolizing a program with debug information takes. So a temporary Dwarf
 * runs the program, and only the rows at which the file or the line changes are copied.
 */
#include "symbols/dwarf/line_table.h"

#include <dwarf.h>
#include <string.h>

#include "base/cursor.h"

#define NO_FILE UINT32_MAX
/* From this DWARF version on, a line program can be read without its unit. */
#define SELF_CONTAINED_VERSION 5

static struct line_row read_row(Dwarf_Line *line)
{
	struct line_row row = { .file = NO_FILE };
	bool ends_sequence = true;
	Dwarf_Files *files;
	size_t file;
	int number;

	dwarf_lineaddr(line, &row.address);
	dwarf_lineendsequence(line, &ends_sequence);
	if (ends_sequence || dwarf_lineno(line, &number))
		return row;
	row.line = (uint32_t)number;
	if (!dwarf_line_file(line, &files, &file))
		row.file = (uint32_t)file;
	return row;
}

/* libdw has sorted the rows. Of several at one address, the last holds. */
static void copy_rows(struct line_table *table, Dwarf_Lines *lines, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct line_row row = read_row(dwarf_onesrcline(lines, i));

		if (table->rows.count && vector_last(&table->rows).address == row.address)
			table->rows.count--;
		if (!table->rows.count || vector_last(&table->rows).line != row.line ||
		    vector_last(&table->rows).file != row.file)
			vector_push(&table->rows, row);
	}
}

static void copy_files(struct line_table *table, Dwarf_Files *files, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const char *path = dwarf_filesrc(files, i, NULL, NULL);

		vector_push(&table->files,
			    path ? arena_copy_text(&table->paths, path, strlen(path)) : NULL);
	}
}

static bool copy_program(struct line_table *table, Dwarf *dwarf, Dwarf_Off offset)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Files *files;
	Dwarf_Lines *lines;
	size_t file_count;
	size_t line_count;

	if (dwarf_next_lines(dwarf, offset, &offset, &unit, &files, &file_count, &lines,
			     &line_count))
		return false;
	copy_files(table, files, file_count);
	copy_rows(table, lines, line_count);
	return true;
}

/* A temporary Dwarf would have to search all units for the one that owns an older program. */
static bool copy_through_unit(struct line_table *table, Dwarf_Die *unit)
{
	Dwarf_Files *files;
	Dwarf_Lines *lines;
	size_t count;

	if (!dwarf_getsrcfiles(unit, &files, &count))
		copy_files(table, files, count);
	if (dwarf_getsrclines(unit, &lines, &count))
		return false;
	copy_rows(table, lines, count);
	return true;
}

bool line_table_init(struct line_table *table, Dwarf_Die *unit)
{
	Dwarf *dwarf = dwarf_cu_getdwarf(unit->cu);
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	Dwarf_Half version;
	uint8_t type;

	*table = (struct line_table){ 0 };
	if (!dwarf_attr(unit, DW_AT_stmt_list, &attribute))
		return true;
	if (dwarf_formudata(&attribute, &offset) ||
	    dwarf_cu_info(unit->cu, &version, &type, NULL, NULL, NULL, NULL, NULL))
		return false;
	/* libdw takes an older skeleton with children for a split unit, which has no lines. */
	if (version < SELF_CONTAINED_VERSION)
		return type == DW_UT_split_compile ? copy_program(table, dwarf, offset)
						   : copy_through_unit(table, unit);
	Dwarf *temporary = dwarf_begin_elf(dwarf_getelf(dwarf), DWARF_C_READ, NULL);
	bool is_sound = copy_program(table, temporary, offset);

	dwarf_end(temporary);
	return is_sound;
}

void line_table_deinit(struct line_table *table)
{
	vector_deinit(&table->rows);
	vector_deinit(&table->files);
	arena_deinit(&table->paths);
}

const char *line_table_file(const struct line_table *table, uint64_t index)
{
	return vector_at_or_zero(&table->files, index);
}

struct symbolized_frame line_table_find(const struct line_table *table, uint64_t address)
{
	const struct line_row *row = vector_floor(&table->rows, address);

	if (!row)
		return (struct symbolized_frame){ 0 };
	return (struct symbolized_frame){ .file = line_table_file(table, row->file),
					  .line = row->line };
}

/* libdw skips the checksums. 128 bits match nothing by chance, so the header is only searched. */
bool line_program_lists_md5(struct span section, Dwarf_Die *unit, const uint8_t md5[MD5_SIZE])
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset))
		return false;
	struct cursor program = cursor_at(section, offset);
	bool is_64_bit = cursor_u32(&program) == DWARF3_LENGTH_64_BIT;

	cursor_bytes(&program, is_64_bit ? sizeof(uint64_t) : 0);
	if (cursor_u16(&program) < SELF_CONTAINED_VERSION)
		return false;
	cursor_u16(&program); /* the sizes of an address and of a segment selector */
	struct cursor header =
		cursor_slice(&program, is_64_bit ? cursor_u64(&program) : cursor_u32(&program));

	return header.left && memmem(header.next, header.left, md5, MD5_SIZE);
}
