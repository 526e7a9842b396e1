/* The value of `report -g`: perf's words and numbers, in any order, with commas between. */
#pragma once

#include "base/error.h"
#include "views/report/report_tree.h"

struct call_graph_choice {
	struct tree_style style; /* its order is TREE_NONE until one is named */
	bool is_wanted;
	bool is_refused;
	const char *namesake; /* the value, if a file of that name may have been meant */
};

/* Whether a word after -g is its value, and not the file to read. */
bool call_graph_is_value(const char *word);
/* `value` may be NULL. */
MUST_CHECK struct error *call_graph_parse(struct call_graph_choice *choice, const char *value);
