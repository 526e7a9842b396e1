/*
 * The tree is never built. The branches are sorted by their next name, and each group that is
 * large enough to show is followed further. So the work is bounded by what gets printed.
 */
#include "views/report/report_tree.h"

#include "base/text.h"

#define MARGIN "            "
#define FLAT_VALUE_MARGIN "           "
#define FLAT_NAME_MARGIN "                "
#define STEP "          "
/* Only a fork recurses, and nobody can read this many. */
#define FORK_LIMIT 200

struct group {
	struct branch *branches;
	size_t count;
	uint64_t weight;
	uint64_t samples;
	const char *name;
};

typedef VECTOR(struct group) group_vector;

struct printer {
	const struct tree_style *style;
	const struct frame_cache *cache;
	uint64_t total;
	struct output *output;
	struct buffer indent;
};

static string_id next_name(const struct branch *branch)
{
	return branch->length ? *branch->next : 0;
}

static int compare_branches(const void *left, const void *right)
{
	return COMPARE(next_name(left), next_name(right));
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = left;
	const struct group *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->name, b->name);
}

static bool all_go_one_way(struct group group)
{
	for (size_t i = 1; i < group.count; i++) {
		if (next_name(&group.branches[i]) != next_name(group.branches))
			return false;
	}
	return true;
}

static bool is_large_enough(const struct printer *printer, const struct group *group)
{
	return percent(group->weight, printer->total) >= printer->style->least_percent;
}

static void apply_limit(const struct printer *printer, group_vector *groups)
{
	if (printer->style->limit)
		groups->count = MIN(groups->count, printer->style->limit);
}

/* Steps each branch of `parent` past its next name, and lists the groups worth showing. */
static void split(const struct printer *printer, struct group parent, group_vector *groups)
{
	struct branch *end = parent.branches + parent.count;

	groups->count = 0;
	/* Most steps are along a chain, where all go the same way. */
	if (!all_go_one_way(parent))
		qsort(parent.branches, parent.count, sizeof(*parent.branches), compare_branches);
	for (struct branch *branch = parent.branches; branch < end;) {
		string_id name = next_name(branch);
		struct group group = { .branches = branch,
				       .name = frame_text(printer->cache, name) };

		for (; branch < end && next_name(branch) == name; branch++) {
			group.count++;
			group.weight += branch->weight;
			group.samples += branch->samples;
			if (name && --branch->length)
				branch->next += branch->stride;
		}
		if (name && is_large_enough(printer, &group))
			vector_push(groups, group);
	}
	vector_sort(groups, compare_groups);
	apply_limit(printer, groups);
}

static void append_value(const struct printer *printer, const struct group *group,
			 struct buffer *out)
{
	if (printer->style->value == TREE_PERCENT)
		buffer_format(out, "%.2f%%", percent(group->weight, printer->total));
	else
		text_append_count(
			out, printer->style->value == TREE_COUNT ? group->samples : group->weight,
			printer->cache->profile->count_decimals);
}

static void print_line(struct printer *printer, const char *start, const char *name)
{
	struct buffer *out = &printer->output->pending;

	buffer_append(out, printer->indent.data, printer->indent.size);
	buffer_append_text(out, start);
	buffer_append_text(out, name);
	buffer_append_byte(out, '\n');
	output_drain(printer->output);
}

static void print_below(struct printer *printer, struct group parent, int forks);

static void print_forks(struct printer *printer, const group_vector *groups, int forks)
{
	size_t indent = printer->indent.size;

	vector_each(group, groups) {
		bool is_last = group == &vector_last(groups);
		LOCAL_BUFFER(start);

		buffer_append_text(&start, is_last ? " --" : "|--");
		append_value(printer, group, &start);
		buffer_append_text(&start, "--");
		print_line(printer, "|", "");
		print_line(printer, buffer_text(&start), group->name);
		buffer_append_text(&printer->indent, is_last ? " " STEP : "|" STEP);
		if (forks < FORK_LIMIT)
			print_below(printer, *group, forks + 1);
		printer->indent.size = indent;
	}
}

