/* The terminal browser's state, and the functions that its files share. */
#pragma once

#include "analysis/call_graph/call_tree.h"
#include "analysis/notes.h"
#include "base/map.h"
#include "views/tui/browser.h"
#include "views/tui/screen.h"

enum page {
	PAGE_FUNCTIONS,
	PAGE_CALLERS, /* the callers and callees of one function */
	PAGE_TREE,
	PAGE_FLAME,
	PAGE_ANNOTATION,
	PAGE_CPUS,
	PAGE_PROCESSES,
	PAGE_THREADS,
	PAGE_NOTES,
	PAGE_HELP,
};

struct page_line {
	const char *text;
	const char *function; /* that the line stands for, or NULL */
	uint64_t key; /* identifies the line across refreshes; in a chooser, the id that it chooses
		       */
	enum pen pen;
	size_t place; /* in the tree */
};

/* A page that is open. Going back returns to the one before. */
struct visit {
	enum page page;
	char *function;
	size_t cursor;
	size_t first_shown;
	bool is_new; /* the page has not yet chosen where the cursor starts */
};

struct browser {
	struct browser_setup setup;
	const struct stack_counts *source;
	struct filter narrowing;
	struct stack_counts stack_counts; /* `source`, filtered by `narrowing` */
	VECTOR(struct visit) visits;
	struct buffer banner;
	struct buffer status;
	struct buffer search;
	bool is_typing;
	bool needs_drawing;
	/* The open page, made anew after each change. */
	struct buffer heading;
	VECTOR(struct page_line) lines;
	struct arena text;
	struct call_tree tree;
	uint64_t *path_keys; /* for each node of the tree, the same after a refresh */
	/* Kept when the page is rebuilt. */
	struct map unfolded; /* by path key */
	bool has_opened_tree;
	uint64_t flame_focus;
	uint64_t flame_cursor;
};

static inline struct visit *current_visit(const struct browser *browser)
{
	return &vector_last(&browser->visits);
}

/* `line.text` and `line.function` are copied. */
void page_add(struct browser *browser, struct page_line line);
enum pen pen_for_share(double share);
bool browser_matches(const struct browser *browser, const char *text);

/* list_pages.c: each fills the heading and the lines. */
void page_functions(struct browser *browser);
void page_callers(struct browser *browser);
void page_annotation(struct browser *browser);
void page_chooser(struct browser *browser);
void browser_list_notes(const struct browser *browser, struct notes *notes);
void page_notes(struct browser *browser);
void page_help(struct browser *browser);

/* tree_page.c */
void tree_build(struct browser *browser);
void page_tree(struct browser *browser);
/* Returns whether the key was one of the page's own. */
bool tree_take_key(struct browser *browser, int key);

/* flame_page.c */
void flame_draw(struct browser *browser, int first_row, int rows);
bool flame_take_key(struct browser *browser, int key);
const char *flame_function(const struct browser *browser);

/* drawing.c */
void browser_draw(struct browser *browser);
