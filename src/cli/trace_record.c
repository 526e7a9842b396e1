#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "cli/trace_options.h"
#include "live/traced_run.h"

enum {
	SYSTEM_CALLS = LONG_ONLY,
	PYTHON,
	JUL,
	PRELOAD
};

struct wanted_events {
	enum domain domain;
	bool is_system_call;
	const char *pattern;
};

struct choices {
	const char *output;
	bool is_quiet;
	VECTOR(struct wanted_events) events;
	VECTOR(const struct preload_helper *) helpers;
	text_vector contexts;
	struct rule_options rule;
	struct channel_request channel;
	struct arena arena;
};

static void choices_deinit(struct choices *choices)
{
	vector_deinit(&choices->events);
	vector_deinit(&choices->helpers);
	vector_deinit(&choices->contexts);
	rule_options_deinit(&choices->rule);
	arena_deinit(&choices->arena);
}

static struct error *apply_item(struct choices *choices, int id, const char *item)
{
	enum domain domain = id == 'e'	    ? DOMAIN_USER
			     : id == PYTHON ? DOMAIN_PYTHON
			     : id == JUL    ? DOMAIN_JUL
					    : DOMAIN_KERNEL;

	if (id == PRELOAD && !preload_helper_find(item))
		return option_wrong("--preload", item,
				    "libc, pthread, functions, functions-fast or dl");
	if (id == PRELOAD)
		vector_push(&choices->helpers, preload_helper_find(item));
	else if (id == 't')
		vector_push(&choices->contexts, item);
	else
		vector_push(&choices->events, { domain, id == SYSTEM_CALLS, item });
	return NULL;
}

static struct error *apply(void *context, int id, const char *value)
{
	struct choices *choices = context;
	CLEANUP(free_pointer_at) text_vector items = { 0 };

	choices->is_quiet |= id == 'q';
	choices->output = id == 'o' ? value : choices->output;
	if (id != 'q' && id != 'o')
		parse_text_list(value, &choices->arena, &items);
	vector_each(item, &items)
		TRY(apply_item(choices, id, *item));
	return NULL;
}

static bool names_tracepoints(const struct choices *choices)
{
	vector_each(wanted, &choices->events) {
		if (wanted->domain == DOMAIN_USER)
			return true;
	}
	return false;
}

static bool is_chosen_from(const struct choices *choices, const struct preload_helper *helper)
{
	vector_each(wanted, &choices->events) {
		if (!strncmp(wanted->pattern, helper->events, strcspn(helper->events, "*")))
			return true;
	}
	return false;
}

/* Their events are of little use without knowing whose they are, and where the code lay. */
static struct error *add_helpers(struct choices *choices, struct session_config *config)
{
	const struct rule_request plain = { .domain = DOMAIN_USER };
	struct rule_request ruled = choices->rule.request;

	ruled.domain = DOMAIN_USER;
	vector_each(helper, &choices->helpers) {
		TRY(preload_helper_use(*helper));
		if (!is_chosen_from(choices, *helper))
			TRY(config_enable_event(config,
						names_tracepoints(choices) ? &plain : &ruled,
						(*helper)->events));
		TRY(config_enable_event(config, &plain, "lttng_ust_statedump:*"));
		TRY(config_enable_event(config, &plain, "lttng_ust_lib:*"));
		TRY(config_add_context(config, DOMAIN_USER, NULL, "vpid"));
		TRY(config_add_context(config, DOMAIN_USER, NULL, "vtid"));
		if (!(*helper)->has_addresses)
			TRY(config_add_context(config, DOMAIN_USER, NULL, "ip"));
	}
	return NULL;
}

/* The options for rules and buffers are for the programs' tracepoints, if any are traced. */
static struct error *configure(struct choices *choices, struct session_config *config)
{
	if (!choices->events.count && !choices->helpers.count)
		vector_push(&choices->events, { DOMAIN_USER, false, "*" });
	bool has_tracepoints = choices->helpers.count || names_tracepoints(choices);

	choices->channel.domain = has_tracepoints ? DOMAIN_USER : choices->events.items[0].domain;
	TRY(config_enable_channel(config, choices->channel));
	vector_each(wanted, &choices->events) {
		struct rule_request request = wanted->domain == choices->channel.domain
						      ? choices->rule.request
						      : (struct rule_request){ 0 };

		request.domain = wanted->domain;
		request.is_system_call = wanted->is_system_call;
		TRY(config_enable_event(config, &request, wanted->pattern));
	}
	TRY(add_helpers(choices, config));
	vector_each(name, &choices->contexts) {
		TRY(config_add_context(config, choices->channel.domain, NULL, *name));
		each_channel(channel, config)
			error_discard(config_add_context(config, channel->domain, NULL, *name));
	}
	return NULL;
}

struct error *trace_record(char **argv, int *status)
{
	static const struct option_spec specs[] = {
		{ 'e', "event", "PATTERN,...", "the program's tracepoints; all if nothing is named",
		  NULL },
		{ 'k', "kernel", "PATTERN,...",
		  "the kernel's tracepoints, in the command's threads", NULL },
		{ SYSTEM_CALLS, "syscall", "PATTERN,...", "its system calls", NULL },
		{ PYTHON, "python", "PATTERN,...", "its Python loggers", NULL },
		{ JUL, "jul", "PATTERN,...", "its java.util.logging loggers", NULL },
		{ PRELOAD, "preload", "HELPER,...",
		  "libc, pthread, functions, functions-fast or dl", NULL },
		{ 't', "context", "CONTEXT,...", "add these to each event, such as vpid,vtid",
		  NULL },
		{ 'o', "output", "DIR",
		  "the trace's folder, in place of a dated one in ~/sonde-traces", NULL },
		{ 'q', "quiet", NULL, "report only losses and errors", NULL },
		{ 0 },
	};
	CLEANUP(choices_deinit) struct choices choices = { 0 };
	const struct option_group groups[] = { { "Options", specs, apply, &choices },
					       rule_options(&choices.rule),
					       channel_options(&choices.channel) };
	struct command_line line = { "sonde trace record [OPTIONS] [--] COMMAND...",
				     "Traces a command and its descendants until it ends.", groups,
				     COUNT_OF(groups), .starts_command = any_word_starts_command };
	AUTO_FREE char *name = string_format("record-%d", getpid());
	AUTO_FREE struct session_config *config = NULL;

	PARSE_OR_RETURN(&line, argv);
	if (!line.command)
		return error_usage("a command is missing; the usage is: %s", line.usage);
	TRY(config_create(name, choices.output, &config));
	TRY(configure(&choices, config));
	return run_traced(TAKE(config), line.command, choices.is_quiet, status);
}
