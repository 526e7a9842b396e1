#include "trace/view.h"

#include "base/file.h"
#include "base/message.h"
#include "common/filter.h"
#include "formats/ctf/json.h"
#include "formats/ctf/symbolize.h"
#include "formats/ctf/warnings.h"
#include "formats/import.h"
#include "trace/filter_compiler.h"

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

static struct filter_value find_operand(const struct ctf_event *event, const char *name,
					uint64_t index)
{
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

enum field_state {
	FIELD_NOT_SOUGHT,
	FIELD_NEVER_FOUND,
	FIELD_FOUND,
};

struct viewer {
	const struct view_options *options;
	struct ctf_printer printer;
	struct buffer filter;
	uint8_t *field_states; /* by the offset of a field's name in `filter` */
	struct output *output;
	struct error *error; /* the first error in writing */
};

static void viewer_deinit(struct viewer *viewer)
{
	buffer_deinit(&viewer->filter);
	free(viewer->field_states);
}

struct lookup {
	const struct viewer *viewer;
	const struct ctf_event *event;
};

static struct filter_value look_up(const void *context, const char *name, uint64_t index)
{
	const struct lookup *lookup = context;
	struct filter_value value = find_operand(lookup->event, name, index);
	uint8_t *state = &lookup->viewer->field_states[name - lookup->viewer->filter.data];

	*state = MAX(*state, value.kind == FILTER_MISSING ? FIELD_NEVER_FOUND : FIELD_FOUND);
	return value;
}

/* A filter with such a field passes no event. */
static void warn_of_unknown_field(const struct viewer *viewer)
{
	const uint8_t *state = memchr(viewer->field_states, FIELD_NEVER_FOUND, viewer->filter.size);

	if (!state)
		return;
	const char *name = viewer->filter.data + (state - viewer->field_states);

	if (*name == '$')
		message("none of these events has the context $ctx.%s, so the filter passes none; "
			"`add-context` records one",
			name + 1);
	else
		message("none of these events has the field %s, so the filter passes none; a "
			"context is written $ctx.NAME, and a string in double quotes",
			name);
}

static void flush(struct viewer *viewer)
{
	viewer->error = viewer->error ? viewer->error : output_flush(viewer->output);
}

static inline bool is_named(const struct view_options *options, const char *name)
{
	return (!options->patterns.count || matches_any(&options->patterns, name)) &&
	       !matches_any(&options->exclusions, name);
}

static bool is_wanted(const struct viewer *viewer, const struct ctf_event *event)
{
	const struct view_options *options = viewer->options;
	const struct buffer *filter = &viewer->filter;
	int64_t time = ctf_shown_time(&viewer->printer, event->trace, event->time);

	return (!event->has_time || (time >= options->begin && time <= options->end)) &&
	       is_named(options, event->class->name) &&
	       (!filter->size || filter_passes((const uint8_t *)filter->data, filter->size, look_up,
					       &(struct lookup){ viewer, event }));
}

/* JSON gets a line for a loss only if no filter or pattern excludes it; stderr gets every loss. */
static void print_loss(void *context, const struct ctf_loss *loss)
{
	struct viewer *viewer = context;
	const struct view_options *options = viewer->options;
	int64_t begin = ctf_shown_time(&viewer->printer, loss->file->trace, loss->begin);
	int64_t end = ctf_shown_time(&viewer->printer, loss->file->trace, loss->end);

	if (begin > options->end || (end != CTF_NO_TIME && end < options->begin))
		return;
	if (options->writes_json && !viewer->filter.size && is_named(options, ctf_loss_name(loss)))
		ctf_print_json_loss(loss, &viewer->output->pending);
	flush(viewer);
	if (!viewer->error)
		ctf_report_loss(&viewer->printer, loss);
}

static struct error *print_all(const struct view_options *options, struct ctf_reader *reader,
			       struct ctf_symbolizer *symbolizer, struct output *output)
{
	CLEANUP(viewer_deinit)
	struct viewer viewer = { options, options->printer, .output = output };

	viewer.printer.name_address = symbolizer ? ctf_symbolizer_find : NULL;
	viewer.printer.context = symbolizer;
	TRY(filter_compile(options->filter ? options->filter : "", &viewer.filter));
	viewer.field_states = NEW_ARRAY(uint8_t, viewer.filter.size + 1);
	reader->accept_loss = print_loss;
	reader->context = &viewer;
	for (const struct ctf_event *event; !viewer.error && (event = ctf_reader_next(reader));) {
		if (symbolizer)
			ctf_symbolizer_follow(symbolizer, event);
		if (!is_wanted(&viewer, event))
			continue;
		if (options->writes_json)
			ctf_print_json(&viewer.printer, event, &output->pending);
		else
			ctf_print_text(&viewer.printer, event, &output->pending);
		if (output->pending.size >= FLUSH_SIZE)
			flush(&viewer);
	}
	reader->accept_loss = NULL;
	reader->context = NULL;
	flush(&viewer);
	TRY(viewer.error);
	warn_of_unknown_field(&viewer);
	ctf_report_losses(ctf_reader_losses(reader));
	ctf_report_clock_steps(&viewer.printer, reader);
	if (symbolizer)
		ctf_symbolizer_report(symbolizer);
	return NULL;
}

static struct error *add_input(struct ctf_reader *reader, const char *path, embedded_files *files)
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

static struct error *view_inputs(const struct view_options *options, embedded_files *stored,
				 struct output *output)
{
	CLEANUP(ctf_reader_deinit) struct ctf_reader reader = { 0 };
	CLEANUP(profile_deinit) struct profile symbols;

	profile_init(&symbols);
	for (size_t i = 0; i < options->folders.count; i++)
		TRY(add_input(&reader, options->folders.items[i], &stored[i]));
	struct ctf_symbolizer *symbolizer =
		options->symbolizes
			? ctf_symbolizer_create(
				  &symbols, (struct debug_search){ OWN_ROOT, .skips_dwarf = true })
			: NULL;
	struct error *error = print_all(options, &reader, symbolizer, output);

	ctf_symbolizer_destroy(symbolizer);
	return error;
}

struct error *view_traces(const struct view_options *options, struct output *output)
{
	AUTO_FREE embedded_files *stored = NEW_ARRAY(embedded_files, options->folders.count);
	struct error *error = view_inputs(options, stored, output);

	for (size_t i = 0; i < options->folders.count; i++)
		embedded_files_deinit(&stored[i]);
	return error;
}
