#include "watch/secret.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/text_encoding.h"

#define LONGEST_SECRET 8192
#define BLANKS " \t\r\n"

static struct error *take(struct secret *secret, struct buffer *bytes, const char *source)
{
	text_encoding_decode_buffer(bytes);
	const char *text = strlen(buffer_text(bytes)) == bytes->size ? buffer_text(bytes) : "";

	text += strspn(text, BLANKS);
	size_t length = strlen(text);

	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	bool is_one_line = length && length < LONGEST_SECRET / 2;

	for (size_t i = 0; i < length; i++)
		is_one_line &= (uint8_t)text[i] >= ' ' && (uint8_t)text[i] < 0x7f;
	if (!is_one_line)
		return error_create(
			"%s must hold the secret alone, as one line of ASCII; " ENCODING_ADVICE,
			source);
	secret_deinit(secret);
	secret->value = string_format("%.*s", (int)length, text);
	return NULL;
}

static struct error *read_file(struct secret *secret)
{
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, secret->path, FOLLOW_LINKS);
	LOCAL_BUFFER(bytes);

	if (fd < 0 || !file_read_rest(fd, LONGEST_SECRET, &bytes))
		return error_advise(error_system(errno, "cannot read %s", secret->path),
				    "name a regular file that holds the secret");
	return take(secret, &bytes, secret->path);
}

struct error *secret_load(struct secret *secret, const char *variable)
{
	const char *inherited = getenv(variable);
	LOCAL_BUFFER(bytes);

	buffer_append_text(&bytes, inherited ? inherited : "");
	unsetenv(variable);
	if (secret->path)
		return read_file(secret);
	return inherited ? take(secret, &bytes, variable) : NULL;
}

bool secret_refresh(struct secret *secret)
{
	struct error *error = secret->path ? read_file(secret) : NULL;

	if (error && !secret->is_stale)
		message("%s", error->message);
	secret->is_stale = error_discard(error);
	return !secret->is_stale;
}

void secret_deinit(struct secret *secret)
{
	free(TAKE(secret->value));
}

bool secret_matches(const struct secret *secret, const char *text)
{
	size_t length = strlen(secret->value);
	size_t given = strlen(text);
	size_t difference = length ^ given;

	for (size_t i = 0; i < given; i++)
		difference |= (uint8_t)(text[i] ^ secret->value[i % length]);
	return !difference;
}
