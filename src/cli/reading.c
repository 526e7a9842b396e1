#include "cli/reading.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "linux/event_names.h"
#include "linux/rlimits.h"
#include "symbols/resymbolize.h"

/* A script or a remote shell may hand on a pipe that nobody will ever write to. */
#define PIPE_TIMEOUT_MILLISECONDS 2000

void reading_init(struct reading *reading)
{
	*reading = (struct reading){ .input.fd = -1, .search = { OWN_ROOT, .may_download = true } };
	profile_init(&reading->profile);
	stack_counts_init(&reading->stack_counts, &reading->profile, &reading->filter);
}

void reading_deinit(struct reading *reading)
{
	wall_time_deinit(&reading->wall_time);
	stack_counts_deinit(&reading->stack_counts);
	profile_deinit(&reading->profile);
	filter_deinit(&reading->filter);
	input_deinit(&reading->input);
	file_close(&reading->search.root);
	kept_samples_deinit(&reading->samples);
}

void reading_start_over(struct reading *reading, const char *path)
{
	bool shows_plumbing = reading->profile.shows_plumbing;

	input_deinit(&reading->input);
	profile_deinit(&reading->profile);
	profile_init(&reading->profile);
	reading->profile.shows_plumbing = shows_plumbing;
	reading->path = path;
}

static bool stdin_has_data(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	struct stat status;

	if (fstat(STDIN_FILENO, &status))
		return false;
	if (S_ISREG(status.st_mode))
		return status.st_size &&
		       !lseek(STDIN_FILENO, 0, SEEK_CUR); /* not a script that is being read */
	if (!S_ISFIFO(status.st_mode))
		return false;
	if (!poll(&input, 1, access(DEFAULT_RECORDING, F_OK) ? -1 : PIPE_TIMEOUT_MILLISECONDS))
		message("nothing came on stdin, so " DEFAULT_RECORDING
			" is read; give - to wait for the pipe");
	return input.revents & POLLIN;
}

/* Those who still record with perf have its files instead. */
const char *reading_default_file(bool is_old)
{
	if (access(DEFAULT_RECORDING, F_OK) && !access("perf.data", F_OK))
		return is_old ? "perf.data.old" : "perf.data";
	return is_old ? DEFAULT_RECORDING ".old" : DEFAULT_RECORDING;
}

static const char *default_path(void)
{
	return stdin_has_data() ? "-" : reading_default_file(false);
}

struct error *reading_open(struct reading *reading)
{
	if (reading->symfs && reading->search.root < 0)
		reading->search.root = open(reading->symfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (reading->symfs && reading->search.root < 0)
		return error_advise(error_system(errno, "cannot open %s", reading->symfs),
				    "--symfs takes a folder that holds the binaries");
	if (reading->vmlinux && access(reading->vmlinux, R_OK))
		return error_advise(error_system(errno, "cannot read %s", reading->vmlinux),
				    "--vmlinux takes the kernel's uncompressed image");
	rlimits_yield_memory();
	TRY(input_init(&reading->input, reading->path ? reading->path : default_path()));
	reading->format = import_detect(&reading->input);
	return NULL;
}

static void keep_with_payload(void *context, const struct sample *sample,
			      const struct sample_payload *payload)
{
	struct reading *reading = context;

	if (filter_accepts_sample(&reading->filter, &reading->profile, sample))
		kept_samples_add(&reading->samples, sample, payload);
	stack_counts_sink(&reading->stack_counts).accept(&reading->stack_counts, sample);
}

static void keep_sample(void *context, const struct sample *sample)
{
	keep_with_payload(context, sample, NULL);
}

struct sample_sink reading_sink(struct reading *reading)
{
	if (reading->keeps_samples)
		return (struct sample_sink){ keep_sample, reading,
					     .accept_with_payload = keep_with_payload };
	if (!reading->waits.view)
		return stack_counts_sink(&reading->stack_counts);
	reading->waits.shows_inlined = !reading->hides_inlined;
	wall_time_init(&reading->wall_time, reading->waits, &reading->profile,
		       &reading->stack_counts);
	return wall_time_sink(&reading->wall_time);
}

struct error *reading_import(struct reading *reading, struct sample_sink sink)
{
	if (reading->waits.view && (reading->filter.needs_gil || reading->wants_calls))
		return error_usage("%s; leave it out, or the options for waits",
				   reading->wants_calls ? "--calls shows a trace in place of waits"
							: "--gil chooses among CPU samples");
	reading->profile.written_at = input_modification_time(&reading->input);
	TRY(import_read(&(struct import){ &reading->input, &reading->profile, sink, reading->search,
					  reading->detail, reading->wants_calls,
					  reading->filter.from, reading->filter.until },
			reading->format));
	if (reading->filter.cpus.count && !profile_has_cpus(&reading->profile))
		return error_create(
			"%s does not say on which CPU each sample was; leave out --cpu, "
			"or give `perf record` --sample-cpu",
			reading->input.name);
	return NULL;
}

/* For a --time whose meaning the first reading has shown. */
static struct error *read_again(struct reading *reading)
{
	uint64_t start_time = reading->profile.start_time;
	uint64_t time_quantum = reading->stack_counts.time_quantum;
	AUTO_FREE char *spelled = perf_time_spell(&reading->filter);
	const char *path = reading->path ? reading->path : reading->input.name;
	bool is_stdin = !strcmp(path, reading->path ? "-" : "stdin");
	struct stat status;

