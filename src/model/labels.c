#include "model/labels.h"

void label_table_init(label_table *sets)
{
	*sets = (label_table){ 0 };
	vector_push(sets, { 0 });
}

static int compare_labels(const void *left, const void *right, void *strings)
{
	const struct label *a = left;
	const struct label *b = right;
	int order = strcmp(strings_get(strings, a->key), strings_get(strings, b->key));

	if (!order)
		order = strcmp(strings_get(strings, a->text), strings_get(strings, b->text));
	if (!order)
		order = strcmp(strings_get(strings, a->unit), strings_get(strings, b->unit));
	return order ? order : (a->number > b->number) - (a->number < b->number);
}

label_set_id labels_intern(struct label_space space, label_vector *labels)
{
	label_set_id set = 0;

	if (labels->count > 1)
		qsort_r(labels->items, labels->count, sizeof(*labels->items), compare_labels,
			space.strings);
	while (labels->count) {
		struct label label = labels->items[--labels->count];

		label.rest = set;
		if (label.key)
			set = intern_table_add(space.sets, &label, sizeof(label));
	}
	return set;
}

void label_copier_deinit(struct label_copier *copier)
{
	vector_deinit(&copier->copies);
	vector_deinit(&copier->labels);
}

static string_id copy_string(const struct label_copier *copier, string_id id)
{
	return copier->intern(copier->target.strings, strings_get(copier->source_strings, id));
}

label_set_id label_copier_copy(struct label_copier *copier, label_set_id set)
{
	label_set_id *copy = vector_slot(&copier->copies, set);

	if (*copy)
		return *copy - 1;
	for (label_set_id id = set; id; id = copier->source->items[id].rest) {
		struct label label = copier->source->items[id];

		label.key = copy_string(copier, label.key);
		label.text = copy_string(copier, label.text);
		label.unit = copy_string(copier, label.unit);
		vector_push(&copier->labels, label);
	}
	*copy = labels_intern(copier->target, &copier->labels) + 1;
	return *copy - 1;
}
