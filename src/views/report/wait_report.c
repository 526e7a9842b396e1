#include "views/report/wait_report.h"

#include <inttypes.h>

#include "analysis/caller.h"
#include "base/clock.h"
#include "base/text.h"
#include "views/report/key_columns.h"

#define WAKERS_SHOWN 20

struct line {
	string_id cells[SORT_KEY_LIMIT];
	/* The key ends here. */
	thread_id threads[2]; /* the waker and the woken; 0 for several of one name */
	uint64_t time;
	double count;
};

typedef INTERN_TABLE(struct line) line_table;

struct reporter {
	const struct wall_time *wall_time;
	struct frame_cache cache;
	const char *separator;
	struct buffer *out;
};

static void write_table(struct reporter *reporter, const char *title, const char *const *headings,
			const line_table *lines)
{
	struct sort_key keys[SORT_KEY_LIMIT] = { 0 };
	struct sort_order order = { 0 };
	struct key_columns columns;

	for (; headings[order.count]; order.count++) {
		keys[order.count].heading = headings[order.count];
		order.keys[order.count] = &keys[order.count];
	}
	key_columns_init(&columns, &order, &reporter->cache.texts);
	vector_each(line, lines)
		key_columns_fit(&columns, line->cells);
	columns.separator = reporter->separator;
	columns.starts_line = true;
	buffer_format(reporter->out, "# %s\n#\n#%s", title, columns.separator ? " " : "");
	key_columns_append_headings(&columns, reporter->out);
	if (!columns.separator) {
		buffer_append_byte(reporter->out, '#');
		key_columns_append_rules(&columns, reporter->out);
	}
	vector_each(line, lines) {
		buffer_append_text(reporter->out, columns.separator ? "" : " ");
		key_columns_append_row(&columns, line->cells, reporter->out);
	}
	buffer_append_byte(reporter->out, '\n');
}

static string_id thread_cell(struct frame_cache *cache, thread_id id)
{
	int32_t tid = cache->profile->threads.items[id].tid;
	string_id name = frame_cache_thread_name(cache, id);

	return tid > 0 ? frame_cache_format(cache, "%s/%d", frame_text(cache, name), tid) : name;
}

static int compare_waits(const void *left, const void *right)
{
	const struct wait *a = left;
	const struct wait *b = right;
	int order = COMPARE(wait_time_sum(b->length), wait_time_sum(a->length));

	return order ? order : COMPARE(a->thread, b->thread);
}

static struct line line_of_wait(struct frame_cache *cache, const struct wait *wait)
{
	const struct profile *profile = cache->profile;
	bool began_earlier = wait->start <= profile->start_time;
	bool is_unfinished = wait_end(wait) >= profile->end_time;

	return (struct line){ .cells = {
				      began_earlier
					      ? frame_cache_intern(cache, "  earlier")
					      : frame_cache_format(cache, "%9.3f",
								   seconds_of(wait->start -
									      profile->start_time)),
				      frame_cache_format(cache, "%12" PRIu64,
							 microseconds_of(wait->length.blocked)),
				      frame_cache_format(cache, "%13" PRIu64,
							 microseconds_of(wait->length.runnable)),
				      thread_cell(cache, wait->thread),
				      frame_cache_format(cache, "%c", wait->state),
				      frame_cache_intern(cache, wait_reason_name(wait->reason)),
				      caller_of_stack(cache, wait->stack),
				      wait->waker ? thread_cell(cache, wait->waker)
						  : frame_cache_intern(
							    cache, is_unfinished ? "(still waiting)"
										 : "-"),
			      } };
}

static void write_longest(struct reporter *reporter)
{
	static const char *const headings[] = { "Start (s)", "Blocked (us)", "Runnable (us)",
						"Thread",    "State",	     "Reason",
						"Caller",    "Woken by",     NULL };
	LOCAL_VECTOR(struct wait, waits);
	line_table lines = { 0 };

	vector_each(row, &reporter->wall_time->rows) {
		vector_each(wait, &row->longest)
			vector_push(&waits, *wait);
	}
	vector_sort(&waits, compare_waits);
	for (size_t i = 0; i < MIN(waits.count, LONGEST_WAITS_KEPT); i++)
		vector_push(&lines, line_of_wait(&reporter->cache, &waits.items[i]));
	if (lines.count)
		write_table(reporter, "The longest waits", headings, &lines);
	intern_table_deinit(&lines);
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left;
	const struct line *b = right;

	return a->time != b->time ? COMPARE(b->time, a->time)
				  : memcmp(a->cells, b->cells, sizeof(a->cells));
}

/* Threads of one name go together: a server may have thousands. */
static void add_pair(struct frame_cache *cache, const struct wall_time_row *row, line_table *lines)
{
	struct line key = { .cells = { 0, 0, frame_cache_thread_name(cache, row->waker),
				       row->waker_stack ? caller_of_stack(cache, row->waker_stack)
							: frame_cache_intern(cache, "-"),
				       frame_cache_thread_name(cache, row->thread),
				       frame_cache_intern(cache, activity_name(row->activity)),
				       caller_of_stack(cache, row->stack) },
			    .threads = { row->waker, row->thread } };
	uint32_t id = intern_table_add(lines, &key, sizeof(key.cells));
	struct line *line = &lines->items[id];

	line->time += row->waiting.blocked;
	line->count += row->count;
	for (size_t i = 0; i < COUNT_OF(key.threads); i++)
		line->threads[i] = line->threads[i] == key.threads[i] ? key.threads[i] : 0;
}

static void write_wakers(struct reporter *reporter)
{
	static const char *const headings[] = { "Blocked (us)", "    Waits", "Waker",  "In",
						"Woke",		"Reason",    "Caller", NULL };
	struct frame_cache *cache = &reporter->cache;
	line_table lines = { 0 };

	vector_each(row, &reporter->wall_time->rows) {
		if (row->waker)
			add_pair(cache, row, &lines);
	}
	vector_sort(&lines, compare_lines);
	lines.count = MIN(lines.count, WAKERS_SHOWN);
	vector_each(line, &lines) {
		string_id *names[] = { &line->cells[2], &line->cells[4] };

		line->cells[0] =
			frame_cache_format(cache, "%12" PRIu64, microseconds_of(line->time));
		line->cells[1] = frame_cache_format(cache, "%9.0f", line->count);
		for (size_t i = 0; i < COUNT_OF(names); i++)
			*names[i] = line->threads[i]
					    ? thread_cell(cache, line->threads[i])
					    : frame_cache_format(cache, "%s/*",
								 frame_text(cache, *names[i]));
	}
	if (lines.count)
		write_table(
			reporter,
			reporter->wall_time->has_waker_stacks
				? "Who woke whom"
				: "Who woke whom (`sonde record --wakers` tells in which function)",
			headings, &lines);
	intern_table_deinit(&lines);
}

void wait_report_write(const struct wall_time *wall_time, const char *separator,
		       struct output *output)
{
	struct reporter reporter = { .wall_time = wall_time,
				     .separator = separator,
				     .out = &output->pending };

	frame_cache_init(&reporter.cache, wall_time->profile, wall_time->choices.shows_inlined);
	write_longest(&reporter);
	write_wakers(&reporter);
	frame_cache_deinit(&reporter.cache);
}
