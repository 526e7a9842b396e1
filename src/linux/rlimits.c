#include "linux/rlimits.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/vector.h"

struct rlimit rlimits_allow_many_files(void)
{
	struct rlimit earlier = { 0 };

	getrlimit(RLIMIT_NOFILE, &earlier);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ earlier.rlim_max, earlier.rlim_max });
	return earlier;
}

int rlimits_probe_files(size_t count)
{
	LOCAL_VECTOR(int, fds);
	int number = 0;

	while (!number && fds.count < count) {
		vector_push(&fds, open("/", O_PATH | O_CLOEXEC));
		number = vector_last(&fds) < 0 ? errno : 0;
	}
	vector_each(fd, &fds)
		file_close(fd);
	return number == EMFILE || number == ENFILE ? number : 0;
}

struct error *rlimits_explain(int number)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	switch (number) {
	case EMFILE:
		return error_create("Sonde may have only %llu open files; raise `ulimit -n`",
				    (unsigned long long)files.rlim_cur);
	case ENFILE:
		return error_create("the machine has too many open files; raise fs.file-max");
	case ENOMEM:
		return error_create("the kernel gave Sonde no more memory; free some, or raise "
				    "`ulimit -v` or the memory.max of Sonde's cgroup");
	default:
		return NULL;
	}
}

void rlimits_raise_oom_score(void)
{
	static const char most_expendable[] = "1000";
	AUTO_CLOSE int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	file_write_all(fd, most_expendable, strlen(most_expendable));
}
