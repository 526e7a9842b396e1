#include "model/stored_files.h"

#include <string.h>

void stored_files_deinit(stored_files *files)
{
	vector_each(file, files) {
		free(file->path);
		buffer_deinit(&file->bytes);
	}
	vector_deinit(files);
}

void stored_files_add(stored_files *files, struct file_part part)
{
	size_t place = files->count;

	while (place && strcmp(files->items[place - 1].path, part.path) != 0)
		place--;
	struct stored_file *file = place ? &files->items[place - 1] : NULL;

	if (file && !part.offset)
		file->offset = file->bytes.size = 0;
	if (!file || file->offset + file->bytes.size != part.offset) {
		vector_push(files, { string_copy(part.path), .offset = part.offset });
		file = &vector_last(files);
	}
	buffer_append(&file->bytes, part.bytes.data, part.bytes.size);
}
