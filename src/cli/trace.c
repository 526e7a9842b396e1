/* `sonde trace`: the table of its lttng-style subcommands, and the options before them. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "cli/commands.h"
#include "cli/trace_options.h"

enum {
	USER = LONG_ONLY
};

static const struct {
	const char *name;
	trace_command *run;
	const char *summary;
} commands[] = {
	{ "record", trace_record, "trace a command, in one step" },
	{ "view", trace_view, "print traces" },
	{ "analyze", trace_analyze,
	  "add up a trace: latencies, functions, memory, locks, CPUs and I/O" },
	{ "list", trace_list, "list sessions, or running programs and their events" },
	{ "create", trace_create, "make a session, and make it the current one" },
	{ "enable-event", trace_enable_event, "add events to a session" },
	{ "disable-event", trace_disable_event, "switch such a rule off" },
	{ "enable-channel", trace_enable_channel, "add buffers of a chosen size and kind" },
	{ "disable-channel", trace_disable_channel, "switch a channel off" },
	{ "add-context", trace_add_context,
	  "add the process, the thread or the caller to each event" },
	{ "start", trace_start, "start tracing" },
	{ "stop", trace_stop, "stop tracing, and write all that is left" },
	{ "status", trace_status, "show the current session" },
	{ "snapshot", trace_snapshot, "save the latest events of a --snapshot session" },
	{ "set-session", trace_set_session, "change the current session" },
	{ "destroy", trace_destroy, "end a session; its trace stays" },
};

static struct error *switch_user(const char *name)
{
	uint64_t id = 0;
	const struct passwd *user =
		parse_unsigned(name, &id) && id < UINT32_MAX ? getpwuid((uid_t)id) : getpwnam(name);

	if (!user && !id)
		return option_wrong("--user", name, "a user's name or id");
	uid_t uid = user ? user->pw_uid : (uid_t)id;
	gid_t gid = user ? user->pw_gid : (gid_t)id;

	if (uid == geteuid())
		return NULL;
	if ((user ? initgroups(user->pw_name, gid) : setgroups(0, NULL)) ||
	    setresgid(gid, gid, gid) || setresuid(uid, uid, uid))
		return error_advise(error_system(errno, "cannot act as %s", name),
				    "only root may use another user's sessions");
	unsetenv("SUDO_UID");
	unsetenv("HOME");
	return NULL;
}

static struct error *apply(void *unused, int id, const char *value)
{
	(void)unused;
	if (id == 'q')
		confirm_nothing();
	return id == USER ? switch_user(value) : NULL;
}

static char *summarize(void)
{
	LOCAL_BUFFER(text);

	for (size_t i = 0; i < COUNT_OF(commands); i++)
		buffer_format(&text, "  %-17s%s\n", commands[i].name, commands[i].summary);
	return string_format(
		"Records programs' tracepoints, logs and the kernel's events, as lttng "
		"does.\n\nCommands:\n%s\n`sonde trace COMMAND --help` lists a command's options.",
		buffer_text(&text));
}

struct error *command_trace(char **argv, int *status)
{
	static const struct option_spec specs[] = {
		{ USER, "user", "USER", "as root, work with that user's sessions", NULL },
		{ 'q', "quiet", NULL, "do not say what has been done", NULL },
		{ 'n', "no-sessiond", NULL, NULL, NULL },
		{ 0 },
	};
	AUTO_FREE char *summary = summarize();
	const struct option_group group = { "Options", specs, apply, NULL };
	struct command_line line = { "sonde trace [OPTIONS] COMMAND [ITS OPTIONS]", summary, &group,
				     1, .starts_command = any_word_starts_command };

	PARSE_OR_RETURN(&line, argv);
	for (size_t i = 0; line.command && i < COUNT_OF(commands); i++) {
		AUTO_FREE char *name = string_format("trace %s", commands[i].name);

		if (!strcmp(*line.command, commands[i].name)) {
			*line.command = name;
			return commands[i].run(line.command, status);
		}
	}
	return line.command
		       ? error_usage("unknown command 'trace %s'; `sonde trace --help` lists them",
				     *line.command)
		       : error_usage("say what to do, as in `sonde trace record -- PROGRAM`; "
				     "`sonde trace --help` lists the commands");
}
