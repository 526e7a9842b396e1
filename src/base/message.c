#include "base/message.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

#define ERASE_LINE "\r\033[K"

static const char *program = "sonde";
static bool progress_is_shown;
static void (*message_hook)(void *context, const char *text);
static void *hook_context;

void message_set_program(const char *name)
{
	program = name;
}

void message_set_hook(void (*hook)(void *context, const char *text), void *context)
{
	message_hook = hook;
	hook_context = context;
}

void message_clear_progress(void)
{
	if (progress_is_shown)
		fputs(ERASE_LINE, stderr);
	progress_is_shown = false;
}

static void __attribute__((format(printf, 2, 0)))
compose(struct buffer *line, const char *format, va_list arguments)
{
	AUTO_FREE char *text = string_vformat(format, arguments);

	buffer_format(line, "%s: ", program);
	text_append_printable(line, text);
}

static void __attribute__((format(printf, 2, 0)))
say(const char *excerpt, const char *format, va_list arguments)
{
	LOCAL_BUFFER(line);
	LOCAL_BUFFER(quoted);

	compose(&line, format, arguments);
	if (excerpt) {
		buffer_append_text(&quoted, ": ");
		text_append_printable(&quoted, excerpt);
	}
	message_clear_progress();
	fprintf(stderr, "%s%s\n", buffer_text(&line), buffer_text(&quoted));
	if (message_hook)
		message_hook(hook_context, buffer_text(&line) + strlen(program) + strlen(": "));
}

void message(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(NULL, format, arguments);
	va_end(arguments);
}

void message_quoting(const char *excerpt, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(excerpt, format, arguments);
	va_end(arguments);
}

void message_progress(const char *format, ...)
{
	LOCAL_BUFFER(line);
	struct winsize window = { 0 };
	va_list arguments;

	/* A background job must not draw over the shell's prompt. */
	if (tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;
	va_start(arguments, format);
	compose(&line, format, arguments);
	va_end(arguments);
	/* A line that wrapped could not be erased. */
	if (!ioctl(STDERR_FILENO, TIOCGWINSZ, &window) && window.ws_col)
		line.size = text_prefix_length(buffer_text(&line), window.ws_col - 1U);
	fprintf(stderr, ERASE_LINE "%s", buffer_text(&line));
	progress_is_shown = true;
}
