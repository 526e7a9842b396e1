#include "base/input.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define READ_SIZE (256 * KIB)

struct error *input_init(struct input *input, const char *path)
{
	bool is_stdin = !strcmp(path, "-");

	*input = (struct input){ .name = is_stdin ? "stdin" : path };
	input->fd = is_stdin ? file_duplicate(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	return input->fd < 0 ? error_system(errno, "cannot read %s", input->name) : NULL;
}

void input_deinit(struct input *input)
{
	file_close(&input->fd);
	buffer_deinit(&input->window);
}

struct span input_peek(struct input *input, size_t wanted)
{
	struct buffer *window = &input->window;

	if (window->size - input->position < wanted && input->position) {
		window->size -= input->position;
		memmove(window->data, window->data + input->position, window->size);
		input->position = 0;
	}
	while (window->size - input->position < wanted && !input->failure) {
		ssize_t count = read(input->fd, buffer_room(window, READ_SIZE), READ_SIZE);

		if (count == 0)
			break;
		if (count < 0 && errno != EINTR)
			input->failure = errno;
		window->size += (size_t)MAX(count, 0);
	}
	return (struct span){ (uint8_t *)buffer_text(window) + input->position,
			      window->size - input->position };
}

void input_skip(struct input *input, size_t size)
{
	input->position += size;
}
