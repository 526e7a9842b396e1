#include "analysis/call_graph/call_branches.h"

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
	const struct branch_group *a = left;
	const struct branch_group *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->name, b->name);
}

static bool has_one_branch(struct branch_group group)
{
	for (size_t i = 1; i < group.count; i++) {
		if (next_name(&group.branches[i]) != next_name(group.branches))
			return false;
	}
	return true;
}

static bool is_large_enough(struct branch_cutoff cutoff, const struct branch_group *group)
{
	return percent(group->weight, cutoff.total) >= cutoff.least_percent;
}

static void apply_limit(struct branch_cutoff cutoff, branch_groups *groups)
{
	if (cutoff.most_groups)
		groups->count = MIN(groups->count, cutoff.most_groups);
}

void branches_split(struct branch_group parent, const struct frame_cache *cache,
		    struct branch_cutoff cutoff, branch_groups *groups)
{
	struct branch *end = parent.branches + parent.count;

	groups->count = 0;
	/* Most steps are along a chain, where all go the same way. */
	if (!has_one_branch(parent))
		qsort(parent.branches, parent.count, sizeof(*parent.branches), compare_branches);
	for (struct branch *branch = parent.branches; branch < end;) {
		string_id name = next_name(branch);
		struct branch_group group = { .branches = branch, .name = frame_text(cache, name) };

		for (; branch < end && next_name(branch) == name; branch++) {
			group.count++;
			group.weight += branch->weight;
			group.samples += branch->samples;
			if (name && --branch->length)
				branch->next += branch->stride;
		}
		if (name && is_large_enough(cutoff, &group))
			vector_push(groups, group);
	}
	vector_sort(groups, compare_groups);
	apply_limit(cutoff, groups);
}

static int compare_paths(const void *left, const void *right)
{
	const struct branch *a = left;
	const struct branch *b = right;

	for (size_t i = 0; i < MIN(a->length, b->length); i++) {
		if (branch_name_at(a, i) != branch_name_at(b, i))
			return COMPARE(branch_name_at(a, i), branch_name_at(b, i));
	}
	return COMPARE(a->length, b->length);
}

static int compare_stacks(const void *left, const void *right)
{
	const struct branch_group *a = left;
	const struct branch_group *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : compare_paths(a->branches, b->branches);
}

void branches_merge_paths(struct branch_group parent, struct branch_cutoff cutoff,
			  branch_groups *groups)
{
	struct branch *end = parent.branches + parent.count;

	groups->count = 0;
	qsort(parent.branches, parent.count, sizeof(*parent.branches), compare_paths);
	for (struct branch *branch = parent.branches; branch < end;) {
		struct branch_group stack = { .branches = branch };

		for (; branch < end && !compare_paths(branch, stack.branches); branch++) {
			stack.weight += branch->weight;
			stack.samples += branch->samples;
		}
		if (is_large_enough(cutoff, &stack))
			vector_push(groups, stack);
	}
	vector_sort(groups, compare_stacks);
	apply_limit(cutoff, groups);
}
