#include "symbols/symbolizer.h"

#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/dwarf/die_names.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/elf/symbol_units.h"
#include "symbols/function_table.h"

struct symbolizer {
	struct elf_file *binary;
	struct elf_file *debug;
	struct elf_file *supplementary;
	struct elf_file *mini;
	struct function_table functions;
	char *path;
	struct debug_search search;
	char *problem; /* with finding its debug files */
	bool is_parsed;
	struct symbol_table symbols;
	struct symbol_units *units; /* made for the first function that DWARF does not declare */
	struct debug_info *info;
};

static const struct elf_file *file_with_debug_info(const struct symbolizer *symbolizer)
{
	const struct elf_file *file =
		has_debug_info(symbolizer->debug) ? symbolizer->debug : symbolizer->binary;

	return has_debug_info(file) ? file : NULL;
}

static void find_debug_files(struct symbolizer *symbolizer, const char *build_id)
{
	struct debug_search search = symbolizer->search;
	LOCAL_BUFFER(refusal);

	search.refusal = &refusal;
	if (!has_debug_info(symbolizer->binary))
		symbolizer->debug =
			debug_files_find(search, symbolizer->path, build_id, symbolizer->binary);
	const struct elf_file *with_info = file_with_debug_info(symbolizer);

	if (symbolizer->debug)
		refusal.size = 0;
	/* A truncated file still has its build id, which comes first, but no section headers. */
	if (symbolizer->debug && !symbolizer->debug->sections.count)
		buffer_format(&refusal, "%s is cut short", symbolizer->debug->path);
	if (with_info && debug_files_needs_supplementary(with_info))
		symbolizer->supplementary =
			debug_files_find_supplementary(search, symbolizer->path, with_info);
	if (refusal.size && !symbolizer->supplementary && !search.skips_dwarf)
		symbolizer->problem =
			string_format("%s, so inlined functions and lines are missing; "
				      "install that file from the binary's own build",
				      buffer_text(&refusal));
}

struct symbolizer *symbolizer_create(struct elf_file *binary, const char *path,
				     const char *build_id, struct debug_search search)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);

	symbolizer->binary = binary;
	symbolizer->path = string_copy(path);
	symbolizer->search = search;
	if (binary)
		function_table_init(&symbolizer->functions, binary);
	find_debug_files(symbolizer, build_id);
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	function_table_deinit(&symbolizer->functions);
	debug_info_destroy(symbolizer->info);
	symbol_units_destroy(symbolizer->units);
	symbol_table_deinit(&symbolizer->symbols);
	elf_file_destroy(symbolizer->mini);
	elf_file_destroy(symbolizer->supplementary);
	elf_file_destroy(symbolizer->debug);
	elf_file_destroy(symbolizer->binary);
	free(symbolizer->problem);
	free(symbolizer->path);
	free(symbolizer);
}

enum symbol_quality symbolizer_quality(const struct symbolizer *symbolizer)
{
	const struct elf_file *binary = symbolizer->binary;
	const struct elf_file *with_info = file_with_debug_info(symbolizer);

	if (with_info && (symbolizer->supplementary || !debug_files_needs_supplementary(with_info)))
		return SYMBOLS_DEBUG_INFO;
	if (symbolizer->debug && elf_file_section_of_type(symbolizer->debug, SHT_SYMTAB))
		return SYMBOLS_SYMTAB;
	if (!binary)
		return SYMBOLS_NONE;
	if (symbolizer->functions.reader || elf_file_section_of_type(binary, SHT_SYMTAB) ||
	    elf_file_section(binary, ".gnu_debugdata"))
		return SYMBOLS_SYMTAB;
	return SYMBOLS_DYNSYM;
}

const char *symbolizer_problem(const struct symbolizer *symbolizer)
{
	return symbolizer->problem || !symbolizer->info ? symbolizer->problem
							: debug_info_problem(symbolizer->info);
}

const struct elf_file *symbolizer_file(const struct symbolizer *symbolizer)
{
	return symbolizer->binary ? symbolizer->binary : symbolizer->debug;
}

void symbolizer_release_pages(const struct symbolizer *symbolizer)
{
	elf_file_release_pages(symbolizer->binary);
	elf_file_release_pages(symbolizer->debug);
	elf_file_release_pages(symbolizer->supplementary);
	if (symbolizer->info)
		debug_info_release_pages(symbolizer->info);
}

static void parse(struct symbolizer *symbolizer)
{
	if (symbolizer->binary)
		symbolizer->mini = debug_files_unpack_mini(symbolizer->binary);
	const struct elf_file *files[] = { symbolizer->binary, symbolizer->debug,
					   symbolizer->mini };

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		if (files[i])
			symbol_table_add(&symbolizer->symbols, files[i]);
	}
	symbol_table_finish(&symbolizer->symbols);
	if (file_with_debug_info(symbolizer) && !symbolizer->search.skips_dwarf)
		symbolizer->info = debug_info_create(file_with_debug_info(symbolizer),
						     symbolizer->supplementary, symbolizer->path,
						     symbolizer->search);
	symbolizer->is_parsed = true;
}

