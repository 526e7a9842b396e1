/* Reads a script's source from a file or an argument, and with -C runs it through cpp. */
#pragma once

#include "dtrace/script.h"

struct d_source_request {
	const char *value;
	bool is_file;
	enum d_probe_field last_field;
};

/* `preprocessor` has the options for cpp, or is NULL if that is not to run. */
MUST_CHECK struct error *d_add_source(struct d_script *script, struct d_source_request request,
				      const text_vector *preprocessor);
