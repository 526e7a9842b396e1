#include "views/report/wait_report.h"

#include <inttypes.h>

#include "analysis/caller.h"
#include "analysis/off_cpu/wait_ranking.h"
#include "base/clock.h"
#include "base/text.h"
#include "views/text_table.h"

#define WAKERS_SHOWN 20
#define COLUMN_LIMIT 8

/* Its numbers are padded already, to the widths of their headings. */
struct line {
	string_id cells[COLUMN_LIMIT];
};

typedef VECTOR(struct line) line_vector;

struct reporter {
	const struct wall_time *wall_time;
	struct frame_cache cache;
	const char *separator;
	struct buffer *out;
};

static void write_table(struct reporter *reporter, const char *title, const char *const *headings,
			const line_vector *lines)
{
	LOCAL_TEXT_TABLE(table) = text_table_like_perf(reporter->separator);
	const struct frame_cache *cache = &reporter->cache;

	if (!lines->count)
		return;
	table.indent++;
	for (size_t i = 0; headings[i]; i++) {
		text_table_add_column(&table, headings[i], ALIGN_LEFT, 0);
		vector_each(line, lines)
			text_table_fit(&table, i, frame_text(cache, line->cells[i]));
	}
	buffer_format(reporter->out, "# %s\n#\n", title);
	text_table_append_headings(&table, reporter->out);
	text_table_append_rule(&table, reporter->out);
	vector_each(line, lines) {
		for (size_t i = 0; headings[i]; i++)
			text_table_append_cell(&table, i, frame_text(cache, line->cells[i]),
					       reporter->out);
	}
	buffer_append_byte(reporter->out, '\n');
}

static string_id thread_cell(struct frame_cache *cache, thread_id id)
{
	int32_t tid = cache->profile->threads.items[id].tid;
	string_id name = frame_cache_thread_name(cache, id);

	return tid > 0 ? frame_cache_format(cache, "%s/%d", frame_text(cache, name), tid) : name;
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
	CLEANUP(free_pointer_at) ranked_waits waits = { 0 };
	CLEANUP(free_pointer_at) line_vector lines = { 0 };

	wait_ranking_longest(reporter->wall_time, &waits);
	vector_each(wait, &waits)
		vector_push(&lines, line_of_wait(&reporter->cache, wait));
	write_table(reporter, "The longest waits", headings, &lines);
}

/* `id` is 0 for several threads that have this name. */
static string_id threads_cell(struct frame_cache *cache, thread_id id, string_id name)
{
	return id ? thread_cell(cache, id)
		  : frame_cache_format(cache, "%s/*", frame_text(cache, name));
}

static struct line line_of_pair(struct frame_cache *cache, const struct wakeup_pair *pair)
{
	return (struct line){ {
		frame_cache_format(cache, "%12" PRIu64, microseconds_of(pair->blocked)),
		frame_cache_format(cache, "%9.0f", pair->count),
		threads_cell(cache, pair->waker, pair->waker_name),
		pair->waker_function,
		threads_cell(cache, pair->woken, pair->woken_name),
		pair->reason,
		pair->woken_function,
	} };
}

static void write_wakers(struct reporter *reporter)
{
	static const char *const headings[] = { "Blocked (us)", "    Waits", "Waker",  "In",
						"Woke",		"Reason",    "Caller", NULL };
	CLEANUP(free_pointer_at) line_vector lines = { 0 };
	wakeup_pairs pairs = { 0 };

	wait_ranking_wakeups(reporter->wall_time, &reporter->cache, &pairs);
	for (size_t i = 0; i < MIN(pairs.count, WAKERS_SHOWN); i++)
		vector_push(&lines, line_of_pair(&reporter->cache, &pairs.items[i]));
	write_table(reporter,
		    reporter->wall_time->has_waker_stacks
			    ? "Who woke whom"
			    : "Who woke whom (`sonde record --wakers` tells in which function)",
		    headings, &lines);
	intern_table_deinit(&pairs);
}

void wait_report_write(const struct wall_time *wall_time, const char *separator,
		       struct output *output)
{
	struct reporter reporter = { .wall_time = wall_time,
				     .separator = separator,
				     .out = &output->pending };

	frame_cache_init(&reporter.cache, wall_time->profile, wall_time->options.shows_inlined);
	write_longest(&reporter);
	write_wakers(&reporter);
	frame_cache_deinit(&reporter.cache);
}