/* An inlined function takes the symbol of its out-of-line instance, so that both read alike. */
static void use_out_of_line_symbol(struct symbolizer *symbolizer, struct symbolized_frame *frame,
				   struct arena *arena)
{
	const struct symbol *symbol =
		frame->copy_address ? symbol_table_find(&symbolizer->symbols, frame->copy_address,
							frame->copy_address)
				    : NULL;
	const char *whole = symbol ? demangle(arena, symbol->name) : NULL;

	/* The linker may have folded another function into the same code. */
	if (whole && cpp_names_agree(whole, frame->scoped_name))
		frame->function = whole;
}

/*
 * Identical code folding merges the .part clones of several functions, and DWARF may describe
 * another of those functions than the symbol does.
 */
static bool is_folded_part(const struct symbol *symbol, const struct symbolized_frame *described)
{
	return strstr(symbol->name, ".part.") && !text_starts_with(symbol->name, "_Z") &&
	       described->function && !strstr(symbol->name, described->function);
}

static struct source_declaration declare_by_symbol(struct symbolizer *symbolizer,
						   const struct symbol *symbol)
{
	const struct elf_file *files[] = { symbolizer->debug, symbolizer->binary,
					   symbolizer->mini };

	if (!symbol_may_have_namesakes(symbol))
		return (struct source_declaration){ 0 };
	for (size_t i = 0; i < COUNT_OF(files) && !symbolizer->units; i++) {
		if (files[i] && elf_file_section_of_type(files[i], SHT_SYMTAB))
			symbolizer->units = symbol_units_create(files[i]);
	}
	return symbolizer->units ? symbol_units_declare(symbolizer->units, symbol)
				 : (struct source_declaration){ 0 };
}

void symbolize_address(struct symbolizer *symbolizer, uint64_t address, uint64_t *function_start,
		       struct arena *arena, symbolized_frames *frames)
{
	size_t first = frames->count;
	const struct function_table *table = &symbolizer->functions;

	if (table->reader && table->reader->symbolize(table->data, address, function_start, frames))
		return;
	if (!symbolizer->is_parsed)
		parse(symbolizer);
	if (symbolizer->info)
		debug_info_find_frames(symbolizer->info, address, arena, frames);
	for (size_t i = first; i + 1 < frames->count; i++)
		use_out_of_line_symbol(symbolizer, &frames->items[i], arena);
	const struct symbol *symbol =
		symbol_table_find(&symbolizer->symbols, address, *function_start);

	if (!symbol)
		return;
	/* The symbol wins for the outermost frame, whose name is then the same without DWARF. */
	if (frames->count == first)
		vector_push(frames, { 0 });
	struct symbolized_frame *real = &vector_last(frames);

	if (!real->declaration.line || is_folded_part(symbol, real))
		real->declaration = declare_by_symbol(symbolizer, symbol);
	real->function = demangle(arena, symbol->name);
	*function_start = symbol->address;
}

bool symbolizer_was_built_from(struct symbolizer *symbolizer, uint64_t address,
			       const uint8_t md5[MD5_SIZE])
{
	if (!symbolizer->is_parsed)
		parse(symbolizer);
	return symbolizer->info && debug_info_was_built_from(symbolizer->info, address, md5);
}

uint64_t symbolizer_function_size(struct symbolizer *symbolizer, uint64_t start)
{
	const struct function_table *table = &symbolizer->functions;
	uint64_t size = table->reader ? table->reader->function_size(table->data, start) : 0;

	if (size)
		return size;
	if (!symbolizer->is_parsed)
		parse(symbolizer);
	return symbol_table_function_size(&symbolizer->symbols, start);
}

void location_set_frames(struct profile *profile, location_id id, uint64_t function_start,
			 const struct symbolized_frame *frames, size_t count)
{
	LOCAL_VECTOR(struct source_frame, interned);

	for (size_t i = 0; i < count; i++) {
		struct source_declaration declared = frames[i].declaration;
		struct source_frame frame = { .line = frames[i].line,
					      .declaration = { .line = declared.line,
							       .ordinal = declared.ordinal,
							       .unit = declared.unit,
							       .is_local = declared.is_local } };

		frame.function = strings_intern(&profile->strings, frames[i].function);
		frame.file = strings_intern(&profile->strings, frames[i].file);
		frame.declaration.file = strings_intern(&profile->strings, declared.file);
		vector_push(&interned, frame);
	}
	profile_name_location(profile, id, function_start, interned.items, interned.count);
}
