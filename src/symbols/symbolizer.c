#include "symbols/symbolizer.h"

#include "base/text.h"
#include "runtimes/go/pclntab.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/dwarf/die_names.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/elf/symbol_units.h"

struct namer {
	struct elf_file *binary;
	struct elf_file *debug;
	struct elf_file *shared;
	struct elf_file *mini;
	struct go_table go;
	char *path;
	struct debug_search search;
	char *problem; /* with finding its debug files */
	bool is_parsed;
	struct symbol_table symbols;
	struct symbol_units *units; /* made for the first function that DWARF does not declare */
	struct debug_info *info;
};

static const struct elf_file *file_with_debug_info(const struct namer *namer)
{
	const struct elf_file *file = has_debug_info(namer->debug) ? namer->debug : namer->binary;

	return has_debug_info(file) ? file : NULL;
}

static void find_debug_files(struct namer *namer, const char *build_id)
{
	struct debug_search search = namer->search;
	LOCAL_BUFFER(refusal);

	search.refusal = &refusal;
	if (!has_debug_info(namer->binary))
		namer->debug = debug_files_find(search, namer->path, build_id, namer->binary);
	const struct elf_file *with_info = file_with_debug_info(namer);

	if (namer->debug)
		refusal.size = 0;
	/* The table of sections comes last, and the build id first. */
	if (namer->debug && !namer->debug->sections.count)
		buffer_format(&refusal, "%s is cut short", namer->debug->path);
	if (with_info && debug_files_needs_shared(with_info))
		namer->shared = debug_files_find_shared(search, namer->path, with_info);
	if (refusal.size && !namer->shared && !search.skips_dwarf)
		namer->problem = string_format("%s, so inlined functions and lines are missing; "
					       "install that file from the binary's own build",
					       buffer_text(&refusal));
}

struct namer *namer_create(struct elf_file *binary, const char *path, const char *build_id,
			   struct debug_search search)
{
	struct namer *namer = NEW(struct namer);

	namer->binary = binary;
	namer->path = string_copy(path);
	namer->search = search;
	if (binary)
		go_table_init(&namer->go, binary);
	find_debug_files(namer, build_id);
	return namer;
}

void namer_destroy(struct namer *namer)
{
	if (!namer)
		return;
	debug_info_destroy(namer->info);
	symbol_units_destroy(namer->units);
	symbol_table_deinit(&namer->symbols);
	elf_file_destroy(namer->mini);
	elf_file_destroy(namer->shared);
	elf_file_destroy(namer->debug);
	elf_file_destroy(namer->binary);
	free(namer->problem);
	free(namer->path);
	free(namer);
}

enum naming namer_quality(const struct namer *namer)
{
	const struct elf_file *binary = namer->binary;
	const struct elf_file *with_info = file_with_debug_info(namer);

	if (with_info && (namer->shared || !debug_files_needs_shared(with_info)))
		return NAMING_DEBUG;
	if (namer->debug && elf_file_section_of_type(namer->debug, SHT_SYMTAB))
		return NAMING_SYMBOLS;
	if (!binary)
		return NAMING_NONE;
	if (namer->go.layout != GO_ABSENT || elf_file_section_of_type(binary, SHT_SYMTAB) ||
	    elf_file_section(binary, ".gnu_debugdata"))
		return NAMING_SYMBOLS;
	return NAMING_EXPORTS;
}

const char *namer_problem(const struct namer *namer)
{
	return namer->problem || !namer->info ? namer->problem : debug_info_problem(namer->info);
}

const struct elf_file *namer_file(const struct namer *namer)
{
	return namer->binary ? namer->binary : namer->debug;
}

void namer_release_pages(const struct namer *namer)
{
	elf_file_release_pages(namer->binary);
	elf_file_release_pages(namer->debug);
	elf_file_release_pages(namer->shared);
	if (namer->info)
		debug_info_release_pages(namer->info);
}

static void parse(struct namer *namer)
{
	if (namer->binary)
		namer->mini = debug_files_unpack_mini(namer->binary);
	const struct elf_file *files[] = { namer->binary, namer->debug, namer->mini };

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		if (files[i])
			symbol_table_add(&namer->symbols, files[i]);
	}
	symbol_table_finish(&namer->symbols);
	if (file_with_debug_info(namer) && !namer->search.skips_dwarf)
		namer->info = debug_info_create(file_with_debug_info(namer), namer->shared,
						namer->path, namer->search);
	namer->is_parsed = true;
}

