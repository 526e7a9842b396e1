/*
 * The local symbols of a .symtab come unit by unit, each unit behind an STT_FILE symbol with the
 * base name of its source. So the local symbols of one name fall into runs, one for each function:
 * `scan`, `scan.cold` and `scan.part.0` of one unit, then those of the next. Where the file symbols
 * were stripped, a run ends as a name repeats.
 *
 * The parts and copies of a global function are local too. Their run lacks the original.
 *
 * After link-time optimization the units have no names, and a function's parts may be in several.
 * Statics of one name are then numbered, as `scan.lto_priv.1`.
 */
#include "symbols/elf/symbol_units.h"

#include <ctype.h>

#include "base/map.h"
#include "base/text.h"

#define SYMBOLS_BETWEEN_RELEASES 16384
/* Of one function. A longer run is searched only this far back for a repeated name. */
#define COPY_LIMIT 64
#define LTO_SUFFIX ".lto_priv."
/* Above the ordinals of runs. */
#define FIRST_LTO_ORDINAL 0x10000

struct unit_symbol {
	uint64_t order; /* the hash of its name up to any suffix, and below that its index */
	uint64_t address;
	const char *name;
	uint32_t unit; /* 0 if no file symbol says */
	bool is_global;
};

struct symbol_units {
	VECTOR(struct unit_symbol) symbols;
	text_vector files;	 /* by unit */
	struct map declarations; /* by address */
};

/* The symbols of one function, or those of one name. */
struct run {
	const struct unit_symbol *first;
	const struct unit_symbol *end;
};

static size_t stem_length(const char *name)
{
	return strcspn(name, ".@");
}

static int compare_stems(const char *a, const char *b)
{
	size_t length = stem_length(a);

	return length == stem_length(b) ? memcmp(a, b, length) : COMPARE(length, stem_length(b));
}

/* Keeps the symbols of one name together, even if another name has the same hash. */
static int compare_symbols(const void *left, const void *right)
{
	const struct unit_symbol *a = left;
	const struct unit_symbol *b = right;
	int by_stem = a->order >> 32 == b->order >> 32 ? compare_stems(a->name, b->name) : 0;

	return by_stem ? by_stem : COMPARE(a->order, b->order);
}

static uint64_t order_of(const char *name, uint32_t index)
{
	return hash_bytes(name, stem_length(name)) << 32 | index;
}

static void add_symbol(struct symbol_units *units, const GElf_Sym *symbol, const char *name,
		       uint32_t index)
{
	/* The linker makes hidden symbols local. */
	bool is_global = GELF_ST_BIND(symbol->st_info) != STB_LOCAL ||
			 GELF_ST_VISIBILITY(symbol->st_other) != STV_DEFAULT;

	if (GELF_ST_TYPE(symbol->st_info) == STT_FILE)
		vector_push(&units->files, TEXT_IS_ANY(name, "", "<artificial>") ? NULL : name);
	else if (GELF_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF)
		vector_push(&units->symbols, { order_of(name, index), symbol->st_value, name,
					       (uint32_t)units->files.count - 1, is_global });
}

struct symbol_units *symbol_units_create(const struct elf_file *file)
{
	struct symbol_units *units = NEW(struct symbol_units);
	const struct elf_section *section = elf_file_section_of_type(file, SHT_SYMTAB);
	Elf_Data *data = section ? elf_getdata(section->handle, NULL) : NULL;
	GElf_Sym symbol;

	vector_push(&units->files, NULL);
	for (int i = 0; data && i < INT32_MAX && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, section->header.sh_link, symbol.st_name);

		add_symbol(units, &symbol, name ? name : "", (uint32_t)i);
		if ((i + 1) % SYMBOLS_BETWEEN_RELEASES == 0)
			elf_file_release_pages(file);
	}
	vector_sort(&units->symbols, compare_symbols);
	return units;
}

void symbol_units_destroy(struct symbol_units *units)
{
	if (!units)
		return;
	map_each(entry, &units->declarations)
		free(entry->value);
	map_deinit(&units->declarations);
	vector_deinit(&units->symbols);
	vector_deinit(&units->files);
	free(units);
}

