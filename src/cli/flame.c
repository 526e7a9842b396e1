#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/record_options.h"
#include "views/flame.h"

#define DEFAULT_PICTURE "flame.svg"

enum {
	OPTION_TITLE = LONG_ONLY,
	OPTION_COLORS,
	OPTION_REVERSE,
	OPTION_ICICLE,
};

struct picture {
	const char *path;
	struct flame_style style;
	struct stack_choices choices;
	bool is_reversed;
};

static const struct option_spec specs[] = {
	{ 'o', "output", "FILE", "an .svg or .html file; " DEFAULT_PICTURE " by default", NULL },
	{ OPTION_TITLE, "title", "TEXT", "the heading", NULL },
	{ OPTION_COLORS, "colors", "PALETTE", PALETTE_NAMES, NULL },
	{ OPTION_REVERSE, "reverse", NULL, "invert the stacks: merge from the innermost frame",
	  NULL },
	{ OPTION_ICICLE, "icicle", NULL, "put the root at the top", NULL },
	{ OPTION_ICICLE, "inverted", NULL, "the same as --icicle, as in flamegraph.pl", NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct picture *picture = context;

	if (id == 'o')
		picture->path = value;
	else if (id == OPTION_TITLE)
		picture->style.title = value;
	else if (id == OPTION_COLORS)
		picture->style.palette = palette_find(value);
	else if (id == OPTION_REVERSE)
		picture->is_reversed = true;
	else
		picture->style.is_icicle = true;
	return picture->style.palette ? NULL
				      : option_wrong("--colors", value, "one of " PALETTE_NAMES);
}

/* Without "--", a word is a recording unless it names a program. */
static bool starts_command(const char *word, bool follows_dashes)
{
	AUTO_FREE char *folders = string_copy(getenv("PATH") ? getenv("PATH") : "");
	struct stat status;

	if (follows_dashes)
		return true;
	if (!stat(word, &status))
		return strchr(word, '/') && S_ISREG(status.st_mode) && !access(word, X_OK) &&
		       !reading_is_recording(word);
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = string_format("%s/%s", folder, word);

		if (!access(path, X_OK))
			return true;
	}
	return false;
}

static struct error *draw(const struct picture *picture, const struct reading *reading,
			  struct output *output)
{
	const struct profile *profile = &reading->profile;
	struct call_tree_shape shape;

	TRY(reading_shape(reading, picture->choices, &shape));
	shape.is_reversed = picture->is_reversed;
	/* The samples of any other event differ in what they stand for. */
	if (!picture->choices.weight && profile->events.count &&
	    !profile_event_is_clock(profile, &profile->events.items[shape.event]))
		shape.weight = WEIGHT_PERIOD;
	if (!flame_write(&reading->tally, shape, picture->style, output) && !reading->is_quiet)
		reading_explain_nothing(reading);
	TRY(output_flush(output));
	TRY(output_publish(output, REPLACE_EARLIER));
	if (!reading->is_quiet && strcmp(picture->path, "-") != 0)
		message("wrote %s; open it in a browser", picture->path);
	return NULL;
}

static struct error *draw_target(const struct picture *picture, struct reading *reading,
				 struct recording_plan *plan, int *status)
{
	LOCAL_OUTPUT(output);

	if (reading->symfs || reading->vmlinux)
		return error_usage("--symfs and --vmlinux name a recording; make one with `sonde "
				   "record` first");
	plan->stdout_is_taken = !strcmp(picture->path, "-");
	TRY(output_init(&output, picture->path, OUTPUT_SHARED));
	TRY(recorder_run(plan, &reading->profile, NULL, tally_sink(&reading->tally), status));
	return draw(picture, reading, &output);
}

struct error *record_and_draw(struct recording_plan *plan, const char *path, int *status)
{
	CLEANUP(reading_deinit) struct reading reading;

	reading_init(&reading);
	reading.is_quiet = plan->is_quiet;
	return draw_target(&(struct picture){ .path = path, .style.palette = palette_find(NULL) },
			   &reading, plan, status);
}

static void move_ids(id_vector *from, id_vector *to)
{
	*to = *from;
	*from = (id_vector){ 0 };
}

/* Beside a recording, the options that would name a target or an event choose among its samples. */
static struct error *draw_recording(struct picture *picture, struct reading *reading,
				    struct recording_plan *plan)
{
	const struct sampling_request *sampling = &plan->sampling;
	struct target *target = &plan->target;
	LOCAL_OUTPUT(output);

	if (target->command || target->whole_machine || target->cgroup || plan->duration ||
	    sampling->frequency || sampling->period)
		return error_usage("%s", reading->path
						 ? "a recording and options for making one were "
						   "both given; give one or the other"
						 : "there is nothing to record; give a command, or "
						   "-p PID, -t TID, -C CPUS, -G CGROUP or -a");
	move_ids(&target->pids, &reading->filter.pids);
	move_ids(&target->tids, &reading->filter.tids);
	move_ids(&target->cpus, &reading->filter.cpus);
	picture->choices.event = sampling->events.count ? sampling->events.items[0] : NULL;
	TRY(reading_load(reading));
	TRY(reading_complete_names(reading));
	if (!reading->is_quiet)
		coverage_explain_gaps(&reading->tally.coverage, &reading->profile, say_to_user,
				      NULL);
	TRY(output_init(&output, picture->path, OUTPUT_SHARED));
	return draw(picture, reading, &output);
}

static bool stdout_is_redirected(void)
{
	struct stat status;

	return !fstat(STDOUT_FILENO, &status) && !S_ISCHR(status.st_mode);
}

struct error *command_flame(char **argv, int *status)
{
	struct picture picture = { .style.palette = palette_find(NULL) };
	CLEANUP(recording_plan_deinit) struct recording_plan plan = { 0 };
	CLEANUP(reading_deinit) struct reading reading;

	reading_init(&reading);
	const struct option_group groups[] = {
		{ "Picture", specs, apply, &picture },
		target_options(&plan.target),
		sampling_options(&plan),
		stack_options(&picture.choices),
		filter_options(&reading.filter),
		input_options(&reading),
	};
	struct command_line line = {
		.usage = "sonde flame [OPTIONS] [FILE | -- COMMAND...]",
		.summary = "Draws an interactive flame graph of a recording. Given a command or a "
			   "target, it records\nfirst. Beside a FILE, -p, -t, -C and -e choose "
			   "among its samples.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.starts_command = starts_command,
		.file = &reading.path,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	plan.target.command = line.command;
	plan.is_quiet = reading.is_quiet;
	/* A profiled command keeps its stdout. */
	if (!picture.path)
		picture.path = stdout_is_redirected() && !target_is_command(&plan.target)
				       ? "-"
				       : DEFAULT_PICTURE;
	if (reading.path || target_is_empty(&plan.target))
		return draw_recording(&picture, &reading, &plan);
	return draw_target(&picture, &reading, &plan, status);
}
