/*
 * libdw can read these tables too, but it allocates for each lookup, keeps every FDE it has seen,
 * and gives rules only as expressions. This reader works in place on the mapped file.
 */
#include "symbols/dwarf/cfi_table.h"

#include <dwarf.h>

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70
#define EH_FRAME_HDR_ENCODING (DW_EH_PE_datarel | DW_EH_PE_sdata4)
#define EH_FRAME_HDR_ENTRY_SIZE (2 * sizeof(int32_t))

static uint64_t take_number(struct cursor *cursor, uint8_t encoding, size_t word_size)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return cursor_unsigned(cursor, word_size);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	case DW_EH_PE_sleb128:
		return (uint64_t)cursor_sleb(cursor);
	case DW_EH_PE_sdata2:
		return (uint64_t)cursor_signed(cursor, sizeof(int16_t));
	case DW_EH_PE_sdata4:
		return (uint64_t)cursor_signed(cursor, sizeof(int32_t));
	default:
		cursor_fail(cursor);
		return 0;
	}
}

static uint64_t take_pointer(const struct cfi_section *section, struct cursor *cursor,
			     uint8_t encoding)
{
	uint64_t here =
		section->address + ((uintptr_t)cursor->next - (uintptr_t)section->bytes.data);
	uint64_t value = take_number(cursor, encoding, section->word_size);

	return (encoding & ENCODING_BASE) == DW_EH_PE_pcrel ? here + value : value;
}

struct entry {
	struct cursor body;
	bool is_cie;
	uint64_t cie_offset;
	uint64_t next_offset;
};

static bool read_entry(const struct cfi_section *section, uint64_t offset, struct entry *entry)
{
	struct cursor cursor = cursor_at(section->bytes, offset);
	uint64_t length = cursor_u32(&cursor);
	size_t id_size = sizeof(uint32_t);

	if (length == UINT32_MAX) {
		length = cursor_u64(&cursor);
		id_size = section->is_debug_frame ? sizeof(uint64_t) : id_size;
	}
	uint64_t id_offset = section->bytes.size - cursor.left;

	entry->body = cursor_slice(&cursor, length);
	entry->next_offset = id_offset + length;
	int64_t id = cursor_signed(&entry->body, id_size);

	entry->is_cie = id == (section->is_debug_frame ? -1 : 0);
	entry->cie_offset = section->is_debug_frame ? (uint64_t)id : id_offset - (uint64_t)id;
	return !entry->body.failed;
}

static void read_augmentation(const struct cfi_section *section, const char *letters,
			      struct cursor data, struct cfi_function *function)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			function->pointer_encoding = cursor_u8(&data);
		else if (*letters == 'S')
			function->is_signal_frame = true;
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'P')
			take_number(&data, cursor_u8(&data), section->word_size);
	}
}

static bool read_function(const struct cfi_section *section, struct entry entry,
			  struct cfi_function *function)
{
	struct entry cie;

	if (entry.is_cie || !read_entry(section, entry.cie_offset, &cie) || !cie.is_cie)
		return false;
	uint8_t version = cursor_u8(&cie.body);
	const char *augmentation = cursor_string(&cie.body);

	if (version >= 4)
		cursor_u16(&cie.body); /* the sizes of addresses and segments */
	*function = (struct cfi_function){ .code_alignment = cursor_uleb(&cie.body) };
	function->data_alignment = cursor_sleb(&cie.body);
	function->return_column = version == 1 ? cursor_u8(&cie.body) : cursor_uleb(&cie.body);
	if (*augmentation == 'z')
		read_augmentation(section, augmentation + 1,
				  cursor_slice(&cie.body, cursor_uleb(&cie.body)), function);
	else if (*augmentation)
		function->is_signal_frame = *augmentation == 'S';
	function->start = take_pointer(section, &entry.body, function->pointer_encoding);
	function->size = take_number(&entry.body, function->pointer_encoding, section->word_size);
	if (*augmentation == 'z')
		cursor_bytes(&entry.body, cursor_uleb(&entry.body));
	function->initial_instructions = cie.body;
	function->instructions = entry.body;
	return !cie.body.failed && !entry.body.failed;
}

static bool read_covering(const struct cfi_section *section, uint64_t offset, uint64_t address,
			  struct cfi_function *function)
{
	struct entry entry;

	return read_entry(section, offset, &entry) && read_function(section, entry, function) &&
	       address - function->start < function->size;
}

static void build_index(struct cfi_section *section)
{
	struct cfi_function function;
	struct entry entry;

	for (uint64_t offset = 0; read_entry(section, offset, &entry); offset = entry.next_offset) {
		/* The linker leaves the FDEs of discarded code at address 0. */
		if (read_function(section, entry, &function) && function.start && function.size)
			vector_push(&section->index, { function.start, offset });
	}
	vector_sort(&section->index, compare_leading_u64);
	section->is_indexed = true;
}

static bool search_section(struct cfi_section *section, uint64_t address,
			   struct cfi_function *function)
{
	if (!section->is_indexed)
		build_index(section);
	const struct cfi_index_entry *entry = vector_floor(&section->index, address);

	return entry && read_covering(section, entry->offset, address, function);
}

