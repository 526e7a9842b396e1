#include "kernel/own_limits.h"

#include <string.h>

#include "base/file.h"

struct rlimit own_limits_allow_many_files(void)
{
	struct rlimit earlier = { 0 };

	getrlimit(RLIMIT_NOFILE, &earlier);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ earlier.rlim_max, earlier.rlim_max });
	return earlier;
}

void own_limits_yield_memory(void)
{
	static const char most_expendable[] = "1000";
	AUTO_CLOSE int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	file_write_all(fd, most_expendable, strlen(most_expendable));
}
