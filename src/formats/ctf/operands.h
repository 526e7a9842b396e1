/*
 * An event's operand list: all that a `trace view --filter` expression can name in a CTF event, as
 * one printable string. The HTML page evaluates its filter against it (page/filter_operands.js).
 *
 * The model's fields are not enough for that. They are made to be shown: an enumeration is its
 * labels, an address its symbol and an array its JSON, and contexts such as vtid are gone. The list
 * refers to a field of the model wherever that is exact, so most events share a list with others.
 *
 *   list:  (" " ["$"] PATH "=" value)...   "$" marks a context. The first entry for a name counts
 *   value: "@" HEX                         the model's field with this index
 *          "i" HEX, "f" HEX                the 64 bits of an integer, or of a double
 *          "s" TEXT                        with "%" and two digits for any byte that is in the way
 *          "[" ("," item)...               an array, a structure or a variant
 *   item:  a value without its own items
 */
#pragma once

#include "base/buffer.h"
#include "formats/ctf/reader.h"
#include "model/trace/trace_event.h"

/* Replaces the buffer's contents. `converted` is `event` as the model has it. */
const char *ctf_list_operands(struct buffer *out, const struct ctf_event *event,
			      const struct profile *profile, const struct trace_event *converted);
