/*
 * The names are the largest part of a symbol table, and a profile needs few of them. So building
 * the index reads no name: all aliases are kept, and one is chosen when a lookup first meets them.
 */
#include "symbols/symbol_table.h"

#include "base/text.h"

/* How far back to look for a function that encloses smaller symbols. */
#define NESTED_SYMBOL_LIMIT 16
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
		const struct elf_section *section =
			symbol.st_size ? NULL : elf_file_section_at(file, symbol.st_value);

		/* A label from assembly code has no size. It reaches to the next symbol in its
		 * section. */
		if (symbol.st_size || section)
			vector_push(&table->symbols, symbol_from_elf(&symbol, name));
		if (section)
			vector_push(&table->symbols, { .address = section->header.sh_addr +
								  section->header.sh_size });
	}
}

struct slot {
	uint64_t address;
	const char *name;
};

typedef VECTOR(struct slot) slot_vector;

static void list_slots(const struct elf_file *file, slot_vector *slots)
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

			release_scanned(file, (size_t)i, sizeof(relocation));
			if (name && symbol.st_name && GELF_ST_TYPE(symbol.st_info) != STT_OBJECT)
				vector_push(slots, { relocation.r_offset, name });
		}
	}
	vector_sort(slots, compare_leading_u64);
}

static void add_plt_section(struct symbol_table *table, const struct elf_file *file,
			    const struct elf_section *section, const slot_vector *slots)
{
	uint32_t step = section->header.sh_entsize == PLT_ENTRY_SIZE / 2 ? PLT_ENTRY_SIZE / 2
									 : PLT_ENTRY_SIZE;

	for (uint64_t offset = 0; offset < MIN(section->header.sh_size, file->image.size);
	     offset += step) {
		uint64_t address = section->header.sh_addr + offset;
		uint64_t target = code_plt_slot(elf_file_code_at(file, address));
		const struct slot *slot = vector_floor(slots, target);

		vector_push(&table->symbols,
			    { .address = address,
			      .name = slot && slot->address == target ? slot->name : "stub",
			      .size = step,
			      .binding = STB_GLOBAL,
			      .is_plt_entry = true });
	}
}

void symbol_table_add(struct symbol_table *table, const struct elf_file *file)
{
	CLEANUP(free_pointer_at) slot_vector slots = { 0 };

	add_symbols(table, file, SHT_SYMTAB);
	add_symbols(table, file, SHT_DYNSYM);
	list_slots(file, &slots);
	vector_each(section, &file->sections) {
		if (section->header.sh_type == SHT_PROGBITS &&
		    (text_starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt")))
			add_plt_section(table, file, section, &slots);
	}
	elf_file_release_pages(file);
}

static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
	if (!a->name || !b->name)
		return COMPARE(!a->name, !b->name);
	if (!a->size != !b->size)
		return a->size ? -1 : 1;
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
	symbols[last] = symbols[best];
	symbols[last].is_chosen = true;
	return &symbols[last];
}

const struct symbol *symbol_table_find(struct symbol_table *table, uint64_t address,
				       uint64_t function_start)
{
	size_t above = vector_upper_bound(&table->symbols, address);

	for (size_t end = above, tried = 0; end && tried < NESTED_SYMBOL_LIMIT; tried++) {
		const struct symbol *symbol = choose_alias(table, end - 1);

		if (address - symbol->address < symbol->size)
			return symbol;
		end = count_below(table, end - 1);
	}
	const struct symbol *label = above ? &table->symbols.items[above - 1] : NULL;

	/* A label does not name a function that starts after it. */
	if (!label || !label->name || label->size ||
	    (function_start != address && function_start > label->address))
		return NULL;
	return label;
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
