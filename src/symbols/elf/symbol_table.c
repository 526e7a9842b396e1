/*
 * The names are the largest part of a symbol table, and a profile needs few of them. So building
 * the index reads no name: all aliases are kept, and one is chosen when a lookup first meets them.
 */
#include "symbols/elf/symbol_table.h"

#include "base/text.h"

/* How far back to look for a function that encloses smaller symbols. */
#define NESTED_SYMBOL_LIMIT 16
#define INNER_LABEL_LIMIT 4096
#define NASM_MACRO_LABEL "..@"
#define PLT_ENTRY_SIZE 16
/* A pass over a table keeps only this much of it in memory. */
#define SCAN_STEP (512 * KIB)

struct symbol_reader {
	const struct elf_file *file;
	Elf_Data *data;
	size_t names;
};

static struct symbol_reader symbols_of_type(const struct elf_file *file, uint32_t type)
{
	const struct elf_section *section = elf_file_section_of_type(file, type);

	if (!section)
		return (struct symbol_reader){ 0 };
	return (struct symbol_reader){ file, elf_getdata(section->handle, NULL),
				       section->header.sh_link };
}

/* The symbol's name, or NULL past the end. */
static const char *read_symbol(const struct symbol_reader *reader, size_t index, GElf_Sym *symbol)
{
	if (!reader->data || index > INT32_MAX || !gelf_getsym(reader->data, (int)index, symbol))
		return NULL;
	const char *name = elf_strptr(reader->file->elf, reader->names, symbol->st_name);

	return name ? name : "";
}

static struct symbol symbol_from_elf(const GElf_Sym *symbol, const char *name)
{
	return (struct symbol){ .address = symbol->st_value,
				.name = name,
				.size = (uint32_t)symbol->st_size,
				.binding = GELF_ST_BIND(symbol->st_info),
				.has_type = GELF_ST_TYPE(symbol->st_info) != STT_NOTYPE,
				.is_resolver = GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC };
}

static void release_scanned(const struct elf_file *file, size_t index, size_t entry_size)
{
	if ((index + 1) % (SCAN_STEP / entry_size) == 0)
		elf_file_release_pages(file);
}

void symbol_table_deinit(struct symbol_table *table)
{
	vector_deinit(&table->symbols);
	arena_deinit(&table->made_names);
	function_map_deinit(&table->functions);
	cfi_table_deinit(&table->cfi);
}

static void add_symbols(struct symbol_table *table, const struct elf_file *file, uint32_t type)
{
	struct symbol_reader reader = symbols_of_type(file, type);
	const char *name;
	GElf_Sym symbol;

	for (size_t i = 0; (name = read_symbol(&reader, i, &symbol)); i++) {
		int kind = GELF_ST_TYPE(symbol.st_info);

		release_scanned(file, i, sizeof(symbol));
		if (!symbol.st_name || symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
		    (kind != STT_FUNC && kind != STT_GNU_IFUNC && kind != STT_NOTYPE))
			continue;
		if (symbol.st_size || elf_file_section_at(file, symbol.st_value))
			vector_push(&table->symbols, symbol_from_elf(&symbol, name));
	}
}

void symbol_list_slots(const struct elf_file *file, got_slots *slots)
{
	struct symbol_reader reader = symbols_of_type(file, SHT_DYNSYM);
	GElf_Rela relocation;
	GElf_Sym symbol;

	vector_each(section, &file->sections) {
		Elf_Data *data = section->header.sh_type == SHT_RELA
					 ? elf_getdata(section->handle, NULL)
					 : NULL;

		for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
			size_t index = GELF_R_SYM(relocation.r_info);
			const char *name = index ? read_symbol(&reader, index, &symbol) : NULL;
			uint64_t type = GELF_R_TYPE(relocation.r_info);

			release_scanned(file, (size_t)i, sizeof(relocation));
			if (type == R_X86_64_IRELATIVE)
				vector_push(slots, { relocation.r_offset,
						     .resolver = (uint64_t)relocation.r_addend });
			if (name && symbol.st_name && GELF_ST_TYPE(symbol.st_info) != STT_OBJECT)
				vector_push(slots, { relocation.r_offset, name,
						     .is_variable = type != R_X86_64_JUMP_SLOT &&
								    type != R_X86_64_GLOB_DAT });
		}
	}
	vector_sort(slots, compare_leading_u64);
}

