/* The terminal UI (TUI) of `sonde top` and `sonde report`: a browser of stack counts. */
#pragma once

#include "analysis/report/sort_keys.h"
#include "views/annotate/annotation.h"

struct browser;

struct browser_setup {
	struct sort_order order;
	bool sorts_by_children;
	bool hides_inlined;
	struct hidden_parts hides; /* at first */
	bool is_live;		   /* for `sonde top`, which can be paused and saved */
	/* Where the binaries are, and the first event to show. */
	struct annotation_request annotation;
};

/* What a key asks of the caller. */
enum browser_request {
	BROWSER_NOTHING,
	BROWSER_QUIT,
	BROWSER_PAUSE, /* or go on */
	BROWSER_SAVE,
	BROWSER_RESIZED, /* so the room for the banner has changed */
};

/* Takes over the terminal, until it is destroyed or the program ends in any way. */
MUST_CHECK struct error *browser_create(struct browser_setup setup, struct browser **browser);
void browser_destroy(struct browser *browser);

/* Borrows the stack counts until the next call. The profile's ids must stay valid that long. */
void browser_show(struct browser *browser, const struct stack_counts *stack_counts);
/* Printable lines for the top of the screen. */
void browser_set_banner(struct browser *browser, const char *lines);
/* How many lines and columns a banner may take. */
void browser_banner_room(size_t *lines, size_t *columns);
/* Shown at the bottom until the next key. */
void browser_set_status(struct browser *browser, const char *format, ...) PRINTF_LIKE(2);

/* Readable when there is a key. */
int browser_input_fd(void);
/* Takes the keys that are waiting, and draws what has changed. */
enum browser_request browser_step(struct browser *browser);
