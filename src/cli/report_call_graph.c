/* Parses the value of `report -g`, with perf's keywords and their abbreviations. */
#include "cli/report_call_graph.h"

#include <unistd.h>

#include "base/parse.h"
#include "base/text.h"
#include "cli/options.h"

enum aspect {
	ASPECT_NONE,
	ASPECT_FORM,
	ASPECT_ORDER,
	ASPECT_VALUE,
	ASPECT_KEY,
};

struct keyword {
	const char *name;
	enum aspect aspect;
	int choice;
	const char *refusal; /* what it does in perf, if it does nothing here */
};

/* In the order in which perf tries them on an abbreviation. */
static const struct keyword keywords[] = {
	{ "graph", ASPECT_FORM, TREE_GRAPH, NULL },
	{ "flat", ASPECT_FORM, TREE_FLAT, NULL },
	{ "fractal", ASPECT_FORM, 0, "gives each branch its share of its parent; use -g graph" },
	{ "folded", ASPECT_FORM, TREE_FOLDED, NULL },
	{ "none", ASPECT_NONE, 0, NULL },
	{ "caller", ASPECT_ORDER, TREE_CALLER_FIRST, NULL },
	{ "callee", ASPECT_ORDER, TREE_CALLEE_FIRST, NULL },
	{ "function", ASPECT_KEY, 0, NULL },
	{ "address", ASPECT_KEY, 0, "tells frames apart by address; try `sonde fold --lines`" },
	{ "srcline", ASPECT_KEY, 0, "tells frames apart by line; `sonde fold --lines` does" },
	{ "branch", ASPECT_KEY, 0, "adds last branch records to the stacks" },
	{ "percent", ASPECT_VALUE, TREE_PERCENT, NULL },
	{ "period", ASPECT_VALUE, TREE_PERIOD, NULL },
	{ "count", ASPECT_VALUE, TREE_COUNT, NULL },
};

static const struct keyword *find_keyword(const char *word)
{
	for (size_t i = 0; *word && i < COUNT_OF(keywords); i++) {
		if (text_starts_with(keywords[i].name, word))
			return &keywords[i];
	}
	return NULL;
}

bool call_graph_is_value(const char *word)
{
	AUTO_FREE char *copy = string_copy(word);
	size_t known = 0;
	size_t unknown = 0;

	for (char *rest = copy, *part; (part = strsep(&rest, ","));)
		++*(find_keyword(part) || parse_decimal(part, &(double){ 0 }) ? &known : &unknown);
	/* These are values only if no file has the name: a list with a mistake in it, which should
	 * be told so, and an abbreviation of a letter or two. */
	if (unknown || (strlen(word) <= 2 && find_keyword(word)))
		return known && access(word, F_OK);
	return true;
}

static struct error *apply_keyword(struct call_graph_choice *choice, const struct keyword *keyword)
{
	if (keyword->refusal) {
		AUTO_FREE char *as_typed = string_format("-g %s", keyword->name);

		return option_refuse(as_typed, keyword->refusal);
	}
	if (keyword->aspect == ASPECT_NONE)
		choice->is_refused = true;
	else if (keyword->aspect == ASPECT_FORM)
		choice->style.form = (enum tree_form)keyword->choice;
	else if (keyword->aspect == ASPECT_ORDER)
		choice->style.order = (enum tree_order)keyword->choice;
	else if (keyword->aspect == ASPECT_VALUE)
		choice->style.value = (enum tree_value)keyword->choice;
	return NULL;
}

struct error *call_graph_parse(struct call_graph_choice *choice, const char *value)
{
	AUTO_FREE char *copy = value ? string_copy(value) : NULL;
	bool has_threshold = false;

	choice->is_wanted = true;
	/* The commonest words never name a file. */
	if (value && !TEXT_IS_ANY(value, "graph", "none", "caller", "callee") &&
	    find_keyword(value) && !access(value, F_OK))
		choice->namesake = value;
	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		const struct keyword *keyword = find_keyword(word);

		if (keyword)
			TRY(apply_keyword(choice, keyword));
		else if (has_threshold ? parse_unsigned(word, &choice->style.limit)
				       : parse_decimal(word, &choice->style.least_percent))
			has_threshold = true;
		else
			return option_wrong(
				"-g", value,
				"some of: graph, flat, folded or none; caller or callee; percent, "
				"period or count; a least percentage, then a limit. An example is "
				"callee,2");
	}
	return NULL;
}
