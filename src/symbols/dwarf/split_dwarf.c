/*
 * With -gsplit-dwarf a binary keeps a skeleton of each unit, with its lines and addresses. The DIEs
 * go to a .dwo file, and dwp may gather those in a package. A unit is believed only if it has the
 * skeleton's 64-bit DWO id.
 *
 * libdw could find a .dwo file itself, but it would open whatever the path names, outside the
 * process's root, and in 0.188 it knows no packages.
 */
#include "symbols/dwarf/split_dwarf.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/text.h"

#define GNU_INDEX_VERSION 2

/* What is needed to look for a split unit in one .dwo or .dwp file. */
struct attempt {
	struct split_unit *unit;
	struct span addresses;
	struct span ranges;
};

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static uint64_t dwo_id(Dwarf_Die *unit)
{
	Dwarf_Half version = 0;
	uint8_t type = 0;
	uint64_t id = 0;

	dwarf_cu_info(unit->cu, &version, &type, NULL, NULL, NULL, NULL, NULL);
	if (version < 5)
		return number_of(unit, DW_AT_GNU_dwo_id);
	/*
	 * DWARF 5's DWO id ends the unit header. libdw's copy would not show that the file has
	 * changed.
	 */
	if (type == DW_UT_skeleton || type == DW_UT_split_compile)
		memcpy(&id, (const char *)unit->addr - sizeof(id), sizeof(id));
	return id;
}

static const char *dwo_name(Dwarf_Die *skeleton)
{
	const char *name = text_of(skeleton, DW_AT_dwo_name);

	return name ? name : text_of(skeleton, DW_AT_GNU_dwo_name);
}

bool is_skeleton(Dwarf_Die *unit)
{
	return dwo_name(unit);
}

static struct span part_of(struct span section, uint64_t offset, uint64_t size)
{
	struct cursor rest = cursor_at(section, offset);

	return (struct span){ rest.next, MIN(rest.left, size) };
}

/* Opens the unit's view on `sections`, and keeps it if the wanted unit is there. */
static bool open_unit(const struct attempt *attempt, const struct elf_file *file,
		      struct dwarf_sections sections)
{
	struct split_unit *unit = attempt->unit;
	Dwarf_CU *next = NULL;

	sections.bytes[DEBUG_ADDR] = attempt->addresses;
	sections.bytes[DEBUG_RANGES] = attempt->ranges;
	/* The files that its DIEs name are those of the skeleton's line table. */
	sections.bytes[DEBUG_LINE] = (struct span){ 0 };
	if (dwarf_view_init(&unit->view, file, &sections)) {
		while (!dwarf_get_units(unit->view.dwarf, next, &next, NULL, NULL, &unit->die,
					NULL)) {
			if (dwarf_tag(&unit->die) == DW_TAG_compile_unit &&
			    split_unit_is_intact(unit))
				return true;
		}
	}
	dwarf_view_deinit(&unit->view);
	return false;
}

/* For debug_files_open(). gcc gives each type unit a .debug_info.dwo of its own. */
static bool open_in_object(const struct elf_file *file, const void *attempt)
{
	struct dwarf_sections sections;

	if (!dwarf_sections_read(&sections, file, ".dwo"))
		return false;
	vector_each(section, &file->sections) {
		if (!TEXT_IS_ANY(section->name, ".debug_info.dwo", ".zdebug_info.dwo"))
			continue;
		sections.bytes[DEBUG_INFO] = elf_section_bytes(section);
		if (open_unit(attempt, file, sections))
			return true;
	}
	return false;
}

/* The row of `id` in a package's hash table, counted from 1; or 0. DWARF 5, 7.3.5.3. */
static uint32_t find_row(struct span table, uint64_t slots, uint64_t id)
{
	uint64_t slot = id;

	for (uint64_t tries = 0; tries < slots; tries++, slot += id >> 32 | 1) {
		slot &= slots - 1;
		struct cursor key = cursor_at(table, slot * sizeof(uint64_t));
		struct cursor value =
			cursor_at(table, slots * sizeof(uint64_t) + slot * sizeof(uint32_t));
		uint32_t row = cursor_u32(&value);

		if (!row || cursor_u64(&key) == id)
			return row;
	}
	return 0;
}

static struct span *section_of_column(struct dwarf_sections *sections, uint32_t version,
				      uint32_t column)
{
	enum {
		INFO = 1,
		ABBREV = 3,
		STR_OFFSETS = 6,
		RNGLISTS = 8
	}; /* DW_SECT_ */

	if (column == INFO)
		return &sections->bytes[DEBUG_INFO];
	if (column == ABBREV)
		return &sections->bytes[DEBUG_ABBREV];
	if (column == STR_OFFSETS)
		return &sections->bytes[DEBUG_STR_OFFSETS];
	return column == RNGLISTS && version != GNU_INDEX_VERSION ? &sections->bytes[DEBUG_RNGLISTS]
								  : NULL;
}

