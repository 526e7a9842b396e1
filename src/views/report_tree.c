/*
 * The tree is never built. The branches are sorted by their next name, and each group that is
 * large enough to show is followed further. So the work is bounded by what gets printed.
 */
#include "views/report_tree.h"

#define MARGIN "            "
#define STEP "          "
/* Only a fork recurses, and nobody can read this many. */
#define FORK_LIMIT 200

struct group {
	struct branch *branches;
	size_t count;
	uint64_t weight;
	const char *name;
};

typedef VECTOR(struct group) group_vector;

struct printer {
	struct tree_style style;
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
				       .name = frame_text(printer->style.cache, name) };

		for (; branch < end && next_name(branch) == name; branch++) {
			group.count++;
			group.weight += branch->weight;
			if (name && --branch->length)
				branch->next += branch->stride;
		}
		if (name &&
		    percent(group.weight, printer->style.total) >= printer->style.least_percent)
			vector_push(groups, group);
	}
	vector_sort(groups, compare_groups);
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
		AUTO_FREE char *start = string_format("%c--%.2f%%--", is_last ? ' ' : '|',
						      percent(group->weight, printer->style.total));

		print_line(printer, "|", "");
		print_line(printer, start, group->name);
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

void report_tree_write(struct branch *branches, size_t count, struct tree_style style,
		       struct output *output)
{
	struct printer printer = { .style = style, .output = output };
	struct group all = { .branches = branches, .count = count };
	CLEANUP(free_pointer_at) group_vector groups = { 0 };

	for (size_t i = 0; i < count; i++)
		all.weight += branches[i].weight;
	buffer_append_text(&printer.indent, MARGIN);
	split(&printer, all, &groups);
	if (groups.count == 1 && groups.items[0].weight == all.weight) {
		print_line(&printer, "|", "");
		print_line(&printer, "---", groups.items[0].name);
		buffer_append_text(&printer.indent, "   ");
		print_below(&printer, groups.items[0], 0);
	} else {
		print_forks(&printer, &groups, 0);
	}
	if (groups.count)
		buffer_append_byte(&output->pending, '\n');
	buffer_deinit(&printer.indent);
}
