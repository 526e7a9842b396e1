/*
 * CFI and line tables against libdw; symbol tables, demangling, kallsyms, and the recognition of
 * calls and prologues.
 */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gnu/libc-version.h>
#include <unistd.h>

#include "arch/x86_64/kernel_layout.h"
#include "base/file.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/cfi_row.h"
#include "symbols/dwarf/line_table.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/resymbolize.h"
#include "unit.h"

static struct elf_file *open_elf(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, path, FOLLOW_LINKS);
	struct elf_file *file = elf_file_create(fd);

	assert_non_null(file);
	return file;
}

static void assert_row_matches(const struct cfi_row *row, Dwarf_Frame *frame)
{
	Dwarf_Op storage[3];
	Dwarf_Op *steps;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &steps, &count), 0);
	assert_int_equal(row->cfa.kind == CFI_IS_REGISTER, steps[0].atom == DW_OP_bregx);
	if (row->cfa.kind == CFI_IS_REGISTER) {
		assert_int_equal(row->cfa.source, steps[0].number);
		assert_int_equal(row->cfa.offset, steps[0].number2);
	}
	for (int i = 0; i < REGISTER_COUNT; i++) {
		assert_int_equal(dwarf_frame_register(frame, i, storage, &steps, &count), 0);
		bool is_saved = count && steps[0].atom == DW_OP_call_frame_cfa &&
				(count == 1 || (count == 2 && steps[1].atom == DW_OP_plus_uconst));

		assert_int_equal(row->registers[i].kind == CFI_AT_OFFSET, is_saved);
		if (is_saved)
			assert_int_equal(row->registers[i].offset,
					 count == 2 ? steps[1].number : 0);
	}
}

TEST(unwind_rules_in_libc_agree_with_libdw)
{
	Dl_info libc;

	assert_true(dladdr(gnu_get_libc_version(), &libc));
	struct elf_file *file = open_elf(libc.dli_fname);
	const GElf_Shdr *text = &elf_file_section(file, ".text")->header;
	Dwarf_CFI *reference = dwarf_getcfi_elf(file->elf);
	struct cfi_table table;
	size_t compared = 0;

	cfi_table_init(&table, file);
	for (uint64_t address = text->sh_addr; address < text->sh_addr + text->sh_size;
	     address += 1 + random_below(40)) {
		AUTO_FREE Dwarf_Frame *frame = NULL;
		struct cfi_function function;
		struct cfi_row row;
		bool is_found = cfi_table_find(&table, address, &function);

		assert_int_equal(is_found, !dwarf_cfi_addrframe(reference, address, &frame));
		if (!is_found)
			continue;
		assert_true(cfi_row_at(&function, address, &row));
		assert_row_matches(&row, frame);
		compared++;
	}
	assert_true(compared > 10000);
	cfi_table_deinit(&table);
	dwarf_cfi_end(reference);
	elf_file_destroy(file);
}

TEST(a_file_that_is_truncated_while_mapped_reads_as_zeroes)
{
	LOCAL_BUFFER(program);

	assert_true(file_read_trusted(AT_FDCWD, "/proc/self/exe", &program));
	AUTO_CLOSE int fd =
		file_from_memory((struct span){ (uint8_t *)program.data, program.size });
	struct elf_file *file = elf_file_create(fd);

	assert_int_equal(ftruncate(fd, 0), 0);
	assert_int_equal(file->image.data[0], 0);
	elf_file_destroy(file);
}

static bool is_resident(const void *address)
{
	AUTO_CLOSE int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t entry = 0;
	size_t offset = (uintptr_t)address / (size_t)getpagesize() * sizeof(entry);

	assert_int_equal(pread(fd, &entry, sizeof(entry), (off_t)offset), sizeof(entry));
	return entry >> 63;
}

