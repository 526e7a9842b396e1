#include "runtimes/python/lines.h"

#define INSTRUCTION_SIZE 2
#define NO_LINE_STEP (-128)

/* What the first byte of an entry says, from 3.11 on. Lower kinds stay on the same line. */
enum entry_kind {
	ENTRY_SAME_LINE = 10, /* and the next two go one and two lines down */
	ENTRY_NO_COLUMNS = 13,
	ENTRY_LONG = 14,
	ENTRY_NO_LINE = 15,
};

#define ENTRY_START 0x80
#define COLUMN_BITS 20
#define DIGIT_BITS 6
#define MORE_DIGITS (1 << DIGIT_BITS)

/*
 * co_lnotab, before 3.10: pairs of deltas, to the next line's first instruction and to that line.
 */
static uint32_t line_by_starts(struct cursor table, uint32_t line, uint64_t offset)
{
	for (uint64_t start = cursor_u8(&table); table.left && start <= offset;
	     start += cursor_u8(&table))
		line += (uint32_t)cursor_signed(&table, 1);
	return line;
}

/* co_linetable in 3.10: pairs of the size of some bytecode and the delta to its line. */
static uint32_t line_by_ranges(struct cursor table, uint32_t line, uint64_t offset)
{
	for (uint64_t end = 0; table.left;) {
		end += cursor_u8(&table);
		int64_t step = cursor_signed(&table, 1);

		line += step == NO_LINE_STEP ? 0 : (uint32_t)step;
		if (offset < end)
			return step == NO_LINE_STEP ? 0 : line;
	}
	return 0;
}

static uint32_t take_unsigned(struct cursor *table)
{
	uint32_t value = 0;
	uint8_t digit = MORE_DIGITS;

	for (unsigned shift = 0; shift < 32 && digit & MORE_DIGITS; shift += DIGIT_BITS) {
		digit = cursor_u8(table);
		value |= (uint32_t)(digit % MORE_DIGITS) << shift;
	}
	return value;
}

static uint32_t take_signed(struct cursor *table)
{
	uint32_t value = take_unsigned(table);

	return value & 1 ? -(value >> 1) : value >> 1;
}

static uint32_t line_by_entries(struct cursor table, uint32_t line, uint64_t offset)
{
	for (uint64_t end = 0; table.left;) {
		uint8_t first = cursor_u8(&table);
		unsigned kind = first >> 3 & 0xf;

		if (!(first & ENTRY_START)) /* a column */
			continue;
		if (kind == ENTRY_NO_COLUMNS || kind == ENTRY_LONG)
			line += take_signed(&table);
		else if (kind > ENTRY_SAME_LINE && kind < ENTRY_NO_COLUMNS)
			line += kind - ENTRY_SAME_LINE;
		end += (uint64_t)((first & 7) + 1) * INSTRUCTION_SIZE;
		if (offset < end)
			return kind == ENTRY_NO_LINE ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(struct cursor table, unsigned minor_version, uint32_t first_line,
			uint64_t offset)
{
	if (minor_version < 10)
		return line_by_starts(table, first_line, offset);
	return minor_version == 10 ? line_by_ranges(table, first_line, offset)
				   : line_by_entries(table, first_line, offset);
}

uint32_t python_first_position(struct cursor table, unsigned minor_version)
{
	for (uint32_t line = 0; minor_version > 10 && table.left;) {
		unsigned kind = cursor_u8(&table) >> 3 & 0xf;
		uint32_t start = 0;
		uint32_t end = 0;

		if (kind < ENTRY_SAME_LINE) {
			uint8_t columns = cursor_u8(&table);

			start = kind * 8 + (columns >> 4);
			end = start + (columns & 0xf);
		} else if (kind < ENTRY_NO_COLUMNS) {
			line += kind - ENTRY_SAME_LINE;
			start = cursor_u8(&table);
			end = cursor_u8(&table);
		} else if (kind != ENTRY_NO_LINE) {
			line += take_signed(&table);
		}
		if (kind == ENTRY_LONG) {
			take_unsigned(&table); /* the last line */
			/* These count from 1, and 0 is unknown. */
			start = take_unsigned(&table);
			end = take_unsigned(&table);
			start -= start > 0;
			end -= end > 0;
		}
		/* The prologue stands at columns 0 to 0. */
		if (end)
			return (line << COLUMN_BITS) + start + 1;
	}
	return 0;
}
