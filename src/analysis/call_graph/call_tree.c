#include "analysis/call_graph/call_tree.h"

#include "analysis/command_names.h"
#include "base/text.h"

struct step {
	string_id name;
	string_id function;
	uint32_t kind;
};

/* A frame's name as this tree spells it. */
struct spelling {
	string_id name;
	string_id file;
	uint32_t line;
	module_id module;
	/* The key ends here. */
	struct step step;
};

struct builder {
	struct call_tree *tree;
	struct call_tree_shape shape;
	struct frame_cache *cache;
	bool is_before;
	INTERN_TABLE(struct spelling) spellings;
	VECTOR(struct spelling) last_spellings; /* by name; most names have only one */
	frame_vector frames;
	id_vector implied;	  /* the binaries that a stack's inner frames have settled */
	VECTOR(struct step) path; /* innermost first */
};

static string_id spell_anew(struct builder *builder, struct spelling spelling)
{
	struct frame_cache *cache = builder->cache;
	AUTO_FREE char *text = frame_name_with_line(
		frame_text(cache, spelling.name), frame_text(cache, spelling.file), spelling.line);

	for (char *next = text; builder->shape.is_for_folding && (next = strchr(next, ';'));)
		*next = ':';
	if (!builder->shape.is_for_folding)
		text[frame_name_length_unmarked(text)] = '\0';
	return strings_intern(&builder->tree->names, text);
}

static struct spelling look_up(struct builder *builder, const struct frame *frame,
			       struct spelling key)
{
	struct frame_cache *cache = builder->cache;
	uint32_t id = intern_table_add(&builder->spellings, &key, offsetof(struct spelling, step));
	struct step *step = &builder->spellings.items[id].step;

	if (!step->name) {
		string_id full_name = frame_full_name(cache, frame);

		step->function = step->name = spell_anew(builder, key);
		step->kind = cache->profile->modules.items[frame->module].kind;
		if (full_name != frame->name && !builder->shape.is_for_folding)
			step->function =
				strings_intern(&builder->tree->names, frame_text(cache, full_name));
	}
	return builder->spellings.items[id];
}

static void add_step(struct builder *builder, const struct frame *frame)
{
	bool has_line = builder->shape.shows_lines && frame->line;
	string_id file = has_line ? frame->file : 0;
	uint32_t line = has_line ? frame->line : 0;
	struct spelling *last = vector_slot(&builder->last_spellings, frame->name);

	if (!last->step.name || last->module != frame->module || last->file != file ||
	    last->line != line)
		*last = look_up(
			builder, frame,
			(struct spelling){ frame->name, file, line, .module = frame->module });
	vector_push(&builder->path, last->step);
}

static void add_marker(struct builder *builder, string_id name)
{
	add_step(builder, &(struct frame){ .name = name, .source = NO_SOURCE_FRAME });
}

/*
 * Folded stacks are told apart as whole lines. So once a function has shown which binary it is in,
 * by a name that no other binary has or by naming a build, its callers in that binary need no
 * qualifier.
 */
static void drop_implied_binaries(struct builder *builder)
{
	struct frame_cache *cache = builder->cache;

	builder->implied.count = 0;
	vector_each(frame, &builder->frames) {
		uint32_t binary = cache->ids.binaries[frame->module];
		bool is_implied = false;

		vector_each(seen, &builder->implied)
			is_implied |= *seen == binary;
		if (is_implied && !frame_yields(cache, frame))
			frame->name = frame_name_in_library(cache, frame);
		if (!is_implied && !frame->is_inlined &&
		    (cache->names->functions.binaries.items[binary].has_other_builds ||
		     frame->name == frame_name_in_library(cache, frame)))
			vector_push(&builder->implied, binary);
	}
}

