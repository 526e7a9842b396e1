/* Parses the options that name events to trace, and makes a session's configuration of them. */
#include "cli/trace_event_options.h"

#include <string.h>

#include "base/parse.h"

enum {
	SYSTEM_CALLS = LONG_ONLY,
	PYTHON,
	JUL,
	PRELOAD,
	TRACEPOINTS,
	KERNEL_TRACEPOINTS,
	FILTER,
};

void trace_event_options_deinit(struct trace_event_options *options)
{
	vector_deinit(&options->events);
	vector_deinit(&options->helpers);
	vector_deinit(&options->contexts);
	rule_options_deinit(&options->rule);
	arena_deinit(&options->arena);
}

static struct error *apply_item(struct trace_event_options *options, int id, const char *item)
{
	enum domain domain = id == 'e' || id == TRACEPOINTS ? DOMAIN_USER
			     : id == PYTHON		    ? DOMAIN_PYTHON
			     : id == JUL		    ? DOMAIN_JUL
							    : DOMAIN_KERNEL;

	if (id == PRELOAD && !preload_helper_find(item))
		return option_wrong("--preload", item, PRELOAD_HELPER_NAMES);
	if (id == PRELOAD)
		vector_push(&options->helpers, preload_helper_find(item));
	else if (id == 't')
		vector_push(&options->contexts, item);
	else
		vector_push(&options->events, { domain, id == SYSTEM_CALLS, item });
	return NULL;
}

static struct error *apply(void *context, int id, const char *value)
{
	struct trace_event_options *options = context;
	CLEANUP(free_pointer_at) text_vector items = { 0 };

	if (id == FILTER)
		options->rule.request.filter = value;
	else
		parse_text_list(value, &options->arena, &items);
	vector_each(item, &items)
		TRY(apply_item(options, id, *item));
	return NULL;
}

#define KERNEL_HELP "the kernel's tracepoints, in the command's threads"
#define SHARED_SPECS                                                                               \
	{ SYSTEM_CALLS, "syscall", "PATTERN,...", "its system calls", NULL },                      \
		{ PYTHON, "python", "PATTERN,...", "its Python loggers", NULL },                   \
		{ JUL, "jul", "PATTERN,...", "its java.util.logging loggers", NULL },              \
	{                                                                                          \
		PRELOAD, "preload", "HELPER,...", PRELOAD_HELPER_NAMES, NULL                       \
	}

struct option_group trace_event_options(struct trace_event_options *options)
{
	static const struct option_spec specs[] = {
		{ 'e', "event", "PATTERN,...", "the program's tracepoints; all if nothing is named",
		  NULL },
		{ 'k', "kernel", "PATTERN,...", KERNEL_HELP, NULL },
		SHARED_SPECS,
		{ 't', "context", "CONTEXT,...", "add these to each event, such as vpid,vtid",
		  NULL },
		{ 0 },
	};

	return (struct option_group){ "Events", specs, apply, options };
}

struct option_group record_trace_options(struct trace_event_options *options)
{
	static const struct option_spec specs[] = {
		{ TRACEPOINTS, "trace", "PATTERN,...", "record the program's tracepoints too",
		  NULL },
		{ KERNEL_TRACEPOINTS, "trace-kernel", "PATTERN,...", KERNEL_HELP, NULL },
		SHARED_SPECS,
		{ FILTER, "trace-filter", "EXPRESSION",
		  "only events whose fields pass, such as 'size > 64'", NULL },
		{ 0 },
	};

	return (struct option_group){ "Tracing", specs, apply, options };
}

static bool names_tracepoints(const struct trace_event_options *options)
{
	vector_each(wanted, &options->events) {
		if (wanted->domain == DOMAIN_USER)
			return true;
	}
	return false;
}

static bool is_chosen_from(const struct trace_event_options *options,
			   const struct preload_helper *helper)
{
	vector_each(wanted, &options->events) {
		if (!strncmp(wanted->pattern, helper->events, strcspn(helper->events, "*")))
			return true;
	}
	return false;
}

/*
 * The preload helpers' events are of little use without their thread, and the addresses of the
 * loaded binaries.
 */
static struct error *add_helpers(struct trace_event_options *options, struct session_config *config)
{
	const struct rule_request plain = { .domain = DOMAIN_USER };
	struct rule_request ruled = options->rule.request;

	ruled.domain = DOMAIN_USER;
	vector_each(helper, &options->helpers) {
		TRY(preload_helper_use(*helper));
		if (!is_chosen_from(options, *helper))
			TRY(config_enable_event(config,
						names_tracepoints(options) ? &plain : &ruled,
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
struct error *trace_event_options_configure(struct trace_event_options *options,
					    struct session_config *config)
{
	if (!options->events.count && !options->helpers.count)
		vector_push(&options->events, { DOMAIN_USER, false, "*" });
	bool has_tracepoints = options->helpers.count || names_tracepoints(options);

	options->channel.domain = has_tracepoints ? DOMAIN_USER : options->events.items[0].domain;
	TRY(config_enable_channel(config, options->channel));
	vector_each(wanted, &options->events) {
		struct rule_request request = wanted->domain == options->channel.domain
						      ? options->rule.request
						      : (struct rule_request){ 0 };

		request.domain = wanted->domain;
		request.is_system_call = wanted->is_system_call;
		TRY(config_enable_event(config, &request, wanted->pattern));
	}
	TRY(add_helpers(options, config));
	vector_each(name, &options->contexts) {
		TRY(config_add_context(config, options->channel.domain, NULL, *name));
		each_channel(channel, config)
			error_discard(config_add_context(config, channel->domain, NULL, *name));
	}
	return NULL;
}

static struct error *check_target(const struct trace_event_options *options,
				  const struct target *target)
{
	if (target->cgroup)
		return error_usage(
			"a cgroup cannot be traced; name its processes with -p, or use -a");
	if (options->helpers.count && !target_is_command(target))
		return error_usage(
			"--preload cannot enter a running process; give a command alone");
	vector_each(wanted, &options->events) {
		if (wanted->domain == DOMAIN_KERNEL && target_names_tasks(target))
			return error_usage("the kernel's events are traced for a command, -C or "
					   "-a, but not for -p, -t or -u");
	}
	return NULL;
}

struct error *trace_event_options_for_record(struct trace_event_options *options,
					     const struct target *target,
					     struct session_config **config)
{
	static const char *const contexts[] = { "vpid", "vtid", "procname" };

	if (!options->events.count && !options->helpers.count)
		return options->rule.request.filter ? error_usage("--trace-filter has nothing to "
								  "filter; add --trace PATTERN")
						    : NULL;
	TRY(check_target(options, target));
	for (size_t i = 0; i < COUNT_OF(contexts); i++)
		vector_push(&options->contexts, contexts[i]);
	TRY(config_create(NULL, "/", config));
	return trace_event_options_configure(options, *config);
}
