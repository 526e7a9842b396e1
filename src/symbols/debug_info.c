/*
 * Two indexes lead from an address to its function: the ranges of all compilation units, built at
 * the start, and the ranges of one unit's functions, built when the unit is first hit. libdw's own
 * lookups need .debug_aranges, which clang leaves out, and walk the whole unit for each address.
 */
#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "base/map.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/line_table.h"

/* Scopes nest no deeper than this in a sound file. */
#define NESTING_LIMIT 256
#define UNITS_BETWEEN_RELEASES 16 /* of the file's pages, while units are listed */

struct range {
	uint64_t start;
	uint64_t end;
	Dwarf_Die die;
};

typedef VECTOR(struct range) range_vector;

struct unit_index {
	range_vector functions;
	struct line_table lines;
};

struct debug_info {
	Dwarf *dwarf;
	Dwarf *shared;
	range_vector units;
	struct map indexes; /* a unit's offset to its unit_index */
};

static void add_ranges(range_vector *ranges, Dwarf_Die *die)
{
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
		/* The linker leaves the ranges of discarded code at address 0. */
		if (start && start < end)
			vector_push(ranges, { start, end, *die });
	}
}

static struct range *find_range(const range_vector *ranges, uint64_t address)
{
	struct range *range = vector_floor(ranges, address);

	return range && address < range->end ? range : NULL;
}

/* libdw knows the link under several names, and left to itself would open whatever path it holds.
 */
static bool links_to_shared(const struct elf_file *file)
{
	vector_each(section, &file->sections) {
		if (strstr(section->name, "gnu_debugaltlink"))
			return true;
	}
	return false;
}

/* libdw decompresses every section that it knows, but passes over those that have no contents. */
static void hide_unused_sections(const struct elf_file *file)
{
	vector_each(section, &file->sections) {
		GElf_Shdr header;

		if (!TEXT_IS_ANY(section->name, ".debug_loc", ".debug_loclists", ".debug_macinfo",
				 ".debug_macro", ".debug_pubnames") ||
		    !gelf_getshdr(section->handle, &header))
			continue;
		header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section->handle, &header);
	}
}

static Dwarf *open_dwarf(const struct elf_file *file)
{
	hide_unused_sections(file);
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);

	elf_file_release_pages(file);
	return dwarf;
}

struct debug_info *debug_info_create(const struct elf_file *file, const struct elf_file *shared)
{
	struct debug_info *info = NEW(struct debug_info);
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;

	info->dwarf = open_dwarf(file);
	info->shared = shared ? open_dwarf(shared) : NULL;
	if (!info->dwarf || (info->shared ? links_to_shared(shared) : links_to_shared(file))) {
		debug_info_destroy(info);
		return NULL;
	}
	if (info->shared)
		dwarf_setalt(info->dwarf, info->shared);
	for (size_t i = 1; !dwarf_get_units(info->dwarf, unit, &unit, NULL, &type, &die, NULL);
	     i++) {
		if (i % UNITS_BETWEEN_RELEASES == 0)
			elf_file_release_pages(file);
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			add_ranges(&info->units, &die);
	}
	vector_sort(&info->units, compare_leading_u64);
	return info;
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	map_each(entry, &info->indexes) {
		struct unit_index *index = entry->value;

		vector_deinit(&index->functions);
		line_table_deinit(&index->lines);
		free(index);
	}
	map_deinit(&info->indexes);
	vector_deinit(&info->units);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	free(info);
}

#define each_child(child, parent)                                                                  \
	for (int ended_ = dwarf_child(parent, child); !ended_;                                     \
	     ended_ = dwarf_siblingof(child, child))

/* Functions hide in namespaces, in classes and, as lambdas, in other functions. */
static void index_functions(range_vector *functions, Dwarf_Die *scope, int depth)
{
	Dwarf_Die child;

	each_child(&child, scope) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_subprogram)
			add_ranges(functions, &child);
		if (depth < NESTING_LIMIT &&
		    (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
		     tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
		     tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
		     tag == DW_TAG_enumeration_type))
			index_functions(functions, &child, depth + 1);
	}
}

static const struct unit_index *index_of(struct debug_info *info, Dwarf_Die *unit)
{
	struct unit_index *index = map_get(&info->indexes, dwarf_dieoffset(unit));

	if (!index) {
		index = NEW(struct unit_index);
		index_functions(&index->functions, unit, 0);
		vector_sort(&index->functions, compare_leading_u64);
		line_table_init(&index->lines, unit);
		map_put(&info->indexes, dwarf_dieoffset(unit), index);
	}
	return index;
}

/* Finds the inlined call, directly in `scope` or in its blocks, that covers `address`. */
static bool find_inlined_call(Dwarf_Die *scope, uint64_t address, int depth, Dwarf_Die *call)
{
	Dwarf_Die child;

	each_child(&child, scope) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) == 1) {
			*call = child;
			return true;
		}
		if (tag == DW_TAG_lexical_block && depth < NESTING_LIMIT &&
		    find_inlined_call(&child, address, depth + 1, call))
			return true;
	}
	return false;
}

static const char *inherited_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_name(Dwarf_Die *die, struct arena *arena)
{
	const char *symbol = inherited_text(die, DW_AT_linkage_name);

	if (!symbol)
		symbol = inherited_text(die, DW_AT_MIPS_linkage_name);
	/* In C a linkage name is an alias, such as __GI_memcpy; the plain name is the known one. */
	if (symbol && symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R'))
		return demangle(arena, symbol);
	return inherited_text(die, DW_AT_name);
}

/* Where the inlined `call` was written. */
static struct source_name call_site(const struct line_table *lines, Dwarf_Die *call)
{
	struct source_name site = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number))
		site.line = (uint32_t)number;
	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number))
		site.file = line_table_file(lines, number);
	return site;
}

static const char *whole_path(Dwarf_Die *unit, const char *path, struct arena *arena)
{
	const char *folder = path && *path != '/' ? inherited_text(unit, DW_AT_comp_dir) : NULL;

	if (!folder || *folder != '/')
		return path;
	AUTO_FREE char *whole = string_format("%s/%s", folder, path);

	return arena_copy_text(arena, whole, strlen(whole));
}

void debug_info_names(struct debug_info *info, uint64_t address, struct arena *arena,
		      source_names *names)
{
	struct range *unit = find_range(&info->units, address);
	Dwarf_Die scopes[NESTING_LIMIT];
	size_t depth = 0;

	if (!unit)
		return;
	const struct unit_index *index = index_of(info, &unit->die);
	struct range *function = find_range(&index->functions, address);
	struct source_name name = line_table_find(&index->lines, address);

	if (!function) {
		vector_push(names, name);
		return;
	}
	scopes[depth++] = function->die;
	while (depth < NESTING_LIMIT &&
	       find_inlined_call(&scopes[depth - 1], address, 0, &scopes[depth]))
		depth++;
	while (depth--) {
		name.file = whole_path(&unit->die, name.file, arena);
		name.function = function_name(&scopes[depth], arena);
		vector_push(names, name);
		name = call_site(&index->lines, &scopes[depth]);
	}
}
