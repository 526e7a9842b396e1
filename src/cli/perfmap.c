/* `sonde perfmap`: writes a running JVM's /tmp/perf-PID.map, as perf-map-agent does. */
#include "base/message.h"
#include "base/output.h"
#include "base/parse.h"
#include "base/trust.h"
#include "capture/target/target.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "linux/procfs.h"
#include "runtimes/hotspot/code_list.h"

enum {
	OPTION_UNFOLD = LONG_ONLY,
	OPTION_UNFOLD_ALL,
	OPTION_SIGNATURES,
	OPTION_DOTTED,
	OPTION_LINES,
};

struct arguments {
	struct code_list_style style;
	const char *process;
	const char *path;
};

/* The hidden names are perf-map-agent's. */
static const struct option_spec specs[] = {
	{ OPTION_UNFOLD, "unfold", NULL, "list inlined code apart, as `inner in outer`", NULL },
	{ OPTION_UNFOLD_ALL, "unfold-all", NULL, "the same, as `outer->middle->inner`", NULL },
	{ OPTION_SIGNATURES, "signatures", NULL, "add each method's signature", NULL },
	{ OPTION_DOTTED, "dotted", NULL, "write java.lang.String, not Ljava/lang/String;", NULL },
	{ OPTION_LINES, "lines", NULL, "add source files and lines", NULL },
	{ 'o', "output", "FILE", "/tmp/perf-PID.map by default; - for stdout", NULL },
	{ 'p', "pid", "PID", NULL, NULL },
	{ OPTION_UNFOLD_ALL, "unfoldall", NULL, NULL, NULL },
	{ OPTION_SIGNATURES, "msig", NULL, NULL, NULL },
	{ OPTION_DOTTED, "dottedclass", NULL, NULL, NULL },
	{ OPTION_LINES, "sourcepos", NULL, NULL, NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;
	struct code_list_style *style = &arguments->style;

	if (id == OPTION_UNFOLD || id == OPTION_UNFOLD_ALL)
		style->unfolding = id == OPTION_UNFOLD ? UNFOLD_INNERMOST : UNFOLD_ALL;
	style->shows_signatures |= id == OPTION_SIGNATURES;
	style->shows_dots |= id == OPTION_DOTTED;
	style->shows_lines |= id == OPTION_LINES;
	arguments->path = id == 'o' ? value : arguments->path;
	arguments->process = id == 'p' ? value : arguments->process;
	return NULL;
}

/* Readers believe a map only if it is root's, or belongs to the process's user. */
static bool is_of_sudo_user(int32_t pid)
{
	struct task_status status;
	uid_t user;
	gid_t group;

	return trust_sudo_user(&user, &group) && procfs_status(pid, &status) && status.uid == user;
}

static struct error *write_map(const struct arguments *arguments, int32_t pid)
{
	AUTO_FREE char *usual = string_format("/tmp/perf-%d.map", pid);
	LOCAL_OUTPUT(output);

	TRY(arguments->path ? output_init(&output, arguments->path, OUTPUT_PRIVATE)
			    : output_init_in_shared_folder(&output, usual));
	if (!arguments->path && is_of_sudo_user(pid))
		output_give_to_sudo_user(output.fd);
	TRY(code_list_write(pid, arguments->style, &output.pending));
	TRY(output_flush(&output));
	TRY(output_publish(&output, REPLACE_EARLIER));
	if (!output_is_stdout(&output))
		message("wrote %s", output.path);
	return NULL;
}

struct error *command_perfmap(char **argv, int *status)
{
	CLEANUP(target_deinit) struct target target = { 0 };
	struct arguments arguments = { 0 };
	struct command_line line = {
		.usage = "sonde perfmap [OPTIONS] PID",
		.summary = "Lists a running JVM's generated code in a perf map, for other tools. "
			   "Sonde needs none.",
		.groups = &(struct option_group){ "Options", specs, apply, &arguments },
		.group_count = 1,
		.file = &arguments.process,
	};

	(void)status;
	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	TRY(target_from_word(&target, arguments.process));
	return write_map(&arguments, (int32_t)target.pids.items[0]);
}
