#include "views/stat/count_table.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/counter_metrics.h"
#include "base/json.h"
#include "base/text.h"

#define NO_TIME (-1.0)
#define THREAD_NAME_WIDTH 16
#define THREAD_WIDTH 24

struct row {
	const struct count *count;
	struct counter_metric metric;
	double time;
	bool has_spread;
	/* Both are printable. */
	char *event;
	char *thread; /* NULL for all together */
};

static double spread_of(const struct series *series)
{
	return series->mean > 0 ? 100 * series_error(series) / series->mean : 0;
}

static double running_percent(const struct count *count)
{
	return count->enabled.mean > 0 ? 100 * (count->running.mean / count->enabled.mean) : 100;
}

static char *value_text(const struct count *count, int decimals)
{
	if (!count->is_supported)
		return string_copy("<not supported>");
	return count->values.count ? string_format("%.*f", decimals, count->values.mean)
				   : string_copy("<not counted>");
}

static void write_plain(const struct row *row, struct buffer *out)
{
	const struct count *count = row->count;
	AUTO_FREE char *value = value_text(count, *count->unit ? 2 : 0);
	bool is_percent = row->metric.unit && *row->metric.unit == '%';

	if (row->time >= 0)
		buffer_format(out, "%16.9f ", row->time);
	if (count->cpu >= 0)
		buffer_format(out, "CPU%-4d ", count->cpu);
	if (row->thread)
		buffer_format(out, "%-*s ", THREAD_WIDTH, row->thread);
	buffer_format(out, "%18s %-4s %-32s ", value, count->unit, row->event);
	if (row->metric.unit)
		buffer_format(out, "# %8.*f%s%-*s", row->metric.decimals, row->metric.value,
			      is_percent ? "" : " ", 24 + is_percent, row->metric.unit);
	if (row->has_spread && count->values.count)
		buffer_format(out, " ( +-%6.2f%% )", spread_of(&count->values));
	if (count->is_supported && running_percent(count) < 100)
		buffer_format(out, " (%.2f%%)", running_percent(count));
	while (out->data[out->size - 1] == ' ')
		out->size--;
	buffer_append_byte(out, '\n');
}

/* perf leaves the percent sign out of these two layouts. */
static const char *bare_unit(struct counter_metric metric)
{
	return metric.unit ? metric.unit + strspn(metric.unit, "% ") : "";
}

static void write_separated(const struct row *row, const char *separator, struct buffer *out)
{
	const struct count *count = row->count;
	AUTO_FREE char *value = value_text(count, *count->unit ? 2 : 0);

	if (row->time >= 0)
		buffer_format(out, "%16.9f%s", row->time, separator);
	if (count->cpu >= 0)
		buffer_format(out, "CPU%d%s", count->cpu, separator);
	if (row->thread)
		buffer_format(out, "%s%s", row->thread, separator);
	buffer_format(out, "%s%s%s%s%s%s", value, separator, count->unit, separator, row->event,
		      separator);
	if (row->has_spread)
		buffer_format(out, "%.2f%%%s", spread_of(&count->values), separator);
	buffer_format(out, "%.0f%s%.2f%s", count->running.mean, separator, running_percent(count),
		      separator);
	if (row->metric.unit)
		buffer_format(out, "%.*f", row->metric.decimals, row->metric.value);
	buffer_format(out, "%s%s\n", separator, bare_unit(row->metric));
}

static void write_json(const struct row *row, struct buffer *out)
{
	const struct count *count = row->count;
	AUTO_FREE char *value = value_text(count, 6);
	struct json json = { out, .is_spaced = true };

	json_open(&json, NULL, '{');
	if (row->time >= 0)
		json_real_fixed(&json, "interval", row->time, 9);
	if (count->cpu >= 0)
		json_format_text(&json, "cpu", "%d", count->cpu);
	if (row->thread)
		json_text(&json, "thread", row->thread);
	json_text(&json, "counter-value", value);
	json_text(&json, "unit", count->unit);
	json_text(&json, "event", row->event);
	if (row->has_spread)
		json_real_fixed(&json, "variance", spread_of(&count->values), 2);
	json_real_fixed(&json, "event-runtime", count->running.mean, 0);
	json_real_fixed(&json, "pcnt-running", running_percent(count), 2);
	json_real_fixed(&json, "metric-value", row->metric.value, 6);
	json_text(&json, "metric-unit", bare_unit(row->metric));
	json_close(&json, '}');
	json_end_line(&json);
}

