#include "cli/reading.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "model/recording_format.h"
#include "model/recording_reader.h"
#include "symbols/late_names.h"

/* A script or a remote shell may hand on a pipe that nobody will ever write to. */
#define PIPE_PATIENCE_MILLISECONDS 2000

void reading_init(struct reading *reading)
{
	*reading = (struct reading){ 0 };
	profile_init(&reading->profile);
	tally_init(&reading->tally, &reading->profile, &reading->filter);
}

void reading_deinit(struct reading *reading)
{
	tally_deinit(&reading->tally);
	profile_deinit(&reading->profile);
	filter_deinit(&reading->filter);
}

static bool starts_as_recording(int fd)
{
	char start[sizeof(RECORDING_MAGIC)] = "";

	return pread(fd, start, sizeof(start) - 1, 0) > 0 && !strcmp(start, RECORDING_MAGIC);
}

bool reading_is_recording(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, path, FOLLOW_LINKS);

	return fd >= 0 && starts_as_recording(fd);
}

static bool stdin_has_data(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	struct stat status;

	if (fstat(STDIN_FILENO, &status))
		return false;
	if (S_ISREG(status.st_mode))
		return starts_as_recording(STDIN_FILENO);
	if (!S_ISFIFO(status.st_mode))
		return false;
	if (!poll(&input, 1, access(DEFAULT_RECORDING, F_OK) ? -1 : PIPE_PATIENCE_MILLISECONDS))
		message("nothing came on stdin, so " DEFAULT_RECORDING
			" is read; give - to wait for the pipe");
	return input.revents & POLLIN;
}

struct error *reading_load(struct reading *reading)
{
	const char *path = reading->path      ? reading->path
			   : stdin_has_data() ? "-"
					      : DEFAULT_RECORDING;
	const struct profile *profile = &reading->profile;
	struct recording_health health;
	LOCAL_INPUT(input);

	TRY(input_init(&input, path));
	TRY(recording_read(&input, &reading->profile, tally_sink(&reading->tally), &health));
	uint64_t samples = reading->tally.coverage.samples + reading->tally.rejected;

	if (health.damaged_chunks)
		message("%s is damaged in %" PRIu64 " place%s; the %" PRIu64
			" samples that could be read are used, so copy it again if you can",
			input.name, health.damaged_chunks, text_plural(health.damaged_chunks),
			samples);
	else if (!health.finished)
		message("%s is unfinished (still being recorded, killed or cut short); its first "
			"%.1f s and %" PRIu64 " samples are used",
			input.name, seconds_of(profile->end_time - profile->start_time), samples);
	return NULL;
}

struct error *reading_complete_names(struct reading *reading)
{
	AUTO_CLOSE int root =
		reading->symfs ? open(reading->symfs, O_PATH | O_DIRECTORY | O_CLOEXEC) : OWN_ROOT;

	if (reading->symfs && root < 0)
		return error_advise(error_system(errno, "cannot open %s", reading->symfs),
				    "--symfs takes a folder that holds the binaries");
	if (reading->vmlinux && access(reading->vmlinux, R_OK))
		return error_advise(error_system(errno, "cannot read %s", reading->vmlinux),
				    "--vmlinux takes the kernel's uncompressed image");
	late_names_apply(&reading->profile, (struct debug_search){ root, .may_download = true },
			 reading->vmlinux);
	if (!reading->is_quiet) {
		coverage_explain_notes(&reading->profile, say_to_user, NULL);
		coverage_explain_names(&reading->tally.coverage, &reading->profile, say_to_user,
				       NULL);
	}
	return NULL;
}

void reading_explain_nothing(const struct reading *reading)
{
	if (reading->tally.coverage.samples || reading->tally.rejected)
		message("no sample matches the filters; `sonde report --sort pid,dso,symbol` shows "
			"what there is");
	else
		message("the recording has no samples");
}

static struct error *choose_event(const struct reading *reading, const char *name, uint16_t *chosen)
{
	const struct profile *profile = &reading->profile;
	LOCAL_BUFFER(names);

	*chosen = 0;
	vector_each(event, &profile->events) {
		const char *candidate = profile_text(profile, event->name);

		/* The recorder adds :u where the kernel may not be sampled. */
		if (name && text_starts_with(candidate, name) &&
		    (!candidate[strlen(name)] || !strcmp(candidate + strlen(name), ":u"))) {
			*chosen = (uint16_t)(event - profile->events.items);
			return NULL;
		}
		buffer_format(&names, "%s%s", names.size ? ", " : "", candidate);
	}
	if (name)
		return error_create("the recording has no event '%s'; it has %s", name,
				    buffer_text(&names));
	if (profile->events.count > 1 && !reading->is_quiet)
		message("of the events %s, the first is shown; choose another with -e",
			buffer_text(&names));
	return NULL;
}

struct error *reading_shape(const struct reading *reading, struct stack_choices choices,
			    struct call_tree_shape *shape)
{
	*shape = (struct call_tree_shape){
		.weight = choices.weight && !strcmp(choices.weight, "period") ? WEIGHT_PERIOD
									      : WEIGHT_SAMPLES,
		.shows_inlined = !reading->hides_inlined,
		.shows_lines = choices.shows_lines,
	};
	return choose_event(reading, choices.event, &shape->event);
}
