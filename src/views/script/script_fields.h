/* The fields of each line of `script`, as perf's -F chooses them. */
#pragma once

#include "base/error.h"

#define SCRIPT_FIELD_NAMES                                                                         \
	"comm, pid, tid, cpu, time, period, event, trace, addr, ip, sym, symoff, dso, srcline"

/* In the order of SCRIPT_FIELD_NAMES. */
enum script_field {
	SCRIPT_COMM = 1 << 0,
	SCRIPT_PID = 1 << 1,
	SCRIPT_TID = 1 << 2,
	SCRIPT_CPU = 1 << 3,
	SCRIPT_TIME = 1 << 4,
	SCRIPT_PERIOD = 1 << 5,
	SCRIPT_EVENT = 1 << 6,
	SCRIPT_TRACE = 1 << 7,
	SCRIPT_ADDR = 1 << 8,
	SCRIPT_IP = 1 << 9,
	SCRIPT_SYM = 1 << 10,
	SCRIPT_SYMOFF = 1 << 11,
	SCRIPT_DSO = 1 << 12,
	SCRIPT_SRCLINE = 1 << 13,
};

#define SCRIPT_USUAL_FIELDS                                                                        \
	(SCRIPT_COMM | SCRIPT_TID | SCRIPT_CPU | SCRIPT_TIME | SCRIPT_PERIOD | SCRIPT_EVENT |      \
	 SCRIPT_TRACE | SCRIPT_IP | SCRIPT_SYM | SCRIPT_SYMOFF | SCRIPT_DSO)

/* A list may be for one kind of event, as in "sw:comm,tid". */
enum script_kind {
	SCRIPT_KIND_OTHER,
	SCRIPT_KIND_HARDWARE,
	SCRIPT_KIND_SOFTWARE,
	SCRIPT_KIND_TRACEPOINT,
	SCRIPT_KIND_RAW,
	SCRIPT_KIND_COUNT,
};

struct script_fields {
	uint32_t of_kind[SCRIPT_KIND_COUNT]; /* with none, its samples are left out */
	uint32_t named[SCRIPT_KIND_COUNT];   /* those that a list has asked for */
};

struct script_fields script_fields_for_all(uint32_t fields);
/* Applies one -F. A plain name starts the fields anew; +name and -name change them. */
MUST_CHECK struct error *script_fields_parse(struct script_fields *fields, const char *list);
bool script_fields_name(const struct script_fields *fields, enum script_field field);
