#include "recording/embedded_files.h"

#include <string.h>

void embedded_files_deinit(embedded_files *files)
{
	vector_each(file, files) {
		free(file->path);
		buffer_deinit(&file->bytes);
	}
	vector_deinit(files);
	map_deinit(&files->latest);
}

void embedded_files_add(embedded_files *files, struct file_part part)
{
	uint64_t hash = hash_bytes(part.path, strlen(part.path));
	uintptr_t place = (uintptr_t)map_get(&files->latest, hash);
	struct embedded_file *file = place && !strcmp(files->items[place - 1].path, part.path)
					     ? &files->items[place - 1]
					     : NULL;

	if (file && !part.offset)
		file->offset = file->bytes.size = 0;
	if (!file || file->offset + file->bytes.size != part.offset) {
		vector_push(files, { string_copy(part.path), .offset = part.offset });
		map_put(&files->latest, hash, (void *)(uintptr_t)files->count);
		file = &vector_last(files);
	}
	buffer_append(&file->bytes, part.bytes.data, part.bytes.size);
}
