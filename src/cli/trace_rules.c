/* The subcommands of `sonde trace` that enable events and channels, and add contexts. */
#include <stdio.h>

#include "base/parse.h"
#include "cli/trace_options.h"
#include "trace/contexts.h"

enum {
	SYSTEM_CALLS = LONG_ONLY,
	TRACEPOINTS,
	LIST
};

struct change {
	const char *session_name;
	struct rule_options rule;
	struct channel_request channel;
	bool takes_all;
	bool takes_only_tracepoints;
	bool only_lists;
	text_vector words;
	text_vector names; /* the words, split at commas */
	struct arena arena;
	struct sessions sessions;
	struct session *session;
};

#define LOCAL_CHANGE(name)                                                                         \
	CLEANUP(change_deinit) struct change name = { .sessions = { .rundir = -1, .folder = -1 } }

static void change_deinit(struct change *change)
{
	rule_options_deinit(&change->rule);
	vector_deinit(&change->words);
	vector_deinit(&change->names);
	arena_deinit(&change->arena);
	sessions_deinit(&change->sessions);
}

static struct error *apply(void *context, int id, const char *value)
{
	struct change *change = context;

	change->rule.request.channel = id == 'c' ? value : change->rule.request.channel;
	change->rule.request.is_system_call |= id == SYSTEM_CALLS;
	change->takes_only_tracepoints |= id == TRACEPOINTS;
	change->takes_all |= id == 'a';
	change->only_lists |= id == LIST;
	if (id == 't')
		vector_push(&change->words, value);
	return NULL;
}

/* Leaves the session NULL if there is nothing to change. `more` may be NULL. */
static struct error *begin(struct change *change, char **argv, struct command_line line,
			   const struct option_spec *specs, const struct option_group *more)
{
	struct option_group groups[4] = { session_option(&change->session_name),
					  { NULL, specs, apply, change },
					  domain_options(&change->rule.request.domain) };

	groups[3] = more ? *more : groups[3];
	line.groups = groups;
	line.group_count = COUNT_OF(groups) - !more;
	line.operands = &change->words;
	PARSE_OR_RETURN(&line, argv);
	if (change->only_lists)
		return NULL;
	vector_each(word, &change->words)
		parse_text_list(*word, &change->arena, &change->names);
	TRY(require_domain(change->rule.request.domain));
	if (!change->names.count == !change->takes_all)
		return error_usage("%s; the usage is: %s",
				   change->takes_all ? "--all takes no names" : "a name is missing",
				   line.usage);
	return open_session(&change->sessions, change->session_name, &change->session);
}

static struct error *finish(struct change *change, const char *what, const char *done)
{
	const char *domain = domain_name(change->rule.request.domain);

	TRY(sessions_commit(&change->sessions, change->session));
	if (change->takes_all)
		confirm("All %s %ss %s", domain, what, done);
	vector_each(name, &change->names)
		confirm("%s %s %s %s", domain, what, *name, done);
	return NULL;
}

static const struct option_spec event_specs[] = {
	{ 'c', "channel", "NAME", "the channel, in place of the default one", NULL },
	{ 'a', "all", NULL, "every event", NULL },
	{ 'a', "all-events", NULL, NULL, NULL },
	{ SYSTEM_CALLS, "syscall", NULL, "with --kernel: the names are system calls'", NULL },
	{ TRACEPOINTS, "tracepoint", NULL, "with --kernel --all: leave system calls out", NULL },
	{ 0 },
};

struct error *trace_enable_event(char **argv, int *status)
{
	LOCAL_CHANGE(change);
	struct rule_request *request = &change.rule.request;
	const struct option_group rules = rule_options(&change.rule);

	(void)status;
	TRY(begin(&change, argv,
		  (struct command_line){
			  "sonde trace enable-event DOMAIN [OPTIONS] (--all | PATTERN,...)",
			  .summary = "Adds a rule. In a pattern, a star matches anything." },
		  event_specs, &rules));
	if (!change.session)
		return NULL;
	vector_each(name, &change.names)
		TRY(config_enable_event(change.session->config, request, *name));
	if (change.takes_all)
		TRY(config_enable_event(change.session->config, request, "*"));
	if (change.takes_all && request->domain == DOMAIN_KERNEL &&
	    !change.takes_only_tracepoints) {
		request->is_system_call = true;
		TRY(config_enable_event(change.session->config, request, "*"));
	}
	return finish(&change, "event", "enabled");
}

struct error *trace_disable_event(char **argv, int *status)
{
	LOCAL_CHANGE(change);

	(void)status;
	TRY(begin(&change, argv,
		  (struct command_line){
			  "sonde trace disable-event DOMAIN [OPTIONS] (--all | PATTERN,...)",
			  .summary =
				  "Switches off the rules that were enabled with those patterns." },
		  event_specs, NULL));
	if (!change.session)
		return NULL;
	vector_each(name, &change.names)
		TRY(config_disable_event(change.session->config, &change.rule.request, *name));
	if (change.takes_all)
		TRY(config_disable_event(change.session->config, &change.rule.request, NULL));
	return finish(&change, "event", "disabled");
}

static const struct option_spec no_specs[] = { { 0 } };

struct error *trace_enable_channel(char **argv, int *status)
{
	LOCAL_CHANGE(change);
	const struct option_group buffers = channel_options(&change.channel);

	(void)status;
	TRY(begin(&change, argv,
		  (struct command_line){ "sonde trace enable-channel DOMAIN [OPTIONS] NAME,...",
					 .summary = "Makes a channel, or switches it on again." },
		  no_specs, &buffers));
	if (!change.session)
		return NULL;
	change.channel.domain = change.rule.request.domain;
	vector_each(name, &change.names) {
		change.channel.name = *name;
		TRY(config_enable_channel(change.session->config, change.channel));
	}
	return finish(&change, "channel", "enabled");
}

struct error *trace_disable_channel(char **argv, int *status)
{
	LOCAL_CHANGE(change);

	(void)status;
	TRY(begin(&change, argv,
		  (struct command_line){ "sonde trace disable-channel DOMAIN [OPTIONS] NAME,...",
					 .summary = "Switches off all of a channel's events." },
		  no_specs, NULL));
	if (!change.session)
		return NULL;
	vector_each(name, &change.names)
		TRY(config_disable_channel(change.session->config, change.rule.request.domain,
					   *name));
	return finish(&change, "channel", "disabled");
}

struct error *trace_add_context(char **argv, int *status)
{
	static const struct option_spec specs[] = {
		{ 'c', "channel", "NAME", "the channel, in place of all of the domain's", NULL },
		{ 't', "type", "CONTEXT", "such as vpid, vtid, procname or ip", NULL },
		{ LIST, "list", NULL, "list the contexts", NULL },
		{ 0 },
	};
	LOCAL_CHANGE(change);

	(void)status;
	TRY(begin(
		&change, argv,
		(struct command_line){
			"sonde trace add-context DOMAIN [OPTIONS] -t CONTEXT...",
			.summary = "Adds fields to every event, before the session first starts." },
		specs, NULL));
	for (unsigned i = 0; change.only_lists && context_name(i); i++)
		puts(context_name(i));
	if (!change.session)
		return NULL;
	vector_each(name, &change.names)
		TRY(config_add_context(change.session->config, change.rule.request.domain,
				       change.rule.request.channel, *name));
	return finish(&change, "context", "added");
}
