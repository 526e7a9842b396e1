/* Parses single lines of `perf script`'s output as stackcollapse-perf.pl does, quirks included. */
#pragma once

#include "formats/text/line_reader.h"

/* The switches of stackcollapse-perf.pl. */
struct collapse_style {
	bool shows_pid;
	bool shows_tid;
	bool marks_kernel;
	bool marks_jit;
	bool shows_addresses;
	const char *event; /* NULL for the first one seen */
};

struct collapse_header {
	struct line name;
	struct line pid;
	struct line tid;
	struct line event; /* empty if it has none that the script recognises */
	uint64_t period;
};

bool collapse_parse_header(struct line line, struct collapse_header *header);
void collapse_name_thread(const struct collapse_header *header, const struct collapse_style *style,
			  struct buffer *name);

enum collapsed_frame {
	NOT_A_FRAME,
	FRAME_DROPPED,
	FRAME_NAMED,
};

/* The name may be several frames, joined by semicolons. */
enum collapsed_frame collapse_name_frame(struct line line, const struct collapse_style *style,
					 bool is_java, struct buffer *name);
