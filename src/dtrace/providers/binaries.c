#include "dtrace/providers/binaries.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/files/debug_files.h"
#include "unwind/mapped_file.h"
#include "unwind/runtime_set.h"

#define LONGEST_UNSIZED 64

#define FIRST_LINE_SIZE 256

static void release(void *pointer)
{
	struct d_binary *binary = pointer;

	if (binary->file)
		cfi_table_deinit(&binary->cfi);
	vector_deinit(&binary->functions);
	vector_deinit(&binary->exports);
	vector_deinit(&binary->slots);
	vector_deinit(&binary->marks);
	elf_file_destroy(binary->debug_file);
	if (binary->source_lines.symbolizer)
		module_symbolizer_deinit(&binary->source_lines);
	else
		elf_file_destroy(binary->file);
	file_close(&binary->fd);
}

struct d_binary *d_adopt_binary(struct d_script *script, struct elf_file *file, const char *path,
				int fd)
{
	struct d_binary *binary =
		D_NEW(script, struct d_binary, .path = d_format_text(script, "%s", path), .fd = fd,
		      .file = file);

	binary->name = text_base_name(binary->path);
	d_push(script, &script->releases, { release, binary });
	binary->convention = file ? runtime_convention_of(file) : &c_convention;
	if (file) {
		cfi_table_init(&binary->cfi, file);
		usdt_notes_read(file, &binary->marks);
	}
	return binary;
}

/* Takes over `fd`. Returns NULL unless it is a 64-bit binary. */
static struct d_binary *add(struct d_script *script, int32_t pid, const char *path, int fd)
{
	AUTO_CLOSE int own = fd;
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return NULL;
	vector_each(known, &script->binaries) {
		if ((*known)->pid == pid && (*known)->device == status.st_dev &&
		    (*known)->inode == status.st_ino)
			return *known;
	}
	struct elf_file *file = elf_file_create(fd);

	if (!file || file->abi->word_size != sizeof(uint64_t)) {
		elf_file_destroy(file);
		return NULL;
	}
	struct d_binary *binary = d_adopt_binary(script, file, path, file_take(&own));

	binary->pid = pid;
	binary->device = status.st_dev;
	binary->inode = status.st_ino;
	d_push(script, &script->binaries, binary);
	return binary;
}

static struct d_binary *add_path(struct d_script *script, const char *path)
{
	char real[PATH_MAX];

	return realpath(path, real) ? add(script, script->target, real,
					  file_open_regular(OWN_ROOT, real, FOLLOW_LINKS))
				    : NULL;
}

/* The dynamic linker's path, from PT_INTERP; NULL for a static program. */
static const char *dynamic_linker_of(const struct elf_file *file)
{
	vector_each(segment, &file->segments) {
		struct cursor path = cursor_at(file->image, segment->p_offset);

		if (segment->p_type == PT_INTERP)
			return cursor_string(&path);
	}
	return NULL;
}

static struct d_binary *add_interpreter(struct d_script *script, const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, path, FOLLOW_LINKS);
	char line[FIRST_LINE_SIZE] = "";

	if (read(fd, line, sizeof(line) - 1) < 0 || !text_starts_with(line, "#!"))
		return NULL;
	char *interpreter = line + 2 + strspn(line + 2, " \t");

	interpreter[strcspn(interpreter, " \t\n")] = '\0';
	return add_path(script, interpreter);
}

/*
 * The dynamic linker lists its libraries as "NAME => PATH (ADDRESS)", and runs none of their code.
 */
static void add_launched(struct d_script *script)
{
	struct d_binary *program = add_path(script, script->launched_program);
	LOCAL_BUFFER(listing);

	if (!program && !(program = add_interpreter(script, script->launched_program)))
		return;
	program->is_program = true;
	const char *dynamic_linker = dynamic_linker_of(program->file);

	if (!dynamic_linker || !(script->dynamic_linker = add_path(script, dynamic_linker)))
		return;
	subprocess_capture((const char *[]){ dynamic_linker, "--list", program->path, NULL }, -1,
			   &listing);
	for (char *rest = buffer_text(&listing), *line; (line = strsep(&rest, "\n"));) {
		char *arrow = strstr(line, " => ");
		char *end = strrchr(line, '(');

		if (!end || end == line)
			continue;
		end[-1] = '\0';
		add_path(script, arrow ? arrow + strlen(" => ") : line + strspn(line, "\t"));
	}
}

struct scan {
	struct d_script *script;
	int32_t pid;
	struct stat program;
};

static void add_mapped(void *context, const struct mapped_range *range)
{
	struct scan *scan = context;
	AUTO_FREE char *path = range->inode ? mapped_file_path(range) : NULL;
	struct d_binary *binary =
		path ? add(scan->script, scan->pid, path,
			   mapped_file_open((struct mapper){ scan->pid, 0 }, range))
		     : NULL;

	if (binary)
		binary->is_program |= binary->inode == scan->program.st_ino &&
				      binary->device == scan->program.st_dev;
}

