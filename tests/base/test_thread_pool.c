/* The thread pool. */
#include <stdatomic.h>
#include <unistd.h>

#include "base/thread_pool.h"
#include "unit.h"

struct jobs {
	atomic_size_t next;
	size_t count;
	size_t helper_count;
	uint8_t times_done[256];
};

static void do_jobs(void *context, size_t thread)
{
	struct jobs *jobs = context;

	for (size_t i; (i = atomic_fetch_add(&jobs->next, 1)) < jobs->count;) {
		if (i % 64 == 0)
			usleep(1);
		jobs->times_done[i] += thread <= jobs->helper_count;
	}
}

TEST(a_pool_has_done_each_job_once_when_it_returns)
{
	struct thread_pool *pool = thread_pool_create();

	for (int round = 0; round < 2000; round++) {
		struct jobs jobs = { .count = random_below(256), .helper_count = random_below(6) };

		thread_pool_run(pool, jobs.helper_count, do_jobs, &jobs);
		for (size_t i = 0; i < jobs.count; i++)
			assert_int_equal(jobs.times_done[i], 1);
	}
	thread_pool_destroy(pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pool_has_done_each_job_once_when_it_returns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
