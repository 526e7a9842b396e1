/*
 * Two indexes lead from an address to its function: the ranges of all compilation units, built at
 * the start, and the ranges of one unit's functions, built when the unit is first hit. libdw's own
 * lookups need .debug_aranges, which clang leaves out, and search the whole unit for each address.
 */
#include "symbols/dwarf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "base/map.h"
#include "base/text.h"
#include "symbols/dwarf/die_names.h"
#include "symbols/dwarf/die_ranges.h"
#include "symbols/dwarf/dwarf_sup.h"
#include "symbols/dwarf/line_table.h"

/* Scopes nest no deeper than this in a sound file. */
#define NESTING_LIMIT 256
#define UNITS_BETWEEN_RELEASES 16 /* between releases of the file's pages */

struct unit_index {
	die_ranges functions;
	struct line_table lines;
	struct split_unit *split; /* if the unit is a skeleton */
};

struct debug_info {
	struct dwarf_view own;
	struct dwarf_view supplementary;
	struct dwarf_sup_copy rewritten;
	struct split_dwarf split;
	die_ranges units;
	struct map indexes; /* a unit's offset to its unit_index */
	struct map touched; /* the .dwo files that were read since pages were last released */
	struct die_names names;
	char *problem;
};

static struct die_range *find_range(const die_ranges *ranges, uint64_t address)
{
	struct die_range *range = vector_floor(ranges, address);

	return range && address < range->end ? range : NULL;
}

static void set_damage_problem(struct debug_info *info, const struct elf_file *file)
{
	if (!info->problem)
		info->problem = string_format("the DWARF in %s is damaged or of an unknown kind, "
					      "so inlined functions and "
					      "lines are missing; build or install that file again",
					      file->path);
}

static void set_split_unit_problem(struct debug_info *info, const char *reason)
{
	if (!info->problem)
		info->problem = string_format(
			"%s, so inlined functions are missing; put the build's .dwo files back, or "
			"its .dwp beside the binary",
			reason);
}

static bool open_view(struct debug_info *info, struct dwarf_view *view, const struct elf_file *file)
{
	bool has_sup_forms = view == &info->own && elf_file_debug_section(file, ".debug_sup");
	struct dwarf_sections sections;

	if (dwarf_sections_read(&sections, file, "") &&
	    (!has_sup_forms || dwarf_sup_rewrite(&info->rewritten, &sections)) &&
	    dwarf_view_init(view, file, &sections))
		return true;
	set_damage_problem(info, file);
	return false;
}

static void list_units(struct debug_info *info, const struct elf_file *file)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;
	int status;

	for (size_t i = 1;
	     !(status = dwarf_get_units(info->own.dwarf, unit, &unit, NULL, &type, &die, NULL));
	     i++) {
		if (i % UNITS_BETWEEN_RELEASES == 0)
			elf_file_release_pages(file);
		if (type == DW_UT_type || type == DW_UT_partial)
			continue;
		if (!die.addr || dwarf_tag(&die) == DW_TAG_invalid ||
		    !die_ranges_append(&info->units, &die, NULL))
			set_damage_problem(info, file);
	}
	if (status < 0 || !unit)
		set_damage_problem(info, file);
	vector_sort(&info->units, compare_leading_u64);
}

struct debug_info *debug_info_create(const struct elf_file *file,
				     const struct elf_file *supplementary, const char *path,
				     struct debug_search search)
{
	struct debug_info *info = NEW(struct debug_info);

	info->split = (struct split_dwarf){ search, path, file, .sections = &info->own.sections };
	if ((!supplementary && debug_files_needs_supplementary(file)) ||
	    !open_view(info, &info->own, file) ||
	    (supplementary && !open_view(info, &info->supplementary, supplementary)))
		return info;
	if (supplementary)
		dwarf_setalt(info->own.dwarf, info->supplementary.dwarf);
	list_units(info, file);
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
		split_unit_destroy(index->split);
		free(index);
	}
	map_deinit(&info->indexes);
	die_names_deinit(&info->names);
	map_deinit(&info->touched);
	vector_deinit(&info->units);
	split_dwarf_deinit(&info->split);
	dwarf_view_deinit(&info->own);
	dwarf_view_deinit(&info->supplementary);
	dwarf_sup_copy_deinit(&info->rewritten);
	free(info->problem);
	free(info);
}

const char *debug_info_problem(const struct debug_info *info)
{
	return info->problem;
}

bool debug_info_was_built_from(const struct debug_info *info, uint64_t address,
			       const uint8_t md5[MD5_SIZE])
{
	struct die_range *unit = find_range(&info->units, address);

	return unit &&
	       line_program_lists_md5(info->own.sections.bytes[DEBUG_LINE], &unit->die, md5);
}

void debug_info_release_pages(struct debug_info *info)
{
	elf_file_release_pages(info->split.package);
	map_each(entry, &info->touched)
		elf_file_release_pages(entry->value);
	map_deinit(&info->touched);
	info->touched = (struct map){ 0 };
}

