#include "views/call_tree.h"

#include "base/text.h"

struct step {
	string_id name;
	uint32_t kind;
};

/* A frame's name as this tree spells it. */
struct spelling {
	string_id name;
	string_id file;
	uint32_t line;
	/* The key ends here. */
	string_id spelled;
};

struct builder {
	struct call_tree *tree;
	struct call_tree_shape shape;
	struct frame_cache cache;
	bool is_before;
	TABLE(struct spelling) spellings;
	frame_vector frames;
	VECTOR(struct step) path; /* innermost first */
};

static string_id spell_anew(struct builder *builder, struct spelling spelling)
{
	struct frame_cache *cache = &builder->cache;
	AUTO_FREE char *text = frame_name_with_line(
		frame_text(cache, spelling.name), frame_text(cache, spelling.file), spelling.line);

	for (char *next = text; builder->shape.is_for_folding && (next = strchr(next, ';'));)
		*next = ':';
	if (!builder->shape.is_for_folding)
		text[frame_name_length_unmarked(text)] = '\0';
	return strings_intern(&builder->tree->names, text);
}

static void add_step(struct builder *builder, struct spelling spelling, uint32_t kind)
{
	uint32_t id =
		table_intern(&builder->spellings, &spelling, offsetof(struct spelling, spelled));
	struct spelling *known = &builder->spellings.items[id];

	if (!known->spelled)
		known->spelled = spell_anew(builder, spelling);
	vector_push(&builder->path, { known->spelled, kind });
}

static void trace_path(struct builder *builder, const struct tally_row *row)
{
	struct frame_cache *cache = &builder->cache;

	builder->path.count = 0;
	vector_each(frame, &builder->frames) {
		bool has_line = builder->shape.shows_lines && frame->line;

		add_step(builder,
			 (struct spelling){ frame->name, has_line ? frame->file : 0,
					    has_line ? frame->line : 0, 0 },
			 cache->profile->modules.items[frame->module].kind);
	}
	if (row->is_cut)
		add_step(builder,
			 (struct spelling){ .name = strings_intern(&cache->texts, CUT_FRAME_NAME) },
			 MODULE_UNKNOWN);
	if (builder->shape.hides_threads || (!row->thread && cache->profile->has_only_sums))
		return;
	add_step(builder, (struct spelling){ .name = frame_cache_thread_name(cache, row->thread) },
		 MODULE_UNKNOWN);
}

static void add_path(struct builder *builder, uint64_t weight, bool is_waiting)
{
	struct call_tree *tree = builder->tree;
	size_t length = builder->path.count;
	uint32_t id = 0;

	tree->nodes.items[0].total += weight;
	tree->nodes.items[0].before += builder->is_before ? weight : 0;
	for (size_t depth = 0; depth < length; depth++) {
		struct step step =
			builder->path
				.items[builder->shape.is_reversed ? depth : length - 1 - depth];
		struct call_node node = { .parent = id,
					  .name = step.name,
					  .kind = step.kind,
					  .depth = (uint32_t)depth + 1 };

		id = table_intern(&tree->nodes, &node, offsetof(struct call_node, kind));
		tree->nodes.items[id].total += weight;
		tree->nodes.items[id].waiting += is_waiting ? weight : 0;
		tree->nodes.items[id].before += builder->is_before ? weight : 0;
	}
	tree->nodes.items[id].self += weight;
}

static int compare_siblings(const void *left, const void *right, void *context)
{
	const struct call_tree *tree = context;
	const struct call_node *a = &tree->nodes.items[*(const uint32_t *)left];
	const struct call_node *b = &tree->nodes.items[*(const uint32_t *)right];

	if (a->parent != b->parent)
		return COMPARE(a->parent, b->parent);
	return strcmp(call_node_name(tree, a), call_node_name(tree, b));
}

/*
 * A stack may be 100,000 frames deep, so this does not recurse. A parent's id is below its
 * children's: sizes add up going backwards, and places are handed out going forwards.
 */
static void put_in_order(struct call_tree *tree)
{
	size_t count = tree->nodes.count;
	struct call_node *nodes = tree->nodes.items;
	AUTO_FREE uint32_t *sorted = NEW_ARRAY(uint32_t, count);
	AUTO_FREE uint32_t *last_place = NEW_ARRAY(uint32_t, count);

	for (uint32_t id = (uint32_t)count - 1; id > 0; id--) {
		nodes[nodes[id].parent].size += ++nodes[id].size;
		sorted[id] = id;
	}
	nodes[0].size++;
	qsort_r(sorted + 1, count - 1, sizeof(*sorted), compare_siblings, tree);
	tree->order = (id_vector){ NEW_ARRAY(uint32_t, count), count, count };
	for (size_t i = 1; i < count; i++) {
		uint32_t id = sorted[i];
		uint32_t parent = tree->nodes.items[id].parent;

		last_place[id] = last_place[parent] + 1;
		last_place[parent] += nodes[id].size;
		tree->order.items[last_place[id]] = id;
	}
}

/* Each weight is multiplied by `scale`, unless that is 0. */
static void add_tally(struct call_tree *tree, const struct tally *tally,
		      struct call_tree_shape shape, double scale, bool is_before)
{
	struct builder builder = { .tree = tree, .shape = shape, .is_before = is_before };

	frame_cache_init(&builder.cache, tally->profile, shape.shows_inlined);
	vector_each(row, &tally->rows) {
		uint64_t weight = shape.weight == WEIGHT_PERIOD ? row->period : row->samples;

		if (row->event != shape.event)
			continue;
		frames_of_stack(&builder.cache, row->stack, &builder.frames);
		if (!filter_accepts_any_frame(tally->filter, &builder.cache, &builder.frames))
			continue;
		trace_path(&builder, row);
		add_path(&builder, scale > 0 ? (uint64_t)((double)weight * scale + 0.5) : weight,
			 row->activity);
	}
	frame_cache_deinit(&builder.cache);
	table_deinit(&builder.spellings);
	vector_deinit(&builder.frames);
	vector_deinit(&builder.path);
}

static void plant_root(struct call_tree *tree)
{
	*tree = (struct call_tree){ 0 };
	strings_init(&tree->names);
	vector_push(&tree->nodes,
		    { .parent = UINT32_MAX, .name = strings_intern(&tree->names, "all") });
}

void call_tree_init(struct call_tree *tree, const struct tally *tally, struct call_tree_shape shape)
{
	plant_root(tree);
	add_tally(tree, tally, shape, 0, false);
	put_in_order(tree);
}

void call_tree_init_compared(struct call_tree *tree, const struct tally *const tallies[2],
			     const struct call_tree_shape shapes[2])
{
	plant_root(tree);
	for (size_t i = 0; i < 2; i++) {
		struct tally_row total = tally_total(tallies[i], shapes[i].event);
		uint64_t whole = shapes[i].weight == WEIGHT_PERIOD ? total.period : total.samples;

		add_tally(tree, tallies[i], shapes[i], COMPARED_WEIGHT / (double)MAX(whole, 1),
			  i == 0);
	}
	put_in_order(tree);
}

void call_tree_deinit(struct call_tree *tree)
{
	strings_deinit(&tree->names);
	table_deinit(&tree->nodes);
	vector_deinit(&tree->order);
}
