#include "views/report/report_tree.h"

#include "base/text.h"

#define MARGIN "            "
#define FLAT_VALUE_MARGIN "           "
#define FLAT_NAME_MARGIN "                "
#define STEP "          "
/* Only a fork recurses, and nobody can read this many. */
#define FORK_LIMIT 200

struct printer {
	const struct tree_style *style;
	const struct frame_cache *cache;
	struct branch_cutoff cutoff;
	struct output *output;
	struct buffer indent;
};

static void split(const struct printer *printer, struct branch_group parent, branch_groups *groups)
{
	branches_split(parent, printer->cache, printer->cutoff, groups);
}

static void append_value(const struct printer *printer, const struct branch_group *group,
			 struct buffer *out)
{
	if (printer->style->value == TREE_PERCENT)
		buffer_format(out, "%.2f%%", percent(group->weight, printer->cutoff.total));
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

static void print_below(struct printer *printer, struct branch_group parent, int forks);

static void print_forks(struct printer *printer, const branch_groups *groups, int forks)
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

static void print_below(struct printer *printer, struct branch_group parent, int forks)
{
	CLEANUP(free_pointer_at) branch_groups groups = { 0 };

	for (split(printer, parent, &groups);
	     groups.count == 1 && groups.items[0].weight == parent.weight;
	     split(printer, parent, &groups)) {
		parent = groups.items[0];
		print_line(printer, "", parent.name);
	}
	print_forks(printer, &groups, forks);
}

static void print_graph(struct printer *printer, struct branch_group all)
{
	CLEANUP(free_pointer_at) branch_groups groups = { 0 };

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

static void print_stack(const struct printer *printer, const struct branch_group *stack)
{
	struct buffer *out = &printer->output->pending;
	bool is_folded = printer->style->form == TREE_FOLDED;

	buffer_append_text(out, is_folded ? "" : FLAT_VALUE_MARGIN);
	append_value(printer, stack, out);
	for (size_t i = 0; i < stack->branches->length; i++) {
		const char *name = frame_text(printer->cache, branch_name_at(stack->branches, i));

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

static void print_stacks(const struct printer *printer, struct branch_group all)
{
	CLEANUP(free_pointer_at) branch_groups stacks = { 0 };

	branches_merge_paths(all, printer->cutoff, &stacks);
	vector_each(stack, &stacks)
		print_stack(printer, stack);
}

void report_tree_write(struct branch *branches, size_t count, const struct tree_style *style,
		       const struct frame_cache *cache, uint64_t total, struct output *output)
{
	struct printer printer = { .style = style,
				   .cache = cache,
				   .cutoff = { total, style->least_percent, style->limit },
				   .output = output };
	struct branch_group all = { .branches = branches, .count = count };

	if (style->form == TREE_GRAPH)
		print_graph(&printer, all);
	else
		print_stacks(&printer, all);
	buffer_deinit(&printer.indent);
}
