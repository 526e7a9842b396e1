/* Shows finished stack counts in the terminal browser, until the user quits. */
#pragma once

#include "views/tui/browser.h"

/* Whether stdout is a terminal that the browser can use. */
bool browse_is_possible(void);
MUST_CHECK struct error *browse(const struct stack_counts *stack_counts,
				struct browser_setup setup);
