#include "views/report.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "views/columns.h"
#include "views/command_names.h"
#include "views/report_entries.h"
#include "views/report_tree.h"

#define PERCENT_WIDTH 8
#define COUNT_WIDTH 12

struct table {
	const struct report_style *style;
	struct frame_cache *cache;
	struct report_entries report;
	uint64_t total;
	struct columns columns;
	struct output *output;
};

static void write_comment(void *output, const char *text)
{
	struct buffer *out = &((struct output *)output)->pending;

	buffer_append_text(out, "# ");
	text_append_printable(out, text);
	buffer_append_byte(out, '\n');
}

static void write_fact(struct output *output, const char *key, const char *value)
{
	AUTO_FREE char *line = string_format("%s : %s", key, value);

	write_comment(output, line);
}

static void write_event_fact(struct output *output, const struct profile *profile,
			     const struct event *event)
{
	LOCAL_BUFFER(text);

	if (!event->frequency && !event->period) {
		write_fact(output, "event", profile_text(profile, event->name));
		return;
	}
	buffer_format(&text, event->frequency ? "%s at %" PRIu64 " Hz" : "%s every %" PRIu64,
		      profile_text(profile, event->name),
		      event->frequency ? event->frequency : event->period);
	if (event->stack_limit)
		buffer_format(&text, ", copying up to %" PRIu64 " bytes of stack",
			      event->stack_limit);
	write_fact(output, "event", buffer_text(&text));
}

void report_write_header(const struct tally *tally, struct output *output)
{
	const struct profile *profile = tally->profile;

	write_comment(output, "========");
	vector_each(fact, &profile->facts)
		write_fact(output, profile_text(profile, fact->key),
			   profile_text(profile, fact->value));
	vector_each(event, &profile->events)
		write_event_fact(output, profile, event);
	buffer_format(&output->pending,
		      "# duration : %.3f s\n# samples : %" PRIu64 "\n# lost samples : %" PRIu64
		      "\n# ========\n#\n",
		      seconds_of(profile->end_time - profile->start_time),
		      tally->coverage.samples + tally->rejected, profile->losses[LOSS_SAMPLES]);
}

static void write_headings(const struct table *table)
{
	const struct report_style *style = table->style;
	struct buffer *out = &table->output->pending;

	buffer_append_text(out, style->shows_children ? "# Children      Self" : "# Overhead");
	if (style->time_summary)
		buffer_format(out, "  %*s", COUNT_WIDTH, "Time (us)");
	if (style->shows_sample_counts)
		buffer_format(out, "  %*s", COUNT_WIDTH, style->time_summary ? "Count" : "Samples");
	columns_append_headings(&table->columns, out);
	buffer_append_text(out, style->shows_children ? "# ........  ........" : "# ........");
	for (int i = 0; i < style->shows_sample_counts + (style->time_summary != NULL); i++)
		buffer_append_text(out, "  ............");
	columns_append_rules(&table->columns, out);
}

static struct branch branch_for(const struct table *table, const struct appearance *appearance)
{
	const string_id *innermost = &table->report.paths.items[appearance->first_name];
	/* With self time alone, the entry is at the inner end, and the tree shows whole stacks. */
	size_t place = table->style->shows_children ? appearance->place : 0;
	size_t top = table->style->shows_children ? appearance->place : appearance->length - 1;

	if (table->style->tree == TREE_CALLEE_FIRST)
		return (struct branch){ innermost + place, 1, appearance->length - place,
					appearance->period };
	return (struct branch){ innermost + top, -1, top + 1, appearance->period };
}

