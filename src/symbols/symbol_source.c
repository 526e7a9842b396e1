#include "symbols/symbol_source.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"

/* The lookups in all other binaries wait meanwhile. */
#define DWARF_TIMEOUT (10 * SECOND)
#define DWARF_STEP (100 * MILLISECOND)
#define LOOKUP_TRIES 2

struct symbol_source {
	char *path;
	char *build_id;
	bool skips_dwarf;
	bool releases_pages;
	struct binary_file file;
	bool lacks_dwarf;		 /* of a remote file */
	struct module_symbolizer module; /* it has no symbolizer until the first lookup */
	int symbolizer_root; /* the search's root; .dwo files are opened late, so it stays open */
	remote_mount symbolizer_mount;
	struct elf_file_set files;
	bool has_resident_pages;
};

struct symbol_source *symbol_source_create(const char *path, const char *build_id, bool skips_dwarf,
					   bool releases_pages)
{
	struct symbol_source *source = NEW(struct symbol_source);

	*source = (struct symbol_source){ .path = string_copy(path),
					  .build_id = string_copy(build_id),
					  .skips_dwarf = skips_dwarf,
					  .releases_pages = releases_pages,
					  .file = NO_BINARY_FILE,
					  .module = NO_MODULE_SYMBOLIZER,
					  .symbolizer_root = OWN_ROOT };
	return source;
}

static void drop_symbolizer(struct symbol_source *source)
{
	module_symbolizer_deinit(&source->module);
	elf_file_set_deinit(&source->files);
	file_close(&source->symbolizer_root);
	source->has_resident_pages = false;
}

void symbol_source_destroy(struct symbol_source *source)
{
	if (!source)
		return;
	drop_symbolizer(source);
	binary_file_close(&source->file);
	free(source->path);
	free(source->build_id);
	free(source);
}

static void make_symbolizer(struct symbol_source *source)
{
	struct elf_file *binary = elf_file_create(source->file.fd);

	if (source->file.is_copy)
		elf_file_rename(binary, source->path);
	if (binary)
		elf_file_set_add(&source->files, binary,
				 source->file.is_copy ? -1 : source->file.fd, NULL);
	source->symbolizer_root = file_duplicate(source->file.root);
	source->symbolizer_mount = source->file.mount;
	module_symbolizer_init_file(
		&source->module, binary, source->path, source->build_id,
		(struct debug_search){ .root = source->symbolizer_root,
				       .mount = source->symbolizer_mount,
				       .skips_dwarf = source->skips_dwarf || source->lacks_dwarf,
				       .opened = &source->files });
}

static void move_symbolizer_root(const struct symbol_source *source, int root)
{
	AUTO_CLOSE int own = root == OWN_ROOT ? open("/", O_PATH | O_CLOEXEC) : -1;

	if (source->symbolizer_root != OWN_ROOT)
		dup3(root == OWN_ROOT ? own : root, source->symbolizer_root, O_CLOEXEC);
}

static bool await_dwarf(struct remote_file *file, const atomic_bool *is_stopping)
{
	uint64_t deadline = clock_now() + DWARF_TIMEOUT;
	int failure = EINPROGRESS;

	while (failure == EINPROGRESS && !*is_stopping && clock_now() < deadline)
		failure = remote_file_await(file, REMOTE_HAS_ALL, DWARF_STEP);
	return !failure;
}

void symbol_source_attach(struct symbol_source *source, struct binary_file file,
			  const atomic_bool *is_stopping)
{
	bool lacked_dwarf = source->lacks_dwarf;

	source->lacks_dwarf =
		file.remote && !source->skips_dwarf && !await_dwarf(file.remote, is_stopping);
	remote_file_destroy(TAKE(file.remote));
	source->file = file;
	if (!source->module.symbolizer)
		return;
	move_symbolizer_root(source, file.root);
	if (lacked_dwarf != source->lacks_dwarf || file.mount != source->symbolizer_mount ||
	    !elf_file_set_attach(&source->files, file.fd, file.root, file.mount))
		drop_symbolizer(source);
}

void symbol_source_detach(struct symbol_source *source)
{
	if (elf_file_set_is_modified(&source->files))
		drop_symbolizer(source);
	elf_file_set_detach(&source->files);
	move_symbolizer_root(source, OWN_ROOT);
	binary_file_close(&source->file);
}

static const char *keep(struct arena *arena, const char *text)
{
	return text ? arena_copy_text(arena, text, strlen(text)) : NULL;
}

/* The symbolizer's strings lie in its files, which may be closed or overwritten at any time. */
static void answer(struct symbol_source *source, struct symbol_query *query, struct arena *arena,
		   symbolized_frames *frames)
{
	if (!source->module.symbolizer)
		make_symbolizer(source);
	source->has_resident_pages = true;
	module_symbolizer_look_up(&source->module, query, arena, frames);
	query->problem = keep(arena, query->problem);
	if (source->lacks_dwarf) {
		query->quality = MIN(query->quality, SYMBOLS_SYMTAB);
		query->problem =
			"its debug data is on a FUSE or network mount, and came too slowly "
			"or is too large to copy to memory";
	}
	for (size_t i = query->first_frame; i < frames->count; i++) {
		struct symbolized_frame *frame = &frames->items[i];

		frame->function = keep(arena, frame->function);
		frame->file = keep(arena, frame->file);
		frame->declaration.file = keep(arena, frame->declaration.file);
	}
}

void symbol_source_look_up(struct symbol_source *source, struct symbol_query *query,
			   struct arena *arena, symbolized_frames *frames)
{
	const struct symbol_query asked = *query;
	size_t known = frames->count;

	for (int tries = 0; tries < LOOKUP_TRIES; tries++) {
		if (!binary_file_holds(&source->file))
			return;
		/* Even the same bytes, written again, undo what libelf has changed in a mapping. */
		if (elf_file_set_is_modified(&source->files))
			drop_symbolizer(source);
		struct file_stamp before = source->file.version.stamp;

		answer(source, query, arena, frames);
		if (binary_file_holds(&source->file) &&
		    file_stamps_are_equal(before, source->file.version.stamp) &&
		    !elf_file_set_is_modified(&source->files))
			return;
		drop_symbolizer(source);
		*query = asked;
		frames->count = known;
	}
}

void symbol_source_release_pages(struct symbol_source *source)
{
	if (source->releases_pages && source->has_resident_pages)
		symbolizer_release_pages(source->module.symbolizer);
	source->has_resident_pages = false;
}
