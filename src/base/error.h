/*
 * The one error convention: a function that can fail returns `struct error *`, NULL on success.
 * The caller owns the error. Its message is one line that says what failed and, where there is
 * one, the fix. A lookup that may simply find nothing returns bool or NULL instead.
 */
#pragma once

#include "base/common.h"

struct error {
	char *message;
	int number;	/* the errno behind it, or 0 */
	bool was_shown; /* printed already, as it could not wait for the command to end */
	bool is_usage;	/* the command line was wrong */
};

MUST_CHECK struct error *error_create(const char *format, ...) PRINTF_LIKE(1);
/* The message is followed by the text of `number`. */
MUST_CHECK struct error *error_system(int number, const char *format, ...) PRINTF_LIKE(2);
MUST_CHECK struct error *error_usage(const char *format, ...) PRINTF_LIKE(1);
void error_destroy(struct error *error);

/* Appends the fix, and returns `error`. */
MUST_CHECK struct error *error_advise(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Returns whether there was an error, and drops it. */
bool error_discard(struct error *error);

#define TRY(call)                                                                                  \
	do {                                                                                       \
		struct error *failure_ = (call);                                                   \
		if (failure_)                                                                      \
			return failure_;                                                           \
	} while (0)