TEST(released_pages_leave_memory_and_read_the_same)
{
	struct elf_file *file = open_elf("/proc/self/exe");
	const struct elf_section *section = elf_file_section(file, ".text");
	const uint8_t *code = elf_section_bytes(section).data;
	uint64_t checksum = elf_file_code_checksum(file);
	GElf_Shdr header = section->header;

	/* As libelf does when it decompresses a section. */
	header.sh_size--;
	assert_true(gelf_update_shdr(section->handle, &header));
	assert_true(is_resident(code));
	elf_file_release_pages(file);
	assert_false(is_resident(code));
	assert_int_equal(elf_file_code_checksum(file), checksum);
	assert_int_equal(gelf_getshdr(section->handle, &header)->sh_size,
			 section->header.sh_size - 1);
	elf_file_destroy(file);
}

static void assert_line_matches(const struct line_table *table, Dwarf_Die *unit, uint64_t address)
{
	struct symbolized_frame found = line_table_find(table, address);
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line = 0;

	dwarf_lineno(row, &line);
	assert_int_equal(found.line, line);
	if (row)
		assert_string_equal(found.file, dwarf_linesrc(row, NULL, NULL));
	else
		assert_null(found.file);
}

TEST(line_tables_agree_with_libdw)
{
	struct elf_file *file = open_elf("/proc/self/exe");
	const GElf_Shdr *text = &elf_file_section(file, ".text")->header;
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	Dwarf_CU *unit = NULL;
	size_t rows = 0;
	Dwarf_Die die;

	while (!dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL)) {
		CLEANUP(line_table_deinit) struct line_table table;

		line_table_init(&table, &die);
		for (uint64_t offset = 0; offset < text->sh_size; offset += 1 + random_below(8))
			assert_line_matches(&table, &die, text->sh_addr + offset);
		rows += table.rows.count;
	}
	assert_true(rows > 1000);
	dwarf_end(dwarf);
	elf_file_destroy(file);
}

/* One function under three names, with a shorter one inside it. */
__asm__(".text\n.irp name, __aliased, aliased, aliased_again\n.type \\name, @function\n"
	".size \\name, 8\n\\name:\n.endr\n.skip 2\n"
	".type enclosed, @function\n.size enclosed, 2\nenclosed: .skip 6");

TEST(the_plainest_alias_names_a_function)
{
	static const char *const expected[] = { "aliased", "enclosed", "aliased", "aliased" };
	CLEANUP(symbol_table_deinit) struct symbol_table table = { 0 };
	struct elf_file *file = open_elf("/proc/self/exe");
	uint64_t start = symbol_address(file, "aliased");

	symbol_table_add(&table, file);
	symbol_table_finish(&table);
	for (size_t i = COUNT_OF(expected); i--;)
		assert_string_equal(symbol_table_find(&table, start + 2 * i, start)->name,
				    expected[i]);
	elf_file_destroy(file);
}

TEST(names_are_demangled)
{
	static const char *const cases[][2] = {
		{ "_ZN2ns4Type6methodEi", "ns::Type::method(int)" },
		{ "_ZN2ns4Type6methodEi.cold", "ns::Type::method(int)" },
		{ "_Z3maxIiET_S0_S0_", "max<int>(int, int)" },
		{ "_Znwm@plt", "operator new(unsigned long)@plt" },
		{ "_ZN5shelf5store5Shelf4sort17h0123456789abcdefE", "shelf::store::Shelf::sort" },
		{ "_RNvNtCs1234_5shelf5store4sort", "shelf::store::sort" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "parse.isra.0.part.1", "parse" },
		{ "main.partition", "main.partition" },
		{ "_Z", "_Z" },
	};
	CLEANUP(arena_deinit) struct arena arena = { 0 };

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(demangle(&arena, cases[i][0]), cases[i][1]);
}

