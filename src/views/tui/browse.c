#include "views/tui/browse.h"

#include <poll.h>
#include <unistd.h>

#include "base/signals.h"
#include "base/text.h"

bool browse_is_possible(void)
{
	const char *kind = getenv("TERM");

	return isatty(STDOUT_FILENO) && kind && *kind && strcmp(kind, "dumb") != 0;
}

struct error *browse(const struct stack_counts *stack_counts, struct browser_setup setup)
{
	const char *target = profile_metadata(stack_counts->profile, METADATA_TARGET);
	CLEANUP(signals_deinit) struct signals signals;
	struct browser *browser;
	LOCAL_BUFFER(banner);

	signals_init(&signals);
	TRY(browser_create(setup, &browser));
	text_append_printable(&banner, target ? target : "");
	browser_set_banner(browser, buffer_text(&banner));
	browser_show(browser, stack_counts);
	while (!signals_ask_to_stop(&signals) && browser_step(browser) != BROWSER_QUIT) {
		struct pollfd waits[] = { { .fd = signals.fd, .events = POLLIN },
					  { .fd = browser_input_fd(), .events = POLLIN } };

		poll(waits, COUNT_OF(waits), -1);
	}
	browser_destroy(browser);
	return NULL;
}
