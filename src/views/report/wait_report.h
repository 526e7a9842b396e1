/* The tables that follow a report of waits: the longest ones, and who woke whom. */
#pragma once

#include "analysis/wall_time.h"
#include "base/output.h"

/* `separator` may be NULL; see struct columns. */
void wait_report_write(const struct timesheet *sheet, const char *separator, struct output *output);
