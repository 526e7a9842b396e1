#include "model/stored_files.h"

#include <string.h>

void stored_files_deinit(stored_files *files)
{
	vector_each(file, files) {
		free(file->path);
		buffer_deinit(&file->bytes);
	}
	table_deinit(files);
}

static struct stored_file *find_latest(const stored_files *files, const char *path, uint32_t hash)
{
	struct stored_file *latest = NULL;
	size_t position = hash;

	for (uint32_t id; hash_index_next(&files->index, hash, &position, &id);) {
		if ((!latest || latest < &files->items[id]) && !strcmp(files->items[id].path, path))
			latest = &files->items[id];
	}
	return latest;
}

void stored_files_add(stored_files *files, struct file_part part)
{
	uint32_t hash = (uint32_t)hash_bytes(part.path, strlen(part.path));
	struct stored_file *file = find_latest(files, part.path, hash);

	if (file && !part.offset)
		file->offset = file->bytes.size = 0;
	if (!file || file->offset + file->bytes.size != part.offset) {
		vector_push(files, { string_copy(part.path), .offset = part.offset });
		hash_index_append(&files->index, hash);
		file = &vector_last(files);
	}
	buffer_append(&file->bytes, part.bytes.data, part.bytes.size);
}
