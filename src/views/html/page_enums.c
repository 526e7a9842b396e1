/*
 * The enumerators that the page's JavaScript compares with, by their names in C. So no number is
 * written twice. page/enums.js lists the same names, and refuses a header that lacks one.
 */
#include "model/roles.h"
#include "views/html/page_data.h"

#define ENUMERATOR(name) #name, name

static const struct {
	const char *name;
	unsigned value;
} enumerators[] = {
	{ ENUMERATOR(MEASURE_EVENT) },	    { ENUMERATOR(MEASURE_WALL) },
	{ ENUMERATOR(MEASURE_OFF_CPU) },    { ENUMERATOR(MEASURE_SPANS) },
	{ ENUMERATOR(MEASURE_CALLS) },	    { ENUMERATOR(MODULE_UNKNOWN) },
	{ ENUMERATOR(MODULE_NATIVE) },	    { ENUMERATOR(MODULE_KERNEL) },
	{ ENUMERATOR(THREAD_ROOT) },	    { ENUMERATOR(TRACE_KIND_POINT) },
	{ ENUMERATOR(TRACE_KIND_COUNTER) }, { ENUMERATOR(SLICE_CALL) },
	{ ENUMERATOR(VALUE_SIGNED) },	    { ENUMERATOR(VALUE_HEX) },
	{ ENUMERATOR(VALUE_FLOAT) },	    { ENUMERATOR(VALUE_TEXT) },
	{ ENUMERATOR(REASON_SLEEP) },	    { ENUMERATOR(REASON_LOCK) },
	{ ENUMERATOR(REASON_DISK) },	    { ENUMERATOR(REASON_NETWORK) },
	{ ENUMERATOR(REASON_PIPE) },	    { ENUMERATOR(REASON_PAGE_FAULT) },
	{ ENUMERATOR(REASON_PREEMPTED) },   { ENUMERATOR(REASON_POLL) },
	{ ENUMERATOR(REASON_CHILD) },	    { ENUMERATOR(REASON_STOPPED) },
	{ ENUMERATOR(ORIGIN_USER) },
};

void page_data_add_enums(struct json *json)
{
	json_open(json, "enums", '{');
	for (size_t i = 0; i < COUNT_OF(enumerators); i++)
		json_unsigned(json, enumerators[i].name, enumerators[i].value);
	json_close(json, '}');
}
