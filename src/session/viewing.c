#include "session/viewing.h"

#include "base/file.h"
#include "common/filter.h"
#include "formats/ctf/address_names.h"
#include "formats/ctf/reader.h"
#include "formats/import.h"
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
	ctf_report_losses(ctf_reader_losses(reader));
	if (names)
		address_names_report(names);
	return NULL;
}

static struct error *add_input(struct ctf_reader *reader, const char *path, stored_files *files)
{
	size_t known = reader->traces.count;

	if (!import_is_recording(path))
		return ctf_reader_add(reader, path);
	TRY(import_stored_trace(path, files));
	ctf_reader_add_stored(reader, path, files);
	return reader->traces.count > known ? NULL
					    : error_create("%s holds no trace; record one with "
							   "`sonde record --trace PATTERN`",
							   path);
}

static struct error *view_inputs(const struct view_plan *plan, stored_files *stored,
				 struct output *output)
{
	CLEANUP(ctf_reader_deinit) struct ctf_reader reader = { 0 };

	for (size_t i = 0; i < plan->folders.count; i++)
		TRY(add_input(&reader, plan->folders.items[i], &stored[i]));
	struct address_names *names =
		plan->names_addresses
			? address_names_create((struct debug_search){ .root = OWN_ROOT })
			: NULL;
	struct error *error = print_all(plan, &reader, names, output);

	address_names_destroy(names);
	return error;
}

struct error *view_traces(const struct view_plan *plan, struct output *output)
{
	AUTO_FREE stored_files *stored = NEW_ARRAY(stored_files, plan->folders.count);
	struct error *error = view_inputs(plan, stored, output);

	for (size_t i = 0; i < plan->folders.count; i++)
		stored_files_deinit(&stored[i]);
	return error;
}
