/*
 * gcc gives no linkage name to a C++ function that has internal linkage: a static one, a lambda,
 * what is in an anonymous namespace, and each template that is instantiated with those. Its entry
 * says only "step" or "operator()", so the rest of the name is put together from the entry's
 * scopes.
 *
 * An entry has no link to its parent. That is found by descending from the unit, once for each.
 */
#include "symbols/die_names.h"

#include <dwarf.h>

#include "base/text.h"
#include "symbols/demangle.h"

/* Scopes and chains of references are no longer than this in a sound file. */
#define DEPTH_LIMIT 64
#define LONGEST_PREFIX (16 * KIB)
#define RUST_CLOSURE "{closure#"

/* The scopes around one entry. */
struct scope {
	const char *prefix; /* "(anonymous namespace)::Parser::" */
	Dwarf_Die parent;
	bool is_closure; /* the parent is */
};

void die_names_deinit(struct die_names *names)
{
	map_each(entry, &names->scopes)
		free(entry->value);
	map_each(entry, &names->file_tables) {
		line_table_deinit(entry->value);
		free(entry->value);
	}
	map_deinit(&names->scopes);
	map_deinit(&names->copies);
	map_deinit(&names->file_tables);
	arena_deinit(&names->text);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number)
		       ? 0
		       : (uint32_t)number;
}

/* The last entry of a chain of one kind of reference. */
static Dwarf_Die follow(Dwarf_Die die, unsigned reference)
{
	Dwarf_Attribute attribute;
	Dwarf_Die next;

	for (int i = 0;
	     i < DEPTH_LIMIT && dwarf_formref_die(dwarf_attr(&die, reference, &attribute), &next);
	     i++)
		die = next;
	return die;
}

/* The entry that stands in the scope where the source declares it. */
static Dwarf_Die declaring_entry(Dwarf_Die die)
{
	return follow(follow(die, DW_AT_abstract_origin), DW_AT_specification);
}

void die_names_note_code(struct die_names *names, Dwarf_Die *subprogram, uint64_t start)
{
	if (start && dwarf_hasattr(subprogram, DW_AT_abstract_origin))
		map_put(&names->copies, (uintptr_t)follow(*subprogram, DW_AT_abstract_origin).addr,
			(void *)(uintptr_t)start);
}

/* In C a linkage name is an alias, such as __GI_memcpy; the plain name is the known one. */
static const char *mangled_name(Dwarf_Die *die)
{
	const char *symbol = text_of(die, DW_AT_linkage_name);

	if (!symbol)
		symbol = text_of(die, DW_AT_MIPS_linkage_name);
	return symbol && TEXT_STARTS_WITH_ANY(symbol, "_Z", "_R") ? symbol : NULL;
}

/* Scopes */

/* Entries lie in preorder, so it is the last child that starts no later than `target`. */
static bool find_child_around(Dwarf_Die *parent, const Dwarf_Die *target, Dwarf_Die *child)
{
	Dwarf_Die next;

	if (dwarf_child(parent, child))
		return false;
	while (!dwarf_siblingof(child, &next) && (char *)next.addr <= (char *)target->addr)
		*child = next;
	return true;
}

static bool find_parent(Dwarf_Die *die, Dwarf_Die *parent)
{
	Dwarf_Die child;

	if (!dwarf_diecu(die, parent, NULL, NULL))
		return false;
	for (int i = 0; i < DEPTH_LIMIT && find_child_around(parent, die, &child); i++) {
		if (child.addr == die->addr)
			return true;
		*parent = child;
	}
	return false;
}

static bool is_class(int tag)
{
	return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

/* What gcc gives the closure type of a lambda. */
static bool is_closure_member(Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);

	return name && TEXT_STARTS_WITH_ANY(name, "operator()", "<lambda>", "~<lambda>", "_FUN");
}

/* As the demangler spells it; NULL for a scope that adds nothing to a name. */
static const char *own_name_of_scope(const struct scope *scope)
{
	Dwarf_Die parent = scope->parent;
	const char *name = text_of(&parent, DW_AT_name);
	int tag = dwarf_tag(&parent);

	if (tag == DW_TAG_namespace)
		return name ? name : "(anonymous namespace)";
	if (is_class(tag) && !name)
		return scope->is_closure ? "{lambda}" : "{unnamed type}";
	return is_class(tag) || tag == DW_TAG_subprogram ? name : NULL;
}

