/* A thin wrapper of ncurses, for the process's one terminal. */
#pragma once

#include "base/error.h"

enum pen {
	PEN_PLAIN,
	PEN_BAR,
	PEN_CURSOR,
	PEN_FAINT,
	PEN_HOT,
	PEN_WARM,
	PEN_NATIVE,
	PEN_NATIVE_TOO,
	PEN_KERNEL,
	PEN_GENERATED,
	PEN_MARKER,
	PEN_MATCH,
	PEN_COUNT,
};

/* A key is a byte, or one of these. */
enum {
	NO_KEY = -1,
	KEY_ESCAPE = 27,
	KEY_GO_UP = 256,
	KEY_GO_DOWN,
	KEY_GO_LEFT,
	KEY_GO_RIGHT,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
	KEY_TO_START,
	KEY_TO_END,
	KEY_ERASE,
	KEY_RESIZED,
	KEY_HUNG_UP,
};

MUST_CHECK struct error *screen_open(void);
void screen_close(void);

int screen_input_fd(void);
int screen_take_key(void);
int screen_rows(void);
int screen_columns(void);

void screen_clear(void);
/* Printable text, cut or padded to `width`. */
void screen_put(int row, int column, int width, enum pen pen, const char *text);
void screen_show(void);
