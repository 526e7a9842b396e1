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

void d_action_runner_deinit(struct d_action_runner *runner)
{
	d_aggregations_deinit(&runner->tables);
	d_flowindent_deinit(&runner->flow);
	if (runner->output == &runner->reopened)
		output_deinit(&runner->reopened);
	vector_deinit(&runner->values);
	buffer_deinit(&runner->text);
}

static struct d_printer printer_to(const struct d_action_runner *runner, struct buffer *out)
{
	return (struct d_printer){ runner->script, runner->symbolizer, .out = out };
}

static bool writes_json(const struct d_action_runner *runner)
{
	return runner->script->options.writes_json;
}

static void print_tables(struct d_action_runner *runner, struct d_table *const *tables,
			 size_t count, const d_format *format, uint64_t time)
{
	struct d_printer printer = printer_to(runner, &runner->output->pending);
	CLEANUP(d_join_deinit) struct d_join join;

	d_join_init(&join, &runner->script->options, tables, count);
	for (size_t i = 0; i < join.starts.count; i++) {
		struct d_line line = d_join_line(&join, i);

		for (size_t column = 0; writes_json(runner) && column < count; column++) {
			if (line.cells[column].row)
				d_json_row(printer.out, time, tables[column],
					   line.cells[column].row);
		}
		if (!writes_json(runner) && format)
			d_print_format(&printer, format, line);
		else if (!writes_json(runner))
			d_print_line(&printer, line);
		output_drain(runner->output);
	}
}

void d_print_aggregations(struct d_action_runner *runner)
{
	size_t count = runner->tables.tables.count;

	if (!writes_json(runner))
		buffer_append_byte(&runner->output->pending, '\n');
	for (size_t i = 0; i < count; i++) {
		struct d_table *table =
			&runner->tables.tables
				 .items[runner->script->options.sorts_in_reverse ? count - 1 - i
										 : i];

		if (!table->was_printed)
			print_tables(runner, &table, 1, NULL, clock_now());
	}
}

static struct d_table *table_of(struct d_action_runner *runner, const struct d_action *action,
				size_t index)
{
	return &runner->tables.tables.items[action->aggregations.items[index]->entries.id];
}

static void print_named_tables(struct d_action_runner *runner, const struct d_action *action,
			       uint64_t time)
{
	LOCAL_VECTOR(struct d_table *, tables);

	for (size_t i = 0; i < action->aggregations.count; i++) {
		vector_push(&tables, table_of(runner, action, i));
		vector_last(&tables)->was_printed = true;
	}
	if (!action->format.count && !writes_json(runner))
		buffer_append_byte(&runner->output->pending, '\n');
	print_tables(runner, tables.items, tables.count,
		     action->format.count ? &action->format : NULL, time);
}

static struct error *run_aggregation_action(struct d_action_runner *runner,
					    const struct d_action *action,
					    const struct d_record *record)
{
	const uint64_t *extra = (const uint64_t *)((const char *)record + action->extra);
	struct d_table *table = table_of(runner, action, 0);
	int64_t number = runner->values.count ? (int64_t)runner->values.items->number : 0;

	if (action->kind == D_AGGREGATE) {
		d_table_add(table, runner->values.items, (int64_t)extra[0], extra + 1);
		return NULL;
	}
	TRY(d_aggregations_fetch(&runner->tables, *extra));
	if (action->kind == D_PRINTA)
		print_named_tables(runner, action, record->time);
	else if (action->kind == D_CLEAR)
		d_table_clear(table);
	else if (action->kind == D_TRUNC)
		d_table_truncate(table, number);
	else if (number > 0 || !runner->values.count)
		table->divisor = MAX(number, 1);
	else
		message("normalize(%s) was given %" PRId64
			", so it did nothing; give it at least 1",
			table->aggregation->name, number);
	return NULL;
}

static const char *format_text(struct d_action_runner *runner, const struct d_action *action,
			       d_environment *variables)
{
	struct d_printer printer = printer_to(runner, &runner->text);

	printer.variables = variables;
	printer.keeps_bytes = action->kind == D_PRINTF && writes_json(runner);
	runner->text.size = 0;
	d_print_format(&printer, &action->format,
		       (struct d_line){ .values = runner->values.items });
	return buffer_text(&runner->text);
}

static void environment_deinit(d_environment *variables)
{
	vector_each(variable, variables)
		free(*variable);
	vector_deinit(variables);
}