/* An inlined function reads as it does where it is not inlined. */
static void name_after_copy(struct namer *namer, struct source_name *name, struct arena *arena)
{
	const struct symbol *symbol =
		name->copy_address
			? symbol_table_find(&namer->symbols, name->copy_address, name->copy_address)
			: NULL;
	const char *whole = symbol ? demangle(arena, symbol->name) : NULL;

	/* The linker may have folded another function into the same code. */
	if (whole && cpp_names_agree(whole, name->scoped_name))
		name->function = whole;
}

/* Equal parts of several functions share their code, and DWARF may describe another of those. */
static bool is_folded_part(const struct symbol *symbol, const struct source_name *described)
{
	return strstr(symbol->name, ".part.") && !text_starts_with(symbol->name, "_Z") &&
	       described->function && !strstr(symbol->name, described->function);
}

static struct source_declaration declare_by_symbol(struct namer *namer, const struct symbol *symbol)
{
	const struct elf_file *files[] = { namer->debug, namer->binary, namer->mini };

	if (!symbol_may_have_namesakes(symbol))
		return (struct source_declaration){ 0 };
	for (size_t i = 0; i < COUNT_OF(files) && !namer->units; i++) {
		if (files[i] && elf_file_section_of_type(files[i], SHT_SYMTAB))
			namer->units = symbol_units_create(files[i]);
	}
	return namer->units ? symbol_units_declare(namer->units, symbol)
			    : (struct source_declaration){ 0 };
}

void namer_look_up(struct namer *namer, uint64_t address, uint64_t *function_start,
		   struct arena *arena, source_names *names)
{
	size_t first = names->count;
	struct go_function go;

	if (go_table_find(&namer->go, address, &go) && *go.name) {
		*function_start = go.start;
		go_source_names(&namer->go, &go, address, names);
		return;
	}
	if (!namer->is_parsed)
		parse(namer);
	if (namer->info)
		debug_info_names(namer->info, address, arena, names);
	for (size_t i = first; i + 1 < names->count; i++)
		name_after_copy(namer, &names->items[i], arena);
	const struct symbol *symbol = symbol_table_find(&namer->symbols, address, *function_start);

	if (!symbol)
		return;
	/* The symbol wins for the real function: its name is then the same with and without DWARF.
	 */
	if (names->count == first)
		vector_push(names, { 0 });
	struct source_name *real = &vector_last(names);

	if (!real->declaration.line || is_folded_part(symbol, real))
		real->declaration = declare_by_symbol(namer, symbol);
	real->function = demangle(arena, symbol->name);
	*function_start = symbol->address;
}

bool namer_was_built_from(struct namer *namer, uint64_t address, const uint8_t md5[MD5_SIZE])
{
	if (!namer->is_parsed)
		parse(namer);
	return namer->info && debug_info_was_built_from(namer->info, address, md5);
}

uint64_t namer_function_size(struct namer *namer, uint64_t start)
{
	struct go_function go;

	if (go_table_find(&namer->go, start, &go))
		return go.size;
	if (!namer->is_parsed)
		parse(namer);
	return symbol_table_function_size(&namer->symbols, start);
}

void name_location(struct profile *profile, location_id id, uint64_t function_start,
		   const struct source_name *names, size_t count)
{
	LOCAL_VECTOR(struct source_frame, frames);

	for (size_t i = 0; i < count; i++) {
		struct source_declaration declared = names[i].declaration;
		struct source_frame frame = { .line = names[i].line,
					      .declaration = { .line = declared.line,
							       .ordinal = declared.ordinal,
							       .unit = declared.unit,
							       .is_local = declared.is_local } };

		frame.function = strings_intern(&profile->strings, names[i].function);
		frame.file = strings_intern(&profile->strings, names[i].file);
		frame.declaration.file = strings_intern(&profile->strings, declared.file);
		vector_push(&frames, frame);
	}
	profile_name_location(profile, id, function_start, frames.items, frames.count);
}
