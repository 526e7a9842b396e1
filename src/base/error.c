#include "base/error.h"

#include <string.h>

#include "base/memory.h"

#define FORMAT_ARGUMENTS(format)                                                                   \
	({                                                                                         \
		va_list arguments_;                                                                \
		va_start(arguments_, format);                                                      \
		char *text_ = string_vformat(format, arguments_);                                  \
		va_end(arguments_);                                                                \
		text_;                                                                             \
	})

static struct error *adopt(char *message, int number, bool is_usage)
{
	struct error *error = NEW(struct error);

	error->message = message;
	error->number = number;
	error->is_usage = is_usage;
	return error;
}

struct error *error_create(const char *format, ...)
{
	return adopt(FORMAT_ARGUMENTS(format), 0, false);
}

struct error *error_system(int number, const char *format, ...)
{
	AUTO_FREE char *what = FORMAT_ARGUMENTS(format);

	return adopt(string_format("%s: %s", what, strerror(number)), number, false);
}

struct error *error_usage(const char *format, ...)
{
	return adopt(FORMAT_ARGUMENTS(format), 0, true);
}

void error_destroy(struct error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error);
}

struct error *error_advise(struct error *error, const char *format, ...)
{
	AUTO_FREE char *fix = FORMAT_ARGUMENTS(format);
	AUTO_FREE char *cause = error->message;

	error->message = string_format("%s; %s", cause, fix);
	return error;
}

bool error_discard(struct error *error)
{
	bool failed = error != NULL;

	error_destroy(error);
	return failed;
}