/* Without the suffixes of a part or a copy. `.lto_priv.1` and `.llvm.42` mark other functions. */
static size_t original_length(const char *name)
{
	const char *dot = name;

	while ((dot = strchr(dot, '.')) && !TEXT_STARTS_WITH_ANY(dot, ".cold", ".part.", ".isra.",
								 ".constprop.", ".localalias"))
		dot++;
	return dot ? (size_t)(dot - name) : strlen(name);
}

static bool have_one_original(const char *a, const char *b)
{
	size_t length = original_length(a);

	return length == original_length(b) && !strncmp(a, b, length);
}

/* The run that starts at `first`, among the symbols of one name. */
static struct run run_from(const struct unit_symbol *first, const struct unit_symbol *limit)
{
	struct run run = { first, first + 1 };

	for (; run.end < limit && !first->is_global; run.end++) {
		if (run.end->is_global || run.end->unit != first->unit ||
		    !have_one_original(first->name, run.end->name))
			break;
		for (const struct unit_symbol *seen = run.end - MIN(run.end - first, COPY_LIMIT);
		     seen < run.end; seen++) {
			if (!strcmp(seen->name, run.end->name))
				return run;
		}
	}
	return run;
}

/* By the Itanium ABI's mangling: "_ZL4scanv", "_ZN5indexL4scanEv", or an anonymous namespace. */
static bool has_internal_linkage(const char *mangled)
{
	const char *next = mangled + strlen("_Z");
	char *digits_end;

	if (strstr(mangled, "_GLOBAL__N"))
		return true;
	next += *next == 'Z';
	if (*next != 'N')
		return *next == 'L';
	for (next++; isdigit((unsigned char)*next);) {
		size_t length = strtoul(next, &digits_end, 10);

		next = digits_end + strnlen(digits_end, length);
	}
	return *next == 'L';
}

/* A unit's code lies together, so another unit's between two functions shows that they are apart.
 */
static bool lie_together(const struct symbol_units *units, const struct unit_symbol *local,
			 const struct unit_symbol *global)
{
	uint64_t low = MIN(local->address, global->address);
	uint64_t high = MAX(local->address, global->address);

	vector_each(other, &units->symbols) {
		if (other->address > low && other->address < high && !other->is_global &&
		    other->unit != local->unit && units->files.items[other->unit])
			return false;
	}
	return true;
}

/* GNU ld puts what a version script has made local behind a file symbol with no name. */
static bool is_global(const struct symbol_units *units, const struct unit_symbol *symbol,
		      struct run namesakes)
{
	if (symbol->is_global)
		return true;
	if (!symbol->unit || units->files.items[symbol->unit] || strchr(symbol->name, '.'))
		return false;
	for (const struct unit_symbol *other = namesakes.first; other < namesakes.end; other++) {
		if (other->is_global)
			return false;
	}
	return true;
}

static bool is_of_global(const struct symbol_units *units, struct run run, struct run namesakes)
{
	bool has_cold_part = false;

	for (const struct unit_symbol *symbol = run.first; symbol < run.end; symbol++) {
		const char *suffix = symbol->name + original_length(symbol->name);

		if (!*suffix || symbol->is_global)
			return is_global(units, symbol, namesakes);
		has_cold_part |= text_starts_with(suffix, ".cold");
	}
	/* Each unit that uses an inline function may have a copy of it. */
	if (text_starts_with(run.first->name, "_Z"))
		return !has_internal_linkage(run.first->name);
	for (const struct unit_symbol *other = namesakes.first; other < namesakes.end; other++) {
		if (is_global(units, other, namesakes) &&
		    (has_cold_part || lie_together(units, run.first, other)))
			return true;
	}
	return false;
}

static bool is_original(const struct unit_symbol *symbol)
{
	return !symbol->name[original_length(symbol->name)];
}

/* In a unit with no name, copies show a function of their own only by repeating another's names. */
static bool stands_alone(struct run run, struct run namesakes)
{
	for (const struct unit_symbol *symbol = run.first; symbol < run.end; symbol++) {
		if (is_original(symbol))
			return true;
	}
	for (const struct unit_symbol *other = namesakes.first; other < namesakes.end; other++) {
		if (other != run.first && !strcmp(other->name, run.first->name))
			return true;
	}
	return false;
}

static bool is_in_file(const struct symbol_units *units, struct run run, const char *file)
{
	const char *own = units->files.items[run.first->unit];

	return own && file ? !strcmp(own, file) : own == file;
}

