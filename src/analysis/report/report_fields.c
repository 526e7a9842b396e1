/*
 * perf keeps two lists, and completes each from the other. The columns are the --fields, or else
 * the usual figures, and then the sort keys. The rows are ranked by the sort keys and then by the
 * columns. The overhead goes before the sort keys, unless they place it or --fields is given. Every
 * key in either list tells rows apart.
 */
#include "analysis/report/report_fields.h"

static const char *const figure_names[FIELD_KIND_COUNT] = {
	[FIELD_CHILDREN] = "overhead_children",
	[FIELD_OVERHEAD] = "overhead",
	[FIELD_SAMPLES] = "sample",
	[FIELD_PERIOD] = "period",
};

static void add_field(struct field_list *list, struct field field)
{
	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i].kind == field.kind && list->items[i].key == field.key)
			return;
	}
	list->items[list->count++] = field;
}

static void add_fields(struct field_list *list, const struct field_list *more)
{
	for (size_t i = 0; i < more->count; i++)
		add_field(list, more->items[i]);
}

static void add_figure_if(struct field_list *list, enum field_kind kind, bool is_wanted)
{
	if (is_wanted)
		add_field(list, (struct field){ .kind = kind });
}

static void add_overheads(struct field_list *list, const struct field_choices *choices)
{
	add_figure_if(list, FIELD_CHILDREN, choices->shows_children);
	add_figure_if(list, FIELD_OVERHEAD, true);
}

static void add_usual_figures(struct field_list *list, const struct field_choices *choices)
{
	add_overheads(list, choices);
	add_figure_if(list, FIELD_MICROSECONDS, choices->shows_microseconds);
	add_figure_if(list, FIELD_SAMPLES, choices->shows_samples);
	add_figure_if(list, FIELD_PERIOD, choices->shows_period);
}

static struct error *parse_field(struct sort_order *order, const char *name,
				 const struct field_choices *choices, struct field *field)
{
	const char *full_name = sort_key_full_name(name);
	const struct sort_key *key = sort_key_find(name);

	*field = (struct field){ .kind = FIELD_KEY };
	for (int kind = 0; full_name && kind < FIELD_KIND_COUNT; kind++) {
		if (figure_names[kind] && !strcmp(full_name, figure_names[kind])) {
			field->kind = (enum field_kind)kind;
			return NULL;
		}
	}
	if (full_name && !strcmp(full_name, time_key.name))
		key = choices->shows_nanoseconds ? &nanosecond_time_key : &time_key;
	return key ? sort_order_add(order, key, &field->key)
		   : sort_key_refuse(name, REPORT_FIELD_NAMES);
}

static struct error *parse_list(struct sort_order *order, const char *text,
				const struct field_choices *choices, struct field_list *list)
{
	if (!text)
		return NULL;
	AUTO_FREE char *copy = string_copy(text + (*text == '+'));
	char *rest = NULL;

	for (char *name = strtok_r(copy, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
		struct field field;

		TRY(parse_field(order, name, choices, &field));
		add_field(list, field);
	}
	return NULL;
}

static bool names_overhead_later(const struct field_list *sort)
{
	return (field_list_has(sort, FIELD_OVERHEAD) || field_list_has(sort, FIELD_CHILDREN)) &&
	       sort->items[0].kind != FIELD_OVERHEAD;
}

struct error *report_fields_init(struct report_fields *fields, struct field_choices choices)
{
	bool has_own_columns = choices.fields && *choices.fields != '+';
	struct field_list named = { 0 };
	struct field_list sort = { 0 };

	*fields = (struct report_fields){ 0 };
	if (choices.sort ? *choices.sort == '+' : !has_own_columns)
		TRY(parse_list(&fields->order, choices.default_sort, &choices, &sort));
	TRY(parse_list(&fields->order, choices.sort, &choices, &sort));
	TRY(parse_list(&fields->order, choices.fields, &choices, &named));
	if (choices.fields && !named.count)
		return error_usage("--fields names nothing; choose from " REPORT_FIELD_NAMES);
	if (!has_own_columns && !fields->order.count)
		TRY(parse_list(&fields->order, choices.default_sort, &choices, &sort));
	if (!has_own_columns)
		add_usual_figures(&fields->columns, &choices);
	if (!has_own_columns && !names_overhead_later(&sort))
		add_overheads(&fields->ranking, &choices);
	add_fields(&fields->columns, &named);
	add_fields(&fields->columns, &sort);
	add_fields(&fields->ranking, &sort);
	add_fields(&fields->ranking, &fields->columns);
	return NULL;
}

void report_fields_init_plain(struct report_fields *fields, const struct sort_order *order,
			      struct field_choices choices)
{
	*fields = (struct report_fields){ .order = *order };
	add_usual_figures(&fields->columns, &choices);
	for (size_t i = 0; i < order->count; i++)
		add_field(&fields->columns, (struct field){ FIELD_KEY, i });
	add_overheads(&fields->ranking, &choices);
	add_fields(&fields->ranking, &fields->columns);
}

bool field_list_has(const struct field_list *list, enum field_kind kind)
{
	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i].kind == kind)
			return true;
	}
	return false;
}

bool report_fields_have_time(const struct report_fields *fields)
{
	for (size_t i = 0; i < fields->order.count; i++) {
		if (!strcmp(fields->order.keys[i]->name, time_key.name))
			return true;
	}
	return false;
}

bool report_fields_are_rearranged(const struct report_fields *fields)
{
	enum field_kind first = fields->ranking.items[0].kind;

	for (size_t i = 1; i < fields->columns.count; i++) {
		if (fields->columns.items[i - 1].kind == FIELD_KEY &&
		    fields->columns.items[i].kind != FIELD_KEY)
			return true;
	}
	return first != FIELD_CHILDREN && first != FIELD_OVERHEAD;
}

uint64_t field_value(enum field_kind kind, const struct report_entry *entry)
{
	if (kind == FIELD_CHILDREN || kind == FIELD_MICROSECONDS)
		return entry->total_period;
	return kind == FIELD_SAMPLES ? entry->self_samples : entry->self_period;
}

/* Where a key only breaks ties, its text will do, and puts user code before the kernel's. */
static int compare_cells(const struct report_fields *fields, size_t key, const char *left,
			 const char *right)
{
	return fields->ranking.items[0].kind == FIELD_KEY
		       ? sort_key_compare(fields->order.keys[key], left, right)
		       : strcmp(left, right);
}

static int compare_by(const struct report_fields *fields, struct field field,
		      const struct frame_cache *cache, const struct report_entry *left,
		      const struct report_entry *right)
{
	if (field.kind == FIELD_KEY)
		return compare_cells(fields, field.key, frame_text(cache, left->cells[field.key]),
				     frame_text(cache, right->cells[field.key]));
	/* A caller goes before what it calls. */
	if (field.kind == FIELD_CHILDREN && left->total_period == right->total_period)
		return COMPARE(left->self_period, right->self_period);
	return COMPARE(field_value(field.kind, right), field_value(field.kind, left));
}

int report_fields_compare(const struct report_fields *fields, const struct frame_cache *cache,
			  const struct report_entry *left, const struct report_entry *right)
{
	int order = 0;

	for (size_t i = 0; !order && i < fields->ranking.count; i++)
		order = compare_by(fields, fields->ranking.items[i], cache, left, right);
	return order;
}
