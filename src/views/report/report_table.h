/* One event's table in the text report: flat or as a hierarchy, with a tree under each row. */
#pragma once

#include "views/report/report.h"

/* Returns the number of rows. */
size_t report_table_write(const struct stack_counts *stack_counts, uint16_t event,
			  const struct report_style *style, struct frame_cache *cache,
			  struct output *output);