static struct run namesakes_of(const struct symbol_units *units, const char *name)
{
	uint64_t order = order_of(name, 0);
	const struct unit_symbol *all = units->symbols.items;
	struct run run = { all + vector_upper_bound(&units->symbols, order),
			   all + vector_upper_bound(&units->symbols, order | UINT32_MAX) };

	while (run.first < run.end && compare_stems(run.first->name, name))
		run.first++;
	while (run.first < run.end && compare_stems(run.end[-1].name, name))
		run.end--;
	return run;
}

/* An ordinal holds for one build only, so a function that needs none gets none. */
static bool needs_ordinal(const struct symbol_units *units, struct run own, struct run namesakes)
{
	const char *file = units->files.items[own.first->unit];

	for (struct run run = { .end = namesakes.first }; run.end < namesakes.end;) {
		run = run_from(run.end, namesakes.end);
		if (run.first != own.first && !run.first->is_global &&
		    is_in_file(units, run, file) && (file || stands_alone(run, namesakes)))
			return true;
	}
	return false;
}

/* gcc also numbers a lone static, if several partitions use it. */
static uint32_t lto_ordinal(const struct symbol_units *units, const char *name, const char *suffix)
{
	struct run namesakes = namesakes_of(units, name);

	for (const struct unit_symbol *other = namesakes.first; other < namesakes.end; other++) {
		if (!have_one_original(name, other->name))
			return FIRST_LTO_ORDINAL +
			       (uint32_t)strtoul(suffix + strlen(LTO_SUFFIX), NULL, 10);
	}
	return 0;
}

static struct source_declaration declare(const struct symbol_units *units,
					 const struct symbol *wanted)
{
	struct run namesakes = namesakes_of(units, wanted->name);
	const struct unit_symbol *found = namesakes.first;

	while (found < namesakes.end && found->address != wanted->address)
		found++;
	if (found == namesakes.end)
		return (struct source_declaration){ 0 };
	struct source_declaration declaration = { units->files.items[found->unit],
						  .is_local = true };
	struct run run = { .end = namesakes.first };

	do {
		run = run_from(run.end, namesakes.end);
		declaration.ordinal += is_in_file(units, run, declaration.file);
	} while (run.end <= found);
	if (!needs_ordinal(units, run, namesakes))
		declaration.ordinal = 0;
	if (!declaration.file && !stands_alone(run, namesakes))
		return (struct source_declaration){ 0 };
	return is_of_global(units, run, namesakes) ? (struct source_declaration){ 0 } : declaration;
}

/* Rust's older mangling ends in "17h", a hash and "E". Its units are no source files. */
static const char *rust_hash(const char *name)
{
	const size_t ending = strlen("17h0123456789abcdefE");
	const char *suffix = strstr(name, ".llvm.");
	size_t length = suffix ? (size_t)(suffix - name) : strlen(name);

	return text_starts_with(name, "_ZN") && length > ending && name[length - 1] == 'E' &&
			       text_starts_with(name + length - ending, "17h")
		       ? name + length - ending
		       : NULL;
}

bool symbol_may_have_namesakes(const struct symbol *symbol)
{
	return symbol->binding == STB_LOCAL || strstr(symbol->name, LTO_SUFFIX) ||
	       rust_hash(symbol->name);
}

struct source_declaration symbol_units_declare(struct symbol_units *units,
					       const struct symbol *symbol)
{
	const char *hash = rust_hash(symbol->name);
	const char *suffix = symbol->name + strcspn(symbol->name, ".");

	/* The hash tells closures apart, and otherwise only the instances of a generic function. */
	if (hash && strstr(symbol->name, "closure$u7d$$u7d$17h"))
		return (struct source_declaration){
			.ordinal = (uint32_t)hash_bytes(hash, strcspn(hash, ".")) | 1
		};
	if (hash || text_starts_with(symbol->name, "_R") || !units->symbols.count)
		return (struct source_declaration){ 0 };
	if (text_starts_with(suffix, LTO_SUFFIX))
		return (struct source_declaration){
			.ordinal = lto_ordinal(units, symbol->name, suffix), .is_local = true
		};
	struct source_declaration *known = map_get(&units->declarations, symbol->address);

	if (!known) {
		known = NEW(struct source_declaration);
		*known = declare(units, symbol);
		map_put(&units->declarations, symbol->address, known);
	}
	return *known;
}