static void add_plt_section(struct symbol_table *table, const struct elf_file *file,
			    const struct elf_section *section, const got_slots *slots)
{
	uint32_t step = section->header.sh_entsize == PLT_ENTRY_SIZE / 2 ? PLT_ENTRY_SIZE / 2
									 : PLT_ENTRY_SIZE;

	for (uint64_t offset = 0; offset < MIN(section->header.sh_size, file->image.size);
	     offset += step) {
		uint64_t address = section->header.sh_addr + offset;
		uint64_t target = code_plt_slot(elf_file_code_at(file, address));
		const struct got_slot *slot = vector_floor(slots, target);

		vector_push(&table->symbols,
			    { .address = address,
			      .name = slot && slot->address == target && slot->name ? slot->name
										    : "stub",
			      .size = step,
			      .binding = STB_GLOBAL,
			      .is_plt_entry = true });
	}
}

/* A debug file has only the headers of the sections of code. */
static bool has_code(const struct elf_file *file)
{
	vector_each(section, &file->sections) {
		if (section->header.sh_flags & SHF_EXECINSTR)
			return section->header.sh_type != SHT_NOBITS;
	}
	return true;
}

void symbol_table_add(struct symbol_table *table, const struct elf_file *file)
{
	CLEANUP(free_pointer_at) got_slots slots = { 0 };

	if (!table->functions.file && has_code(file)) {
		cfi_table_init(&table->cfi, file);
		function_map_init(&table->functions, &table->cfi);
	}
	add_symbols(table, file, SHT_SYMTAB);
	add_symbols(table, file, SHT_DYNSYM);
	symbol_list_slots(file, &slots);
	vector_each(section, &file->sections) {
		if (elf_section_is_plt(section))
			add_plt_section(table, file, section, &slots);
	}
	elf_file_release_pages(file);
}

static bool is_local_label(const struct symbol *symbol)
{
	return !symbol->size && !symbol->has_type && symbol->binding == STB_LOCAL;
}

static bool is_inner_label(const struct symbol *symbol)
{
	return !symbol->size && !symbol->has_type && strchr(symbol->name, '.');
}

static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
	if (!a->name || !b->name)
		return COMPARE(!a->name, !b->name);
	if (!a->size != !b->size)
		return a->size ? -1 : 1;
	if (is_inner_label(a) != is_inner_label(b))
		return is_inner_label(a) ? 1 : -1;
	size_t a_underscores = strspn(a->name, "_");
	size_t b_underscores = strspn(b->name, "_");
	/* One @ marks an old version, kept for compatibility: cfree beside free. */
	bool a_is_old = strchr(a->name, '@') && !strstr(a->name, "@@");
	bool b_is_old = strchr(b->name, '@') && !strstr(b->name, "@@");

	if (a_underscores != b_underscores)
		return COMPARE(a_underscores, b_underscores);
	if ((a->binding == STB_LOCAL) != (b->binding == STB_LOCAL))
		return a->binding == STB_LOCAL ? 1 : -1;
	if (a_is_old != b_is_old)
		return a_is_old ? 1 : -1;
	size_t a_length = strcspn(a->name, "@");
	size_t b_length = strcspn(b->name, "@");

	return a_length != b_length ? COMPARE(a_length, b_length) : strcmp(a->name, b->name);
}

void symbol_table_finish(struct symbol_table *table)
{
	vector_sort(&table->symbols, compare_leading_u64);
}

static void complete_name(struct symbol_table *table, struct symbol *symbol)
{
	if (symbol->name && !*symbol->name) {
		*symbol = (struct symbol){ .address = symbol->address };
	} else if (symbol->is_plt_entry) {
		AUTO_FREE char *name = string_format("%s@plt", symbol->name);

		symbol->name = arena_copy_text(&table->made_names, name, strlen(name));
	}
}

/* How many symbols lie below the address of the one at `index`. */
static size_t count_below(const struct symbol_table *table, size_t index)
{
	uint64_t address = table->symbols.items[index].address;

	return address ? vector_upper_bound(&table->symbols, address - 1) : 0;
}

