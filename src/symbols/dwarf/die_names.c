/*
 * gcc gives no linkage name to a C++ function that has internal linkage: a static one, a lambda,
 * what is in an anonymous namespace, and each template that is instantiated with those. Its DIE
 * says only "step" or "operator()", so the rest of the name is put together from the DIE's scopes.
 *
 * A DIE has no link to its parent. The parent is found by descending from the unit, once for each
 * DIE.
 */
#include "symbols/dwarf/die_names.h"

#include <dwarf.h>

#include "base/buffer.h"
#include "base/text.h"
#include "symbols/demangle.h"

/* Scopes and chains of references are no longer than this in a sound file. */
#define DEPTH_LIMIT 64
#define LONGEST_PREFIX (16 * KIB)
#define RUST_CLOSURE "{closure#"
#define LANDMARK_SPACING 16
/* Stands for the owner of code that several functions were folded into. */
#define MANY_OWNERS ((void *)1)

typedef VECTOR(Dwarf_Die) die_vector;

/* The scopes around one DIE. */
struct scope {
	const char *prefix; /* "(anonymous namespace)::Parser::" */
	Dwarf_Die parent;
	bool is_closure; /* the parent is a lambda's closure type */
};

void die_names_deinit(struct die_names *names)
{
	map_each(entry, &names->scopes)
		free(entry->value);
	map_each(entry, &names->file_tables) {
		line_table_deinit(entry->value);
		free(entry->value);
	}
	map_each(entry, &names->landmarks) {
		vector_deinit((die_vector *)entry->value);
		free(entry->value);
	}
	map_deinit(&names->landmarks);
	map_deinit(&names->owners);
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

/* The last DIE of a chain of one kind of reference, such as DW_AT_abstract_origin. */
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

/* The DIE that stands in the scope where the source declares the function. */
static Dwarf_Die declaring_entry(Dwarf_Die die)
{
	return follow(follow(die, DW_AT_abstract_origin), DW_AT_specification);
}

void die_names_add_code(struct die_names *names, Dwarf_Die *subprogram, uint64_t start)
{
	if (!start)
		return;
	void *origin = follow(*subprogram, DW_AT_abstract_origin).addr;
	void *owner = map_get(&names->owners, start);

	map_put(&names->owners, start, owner && owner != origin ? MANY_OWNERS : origin);
	if (origin != subprogram->addr)
		map_put(&names->copies, (uintptr_t)origin, (void *)(uintptr_t)start);
}

/*
 * Of the function's out-of-line instance. 0 if there is none, or if its code was folded with
 * another's: the symbol there may be an overload's or another template instance's.
 */
static uint64_t address_of_copy(const struct die_names *names, Dwarf_Die die)
{
	void *origin = follow(die, DW_AT_abstract_origin).addr;
	uint64_t start = (uintptr_t)map_get(&names->copies, (uintptr_t)origin);

	return map_get(&names->owners, start) == origin ? start : 0;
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

/* A unit may have a hundred thousand children, and libdw can only step from one to the next. */
static const die_vector *landmarks_of(struct die_names *names, Dwarf_Die *parent)
{
	die_vector *landmarks = map_get(&names->landmarks, (uintptr_t)parent->addr);
	Dwarf_Die child;
	size_t count = 0;

	if (landmarks)
		return landmarks;
	landmarks = NEW(die_vector);
	map_put(&names->landmarks, (uintptr_t)parent->addr, landmarks);
	for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (++count % LANDMARK_SPACING == 0)
			vector_push(landmarks, child);
	}
	return landmarks;
}

/* DIEs lie in preorder, so the ancestor is the last child that starts no later than `target`. */
static bool find_child_around(struct die_names *names, Dwarf_Die *parent, const Dwarf_Die *target,
			      Dwarf_Die *child)
{
	const die_vector *landmarks = landmarks_of(names, parent);
	Dwarf_Die next;

	if (dwarf_child(parent, child))
		return false;
	for (size_t low = 0, high = landmarks->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if ((char *)landmarks->items[middle].addr <= (char *)target->addr) {
			*child = landmarks->items[middle];
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	while (!dwarf_siblingof(child, &next) && (char *)next.addr <= (char *)target->addr)
		*child = next;
	return true;
}

static bool find_parent(struct die_names *names, Dwarf_Die *die, Dwarf_Die *parent)
{
	Dwarf_Die child;

	if (!dwarf_diecu(die, parent, NULL, NULL))
		return false;
	for (int i = 0; i < DEPTH_LIMIT && find_child_around(names, parent, die, &child); i++) {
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

/* Whether it is a member that gcc gives the closure type of a lambda. */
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
	if (depth > DEPTH_LIMIT || !find_parent(names, &die, &scope->parent)) {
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

/*
 * The length of "operator<<" and the like at the start of `text`, whose signs are no brackets; else
 * 0.
 */
static size_t operator_length(const char *text)
{
	size_t length = strlen("operator");

	if (!text_starts_with(text, "operator"))
		return 0;
	if (TEXT_STARTS_WITH_ANY(text + length, "()", "[]"))
		return length + 2;
	length += strspn(text + length, "<");
	return length + strspn(text + length, ">=!+-*/%&|^~,");
}

/* "f(int) const::Box<long>::get() &" gives "f::Box::get". */
static const char *outline(const char *name, struct buffer *out)
{
	bool is_in_qualifiers = false;
	int depth = 0;

	for (size_t length; *name; name += length) {
		length = MAX(operator_length(name), 1);
		if (strchr("(<[{", *name))
			depth++;
		else if (strchr(")>]}", *name))
			depth--;
		else if (!depth && strchr(" :", *name))
			is_in_qualifiers = *name == ' ';
		if (!depth && !is_in_qualifiers && !strchr(")>]}", *name))
			buffer_append(out, name, length);
	}
	return buffer_text(out);
}

bool cpp_names_agree(const char *a, const char *b)
{
	LOCAL_BUFFER(first);
	LOCAL_BUFFER(second);

	return !strcmp(outline(a, &first), outline(b, &second));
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

/* After link-time optimization or dwz, DW_AT_decl_file may be the number of another unit's file. */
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

/*
 * A number for the unit whose primary source file has this definition, or 0. ThinLTO repeats a unit
 * wherever it inlines from it, so another unit than the code's counts only after gcc's LTO.
 */
static uint32_t owning_unit(Dwarf_Die *die, const char *file)
{
	Dwarf_Die declared = follow(*die, DW_AT_abstract_origin);
	Dwarf_Die unit;
	Dwarf_Die code_unit;
	uint64_t split_id;

	if (!file || !dwarf_diecu(die, &code_unit, NULL, NULL) ||
	    dwarf_cu_info(declared.cu, NULL, NULL, &unit, NULL, &split_id, NULL, NULL))
		return 0;
	const char *primary = dwarf_diename(&unit);
	const char *code_name = dwarf_diename(&code_unit);

	if (!primary || !code_name || strcmp(text_base_name(primary), text_base_name(file)) != 0 ||
	    (declared.cu != die->cu && strcmp(code_name, "<artificial>") != 0))
		return 0;
	return split_id ? (uint32_t)split_id | 1 : (uint32_t)dwarf_dieoffset(&unit);
}

static bool is_cpp(int language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

void die_names_describe(struct die_names *names, Dwarf_Die *die, const struct line_table *lines,
			struct arena *arena, struct symbolized_frame *name)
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
		AUTO_FREE char *whole = string_format("%s%s", scope->prefix, own_name);

		name->scoped_name = arena_copy_text(arena, whole, strlen(whole));
		/* A function with C's linkage has no namespace in its symbol. */
		name->function = name->declaration.is_local ? name->scoped_name : own_name;
		name->copy_address = address_of_copy(names, *die);
		/* Implicitly defined members have no declaration but their class's. */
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
	if (name->declaration.is_local)
		name->declaration.unit = owning_unit(die, name->declaration.file);
}
