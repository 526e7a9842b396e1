#include "symbols/elf/code_references.h"

#include "arch/decoder.h"

#define RELEASE_THRESHOLD (256 * KIB)
#define RUN_UP 64

struct scan {
	const struct elf_file *file;
	struct address_range range;
	uint64_t reach;
	code_references *references;
};

static bool is_in_range(const struct scan *scan, uint64_t address)
{
	return address - scan->range.start < scan->range.end - scan->range.start;
}

static void add(struct scan *scan, uint64_t target, uint64_t source, enum reference_kind kind)
{
	if (is_in_range(scan, target))
		vector_push(scan->references, { target, source, kind });
}

static void scan_inside(struct scan *scan)
{
	struct code_point point = elf_file_code_at(scan->file, scan->range.start);

	while (point.address < scan->range.end) {
		struct operation operation = decode_operation(scan->file->abi, point);
		enum reference_kind kind = operation.kind == OPERATION_CALL	 ? REFERENCE_CALL
					   : operation.kind == OPERATION_ADDRESS ? REFERENCE_ADDRESS
										 : REFERENCE_JUMP;

		/* A call of the next instruction only fetches its address. */
		if (operation.target &&
		    operation.target != point.address + operation.size * (kind == REFERENCE_CALL))
			add(scan, operation.target, point.address, kind);
		point = code_point_after(point, operation.size);
	}
}

/* Where the word at `offset` in a section of data is, or for a relocation's addend will be. */
static uint64_t pointer_address(const GElf_Shdr *section, struct span bytes, size_t offset)
{
	const size_t addend = offsetof(Elf64_Rela, r_addend);

	if (section->sh_type != SHT_RELA)
		return section->sh_addr + offset;
	if (offset % sizeof(Elf64_Rela) != addend)
		return 0;
	struct cursor relocation = cursor_at(bytes, offset - addend);

	return cursor_u64(&relocation);
}

/* Code that is not position-independent holds addresses as they are. `section` is NULL for it. */
static void scan_words(struct scan *scan, const GElf_Shdr *section, struct span bytes, size_t size,
		       size_t step)
{
	uint64_t mask = size == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;
	struct address_range range = scan->range;

	/* This runs over megabytes, so it does without a cursor. */
	for (size_t offset = 0; offset + size <= bytes.size; offset += step) {
		uint64_t word = 0;

		if (offset + sizeof(word) <= bytes.size)
			memcpy(&word, bytes.data + offset, sizeof(word));
		else
			memcpy(&word, bytes.data + offset, sizeof(uint32_t));
		if ((word & mask) - range.start < range.end - range.start)
			add(scan, word & mask,
			    section ? pointer_address(section, bytes, offset) : 0,
			    REFERENCE_FROM_DATA);
	}
}

/* Decoding that begins anywhere falls into step within a few instructions. */
static bool is_instruction(const struct scan *scan, struct code_point point, uint64_t target)
{
	struct code_point next = code_point_after(point, -MIN(point.offset, RUN_UP));
	struct operation operation;

	do {
		operation = decode_operation(scan->file->abi, next);
		next = code_point_after(next, operation.size);
	} while (next.offset <= point.offset);
	return operation.target == target;
}

static void scan_outside(struct scan *scan, struct code_point point, size_t size)
{
	struct span code = { point.code.data, MIN(point.code.size, point.offset + size) };

	if (scan->file->header.e_type == ET_EXEC)
		scan_words(scan, NULL,
			   (struct span){ code.data + point.offset, code.size - point.offset },
			   sizeof(uint32_t), 1);
	for (;; point = code_point_after(point, 1)) {
		point = code_point_after(point,
					 decode_next_reference(code, point.offset) - point.offset);
		if (point.offset >= code.size)
			return;
		uint64_t target = decode_reference(point);

		if (is_in_range(scan, target) && is_instruction(scan, point, target))
			add(scan, target, point.address,
			    code_far_branch(point) ? REFERENCE_JUMP_FROM_OUTSIDE
						   : REFERENCE_FROM_OUTSIDE);
	}
}

static bool may_hold_pointers(const struct elf_file *file, const GElf_Shdr *section)
{
	if (!(section->sh_flags & SHF_ALLOC) || section->sh_flags & SHF_EXECINSTR)
		return false;
	if (section->sh_type == SHT_PROGBITS)
		return section->sh_flags & SHF_WRITE || file->header.e_type == ET_EXEC;
	return section->sh_type == SHT_RELA || section->sh_type == SHT_INIT_ARRAY ||
	       section->sh_type == SHT_FINI_ARRAY;
}

static void scan_exports(struct scan *scan)
{
	const struct elf_section *section = elf_file_section_of_type(scan->file, SHT_DYNSYM);
	Elf_Data *data = section ? elf_getdata(section->handle, NULL) : NULL;
	GElf_Sym symbol;

	/* A label of no type may lie within a function. */
	for (int i = 0; data && i * sizeof(symbol) < scan->reach && gelf_getsym(data, i, &symbol);
	     i++) {
		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			add(scan, symbol.st_value, 0, REFERENCE_FROM_OUTSIDE);
		else if (GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE)
			add(scan, symbol.st_value, 0, REFERENCE_FROM_DATA);
	}
}

static void scan_data(struct scan *scan)
{
	size_t word_size = scan->file->abi->word_size;

	vector_each(section, &scan->file->sections) {
		if (!may_hold_pointers(scan->file, &section->header))
			continue;
		struct span bytes = elf_file_bytes_at(scan->file, section->header.sh_addr);

		bytes.size = MIN(MIN(bytes.size, section->header.sh_size), scan->reach);
		scan_words(scan, &section->header, bytes, word_size, word_size);
	}
}

void code_references_find(const struct elf_file *file, struct address_range range, uint64_t reach,
			  code_references *references)
{
	uint64_t size = range.end - range.start;
	struct scan scan = { file, range, reach, references };
	struct code_point start = elf_file_code_at(file, range.start);
	size_t before = MIN(start.offset, scan.reach);

	if (!start.code.data || start.offset + size > start.code.size)
		return;
	scan_inside(&scan);
	scan_outside(&scan, code_point_after(start, -before), before);
	scan_outside(&scan, code_point_after(start, size), scan.reach);
	scan_exports(&scan);
	scan_data(&scan);
	vector_sort(references, compare_leading_u64);
	if (scan.reach > RELEASE_THRESHOLD)
		elf_file_release_pages(file);
}
