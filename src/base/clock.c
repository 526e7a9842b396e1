#include "base/clock.h"

#include "base/memory.h"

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
