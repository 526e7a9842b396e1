/*
 * A session's configuration: its output, channels and event rules. It is stored in the rundir, and
 * so ends with a reboot.
 */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "common/protocol.h"
#include "trace/drainer/cycle_clock.h"

#define NAME_SIZE 128
#define MOST_CONTEXTS 32
#define RULE_TEXT_SIZE 1024

enum domain {
	DOMAIN_NONE,
	DOMAIN_USER,
	DOMAIN_KERNEL,
	DOMAIN_PYTHON,
	DOMAIN_JUL,
};

struct channel_config {
	char name[NAME_SIZE];
	uint64_t id;
	enum domain domain;
	enum when_full when_full;
	bool is_enabled;
	uint64_t timeout;
	uint64_t subbuffer_size;
	uint64_t subbuffer_count; /* for each CPU */
	uint32_t context_count;
	uint8_t contexts[MOST_CONTEXTS];
};

struct rule_config {
	uint32_t channel;
	bool is_enabled;
	bool is_system_call;
	int32_t first_level; /* the range of log levels, in the domain's numbers */
	int32_t last_level;
	char pattern[2 * NAME_SIZE];
	char exclusions[RULE_TEXT_SIZE]; /* with commas between them */
	char filter[RULE_TEXT_SIZE];
};

struct session_config {
	uint64_t layout;
	char name[NAME_SIZE];
	char output[PATH_MAX];
	bool is_active;
	bool was_started;
	bool takes_snapshots;
	bool uses_cycles;
	uint32_t snapshot_count;
	/* Only for a transient session: its tag, the pid of its Sonde, and its command's pid. */
	uint64_t tag;
	int32_t recorder;
	int32_t command;
	uint64_t clock_offset;
	struct clock_point origin;
	uint32_t cpu_count;
	uint32_t channel_count;
	uint32_t rule_count;
	struct channel_config channels[MOST_CHANNELS];
	struct rule_config rules[MOST_RULES];
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define each_channel(channel, config)                                                              \
	for (__typeof__(&(config)->channels[0]) channel = (config)->channels;                      \
	     (channel) < (config)->channels + (config)->channel_count; (channel)++)
#define each_rule(rule, config)                                                                    \
	for (__typeof__(&(config)->rules[0]) rule = (config)->rules;                               \
	     (rule) < (config)->rules + (config)->rule_count; (rule)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* `output` may be NULL, for a dated folder in ~/sonde-traces. The caller frees `config`. */
MUST_CHECK struct error *config_create(const char *name, const char *output,
				       struct session_config **config);
/* Reads it from a session's folder; NULL if there is none that this release can read. */
struct session_config *config_load(int folder);
MUST_CHECK struct error *config_save(const struct session_config *config, int folder);

MUST_CHECK struct error *config_check_name(const char *what, const char *name);
/* Whether the session is active and has an enabled rule outside the kernel domain. */
bool config_traces_programs(const struct session_config *config);
/* The time as "20261225-153000", and the path of ~/sonde-traces. The caller frees each. */
char *config_date(void);
char *config_traces_folder(void);

static inline uint64_t channel_size(const struct session_config *config,
				    const struct channel_config *channel)
{
	return channel->subbuffer_size * channel->subbuffer_count * config->cpu_count;
}

static inline bool rule_is_live(const struct session_config *config, const struct rule_config *rule)
{
	return config->is_active && rule->is_enabled && config->channels[rule->channel].is_enabled;
}
