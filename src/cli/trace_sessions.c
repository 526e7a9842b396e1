/* The subcommands of `sonde trace` that create, start, stop, list, snapshot and end sessions. */
#include <stdio.h>
#include <string.h>

#include "base/output.h"
#include "base/parse.h"
#include "cli/trace_options.h"
#include "formats/ctf/warnings.h"
#include "trace/drainer/clock_watch.h"
#include "trace/listing.h"
#include "trace/loss_report.h"
#include "trace/trace_folder.h"

enum {
	SNAPSHOT = LONG_ONLY,
	SYSTEM_CALLS
};

struct arguments {
	const char *output;
	const char *name;
	uint64_t most_bytes;
	bool takes_snapshots;
	bool takes_all;
	bool shows_fields;
	bool lists_system_calls;
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	arguments->output = id == 'o' ? value : arguments->output;
	arguments->name = id == 'n' && value ? value : arguments->name;
	arguments->takes_snapshots |= id == SNAPSHOT;
	arguments->takes_all |= id == 'a';
	arguments->shows_fields |= id == 'f';
	arguments->lists_system_calls |= id == SYSTEM_CALLS;
	return id == 'm' && !parse_size(value, &arguments->most_bytes)
		       ? option_wrong("--max-size", value, "a size such as 10M")
		       : NULL;
}

static struct error *print(const struct buffer *text)
{
	LOCAL_OUTPUT(output);

	TRY(output_init(&output, "-", OUTPUT_SHARED));
	buffer_append(&output.pending, text->data, text->size);
	return output_flush(&output);
}

static struct error *check_output(const struct sessions *sessions,
				  const struct session_config *config)
{
	vector_each(other, &sessions->all) {
		if (!strcmp((*other)->config->output, config->output) &&
		    strcmp((*other)->config->name, config->name) != 0)
			return error_create(
				"the session %s writes to %s; choose another folder with -o",
				(*other)->config->name, config->output);
		if (!strcmp((*other)->config->name, config->name))
			return NULL;
	}
	return trace_folder_prepare(config->output);
}

struct error *trace_create(char **argv, int *status)
{
	static const struct option_spec specs[] = {
		{ 'o', "output", "DIR",
		  "the trace's folder, in place of a dated one in ~/sonde-traces", NULL },
		{ SNAPSHOT, "snapshot", NULL,
		  "keep only the latest events, until `snapshot record` saves them", NULL },
		{ 0 },
	};
	struct arguments arguments = { 0 };
	const struct option_group group = { "Options", specs, apply, &arguments };
	struct command_line line = { "sonde trace create [OPTIONS] [NAME]",
				     "Makes a session, and makes it the current one.", &group, 1,
				     .file = &arguments.name };
	AUTO_FREE struct session_config *config = NULL;
	struct session *session = NULL;
	LOCAL_SESSIONS(sessions);

	(void)status;
	PARSE_OR_RETURN(&line, argv);
	TRY(config_create(arguments.name, arguments.output, &config));
	config->takes_snapshots = arguments.takes_snapshots;
	TRY(sessions_init(&sessions));
	TRY(check_output(&sessions, config));
	TRY(sessions_add(&sessions, TAKE(config), &session));
	confirm("Session %s created.", session->config->name);
	confirm("%s will be output to %s", arguments.takes_snapshots ? "Snapshots" : "Traces",
		session->config->output);
	return sessions_make_current(&sessions, session);
}

/* Programs that could not be traced before the session started have given it no notice. */
static void report_missing(const struct drainer_reply *counts, bool was_tracing_programs)
{
	report_losses(counts);
	if (was_tracing_programs)
		untraced_report_running("went untraced", &counts->untraced);
}

static struct error *destroy(struct sessions *sessions, struct session *session)
{
	AUTO_FREE char *name = string_copy(session->config->name);
	bool was_tracing_programs = config_traces_programs(session->config);
	struct drainer_reply counts = { 0 };