/* `last` is the last symbol at its address. The best of its aliases takes its place. */
static const struct symbol *choose_alias(struct symbol_table *table, size_t last)
{
	struct symbol *symbols = table->symbols.items;

	if (symbols[last].is_chosen)
		return &symbols[last];
	size_t best = count_below(table, last);

	for (size_t i = best; i <= last; i++) {
		complete_name(table, &symbols[i]);
		if (i != best && compare_aliases(&symbols[i], &symbols[best]) < 0)
			best = i;
	}
	struct symbol chosen = symbols[best];

	symbols[best] = symbols[last];
	symbols[last] = chosen;
	symbols[last].is_chosen = true;
	return &symbols[last];
}

/* The symbol at the next lower address, if that is one of no size. */
static const struct symbol *previous_label(struct symbol_table *table, const struct symbol *symbol)
{
	size_t below = count_below(table, (size_t)(symbol - table->symbols.items));
	const struct symbol *label = below ? choose_alias(table, below - 1) : NULL;

	return label && label->name && !label->size ? label : NULL;
}

static bool is_parent(const struct symbol_table *table, const struct symbol *parent,
		      const char *inner_name)
{
	size_t last = (size_t)(parent - table->symbols.items);

	for (size_t i = count_below(table, last); i <= last; i++) {
		const char *name = table->symbols.items[i].name;

		if (name && text_starts_with(inner_name, name) && inner_name[strlen(name)] == '.')
			return true;
	}
	return text_starts_with(inner_name, NASM_MACRO_LABEL);
}

/* NASM spells the local label `.loop` of `function` as `function.loop`. */
static const struct symbol *parent_of(struct symbol_table *table, const struct symbol *label)
{
	const struct symbol *parent = label;

	for (size_t i = 0; parent && is_inner_label(parent) && i < INNER_LABEL_LIMIT; i++)
		parent = previous_label(table, parent);
	return parent && parent != label && is_parent(table, parent, label->name) ? parent : label;
}

/* Other assemblers leave a plain local label in a function as it is. */
static const struct symbol *function_of_label(struct symbol_table *table,
					      const struct symbol *label, uint64_t function_start)
{
	for (size_t i = 0; i < INNER_LABEL_LIMIT; i++) {
		const struct symbol *previous = previous_label(table, label);

		if (is_inner_label(label) && parent_of(table, label) != label)
			return parent_of(table, label);
		if (!is_local_label(label) || !previous || previous->address < function_start ||
		    !table->functions.file ||
		    !function_map_falls_into(&table->functions, previous->address, label->address))
			break;
		label = previous;
	}
	return label;
}

/* Finds the bounds of a function by its FDE, or else by disassembly. */
static bool find_function(struct symbol_table *table, uint64_t address, uint64_t *start,
			  uint64_t *end)
{
	struct cfi_function described;

	if (!table->functions.file)
		return false;
	if (cfi_table_find(&table->cfi, address, &described)) {
		*start = described.start;
		*end = described.start + described.size;
		return true;
	}
	const struct inferred_function *inferred = function_map_find(&table->functions, address);

	if (inferred) {
		*start = inferred->start;
		*end = inferred->start + inferred->size;
	}
	return inferred;
}

const struct symbol *symbol_table_find(struct symbol_table *table, uint64_t address,
				       uint64_t function_start)
{
	size_t above = vector_upper_bound(&table->symbols, address);
	uint64_t function_end;

	for (size_t end = above, tried = 0; end && tried < NESTED_SYMBOL_LIMIT; tried++) {
		const struct symbol *symbol = choose_alias(table, end - 1);

		if (address - symbol->address < symbol->size)
			return symbol;
		end = count_below(table, end - 1);
	}
	const struct symbol *label = above ? &table->symbols.items[above - 1] : NULL;

	if (!label || !label->name || label->size)
		return NULL;
	if (function_start == address)
		find_function(table, address, &function_start, &function_end);
	return function_start <= label->address ? function_of_label(table, label, function_start)
						: NULL;
}

