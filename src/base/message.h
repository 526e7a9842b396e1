/* Warnings and progress lines on stderr. Whatever they quote is made printable. */
#pragma once

#include "base/common.h"

/* Sets the prefix of messages, in place of "sonde". Borrows the name. */
void message_set_program(const char *name);
/* Prints "sonde: ", the text and a newline. */
void message(const char *format, ...) PRINTF_LIKE(1);
/*
 * As message(), followed by an excerpt of an input. The excerpt may hold anything, so the hook is
 * not called.
 */
void message_quoting(const char *excerpt, const char *format, ...) PRINTF_LIKE(2);
/* Passes each later message's text to `hook` as well, until the hook is set to NULL. */
void message_set_hook(void (*hook)(void *context, const char *text), void *context);
/* On a terminal, shows a line that the next message or progress line replaces. */
void message_progress(const char *format, ...) PRINTF_LIKE(1);
void message_clear_progress(void);
