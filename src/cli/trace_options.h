/* The option groups and helpers that the subcommands of `sonde trace` share. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "cli/options.h"
#include "trace/rules.h"
#include "trace/sessions.h"

struct rule_options {
	struct rule_request request;
	struct buffer exclusions;
};

void rule_options_deinit(struct rule_options *options);

/* Each group parses into the argument that it is given. */
struct option_group session_option(const char **name);
struct option_group domain_options(enum domain *domain);
struct option_group rule_options(struct rule_options *options);
struct option_group channel_options(struct channel_request *request);

MUST_CHECK struct error *require_domain(enum domain domain);
/* Opens the sessions, and finds the one of that name or else the current one. */
MUST_CHECK struct error *open_session(struct sessions *sessions, const char *name,
				      struct session **session);

/* A line on stdout that says what has been done, unless --quiet was given. */
void confirm(const char *format, ...) PRINTF_LIKE(1);
void confirm_nothing(void);

/* argv[0] is the command's name, with "trace " before it. */
typedef struct error *trace_command(char **argv, int *status);
MUST_CHECK trace_command trace_create, trace_destroy, trace_start, trace_stop, trace_set_session,
	trace_snapshot, trace_status, trace_list;
MUST_CHECK trace_command trace_enable_event, trace_disable_event, trace_enable_channel,
	trace_disable_channel, trace_add_context;
MUST_CHECK trace_command trace_record, trace_view, trace_analyze;

#define PARSE_OR_RETURN(line, argv)                                                                \
	do {                                                                                       \
		TRY(options_parse(line, argv));                                                    \
		if ((line)->showed_help)                                                           \
			return NULL;                                                               \
	} while (0)
