/* `sonde script`: prints every sample, as `perf script` does. */
#include "views/script/script.h"

#include <linux/perf_event.h>

#include "base/message.h"
#include "base/parse.h"
#include "cli/commands.h"
#include "cli/perf_report_flags.h"
#include "linux/event_names.h"
#include "views/report/report.h"

enum {
	OPTION_HEADER = LONG_ONLY,
	OPTION_HEADER_ONLY,
	OPTION_NANOSECONDS,
	OPTION_RELATIVE_TIME,
	OPTION_DELTA_TIME,
	OPTION_MAX_STACK,
};

struct arguments {
	struct script_style style;
	bool shows_header;
	bool hides_samples;
};

static const struct option_spec specs[] = {
	{ 'F', "fields", "FIELD,...", SCRIPT_FIELD_NAMES, NULL },
	{ 'G', "hide-call-graph", NULL, "one line for each sample", NULL },
	{ OPTION_MAX_STACK, "max-stack", "N", "only the innermost N frames", NULL },
	{ OPTION_NANOSECONDS, "ns", NULL, "times to the nanosecond", NULL },
	{ OPTION_RELATIVE_TIME, "reltime", NULL, "times since the first sample", NULL },
	{ OPTION_DELTA_TIME, "deltatime", NULL, "times since the sample before", NULL },
	{ OPTION_HEADER, "header", NULL, "say where and how it was recorded", NULL },
	{ OPTION_HEADER_ONLY, "header-only", NULL, "that, and no samples", NULL },
	/* Every CPU of a recording is shown in any case. */
	{ 'a', "all-cpus", NULL, NULL, NULL },
	{ 0 },
};

#define RUNS_A_SCRIPT "pipe the text into your program, or see `sonde dtrace`"
#define SHOWS(what) "shows the records of " what "; Sonde prints only samples"
#define IS_FOR_HARDWARE_TRACES "is for a hardware trace, such as Intel PT"
#define IS_FOR_GUESTS "names the code of a virtual machine; run Sonde inside it"

static const struct option_spec refused[] = {
	REFUSED('s', "script", "runs a script on the samples; " RUNS_A_SCRIPT),
	REFUSED('g', "gen-script", "writes a script for the samples; " RUNS_A_SCRIPT),
	REFUSED('l', "list", "lists the scripts for the samples; " RUNS_A_SCRIPT),
	REFUSED(0, "dlfilter", "runs a library on the samples; " RUNS_A_SCRIPT),
	REFUSED(0, "dlarg", "passes an argument to --dlfilter; " RUNS_A_SCRIPT),
	REFUSED(0, "list-dlfilters", "lists the libraries for --dlfilter; " RUNS_A_SCRIPT),
	REFUSED('L', "Latency", "shows whether interrupts and preemption were off"),
	REFUSED(0, "debug-mode", "checks the order of the samples; Sonde sorts them"),
	REFUSED(0, "dump-unsorted-raw-trace",
		"dumps the raw records; leave it out for the samples"),
	REFUSED(0, "per-event-dump",
		"writes a file for each event; choose a kind with -F, or use `sonde fold -e`"),
	REFUSED(0, "addr-range", "widens -S to a range of addresses; name the functions"),
	REFUSED(0, "stop-bt", "ends each stack at a function; --max-stack ends it at a depth"),
	REFUSED(0, "merge-callchains",
		"joins deferred call chains, as Sonde always does; leave it out"),
	REFUSED(0, "show-kernel-path", "shows the path of vmlinux in place of [kernel.kallsyms]"),
	REFUSED(0, "show-switch-events",
		"shows context switches; `sonde record --off-cpu` and `sonde view` do"),
	REFUSED(0, "show-lost-events", "shows each loss; --header has their sum"),
	REFUSED(0, "show-task-events", SHOWS("forks and exits")),
	REFUSED(0, "show-mmap-events", SHOWS("mappings")),
	REFUSED(0, "show-namespace-events", SHOWS("namespaces")),
	REFUSED(0, "show-cgroup-events", SHOWS("cgroups")),
	REFUSED(0, "show-bpf-events", SHOWS("BPF programs")),
	REFUSED(0, "show-text-poke-events", SHOWS("the kernel's changes to its code")),
	REFUSED(0, "show-round-events", SHOWS("its own rounds of reading")),
	REFUSED(0, "call-trace", IS_FOR_HARDWARE_TRACES),
	REFUSED(0, "call-ret-trace", IS_FOR_HARDWARE_TRACES),
	REFUSED(0, "insn-trace", IS_FOR_HARDWARE_TRACES),
	REFUSED(0, "graph-function", IS_FOR_HARDWARE_TRACES),
	REFUSED(0, "max-blocks", IS_FOR_HARDWARE_TRACES),
	REFUSED(0, "xed", IS_FOR_HARDWARE_TRACES),
	REFUSED(0, "guest-code", IS_FOR_GUESTS),
	REFUSED(0, "guestkallsyms", IS_FOR_GUESTS),
	REFUSED(0, "guestmodules", IS_FOR_GUESTS),
	REFUSED(0, "guestmount", IS_FOR_GUESTS),
	REFUSED(0, "guestvmlinux", IS_FOR_GUESTS),
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;
	struct script_style *style = &arguments->style;

	style->hides_stacks |= id == 'G';
	style->shows_nanoseconds |= id == OPTION_NANOSECONDS;
	arguments->shows_header |= id == OPTION_HEADER || id == OPTION_HEADER_ONLY;
	arguments->hides_samples |= id == OPTION_HEADER_ONLY;
	if (id == OPTION_RELATIVE_TIME || id == OPTION_DELTA_TIME)
		style->times = id == OPTION_DELTA_TIME ? TIMES_FROM_PREVIOUS : TIMES_FROM_FIRST;
	if (id == OPTION_MAX_STACK &&
	    (!parse_unsigned(value, &style->max_stack) || !style->max_stack))
		return option_wrong("--max-stack", value, "a number of frames, such as 10");
	return id == 'F' ? script_fields_parse(&style->fields, value) : NULL;
}

