#include "linux/event_filter.h"

#include <sys/ioctl.h>

#include "base/buffer.h"
#include "base/file.h"
#include "linux/perf_events.h"
#include "linux/tracepoint_format.h"

int event_filter_set(const struct event_choice *choice, int fd)
{
	return choice->filter ? ioctl(fd, PERF_EVENT_IOC_SET_FILTER, choice->filter) : 0;
}

static struct error *check(const struct event_choice *choice, struct arena *arena)
{
	struct perf_event_attr attributes = perf_attributes(choice->type, choice->config[0]);
	tracepoint_field_vector fields;
	LOCAL_BUFFER(names);

	attributes.exclude_kernel = 1;
	AUTO_CLOSE int fd = perf_open(&attributes, OWN_SCOPE, ANY_CPU);

	if (fd < 0 || !event_filter_set(choice, fd))
		return NULL;
	/* The refusal is what matters, even if the hint lacks the fields. */
	error_discard(tracepoint_format_read(choice->name, arena, &fields));
	vector_each(field, &fields)
		buffer_format(&names, "%s, ", field->name);
	return error_usage("the kernel does not take the filter `%s` for %s; compare its fields "
			   "(%scommon_pid, comm, cpu) with ==, !=, <, >, & or ~, and join the "
			   "comparisons with && or ||",
			   choice->filter, choice->name, buffer_text(&names));
}

struct error *event_filter_add(const char *filter, struct arena *arena, event_choices *choices)
{
	size_t first = choices->count;

	if (!first)
		return error_usage("--filter must follow the -e that names its tracepoints");
	while (!choices->items[--first].starts_list)
		continue;
	for (size_t i = first; i < choices->count; i++) {
		struct event_choice *choice = &choices->items[i];

		if (choice->type != PERF_TYPE_TRACEPOINT)
			return error_usage("--filter is for tracepoints, and %s is none; name that "
					   "in an -e of its own",
					   choice->name);
		AUTO_FREE char *whole =
			choice->filter ? string_format("(%s) && (%s)", choice->filter, filter)
				       : string_copy(filter);

		choice->filter = arena_copy_text(arena, whole, strlen(whole));
		TRY(check(choice, arena));
	}
	return NULL;
}
