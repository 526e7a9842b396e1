#include "trace/listing.h"

#include <inttypes.h>

#include "arch/system_calls.h"
#include "base/clock.h"
#include "base/text.h"
#include "trace/contexts.h"
#include "trace/kernel/events.h"
#include "trace/log_levels.h"
#include "trace/rules.h"

static void append(struct buffer *out, const char *before, const char *text, const char *after)
{
	buffer_append_text(out, before);
	text_append_printable(out, text);
	buffer_append_text(out, after);
}

static void append_heading(const struct session_config *config, struct buffer *out)
{
	append(out, "", config->name, config->is_active ? " [active" : " [inactive");
	buffer_append_text(out, config->takes_snapshots ? " snapshot]\n" : "]\n");
	append(out, "    Trace output: ", config->output, "\n");
}

void list_sessions(const struct sessions *sessions, struct buffer *out)
{
	buffer_append_text(out, sessions->all.count ? "Available recording sessions:\n"
						    : "Currently no available recording session\n");
	for (size_t i = 0; i < sessions->all.count; i++) {
		buffer_format(out, "  %zu) ", i + 1);
		append_heading(sessions->all.items[i]->config, out);
	}
}

static void describe_rule(const struct rule_config *rule, enum domain domain, struct buffer *out)
{
	bool has_first = rule->first_level != INT32_MIN;
	bool has_last = rule->last_level != INT32_MAX;

	append(out, "      ", rule->pattern, "");
	if (has_first || has_last) {
		buffer_format(out, " (loglevel %s ",
			      has_first && has_last ? "=="
			      : has_first	    ? ">="
						    : "<=");
		log_level_describe(domain, has_first ? rule->first_level : rule->last_level, out);
		buffer_append_byte(out, ')');
	}
	buffer_format(out, " (type: %s) [%sabled]", rule->is_system_call ? "syscall" : "tracepoint",
		      rule->is_enabled ? "en" : "dis");
	if (*rule->exclusions)
		append(out, " [exclusions: ", rule->exclusions, "]");
	if (*rule->filter)
		append(out, " [filter: '", rule->filter, "']");
	buffer_append_byte(out, '\n');
}

static void describe_channel(const struct session *session, uint32_t index, struct buffer *out)
{
	const struct channel_config *channel = &session->config->channels[index];
	static const char *const modes[] = { "discard", "overwrite", "block" };

	append(out, "\n- ", channel->name,
	       channel->is_enabled ? ": [enabled]\n" : ": [disabled]\n");
	buffer_format(out, "    Domain: %s\n    Event-loss mode: %s\n",
		      domain_name(channel->domain), modes[channel->when_full]);
	if (channel->timeout && channel->timeout != UINT64_MAX)
		buffer_format(out, "    Blocking timeout: %" PRIu64 " us\n",
			      channel->timeout / (MILLISECOND / 1000));
	buffer_format(out,
		      "    Sub-buffer size: %" PRIu64 " bytes\n    Sub-buffer count: %" PRIu64 "\n",
		      channel->subbuffer_size, channel->subbuffer_count);
	for (uint32_t i = 0; i < channel->context_count; i++)
		append(out, i ? " " : "    Contexts: ", context_name(channel->contexts[i]),
		       i + 1 < channel->context_count ? "" : "\n");
	buffer_format(out,
		      "    Recorded events: %" PRIu64 "\n    Discarded events: %" PRIu64
		      "\n    Recording event rules:\n",
		      session->counts.kept[index], session->counts.lost[index]);
	each_rule(rule, session->config) {
		if (rule->channel == index)
			describe_rule(rule, channel->domain, out);
	}
}

void describe_session(const struct session *session, struct buffer *out)
{
	buffer_append_text(out, "Recording session ");
	append_heading(session->config, out);
	for (uint32_t i = 0; i < session->config->channel_count; i++)
		describe_channel(session, i, out);
}

struct error *list_kernel_events(bool lists_system_calls, struct buffer *out)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) text_vector tracepoints = { 0 };

	for (uint32_t i = 0; lists_system_calls && i < SYSTEM_CALL_LIMIT; i++) {
		if (system_call_name(i))
			buffer_format(out, "      %s (type: syscall)\n", system_call_name(i));
	}
	for (uint32_t i = 0; lists_system_calls && i < SYSTEM_CALL_LIMIT; i++) {
		if (system_call_is_only_32(i))
			buffer_format(out, "      %s (type: syscall) [32-bit]\n",
				      system_call_name_32(i));
	}
	if (!lists_system_calls)
		TRY(kernel_events_list(&arena, &tracepoints));
	vector_each(tracepoint, &tracepoints)
		buffer_format(out, "      %s (type: tracepoint)\n",
			      kernel_event_name(*tracepoint, &arena));
	return NULL;
}
