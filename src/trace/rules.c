#include "trace/rules.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "common/filter.h"
#include "trace/contexts.h"
#include "trace/filter_compiler.h"
#include "trace/log_levels.h"

#define USUAL_SUBBUFFER_SIZE (128 * KIB)
/*
 * A channel's size for all CPUs together. Memory is taken only as far as the drainer falls behind.
 */
#define USUAL_SIZE (128 * MIB)
#define USUAL_SNAPSHOT_SIZE (32 * MIB)
#define USUAL_KERNEL_SUBBUFFER_SIZE MIB
#define USUAL_KERNEL_SUBBUFFER_COUNT 8
#define LARGEST_CHANNEL ((uint64_t)64 << 30)

const char *domain_name(enum domain domain)
{
	static const char *const names[] = { "", "user space", "kernel", "Python",
					     "java.util.logging" };

	return names[domain];
}

static const char *usual_channel(enum domain domain)
{
	return domain == DOMAIN_PYTHON ? "lttng_python_channel"
	       : domain == DOMAIN_JUL  ? "lttng_jul_channel"
				       : "channel0";
}

static struct channel_config *find_channel(struct session_config *config, enum domain domain,
					   const char *name)
{
	each_channel(channel, config) {
		if ((channel->domain == DOMAIN_KERNEL) == (domain == DOMAIN_KERNEL) &&
		    !strcmp(channel->name, name))
			return channel;
	}
	return NULL;
}

static uint64_t power_of_two_from(uint64_t least)
{
	uint64_t power = SHARED_PAGE;

	while (power < least && power <= LARGEST_CHANNEL)
		power *= 2;
	return power;
}

static struct error *size_channel(const struct session_config *config,
				  struct channel_config *channel, struct channel_request request)
{
	bool is_kernel = request.domain == DOMAIN_KERNEL;
	uint64_t usual_size = config->takes_snapshots ? USUAL_SNAPSHOT_SIZE : USUAL_SIZE;
	uint64_t size = request.subbuffer_size ? power_of_two_from(request.subbuffer_size)
			: is_kernel	       ? USUAL_KERNEL_SUBBUFFER_SIZE
					       : USUAL_SUBBUFFER_SIZE;
	uint64_t usual_count = is_kernel ? USUAL_KERNEL_SUBBUFFER_COUNT
			       : request.subbuffer_size
				       ? 4
				       : MAX(usual_size / size / config->cpu_count, 2);

	channel->subbuffer_size = size;
	channel->subbuffer_count = request.subbuffer_count ? request.subbuffer_count : usual_count;
	if (channel->subbuffer_count > LARGEST_CHANNEL / size / config->cpu_count)
		return error_usage(
			"that channel would take over 64 GiB; lower --subbuf-size or --num-subbuf");
	return NULL;
}

struct error *config_enable_channel(struct session_config *config, struct channel_request request)
{
	const char *name = request.name ? request.name : usual_channel(request.domain);
	struct channel_config *channel = find_channel(config, request.domain, name);

	TRY(config_check_name("channel", name));
	if (channel && (request.subbuffer_size || request.subbuffer_count || request.timeout ||
			request.overwrites || request.discards))
		return error_create("the channel %s is there already, and cannot change; make one "
				    "of another name",
				    name);
	if (channel) {
		channel->is_enabled = true;
		return NULL;
	}
	if (request.overwrites && (request.discards || request.timeout))
		return error_usage("a channel that overwrites neither discards nor blocks; give "
				   "one of those options");
	if (request.domain == DOMAIN_KERNEL && request.timeout)
		return error_usage(
			"the kernel never waits for a tracer; leave --blocking-timeout out");
	if (config->channel_count == MOST_CHANNELS)
		return error_create("a session has at most %d channels; use one that it has",
				    MOST_CHANNELS);
	channel = &config->channels[config->channel_count];
	*channel = (struct channel_config){
		.id = clock_now(), request.domain, .is_enabled = true, .timeout = request.timeout
	};
	channel->when_full = request.timeout ? FULL_BLOCKS
			     : request.overwrites || (config->takes_snapshots && !request.discards)
				     ? FULL_OVERWRITES
				     : FULL_DISCARDS;
	snprintf(channel->name, sizeof(channel->name), "%s", name);
	TRY(size_channel(config, channel, request));
	config->channel_count++;
	return NULL;
}

static struct error *no_such_channel(enum domain domain, const char *name)
{
	return error_create(
		"the session has no %s channel named %s; `sonde trace status` lists them",
		domain_name(domain), name);
}

struct error *config_disable_channel(struct session_config *config, enum domain domain,
				     const char *name)
{
	struct channel_config *channel = find_channel(config, domain, name);

	if (!channel)
		return no_such_channel(domain, name);
	channel->is_enabled = false;
	return NULL;
}

static size_t count_channels(const struct session_config *config, enum domain domain)
{
	size_t count = 0;

	each_channel(channel, config)
		count += channel->domain == domain;
	return count;
}

/* With no name given, chooses the default channel, or else the domain's only one. */
static struct error *choose_channel(struct session_config *config,
				    const struct rule_request *request, bool may_make,
				    uint32_t *index)
{
	const char *name = request->channel ? request->channel : usual_channel(request->domain);
	const struct channel_config *chosen = find_channel(config, request->domain, name);
	size_t count = count_channels(config, request->domain);

	each_channel(channel, config) {
		if (!request->channel && count == 1 && channel->domain == request->domain)
			chosen = channel;
	}
	if (!chosen && !request->channel && count)
		return error_usage("the session has several %s channels; name one with -c",
				   domain_name(request->domain));
	if (chosen ? chosen->domain != request->domain : !may_make)
		return no_such_channel(request->domain, name);
	*index = chosen ? (uint32_t)(chosen - config->channels) : config->channel_count;
	return chosen ? NULL
		      : config_enable_channel(config, (struct channel_request){
							      name, .domain = request->domain });
}