/* The command's stdout joins the script's output, unless that is JSON. */
static struct error *run_command(struct d_action_runner *runner, const struct d_action *action)
{
	CLEANUP(environment_deinit) d_environment variables = { 0 };
	const char *words[] = { "sh", "-c", format_text(runner, action, &variables), NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid;

	TRY(output_flush(runner->output));
	for (char **variable = environ; *variable; variable++) {
		if (!text_starts_with(*variable, D_SHELL_VARIABLE))
			vector_push(&variables, string_copy(*variable));
	}
	vector_push(&variables, NULL);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(
		&actions, writes_json(runner) ? STDERR_FILENO : runner->output->fd, STDOUT_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, runner->signal_mask);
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

/* Prints an error after which tracing goes on. */
static void warn(struct error *error)
{
	if (error)
		message("%s", error->message);
	error_destroy(error);
}

static struct error *reopen(struct d_action_runner *runner, const char *path)
{
	LOCAL_OUTPUT(next);
	struct error *error = *path ? output_init_appending(&next, path) : NULL;

	if (error) {
		warn(error);
		return NULL;
	}
	TRY(output_flush(runner->output));
	if (runner->output == &runner->reopened)
		output_deinit(&runner->reopened);
	runner->reopened = next;
	next = (struct output){ .fd = -1 };
	runner->output = *path ? &runner->reopened : runner->first_output;
	return NULL;
}

static void set_option(struct d_action_runner *runner)
{
	const struct d_value *values = runner->values.items;

	runner->text.size = 0;
	for (size_t i = 0; i < runner->values.count; i++)
		buffer_format(&runner->text, "%s%.*s", i ? "=" : "", (int)values[i].bytes.size,
			      values[i].bytes.data);
	warn(d_options_set(&runner->script->options, buffer_text(&runner->text), true));
}

static void decode(struct d_action_runner *runner, const struct d_action *action,
		   const struct d_record *record, struct d_user_stack stack)
{
	runner->values.count = 0;
	vector_each(field, &action->fields)
		vector_push(&runner->values, d_value_decode(runner->symbolizer, field,
							    (const uint8_t *)record, stack));
	if (action->kind == D_TRACEMEM && runner->values.count > 1)
		runner->values.items->bytes.size =
			MIN(runner->values.items->bytes.size, runner->values.items[1].number);
}

static struct error *run_action(struct d_action_runner *runner, const struct d_action *action,
				const struct d_record *record)
{
	struct d_printer printer = printer_to(runner, &runner->output->pending);

	if (writes_json(runner) && action->kind <= D_PRINTF)
		return NULL;
	switch (action->kind) {
	case D_TRACE:
	case D_TRACEMEM:
		d_print_traced(&printer, runner->values.items);
		return NULL;
	case D_PRINTF:
		d_print_format(&printer, &action->format,
			       (struct d_line){ .values = runner->values.items });
		return NULL;
	case D_SYSTEM:
		return run_command(runner, action);
	case D_FREOPEN:
		return reopen(runner, format_text(runner, action, NULL));
	case D_FTRUNCATE:
		return output_truncate(runner->output);
	case D_SETOPT:
		set_option(runner);
		return NULL;
	case D_EXIT:
		return NULL;
	default:
		return run_aggregation_action(runner, action, record);
	}
}

static void print_json(struct d_action_runner *runner, const struct d_record *record,
		       const struct d_probe *probe, struct d_user_stack stack)
{
	struct json json = { .out = &runner->output->pending };

	d_json_open_firing(&json, record, probe);
	vector_each(item, &runner->script->clauses.items[record->clause]->actions) {
		const struct d_action *action = *item;

		if (action->kind > D_PRINTF || !d_has_run(action, record))
			continue;
		decode(runner, action, record, stack);
		if (action->kind != D_PRINTF) {
			d_json_value(&json, runner->values.items);
			continue;
		}
		const char *text = format_text(runner, action, NULL);

		d_json_printf(&json, (struct span){ (const uint8_t *)text, runner->text.size },
			      runner->values.items, runner->values.count);
	}
	d_json_close_firing(&json);
}

static const char *advice_for(const struct d_fault_site *site, uint64_t value)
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

static void report_fault(struct d_action_runner *runner, const struct d_fault_record *fault,
			 const struct d_probe *probe)
{
	const struct d_fault_site *site =
		&runner->script->fault_sites.items[fault->code.parts.site];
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
	d_describe_position(runner->script, site->at, &text);
	buffer_append_text(&text, advice_for(site, fault->value));
	message("error on enabled probe ID %u (ID %u: %s:%s:%s:%s): %s", site->clause + 1,
		probe->id, names[0], names[1], names[2], names[3], buffer_text(&text));
	if (writes_json(runner))
		d_json_error(&runner->output->pending, &fault->record, probe, buffer_text(&text));
}

struct error *d_run_actions(struct d_action_runner *runner, const struct d_record *record,
			    struct d_user_stack stack)
{
	const struct d_probe *probe = map_get(&runner->script->probes_by_id, record->probe);

	if (record->clause == D_FAULT_RECORD) {
		TRY(output_flush(runner->output));
		report_fault(runner, (const struct d_fault_record *)record, probe);
		return NULL;
	}
	const struct d_clause *clause = runner->script->clauses.items[record->clause];
	bool is_shown = !clause->actions.count;

	vector_each(action, &clause->actions)
		is_shown |= (*action)->kind != D_AGGREGATE && d_has_run(*action, record);
	if (is_shown && writes_json(runner))
		print_json(runner, record, probe, stack);
	bool has_line = is_shown && !writes_json(runner) &&
			d_flowindent_print(&runner->flow, &runner->output->pending, record, probe);

	vector_each(action, &clause->actions) {
		if (!d_has_run(*action, record))
			continue;
		decode(runner, *action, record, stack);
		TRY(run_action(runner, *action, record));
	}
	buffer_append(&runner->output->pending, "\n", has_line);
	output_drain(runner->output);
	return NULL;
}
