#include "symbols/code_references.h"

#include "arch/decoder.h"

/* Every program has a few hundred bytes of start-up code without tables, which must stay cheap. */
#define REACH_PER_BYTE 256
#define LEAST_REACH (16 * KIB)
#define MOST_REACH (2 * MIB)

struct scan {
	const struct elf_file *file;
	struct address_range range;
	uint64_t reach;
	code_references *references;
};

static void add(struct scan *scan, uint64_t target, uint64_t source, enum reference_kind kind)
{
	if (target >= scan->range.start && target < scan->range.end)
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

/* Code that is not position-independent holds addresses as they are. */
static void scan_words(struct scan *scan, struct span bytes, size_t size, size_t step)
{
	for (size_t offset = 0; offset + size <= bytes.size; offset += step) {
		struct cursor word = cursor_at(bytes, offset);

		add(scan, cursor_unsigned(&word, size), 0, REFERENCE_FROM_DATA);
	}
}

static void scan_outside(struct scan *scan, struct code_point point, size_t size)
{
	struct span code = { point.code.data, MIN(point.code.size, point.offset + size) };

	if (scan->file->header.e_type == ET_EXEC)
		scan_words(scan,
			   (struct span){ code.data + point.offset, code.size - point.offset },
			   sizeof(uint32_t), 1);
	for (;; point = code_point_after(point, 1)) {
		point = code_point_after(point,
					 decode_next_reference(code, point.offset) - point.offset);
		if (point.offset >= code.size)
			return;
		add(scan, decode_reference(point), point.address,
		    code_far_branch(point) ? REFERENCE_JUMP_FROM_OUTSIDE : REFERENCE_FROM_OUTSIDE);
	}
}

static bool may_hold_pointers(const struct elf_file *file, const GElf_Shdr *section)
{
	if (!(section->sh_flags & SHF_ALLOC) || section->sh_flags & SHF_EXECINSTR)
		return false;
	if (section->sh_type == SHT_PROGBITS)
		return section->sh_flags & SHF_WRITE || file->header.e_type == ET_EXEC;
	return section->sh_type == SHT_RELA || section->sh_type == SHT_DYNSYM ||
	       section->sh_type == SHT_INIT_ARRAY || section->sh_type == SHT_FINI_ARRAY;
}

static void scan_data(struct scan *scan)
{
	size_t word_size = scan->file->abi->word_size;

	vector_each(section, &scan->file->sections) {
		if (!may_hold_pointers(scan->file, &section->header))
			continue;
		struct span bytes = elf_file_bytes_at(scan->file, section->header.sh_addr);

		bytes.size = MIN(MIN(bytes.size, section->header.sh_size), scan->reach);
		scan_words(scan, bytes, word_size, word_size);
	}
}

void code_references_find(const struct elf_file *file, struct address_range range,
			  code_references *references)
{
	uint64_t size = range.end - range.start;
	struct scan scan = { file, range, MIN(MAX(size * REACH_PER_BYTE, LEAST_REACH), MOST_REACH),
			     references };
	struct code_point start = elf_file_code_at(file, range.start);
	size_t before = MIN(start.offset, scan.reach);

	if (!start.code.data || start.offset + size > start.code.size)
		return;
	scan_inside(&scan);
	scan_outside(&scan, code_point_after(start, -before), before);
	scan_outside(&scan, code_point_after(start, size), scan.reach);
	scan_data(&scan);
	vector_sort(references, compare_leading_u64);
	if (scan.reach > MOST_REACH / 8)
		elf_file_release_pages(file);
}