/* A function of no size ends with the code of its last label, or where another symbol starts. */
static uint64_t end_of_label(struct symbol_table *table, const struct symbol *label)
{
	uint64_t last = label->address;
	uint64_t limit = UINT64_MAX;
	uint64_t start;
	uint64_t end;

	for (size_t i = vector_upper_bound(&table->symbols, last), tried = 0;
	     i < table->symbols.count && limit == UINT64_MAX; i++, tried++) {
		uint64_t next = table->symbols.items[i].address;

		if (tried < INNER_LABEL_LIMIT && symbol_table_find(table, next, next) == label)
			last = next;
		else
			limit = next;
	}
	return find_function(table, last, &start, &end) ? MIN(end, limit) : last;
}

uint64_t symbol_table_function_size(struct symbol_table *table, uint64_t start)
{
	const struct symbol *symbol = symbol_table_find(table, start, start);
	uint64_t found;
	uint64_t end;

	if (symbol)
		end = symbol->size ? symbol->address + symbol->size : end_of_label(table, symbol);
	else if (!find_function(table, start, &found, &end))
		return 0;
	return end > start ? end - start : 0;
}

uint64_t symbol_address(const struct elf_file *file, const char *name)
{
	struct symbol_reader reader = symbols_of_type(file, SHT_SYMTAB);
	const char *candidate;
	GElf_Sym symbol;

	for (size_t i = 0; (candidate = read_symbol(&reader, i, &symbol)); i++) {
		if (!strcmp(candidate, name))
			return symbol.st_value;
	}
	return 0;
}

static bool has_string(const struct elf_file *file, struct span strings, const char *wanted)
{
	size_t size = strlen(wanted) + 1;

	for (size_t offset = 0; offset < strings.size; offset += SCAN_STEP) {
		if (offset)
			elf_file_release_pages(file);
		if (memmem(strings.data + offset, MIN(strings.size - offset, SCAN_STEP + size),
			   wanted, size))
			return true;
	}
	return false;
}

struct symbol symbol_defined(const struct elf_file *file, const char *name)
{
	bool is_static = !elf_file_section(file, ".dynsym") ||
			 elf_file_section(file, ".dynsym")->header.sh_size <= sizeof(GElf_Sym);
	struct span names =
		elf_section_bytes(elf_file_section(file, is_static ? ".strtab" : ".dynstr"));
	struct symbol_reader reader = symbols_of_type(file, is_static ? SHT_SYMTAB : SHT_DYNSYM);
	const char *candidate;
	GElf_Sym symbol;

	if (!has_string(file, names, name))
		return (struct symbol){ 0 };
	for (size_t i = 0; (candidate = read_symbol(&reader, i, &symbol)); i++) {
		if (symbol.st_shndx != SHN_UNDEF && !strcmp(candidate, name))
			return symbol_from_elf(&symbol, candidate);
	}
	return (struct symbol){ 0 };
}

void symbol_list_functions(const struct elf_file *file, symbol_vector *functions)
{
	static const uint32_t tables[] = { SHT_SYMTAB, SHT_DYNSYM };
	const char *name;
	GElf_Sym symbol;

	for (size_t table = 0; table < COUNT_OF(tables); table++) {
		struct symbol_reader reader = symbols_of_type(file, tables[table]);

		for (size_t i = 0; (name = read_symbol(&reader, i, &symbol)); i++) {
			int kind = GELF_ST_TYPE(symbol.st_info);

			if (*name && symbol.st_shndx != SHN_UNDEF && symbol.st_value &&
			    (kind == STT_FUNC || kind == STT_GNU_IFUNC))
				vector_push(functions, symbol_from_elf(&symbol, name));
		}
	}
}

void symbol_list_exports(const struct elf_file *file, symbol_vector *functions)
{
	struct symbol_reader reader = symbols_of_type(file, SHT_DYNSYM);
	const char *name;
	GElf_Sym symbol;

	for (size_t i = 0; (name = read_symbol(&reader, i, &symbol)); i++) {
		if (symbol.st_name && symbol.st_shndx != SHN_UNDEF &&
		    GELF_ST_TYPE(symbol.st_info) != STT_OBJECT)
			vector_push(functions, symbol_from_elf(&symbol, name));
	}
}