static uint64_t eh_frame_hdr_field(const struct cfi_table *table, size_t row, size_t field)
{
	struct cursor cursor = cursor_at(table->eh_frame_hdr,
					 row * EH_FRAME_HDR_ENTRY_SIZE + field * sizeof(int32_t));

	return table->eh_frame_hdr_base + (uint64_t)cursor_signed(&cursor, sizeof(int32_t));
}

/* How many entries of .eh_frame_hdr start at or below `address`. */
static size_t eh_frame_hdr_bound(const struct cfi_table *table, uint64_t address)
{
	size_t low = 0;
	size_t high = table->eh_frame_hdr.size / EH_FRAME_HDR_ENTRY_SIZE;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (eh_frame_hdr_field(table, middle, 0) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static uint64_t eh_frame_hdr_offset(const struct cfi_table *table, size_t row)
{
	return eh_frame_hdr_field(table, row, 1) - table->eh_frame.address;
}

static bool search_eh_frame_hdr(const struct cfi_table *table, uint64_t address,
				struct cfi_function *function)
{
	size_t above = eh_frame_hdr_bound(table, address);

	return above && read_covering(&table->eh_frame, eh_frame_hdr_offset(table, above - 1),
				      address, function);
}

/* .eh_frame_hdr is found through the program headers, so it outlives the section table. */
static void read_eh_frame_hdr(struct cfi_table *table, uint64_t address)
{
	struct cfi_section header = { .bytes = elf_file_bytes_at(table->file, address),
				      .address = address,
				      .word_size = table->file->abi->word_size };
	struct cursor cursor = cursor_at(header.bytes, 0);
	uint8_t version = cursor_u8(&cursor);
	uint8_t pointer_encoding = cursor_u8(&cursor);
	uint8_t count_encoding = cursor_u8(&cursor);
	uint8_t index_encoding = cursor_u8(&cursor);
	uint64_t frames = take_pointer(&header, &cursor, pointer_encoding);
	uint64_t count = take_number(&cursor, count_encoding, header.word_size);

	if (cursor.failed || version != 1 || index_encoding != EH_FRAME_HDR_ENCODING ||
	    count > cursor.left / EH_FRAME_HDR_ENTRY_SIZE)
		return;
	table->eh_frame.address = frames;
	table->eh_frame.bytes = elf_file_bytes_at(table->file, frames);
	table->eh_frame_hdr = (struct span){ cursor.next, count * EH_FRAME_HDR_ENTRY_SIZE };
	table->eh_frame_hdr_base = address;
}

void cfi_table_init(struct cfi_table *table, const struct elf_file *file)
{
	const struct elf_section *section = elf_file_section(file, ".eh_frame");

	*table = (struct cfi_table){
		.file = file,
		.debug_frame_file = file,
		.eh_frame = { .word_size = file->abi->word_size },
		.debug_frame = { .word_size = file->abi->word_size, .is_debug_frame = true },
	};
	if (section) {
		table->eh_frame.bytes = elf_section_bytes(section);
		table->eh_frame.address = section->header.sh_addr;
	}
	vector_each(segment, &file->segments) {
		if (segment->p_type == PT_GNU_EH_FRAME)
			read_eh_frame_hdr(table, segment->p_vaddr);
	}
}

void cfi_table_deinit(struct cfi_table *table)
{
	vector_deinit(&table->eh_frame.index);
	vector_deinit(&table->debug_frame.index);
}

bool cfi_table_find(struct cfi_table *table, uint64_t address, struct cfi_function *function)
{
	if (table->eh_frame_hdr.size ? search_eh_frame_hdr(table, address, function)
				     : search_section(&table->eh_frame, address, function))
		return true;
	if (!table->debug_frame.is_indexed)
		table->debug_frame.bytes = elf_section_bytes(
			elf_file_section(table->debug_frame_file, ".debug_frame"));
	return search_section(&table->debug_frame, address, function);
}

static void raise_to_end(const struct cfi_section *section, uint64_t offset, uint64_t *start)
{
	struct cfi_function function;
	struct entry entry;

	if (read_entry(section, offset, &entry) && read_function(section, entry, &function))
		*start = MAX(*start, function.start + function.size);
}

static void narrow_by_index(const struct cfi_section *section, uint64_t address, uint64_t *start,
			    uint64_t *end)
{
	size_t above = vector_upper_bound(&section->index, address);

	if (above)
		raise_to_end(section, section->index.items[above - 1].offset, start);
	if (above < section->index.count)
		*end = MIN(*end, section->index.items[above].start);
}

void cfi_table_narrow_to_gap(struct cfi_table *table, uint64_t address, uint64_t *start,
			     uint64_t *end)
{
	size_t above = eh_frame_hdr_bound(table, address);
	struct cfi_function function;

	/* A search that fails has built the indexes. */
	if (cfi_table_find(table, address, &function)) {
		*end = *start;
		return;
	}
	if (above)
		raise_to_end(&table->eh_frame, eh_frame_hdr_offset(table, above - 1), start);
	if (above < table->eh_frame_hdr.size / EH_FRAME_HDR_ENTRY_SIZE)
		*end = MIN(*end, eh_frame_hdr_field(table, above, 0));
	narrow_by_index(&table->eh_frame, address, start, end);
	narrow_by_index(&table->debug_frame, address, start, end);
}