/* Narrows a package's sections to what one unit has contributed. */
static bool select_contribution(struct span index, uint64_t id, struct dwarf_sections *sections)
{
	struct cursor cursor = cursor_at(index, 0);
	uint32_t version = cursor_u32(&cursor);
	uint64_t row_size = (uint64_t)cursor_u32(&cursor) * sizeof(uint32_t);
	uint64_t rows = cursor_u32(&cursor);
	uint64_t slots = cursor_u32(&cursor);
	struct cursor table = cursor_slice(&cursor, slots * (sizeof(uint64_t) + sizeof(uint32_t)));
	struct cursor columns = cursor_slice(&cursor, row_size);
	uint64_t row = find_row((struct span){ table.next, table.left }, slots, id);
	struct span rest = { cursor.next, cursor.left };

	if (cursor.failed || (version != GNU_INDEX_VERSION && version != 5) || !row || row > rows)
		return false;
	struct cursor offsets = cursor_at(rest, (row - 1) * row_size);
	struct cursor sizes = cursor_at(rest, (rows + row - 1) * row_size);

	while (columns.left) {
		struct span *section = section_of_column(sections, version, cursor_u32(&columns));
		uint32_t offset = cursor_u32(&offsets);
		uint32_t size = cursor_u32(&sizes);

		if (section)
			*section = part_of(*section, offset, size);
	}
	sections->bytes[DEBUG_TYPES] = (struct span){ 0 }; /* they have their own abbreviations */
	return !offsets.failed && !sizes.failed;
}

static struct span unit_index_of(const struct elf_file *package)
{
	return elf_section_bytes(elf_file_debug_section(package, ".debug_cu_index"));
}

static bool open_in_package(const struct attempt *attempt, const struct elf_file *package)
{
	struct dwarf_sections sections;

	return dwarf_sections_read(&sections, package, ".dwo") &&
	       select_contribution(unit_index_of(package), attempt->unit->id, &sections) &&
	       open_unit(attempt, package, sections);
}

/* A package has no id of its own. Each of its units is verified when it is opened. */
static bool is_package(const struct elf_file *file, const void *unused)
{
	(void)unused;
	return unit_index_of(file).size;
}

static void find_package(struct split_dwarf *split, struct debug_search search)
{
	const char *own = split->file->path;
	AUTO_FREE char *stem = string_format(
		"%.*s", (int)(strlen(own) - (text_ends_with(own, ".debug") ? strlen(".debug") : 0)),
		own);
	AUTO_FREE char *installed = string_format(DEBUG_FOLDER "%s", split->path);
	const char *const stems[] = { split->path, own, stem, installed };

	split->has_sought_package = true;
	for (size_t i = 0; !split->package && i < COUNT_OF(stems); i++) {
		AUTO_FREE char *path = string_format("%s.dwp", stems[i]);

		if (*path == '/')
			split->package = debug_files_open(search, path, is_package, NULL);
	}
}

/* The .dwo file: where it was built, or else beside the binary, with which it may have moved. */
static bool find_object(const struct split_dwarf *split, struct debug_search search,
			const char *built, const char *name, const struct attempt *attempt)
{
	const char *const paths[] = { built, name, text_base_name(name) };
	struct split_unit *unit = attempt->unit;

	for (size_t i = 0; !unit->file && i < COUNT_OF(paths); i++)
		unit->file = debug_files_open_near(search, split->file, split->path, paths[i],
						   open_in_object, attempt);
	return unit->file;
}

static struct attempt prepare(const struct split_dwarf *split, Dwarf_Die *skeleton)
{
	const struct span *bytes = split->sections->bytes;
	struct split_unit *unit = NEW(struct split_unit);
	uint64_t addresses =
		number_of(skeleton, DW_AT_addr_base) | number_of(skeleton, DW_AT_GNU_addr_base);

	unit->id = dwo_id(skeleton);
	dwarf_lowpc(skeleton, &unit->base_address);
	return (struct attempt){ unit, part_of(bytes[DEBUG_ADDR], addresses, SIZE_MAX),
				 part_of(bytes[DEBUG_RANGES],
					 number_of(skeleton, DW_AT_GNU_ranges_base), SIZE_MAX) };
}

struct split_unit *split_unit_create(struct split_dwarf *split, Dwarf_Die *skeleton,
				     struct buffer *reason)
{
	const char *name = dwo_name(skeleton);
	const char *folder = text_of(skeleton, DW_AT_comp_dir);
	AUTO_FREE char *built =
		folder && *name != '/' ? string_format("%s/%s", folder, name) : string_copy(name);
	struct attempt attempt = prepare(split, skeleton);
	struct debug_search search = split->search;

	search.refusal = reason;
	if (!split->has_sought_package)
		find_package(split, search);
	if ((split->package && open_in_package(&attempt, split->package)) ||
	    find_object(split, search, built, name, &attempt))
		return attempt.unit;
	if (!reason->size && split->package)
		buffer_format(reason, "%s is of another build or damaged", split->package->path);
	else if (!reason->size)
		buffer_format(reason, "%s is missing, and there is no %s.dwp", built,
			      text_base_name(split->path));
	split_unit_destroy(attempt.unit);
	return NULL;
}

void split_unit_destroy(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_view_deinit(&unit->view);
	elf_file_destroy(unit->file);
	free(unit);
}

bool split_unit_is_intact(struct split_unit *unit)
{
	return unit->id && dwo_id(&unit->die) == unit->id;
}

void split_dwarf_deinit(struct split_dwarf *split)
{
	elf_file_destroy(split->package);
}
