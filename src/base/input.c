#include "base/input.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/output_permissions.h"
#include "base/trust.h"

/* So much stays in the CPU's cache between being read and being parsed. */
#define READ_SIZE (128 * KIB)
/* Kilobytes can unpack to terabytes. What only streams by costs time, but no memory. */
#define FREE_MEMORY (256 * MIB)
#define FREE_STREAM ((uint64_t)4096 * MIB)
#define MOST_EXPANSION 1000

/*
 * A FIFO could hold Sonde for good, and a device may act when it is opened. So may the kernel's own
 * files, such as /proc/kmsg, which pass for regular ones.
 */
static bool is_planted(const char *path, int located)
{
	struct statfs system;
	struct stat file;
	struct stat name;

	if (fstat(located, &file) || fstatfs(located, &system) || lstat(path, &name))
		return true;
	bool is_kernels = system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
			  system.f_type == TRACEFS_MAGIC || system.f_type == DEBUGFS_MAGIC;

	if (S_ISDIR(file.st_mode) || (S_ISREG(file.st_mode) && !is_kernels))
		return false;
	return !trust_owner(name.st_uid) ||
	       (!trust_owner(file.st_uid) && system.f_type != PIPEFS_MAGIC);
}

struct error *input_init(struct input *input, const char *path)
{
	bool is_stdin = !strcmp(path, "-");

	*input = (struct input){ .fd = -1, .name = is_stdin ? "stdin" : path };
	AUTO_CLOSE int located = is_stdin ? -1 : open(path, O_PATH | O_CLOEXEC);

	if (located >= 0 && is_planted(path, located))
		return error_create("%s is another user's special file, or link to one; if you "
				    "expect that, give it on stdin",
				    path);
	if (is_stdin || located >= 0)
		input->fd =
			is_stdin ? file_duplicate(STDIN_FILENO) : file_reopen(located, O_RDONLY);
	if (input->fd >= 0) {
		output_permissions_add_file(input->fd);
		return NULL;
	}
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

void input_refuse(struct input *input, const char *why)
{
	input->refusal = why;
	input->failure = EFBIG;
	input->has_ended = true;
}

static bool is_in_proportion(struct input *input, uint64_t size, uint64_t free_size)
{
	const struct input *file = input;

	while (file->source)
		file = file->source;
	if (size > free_size + MOST_EXPANSION * file->total)
		input_refuse(input, "unpacks to over 1,000 times its size, which no real profile "
				    "does; if you trust it, unpack it first");
	return !input->refusal;
}

bool input_may_take(struct input *input, uint64_t memory)
{
	return is_in_proportion(input, memory, FREE_MEMORY);
}

static void read_more(struct input *input)
{
	char *room = buffer_room(&input->window, READ_SIZE);
	ssize_t count = input->source ? input->decoder->read(input->decoder_state, input->source,
							     room, READ_SIZE)
				      : read(input->fd, room, READ_SIZE);

	if (count > 0) {
		input->window.size += (size_t)count;
		input->total += (uint64_t)count;
		if (input_may_take(input, input->window.size))
			is_in_proportion(input, input->total, FREE_STREAM);
	} else if (input->source && input->source->refusal) {
		input_refuse(input, input->source->refusal);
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
	input->total = MAX(input->total, input->mapping.size);
	struct span whole = input->mapping.data ? input->mapping : input_peek(input, SIZE_MAX);

	return (struct span){ whole.data, input->refusal ? 0 : whole.size };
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

uint64_t input_modification_time(const struct input *input)
{
	struct stat status;

	while (input->source)
		input = input->source;
	return !fstat(input->fd, &status) && S_ISREG(status.st_mode)
		       ? nanoseconds_of(status.st_mtim)
		       : 0;
}