static void write_entry(const struct table *table, const struct report_entry *entry)
{
	const struct report_style *style = table->style;
	struct buffer *out = &table->output->pending;
	LOCAL_VECTOR(struct branch, branches);

	if (style->shows_children)
		buffer_format(out, "  %*.2f%%", PERCENT_WIDTH - 1,
			      percent(entry->total_period, table->total));
	buffer_format(out, "  %*.2f%%", PERCENT_WIDTH - 1,
		      percent(entry->self_period, table->total));
	if (style->time_summary)
		buffer_format(out, "  %*" PRIu64, COUNT_WIDTH, entry->total_period);
	if (style->shows_sample_counts) {
		LOCAL_BUFFER(count);

		text_append_count(&count, entry->self_samples,
				  table->cache->profile->count_decimals);
		buffer_format(out, "  %*s", COUNT_WIDTH, buffer_text(&count));
	}
	columns_append_row(&table->columns, entry->cells, out);
	vector_each(appearance, &entry->appearances)
		vector_push(&branches, branch_for(table, appearance));
	if (branches.count)
		report_tree_write(branches.items, branches.count,
				  (struct tree_style){ table->cache, table->total,
						       style->least_tree_percent },
				  table->output);
	output_drain(table->output);
}

/* Returns how many entries are large enough to show. */
static size_t measure(struct table *table)
{
	const struct report_style *style = table->style;
	size_t count = 0;

	columns_init(&table->columns, &style->order, &table->cache->texts);
	vector_each(entry, &table->report.entries) {
		if (percent(entry->total_period, table->total) < style->least_entry_percent ||
		    (style->entry_limit && count == style->entry_limit))
			break;
		columns_fit(&table->columns, entry->cells);
		count++;
	}
	return count;
}

static void write_totals(const struct tally *tally, uint16_t event, struct tally_row total,
			 struct buffer *out)
{
	const struct profile *profile = tally->profile;
	struct sample_counts counts = tally_count_samples(tally, event);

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

static size_t write_event(const struct tally *tally, uint16_t event, struct table table)
{
	const struct report_style *style = table.style;
	struct tally_row total = tally_total(tally, event);
	struct buffer *out = &table.output->pending;

	table.total = total.period;
	report_entries_init(&table.report, tally, event,
			    (struct report_grouping){ style->order, style->shows_children,
						      style->tree != TREE_NONE },
			    table.cache);
	size_t count = measure(&table);

	if (style->time_summary)
		buffer_format(out, "#\n# %s\n#\n", style->time_summary);
	else
		write_totals(tally, event, total, out);
	write_headings(&table);
	for (size_t i = 0; i < count && !table.output->failure; i++)
		write_entry(&table, &table.report.entries.items[i]);
	buffer_append_byte(out, '\n');
	report_entries_deinit(&table.report);
	return count;
}

size_t report_write(const struct tally *tally, const struct report_style *style,
		    struct output *output)
{
	const struct profile *profile = tally->profile;
	struct frame_cache cache;
	size_t count = 0;

	frame_cache_init(&cache, profile, style->shows_inlined);
	if (sort_order_shows_commands(&style->order))
		frame_cache_rely_on_commands(&cache, tally);
	buffer_format(&output->pending, "# Total Lost Samples: %" PRIu64 "\n",
		      profile->losses[LOSS_SAMPLES]);
	if (coverage_stacks(&tally->coverage) && !profile->has_unjudged_stacks)
		buffer_format(&output->pending, "# Whole stacks: %.1f%%\n",
			      coverage_whole_percent(&tally->coverage));
	if (style->shows_notes)
		coverage_explain_notes(profile, &(size_t){ 0 }, write_comment, output);
	coverage_explain_gaps(&tally->coverage, profile, write_comment, output);
	for (size_t event = 0; event < profile->events.count; event++) {
		struct tally_row total = tally_total(tally, (uint16_t)event);

		/* perf.data has events that only track processes. */
		if (total.samples || total.period || (!event && !tally->rows.count))
			count += write_event(tally, (uint16_t)event,
					     (struct table){ .style = style,
							     .cache = &cache,
							     .output = output });
	}
	frame_cache_deinit(&cache);
	return count;
}
