#include "session/viewing.h"

#include "common/filter.h"
#include "formats/ctf/reader.h"
#include "session/address_names.h"
#include "session/filter_compiler.h"

#define FLUSH_SIZE (64 * KIB)

static const struct ctf_value *follow_path(const struct ctf_value *value, const char *path)
{
	if (!strchr(path, '.'))
		return ctf_value_member(value, path);
	AUTO_FREE char *copy = string_copy(path);

	for (char *rest = copy, *name; (name = strsep(&rest, "."));)
		value = ctf_value_member(value, name);
	return value;
}

static struct filter_value look_up(const void *context, const char *name, uint64_t index)
{
	const struct ctf_event *event = context;
	const struct ctf_value *value =
		*name == '$' ? NULL : follow_path(event->scopes[CTF_FIELDS], name);

	for (size_t i = CTF_FIELDS; *name == '$' && !value && i--;)
		value = follow_path(event->scopes[i], name + 1);
	if (!value)
		return (struct filter_value){ .kind = FILTER_MISSING };
	if (index != NO_INDEX) {
		if (value->text || value->type->kind < CTF_ARRAY || index >= value->number)
			return (struct filter_value){ .kind = FILTER_INVALID };
		for (value++; index; index--)
			value = ctf_value_after(value);
	}
	if (value->text)
		return filter_text(value->text, value->number);
	if (value->type->kind == CTF_FLOAT)
		return (struct filter_value){ FILTER_FLOAT, .real = value->real };
	return value->type->kind == CTF_INTEGER ? filter_integer((int64_t)value->number)
						: (struct filter_value){ .kind = FILTER_INVALID };
}

static inline bool matches_any(const text_vector *patterns, const char *name)
{
	vector_each(pattern, patterns) {
		if (pattern_matches(*pattern, name, strlen(name)))
			return true;
	}
	return false;
}

static bool is_wanted(const struct view_plan *plan, const struct buffer *filter,
		      const struct ctf_event *event)
{
	return (!event->has_time || (event->time >= plan->begin && event->time <= plan->end)) &&
	       (!plan->patterns.count || matches_any(&plan->patterns, event->class->name)) &&
	       !matches_any(&plan->exclusions, event->class->name) &&
	       (!filter->size ||
		filter_passes((const uint8_t *)filter->data, filter->size, look_up, event));
}

static struct error *print_all(const struct view_plan *plan, struct ctf_reader *reader,
			       struct address_names *names, struct output *output)
{
	struct ctf_printer printer = plan->printer;
	LOCAL_BUFFER(filter);

	printer.name_address = names ? address_names_find : NULL;
	printer.context = names;
	TRY(filter_compile(plan->filter ? plan->filter : "", &filter));
	for (const struct ctf_event *event; (event = ctf_reader_next(reader));) {
		if (names)
			address_names_follow(names, event);
		if (!is_wanted(plan, &filter, event))
			continue;
		if (plan->writes_json)
			ctf_print_json(&printer, event, &output->pending);
		else
			ctf_print_text(&printer, event, &output->pending);
		if (output->pending.size >= FLUSH_SIZE)
			TRY(output_flush(output));
	}
	TRY(output_flush(output));
	ctf_reader_report_losses(reader);
	if (names)
		address_names_report(names);
	return NULL;
}

struct error *view_traces(const struct view_plan *plan, struct output *output)
{
	CLEANUP(ctf_reader_deinit) struct ctf_reader reader = { 0 };

	vector_each(folder, &plan->folders)
		TRY(ctf_reader_add(&reader, *folder));
	struct address_names *names = plan->names_addresses ? address_names_create() : NULL;
	struct error *error = print_all(plan, &reader, names, output);

	address_names_destroy(names);
	return error;
}
