/* Lines for the user on stderr. Whatever they quote is made printable. */
#pragma once

#include "base/common.h"

/* In place of "sonde". Borrows it. */
void message_set_program(const char *name);
/* Prints "sonde: ", the text and a newline. */
void message(const char *format, ...) PRINTF_LIKE(1);
/* The same, followed by an excerpt of an input. That may hold anything, so no listener hears it. */
void message_quoting(const char *excerpt, const char *format, ...) PRINTF_LIKE(2);
/* Has each later message's text handed to `listener` as well, until that is set to NULL. */
void message_set_hook(void (*hook)(void *context, const char *text), void *context);
/* On a terminal, shows a line that the next message or progress line replaces. */
void message_progress(const char *format, ...) PRINTF_LIKE(1);
void message_clear_progress(void);
