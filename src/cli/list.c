/* `sonde list`: prints the events that -e takes. doctor/event_listing.c finds them. */
#include <string.h>

#include "base/output.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/perf_record_flags.h"
#include "doctor/event_listing.h"

static const struct option_spec specs[] = {
	{ 'o', "output", "FILE", "write here, not to stdout", NULL },
	{ 0 },
};

static struct error *apply(void *path, int id, const char *value)
{
	(void)id;
	*(const char **)path = value;
	return NULL;
}

/* These words of perf's would be taken for parts of names. */
static struct error *check_kind(const char *word)
{
	AUTO_FREE char *words = string_format("list %s", word);

	if (!strcmp(word, "sdt"))
		return option_refuse(words,
				     "lists programs' static probes; `sonde dtrace -l` does");
	if (TEXT_IS_ANY(word, "metric", "metrics", "metricgroup", "metricgroups", "pfm"))
		return option_refuse(words, "lists a CPU model's table; Sonde has none, and `sonde "
					    "list pmu` shows what the kernel names");
	return NULL;
}

static struct error *add_listing(const char *wanted, struct output *output)
{
	LOCAL_BUFFER(lines);

	TRY(event_listing_write(wanted, &lines));
	buffer_append_text(&output->pending, buffer_text(&lines));
	return NULL;
}

struct error *command_list(char **argv, int *status)
{
	CLEANUP(free_pointer_at) text_vector wanted = { 0 };
	const char *path = "-";
	const struct option_group groups[] = {
		{ "Output", specs, apply, &path },
		perf_list_defaults(),
		perf_list_refusals(),
	};
	struct command_line line = {
		.usage = "sonde list [OPTIONS] [sw|hw|cache|pmu|tracepoint|PATTERN]...",
		.summary = "Lists the events that -e can take on this machine.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.operands = &wanted,
	};
	LOCAL_OUTPUT(output);

	(void)status;
	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	vector_each(word, &wanted)
		TRY(check_kind(*word));
	TRY(output_init(&output, path, OUTPUT_SHARED));
	if (!wanted.count)
		vector_push(&wanted, NULL);
	vector_each(word, &wanted)
		TRY(add_listing(*word, &output));
	TRY(output_flush(&output));
	return output_publish(&output, REPLACE_EARLIER);
}
