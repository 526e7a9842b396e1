/*
 * A split unit's range lists count from its skeleton's address. libdw knows the skeleton only if it
 * has opened the .dwo file itself, so those lists are read here. All else is left to libdw.
 */
#include "symbols/dwarf/die_ranges.h"

#include <dwarf.h>

#include "base/cursor.h"

struct list_reader {
	die_ranges *ranges;
	Dwarf_Die *die;
	const struct span *sections;
	uint8_t address_size;
	uint8_t offset_size;
	uint64_t base;
	struct cursor entries;
};

static void add(die_ranges *ranges, Dwarf_Die *die, uint64_t start, uint64_t end)
{
	/* The linker leaves the ranges of discarded code at address 0. */
	if (start && start < end)
		vector_push(ranges, { start, end, *die });
}

static uint64_t read_address(struct list_reader *reader)
{
	return cursor_unsigned(&reader->entries, reader->address_size);
}

static uint64_t read_indexed_address(struct list_reader *reader)
{
	struct cursor slot = cursor_at(reader->sections[DEBUG_ADDR],
				       cursor_uleb(&reader->entries) * reader->address_size);
	uint64_t address = cursor_unsigned(&slot, reader->address_size);

	if (slot.failed)
		cursor_fail(&reader->entries);
	return address;
}

/* An entry of .debug_ranges (DWARF 4, 2.17.3). Returns whether the list goes on. */
static bool read_pair(struct list_reader *reader)
{
	uint64_t start = read_address(reader);
	uint64_t end = read_address(reader);

	if (sign_extend(start, reader->address_size * 8U) == -1)
		reader->base = end;
	else
		add(reader->ranges, reader->die, reader->base + start, reader->base + end);
	return start || end;
}

/* An entry of .debug_rnglists (DWARF 5, 2.17.3). Returns whether the list goes on. */
static bool read_entry(struct list_reader *reader)
{
	uint8_t kind = cursor_u8(&reader->entries);
	uint64_t start = 0;
	uint64_t end = 0;

	switch (kind) {
	case DW_RLE_end_of_list:
		return false;
	case DW_RLE_base_addressx:
		reader->base = read_indexed_address(reader);
		break;
	case DW_RLE_base_address:
		reader->base = read_address(reader);
		break;
	case DW_RLE_offset_pair:
		start = reader->base + cursor_uleb(&reader->entries);
		end = reader->base + cursor_uleb(&reader->entries);
		break;
	case DW_RLE_startx_endx:
	case DW_RLE_startx_length:
		start = read_indexed_address(reader);
		end = kind == DW_RLE_startx_endx ? read_indexed_address(reader)
						 : start + cursor_uleb(&reader->entries);
		break;
	case DW_RLE_start_end:
	case DW_RLE_start_length:
		start = read_address(reader);
		end = kind == DW_RLE_start_end ? read_address(reader)
					       : start + cursor_uleb(&reader->entries);
		break;
	default:
		cursor_fail(&reader->entries);
	}
	if (!reader->entries.failed)
		add(reader->ranges, reader->die, start, end);
	return !reader->entries.failed;
}

/* A split unit has one table of lists, whose offsets follow its header and count from there. */
static struct cursor indexed_list(const struct list_reader *reader, uint64_t index)
{
	const uint64_t header_size = reader->offset_size == sizeof(uint32_t) ? 12 : 20;
	struct span section = reader->sections[DEBUG_RNGLISTS];
	struct cursor slot = cursor_at(section, header_size + index * reader->offset_size);
	uint64_t offset = cursor_unsigned(&slot, reader->offset_size);

	return slot.failed ? slot : cursor_at(section, header_size + offset);
}

static bool append_split_list(die_ranges *ranges, Dwarf_Die *die, const struct split_unit *split,
			      Dwarf_Attribute *list)
{
	struct list_reader reader = { ranges, die, split->view.sections.bytes,
				      .base = split->base_address };
	Dwarf_Half version;
	Dwarf_Word place;

	if (dwarf_formudata(list, &place) ||
	    dwarf_cu_info(die->cu, &version, NULL, NULL, NULL, NULL, &reader.address_size,
			  &reader.offset_size) ||
	    reader.address_size > sizeof(uint64_t))
		return false;
	if (list->form == DW_FORM_rnglistx)
		reader.entries = indexed_list(&reader, place);
	else
		reader.entries = cursor_at(
			reader.sections[version < 5 ? DEBUG_RANGES : DEBUG_RNGLISTS], place);
	while (version < 5 ? read_pair(&reader) : read_entry(&reader))
		;
	return !reader.entries.failed;
}

bool die_ranges_append(die_ranges *ranges, Dwarf_Die *die, const struct split_unit *split)
{
	Dwarf_Attribute list;
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;
	ptrdiff_t next = 0;

	if (split && dwarf_attr(die, DW_AT_ranges, &list))
		return append_split_list(ranges, die, split, &list);
	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0)
		add(ranges, die, start, end);
	return !next;
}
