/* Containers, LEB128, printable text, and the parsers of numbers and lists. */
#include <locale.h>
#include <wchar.h>
#include <wctype.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/intern_table.h"
#include "base/map.h"
#include "base/parse.h"
#include "base/text.h"
#include "unit.h"

TEST(leb128_survives_a_round_trip)
{
	for (int i = 0; i < 10000; i++) {
		uint64_t value = random_word() >> random_below(64);
		int64_t signed_value = (int64_t)random_word() >> random_below(64);
		LOCAL_BUFFER(bytes);

		buffer_append_uleb(&bytes, value);
		buffer_append_sleb(&bytes, signed_value);
		struct cursor whole = cursor_over(bytes.data, bytes.size);
		struct cursor cut = cursor_over(bytes.data, bytes.size - 1);

		assert_int_equal(cursor_uleb(&whole), value);
		assert_int_equal(cursor_sleb(&whole), signed_value);
		assert_true(!whole.failed && !whole.left);
		cursor_uleb(&cut);
		cursor_sleb(&cut);
		assert_true(cut.failed);
	}
}

TEST(a_map_agrees_with_an_array)
{
	static char values[300];
	void *expected[COUNT_OF(values)] = { 0 };
	struct map map = { 0 };

	for (int i = 0; i < 100000; i++) {
		uint32_t key = random_below(COUNT_OF(values));

		assert_ptr_equal(map_get(&map, key), expected[key]);
		if (random_below(2)) {
			expected[key] = &values[random_below(COUNT_OF(values))];
			map_put(&map, key, expected[key]);
		} else {
			assert_ptr_equal(map_remove(&map, key), expected[key]);
			expected[key] = NULL;
		}
	}
	map_deinit(&map);
}

TEST(a_vector_indexed_by_id_agrees_with_an_array)
{
	CLEANUP(free_pointer_at) id_vector vector = { 0 };
	uint32_t array[500] = { 0 };
	size_t count = 0;

	for (uint32_t step = 1; step < COUNT_OF(array); step++) {
		size_t index = random_below(step);

		/* What a vector held before it was emptied must not show through. */
		if (!random_below(100)) {
			vector.count = count = 0;
			memset(array, 0, sizeof(array));
		}
		*vector_slot(&vector, index) += step;
		array[index] += step;
		count = MAX(count, index + 1);
		assert_int_equal(vector.count, count);
		for (size_t i = 0; i < COUNT_OF(array); i++)
			assert_int_equal(vector_at_or_zero(&vector, i), array[i]);
	}
}

TEST(a_table_gives_equal_keys_one_id)
{
	INTERN_TABLE(uint64_t) table = { 0 };

	for (int i = 0; i < 50000; i++) {
		uint64_t key = random_below(1000);
		uint32_t id = intern_table_add(&table, &key, sizeof(key));

		assert_int_equal(table.items[id], key);
	}
	assert_int_equal(table.count, 1000);
	intern_table_deinit(&table);
}

TEST(any_bytes_become_printable_text)
{
	for (int i = 0; i < 20000; i++) {
		static const uint8_t awkward[] = { 0xc2, 0xe2, 0x80, 0xae, 0xed, 0xa0,
						   0xf4, 0x90, 0x9b, 0xef, 0xbf };
		char raw[9] = "";
		wchar_t letters[4 * sizeof(raw)];
		LOCAL_BUFFER(once);
		LOCAL_BUFFER(twice);

		for (size_t j = 0; j < sizeof(raw) - 1; j++)
			raw[j] = (char)(random_below(2) ? awkward[random_below(sizeof(awkward))]
							: 1 + random_below(255));
		text_append_printable(&once, raw);
		text_append_printable(&twice, buffer_text(&once));
		assert_string_equal(buffer_text(&twice), buffer_text(&once));
		size_t count = mbstowcs(letters, buffer_text(&once), COUNT_OF(letters));

		assert_in_range(count, 1, COUNT_OF(letters) - 1);
		for (size_t j = 0; j < count; j++)
			assert_true(!iswcntrl((wint_t)letters[j]) && letters[j] != 0x202e &&
				    letters[j] != 0xffff && letters[j] <= 0x10ffff);
	}
}

TEST(widths_count_terminal_cells)
{
	assert_int_equal(text_width("größe"), 5);
	assert_int_equal(text_width("日本"), 4);
	assert_int_equal(text_prefix_length("日本", 3), strlen("日"));
}

TEST(numbers_and_lists_as_people_type_them)
{
	static const char *const bad_lists[] = { "", "a", "1-", "3-1", "-1", "1-101", "1;2" };
	CLEANUP(free_pointer_at) id_vector ids = { 0 };
	uint64_t value;

	assert_true(parse_id_list("7,2-4,3", 100, &ids));
	assert_int_equal(ids.count, 4);
	assert_memory_equal(ids.items, ((uint32_t[]){ 2, 3, 4, 7 }), 4 * sizeof(uint32_t));
	for (size_t i = 0; i < COUNT_OF(bad_lists); i++)
		assert_false(parse_id_list(bad_lists[i], 100, &ids));
	assert_true(parse_duration("1.5", &value) && value == 1500 * MILLISECOND);
	assert_true(parse_duration("2m", &value) && value == 120 * SECOND);
	assert_true(parse_size("16K", &value) && value == 16 * KIB);
	assert_false(parse_duration("1e99", &value) || parse_duration("nan", &value));
	assert_false(parse_unsigned("18446744073709551616", &value) ||
		     parse_unsigned("-1", &value));
}

TEST(commas_inside_brackets_stay_in_their_item)
{
	CLEANUP(free_pointer_at) text_vector items = { 0 };
	CLEANUP(arena_deinit) struct arena arena = { 0 };

	parse_text_list("f(int, char),g<a, b>,h", &arena, &items);
	assert_int_equal(items.count, 3);
	assert_string_equal(items.items[1], "g<a, b>");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leb128_survives_a_round_trip),
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(a_vector_indexed_by_id_agrees_with_an_array),
		cmocka_unit_test(a_table_gives_equal_keys_one_id),
		cmocka_unit_test(any_bytes_become_printable_text),
		cmocka_unit_test(widths_count_terminal_cells),
		cmocka_unit_test(numbers_and_lists_as_people_type_them),
		cmocka_unit_test(commas_inside_brackets_stay_in_their_item),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
