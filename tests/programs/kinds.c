/* Builds with LTTng too. tests/samples/lttng-kinds is LTTng 2.13's trace of it. */
#include <lttng/tracef.h>
#include <lttng/tracelog.h>

#include "kinds_tp.h"
#include "newer_tp.h"

int main(void)
{
	const short items[] = { 1, -2, 3 };
	const int numbers[] = { 0, 6, 10, -3, 99 };

	for (unsigned i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		tracepoint(kinds, numbers, numbers[i], i % 2, numbers[i] * 1e7 / 3);
	/* Empty texts come first: babeltrace2 2.0.4 may print an earlier event's text for one. */
	tracepoint(kinds, rows, items, 0, "a\0cd");
	tracepoint(kinds, rows, items, 3, "abcdef");
	tracepoint(kinds, asked, "");
	tracepoint(kinds, asked, "caf\xc3\xa9 \"?\"\n\t\x01\\");
	tracepoint(kinds, asked, "a string that is longer than the short ones");
	tracepoint(kinds, answered, NULL);
	if (tracepoint_enabled(kinds, bare))
		do_tracepoint(kinds, bare);
	lttng_ust_tracepoint(newer, step, -5, 0);
	tracef("%s %600d", "long", 7);
#line 100 "kinds.c"
	tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR, "code %d", 3);
	return 0;
}
