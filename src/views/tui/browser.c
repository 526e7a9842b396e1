/*
 * Every change (a key, or new samples) rebuilds the open page from the stack counts. Only text and
 * hashed keys outlive a rebuild, so a live profile and a stored one need the same code.
 */
#include "base/text.h"
#include "views/tui/state.h"

static void open_page(struct browser *browser, enum page page, const char *function)
{
	vector_push(&browser->visits, { .page = page,
					.function = function ? string_copy(function) : NULL,
					.is_new = true });
}

static void close_pages(struct browser *browser, size_t kept)
{
	while (browser->visits.count > kept)
		free(browser->visits.items[--browser->visits.count].function);
}

struct error *browser_create(struct browser_setup setup, struct browser **browser)
{
	TRY(screen_open());
	*browser = NEW(struct browser);
	(*browser)->setup = setup;
	(*browser)->narrowing.hides = setup.hides;
	(*browser)->needs_drawing = true;
	open_page(*browser, PAGE_FUNCTIONS, NULL);
	return NULL;
}

static void clear_page(struct browser *browser)
{
	browser->heading.size = 0;
	browser->lines.count = 0;
	arena_deinit(&browser->text);
	call_tree_deinit(&browser->tree);
	free(TAKE(browser->path_keys));
	stack_counts_deinit(&browser->stack_counts);
}

void browser_destroy(struct browser *browser)
{
	if (!browser)
		return;
	screen_close();
	clear_page(browser);
	close_pages(browser, 0);
	vector_deinit(&browser->visits);
	vector_deinit(&browser->lines);
	vector_deinit(&browser->narrowing.pids);
	vector_deinit(&browser->narrowing.tids);
	vector_deinit(&browser->narrowing.cpus);
	map_deinit(&browser->unfolded);
	buffer_deinit(&browser->heading);
	buffer_deinit(&browser->banner);
	buffer_deinit(&browser->status);
	buffer_deinit(&browser->search);
	free(browser);
}

/* With `keeps_line`, the cursor follows its line to wherever that has moved. */
static void make_page(struct browser *browser, bool keeps_line)
{
	static void (*const makers[])(struct browser *) = {
		[PAGE_FUNCTIONS] = page_functions, [PAGE_CALLERS] = page_callers,
		[PAGE_TREE] = page_tree,	   [PAGE_ANNOTATION] = page_annotation,
		[PAGE_CPUS] = page_chooser,	   [PAGE_PROCESSES] = page_chooser,
		[PAGE_THREADS] = page_chooser,	   [PAGE_NOTES] = page_notes,
		[PAGE_HELP] = page_help,
	};
	struct visit *visit = current_visit(browser);
	uint64_t key = keeps_line && visit->cursor && visit->cursor < browser->lines.count
			       ? browser->lines.items[visit->cursor].key
			       : 0;

	clear_page(browser);
	browser->narrowing.libraries = browser->source->filter->libraries;
	browser->narrowing.symbols = browser->source->filter->symbols;
	stack_counts_init_narrowed(&browser->stack_counts, browser->source, &browser->narrowing);
	if (visit->page == PAGE_TREE || visit->page == PAGE_FLAME)
		tree_build(browser);
	if (makers[visit->page])
		makers[visit->page](browser);
	for (size_t i = 0; key && i < browser->lines.count; i++)
		visit->cursor = browser->lines.items[i].key == key ? i : visit->cursor;
	visit->cursor = MIN(visit->cursor, MAX(browser->lines.count, 1) - 1);
	visit->is_new = false;
	browser->needs_drawing = true;
}

void browser_show(struct browser *browser, const struct stack_counts *stack_counts)
{
	browser->source = stack_counts;
	make_page(browser, true);
}

void browser_set_banner(struct browser *browser, const char *lines)
{
	browser->banner.size = 0;
	buffer_append_text(&browser->banner, lines);
	browser->needs_drawing = true;
}

void browser_banner_room(size_t *lines, size_t *columns)
{
	*lines = (size_t)MAX(screen_rows() * 2 / 5, 1);
	*columns = (size_t)screen_columns();
}

void browser_set_status(struct browser *browser, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);
	browser->status.size = 0;
	text_append_printable(&browser->status, text);
	browser->needs_drawing = true;
}

int browser_input_fd(void)
{
	return screen_input_fd();
}

bool browser_matches(const struct browser *browser, const char *text)
{
	AUTO_FREE char *wanted = string_format("%.*s", (int)browser->search.size,
					       browser->search.size ? browser->search.data : "");

	return *wanted && strcasestr(text, wanted);
}

static void move_cursor(struct browser *browser, ptrdiff_t distance)
{
	struct visit *visit = current_visit(browser);

	visit->cursor = (size_t)MAX(
		MIN((ptrdiff_t)visit->cursor + distance, (ptrdiff_t)browser->lines.count - 1), 0);
}

static void find_match(struct browser *browser, size_t first_step)
{
	struct visit *visit = current_visit(browser);

	for (size_t step = first_step; step < browser->lines.count + first_step; step++) {
		size_t index = (visit->cursor + step) % browser->lines.count;

		if (browser_matches(browser, browser->lines.items[index].text)) {
			visit->cursor = index;
			return;
		}
	}
	if (browser->search.size && visit->page != PAGE_FLAME)
		browser_set_status(browser, "Nothing on this page has '%s'",
				   buffer_text(&browser->search));
}

