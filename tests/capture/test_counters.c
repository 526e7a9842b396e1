/*
 * Scaling of multiplexed counters, the metrics that `stat` derives, and the encoding of event names
 * and PMU terms.
 */
#include <linux/perf_event.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analysis/counter_metrics.h"
#include "linux/pmu.h"
#include "unit.h"
#include "views/stat/count_table.h"

static struct count counted(const char *event, double value)
{
	return (struct count){ event,
			       strstr(event, "clock") ? "msec" : "",
			       -1,
			       true,
			       { 1, value, 0 },
			       { 1, 500, 0 },
			       { 1, 500, 0 } };
}

static char *print(struct count *counts, size_t count, struct count_style style)
{
	count_vector vector = { counts, count, count };
	struct buffer out = { 0 };

	count_table_write(
		&(struct count_table){ .target = "x", .counts = &vector, .elapsed = { 1, 4, 0 } },
		style, &out);
	return buffer_text(&out);
}

static void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("'%s' is not in:\n%s", part, text);
}

TEST(a_shared_counter_is_scaled_up)
{
	assert_true(counter_reading_scaled((struct counter_reading){ 1000, 400, 100 }) == 4000);
	assert_true(counter_reading_scaled((struct counter_reading){ 1000, 400, 400 }) == 1000);
	assert_true(counter_reading_scaled((struct counter_reading){ 1ULL << 50, 1ULL << 41,
								     1ULL << 40 }) == 0x1p51);
}

TEST(a_series_has_its_mean_and_error)
{
	struct series series = { 0 };

	for (int i = 1; i <= 5; i++)
		series_add(&series, 1e12 + i);
	assert_true(series.mean == 1e12 + 3 && fabs(series_error(&series) - sqrt(0.5)) < 1e-6);
}

TEST(a_count_of_the_whole_time_shows_no_percentage)
{
	struct count count = counted("faults", 1);

	/* 100 times this mean, divided by it, is less than 100. */
	count.running.mean = count.enabled.mean = 1.0 / 3;
	AUTO_FREE char *table = print(&count, 1, (struct count_style){ 0 });

	assert_null(strstr(table, "(100.00%)"));
}

TEST(hardware_counts_give_their_metrics)
{
	struct count counts[] = {
		counted("task-clock", 2000),	 counted("cycles", 6e9),
		counted("instructions", 3e9),	 counted("branches", 4e8),
		counted("branch-misses", 1e7),	 counted("LLC-loads", 8e7),
		counted("LLC-load-misses", 2e7), counted("instructions:u", 1e9),
	};

	counts[5].running.mean = 125;
	AUTO_FREE char *table = print(counts, COUNT_OF(counts), (struct count_style){ 0 });
	AUTO_FREE char *values =
		print(counts, COUNT_OF(counts), (struct count_style){ .separator = "," });

	assert_contains(table, "0.500 CPUs utilized");
	assert_contains(table, "3.000 GHz");
	assert_contains(table, "0.50 insn per cycle");
	assert_contains(table, "2.50% of all branches");
	assert_contains(table, "25.00% of all LL-cache accesses");
	assert_contains(table, "(25.00%)");
	assert_contains(
		table,
		"IPC 0.50 with 6.7 last-level cache misses in 1,000 instructions points to memory");
	assert_contains(values, "3000000000,,instructions,500,100.00,0.50,insn per cycle\n");
	/* It has no cycles of its own to be divided by. */
	assert_contains(values, "instructions:u,500,100.00,500.000,M/sec\n");
}

TEST(each_kind_of_core_has_its_own_metrics)
{
	struct count counts[] = {
		counted("task-clock", 2000),
		counted("cpu_core/cycles/", 1e9),
		counted("cpu_atom/cycles/", 4e9),
		counted("cpu_core/instructions/", 3e9),
		counted("cpu_atom/instructions/", 2e9),
		counted("cpu_atom/instructions/u", 1e9),
	};
	AUTO_FREE char *table = print(counts, COUNT_OF(counts), (struct count_style){ 0 });

	assert_contains(table, "3.00 insn per cycle");
	assert_contains(table, "0.50 insn per cycle");
	assert_null(strstr(table, "0.25 insn per cycle"));
	assert_null(strstr(table, "GHz"));
	assert_contains(table, "IPC 0.50 means");
}

