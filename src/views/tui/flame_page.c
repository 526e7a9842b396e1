/* The terminal browser's flame graph, drawn in characters with the root at the top. */
#include "views/tui/state.h"

/* The place of the node with this key, or the root's. */
static size_t place_of(const struct browser *browser, uint64_t key)
{
	for (size_t place = 0; place < browser->tree.order.count; place++) {
		if (browser->path_keys[browser->tree.order.items[place]] == key)
			return place;
	}
	return 0;
}

static bool contains(const struct call_tree *tree, size_t outer, size_t place)
{
	return place - outer < call_tree_at(tree, outer)->size;
}

static size_t cursor_place(const struct browser *browser, size_t focus)
{
	size_t place = place_of(browser, browser->flame_cursor);

	return contains(&browser->tree, focus, place) ? place : focus;
}

const char *flame_function(const struct browser *browser)
{
	return call_node_function(
		&browser->tree,
		call_tree_at(&browser->tree, place_of(browser, browser->flame_cursor)));
}

static enum pen pen_of(const struct browser *browser, const struct call_node *node)
{
	static const enum pen by_kind[MODULE_KIND_COUNT] = { PEN_MARKER, PEN_NATIVE, PEN_KERNEL,
							     PEN_GENERATED };
	const char *name = call_node_name(&browser->tree, node);

	if (browser_matches(browser, name))
		return PEN_MATCH;
	return node->kind == MODULE_NATIVE && hash_bytes(name, strlen(name)) % 2
		       ? PEN_NATIVE_TOO
		       : by_kind[node->kind];
}

void flame_draw(struct browser *browser, int first_row, int rows)
{
	const struct call_tree *tree = &browser->tree;
	size_t focus = place_of(browser, browser->flame_focus);
	size_t cursor = cursor_place(browser, focus);
	const struct call_node *top = call_tree_at(tree, focus);
	const struct call_node *chosen = call_tree_at(tree, cursor);
	double scale = (double)screen_columns() / (double)MAX(top->total, 1);
	int scrolled = MAX((int)(chosen->depth - top->depth) - (rows - 2), 0);
	AUTO_FREE char *heading =
		string_format("%6.2f%%  %s", percent(chosen->total, tree->nodes.items[0].total),
			      call_node_name(tree, chosen));
	LOCAL_VECTOR(uint64_t, next_start); /* at each depth */

	screen_put(first_row - 1, 0, screen_columns(), PEN_BAR, heading);
	vector_push(&next_start, 0);
	for (size_t place = focus; contains(tree, focus, place); place++) {
		const struct call_node *node = call_tree_at(tree, place);
		size_t depth = node->depth - top->depth;
		uint64_t start = next_start.items[depth];
		int left = (int)((double)start * scale + 0.5);
		int right = (int)((double)(start + node->total) * scale + 0.5);
		int row = (int)depth - scrolled;

		next_start.items[depth] += node->total;
		next_start.count = depth + 1;
		vector_push(&next_start, start);
		if (right <= left || row < 0 || row >= rows)
			continue;
		AUTO_FREE char *label = string_format("|%s", call_node_name(tree, node));

		screen_put(first_row + row, left, right - left,
			   place == cursor ? PEN_CURSOR : pen_of(browser, node), label);
	}
}

static size_t heaviest_child(const struct call_tree *tree, size_t place)
{
	size_t heaviest = place;

	call_tree_each_child(child, tree, place) {
		if (heaviest == place ||
		    call_tree_at(tree, child)->total > call_tree_at(tree, heaviest)->total)
			heaviest = child;
	}
	return heaviest;
}

/* The nearest node in one direction that is at `depth` and wide enough to see. */
static size_t neighbour(const struct call_tree *tree, size_t focus, size_t place, size_t step,
			uint32_t depth)
{
	uint64_t least = call_tree_at(tree, focus)->total / (uint64_t)MAX(screen_columns(), 1);

	for (size_t next = place + step; contains(tree, focus, next); next += step) {
		if (call_tree_at(tree, next)->depth == depth &&
		    (depth < call_tree_at(tree, place)->depth ||
		     call_tree_at(tree, next)->total >= least))
			return next;
	}
	return place;
}

bool flame_take_key(struct browser *browser, int key)
{
	const struct call_tree *tree = &browser->tree;
	size_t focus = place_of(browser, browser->flame_focus);
	size_t cursor = cursor_place(browser, focus);
	uint32_t depth = call_tree_at(tree, cursor)->depth;

	if (key == KEY_GO_DOWN)
		cursor = heaviest_child(tree, cursor);
	else if (key == KEY_GO_UP)
		cursor = neighbour(tree, focus, cursor, SIZE_MAX, depth - 1);
	else if (key == KEY_GO_LEFT || key == KEY_GO_RIGHT)
		cursor = neighbour(tree, focus, cursor, key == KEY_GO_LEFT ? SIZE_MAX : 1, depth);
	else if (key == '\n')
		browser->flame_focus = browser->path_keys[tree->order.items[cursor]];
	else if (key == KEY_ESCAPE && focus)
		browser->flame_focus = 0;
	else
		return false;
	browser->flame_cursor = browser->path_keys[tree->order.items[cursor]];
	return true;
}
