/* `sonde fold`: prints folded stacks, or with --compat what stackcollapse-perf.pl would. */
#include "views/flame/fold.h"

#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/input_options.h"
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
static struct error *turn_into_script(struct profile_reader *reader)
{
	struct output text = { .fd = file_from_memory((struct span){ 0 }),
			       .path = string_copy("a file in memory") };
	struct script_style style = { script_fields_for_all((SCRIPT_USUAL_FIELDS | SCRIPT_PID) &
							    ~(uint32_t)SCRIPT_TRACE),
				      .hides_inlined = reader->hides_inlined };

	reader->keeps_samples = true;
	struct error *error = profile_reader_load(reader);

	if (!error) {
		profile_reader_symbolize(reader);
		script_write(&reader->profile, &reader->samples, &reader->filter, style, &text);
		error = output_flush(&text);
	}
	input_deinit(&reader->input);
	lseek(text.fd, 0, SEEK_SET);
	reader->input = (struct input){ .fd = file_take(&text.fd), .name = "the samples" };
	output_deinit(&text);
	return error;
}

static struct error *print_compatibly(struct profile_reader *reader,
				      const struct collapse_style *style, struct output *output)
{
	TRY(profile_reader_open(reader));
	if (reader->format >= FORMAT_FOLDED || reader->format == FORMAT_PPROF)
		return error_usage("%s has stacks that are already added up, which "
				   "stackcollapse-perf.pl does not read; leave out --compat",
				   reader->input.name);
	if (reader->format != FORMAT_PERF_SCRIPT)
		TRY(turn_into_script(reader));
	collapse_perf_script(&reader->input, style, output);
	TRY(import_check_limits(&reader->input));
	import_report_failure(&reader->input);
	return output_flush(output);
}

static struct error *print(struct profile_reader *reader, struct stack_options stacks,
			   struct output *output)
{
	struct call_tree_shape shape;
	struct call_tree tree;

	TRY(profile_reader_load(reader));
	profile_reader_symbolize(reader);
	TRY(profile_reader_tree_shape(reader, stacks, &shape));
	if (!reader->is_quiet)
		coverage_explain_stacks(&reader->stack_counts.coverage, &reader->profile,
					say_to_user, NULL);
	shape.is_for_folding = true;
	call_tree_init(&tree, &reader->stack_counts, shape);
	fold_write(&tree, reader->profile.count_decimals, output);
	if (tree.nodes.count == 1)
		profile_reader_explain_empty(reader);
	call_tree_deinit(&tree);
	return output_flush(output);
}

/* --compat changes what --pid and --tid mean, wherever it stands. */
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
	CLEANUP(profile_reader_deinit) struct profile_reader reader;
	bool is_compatible = asks_for_compat(argv);
	struct collapse_style style = { 0 };
	struct stack_options stacks = { 0 };
	LOCAL_OUTPUT(output);

	(void)status;
	profile_reader_init(&reader);
	const struct option_group groups[] = {
		{ "As stackcollapse-perf.pl", is_compatible ? script_specs : compat_specs, apply,
		  &style },
		input_options(&reader),
		stack_options(&stacks),
		filter_options(&reader.filter),
		wait_options(&reader.waits),
	};
	struct command_line line = {
		.usage = "sonde fold [OPTIONS] [FILE]",
		.summary = "Prints `thread;outermost;...;innermost COUNT` for each distinct stack.",
		.groups = groups,
		.group_count = is_compatible ? 2 : COUNT_OF(groups),
		.file = &reader.path,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	TRY(output_init(&output, "-", OUTPUT_SHARED));
	return is_compatible ? print_compatibly(&reader, &style, &output)
			     : print(&reader, stacks, &output);
}
