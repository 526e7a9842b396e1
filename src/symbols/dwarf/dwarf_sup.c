/*
 * libdw 0.188 follows a DW_FORM_ref_sup4 into the referring file instead of the supplementary one,
 * and so takes the name of an unrelated DIE. It follows DW_FORM_GNU_ref_alt rightly, which means
 * the same and has the same size in a DIE. So the abbreviations are rewritten to use that form. Its
 * code is a byte longer, which moves the tables, and so each unit's header is patched too.
 *
 * Following such references by hand was rejected: every later call of dwarf_attr_integrate() or
 * dwarf_formref_die() would be a trap.
 */
#include "symbols/dwarf/dwarf_sup.h"

#include <dwarf.h>

#include "base/cursor.h"

/* Offsets in the old .debug_abbrev, one for each byte that was inserted. */
typedef VECTOR(uint64_t) offset_vector;

/* Steps over an attribute specification, and returns whether another follows. */
static bool copy_specification(struct cursor *cursor, const uint8_t *section, struct buffer *out,
			       offset_vector *insertions)
{
	const uint8_t *start = cursor->next;
	uint64_t name = cursor_uleb(cursor);
	const uint8_t *form_start = cursor->next;
	uint64_t form = cursor_uleb(cursor);

	if (form == DW_FORM_implicit_const)
		cursor_sleb(cursor);
	if (form == DW_FORM_ref_sup8 || form == DW_FORM_indirect ||
	    (form == DW_FORM_ref_sup4 && cursor->next != form_start + 1))
		cursor_fail(cursor);
	if (form == DW_FORM_ref_sup4) {
		buffer_append(out, start, (size_t)(form_start - start));
		buffer_append_uleb(out, DW_FORM_GNU_ref_alt);
		vector_push(insertions, (uint64_t)(form_start - section));
	} else {
		buffer_append(out, start, (size_t)(cursor->next - start));
	}
	return (name || form) && !cursor->failed;
}

static bool copy_abbreviations(struct span section, struct buffer *out, offset_vector *insertions)
{
	struct cursor cursor = cursor_at(section, 0);

	while (cursor.left) {
		const uint8_t *start = cursor.next;
		bool has_more = cursor_uleb(&cursor); /* code 0 ends a table */

		if (has_more) {
			cursor_uleb(&cursor); /* the tag */
			cursor_u8(&cursor);   /* whether it has children */
		}
		buffer_append(out, start, (size_t)(cursor.next - start));
		while (has_more)
			has_more = copy_specification(&cursor, section.data, out, insertions);
	}
	return !cursor.failed;
}

/* dwz writes only 32-bit DWARF. The escape code of a 64-bit unit fails as too long a length. */
static bool patch_units(struct buffer *info, const offset_vector *insertions)
{
	struct cursor units = cursor_over(info->data, info->size);

	while (units.left) {
		struct cursor header = cursor_slice(&units, cursor_u32(&units));

		if (cursor_u16(&header) >= 5)
			cursor_u16(&header); /* the unit's type and the size of an address */
		void *field = (void *)header.next;
		uint32_t offset = cursor_u32(&header);

		if (header.failed)
			return false;
		offset += (uint32_t)vector_upper_bound(insertions, offset);
		memcpy(field, &offset, sizeof(offset));
	}
	return !units.failed;
}

bool dwarf_sup_rewrite(struct dwarf_sup_copy *copy, struct dwarf_sections *sections)
{
	CLEANUP(free_pointer_at) offset_vector insertions = { 0 };
	struct span *bytes = sections->bytes;

	if (!copy_abbreviations(bytes[DEBUG_ABBREV], &copy->abbrev, &insertions))
		return false;
	if (!insertions.count || !bytes[DEBUG_INFO].size)
		return true;
	buffer_append(&copy->info, bytes[DEBUG_INFO].data, bytes[DEBUG_INFO].size);
	bytes[DEBUG_INFO] = (struct span){ (const uint8_t *)copy->info.data, copy->info.size };
	bytes[DEBUG_ABBREV] =
		(struct span){ (const uint8_t *)copy->abbrev.data, copy->abbrev.size };
	bytes[DEBUG_TYPES] = (struct span){ 0 }; /* its headers are not patched */
	return patch_units(&copy->info, &insertions);
}

void dwarf_sup_copy_deinit(struct dwarf_sup_copy *copy)
{
	buffer_deinit(&copy->info);
	buffer_deinit(&copy->abbrev);
}
