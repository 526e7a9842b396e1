/*
 * Parses the frames of text formats, such as perf's and DTrace's, and interns them as locations.
 * These frames have names, but no address that Sonde could symbolize.
 */
#pragma once

#include "formats/text/line_reader.h"
#include "model/profile.h"

struct named_frame {
	struct line name;
	struct line library; /* may be empty */
	enum module_kind kind;
	uint64_t offset; /* in the function */
};

string_id intern_line(struct profile *profile, struct line text);
/*
 * The index of the profile's event of that name, which is added if it is new. Those past
 * RECORDING_EVENT_LIMIT share one named "[unknown]", and import_read() then fails.
 */
uint16_t find_event(struct profile *profile, struct line name);
location_id named_frame_locate(struct profile *profile, struct named_frame frame);

/* Tells the kernel and generated code by the names that perf gives them. */
enum module_kind kind_of_library(struct line path);
/* Takes "+0x1a" or "+26" off the end of a name, and returns it. */
uint64_t take_function_offset(struct line *name);
/* Reads perf's "ADDRESS name+0x1a (library)". The name and the library may be missing. */
bool parse_perf_frame(struct line line, struct named_frame *frame);
/* Reads DTrace's "library`name+0x1a". The library may be missing. */
struct named_frame parse_dtrace_frame(struct line text);
