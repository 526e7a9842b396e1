#include "views/flame/fold.h"

#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "formats/text/stackcollapse.h"
#include "views/script/script.h"

enum {
	OPTION_COMPAT = LONG_ONLY,
	OPTION_PID,
	OPTION_TID,
	OPTION_KERNEL,
	OPTION_JIT,
	OPTION_ALL,
	OPTION_ADDRESSES,
};

static const struct option_spec compat_specs[] = {
	{ OPTION_COMPAT, "compat", NULL,
	  "print what stackcollapse-perf.pl would; its --help has the switches", NULL },
	{ 0 },
};

static const struct option_spec script_specs[] = {
	{ OPTION_COMPAT, "compat", NULL, NULL, NULL },
	{ OPTION_PID, "pid", NULL, "add the process id to the thread's name", NULL },
	{ OPTION_TID, "tid", NULL, "add the process and thread ids", NULL },
	{ OPTION_KERNEL, "kernel", NULL, "mark kernel functions with _[k]", NULL },
	{ OPTION_JIT, "jit", NULL, "mark generated code with _[j]", NULL },
	{ OPTION_ALL, "all", NULL, "both marks", NULL },
	{ OPTION_ADDRESSES, "addrs", NULL, "add the address where a name is missing", NULL },
	{ 'e', "event-filter", "EVENT", "the event to show; the first by default", NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct collapse_style *style = context;

	style->shows_pid |= id == OPTION_PID;
	style->shows_tid |= id == OPTION_TID;
	style->marks_kernel |= id == OPTION_KERNEL || id == OPTION_ALL;
	style->marks_jit |= id == OPTION_JIT || id == OPTION_ALL;
	style->shows_addresses |= id == OPTION_ADDRESSES;
	style->event = id == 'e' ? value : style->event;
	return NULL;
}

/* Any other format first becomes the text that `sonde script -F +pid,-trace` prints. */
static struct error *turn_into_script(struct reading *reading)
{
	struct output text = { .fd = file_from_memory((struct span){ 0 }),
			       .path = string_copy("a file in memory") };
	struct script_style style = { script_fields_for_all((SCRIPT_USUAL_FIELDS | SCRIPT_PID) &
							    ~(uint32_t)SCRIPT_TRACE),
				      .hides_inlined = reading->hides_inlined };

	reading->keeps_samples = true;
	struct error *error = reading_load(reading);

	if (!error) {
		reading_complete_names(reading);
		script_write(&reading->profile, &reading->samples, &reading->filter, style, &text);
		error = output_flush(&text);
	}
	input_deinit(&reading->input);
	lseek(text.fd, 0, SEEK_SET);
	reading->input = (struct input){ .fd = file_take(&text.fd), .name = "the samples" };
	output_deinit(&text);
	return error;
}

static struct error *print_compatibly(struct reading *reading, const struct collapse_style *style,
				      struct output *output)
{
	TRY(reading_open(reading));
	if (reading->format >= FORMAT_FOLDED || reading->format == FORMAT_PPROF)
		return error_usage("%s has stacks that are already added up, which "
				   "stackcollapse-perf.pl does not read; leave out --compat",
				   reading->input.name);
	if (reading->format != FORMAT_PERF_SCRIPT)
		TRY(turn_into_script(reading));
	collapse_perf_script(&reading->input, style, output);
	TRY(import_check_limits(&reading->input));
	import_report_failure(&reading->input);
	return output_flush(output);
}

static struct error *print(struct reading *reading, struct stack_choices choices,
			   struct output *output)
{
	struct call_tree_shape shape;
	struct call_tree tree;

	TRY(reading_load(reading));
	reading_complete_names(reading);
	TRY(reading_shape(reading, choices, &shape));
	if (!reading->is_quiet)
		coverage_explain_stacks(&reading->stack_counts.coverage, &reading->profile,
					say_to_user, NULL);
	shape.is_for_folding = true;
	call_tree_init(&tree, &reading->stack_counts, shape);
	fold_write(&tree, reading->profile.count_decimals, output);
	if (tree.nodes.count == 1)
		reading_explain_nothing(reading);
	call_tree_deinit(&tree);
	return output_flush(output);
}

/* It changes what --pid and --tid mean, wherever it stands. */
static bool asks_for_compat(char **argv)
{
	for (; *argv && strcmp(*argv, "--") != 0; argv++) {
		if (!strcmp(*argv, "--compat"))
			return true;
	}
	return false;
}

struct error *command_fold(char **argv, int *status)
{
	CLEANUP(reading_deinit) struct reading reading;
	bool is_compatible = asks_for_compat(argv);
	struct collapse_style style = { 0 };
	struct stack_choices choices = { 0 };
	LOCAL_OUTPUT(output);

	(void)status;
	reading_init(&reading);
	const struct option_group groups[] = {
		{ "As stackcollapse-perf.pl", is_compatible ? script_specs : compat_specs, apply,
		  &style },
		input_options(&reading),
		stack_options(&choices),
		filter_options(&reading.filter),
		wait_options(&reading.waits),
	};
	struct command_line line = {
		.usage = "sonde fold [OPTIONS] [FILE]",
		.summary = "Prints `thread;outermost;...;innermost COUNT` for each distinct stack.",
		.groups = groups,
		.group_count = is_compatible ? 2 : COUNT_OF(groups),
		.file = &reading.path,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	TRY(output_init(&output, "-", OUTPUT_SHARED));
	return is_compatible ? print_compatibly(&reading, &style, &output)
			     : print(&reading, choices, &output);
}
