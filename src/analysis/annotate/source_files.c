#include "analysis/annotate/source_files.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/text_encoding.h"
#include "symbols/files/remote_file.h"

void source_files_deinit(source_files *files)
{
	vector_each(file, files) {
		free(file->path);
		buffer_deinit(&file->text);
		vector_deinit(&file->line_starts);
	}
	intern_table_deinit(files);
}

bool is_named_as_source(const char *path)
{
	const char *dot = strrchr(text_base_name(path), '.');

	return dot &&
	       TEXT_IS_ANY(dot + 1, "c", "h", "cc", "hh", "cpp", "hpp", "cxx", "hxx", "C", "H",
			   "tcc", "ipp", "inc", "inl", "s", "S", "asm", "rs", "go", "zig", "d", "f",
			   "f90", "F90", "swift", "py", "pyx", "java", "kt", "scala", "js", "mjs",
			   "cjs", "ts", "ml", "hs", "nim", "c++", "cu", "m", "y", "l");
}

/* Any binary or recording can name any file as its source, and a page is passed on to others. */
static bool may_be_shown(int fd, const struct stat *status)
{
	AUTO_FREE char *path = file_real_path(fd);
	struct stat folder;

	if (!path)
		return false;
	if (is_named_as_source(path))
		return true;
	for (char *slash; (slash = strrchr(path, '/')) && slash > path;) {
		*slash = '\0';
		if (stat(path, &folder) || !(folder.st_mode & S_IXOTH))
			return false;
	}
	return status->st_mode & S_IROTH;
}

int source_file_open(int root, const char *path)
{
	AUTO_CLOSE int fd = remote_file_open_original(root, path);
	struct stat status;

	if (fd < 0 && root != OWN_ROOT)
		fd = remote_file_open_original(OWN_ROOT, path);
	if (fd < 0 || fstat(fd, &status) || !status.st_size ||
	    (uint64_t)status.st_size > LARGEST_SOURCE_FILE || !may_be_shown(fd, &status))
		return -1;
	return file_take(&fd);
}

/* `fd` may be -1. */
static struct source_file load(int fd, const char *path)
{
	struct source_file file = { .path = string_copy(path) };

	if (fd < 0 || !file_read_rest(fd, LARGEST_SOURCE_FILE, &file.text))
		return file;
	text_encoding_decode_buffer(&file.text);
	vector_push(&file.line_starts, 0);
	for (size_t i = 0; i < file.text.size; i++) {
		if (file.text.data[i] == '\n')
			vector_push(&file.line_starts, i + 1);
	}
	return file;
}

static uint32_t hash_of(const char *path)
{
	return (uint32_t)hash_bytes(path, strlen(path));
}

static const struct source_file *find(source_files *files, const char *path)
{
	uint32_t hash = hash_of(path);
	size_t position = hash;

	for (uint32_t id; hash_index_next(&files->index, hash, &position, &id);) {
		if (!strcmp(files->items[id].path, path))
			return &files->items[id];
	}
	return NULL;
}

bool source_files_holds(source_files *files, const char *path)
{
	return find(files, path);
}

void source_files_add(source_files *files, const char *path, int fd)
{
	vector_push(files, load(fd, path));
	hash_index_append(&files->index, hash_of(path));
}

static const struct source_file *find_or_load(source_files *files, int root, const char *path)
{
	const struct source_file *known = find(files, path);

	if (known)
		return known;
	AUTO_CLOSE int fd = source_file_open(root, path);

	source_files_add(files, path, fd);
	return &vector_last(files);
}

static char *copy_line(source_files *files, int root, const char *path, uint32_t line)
{
	const struct source_file *file = find_or_load(files, root, path);

	if (!line || line > file->line_starts.count)
		return NULL;
	const char *start = file->text.data + file->line_starts.items[line - 1];

	return string_format("%.*s", (int)strcspn(start, "\r\n"), start);
}

void source_files_append_line(source_files *files, int root, const char *path, uint32_t line,
			      struct buffer *out)
{
	AUTO_FREE char *text = copy_line(files, root, path, line);

	if (!text)
		return;
	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	text_append_printable(out, text + strspn(text, " "));
}

bool source_files_append_indented(source_files *files, int root, const char *path, uint32_t line,
				  struct buffer *out)
{
	AUTO_FREE char *text = copy_line(files, root, path, line);

	if (text)
		text_append_printable_lines(out, text);
	return text;
}
