/*
 * The terminal browser's list pages: functions, callers and callees, annotation, the choosers of a
 * CPU or task, notes and help.
 */
#include <inttypes.h>

#include "analysis/command_names.h"
#include "analysis/notes.h"
#include "analysis/report/breakdown.h"
#include "analysis/report/report_entries.h"
#include "base/text.h"
#include "views/text_table.h"
#include "views/tui/state.h"

#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
/* At 80 columns, the symbol needs most of the room. */
#define WIDEST_COLUMN 20

void page_add(struct browser *browser, struct page_line line)
{
	line.text = arena_copy_text(&browser->text, line.text, strcspn(line.text, "\n"));
	if (line.function)
		line.function =
			arena_copy_text(&browser->text, line.function, strlen(line.function));
	vector_push(&browser->lines, line);
}

enum pen pen_for_share(double share)
{
	if (share >= HOT_PERCENT)
		return PEN_HOT;
	return share >= WARM_PERCENT ? PEN_WARM : PEN_PLAIN;
}

static uint64_t total_of(const struct browser *browser)
{
	return stack_counts_total(&browser->stack_counts, browser->setup.annotation.event).period;
}

static int compare_self(const void *left, const void *right)
{
	const struct report_entry *a = left;
	const struct report_entry *b = right;

	return a->self_period != b->self_period ? COMPARE(b->self_period, a->self_period)
						: COMPARE(b->total_period, a->total_period);
}

void page_functions(struct browser *browser)
{
	const struct browser_setup *setup = &browser->setup;
	uint64_t total = total_of(browser);
	struct report_entries report;
	struct frame_cache cache;
	LOCAL_TEXT_TABLE(keys) = { .indent = TEXT_TABLE_GAP, .widest = WIDEST_COLUMN };

	frame_cache_init(&cache, browser->stack_counts.profile, !setup->hides_inlined);
	if (sort_order_shows_commands(&setup->order))
		frame_cache_rely_on_commands(&cache, &browser->stack_counts);
	report_entries_init(
		&report, &browser->stack_counts, setup->annotation.event,
		(struct report_grouping){ .order = setup->order, .counts_children = true }, &cache);
	if (!setup->sorts_by_children)
		vector_sort(&report.entries, compare_self);
	for (size_t i = 0; i < setup->order.count; i++) {
		text_table_add_column(&keys, setup->order.keys[i]->heading, ALIGN_LEFT, 0);
		vector_each(entry, &report.entries)
			text_table_fit(&keys, i, frame_text(&cache, entry->cells[i]));
	}
	buffer_append_text(&browser->heading, "   Self Children");
	text_table_append_headings(&keys, &browser->heading);
	vector_each(entry, &report.entries) {
		double self = percent(entry->self_period, total);
		LOCAL_BUFFER(text);

		buffer_format(&text, "%6.2f%% %7.2f%%", self, percent(entry->total_period, total));
		size_t figures = text.size;

		for (size_t i = 0; i < setup->order.count; i++)
			text_table_append_cell(&keys, i, frame_text(&cache, entry->cells[i]),
					       &text);
		page_add(browser, (struct page_line){
					  buffer_text(&text), frame_text(&cache, entry->function),
					  hash_bytes(text.data + figures, text.size - figures),
					  .pen = pen_for_share(self) });
	}
	report_entries_deinit(&report);
	frame_cache_deinit(&cache);
}

static void add_calls(struct browser *browser, const char *title, breakdown *shares,
		      const struct frame_cache *cache)
{
	uint64_t total = total_of(browser);

	page_add(browser, (struct page_line){ .text = title, .pen = PEN_FAINT });
	vector_each(share, shares) {
		const char *name = share->key ? frame_text(cache, (string_id)share->key) : NULL;
		AUTO_FREE char *text = string_format("%6.2f%%  %s", percent(share->period, total),
						     name ? name : "(its own code)");

		page_add(browser,
			 (struct page_line){ text, name,
					     name ? hash_mix(hash_bytes(name, strlen(name)),
							     hash_bytes(title, strlen(title)))
						  : 0,
					     .pen = pen_for_share(percent(share->period, total)) });
	}
	intern_table_deinit(shares);
}

void page_callers(struct browser *browser)
{
	const char *function = current_visit(browser)->function;
	breakdown callers = { 0 };
	breakdown callees = { 0 };
	struct frame_cache cache;

	frame_cache_init(&cache, browser->stack_counts.profile, !browser->setup.hides_inlined);
	breakdown_by_calls(&browser->stack_counts, browser->setup.annotation.event, &cache,
			   function, &callers, &callees);
	buffer_append_text(&browser->heading, function);
	add_calls(browser, "Callers", &callers, &cache);
	add_calls(browser, "Callees", &callees, &cache);
	if (current_visit(browser)->is_new)
		current_visit(browser)->cursor = 1;
	frame_cache_deinit(&cache);
}