static void trace_path(struct builder *builder, const struct stack_count *row)
{
	struct frame_cache *cache = builder->cache;

	builder->path.count = 0;
	if (builder->shape.is_for_folding && cache->names->in_one_command.count)
		drop_implied_binaries(builder);
	vector_each(frame, &builder->frames)
		add_step(builder, frame);
	if (row->is_cut)
		add_marker(builder, strings_intern(&cache->texts, CUT_FRAME_NAME));
	if (!builder->shape.hides_threads && (row->thread || !cache->profile->has_only_sums))
		add_marker(builder, frame_cache_thread_name(cache, row->thread));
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
					  .function = step.function,
					  .kind = step.kind,
					  .depth = (uint32_t)depth + 1 };

		id = intern_table_add(&tree->nodes, &node, offsetof(struct call_node, kind));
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
	if (a->name != b->name)
		return strcmp(call_node_name(tree, a), call_node_name(tree, b));
	return strcmp(call_node_function(tree, a), call_node_function(tree, b));
}

/*
 * Lays the nodes out in preorder. A stack may be 100,000 frames deep, so this does not recurse. A
 * parent's id is below its children's: subtree sizes add up going backwards, and indexes are handed
 * out going forwards.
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

static void rely_on_commands(struct frame_cache *cache, const struct stack_counts *stack_counts,
			     struct call_tree_shape shape)
{
	if (!shape.hides_threads)
		frame_cache_rely_on_commands(cache, stack_counts);
}

/* Each weight is multiplied by `scale`, unless that is 0. */
static void add_stack_counts(struct call_tree *tree, const struct stack_counts *stack_counts,
			     struct frame_cache *cache, struct call_tree_shape shape, double scale,
			     bool is_before)
{
	struct builder builder = {
		.tree = tree, .shape = shape, .cache = cache, .is_before = is_before
	};

	vector_each(row, &stack_counts->rows) {
		uint64_t weight = shape.weight == WEIGHT_PERIOD ? row->period : row->samples;

		if (row->event != shape.event)
			continue;
		frames_of_stack(cache, row->stack, &builder.frames);
		if (!filter_accepts_any_frame(stack_counts->filter, cache, &builder.frames))
			continue;
		trace_path(&builder, row);
		add_path(&builder, scale > 0 ? (uint64_t)((double)weight * scale + 0.5) : weight,
			 row->activity);
	}
	intern_table_deinit(&builder.spellings);
	vector_deinit(&builder.frames);
	vector_deinit(&builder.last_spellings);
	vector_deinit(&builder.implied);
	vector_deinit(&builder.path);
}

static void plant_root(struct call_tree *tree)
{
	*tree = (struct call_tree){ 0 };
	strings_init(&tree->names);
	vector_push(&tree->nodes,
		    { .parent = UINT32_MAX, .name = strings_intern(&tree->names, "all") });
}

void call_tree_init(struct call_tree *tree, const struct stack_counts *stack_counts,
		    struct call_tree_shape shape)
{
	struct frame_cache cache;

	plant_root(tree);
	frame_cache_init(&cache, stack_counts->profile, shape.shows_inlined);
	rely_on_commands(&cache, stack_counts, shape);
	add_stack_counts(tree, stack_counts, &cache, shape, 0, false);
	frame_cache_deinit(&cache);
	put_in_order(tree);
}

void call_tree_init_compared(struct call_tree *tree, const struct stack_counts *const sides[2],
			     const struct call_tree_shape shapes[2])
{
	struct frame_cache caches[2];

	plant_root(tree);
	frame_cache_init_compared(caches, sides[0]->profile, sides[1]->profile,
				  shapes[0].shows_inlined);
	for (size_t i = 0; i < 2; i++)
		rely_on_commands(&caches[i], sides[i], shapes[i]);
	for (size_t i = 0; i < 2; i++) {
		struct stack_count total = stack_counts_total(sides[i], shapes[i].event);
		uint64_t whole = shapes[i].weight == WEIGHT_PERIOD ? total.period : total.samples;

		add_stack_counts(tree, sides[i], &caches[i], shapes[i],
				 COMPARED_WEIGHT / (double)MAX(whole, 1), i == 0);
		frame_cache_deinit(&caches[i]);
	}
	put_in_order(tree);
}

void call_tree_deinit(struct call_tree *tree)
{
	strings_deinit(&tree->names);
	intern_table_deinit(&tree->nodes);
	vector_deinit(&tree->order);
}
