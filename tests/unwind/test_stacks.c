#include <dwarf.h>
#include <unistd.h>

#include "base/file.h"
#include "runtimes/perf_map/perf_map.h"
#include "unit.h"
#include "unwind/address_space.h"
#include "unwind/dwarf_expression.h"

TEST(an_address_space_agrees_with_an_array)
{
	enum {
		SIZE = 64
	};
	struct address_space space = { 0 };
	uint64_t offsets[2 * SIZE] = { 0 };

	for (int i = 0; i < 5000; i++) {
		struct mapped_range range = { .start = random_below(SIZE),
					      .size = random_below(random_below(9) ? 5 : SIZE),
					      .offset = 1 + random_below(9999) };

		if (i % 40 == 0) {
			address_space_deinit(&space);
			memset(offsets, 0, sizeof(offsets));
		}
		address_space_map(&space, &range, NULL);
		for (uint64_t j = 0; j < range.size; j++)
			offsets[range.start + j] = range.offset + j;
		for (uint64_t address = 0; address < COUNT_OF(offsets); address++) {
			const struct mapping *mapping = address_space_find(&space, address);

			assert_int_equal(mapping ? address + mapping->shift : 0, offsets[address]);
		}
	}
	address_space_deinit(&space);
}

static bool evaluate(const uint8_t *code, size_t size, uint64_t pc, uint64_t *result)
{
	static const uint64_t words[] = { 11, 22 };
	struct registers registers = { .abi = abi_for_elf(EM_X86_64, true) };
	struct stack_piece piece = { 0x1000, sizeof(words), (const uint8_t *)words };
	struct stack_copy stack = { .pieces = &piece, .count = 1 };

	registers.values[registers.abi->stack_pointer] = piece.address;
	registers.values[registers.abi->program_counter] = pc;
	return dwarf_expression_evaluate(cursor_over(code, size), &registers, &stack, NULL, result);
}

TEST(expressions_compute_or_fail)
{
	/* What linkers write for a PLT: one more word is on the stack from byte 11 of an entry. */
	const uint8_t plt[] = { DW_OP_breg7, 8,		DW_OP_breg16, 0,
				DW_OP_lit15, DW_OP_and, DW_OP_lit11,  DW_OP_ge,
				DW_OP_lit3,  DW_OP_shl, DW_OP_plus };
	const uint8_t load[] = { DW_OP_breg7, 8, DW_OP_deref, DW_OP_const1s, 0xfe, DW_OP_plus };
	const uint8_t outside[] = { DW_OP_breg7, 12, DW_OP_deref };
	const uint8_t endless[] = { DW_OP_lit1, DW_OP_skip, 0xfd, 0xff };
	const uint8_t starved[] = { DW_OP_lit1, DW_OP_plus };
	uint64_t result;

	assert_true(evaluate(plt, sizeof(plt), 0x2a, &result) && result == 0x1008);
	assert_true(evaluate(plt, sizeof(plt), 0x2b, &result) && result == 0x1010);
	assert_true(evaluate(load, sizeof(load), 0, &result) && result == 20);
	assert_false(evaluate(outside, sizeof(outside), 0, &result));
	assert_false(evaluate(endless, sizeof(endless), 0, &result));
	assert_false(evaluate(starved, sizeof(starved), 0, &result));
}

static const char *name_at(const struct perf_map *map, uint64_t address)
{
	const struct perf_map_entry *entry = perf_map_find(map, address);

	return entry ? entry->name : "";
}

static void append(int fd, const char *text)
{
	assert_int_equal(file_write_all(fd, text, strlen(text)), strlen(text));
}

TEST(a_perf_map_reads_the_same_however_it_was_saved)
{
	static const char *const forms[] = {
		"10 8 one\n20 8 two words\n",
		"10 8 one\n20 8 two words",
		"\357\273\27710 8 one\r\n20 8 two words\r\n",
		"10 8 one\r20 8 two words\r",
		"\n0x10\t0x8\tone  \n\n# comment\n18 0 empty\n  20  8  two words\n-1 9 bad\n",
	};

	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		AUTO_CLOSE int fd = file_from_memory(
			(struct span){ (const uint8_t *)forms[i], strlen(forms[i]) });
		struct perf_map map = { 0 };

		perf_map_update(&map, fd, true);
		assert_string_equal(name_at(&map, 0x17), "one");
		assert_string_equal(name_at(&map, 0x18), "");
		assert_string_equal(name_at(&map, 0x20), "two words");
		perf_map_deinit(&map);
	}
}

TEST(a_perf_map_follows_a_file_that_grows_or_is_rewritten)
{
	AUTO_CLOSE int fd = file_from_memory((struct span){ 0 });
	struct perf_map map = { 0 };

	append(fd, "10 8 old\n20 8 half");
	perf_map_update(&map, fd, false);
	assert_string_equal(name_at(&map, 0x20), "");
	append(fd, "-written\n14 8 new\n");
	perf_map_update(&map, fd, false);
	assert_string_equal(name_at(&map, 0x20), "half-written");
	assert_string_equal(name_at(&map, 0x14), "new");
	assert_string_equal(name_at(&map, 0x10), "");
	lseek(fd, 0, SEEK_SET);
	append(fd, "10 8 a list that replaces the earlier one, and is longer\n");
	perf_map_update(&map, fd, false);
	assert_string_equal(name_at(&map, 0x20), "");
	assert_non_null(strstr(name_at(&map, 0x10), "replaces"));
	perf_map_deinit(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_address_space_agrees_with_an_array),
		cmocka_unit_test(expressions_compute_or_fail),
		cmocka_unit_test(a_perf_map_reads_the_same_however_it_was_saved),
		cmocka_unit_test(a_perf_map_follows_a_file_that_grows_or_is_rewritten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
