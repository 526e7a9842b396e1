#include "base/clock.h"

#include <pthread.h>

#include "base/memory.h"
#include "base/time_namespace.h"

uint64_t clock_namespace_offset;
static uint64_t offset_of_children;

static void adopt_offset_of_children(void)
{
	clock_namespace_offset = offset_of_children;
}

__attribute__((constructor)) static void find_offsets(void)
{
	clock_namespace_offset = (uint64_t)time_namespace_offset("/proc/self");
	offset_of_children = (uint64_t)time_namespace_offset_of_children("/proc/self");
	pthread_atfork(NULL, NULL, adopt_offset_of_children);
}

struct timespec clock_deadline(uint64_t time)
{
	uint64_t now = clock_now();
	uint64_t left = MIN(time - MIN(time, now), (uint64_t)INT64_MAX);
	uint64_t end = now + clock_namespace_offset + left;

	return (struct timespec){ (time_t)(end / SECOND), (long)(end % SECOND) };
}

uint64_t date_of(uint64_t time)
{
	return clock_read(CLOCK_REALTIME) - clock_now() + time;
}

char *format_date(const char *format, uint64_t time)
{
	time_t seconds = (time_t)(date_of(time) / SECOND);
	char text[64] = "";
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(text, sizeof(text), format, &local);
	return string_copy(text);
}