static const struct scope *scope_of(struct die_names *names, Dwarf_Die die, int depth)
{
	struct scope *scope = map_get(&names->scopes, (uintptr_t)die.addr);

	if (scope)
		return scope;
	scope = NEW(struct scope);
	scope->prefix = "";
	map_put(&names->scopes, (uintptr_t)die.addr, scope);
	if (depth > DEPTH_LIMIT || !find_parent(&die, &scope->parent)) {
		scope->parent = die;
		return scope;
	}
	scope->is_closure = is_class(dwarf_tag(&scope->parent)) &&
			    !text_of(&scope->parent, DW_AT_name) && is_closure_member(&die);
	const char *outer = scope_of(names, declaring_entry(scope->parent), depth + 1)->prefix;
	const char *own = own_name_of_scope(scope);
	AUTO_FREE char *prefix = own ? string_format("%s%s::", outer, own) : NULL;

	scope->prefix = prefix && strlen(prefix) <= LONGEST_PREFIX
				? arena_copy_text(&names->text, prefix, strlen(prefix))
				: outer;
	return scope;
}

/* Declarations */

static const struct line_table *files_of_unit(struct die_names *names, Dwarf_Die *unit)
{
	struct line_table *table = map_get(&names->file_tables, (uintptr_t)unit->addr);

	if (!table) {
		table = NEW(struct line_table);
		line_table_init(table, unit);
		vector_deinit(&table->rows);
		map_put(&names->file_tables, (uintptr_t)unit->addr, table);
	}
	return table;
}

/* After link-time optimization or dwz, the number may be that of another unit's file. */
static const char *declared_file(struct die_names *names, Dwarf_Die *die, const Dwarf_Die *code,
				 const struct line_table *lines, struct arena *arena)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index))
		return NULL;
	if (attribute.cu == code->cu)
		return line_table_file(lines, index);
	if (!dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
		return NULL;
	return unit_whole_path(&unit, line_table_file(files_of_unit(names, &unit), index), arena);
}

const char *unit_whole_path(Dwarf_Die *unit, const char *path, struct arena *arena)
{
	const char *folder = path && *path != '/' ? text_of(unit, DW_AT_comp_dir) : NULL;

	if (!folder || *folder != '/')
		return path;
	AUTO_FREE char *whole = string_format("%s/%s", folder, path);

	return arena_copy_text(arena, whole, strlen(whole));
}

static int language_of(Dwarf_Die *die)
{
	Dwarf_Die unit;

	return dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : 0;
}

static bool is_cpp(int language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

void die_names_describe(struct die_names *names, Dwarf_Die *die, const struct line_table *lines,
			struct arena *arena, struct source_name *name)
{
	const char *symbol = mangled_name(die);
	const char *own_name = text_of(die, DW_AT_name);
	int language = language_of(die);
	Dwarf_Die declared = *die;

	name->function = symbol ? demangle(arena, symbol) : own_name;
	name->declaration = (struct source_declaration){ .is_local = language != DW_LANG_Rust &&
								     !dwarf_hasattr_integrate(
									     die, DW_AT_external) };
	if (!symbol && own_name && is_cpp(language)) {
		const struct scope *scope = scope_of(names, declaring_entry(*die), 0);
		/* A function with C's linkage has no namespace in its symbol. */
		AUTO_FREE char *whole = string_format(
			"%s%s", name->declaration.is_local ? scope->prefix : "", own_name);

		name->function = arena_copy_text(arena, whole, strlen(whole));
		name->own_name = own_name;
		name->copy_address = (uintptr_t)map_get(
			&names->copies, (uintptr_t)follow(*die, DW_AT_abstract_origin).addr);
		/* The members that the compiler writes have no place but their class's. */
		if (scope->is_closure || !number_of(die, DW_AT_decl_line))
			declared = scope->parent;
		if (scope->is_closure)
			name->declaration.ordinal = number_of(&declared, DW_AT_decl_column);
	}
	if (own_name && text_starts_with(own_name, RUST_CLOSURE))
		name->declaration.ordinal =
			(uint32_t)strtoul(own_name + strlen(RUST_CLOSURE), NULL, 10) + 1;
	name->declaration.line = number_of(&declared, DW_AT_decl_line);
	name->declaration.file = declared_file(names, &declared, die, lines, arena);
}
