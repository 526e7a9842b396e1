/* Which forks `sonde record --trace` takes for the target's, as the count in its gap shows. */
#include "unit.h"

#include <unistd.h>

#include "record/trace_filter.h"

/* Above every id that Linux gives out. */
enum {
	CHILD = 5000000,
	GRANDCHILD,
	STRANGER
};

struct fork {
	int32_t parent;
	int32_t child;
};

static void assert_started(const struct fork *forks, size_t count, const char *expected)
{
	CLEANUP(target_deinit) struct target target = { 0 };
	CLEANUP(profile_deinit) struct profile profile;
	AUTO_FREE struct session_config *config = NEW(struct session_config);
	struct trace_filter *filter;

	profile_init(&profile);
	vector_push(&target.pids, (uint32_t)getpid());
	config->rule_count = 1;
	assert_null(trace_filter_create(config, &target, &profile, &filter));
	for (size_t i = 0; i < count; i++)
		trace_filter_take_fork(filter, forks[i].child, forks[i].child, forks[i].parent,
				       forks[i].parent);
	trace_filter_add_gaps(filter);
	trace_filter_destroy(filter);
	assert_non_null(strstr(profile_metadata(&profile, METADATA_GAP), expected));
}

TEST(a_child_s_children_belong_to_the_target)
{
	const struct fork forks[] = { { getpid(), CHILD }, { CHILD, GRANDCHILD } };

	assert_started(forks, COUNT_OF(forks), "started 2 tasks");
}

TEST(those_of_a_stranger_who_got_the_child_s_pid_do_not)
{
	const struct fork forks[] = { { getpid(), CHILD },
				      { STRANGER, CHILD },
				      { CHILD, GRANDCHILD } };

	assert_started(forks, COUNT_OF(forks), "started 1 task,");
}

TEST(a_child_that_is_met_twice_counts_once)
{
	const struct fork forks[] = { { getpid(), CHILD }, { getpid(), CHILD } };

	assert_started(forks, COUNT_OF(forks), "started 1 task,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_child_s_children_belong_to_the_target),
		cmocka_unit_test(those_of_a_stranger_who_got_the_child_s_pid_do_not),
		cmocka_unit_test(a_child_that_is_met_twice_counts_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
