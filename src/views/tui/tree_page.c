/*
 * The terminal browser's collapsible call tree. It indents only where it forks, so a deep stack
 * stays on the screen.
 */
#include "views/tui/state.h"

/* When the page first opens, nodes with this share are unfolded. */
#define FIRST_UNFOLDED_PERCENT 20.0
#define UNFOLD_ALL_PERCENT 0.1
#define DEEPEST_INDENT 40

void tree_build(struct browser *browser)
{
	struct call_tree_shape shape = { .event = browser->setup.annotation.event,
					 .weight = WEIGHT_PERIOD,
					 .shows_inlined = !browser->setup.hides_inlined };
	const struct call_tree *tree = &browser->tree;

	call_tree_init(&browser->tree, &browser->stack_counts, shape);
	browser->path_keys = NEW_ARRAY(uint64_t, tree->nodes.count);
	for (size_t id = 1; id < tree->nodes.count; id++) {
		const char *name = call_node_name(tree, &tree->nodes.items[id]);

		browser->path_keys[id] =
			hash_mix(browser->path_keys[tree->nodes.items[id].parent] + 1,
				 hash_bytes(name, strlen(name)));
	}
}

static uint64_t key_at(const struct browser *browser, size_t place)
{
	return browser->path_keys[browser->tree.order.items[place]];
}

static double share_of(const struct browser *browser, uint64_t weight)
{
	return percent(weight, browser->tree.nodes.items[0].total);
}

static void unfold_above(struct browser *browser, double least_percent)
{
	for (size_t place = 1; place < browser->tree.order.count; place++) {
		if (share_of(browser, call_tree_at(&browser->tree, place)->total) >= least_percent)
			map_put(&browser->unfolded, key_at(browser, place), browser);
	}
}

struct pending {
	uint64_t weight;
	size_t place;
	int indent;
};

typedef VECTOR(struct pending) pending_vector;

/* The heaviest goes last, to be taken first. */
static void push_children(const struct call_tree *tree, struct pending parent,
			  pending_vector *waiting)
{
	size_t first = waiting->count;

	call_tree_each_child(child, tree, parent.place)
		vector_push(waiting, { call_tree_at(tree, child)->total, child, parent.indent });
	for (size_t i = first; parent.place && waiting->count > first + 1 && i < waiting->count;
	     i++)
		waiting->items[i].indent += 2;
	if (waiting->count > first)
		qsort(waiting->items + first, waiting->count - first, sizeof(*waiting->items),
		      compare_leading_u64);
}

void page_tree(struct browser *browser)
{
	CLEANUP(free_pointer_at) pending_vector waiting = { 0 };
	const struct call_tree *tree = &browser->tree;

	if (!browser->has_opened_tree)
		unfold_above(browser, FIRST_UNFOLDED_PERCENT);
	browser->has_opened_tree = tree->nodes.count > 1;
	buffer_append_text(&browser->heading, "  Total    Self  Call tree");
	push_children(tree, (struct pending){ 0 }, &waiting);
	while (waiting.count) {
		struct pending next = waiting.items[--waiting.count];
		const struct call_node *node = call_tree_at(tree, next.place);
		bool is_open = map_get(&browser->unfolded, key_at(browser, next.place));
		const char *name = call_node_name(tree, node);
		const char *mark = is_open ? "-" : "+";
		AUTO_FREE char *text = string_format(
			"%6.2f%% %6.2f%%  %*s%s %s", share_of(browser, node->total),
			share_of(browser, node->self), MIN(next.indent, DEEPEST_INDENT), "",
			node->size > 1 ? mark : " ", name);

		page_add(browser, (struct page_line){ text, call_node_function(tree, node),
						      key_at(browser, next.place),
						      pen_for_share(share_of(browser, node->self)),
						      next.place });
		if (is_open)
			push_children(tree, next, &waiting);
	}
}

/* Unfolding goes on through callers that have only one callee. */
static void unfold(struct browser *browser, size_t place)
{
	const struct call_tree *tree = &browser->tree;

	do
		map_put(&browser->unfolded, key_at(browser, place++), browser);
	while (call_tree_at(tree, place - 1)->size > 1 &&
	       call_tree_at(tree, place)->size == call_tree_at(tree, place - 1)->size - 1);
}

bool tree_take_key(struct browser *browser, int key)
{
	if (!browser->lines.count)
		return false;
	const struct page_line *line = &browser->lines.items[current_visit(browser)->cursor];
	bool is_open = map_get(&browser->unfolded, line->key);

	if (key == 'E')
		unfold_above(browser, UNFOLD_ALL_PERCENT);
	else if (key == 'C')
		map_deinit(&browser->unfolded);
	else if (key == KEY_GO_RIGHT || (key == '\n' && !is_open))
		unfold(browser, line->place);
	else if (key == KEY_GO_LEFT || key == '\n')
		map_remove(&browser->unfolded, line->key);
	else
		return false;
	return true;
}
