/* Heap memory. Running out ends the program with a message, so no caller checks for NULL. */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "base/common.h"

void *allocate_zeroed(size_t count, size_t size);
void *reallocate(void *memory, size_t count, size_t size);
char *string_copy(const char *text);
char *string_format(const char *format, ...) PRINTF_LIKE(1);
char *string_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

#define NEW(type) ((type *)allocate_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)allocate_zeroed(count, sizeof(type)))

void free_pointer_at(void *pointer);
#define AUTO_FREE CLEANUP(free_pointer_at)

/* Hands a pointer over from a variable that would otherwise be cleaned up. */
#define TAKE(variable)                                                                             \
	({                                                                                         \
		__typeof__(variable) taken_ = (variable);                                          \
		(variable) = NULL;                                                                 \
		taken_;                                                                            \
	})