TEST(long_names_are_demangled_and_endless_ones_are_not)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	LOCAL_BUFFER(plain);
	LOCAL_BUFFER(doubling);

	buffer_format(&plain, "_Z1500f%01499di", 0);
	assert_string_equal(demangle(&arena, buffer_text(&plain)) + 1500, "(int)");
	/* Each parameter is a pair of the one before. */
	buffer_append_text(&doubling, "_Z1f1pIiiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buffer_format(&doubling, "S_IS%c_S%c_E", *digit, *digit);
	assert_string_equal(demangle(&arena, buffer_text(&doubling)), doubling.data);
}

TEST(calls_are_recognised_from_their_end)
{
	static const struct {
		const char *code;
		size_t size;
		bool is_call;
	} cases[] = {
		{ "\xe8\x10\x00\x00\x00", 5, true },	     /* call +16 */
		{ "\xff\xd0", 2, true },		     /* call *%rax */
		{ "\xff\x50\x08", 3, true },		     /* call *8(%rax) */
		{ "\xff\x15\x01\x02\x03\x04", 6, true },     /* call *disp(%rip) */
		{ "\xff\x14\xc5\x01\x02\x03\x04", 7, true }, /* call *disp(,%rax,8) */
		{ "\xff\xe0", 2, false },		     /* jmp *%rax */
		{ "\xff\xd0\x90", 3, false },		     /* a call, then nop */
	};
	uint64_t target;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct code_point end = { { (const uint8_t *)cases[i].code, cases[i].size },
					  cases[i].size,
					  0x100 };

		assert_int_equal(code_follows_call(end, &target), cases[i].is_call);
		assert_int_equal(target, i ? 0 : 0x110);
	}
}

TEST(each_instruction_at_a_functions_edges_has_its_shape)
{
	static const struct {
		const char *code;
		enum code_shape shape;
	} steps[] = {
		{ "\x8b\x04\x24", SHAPE_UNKNOWN },		/* thunk: mov (%esp), %eax */
		{ "\xc3", SHAPE_NO_FRAME },			/* ret */
		{ "\xe8\xf7\xff\xff\xff", SHAPE_NO_FRAME },	/* call thunk */
		{ "\x05\x01\x02\x03\x04", SHAPE_NO_FRAME },	/* add $offset, %eax */
		{ "\x55", SHAPE_NO_FRAME },			/* push %ebp */
		{ "\x89\xe5", SHAPE_FRAME_POINTER_PUSHED },	/* mov %esp, %ebp */
		{ "\xe8\xea\xff\xff\xff", SHAPE_UNKNOWN },	/* call thunk, within the frame */
		{ "\x05\x01\x02\x03\x04", SHAPE_UNKNOWN },	/* add $offset, %eax */
		{ "\x31\xc0", SHAPE_UNKNOWN },			/* xor %eax, %eax */
		{ "\xc9", SHAPE_UNKNOWN },			/* leave */
		{ "\x31\xd2", SHAPE_NO_FRAME },			/* xor %edx, %edx */
		{ "\x45\x31\xc0", SHAPE_NO_FRAME },		/* xor %r8d, %r8d */
		{ "\xc3", SHAPE_NO_FRAME },			/* ret */
		{ "\xe8\xd7\xff\xff\xff", SHAPE_NO_FRAME },	/* call thunk */
		{ "\x81\xc1\x01\x02\x03\x04", SHAPE_NO_FRAME }, /* add $offset, %ecx */
		{ "\x55", SHAPE_NO_FRAME },			/* push %ebp */
		{ "\x89\xe5", SHAPE_FRAME_POINTER_PUSHED },	/* mov %esp, %ebp */
		{ "\x31\xd2", SHAPE_UNKNOWN },			/* the code ends with no return */
	};
	LOCAL_BUFFER(code);

	for (size_t i = 0; i < COUNT_OF(steps); i++)
		buffer_append_text(&code, steps[i].code);
	for (size_t i = 0, offset = 0; i < COUNT_OF(steps); offset += strlen(steps[i++].code)) {
		struct code_point point = { { (const uint8_t *)code.data, code.size },
					    offset,
					    0x100 + offset };

		assert_int_equal(code_shape_at(point), steps[i].shape);
		assert_int_equal(code_is_before_prologue(point), i == 3 || i == 14);
		assert_int_equal(code_builds_frame(point), i == 2 || i == 4 || i == 13 || i == 15);
	}
}

