/* Calls getppid() again and again, and prints the nanoseconds that a call took in the best batch.
 */
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	BATCHES = 40,
	CALLS = 100000,
};

static double nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void)
{
	double best = 0;

	for (int batch = 0; batch < BATCHES; batch++) {
		double start = nanoseconds();

		for (int call = 0; call < CALLS; call++)
			syscall(SYS_getppid);
		double each = (nanoseconds() - start) / CALLS;

		best = !batch || each < best ? each : best;
	}
	printf("each %.1f\n", best);
	return 0;
}
