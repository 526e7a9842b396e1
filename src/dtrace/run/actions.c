#include "dtrace/run/actions.h"

#include <inttypes.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/x86_64/kernel_layout.h"
#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "dtrace/run/json.h"
#include "dtrace/run/print.h"

void d_performer_deinit(struct d_performer *performer)
{
	d_tables_deinit(&performer->tables);
	d_flow_deinit(&performer->flow);
	if (performer->output == &performer->reopened)
		output_deinit(&performer->reopened);
	vector_deinit(&performer->data);
	buffer_deinit(&performer->text);
}

static struct d_printer printer_to(const struct d_performer *performer, struct buffer *out)
{
	return (struct d_printer){ performer->script, performer->names, .out = out };
}

static bool writes_json(const struct d_performer *performer)
{
	return performer->script->options.writes_json;
}

static void print_tables(struct d_performer *performer, struct d_table *const *tables, size_t count,
			 const d_format *format, uint64_t time)
{
	struct d_printer printer = printer_to(performer, &performer->output->pending);
	CLEANUP(d_listing_deinit) struct d_listing listing;

	d_listing_init(&listing, &performer->script->options, tables, count);
	for (size_t i = 0; i < listing.starts.count; i++) {
		struct d_line line = d_listing_line(&listing, i);

		for (size_t column = 0; writes_json(performer) && column < count; column++) {
			if (line.cells[column].row)
				d_json_row(printer.out, time, tables[column],
					   line.cells[column].row);
		}
		if (!writes_json(performer) && format)
			d_print_format(&printer, format, line);
		else if (!writes_json(performer))
			d_print_line(&printer, line);
		output_drain(performer->output);
	}
}

void d_print_aggregations(struct d_performer *performer)
{
	size_t count = performer->tables.tables.count;

	if (!writes_json(performer))
		buffer_append_byte(&performer->output->pending, '\n');
	for (size_t i = 0; i < count; i++) {
		struct d_table *table =
			&performer->tables.tables
				 .items[performer->script->options.sorts_in_reverse ? count - 1 - i
										    : i];

		if (!table->was_printed)
			print_tables(performer, &table, 1, NULL, clock_now());
	}
}

static struct d_table *table_of(struct d_performer *performer, const struct d_action *action,
				size_t index)
{
	return &performer->tables.tables.items[action->aggregations.items[index]->entries.id];
}

static void print_named_tables(struct d_performer *performer, const struct d_action *action,
			       uint64_t time)
{
	LOCAL_VECTOR(struct d_table *, tables);

	for (size_t i = 0; i < action->aggregations.count; i++) {
		vector_push(&tables, table_of(performer, action, i));
		vector_last(&tables)->was_printed = true;
	}
	if (!action->format.count && !writes_json(performer))
		buffer_append_byte(&performer->output->pending, '\n');
	print_tables(performer, tables.items, tables.count,
		     action->format.count ? &action->format : NULL, time);
}

static struct error *work_on_tables(struct d_performer *performer, const struct d_action *action,
				    const struct d_record *record)
{
	const uint64_t *extra = (const uint64_t *)((const char *)record + action->extra);
	struct d_table *table = table_of(performer, action, 0);
	int64_t number = performer->data.count ? (int64_t)performer->data.items->number : 0;

	if (action->kind == D_AGGREGATE) {
		d_table_add(table, performer->data.items, (int64_t)extra[0], extra + 1);
		return NULL;
	}
	TRY(d_tables_harvest(&performer->tables, *extra));
	if (action->kind == D_PRINTA)
		print_named_tables(performer, action, record->time);
	else if (action->kind == D_CLEAR)
		d_table_clear(table);
	else if (action->kind == D_TRUNC)
		d_table_truncate(table, number);
	else if (number > 0 || !performer->data.count)
		table->divisor = MAX(number, 1);
	else
		message("normalize(%s) was given %" PRId64
			", so it did nothing; give it at least 1",
			table->aggregation->name, number);
	return NULL;
}

static const char *format_text(struct d_performer *performer, const struct d_action *action,
			       d_environment *variables)
{
	struct d_printer printer = printer_to(performer, &performer->text);

	printer.variables = variables;
	printer.keeps_bytes = action->kind == D_PRINTF && writes_json(performer);
	performer->text.size = 0;
	d_print_format(&printer, &action->format, (struct d_line){ .data = performer->data.items });
	return buffer_text(&performer->text);
}

