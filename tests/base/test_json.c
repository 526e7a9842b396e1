/* The JSON writer's punctuation and numbers. test_json_strings.py covers its strings. */
#include <inttypes.h>
#include <math.h>

#include "base/json.h"
#include "base/memory.h"
#include "unit.h"

TEST(integers_read_as_printf_gives_them)
{
	static const uint64_t edges[] = { 0, 9, 10, INT64_MAX, (uint64_t)INT64_MIN, UINT64_MAX };

	for (size_t i = 0; i < 10000; i++) {
		uint64_t value = i < COUNT_OF(edges) ? edges[i] : random_word() >> random_below(64);
		AUTO_FREE char *expected =
			string_format("%" PRIu64 ",%" PRId64, value, (int64_t)value);
		LOCAL_BUFFER(out);
		struct json json = { .out = &out };

		json_unsigned(&json, NULL, value);
		json_signed(&json, NULL, (int64_t)value);
		assert_string_equal(buffer_text(&out), expected);
	}
}

TEST(lines_and_spacing)
{
	LOCAL_BUFFER(out);
	struct json json = { &out, .is_spaced = true };

	json_open(&json, NULL, '{');
	json_real_fixed(&json, "a", 0.5, 2);
	json_real_fixed(&json, "b", NAN, 2);
	json_close(&json, '}');
	json_end_line(&json);
	json.is_spaced = false;
	json_open(&json, NULL, '{');
	JSON_TEXTS(&json, "c", "x", "y");
	json_break_line(&json);
	json_empty_array(&json, "d");
	json_close(&json, '}');
	assert_string_equal(buffer_text(&out),
			    "{\"a\" : 0.50, \"b\" : null}\n{\"c\":[\"x\",\"y\"],\n\"d\":[]}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(integers_read_as_printf_gives_them),
		cmocka_unit_test(lines_and_spacing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
