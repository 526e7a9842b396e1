/* Edits a session's channels, event rules and contexts. Edits take effect at sessions_commit(). */
#pragma once

#include "trace/config.h"

/* Zeroes and NULLs stand for the defaults. */
struct channel_request {
	const char *name;
	enum domain domain;
	bool overwrites;
	bool discards;
	uint64_t timeout;
	uint64_t subbuffer_size;
	uint64_t subbuffer_count;
};

struct rule_request {
	enum domain domain;
	const char *channel;
	const char *exclusions;
	const char *filter;
	const char *level;
	bool is_level_exact;
	bool is_system_call;
};

const char *domain_name(enum domain domain);

/* Creates the channel, or enables it again. */
MUST_CHECK struct error *config_enable_channel(struct session_config *config,
					       struct channel_request request);
MUST_CHECK struct error *config_disable_channel(struct session_config *config, enum domain domain,
						const char *name);
/* This and config_add_context() create the domain's default channel if the domain has none. */
MUST_CHECK struct error *config_enable_event(struct session_config *config,
					     const struct rule_request *request,
					     const char *pattern);
/* With a NULL channel, adds the context to all of the domain's channels. */
MUST_CHECK struct error *config_add_context(struct session_config *config, enum domain domain,
					    const char *channel, const char *name);
/* With a NULL pattern, disables all of the channel's rules. */
MUST_CHECK struct error *config_disable_event(struct session_config *config,
					      const struct rule_request *request,
					      const char *pattern);

/* Whether an event's name matches the rule's pattern and none of its exclusions. */
bool rule_matches(const struct rule_config *rule, const char *name);
