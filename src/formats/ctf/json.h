/* A CTF trace's events and losses as JSON Lines, for `sonde trace view --json`. */
#pragma once

#include "formats/ctf/reader.h"
#include "formats/ctf/text.h"

/* Each of these writes a whole line. A loss has the keys that every event has. */
void ctf_print_json(const struct ctf_printer *printer, const struct ctf_event *event,
		    struct buffer *out);
void ctf_print_json_loss(const struct ctf_loss *loss, struct buffer *out);
/* The "name" in a loss's line. */
const char *ctf_loss_name(const struct ctf_loss *loss);

/* One field's value alone, with no symbols. */
void ctf_print_json_value(const struct ctf_value *value, struct buffer *out);
