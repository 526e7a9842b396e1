/* The tables that follow a report of waits: the longest ones, and who woke whom. */
#pragma once

#include "base/output.h"
#include "views/timesheet.h"

void wait_report_write(const struct timesheet *sheet, struct output *output);