/* Functions hide in namespaces, in classes and, as lambdas, in other functions. False at damage. */
static bool index_functions(struct unit_index *index, Dwarf_Die *scope, int depth)
{
	bool is_sound = true;
	Dwarf_Die child;
	int status;

	for (status = dwarf_child(scope, &child); !status;
	     status = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_subprogram)
			is_sound &= die_ranges_append(&index->functions, &child, index->split);
		if (depth < NESTING_LIMIT &&
		    (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
		     tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
		     tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
		     tag == DW_TAG_enumeration_type))
			is_sound &= index_functions(index, &child, depth + 1);
	}
	return is_sound && status > 0;
}

static void build_index(struct debug_info *info, struct unit_index *index, Dwarf_Die *unit)
{
	LOCAL_BUFFER(reason);

	if (is_skeleton(unit))
		index->split = split_unit_create(&info->split, unit, &reason);
	/*
	 * With -fsplit-dwarf-inlining, which is rustc's default, the skeleton has the inlined calls
	 * too.
	 */
	if (reason.size && !index->split && dwarf_haschildren(unit) != 1)
		set_split_unit_problem(info, buffer_text(&reason));
	if (!line_table_init(&index->lines, unit))
		set_damage_problem(info, info->split.file);
	if (!index_functions(index, index->split ? &index->split->die : unit, 0))
		set_damage_problem(info, !index->split	      ? info->split.file
					 : index->split->file ? index->split->file
							      : info->split.package);
	vector_sort(&index->functions, compare_leading_u64);
	vector_each(range, &index->functions)
		die_names_add_code(&info->names, &range->die, range->start);
}

static const struct unit_index *index_of(struct debug_info *info, Dwarf_Die *unit)
{
	struct unit_index *index = map_get(&info->indexes, dwarf_dieoffset(unit));

	if (!index) {
		index = NEW(struct unit_index);
		build_index(info, index, unit);
		map_put(&info->indexes, dwarf_dieoffset(unit), index);
	}
	if (index->split && index->functions.count && !split_unit_is_intact(index->split)) {
		set_split_unit_problem(info, "a new build has overwritten its split DWARF");
		index->functions.count = 0;
	}
	return index;
}

static bool covers(const struct unit_index *index, Dwarf_Die *die, uint64_t address)
{
	CLEANUP(free_pointer_at) die_ranges ranges = { 0 };

	if (!index->split)
		return dwarf_haspc(die, address) == 1;
	die_ranges_append(&ranges, die, index->split);
	vector_each(range, &ranges) {
		if (address >= range->start && address < range->end)
			return true;
	}
	return false;
}

/* Finds the DW_TAG_inlined_subroutine, in `scope` or its lexical blocks, that covers `address`. */
static bool find_inlined_call(const struct unit_index *index, Dwarf_Die *scope, uint64_t address,
			      int depth, Dwarf_Die *call)
{
	Dwarf_Die child;

	for (int ended = dwarf_child(scope, &child); !ended;
	     ended = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_inlined_subroutine && covers(index, &child, address)) {
			*call = child;
			return true;
		}
		if (tag == DW_TAG_lexical_block && depth < NESTING_LIMIT &&
		    find_inlined_call(index, &child, address, depth + 1, call))
			return true;
	}
	return false;
}

/* The DW_AT_call_file and DW_AT_call_line of an inlined call. */
static struct symbolized_frame call_site(const struct line_table *lines, Dwarf_Die *call)
{
	struct symbolized_frame site = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number))
		site.line = (uint32_t)number;
	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number))
		site.file = line_table_file(lines, number);
	return site;
}

void debug_info_find_frames(struct debug_info *info, uint64_t address, struct arena *arena,
			    symbolized_frames *frames)
{
	struct die_range *unit = find_range(&info->units, address);
	Dwarf_Die scopes[NESTING_LIMIT];
	size_t depth = 0;

	if (!unit)
		return;
	const struct unit_index *index = index_of(info, &unit->die);
	struct die_range *function = find_range(&index->functions, address);
	struct symbolized_frame frame = line_table_find(&index->lines, address);

	if (index->split && index->split->file)
		map_put(&info->touched, (uintptr_t)index, index->split->file);
	if (!function) {
		frame.file = unit_whole_path(&unit->die, frame.file, arena);
		vector_push(frames, frame);
		return;
	}
	scopes[depth++] = function->die;
	while (depth < NESTING_LIMIT &&
	       find_inlined_call(index, &scopes[depth - 1], address, 0, &scopes[depth]))
		depth++;
	while (depth--) {
		die_names_describe(&info->names, &scopes[depth], &index->lines, arena, &frame);
		frame.file = unit_whole_path(&unit->die, frame.file, arena);
		frame.declaration.file = unit_whole_path(&unit->die, frame.declaration.file, arena);
		vector_push(frames, frame);
		frame = call_site(&index->lines, &scopes[depth]);
	}
}