	if (is_stdin || stat(path, &status) ||
	    !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return error_usage("timestamps and percentages in --time, as in perf, need a file "
				   "that can be read twice; name one, or give --time %s",
				   spelled);
	wall_time_deinit(&reading->wall_time);
	stack_counts_deinit(&reading->stack_counts);
	stack_counts_init(&reading->stack_counts, &reading->profile, &reading->filter);
	reading->stack_counts.time_quantum = time_quantum;
	kept_samples_deinit(&reading->samples);
	reading_start_over(reading, path);
	reading->profile.start_time = start_time;
	TRY(reading_open(reading));
	return reading_import(reading, reading_sink(reading));
}

/* A text may have such a name for a frame, but these two formats never do. */
static struct error *check_symbols(const struct reading *reading)
{
	if (reading->format != FORMAT_RECORDING && reading->format != FORMAT_PERF_DATA)
		return NULL;
	vector_each(symbol, &reading->filter.symbols) {
		if (text_starts_with(*symbol, "0x"))
			return option_refuse("--symbols with an address",
					     "keeps the samples there; name the function");
	}
	return NULL;
}

struct error *reading_load(struct reading *reading)
{
	bool has_other_time;

	if (!reading->input.name)
		TRY(reading_open(reading));
	TRY(check_symbols(reading));
	TRY(reading_import(reading, reading_sink(reading)));
	TRY(perf_time_settle(&reading->time, &reading->filter, &reading->profile, reading->format,
			     &has_other_time));
	if (has_other_time)
		TRY(read_again(reading));
	if (!reading->waits.view || profile_metadata(&reading->profile, METADATA_WAITS))
		return NULL;
	return error_create("%s holds no waits; record them with `sonde record --off-cpu`, or read "
			    "it without the options for waits",
			    reading->input.name);
}

static void say_of_input(void *name, const char *sentence)
{
	message("%s%s%s", name ? (const char *)name : "", name ? ": " : "", sentence);
}

static void *name_for_messages(const struct reading *reading)
{
	return reading->is_one_of_several ? (void *)reading->input.name : NULL;
}

void reading_explain_shortfall(const struct reading *reading)
{
	if (!reading->is_quiet && !reading->shows_notes_itself)
		coverage_explain_shortfall(&reading->stack_counts.coverage, &reading->profile,
					   say_of_input, name_for_messages(reading));
}

void reading_complete_names(struct reading *reading)
{
	resymbolize(&reading->profile, reading->search, reading->vmlinux);
	reading_explain_shortfall(reading);
	if (!reading->is_quiet)
		coverage_explain_names(&reading->stack_counts.coverage, &reading->profile,
				       say_of_input, name_for_messages(reading));
	if (reading->waits.shows_wakers && !reading->wall_time.has_waker_stacks &&
	    !reading->is_quiet)
		message("the wakers have no stacks; `sonde record --wakers` takes them, as root");
	if (reading->waits.view)
		wall_time_finish(&reading->wall_time);
}

void reading_explain_nothing(const struct reading *reading)
{
	const struct profile *profile = &reading->profile;
	uint64_t duration = profile->end_time - profile->start_time;

	if (reading->wall_time.idle_threads)
		message("every thread was idle or filtered out; leave out --hide-idle");
	else if (reading->waits.view)
		message(reading->stack_counts.coverage.waits || reading->stack_counts.rejected
				? "no wait passes the filters; `sonde report --off-cpu` shows what "
				  "there is"
				: "the target never waited");
	else if (profile->trace_classes.count && !reading->stack_counts.coverage.samples &&
		 !reading->stack_counts.rejected)
		message("the trace has no calls, spans or stacks; `sonde view` and `sonde trace "
			"analyze` show its events");
	else if (!reading->stack_counts.coverage.samples && !reading->stack_counts.rejected &&
		 !reading->stack_counts.coverage.not_sampled &&
		 !reading->stack_counts.coverage.unplaced)
		message("the recording has no samples%s", profile_metadata(profile, METADATA_WAITS)
								  ? "; --off-cpu shows its waits"
								  : "");
	else if (reading->filter.needs_gil && !reading->stack_counts.coverage.samples)
		message("no sample holds Python's GIL; leave out --gil");
	else if (reading->filter.from > duration)
		message("no sample matches --time; the recording is %.2f s long",
			seconds_of(duration));
	else
		message("no sample matches the filters; `sonde report --children --sort "
			"pid,dso,symbol` shows what there is");
}

/* Modifiers may be left out, and either of an event's names will do. */
static bool is_event_called(const char *event, const char *name)
{
	AUTO_FREE char *bare = string_format("%.*s", (int)strcspn(event, ":"), event);
	struct event_choice choices[2] = { 0 };

	if (text_starts_with(event, name) && strchr(":", event[strlen(name)]))
		return true;
	return event_table_find(bare, &choices[0]) && event_table_find(name, &choices[1]) &&
	       choices[0].type == choices[1].type && choices[0].config[0] == choices[1].config[0];
}

struct error *reading_choose_event(const struct reading *reading, const char *name,
				   uint16_t *chosen)
{
	const struct profile *profile = &reading->profile;
	size_t candidates = 0;
	LOCAL_BUFFER(names);

	*chosen = 0;
	for (uint16_t event = 0; event < (uint16_t)profile->events.count; event++) {
		const char *candidate = profile_text(profile, profile->events.items[event].name);

		if (!name && !stack_counts_total(&reading->stack_counts, event).samples)
			continue;
		buffer_format(&names, "%s%s", names.size ? ", " : "", candidate);
		if ((!name || is_event_called(candidate, name)) &&
		    (!candidates++ || (name && !strcmp(candidate, name))))
			*chosen = event;
	}
	if (name && !candidates && profile_metadata(profile, METADATA_TRACE) &&
	    !reading->wants_calls && TEXT_IS_ANY(name, CALLS_EVENT, SPANS_EVENT))
		return error_create("the recording's %s are in its trace; add --calls", name);
	if (name && !candidates)
		return error_create("the recording has no event '%s'; it has %s", name,
				    buffer_text(&names));
	if (!name && candidates > 1 && !reading->is_quiet)
		message("of the events %s, the first is shown; choose another with -e",
			buffer_text(&names));
	return NULL;
}

struct error *reading_shape(const struct reading *reading, struct stack_choices choices,
			    struct call_tree_shape *shape)
{
	const struct profile *profile = &reading->profile;

	*shape = (struct call_tree_shape){
		.weight = choices.weight && !strcmp(choices.weight, "period") ? WEIGHT_PERIOD
									      : WEIGHT_SAMPLES,
		.shows_inlined = !reading->hides_inlined,
		.shows_lines = choices.shows_lines,
	};
	if (!reading->waits.view) {
		TRY(reading_choose_event(reading, choices.event, &shape->event));
		if (!choices.weight && profile->events.count &&
		    profile_event_is_traced(profile, &profile->events.items[shape->event]))
			shape->weight = WEIGHT_PERIOD;
		return NULL;
	}
	shape->event = reading->wall_time.event;
	shape->weight = WEIGHT_PERIOD;
	return choices.event || choices.weight
		       ? error_usage("waits are shown in microseconds; leave out -e and --weight")
		       : NULL;
}