/* The row needs only its count, time and thread. The metrics come from `siblings`. */
static void write_row(const struct count_table *table, struct count_style style, struct row row,
		      const count_vector *siblings, struct buffer *out)
{
	LOCAL_BUFFER(event);

	text_append_printable(&event, row.count->event);
	row.event = buffer_text(&event);
	row.metric = counter_metric_of(siblings, row.count, table->elapsed.mean);
	row.has_spread = table->elapsed.count > 1;
	if (style.is_json)
		write_json(&row, out);
	else if (style.separator)
		write_separated(&row, style.separator, out);
	else
		write_plain(&row, out);
}

/* NAME-TID. A thread chooses its own name, and must not add a field with it. */
static void append_label(struct buffer *label, const struct thread_counts *thread,
			 struct count_style style)
{
	if (!thread->name) {
		buffer_format(label, "%*s",
			      style.is_json || style.separator ? 0 : THREAD_NAME_WIDTH,
			      "[unknown]");
		return;
	}
	LOCAL_BUFFER(name);

	text_append_printable(&name, thread->name);
	for (char *next = buffer_text(&name);
	     style.separator && (next = strpbrk(next, style.separator));)
		*next++ = '_';
	buffer_format(label, "%*s-%d", style.is_json || style.separator ? 0 : THREAD_NAME_WIDTH,
		      buffer_text(&name), thread->tid);
}

static int compare_threads(const void *left, const void *right, void *event)
{
	const struct thread_counts *a = left;
	const struct thread_counts *b = right;
	double first = a->counts.items[*(size_t *)event].values.mean;
	double second = b->counts.items[*(size_t *)event].values.mean;

	if (first < second || first > second)
		return first < second ? 1 : -1;
	return (a->tid > b->tid) - (a->tid < b->tid);
}

/* As in perf, each event has its threads together, the highest count first. */
static void write_threads(const struct count_table *table, struct count_style style, double time,
			  struct buffer *out)
{
	LOCAL_VECTOR(struct thread_counts, threads);

	vector_each(thread, table->threads)
		vector_push(&threads, *thread);
	for (size_t event = 0; threads.count && event < threads.items[0].counts.count; event++) {
		qsort_r(threads.items, threads.count, sizeof(*threads.items), compare_threads,
			&event);
		vector_each(thread, &threads) {
			LOCAL_BUFFER(label);

			append_label(&label, thread, style);
			write_row(table, style,
				  (struct row){ &thread->counts.items[event], .time = time,
						.thread = buffer_text(&label) },
				  &thread->counts, out);
		}
	}
}

static void write_rows(const struct count_table *table, struct count_style style, double time,
		       struct buffer *out)
{
	if (table->threads) {
		write_threads(table, style, time, out);
		return;
	}
	vector_each(count, table->counts)
		write_row(table, style, (struct row){ count, .time = time }, table->counts, out);
}

static void write_times(const struct count_table *table, struct buffer *out)
{
	const struct series *elapsed = &table->elapsed;

	if (elapsed->count > 1)
		buffer_format(out, "\n%18.6f +- %.6f seconds time elapsed  ( +-%6.2f%% )\n",
			      elapsed->mean, series_error(elapsed), spread_of(elapsed));
	else
		buffer_format(out, "\n%18.9f seconds time elapsed\n", elapsed->mean);
	if (table->has_cpu_times)
		buffer_format(out, "\n%18.9f seconds user\n%18.9f seconds sys\n",
			      table->user_seconds, table->system_seconds);
}

void count_table_write(const struct count_table *table, struct count_style style,
		       struct buffer *out)
{
	if (style.is_json || style.separator) {
		write_rows(table, style, NO_TIME, out);
		return;
	}
	AUTO_FREE char *suggestion = counter_metrics_suggest(table->counts);

	buffer_append_text(out, "\n Performance counter stats for '");
	text_append_printable(out, table->target);
	buffer_append_byte(out, '\'');
	if (table->elapsed.count > 1)
		buffer_format(out, " (%" PRIu64 " runs)", table->elapsed.count);
	buffer_append_text(out, ":\n\n");
	write_rows(table, style, NO_TIME, out);
	write_times(table, out);
	if (suggestion)
		buffer_format(out, "\n %s\n", suggestion);
	buffer_append_byte(out, '\n');
}

static const char *heading_of_scope(const struct count_table *table)
{
	if (table->threads)
		return "            comm-pid     ";
	return table->counts->count && table->counts->items[0].cpu >= 0 ? "CPU     " : "";
}

void count_table_write_interval(const struct count_table *table, struct count_style style,
				double time, bool is_first, struct buffer *out)
{
	if (is_first && !style.is_json && !style.separator)
		buffer_format(out, "#%15s %s%18s unit events\n", "time", heading_of_scope(table),
			      "counts");
	write_rows(table, style, time, out);
}