TEST(kallsyms_has_modules_and_later_code)
{
	char text[] =
		"0000000000000000 A fixed\nffffffff81000000 T _stext\nffffffff81000100 t inner\n"
		"ffffffff81000200 D data\nffffffffc0001000 t helper\t[ext4]\n";
	struct kallsyms list = { 0 };

	kallsyms_parse(&list, text);
	kallsyms_add(&list, 0xffffffffc0000000, 64, "bpf_prog_1", NULL);
	assert_int_equal(list.text_start, 0xffffffff81000000);
	assert_string_equal(kallsyms_find(&list, 0xffffffff810001ff)->name, "inner");
	assert_string_equal(kallsyms_find(&list, 0xffffffffc0000010)->name, "bpf_prog_1");
	assert_string_equal(kallsyms_find(&list, 0xffffffffc0001010)->module, "ext4");
	assert_null(kallsyms_find(&list, 0xffffffff90000000));
	kallsyms_deinit(&list);
}

/* This program stands in for a vmlinux: it has _text, and five calls of five bytes each. */
__asm__(".text\n_text: nop\n.type pretend_kernel, @function\npretend_kernel:\n"
	".rept 5\ncall _text\n.endr\n.size pretend_kernel, . - pretend_kernel");

static void check_resymbolized_kernel(enum addressing addressing, uint64_t slide)
{
	struct elf_file *file = open_elf("/proc/self/exe");
	struct profile profile;

	profile_init(&profile);
	module_id kernel = profile_intern_module(
		&profile,
		(struct module){ .build_id = strings_intern(&profile.strings, file->build_id),
				 .kind = MODULE_KERNEL,
				 .addressing = addressing });

	for (uint64_t call = 1; call <= 5; call++)
		profile_intern_location(&profile, kernel, slide + call * 5, slide + call * 5);
	resymbolize(&profile, (struct debug_search){ .root = OWN_ROOT }, "/proc/self/exe");
	for (location_id id = 1; id <= 5; id++) {
		const struct location *location = &profile.locations.items[id];

		assert_true(location->frame_count);
		assert_string_equal(
			profile_text(
				&profile,
				profile.source_frames
					.items[location->first_frame + location->frame_count - 1]
					.function),
			"pretend_kernel");
	}
	profile_deinit(&profile);
	elf_file_destroy(file);
}

TEST(a_vmlinux_names_the_kernel_wherever_it_was_loaded)
{
	check_resymbolized_kernel(ADDRESS_KERNEL_TEXT, 0);
	check_resymbolized_kernel(ADDRESS_KERNEL_FLOATING, 509 * KERNEL_IMAGE_ALIGNMENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_that_is_truncated_while_mapped_reads_as_zeroes),
		cmocka_unit_test(unwind_rules_in_libc_agree_with_libdw),
		cmocka_unit_test(released_pages_leave_memory_and_read_the_same),
		cmocka_unit_test(line_tables_agree_with_libdw),
		cmocka_unit_test(the_plainest_alias_names_a_function),
		cmocka_unit_test(names_are_demangled),
		cmocka_unit_test(long_names_are_demangled_and_endless_ones_are_not),
		cmocka_unit_test(calls_are_recognised_from_their_end),
		cmocka_unit_test(each_instruction_at_a_functions_edges_has_its_shape),
		cmocka_unit_test(kallsyms_has_modules_and_later_code),
		cmocka_unit_test(a_vmlinux_names_the_kernel_wherever_it_was_loaded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
