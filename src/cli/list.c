#include "base/output.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "live/event_listing.h"

struct error *command_list(char **argv, int *status)
{
	const char *wanted = NULL;
	struct command_line line = {
		.usage = "sonde list [sw|hw|cache|pmu|tracepoint|PATTERN]",
		.summary = "Lists the events that -e can take on this machine.",
		.file = &wanted,
	};
	LOCAL_OUTPUT(output);

	(void)status;
	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	TRY(output_init(&output, "-", OUTPUT_SHARED));
	TRY(event_listing_write(wanted, &output.pending));
	return output_flush(&output);
}
