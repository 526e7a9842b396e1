/* The table printer, padded and with a separator. */
#include <locale.h>

#include "unit.h"
#include "views/text_table.h"

static void assert_prints(const char *separator, const char *expected)
{
	static const char *const rows[][3] = { { "1", "日本語", "a,b" },
					       { "22", "longer than widest", "c" } };
	LOCAL_TEXT_TABLE(table) = text_table_like_perf(separator);
	LOCAL_BUFFER(out);

	table.widest = 8;
	text_table_add_column(&table, "N", ALIGN_RIGHT, 3);
	text_table_add_column(&table, "Name", ALIGN_LEFT, 0);
	text_table_add_column(&table, "Last", ALIGN_LEFT, 0);
	for (size_t i = 0; i < 6; i++)
		text_table_fit(&table, i % 3, rows[i / 3][i % 3]);
	text_table_append_headings(&table, &out);
	text_table_append_rule(&table, &out);
	for (size_t i = 0; i < 6; i++)
		text_table_append_cell(&table, i % 3, rows[i / 3][i % 3], &out);
	assert_string_equal(buffer_text(&out), expected);
}

TEST(a_long_cell_shifts_only_its_own_row)
{
	assert_prints(NULL, "#   N  Name      Last\n"
			    "# ...  ........  ....\n"
			    "#\n"
			    "    1  日本語    a,b\n"
			    "   22  longer than widest  c\n");
}

TEST(a_cell_cannot_hold_the_separator)
{
	assert_prints(",", "# N,Name,Last\n1,日本語,a.b\n22,longer than widest,c\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_cell_shifts_only_its_own_row),
		cmocka_unit_test(a_cell_cannot_hold_the_separator),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
