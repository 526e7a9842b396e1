#include "base/input.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* It stays in the CPU's cache between being read and being parsed. */
#define READ_SIZE (128 * KIB)

struct error *input_init(struct input *input, const char *path)
{
	bool is_stdin = !strcmp(path, "-");

	*input = (struct input){ .name = is_stdin ? "stdin" : path };
	input->fd = is_stdin ? file_duplicate(STDIN_FILENO)
			     : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	if (input->fd >= 0)
		return NULL;
	int number = errno;

	return error_advise(
		error_system(number, "cannot open %s", input->name), "%s",
		number == EACCES
			? "a recording belongs to the user who made it, so use sudo or chown"
			: "name a recording with -i, or make one with `sonde record`");
}

void input_deinit(struct input *input)
{
	if (input->source) {
		input->decoder->destroy(input->decoder_state);
		input_deinit(input->source);
		free(TAKE(input->source));
	}
	if (input->mapping.data)
		munmap((void *)TAKE(input->mapping.data), input->mapping.size);
	file_close(&input->fd);
	buffer_deinit(&input->window);
}

static void read_more(struct input *input)
{
	char *room = buffer_room(&input->window, READ_SIZE);
	ssize_t count = input->source ? input->decoder->read(input->decoder_state, input->source,
							     room, READ_SIZE)
				      : read(input->fd, room, READ_SIZE);

	if (count > 0) {
		input->window.size += (size_t)count;
	} else if (!count || errno != EINTR) {
		input->failure = count ? errno : 0;
		input->has_ended = true;
	}
}

struct span input_peek(struct input *input, size_t wanted)
{
	struct buffer *window = &input->window;

	if (window->size - input->position < wanted && input->position) {
		window->size -= input->position;
		memmove(window->data, window->data + input->position, window->size);
		input->position = 0;
	}
	while (window->size - input->position < wanted && !input->has_ended)
		read_more(input);
	return (struct span){ (const uint8_t *)buffer_room(window, 1) - window->size +
				      input->position,
			      window->size - input->position };
}

void input_skip(struct input *input, size_t size)
{
	input->position += size;
}

struct span input_whole(struct input *input)
{
	struct stat status;

	if (!input->source && !fstat(input->fd, &status) && S_ISREG(status.st_mode) &&
	    lseek(input->fd, 0, SEEK_CUR) == (off_t)input->window.size)
		input->mapping = file_map(input->fd, false);
	return input->mapping.data ? input->mapping : input_peek(input, SIZE_MAX);
}

void input_decode(struct input *input, const struct input_decoder *decoder, void *state)
{
	struct input *source = NEW(struct input);

	*source = *input;
	*input = (struct input){ .fd = -1,
				 .name = source->name,
				 .source = source,
				 .decoder = decoder,
				 .decoder_state = state };
}
