/* Draws the terminal browser: the banner, the title, the open page and the status line. */
#include "analysis/notes.h"
#include "base/text.h"
#include "views/tui/state.h"

#define ROWS_FOR_A_NOTE_LINE 8

static void put_row(int row, enum pen pen, const char *text)
{
	AUTO_FREE char *line = string_format("%.*s", (int)strcspn(text, "\n"), text);

	screen_put(row, 0, screen_columns(), pen, line);
}

static int draw_banner(struct browser *browser)
{
	int row = 0;

	for (const char *line = buffer_text(&browser->banner); *line; row++) {
		put_row(row, PEN_PLAIN, line);
		line += strcspn(line, "\n");
		line += *line == '\n';
	}
	return row;
}

/* Draws as many lines of the notes as there is room for. Returns the next free row. */
static int draw_notes(const struct browser *browser, int row)
{
	CLEANUP(notes_deinit) struct notes notes = { 0 };
	int end = row + screen_rows() / ROWS_FOR_A_NOTE_LINE;

	if (current_visit(browser)->page != PAGE_NOTES)
		browser_list_notes(browser, &notes);
	vector_each(sentence, &notes.sentences) {
		for (const char *rest = *sentence; *rest;) {
			size_t length = text_wrap_length(rest, (size_t)screen_columns());
			AUTO_FREE char *line = string_format("%.*s", (int)length, rest);

			rest += length;
			if (row >= end && (*rest || sentence != &vector_last(&notes.sentences))) {
				put_row(row, PEN_WARM, "... w shows all the notes");
				return row + 1;
			}
			put_row(row++, PEN_WARM, line);
		}
	}
	return row;
}

static void append_narrowing(struct buffer *text, const char *what, const id_vector *ids)
{
	if (ids->count && (int32_t)ids->items[0] < 0)
		buffer_format(text, ", %s " UNKNOWN_ID, what);
	else if (ids->count)
		buffer_format(text, ", %s %d", what, (int32_t)ids->items[0]);
}

static void draw_title(const struct browser *browser, int row)
{
	const struct profile *profile = browser->stack_counts.profile;
	const struct filter *narrowing = &browser->narrowing;
	uint16_t event = browser->setup.annotation.event;
	struct sample_counts counts = stack_counts_samples(&browser->stack_counts, event);
	LOCAL_BUFFER(text);

	text_append_count(&text, counts.taken, profile->count_decimals);
	buffer_append_text(&text, " samples of ");
	text_append_printable(&text,
			      event < profile->events.count
				      ? profile_text(profile, profile->events.items[event].name)
				      : "");
	append_narrowing(&text, "CPU", &narrowing->cpus);
	append_narrowing(&text, "process", &narrowing->pids);
	append_narrowing(&text, "thread", &narrowing->tids);
	buffer_format(&text, "%s%s%s", narrowing->hides.hides_idle ? ", no idle" : "",
		      narrowing->hides.hides_user ? ", no user code" : "",
		      narrowing->hides.hides_kernel ? ", no kernel" : "");
	sample_counts_append_share(counts, "; ", &text);
	if (!profile->has_unjudged_stacks && browser->source->coverage.samples)
		buffer_format(&text, "; %.1f%% whole stacks",
			      coverage_whole_percent(&browser->source->coverage));
	if (profile->losses[LOSS_SAMPLES])
		buffer_format(&text, "; %llu lost",
			      (unsigned long long)profile->losses[LOSS_SAMPLES]);
	put_row(row, PEN_FAINT, buffer_text(&text));
}

static void draw_lines(struct browser *browser, int first_row, size_t rows)
{
	struct visit *visit = current_visit(browser);

	put_row(first_row - 1, PEN_BAR, buffer_text(&browser->heading));
	/* A jump lands in the middle, with its surroundings in view. */
	if (visit->cursor + 1 < visit->first_shown || visit->cursor > visit->first_shown + rows)
		visit->first_shown = visit->cursor - MIN(visit->cursor, rows / 2);
	visit->first_shown =
		MIN(MAX(visit->first_shown + rows, visit->cursor + 1) - rows, visit->cursor);
	for (size_t i = visit->first_shown;
	     i < MIN(visit->first_shown + rows, browser->lines.count); i++) {
		const struct page_line *line = &browser->lines.items[i];
		enum pen pen = browser_matches(browser, line->text) ? PEN_MATCH : line->pen;

		put_row(first_row + (int)(i - visit->first_shown),
			i == visit->cursor ? PEN_CURSOR : pen, line->text);
	}
}

static void draw_bottom(struct browser *browser)
{
	LOCAL_BUFFER(text);

	if (browser->is_typing) {
		buffer_append_text(&text, "Search: ");
		text_append_printable(&text, buffer_text(&browser->search));
	} else if (browser->status.size) {
		buffer_append_text(&text, buffer_text(&browser->status));
	} else {
		buffer_format(&text,
			      "? keys  Enter callers  a annotate  2 tree  3 flame  %s  q quit",
			      browser->setup.is_live ? "c CPU  s save" : "/ search");
	}
	put_row(screen_rows() - 1, PEN_BAR, buffer_text(&text));
}

void browser_draw(struct browser *browser)
{
	screen_clear();
	int row = draw_notes(browser, draw_banner(browser));
	/* The title, the page's heading and the bottom line take three. */
	int rows = MAX(screen_rows() - row - 3, 1);

	draw_title(browser, row);
	if (current_visit(browser)->page == PAGE_FLAME)
		flame_draw(browser, row + 2, rows);
	else
		draw_lines(browser, row + 2, (size_t)rows);
	draw_bottom(browser);
	screen_show();
}