void d_find_binaries(struct d_script *script, int32_t pid)
{
	struct scan scan = { script, .pid = pid };
	AUTO_FREE char *program = procfs_path(pid, "exe");

	if (pid == script->target && script->launched_program) {
		if (!script->has_listed_launch)
			add_launched(script);
		script->has_listed_launch = true;
		return;
	}
	stat(program, &scan.program);
	procfs_each_mapping(pid, add_mapped, &scan);
}

bool d_binary_matches(const struct d_binary *binary, const char *pattern)
{
	size_t length = strlen(pattern);

	return !length || !fnmatch(pattern, binary->name, 0) ||
	       (binary->is_program && !strcmp(pattern, "a.out")) ||
	       (!strncmp(pattern, binary->name, length) && binary->name[length] == '.');
}

static int compare_functions(const void *left, const void *right)
{
	const struct symbol *first = left;
	const struct symbol *second = right;
	size_t underscores[] = { strspn(first->name, "_"), strspn(second->name, "_") };

	if (first->address != second->address)
		return COMPARE(first->address, second->address);
	if (underscores[0] != underscores[1])
		return COMPARE(underscores[0], underscores[1]);
	return strlen(first->name) != strlen(second->name)
		       ? COMPARE(strlen(first->name), strlen(second->name))
		       : strcmp(first->name, second->name);
}

const symbol_vector *d_functions_of(struct d_binary *binary)
{
	if (binary->has_functions)
		return &binary->functions;
	binary->has_functions = true;
	if (!has_debug_info(binary->file))
		binary->debug_file =
			debug_files_find((struct debug_search){ .root = OWN_ROOT }, binary->path,
					 binary->file->build_id, binary->file);
	symbol_list_functions(binary->file, &binary->functions);
	if (binary->debug_file)
		symbol_list_functions(binary->debug_file, &binary->functions);
	vector_sort(&binary->functions, compare_functions);
	/* The C runtime's start-up functions have no size. */
	for (size_t i = binary->functions.count; i-- > 1;) {
		struct symbol *function = &binary->functions.items[i - 1];
		uint64_t gap = function[1].address - function->address;

		if (!function->size)
			function->size =
				gap ? (uint32_t)MIN(gap, LONGEST_UNSIZED) : function[1].size;
	}
	return &binary->functions;
}

const struct symbol *d_function_at(struct d_binary *binary, uint64_t address)
{
	const symbol_vector *functions = d_functions_of(binary);
	const struct symbol *function = vector_floor(functions, address);

	while (function && function > functions->items && function[-1].address == function->address)
		function--;
	return function && address - function->address < function->size ? function : NULL;
}

struct symbol d_code_at(struct d_binary *binary, uint64_t address)
{
	const struct symbol *function = d_function_at(binary, address);
	struct cfi_function described;

	if (function)
		return *function;
	if (d_is_in_plt(binary, address) || !cfi_table_find(&binary->cfi, address, &described))
		return (struct symbol){ 0 };
	return (struct symbol){ described.start, .size = (uint32_t)described.size };
}

const symbol_vector *d_exports_of(struct d_binary *binary)
{
	if (!binary->has_exports)
		symbol_list_exports(binary->file, &binary->exports);
	binary->has_exports = true;
	return &binary->exports;
}

const got_slots *d_slots_of(struct d_binary *binary)
{
	if (!binary->has_slots)
		symbol_list_slots(binary->file, &binary->slots);
	binary->has_slots = true;
	return &binary->slots;
}

bool d_is_in_plt(const struct d_binary *binary, uint64_t address)
{
	const struct elf_section *section = elf_file_section_at(binary->file, address);

	return section && elf_section_is_plt(section);
}

const char *d_source_at(struct d_script *script, struct d_binary *binary, uint64_t address)
{
	CLEANUP(free_pointer_at) symbolized_frames frames = { 0 };
	struct symbol_query query = { address, .function_start = address };

	if (!binary->source_lines.symbolizer)
		module_symbolizer_init_file(&binary->source_lines, binary->file, binary->path,
					    binary->file->build_id,
					    (struct debug_search){ .root = OWN_ROOT });
	module_symbolizer_look_up(&binary->source_lines, &query, &script->arena, &frames);
	if (!frames.count || !vector_last(&frames).file)
		return NULL;
	return d_format_text(script, "%s:%u", vector_last(&frames).file, vector_last(&frames).line);
}

uint64_t d_file_offset(const struct d_binary *binary, uint64_t address)
{
	struct span bytes = elf_file_bytes_at(binary->file, address);

	return bytes.size ? (uint64_t)(bytes.data - binary->file->image.data) : 0;
}
