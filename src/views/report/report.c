#include "views/report/report.h"

#include <inttypes.h>

#include "analysis/command_names.h"
#include "base/clock.h"
#include "base/text.h"
#include "views/report/report_table.h"

static void write_comment(void *output, const char *text)
{
	struct buffer *out = &((struct output *)output)->pending;

	buffer_append_text(out, "# ");
	text_append_printable(out, text);
	buffer_append_byte(out, '\n');
}

static void write_metadata_entry(struct output *output, const char *key, const char *value)
{
	AUTO_FREE char *line = string_format("%s : %s", key, value);

	write_comment(output, line);
}

static void write_event_metadata(struct output *output, const struct profile *profile,
				 const struct event *event)
{
	LOCAL_BUFFER(text);

	if (!event->frequency && !event->period) {
		write_metadata_entry(output, "event", profile_text(profile, event->name));
		return;
	}
	buffer_format(&text, event->frequency ? "%s at %" PRIu64 " Hz" : "%s every %" PRIu64,
		      profile_text(profile, event->name),
		      event->frequency ? event->frequency : event->period);
	if (event->stack_limit)
		buffer_format(&text, ", copying up to %" PRIu64 " bytes of stack",
			      event->stack_limit);
	write_metadata_entry(output, "event", buffer_text(&text));
}

void report_write_header(const struct stack_counts *stack_counts, struct output *output)
{
	const struct profile *profile = stack_counts->profile;

	write_comment(output, "========");
	vector_each(entry, &profile->metadata)
		write_metadata_entry(output, profile_text(profile, entry->key),
				     profile_text(profile, entry->value));
	vector_each(event, &profile->events)
		write_event_metadata(output, profile, event);
	buffer_format(&output->pending,
		      "# duration : %.3f s\n# samples : %" PRIu64 "\n# lost samples : %" PRIu64
		      "\n# ========\n#\n",
		      seconds_of(profile->end_time - profile->start_time),
		      stack_counts->coverage.samples + stack_counts->rejected,
		      profile->losses[LOSS_SAMPLES]);
}

static void write_totals(const struct stack_counts *stack_counts, uint16_t event,
			 struct stack_count total, struct buffer *out)
{
	const struct profile *profile = stack_counts->profile;
	struct sample_counts counts = stack_counts_samples(stack_counts, event);

	buffer_append_text(out, "#\n# Samples: ");
	text_append_count(out, counts.taken, profile->count_decimals);
	buffer_append_text(out, " of event '");
	text_append_printable(out, profile_text(profile, profile->events.items[event].name));
	buffer_append_byte(out, '\'');
	sample_counts_append_share(counts, "; ", out);
	buffer_append_text(out, "\n# Event count (approx.): ");
	text_append_count(out, total.period, profile->count_decimals);
	buffer_append_text(out, "\n#\n");
}

static size_t write_event(const struct stack_counts *stack_counts, uint16_t event,
			  const struct report_style *style, struct frame_cache *cache,
			  struct output *output)
{
	if (style->time_summary)
		buffer_format(&output->pending, "#\n# %s\n#\n", style->time_summary);
	else
		write_totals(stack_counts, event, stack_counts_total(stack_counts, event),
			     &output->pending);
	size_t count = report_table_write(stack_counts, event, style, cache, output);

	buffer_append_byte(&output->pending, '\n');
	return count;
}

size_t report_write(const struct stack_counts *stack_counts, const struct report_style *style,
		    struct output *output)
{
	const struct profile *profile = stack_counts->profile;
	struct frame_cache cache;
	size_t count = 0;

	frame_cache_init(&cache, profile, style->shows_inlined);
	if (sort_order_shows_commands(&style->fields.order))
		frame_cache_rely_on_commands(&cache, stack_counts);
	buffer_format(&output->pending, "# Total Lost Samples: %" PRIu64 "\n",
		      profile->losses[LOSS_SAMPLES]);
	if (coverage_stacks(&stack_counts->coverage) && !profile->has_unjudged_stacks)
		buffer_format(&output->pending, "# Whole stacks: %.1f%%\n",
			      coverage_whole_percent(&stack_counts->coverage));
	if (style->shows_notes)
		coverage_explain_notes(profile, &(size_t){ 0 }, write_comment, output);
	coverage_explain_gaps(&stack_counts->coverage, profile, write_comment, output);
	for (size_t event = 0; event < profile->events.count; event++) {
		struct stack_count total = stack_counts_total(stack_counts, (uint16_t)event);

		/* perf.data has events that only track processes. */
		if (total.samples || total.period || (!event && !stack_counts->rows.count))
			count += write_event(stack_counts, (uint16_t)event, style, &cache, output);
	}
	frame_cache_deinit(&cache);
	return count;
}