TEST(suggestions_follow_the_counts)
{
	static const struct {
		double instructions;
		double cache_misses;
		double branch_misses;
		const char *words;
	} cases[] = {
		{ 500, 10, 0, "points to memory" },  { 1200, 0, 30, "cannot be predicted" },
		{ 500, 0.1, 0, "few cache misses" }, { 500, 0, 0, "add -d" },
		{ 3000, 10, 1, "must do less" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct count counts[] = { counted("cycles", 1000),
					  counted("instructions", cases[i].instructions),
					  counted("cache-misses", cases[i].cache_misses),
					  counted("branch-misses", cases[i].branch_misses) };
		AUTO_FREE char *suggestion =
			counter_metrics_suggest(&(count_vector){ counts, COUNT_OF(counts), 0 });

		assert_contains(suggestion, cases[i].words);
	}
}

TEST(event_lists_are_encoded_as_the_kernel_defines)
{
	CLEANUP(free_pointer_at) event_choices events = { 0 };
	CLEANUP(arena_deinit) struct arena arena = { 0 };

	assert_null(event_list_parse("LLC-load-misses:k,{cycles:pp,r1a2}:u,dTLB-stores", &arena,
				     &events));
	assert_int_equal(events.count, 4);
	assert_int_equal(events.items[0].config[0],
			 PERF_COUNT_HW_CACHE_LL | PERF_COUNT_HW_CACHE_RESULT_MISS << 16);
	assert_true(events.items[0].kernel_only && events.items[1].user_only &&
		    events.items[1].precision == 2);
	assert_true(events.items[2].follows_leader && events.items[2].type == PERF_TYPE_RAW &&
		    events.items[2].config[0] == 0x1a2);
	assert_int_equal(events.items[3].config[0],
			 PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_OP_WRITE << 8);
	assert_false(events.items[1].follows_leader || events.items[3].follows_leader);
}

static void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

/* It makes its sysfs in the current folder. */
TEST(a_pmus_terms_go_where_its_format_says)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	struct event_choice event = { .name = "given" };

	assert_false(mkdir("cpu", 0700) || mkdir("cpu/format", 0700) || mkdir("cpu/events", 0700));
	write_file("cpu/type", "4\n");
	write_file("cpu/format/event", "config:0-7,32-35\n");
	write_file("cpu/format/edge", "config:18\n");
	write_file("cpu/format/latency", "config1:0-15\n");
	write_file("cpu/events/loads", "event=0x1cd,latency=3\n");
	write_file("cpu/events/loads.scale", "0.5\n");
	assert_null(pmu_encode(".", "cpu", "loads,edge,latency=30,name=mine", &arena, &event));
	assert_true(event.type == 4 && event.config[0] == 0x1000400cd && event.config[1] == 30 &&
		    event.scale == 0.5);
	assert_string_equal(event.name, "mine");
	assert_true(pmu_find_alias(".", "loads", &arena, &event));
	assert_true(error_discard(pmu_encode(".", "cpu", "event=0x1000", &arena, &event)));
	assert_true(error_discard(pmu_encode(".", "cpu", "colour=1", &arena, &event)));
	/* Read as 0, these would open a generic hardware event. */
	for (const char *const *type = (const char *[]){ "", "cpu\n", "4294967296\n", NULL }; *type;
	     type++) {
		write_file("cpu/type", *type);
		assert_true(error_discard(pmu_encode(".", "cpu", "loads", &arena, &event)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_shared_counter_is_scaled_up),
		cmocka_unit_test(a_series_has_its_mean_and_error),
		cmocka_unit_test(a_count_of_the_whole_time_shows_no_percentage),
		cmocka_unit_test(hardware_counts_give_their_metrics),
		cmocka_unit_test(each_kind_of_core_has_its_own_metrics),
		cmocka_unit_test(suggestions_follow_the_counts),
		cmocka_unit_test(event_lists_are_encoded_as_the_kernel_defines),
		cmocka_unit_test(a_pmus_terms_go_where_its_format_says),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
