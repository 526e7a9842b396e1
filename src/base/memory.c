#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *must_have(void *memory)
{
	if (!memory) {
		fputs("sonde: out of memory\n", stderr);
		_exit(EXIT_FAILURE);
	}
	return memory;
}

void *allocate_zeroed(size_t count, size_t size)
{
	return must_have(calloc(count ? count : 1, size));
}

void *reallocate(void *memory, size_t count, size_t size)
{
	return must_have(reallocarray(memory, count ? count : 1, size));
}

char *string_copy(const char *text)
{
	return must_have(strdup(text));
}

char *string_vformat(const char *format, va_list arguments)
{
	char *text;

	return must_have(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = string_vformat(format, arguments);
	va_end(arguments);
	return text;
}

void free_pointer_at(void *pointer)
{
	free(*(void **)pointer);
}