/* Text and older recordings have only the name to go by. */
static struct script_event classify(const struct profile *profile, const struct event *event)
{
	static const enum script_kind kinds[PERF_TYPE_MAX] = {
		[PERF_TYPE_HARDWARE] = SCRIPT_KIND_HARDWARE,
		[PERF_TYPE_SOFTWARE] = SCRIPT_KIND_SOFTWARE,
		[PERF_TYPE_HW_CACHE] = SCRIPT_KIND_HARDWARE,
		[PERF_TYPE_RAW] = SCRIPT_KIND_RAW,
	};
	const char *name = profile_text(profile, event->name);
	AUTO_FREE char *bare = string_format("%.*s", (int)strcspn(name, ":/"), name);
	struct event_choice choice = { 0 };

	if (!event->format && event_table_find(bare, &choice))
		return (struct script_event){ kinds[choice.type], event_is_page_fault(&choice) };
	return (struct script_event){ .kind = event->format || event_name_is_tracepoint(
								       name, strlen(name))
						      ? SCRIPT_KIND_TRACEPOINT
						      : SCRIPT_KIND_OTHER };
}

/* Checks that the samples have the addr and trace fields, if -F names them. */
static struct error *check_payloads(const struct profile_reader *reader,
				    const struct script_style *style)
{
	bool has_address = !reader->samples.each.count;
	bool lacks_fields = false;
	bool has_fields = false;

	vector_each(kept, &reader->samples.each) {
		has_address |= kept->payload && kept->payload->has_address;
		has_fields |= kept->payload && kept->payload->raw.size;
		lacks_fields |= style->events[kept->sample.event].kind == SCRIPT_KIND_TRACEPOINT;
	}
	if (script_fields_name(&style->fields, SCRIPT_ADDR) && !has_address)
		return error_create("the samples of %s have no data address; record page faults, "
				    "or another event with -d, or leave addr out of -F",
				    reader->input.name);
	if (script_fields_name(&style->fields, SCRIPT_TRACE) && lacks_fields && !has_fields &&
	    !reader->is_quiet)
		message("%s does not hold its tracepoints' fields; record it again, as root",
			reader->input.name);
	return NULL;
}

static struct error *print_samples(struct profile_reader *reader, struct script_style style,
				   struct output *output)
{
	const struct profile *profile = &reader->profile;
	AUTO_FREE struct script_event *events =
		NEW_ARRAY(struct script_event, profile->events.count);

	for (size_t i = 0; i < profile->events.count; i++)
		events[i] = classify(profile, &profile->events.items[i]);
	style.events = events;
	style.hides_inlined = reader->hides_inlined;
	TRY(check_payloads(reader, &style));
	if (!script_write(profile, &reader->samples, &reader->filter, style, output))
		profile_reader_explain_empty(reader);
	return NULL;
}

struct error *command_script(char **argv, int *status)
{
	CLEANUP(profile_reader_deinit) struct profile_reader reader;
	struct arguments arguments = { .style.fields = script_fields_for_all(SCRIPT_USUAL_FIELDS) };
	LOCAL_OUTPUT(output);

	(void)status;
	profile_reader_init(&reader);
	const struct option_group groups[] = {
		{ "Layout", specs, apply, &arguments },
		perf_script_letters(&reader.filter),
		perf_time_options(&reader),
		filter_options(&reader.filter),
		input_options(&reader),
		refused_options(refused),
		perf_report_refusals(),
		perf_viewing_refusals(),
	};
	struct command_line line = {
		.usage = "sonde script [OPTIONS] [FILE]",
		.summary = "Prints every sample, as `perf script` does.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.file = &reader.path,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	reader.keeps_samples = true;
	TRY(output_init(&output, "-", OUTPUT_SHARED));
	TRY(profile_reader_load(&reader));
	profile_reader_symbolize(&reader);
	if (arguments.shows_header)
		report_write_header(&reader.stack_counts, &output);
	if (!arguments.hides_samples)
		TRY(print_samples(&reader, arguments.style, &output));
	return output_flush(&output);
}