void page_annotation(struct browser *browser)
{
	CLEANUP(annotation_deinit) struct annotation annotation = { 0 };
	struct annotation_request request = browser->setup.annotation;
	struct visit *visit = current_visit(browser);
	double hottest = 0;

	request.function = visit->function;
	request.is_exact = true;
	struct error *error = annotation_build(&annotation, &browser->stack_counts, request);

	buffer_append_text(&browser->heading, visit->function);
	vector_each(line, &annotation.lines) {
		if (visit->is_new && line->share > hottest)
			visit->cursor = browser->lines.count;
		hottest = MAX(hottest, line->share);
		/* The cursor starts at the hottest line, which may be far from the warning. */
		if (line->is_warning && browser->heading.size == strlen(visit->function))
			buffer_format(&browser->heading, "  %s", line->text);
		page_add(browser, (struct page_line){ .text = line->text,
						      .pen = line->is_instruction
								     ? pen_for_share(line->share)
								     : PEN_FAINT });
	}
	if (error) {
		LOCAL_BUFFER(text);
		char *fix = strstr(error->message, "; ");

		if (fix)
			fix[1] = '\0';
		text_append_printable(&text, error->message);
		page_add(browser, (struct page_line){ .text = buffer_text(&text) });
		page_add(browser, (struct page_line){ .text = fix ? fix + 2 : "" });
	}
	error_destroy(error);
}

static enum breakdown_key key_of_chooser(enum page page)
{
	if (page == PAGE_CPUS)
		return BREAKDOWN_CPU;
	return page == PAGE_PROCESSES ? BREAKDOWN_PID : BREAKDOWN_TID;
}

/* Lists the unfiltered stack counts, so that a filter can be changed as well as set. */
void page_chooser(struct browser *browser)
{
	const struct stack_counts *source = browser->source;
	enum page page = current_visit(browser)->page;
	uint64_t total = stack_counts_total(source, browser->setup.annotation.event).period;
	breakdown shares = { 0 };
	struct frame_cache cache;

	frame_cache_init(&cache, source->profile, false);
	breakdown_by_id(source, browser->setup.annotation.event, key_of_chooser(page),
			browser->narrowing.hides.hides_idle, &shares);
	buffer_format(&browser->heading, "Narrow to a %s",
		      page == PAGE_CPUS	       ? "CPU"
		      : page == PAGE_PROCESSES ? "process"
					       : "thread");
	vector_each(share, &shares) {
		const char *name =
			page == PAGE_CPUS
				? ""
				: frame_text(&cache, frame_cache_thread_name(
							     &cache, share->last_counted->thread));
		bool is_known = (int32_t)share->key >= 0;
		AUTO_FREE char *id =
			is_known ? string_format("%" PRIu64, share->key) : string_copy(UNKNOWN_ID);
		AUTO_FREE char *text =
			string_format("%6.2f%%  %s%s %s", percent(share->period, total),
				      page == PAGE_CPUS ? "CPU " : "", id, is_known ? name : "");

		page_add(browser, (struct page_line){ .text = text, .key = share->key });
	}
	intern_table_deinit(&shares);
	frame_cache_deinit(&cache);
}

void browser_list_notes(const struct browser *browser, struct notes *notes)
{
	struct coverage coverage = browser->source->coverage;

	coverage.unplaced += browser->stack_counts.coverage.unplaced;
	coverage_explain_shortfall(&coverage, browser->source->profile, notes_add, notes);
}

void page_notes(struct browser *browser)
{
	const struct stack_counts *source = browser->source;
	CLEANUP(notes_deinit) struct notes notes = { 0 };

	browser_list_notes(browser, &notes);
	coverage_explain_stacks(&source->coverage, source->profile, notes_add, &notes);
	buffer_append_text(&browser->heading,
			   notes.sentences.count ? "Notes" : "There are no notes");
	vector_each(sentence, &notes.sentences) {
		for (const char *rest = *sentence; *rest;) {
			size_t length =
				text_wrap_length(rest, (size_t)MAX(screen_columns() - 2, 0));
			AUTO_FREE char *line = string_format(
				"%c %.*s", rest == *sentence ? '-' : ' ', (int)length, rest);

			page_add(browser, (struct page_line){ .text = line });
			rest += length;
		}
	}
}

void page_help(struct browser *browser)
{
	static const char *const lines[] = {
		"arrows, j, k  move; also Page Up, Page Down, Home and End",
		"Enter         callers and callees; fold or unfold the tree; zoom the flame graph",
		"Esc           go back; on the first page, show everything again",
		"1, 2, 3       functions, call tree, flame graph",
		"E, C          unfold or fold the whole tree",
		"a             annotate the function",
		"c, p, t       narrow to a CPU, a process or a thread",
		"/, n          search, and go to the next match",
		"i, U, K       hide idle time, user code or the kernel",
		"o             order by self time, or with children",
		"e             show the next event",
		"w             notes on what the samples lack",
		"q             quit",
		"Space         pause, or go on",
		"s             save the last 30 seconds as a recording",
	};
	const size_t live_only = 2;

	buffer_append_text(&browser->heading, "Keys");
	for (size_t i = 0; i < COUNT_OF(lines) - (browser->setup.is_live ? 0 : live_only); i++)
		page_add(browser, (struct page_line){ .text = lines[i] });
}