static void environment_deinit(d_environment *variables)
{
	vector_each(variable, variables)
		free(*variable);
	vector_deinit(variables);
}

/* What it prints joins the script's output, unless that is JSON. */
static struct error *run_command(struct d_performer *performer, const struct d_action *action)
{
	CLEANUP(environment_deinit) d_environment variables = { 0 };
	const char *words[] = { "sh", "-c", format_text(performer, action, &variables), NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid;

	TRY(output_flush(performer->output));
	for (char **variable = environ; *variable; variable++) {
		if (!text_starts_with(*variable, D_SHELL_VARIABLE))
			vector_push(&variables, string_copy(*variable));
	}
	vector_push(&variables, NULL);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(
		&actions, writes_json(performer) ? STDERR_FILENO : performer->output->fd,
		STDOUT_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, performer->signal_mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	int failure = posix_spawn(&pid, "/bin/sh", &actions, &attributes, (char **)words,
				  variables.items);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		message("system() cannot run /bin/sh: %s", strerror(failure));
	else
		waitpid(pid, NULL, 0);
	return NULL;
}

/* Tracing goes on after it. */
static void warn(struct error *error)
{
	if (error)
		message("%s", error->message);
	error_destroy(error);
}

static struct error *reopen(struct d_performer *performer, const char *path)
{
	LOCAL_OUTPUT(next);
	struct error *error = *path ? output_init_appending(&next, path) : NULL;

	if (error) {
		warn(error);
		return NULL;
	}
	TRY(output_flush(performer->output));
	if (performer->output == &performer->reopened)
		output_deinit(&performer->reopened);
	performer->reopened = next;
	next = (struct output){ .fd = -1 };
	performer->output = *path ? &performer->reopened : performer->first_output;
	return NULL;
}

static void set_option(struct d_performer *performer)
{
	const struct d_datum *data = performer->data.items;

	performer->text.size = 0;
	for (size_t i = 0; i < performer->data.count; i++)
		buffer_format(&performer->text, "%s%.*s", i ? "=" : "", (int)data[i].bytes.size,
			      data[i].bytes.data);
	warn(d_options_set(&performer->script->options, buffer_text(&performer->text), true));
}

static void decode(struct d_performer *performer, const struct d_action *action,
		   const struct d_record *record, struct d_user_stack stack)
{
	performer->data.count = 0;
	vector_each(field, &action->fields)
		vector_push(&performer->data,
			    d_decode(performer->names, field, (const uint8_t *)record, stack));
	if (action->kind == D_TRACEMEM && performer->data.count > 1)
		performer->data.items->bytes.size =
			MIN(performer->data.items->bytes.size, performer->data.items[1].number);
}

static struct error *perform(struct d_performer *performer, const struct d_action *action,
			     const struct d_record *record)
{
	struct d_printer printer = printer_to(performer, &performer->output->pending);

	if (writes_json(performer) && action->kind <= D_PRINTF)
		return NULL;
	switch (action->kind) {
	case D_TRACE:
	case D_TRACEMEM:
		d_print_traced(&printer, performer->data.items);
		return NULL;
	case D_PRINTF:
		d_print_format(&printer, &action->format,
			       (struct d_line){ .data = performer->data.items });
		return NULL;
	case D_SYSTEM:
		return run_command(performer, action);
	case D_FREOPEN:
		return reopen(performer, format_text(performer, action, NULL));
	case D_FTRUNCATE:
		return output_truncate(performer->output);
	case D_SETOPT:
		set_option(performer);
		return NULL;
	case D_EXIT:
		return NULL;
	default:
		return work_on_tables(performer, action, record);
	}
}

static void print_json(struct d_performer *performer, const struct d_record *record,
		       const struct d_probe *probe, struct d_user_stack stack)
{
	struct buffer *out = &performer->output->pending;
	const char *separator = "";

	d_json_firing(out, "probe", record, probe);
	buffer_format(out, ",\"pid\":%d,\"tid\":%d,\"output\":[", record->pid, record->tid);
	vector_each(item, &performer->script->clauses.items[record->clause]->actions) {
		const struct d_action *action = *item;

		if (action->kind > D_PRINTF || !d_has_run(action, record))
			continue;
		decode(performer, action, record, stack);
		buffer_append_text(out, separator);
		separator = ",";
		if (action->kind != D_PRINTF) {
			d_json_datum(out, performer->data.items);
			continue;
		}
		buffer_append_text(out, "{\"text\":");
		const char *text = format_text(performer, action, NULL);

		d_json_text(out, (struct span){ (const uint8_t *)text, performer->text.size });
		buffer_append_text(out, ",\"values\":[");
		vector_each(datum, &performer->data) {
			buffer_append(out, ",", datum > performer->data.items);
			d_json_datum(out, datum);
		}
		buffer_append_text(out, "]}");
	}
	buffer_append_text(out, "]}\n");
}

static const char *advice_for(const struct d_site *site, uint64_t value)
{
	if (site->is_null_string)
		return "; the string is NULL, so test it first";
	if (site->is_result)
		return "; the function left by a tail call that Sonde cannot follow, so probe its "
		       "callee or its caller";
	if (site->fault != D_FAULT_ADDRESS || value < LOWEST_USER_ADDRESS ||
	    value >= USER_ADDRESS_END)
		return "";
	return site->reads_process
		       ? "; if the process has not touched that page yet, read it in the return "
			 "probe"
		       : "; that is a process's address, so use copyin() or copyinstr()";
}

static void report_fault(struct d_performer *performer, const struct d_fault_record *fault,
			 const struct d_probe *probe)
{
	const struct d_site *site = &performer->script->sites.items[fault->code.parts.site];
	const char *const *names = probe->names;
	LOCAL_BUFFER(text);

	if (site->fault == D_FAULT_ADDRESS)
		buffer_format(&text, "invalid address (0x%llx)", fault->value);
	else if (site->fault == D_FAULT_INDEX)
		buffer_format(&text, "index out of bounds (%lld)", (long long)fault->value);
	else if (site->is_result)
		buffer_append_text(&text, "unknown return value");
	else
		buffer_append_text(&text, site->fault == D_FAULT_DIVISION  ? "divide-by-zero"
					  : site->fault == D_FAULT_SCRATCH ? "out of scratch space"
									   : "illegal operation");
	buffer_format(&text, site->action ? " in action #%u at " : " in predicate at ",
		      site->action);
	d_describe_position(performer->script, site->at, &text);
	buffer_append_text(&text, advice_for(site, fault->value));
	message("error on enabled probe ID %u (ID %u: %s:%s:%s:%s): %s", site->clause + 1,
		probe->id, names[0], names[1], names[2], names[3], buffer_text(&text));
	if (!writes_json(performer))
		return;
	d_json_firing(&performer->output->pending, "error", &fault->record, probe);
	buffer_append_text(&performer->output->pending, ",\"message\":");
	d_json_text(&performer->output->pending, d_span_of(buffer_text(&text)));
	buffer_append_text(&performer->output->pending, "}\n");
}

struct error *d_perform(struct d_performer *performer, const struct d_record *record,
			struct d_user_stack stack)
{
	const struct d_probe *probe = map_get(&performer->script->probes_by_id, record->probe);

	if (record->clause == D_FAULT_RECORD) {
		TRY(output_flush(performer->output));
		report_fault(performer, (const struct d_fault_record *)record, probe);
		return NULL;
	}
	const struct d_clause *clause = performer->script->clauses.items[record->clause];
	bool is_shown = !clause->actions.count;

	vector_each(action, &clause->actions)
		is_shown |= (*action)->kind != D_AGGREGATE && d_has_run(*action, record);
	if (is_shown && writes_json(performer))
		print_json(performer, record, probe, stack);
	bool has_line = is_shown && !writes_json(performer) &&
			d_flow_print(&performer->flow, &performer->output->pending, record, probe);

	vector_each(action, &clause->actions) {
		if (!d_has_run(*action, record))
			continue;
		decode(performer, *action, record, stack);
		TRY(perform(performer, *action, record));
	}
	buffer_append(&performer->output->pending, "\n", has_line);
	output_drain(performer->output);
	return NULL;
}