static void print_below(struct printer *printer, struct group parent, int forks)
{
	CLEANUP(free_pointer_at) group_vector groups = { 0 };

	for (split(printer, parent, &groups);
	     groups.count == 1 && groups.items[0].weight == parent.weight;
	     split(printer, parent, &groups)) {
		parent = groups.items[0];
		print_line(printer, "", parent.name);
	}
	print_forks(printer, &groups, forks);
}

static void print_graph(struct printer *printer, struct group all)
{
	CLEANUP(free_pointer_at) group_vector groups = { 0 };

	for (size_t i = 0; i < all.count; i++)
		all.weight += all.branches[i].weight;
	buffer_append_text(&printer->indent, MARGIN);
	split(printer, all, &groups);
	if (groups.count == 1 && groups.items[0].weight == all.weight) {
		print_line(printer, "|", "");
		print_line(printer, "---", groups.items[0].name);
		buffer_append_text(&printer->indent, "   ");
		print_below(printer, groups.items[0], 0);
	} else {
		print_forks(printer, &groups, 0);
	}
	if (groups.count)
		buffer_append_byte(&printer->output->pending, '\n');
}

static string_id name_at(const struct branch *branch, size_t place)
{
	return branch->next[(ptrdiff_t)place * branch->stride];
}

static int compare_paths(const void *left, const void *right)
{
	const struct branch *a = left;
	const struct branch *b = right;

	for (size_t i = 0; i < MIN(a->length, b->length); i++) {
		if (name_at(a, i) != name_at(b, i))
			return COMPARE(name_at(a, i), name_at(b, i));
	}
	return COMPARE(a->length, b->length);
}

static int compare_stacks(const void *left, const void *right)
{
	const struct group *a = left;
	const struct group *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : compare_paths(a->branches, b->branches);
}

static void print_stack(const struct printer *printer, const struct group *stack)
{
	struct buffer *out = &printer->output->pending;
	bool is_folded = printer->style->form == TREE_FOLDED;

	buffer_append_text(out, is_folded ? "" : FLAT_VALUE_MARGIN);
	append_value(printer, stack, out);
	for (size_t i = 0; i < stack->branches->length; i++) {
		const char *name = frame_text(printer->cache, name_at(stack->branches, i));

		if (!is_folded) {
			buffer_format(out, "\n" FLAT_NAME_MARGIN "%s", name);
			continue;
		}
		buffer_append_byte(out, i ? ';' : ' ');
		for (; *name; name++)
			buffer_append_byte(out, *name == ';' ? ':' : (uint8_t)*name);
	}
	buffer_append_text(out, is_folded ? "\n" : "\n\n");
	output_drain(printer->output);
}

static void print_stacks(const struct printer *printer, struct group all)
{
	CLEANUP(free_pointer_at) group_vector stacks = { 0 };
	struct branch *end = all.branches + all.count;

	qsort(all.branches, all.count, sizeof(*all.branches), compare_paths);
	for (struct branch *branch = all.branches; branch < end;) {
		struct group stack = { .branches = branch };

		for (; branch < end && !compare_paths(branch, stack.branches); branch++) {
			stack.weight += branch->weight;
			stack.samples += branch->samples;
		}
		if (is_large_enough(printer, &stack))
			vector_push(&stacks, stack);
	}
	vector_sort(&stacks, compare_stacks);
	apply_limit(printer, &stacks);
	vector_each(stack, &stacks)
		print_stack(printer, stack);
}

void report_tree_write(struct branch *branches, size_t count, const struct tree_style *style,
		       const struct frame_cache *cache, uint64_t total, struct output *output)
{
	struct printer printer = {
		.style = style, .cache = cache, .total = total, .output = output
	};
	struct group all = { .branches = branches, .count = count };

	if (style->form == TREE_GRAPH)
		print_graph(&printer, all);
	else
		print_stacks(&printer, all);
	buffer_deinit(&printer.indent);
}