static struct error *copy_text(char *to, size_t size, const char *text, const char *what)
{
	return snprintf(to, size, "%s", text ? text : "") < (int)size
		       ? NULL
		       : error_usage("%s is too long; keep it under %zu bytes", what, size);
}

/* The drainer looks up a process's other namespaces, long after its filters have run. */
static struct error *check_context(const char *name, enum domain domain)
{
	uint8_t kind = 0;

	if (strcmp(name, "cpu_id") != 0)
		TRY(context_find(name, domain, &kind));
	if (text_ends_with(name, "_ns") && !TEXT_IS_ANY(name, "pid_ns", "user_ns"))
		return error_usage("a rule's filter cannot test $ctx.%s; add it with "
				   "`add-context`, and give the filter to `trace view`",
				   name);
	return NULL;
}

/* Refuses a filter with an unknown $ctx field, which would silently pass no event. */
static struct error *check_contexts(const uint8_t *code, size_t size, enum domain domain)
{
	for (const uint8_t *end = code + size; code < end; code++) {
		const char *text = (const char *)code + 1 + sizeof(uint64_t);

		if (*code == FILTER_PUSH_FIELD && *text == '$')
			TRY(check_context(text + 1, domain));
		if (*code <= FILTER_PUSH_FIELD)
			code = (const uint8_t *)text + strlen(text);
	}
	return NULL;
}

static struct error *make_rule(const struct rule_request *request, const char *pattern,
			       struct rule_config *rule)
{
	LOCAL_BUFFER(code);

	if (!*pattern)
		return error_usage("an event's name is empty; give one such as 'app:*'");
	if (request->is_system_call && request->domain != DOMAIN_KERNEL)
		return error_usage(
			"system calls are the kernel's events; give --kernel with --syscall");
	rule->is_system_call = request->is_system_call;
	rule->is_enabled = true;
	TRY(copy_text(rule->pattern, sizeof(rule->pattern), pattern, "the event's name"));
	TRY(copy_text(rule->exclusions, sizeof(rule->exclusions), request->exclusions,
		      "the list of exclusions"));
	TRY(copy_text(rule->filter, sizeof(rule->filter), request->filter, "the filter"));
	TRY(filter_compile(rule->filter, &code));
	TRY(check_contexts((const uint8_t *)buffer_text(&code), code.size, request->domain));
	return log_levels_choose(request->domain, request->level, request->is_level_exact, rule);
}

struct error *config_enable_event(struct session_config *config, const struct rule_request *request,
				  const char *pattern)
{
	struct rule_config wanted = { 0 };

	TRY(make_rule(request, pattern, &wanted));
	TRY(choose_channel(config, request, true, &wanted.channel));
	each_rule(rule, config) {
		if (rule->channel == wanted.channel &&
		    rule->is_system_call == wanted.is_system_call &&
		    rule->first_level == wanted.first_level &&
		    rule->last_level == wanted.last_level &&
		    !strcmp(rule->pattern, wanted.pattern) &&
		    !strcmp(rule->exclusions, wanted.exclusions) &&
		    !strcmp(rule->filter, wanted.filter)) {
			rule->is_enabled = true;
			return NULL;
		}
	}
	if (config->rule_count == MOST_RULES)
		return error_create("a session has at most %d rules; join some with a pattern",
				    MOST_RULES);
	config->rules[config->rule_count++] = wanted;
	return NULL;
}

struct error *config_disable_event(struct session_config *config,
				   const struct rule_request *request, const char *pattern)
{
	uint32_t channel = 0;
	size_t count = 0;

	TRY(choose_channel(config, request, false, &channel));
	each_rule(rule, config) {
		if (rule->channel == channel &&
		    (!request->is_system_call || rule->is_system_call) &&
		    (!pattern || !strcmp(rule->pattern, pattern))) {
			rule->is_enabled = false;
			count++;
		}
	}
	return count || !pattern ? NULL
				 : error_create("no rule is for '%s'; name it as it was enabled, "
						"or enable the pattern anew with --exclude",
						pattern);
}

struct error *config_add_context(struct session_config *config, enum domain domain,
				 const char *channel_name, const char *name)
{
	uint32_t chosen = UINT32_MAX;
	uint8_t kind = 0;

	TRY(context_find(name, domain, &kind));
	if (config->was_started)
		return error_create(
			"contexts are fixed once a session has started; add them in a new session");
	if (channel_name || !count_channels(config, domain))
		TRY(choose_channel(config,
				   &(struct rule_request){ domain, .channel = channel_name },
				   !channel_name, &chosen));
	each_channel(channel, config) {
		if (channel->domain == domain &&
		    (chosen == UINT32_MAX || channel == &config->channels[chosen]) &&
		    !memchr(channel->contexts, kind, channel->context_count))
			channel->contexts[channel->context_count++] = kind;
	}
	return NULL;
}

bool rule_matches(const struct rule_config *rule, const char *name)
{
	AUTO_FREE char *exclusions = string_copy(rule->exclusions);

	for (char *rest = exclusions, *exclusion; (exclusion = strsep(&rest, ","));) {
		if (pattern_matches(exclusion, name, strlen(name)))
			return false;
	}
	return pattern_matches(rule->pattern, name, strlen(name));
}
