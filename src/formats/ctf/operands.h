/*
 * An event's operands: all that a `trace view --filter` expression can name in a CTF event. The
 * HTML page evaluates its filter against them (page/filter_operands.js).
 *
 * The model's fields are not enough for that. They are made to be shown: an enumeration is its
 * labels, an address its symbol and an array its JSON, and contexts such as vtid are gone.
 *
 * The operand list is a printable string that many events of a class share. It refers to a field of
 * the model wherever that is exact, and holds each other value until the value first changes. From
 * then on the list refers to the event's own operand values. So there are few lists, even where a
 * context is a counter, and most events are only checked against their class's last list.
 *
 *   list:  (" " ["$"] PATH "=" value)...   "$" marks a context. The first entry for a name counts
 *   value: "@" HEX                         the model's field with this index
 *          "i" HEX, "f" HEX                the 64 bits of an integer, or of a double
 *          "s" TEXT                        with "%" and two digits for any byte that is in the way
 *          "I" HEX, "F" HEX, "S" HEX       the same, in the operand value with this index
 *          "[" ("," item)...               an array, a structure or a variant
 *   item:  a value without its own items
 *
 * Each operand value ends with its only byte below 128. A number is in LEB128. A string is its TEXT
 * with 128 added to each byte, and then a zero.
 */
#pragma once

#include "base/buffer.h"
#include "formats/ctf/reader.h"
#include "model/trace/trace_event.h"

typedef VECTOR(struct ctf_operand) ctf_operands;

/* An event class's last operand list, and what that assumes of an event. All zeroes has none. */
struct ctf_operand_plan {
	string_id list;
	ctf_operands scopes[CTF_SCOPE_COUNT]; /* one operand for each value, in the same order */
	struct buffer values;		      /* of the last event */
};

void ctf_operand_plan_deinit(struct ctf_operand_plan *plan);

/* `converted` is `event` as the model has it. Its operand values last until the next call. */
void ctf_add_operands(struct ctf_operand_plan *plan, const struct ctf_event *event,
		      struct profile *profile, struct trace_event *converted);
