#include "formats/perf_data/folder.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/message.h"
#include "base/parse.h"
#include "base/text.h"
#include "formats/perf_data/reader.h"

#define HEADER_FILE "data"
#define RECORDS_PREFIX HEADER_FILE "."

bool perf_folder_enter(struct input *input)
{
	AUTO_FREE char *path = string_format("%s/" HEADER_FILE, input->name);
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, path, FOLLOW_LINKS);
	uint8_t start[sizeof(uint64_t)];
	const char *name = input->name;

	if (fd < 0 || pread(fd, start, sizeof(start), 0) != sizeof(start) ||
	    !perf_data_detect((struct span){ start, sizeof(start) }))
		return false;
	input_deinit(input);
	bool is_open = !error_discard(input_init(input, path));

	input->name = name;
	return is_open;
}

void perf_folder_init(struct perf_folder *folder, const char *name)
{
	const char *base = text_base_name(name);
	struct stat status;

	*folder = (struct perf_folder){ 0 };
	if (!stat(name, &status) && S_ISDIR(status.st_mode))
		folder->path = string_copy(name);
	else if (!strcmp(base, HEADER_FILE))
		folder->path = base == name ? string_copy(".")
					    : string_format("%.*s", (int)(base - name), name);
	else
		return;
	folder->kallsyms = string_format("%s/kcore_dir/kallsyms", folder->path);
	if (access(folder->kallsyms, R_OK))
		free(TAKE(folder->kallsyms));
}

void perf_folder_deinit(struct perf_folder *folder)
{
	vector_each(file, &folder->files) {
		input_deinit(&file->input);
		free(file->path);
	}
	vector_deinit(&folder->files);
	free(TAKE(folder->kallsyms));
	free(TAKE(folder->path));
}

static struct error *list_numbers(const char *path, id_vector *numbers)
{
	DIR *entries = opendir(path);
	uint64_t number;

	if (!entries)
		return error_system(errno, "cannot list %s", path);
	for (const struct dirent *entry; (entry = readdir(entries));) {
		if (text_starts_with(entry->d_name, RECORDS_PREFIX) &&
		    parse_unsigned(entry->d_name + strlen(RECORDS_PREFIX), &number) &&
		    number <= UINT32_MAX)
			vector_push(numbers, (uint32_t)number);
	}
	closedir(entries);
	id_list_sort_distinct(numbers);
	return NULL;
}

static struct error *load_file(struct perf_folder_file *file)
{
	TRY(input_init(&file->input, file->path));
	file->records = input_whole(&file->input);
	/* There is a file for each CPU, which may be more than a process can hold open. */
	file_close(&file->input.fd);
	return file->input.failure ? error_system(file->input.failure, "cannot read %s", file->path)
				   : NULL;
}

struct error *perf_folder_load(struct perf_folder *folder)
{
	CLEANUP(free_pointer_at) id_vector numbers = { 0 };
	uint32_t expected = 0;

	if (folder->path)
		TRY(list_numbers(folder->path, &numbers));
	vector_each(number, &numbers) {
		if (*number != expected)
			message("%s lacks " RECORDS_PREFIX
				"%u and the samples in it; copy the whole folder again",
				folder->path, expected);
		expected = *number + 1;
		vector_push(&folder->files, { .path = string_format("%s/" RECORDS_PREFIX "%u",
								    folder->path, *number) });
		TRY(load_file(&vector_last(&folder->files)));
	}
	return NULL;
}
