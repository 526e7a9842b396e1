/* The tables that follow a report of waits: the longest ones, and who woke whom. */
#pragma once

#include "base/output.h"
#include "views/timesheet.h"

/* `separator` may be NULL; see struct columns. */
void wait_report_write(const struct timesheet *sheet, const char *separator, struct output *output);