	TRY(sessions_remove(sessions, session, &counts));
	report_missing(&counts, was_tracing_programs);
	confirm("Session %s destroyed", name);
	return NULL;
}

struct error *trace_destroy(char **argv, int *status)
{
	static const struct option_spec specs[] = { { 'a', "all", NULL,
						      "all of this user's sessions", NULL },
						    { 'n', "no-wait", NULL, NULL, NULL },
						    { 0 } };
	struct arguments arguments = { 0 };
	const struct option_group group = { "Options", specs, apply, &arguments };
	struct command_line line = { "sonde trace destroy [--all | SESSION]",
				     "Finishes a session's trace, and ends the session.", &group, 1,
				     .file = &arguments.name };
	struct session *session = NULL;
	LOCAL_SESSIONS(sessions);

	(void)status;
	PARSE_OR_RETURN(&line, argv);
	if (!arguments.takes_all) {
		TRY(open_session(&sessions, arguments.name, &session));
		return destroy(&sessions, session);
	}
	TRY(sessions_init(&sessions));
	while (sessions.all.count)
		TRY(destroy(&sessions, sessions.all.items[0]));
	return NULL;
}

/* For a command that takes only a session's name. */
static struct error *act_on_session(char **argv, const char *summary,
				    struct error *(*act)(struct sessions *sessions,
							 struct session *session))
{
	static const struct option_spec specs[] = { { 'n', "no-wait", NULL, NULL, NULL }, { 0 } };
	struct arguments arguments = { 0 };
	const struct option_group group = { NULL, specs, apply, &arguments };
	AUTO_FREE char *usage = string_format("sonde %s [SESSION]", argv[0]);
	struct command_line line = { usage, summary, &group, 1, .file = &arguments.name };
	struct session *session = NULL;
	LOCAL_SESSIONS(sessions);

	PARSE_OR_RETURN(&line, argv);
	TRY(open_session(&sessions, arguments.name, &session));
	return act(&sessions, session);
}

static struct error *start(struct sessions *sessions, struct session *session)
{
	if (!session->config->was_started)
		session->config->clock_offset = clock_watch_offset();
	session->config->is_active = session->config->was_started = true;
	TRY(sessions_commit(sessions, session));
	if (config_traces_programs(session->config))
		untraced_report_running("cannot be traced", NULL);
	confirm("Tracing started for session %s", session->config->name);
	return NULL;
}

struct error *trace_start(char **argv, int *status)
{
	(void)status;
	return act_on_session(argv, "Starts tracing. Running programs join, and so do later ones.",
			      start);
}

static struct error *stop(struct sessions *sessions, struct session *session)
{
	bool was_tracing_programs = config_traces_programs(session->config);

	session->config->is_active = false;
	TRY(sessions_commit(sessions, session));
	report_missing(&session->counts, was_tracing_programs);
	confirm("Tracing stopped for session %s", session->config->name);
	return NULL;
}

struct error *trace_stop(char **argv, int *status)
{
	(void)status;
	return act_on_session(argv, "Stops tracing, and writes all that is left.", stop);
}

static struct error *make_current(struct sessions *sessions, struct session *session)
{
	confirm("Session set to %s", session->config->name);
	return sessions_make_current(sessions, session);
}

struct error *trace_set_session(char **argv, int *status)
{
	(void)status;
	return act_on_session(argv, "Makes a session the current one.", make_current);
}

static struct error *show(struct sessions *sessions, struct session *session)
{
	LOCAL_BUFFER(text);

	TRY(sessions_commit(sessions, session));
	describe_session(session, &text);
	sessions_deinit(sessions);
	return print(&text);
}

struct error *trace_status(char **argv, int *status)
{
	(void)status;
	return act_on_session(argv, "Shows a session's channels, rules and counts.", show);
}

