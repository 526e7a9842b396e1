#include "views/fold.h"
#include "cli/commands.h"
#include "cli/reading.h"

static struct error *print(struct reading *reading, struct stack_choices choices)
{
	struct call_tree_shape shape;
	struct call_tree tree;
	LOCAL_OUTPUT(output);

	TRY(output_init(&output, "-", OUTPUT_SHARED));
	TRY(reading_load(reading));
	TRY(reading_shape(reading, choices, &shape));
	TRY(reading_complete_names(reading));
	if (!reading->is_quiet)
		coverage_explain_gaps(&reading->tally.coverage, &reading->profile, say_to_user,
				      NULL);
	shape.is_for_folding = true;
	call_tree_init(&tree, &reading->tally, shape);
	fold_write(&tree, &output);
	if (tree.nodes.count == 1)
		reading_explain_nothing(reading);
	call_tree_deinit(&tree);
	return output_flush(&output);
}

struct error *command_fold(char **argv, int *status)
{
	CLEANUP(reading_deinit) struct reading reading;
	struct stack_choices choices = { 0 };

	(void)status;
	reading_init(&reading);
	const struct option_group groups[] = {
		stack_options(&choices),
		filter_options(&reading.filter),
		input_options(&reading),
	};
	struct command_line line = {
		.usage = "sonde fold [OPTIONS] [FILE]",
		.summary = "Prints `thread;outermost;...;innermost COUNT` for each distinct stack.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.file = &reading.path,
	};

	TRY(options_parse(&line, argv));
	return line.showed_help ? NULL : print(&reading, choices);
}