static void take_typed_key(struct browser *browser, int key)
{
	struct buffer *search = &browser->search;

	browser->is_typing = key != '\n' && key != KEY_ESCAPE;
	if (key == KEY_ESCAPE)
		search->size = 0;
	else if (key == KEY_ERASE)
		search->size -= search->size > 0;
	else if (key >= ' ' && key <= UINT8_MAX)
		buffer_append_byte(search, (uint8_t)key);
	else if (key == '\n')
		find_match(browser, 0);
}

static void widen(struct browser *browser)
{
	browser->narrowing.cpus.count = 0;
	browser->narrowing.pids.count = 0;
	browser->narrowing.tids.count = 0;
}

static void enter(struct browser *browser, const struct page_line *line)
{
	enum page page = current_visit(browser)->page;
	struct filter *narrowing = &browser->narrowing;
	id_vector *ids = page == PAGE_PROCESSES ? &narrowing->pids : &narrowing->tids;

	if (page != PAGE_CPUS && page != PAGE_PROCESSES && page != PAGE_THREADS) {
		if (line->function)
			open_page(browser, PAGE_CALLERS, line->function);
		return;
	}
	widen(browser);
	vector_push(page == PAGE_CPUS ? &narrowing->cpus : ids, (uint32_t)line->key);
	close_pages(browser, browser->visits.count - 1);
}

static bool take_moving_key(struct browser *browser, int key)
{
	ptrdiff_t page = MAX(screen_rows() / 2, 1);
	const struct {
		int key;
		ptrdiff_t distance;
	} moves[] = { { KEY_GO_UP, -1 },	   { KEY_GO_DOWN, 1 },
		      { KEY_PAGE_UP, -page },	   { KEY_PAGE_DOWN, page },
		      { KEY_TO_START, INT32_MIN }, { KEY_TO_END, INT32_MAX } };

	for (size_t i = 0; i < COUNT_OF(moves); i++) {
		if (key == moves[i].key) {
			move_cursor(browser, moves[i].distance);
			return true;
		}
	}
	if (key == '/') {
		browser->search.size = 0;
		browser->is_typing = true;
	} else if (key == 'n') {
		find_match(browser, 1);
	}
	return key == '/' || key == 'n' || key == KEY_RESIZED;
}

static void take_switching_key(struct browser *browser, int key)
{
	static const enum page first_pages[] = { PAGE_FUNCTIONS, PAGE_TREE, PAGE_FLAME };
	static const char page_keys[] = "cptw?h";
	static const enum page pages[] = { PAGE_CPUS,  PAGE_PROCESSES, PAGE_THREADS,
					   PAGE_NOTES, PAGE_HELP,      PAGE_HELP };
	const char *found = key > 0 && key <= UINT8_MAX ? strchr(page_keys, key) : NULL;
	uint16_t *event = &browser->setup.annotation.event;

	if (key >= '1' && key <= '3') {
		close_pages(browser, 0);
		open_page(browser, first_pages[key - '1'], NULL);
	} else if (found) {
		open_page(browser, pages[found - page_keys], NULL);
	} else if (key == 'e') {
		*event = (uint16_t)((*event + 1U) % MAX(browser->source->profile->events.count, 1));
	}
	browser->narrowing.hides.hides_idle ^= key == 'i';
	browser->narrowing.hides.hides_user ^= key == 'U';
	browser->narrowing.hides.hides_kernel ^= key == 'K';
	browser->setup.sorts_by_children ^= key == 'o';
}

static void take_key(struct browser *browser, int key)
{
	const struct visit *visit = current_visit(browser);
	const struct page_line *line =
		browser->lines.count ? &browser->lines.items[visit->cursor] : NULL;
	const char *function = line && line->function ? line->function : visit->function;

	if (visit->page == PAGE_TREE && tree_take_key(browser, key)) {
		make_page(browser, true);
		return;
	}
	if ((visit->page == PAGE_FLAME && flame_take_key(browser, key)) ||
	    take_moving_key(browser, key))
		return;
	if ((key == '\n' || key == KEY_GO_RIGHT) && line)
		enter(browser, line);
	else if (key == 'a' && (function || visit->page == PAGE_FLAME))
		open_page(browser, PAGE_ANNOTATION, function ? function : flame_function(browser));
	else if ((key == KEY_ESCAPE || key == KEY_GO_LEFT || key == KEY_ERASE) &&
		 browser->visits.count > 1)
		close_pages(browser, browser->visits.count - 1);
	else if (key == KEY_ESCAPE)
		widen(browser);
	else
		take_switching_key(browser, key);
	make_page(browser, false);
}

enum browser_request browser_step(struct browser *browser)
{
	for (int key; (key = screen_take_key()) != NO_KEY;) {
		browser->needs_drawing = true;
		browser->status.size = key == KEY_RESIZED ? browser->status.size : 0;
		if (key == KEY_HUNG_UP || (key == 'q' && !browser->is_typing))
			return BROWSER_QUIT;
		if (browser->is_typing)
			take_typed_key(browser, key);
		else if (browser->setup.is_live && (key == ' ' || key == 's' || key == KEY_RESIZED))
			return key == KEY_RESIZED ? BROWSER_RESIZED
			       : key == 's'	  ? BROWSER_SAVE
						  : BROWSER_PAUSE;
		else
			take_key(browser, key == 'j' ? KEY_GO_DOWN : key == 'k' ? KEY_GO_UP : key);
	}
	if (browser->needs_drawing)
		browser_draw(browser);
	browser->needs_drawing = false;
	return BROWSER_NOTHING;
}