struct error *trace_list(char **argv, int *status)
{
	static const struct option_spec specs[] = {
		{ 'f', "fields", NULL, "with each event's fields", NULL },
		{ SYSTEM_CALLS, "syscall", NULL, "with --kernel, the system calls", NULL },
		{ 0 },
	};
	struct arguments arguments = { 0 };
	enum domain domain = DOMAIN_NONE;
	const struct option_group groups[] = { { "Options", specs, apply, &arguments },
					       domain_options(&domain) };
	struct command_line line = {
		"sonde trace list [SESSION | DOMAIN]",
		"Lists the sessions, one session's rules, or the events that can be enabled.",
		groups, COUNT_OF(groups), .file = &arguments.name
	};
	struct session *session = NULL;
	LOCAL_SESSIONS(sessions);
	LOCAL_BUFFER(text);

	(void)status;
	PARSE_OR_RETURN(&line, argv);
	if (arguments.name) {
		TRY(open_session(&sessions, arguments.name, &session));
		return show(&sessions, session);
	}
	if (domain == DOMAIN_KERNEL) {
		buffer_append_text(&text, "Kernel events:\n-------------\n");
		TRY(list_kernel_events(arguments.lists_system_calls, &text));
	} else if (domain) {
		buffer_append_text(&text, "UST events:\n-------------\n");
		list_programs(domain, arguments.shows_fields, &text);
		untraced_report_running("cannot be traced", NULL);
	} else {
		TRY(sessions_init(&sessions));
		list_sessions(&sessions, &text);
		sessions_deinit(&sessions);
	}
	return print(&text);
}

static struct error *take_snapshot(struct sessions *sessions, struct session *session,
				   const struct arguments *arguments)
{
	struct drainer_request request = { DRAINER_SNAPSHOT,
					   .most_bytes = arguments->most_bytes
								 ? arguments->most_bytes
								 : UINT64_MAX };
	AUTO_FREE struct session_config *place = NULL;
	AUTO_FREE char *date = config_date();

	if (!session->config->takes_snapshots || !session->config->was_started)
		return error_create(
			"%s has no history; make a session with `create --snapshot`, and start it",
			session->config->name);
	if (arguments->name)
		TRY(config_check_name("snapshot", arguments->name));
	TRY(config_create(arguments->name ? arguments->name : "snapshot-1",
			  arguments->output ? arguments->output : session->config->output, &place));
	AUTO_FREE char *path = string_format("%s/%s-%s-%u", place->output, place->name, date,
					     session->config->snapshot_count++);

	snprintf(request.path, sizeof(request.path), "%s", path);
	TRY(sessions_commit(sessions, session));
	TRY(drainer_ask(session->folder, &request, &session->counts));
	ctf_report_session_steps(&session->counts.clock_steps);
	confirm("Snapshot recorded successfully for session %s in %s", session->config->name, path);
	return NULL;
}

struct error *trace_snapshot(char **argv, int *status)
{
	static const struct option_spec specs[] = {
		{ 'n', "name", "NAME", "the start of its folder's name", NULL },
		{ 'm', "max-size", "SIZE", "drop the oldest events until it is no larger", NULL },
		{ 0 },
	};
	struct arguments arguments = { 0 };
	const char *session_name = NULL;
	const char *action = NULL;
	const struct option_group groups[] = { session_option(&session_name),
					       { NULL, specs, apply, &arguments } };
	struct command_line line = {
		"sonde trace snapshot record [OPTIONS] [DIR]",
		"Saves the latest events as a trace, in a new folder. Tracing goes on.",
		groups,
		COUNT_OF(groups),
		.file = &action,
		&arguments.output
	};
	struct session *session = NULL;
	LOCAL_SESSIONS(sessions);

	(void)status;
	PARSE_OR_RETURN(&line, argv);
	if (action && strcmp(action, "record") != 0)
		return error_usage("unknown action '%s'; the usage is: %s", action, line.usage);
	TRY(open_session(&sessions, session_name, &session));
	return take_snapshot(&sessions, session, &arguments);
}
