#include "views/tui/screen.h"

#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/memory.h"
#include "base/text.h"

#define ESCAPE_DELAY_MILLISECONDS 50
#define DEFAULT_COLOUR (-1)

static const int fatal_signals[] = { SIGQUIT, SIGILL,  SIGABRT, SIGFPE, SIGSEGV,
				     SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };

static struct {
	SCREEN *session;
	FILE *input;
	int input_fd;
	struct termios modes;
	char restore_sequence[256]; /* the escape sequences that restore the terminal */
	size_t farewell_size;
	attr_t pens[PEN_COUNT];
	struct sigaction earlier[COUNT_OF(fatal_signals)];
} screen;

/* A signal handler. ncurses is not async-signal-safe, so the escape sequences were prepared. */
static void restore_and_die(int number)
{
	(void)!write(STDOUT_FILENO, screen.restore_sequence, screen.farewell_size);
	tcsetattr(screen.input_fd, TCSANOW, &screen.modes); /* NOLINT(bugprone-signal-handler) */
	signal(number, SIG_DFL);
	raise(number);
}

static void guard_terminal(void)
{
	static const char *const undoings[] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	screen.farewell_size = 0;
	for (size_t i = 0; i < COUNT_OF(undoings); i++) {
		const char *code = tigetstr(undoings[i]);

		if (!code || strlen(code) > sizeof(screen.restore_sequence) - screen.farewell_size)
			continue;
		memcpy(screen.restore_sequence + screen.farewell_size, code, strlen(code));
		screen.farewell_size += strlen(code);
	}
	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
		sigaction(fatal_signals[i], &(struct sigaction){ .sa_handler = restore_and_die },
			  &screen.earlier[i]);
	atexit(screen_close);
}

static void make_pens(void)
{
	static const struct {
		short ink;
		short paper;
		attr_t without_colour;
	} pens[PEN_COUNT] = {
		[PEN_PLAIN] = { DEFAULT_COLOUR, DEFAULT_COLOUR, A_NORMAL },
		[PEN_BAR] = { COLOR_WHITE, COLOR_BLUE, A_REVERSE },
		[PEN_CURSOR] = { COLOR_BLACK, COLOR_WHITE, A_REVERSE },
		[PEN_FAINT] = { COLOR_CYAN, DEFAULT_COLOUR, A_DIM },
		[PEN_HOT] = { COLOR_RED, DEFAULT_COLOUR, A_BOLD },
		[PEN_WARM] = { COLOR_GREEN, DEFAULT_COLOUR, A_NORMAL },
		[PEN_NATIVE] = { COLOR_BLACK, COLOR_YELLOW, A_NORMAL },
		[PEN_NATIVE_TOO] = { COLOR_BLACK, COLOR_RED, A_NORMAL },
		[PEN_KERNEL] = { COLOR_BLACK, COLOR_CYAN, A_NORMAL },
		[PEN_GENERATED] = { COLOR_BLACK, COLOR_GREEN, A_NORMAL },
		[PEN_MARKER] = { COLOR_WHITE, COLOR_BLUE, A_NORMAL },
		[PEN_MATCH] = { COLOR_BLACK, COLOR_MAGENTA, A_UNDERLINE },
	};
	bool has_colour = has_colors() && !getenv("NO_COLOR") && start_color() == OK &&
			  use_default_colors() == OK;

	for (int pen = PEN_PLAIN + 1; pen < PEN_COUNT; pen++) {
		if (has_colour)
			init_pair((short)pen, pens[pen].ink, pens[pen].paper);
		screen.pens[pen] = has_colour ? (attr_t)COLOR_PAIR(pen) : pens[pen].without_colour;
	}
}

/*
 * For a system with no terminfo database. All these terminals understand the entry for GNU screen.
 */
static SCREEN *open_with_own_description(void)
{
	const char *name = getenv("TERM") ?: "";
	AUTO_FREE char *family = string_format("%.*s", (int)strcspn(name, "-."), name);
	const char *text = (const char *)embedded_screen_terminfo.data;
	AUTO_FREE char *description = string_format("%.*s", (int)strcspn(text, "\n"), text);
	AUTO_FREE char *earlier = getenv("TERMINFO") ? string_copy(getenv("TERMINFO")) : NULL;

	if (!TEXT_IS_ANY(family, "xterm", "screen", "tmux", "rxvt", "linux", "alacritty", "foot"))
		return NULL;
	setenv("TERMINFO", description, true);
	SCREEN *session = newterm("screen", stdout, screen.input);

	if (earlier)
		setenv("TERMINFO", earlier, true);
	else
		unsetenv("TERMINFO");
	return session;
}

struct error *screen_open(void)
{
	/* The recording itself may have come on stdin. */
	screen.input = fopen(isatty(STDIN_FILENO) ? "/dev/stdin" : "/dev/tty", "re");
	if (!screen.input && isatty(STDIN_FILENO))
		screen.input = fdopen(dup(STDIN_FILENO), "r");
	if (!screen.input)
		return error_create("there is no terminal to read keys from; use --stdio");
	screen.input_fd = fileno(screen.input);
	tcgetattr(screen.input_fd, &screen.modes);
	screen.session = newterm(NULL, stdout, screen.input) ?: open_with_own_description();
	if (!screen.session) {
		fclose(screen.input);
		return error_create("this kind of terminal is not known; set TERM, or use --stdio");
	}
	guard_terminal();
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	curs_set(0);
	set_escdelay(ESCAPE_DELAY_MILLISECONDS);
	make_pens();
	return NULL;
}

void screen_close(void)
{
	if (!screen.session)
		return;
	endwin();
	tcsetattr(screen.input_fd, TCSANOW, &screen.modes);
	delscreen(screen.session);
	screen.session = NULL;
	fclose(screen.input);
	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
		sigaction(fatal_signals[i], &screen.earlier[i], NULL);
}

int screen_input_fd(void)
{
	return screen.input_fd;
}

int screen_take_key(void)
{
	static const int meanings[][2] = {
		{ KEY_UP, KEY_GO_UP },	      { KEY_DOWN, KEY_GO_DOWN },
		{ KEY_LEFT, KEY_GO_LEFT },    { KEY_RIGHT, KEY_GO_RIGHT },
		{ KEY_PPAGE, KEY_PAGE_UP },   { KEY_NPAGE, KEY_PAGE_DOWN },
		{ KEY_HOME, KEY_TO_START },   { KEY_END, KEY_TO_END },
		{ KEY_BACKSPACE, KEY_ERASE }, { '\x7f', KEY_ERASE },
		{ '\b', KEY_ERASE },	      { KEY_ENTER, '\n' },
		{ KEY_RESIZE, KEY_RESIZED },
	};
	struct pollfd input = { .fd = screen.input_fd };
	int key = getch();

	if (key == ERR)
		return poll(&input, 1, 0) > 0 ? KEY_HUNG_UP : NO_KEY;
	for (size_t i = 0; i < COUNT_OF(meanings); i++) {
		if (key == meanings[i][0])
			return meanings[i][1];
	}
	return key <= UINT8_MAX ? key : KEY_RESIZED;
}

int screen_rows(void)
{
	return LINES;
}

int screen_columns(void)
{
	return COLS;
}

void screen_clear(void)
{
	erase();
}

void screen_put(int row, int column, int width, enum pen pen, const char *text)
{
	if (width <= 0 || move(row, column) == ERR)
		return;
	attrset(screen.pens[pen]);
	hline(' ' | screen.pens[pen], width);
	addnstr(text, (int)text_prefix_length(text, (size_t)width));
}

void screen_show(void)
{
	refresh();
}
