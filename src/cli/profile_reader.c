/* Loads a command's input, chooses its event, and explains why a view of it is empty. */
#include "cli/profile_reader.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "cli/options.h"
#include "linux/event_names.h"
#include "linux/rlimits.h"
#include "symbols/resymbolize.h"

/* A script or a remote shell may hand on a pipe that nobody will ever write to. */
#define PIPE_TIMEOUT_MILLISECONDS 2000

void profile_reader_init(struct profile_reader *reader)
{
	*reader = (struct profile_reader){ .input.fd = -1,
					   .search = { OWN_ROOT, .may_download = true } };
	profile_init(&reader->profile);
	stack_counts_init(&reader->stack_counts, &reader->profile, &reader->filter);
}

void profile_reader_deinit(struct profile_reader *reader)
{
	wall_time_deinit(&reader->wall_time);
	stack_counts_deinit(&reader->stack_counts);
	profile_deinit(&reader->profile);
	filter_deinit(&reader->filter);
	input_deinit(&reader->input);
	file_close(&reader->search.root);
	kept_samples_deinit(&reader->samples);
}

void profile_reader_reset(struct profile_reader *reader, const char *path)
{
	bool shows_interpreter_internals = reader->profile.shows_interpreter_internals;

	input_deinit(&reader->input);
	profile_deinit(&reader->profile);
	profile_init(&reader->profile);
	reader->profile.shows_interpreter_internals = shows_interpreter_internals;
	reader->path = path;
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
const char *profile_reader_default_file(bool is_old)
{
	if (access(DEFAULT_RECORDING, F_OK) && !access("perf.data", F_OK))
		return is_old ? "perf.data.old" : "perf.data";
	return is_old ? DEFAULT_RECORDING ".old" : DEFAULT_RECORDING;
}

static const char *default_path(void)
{
	return stdin_has_data() ? "-" : profile_reader_default_file(false);
}

struct error *profile_reader_open(struct profile_reader *reader)
{
	if (reader->symfs && reader->search.root < 0)
		reader->search.root = open(reader->symfs, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (reader->symfs && reader->search.root < 0)
		return error_advise(error_system(errno, "cannot open %s", reader->symfs),
				    "--symfs takes a folder that holds the binaries");
	if (reader->vmlinux && access(reader->vmlinux, R_OK))
		return error_advise(error_system(errno, "cannot read %s", reader->vmlinux),
				    "--vmlinux takes the kernel's uncompressed image");
	rlimits_raise_oom_score();
	TRY(input_init(&reader->input, reader->path ? reader->path : default_path()));
	reader->format = import_detect(&reader->input);
	return NULL;
}

static void keep_with_payload(void *context, const struct sample *sample,
			      const struct sample_payload *payload)
{
	struct profile_reader *reader = context;

	if (filter_accepts_sample(&reader->filter, &reader->profile, sample))
		kept_samples_add(&reader->samples, sample, payload);
	stack_counts_sink(&reader->stack_counts).accept(&reader->stack_counts, sample);
}

static void keep_sample(void *context, const struct sample *sample)
{
	keep_with_payload(context, sample, NULL);
}

struct sample_sink profile_reader_sink(struct profile_reader *reader)
{
	if (reader->keeps_samples)
		return (struct sample_sink){ keep_sample, reader,
					     .accept_with_payload = keep_with_payload };
	if (!reader->waits.view)
		return stack_counts_sink(&reader->stack_counts);
	reader->waits.shows_inlined = !reader->hides_inlined;
	wall_time_init(&reader->wall_time, reader->waits, &reader->profile, &reader->stack_counts);
	return wall_time_sink(&reader->wall_time);
}

struct error *profile_reader_import(struct profile_reader *reader, struct sample_sink sink)
{
	if (reader->waits.view && (reader->filter.needs_interpreter_lock || reader->wants_calls))
		return error_usage("%s; leave it out, or the options for waits",
				   reader->wants_calls ? "--calls shows a trace in place of waits"
						       : "--gil chooses among CPU samples");
	reader->profile.written_at = input_modification_time(&reader->input);
	TRY(import_read(&(struct import){ &reader->input, &reader->profile, sink, reader->search,
					  reader->detail, reader->wants_calls, reader->filter.from,
					  reader->filter.until },
			reader->format));
	if (reader->filter.cpus.count && !profile_has_cpus(&reader->profile))
		return error_create(
			"%s does not say on which CPU each sample was; leave out --cpu, "
			"or give `perf record` --sample-cpu",
			reader->input.name);
	return NULL;
}

/* For a --time whose meaning the first pass over the input has shown. */
static struct error *read_again(struct profile_reader *reader)
{
	uint64_t start_time = reader->profile.start_time;
	uint64_t time_quantum = reader->stack_counts.time_quantum;
	AUTO_FREE char *spelled = perf_time_spell(&reader->filter);
	const char *path = reader->path ? reader->path : reader->input.name;
	bool is_stdin = !strcmp(path, reader->path ? "-" : "stdin");
	struct stat status;

	if (is_stdin || stat(path, &status) ||
	    !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return error_usage("timestamps and percentages in --time, as in perf, need a file "
				   "that can be read twice; name one, or give --time %s",
				   spelled);
	wall_time_deinit(&reader->wall_time);
	stack_counts_deinit(&reader->stack_counts);
	stack_counts_init(&reader->stack_counts, &reader->profile, &reader->filter);
	reader->stack_counts.time_quantum = time_quantum;
	kept_samples_deinit(&reader->samples);
	profile_reader_reset(reader, path);
	reader->profile.start_time = start_time;
	TRY(profile_reader_open(reader));
	return profile_reader_import(reader, profile_reader_sink(reader));
}

/* A text format may name a frame by its address, but recordings and perf.data never do. */
static struct error *check_symbols(const struct profile_reader *reader)
{
	if (reader->format != FORMAT_RECORDING && reader->format != FORMAT_PERF_DATA)
		return NULL;
	vector_each(symbol, &reader->filter.symbols) {
		if (text_starts_with(*symbol, "0x"))
			return option_refuse("--symbols with an address",
					     "keeps the samples there; name the function");
	}
	return NULL;
}

struct error *profile_reader_load(struct profile_reader *reader)
{
	bool has_other_time;

	if (!reader->input.name)
		TRY(profile_reader_open(reader));
	TRY(check_symbols(reader));
	TRY(profile_reader_import(reader, profile_reader_sink(reader)));
	TRY(perf_time_settle(&reader->time, &reader->filter, &reader->profile, reader->format,
			     &has_other_time));
	if (has_other_time)
		TRY(read_again(reader));
	if (!reader->waits.view || profile_metadata(&reader->profile, METADATA_WAITS))
		return NULL;
	return error_create("%s holds no waits; record them with `sonde record --off-cpu`, or read "
			    "it without the options for waits",
			    reader->input.name);
}

static void say_of_input(void *name, const char *sentence)
{
	message("%s%s%s", name ? (const char *)name : "", name ? ": " : "", sentence);
}

static void *name_for_messages(const struct profile_reader *reader)
{
	return reader->is_one_of_several ? (void *)reader->input.name : NULL;
}

void profile_reader_explain_shortfall(const struct profile_reader *reader)
{
	if (!reader->is_quiet && !reader->shows_notes_itself)
		coverage_explain_shortfall(&reader->stack_counts.coverage, &reader->profile,
					   say_of_input, name_for_messages(reader));
}

void profile_reader_symbolize(struct profile_reader *reader)
{
	resymbolize(&reader->profile, reader->search, reader->vmlinux);
	profile_reader_explain_shortfall(reader);
	if (!reader->is_quiet)
		coverage_explain_names(&reader->stack_counts.coverage, &reader->profile,
				       say_of_input, name_for_messages(reader));
	if (reader->waits.shows_wakers && !reader->wall_time.has_waker_stacks && !reader->is_quiet)
		message("the wakers have no stacks; `sonde record --wakers` takes them, as root");
	if (reader->waits.view)
		wall_time_finish(&reader->wall_time);
}

void profile_reader_explain_empty(const struct profile_reader *reader)
{
	const struct profile *profile = &reader->profile;
	uint64_t duration = profile->end_time - profile->start_time;

	if (reader->wall_time.idle_threads)
		message("every thread was idle or filtered out; leave out --hide-idle");
	else if (reader->waits.view)
		message(reader->stack_counts.coverage.waits || reader->stack_counts.rejected
				? "no wait passes the filters; `sonde report --off-cpu` shows what "
				  "there is"
				: "the target never waited");
	else if (profile->trace_classes.count && !reader->stack_counts.coverage.samples &&
		 !reader->stack_counts.rejected)
		message("the trace has no calls, spans or stacks; `sonde view` and `sonde trace "
			"analyze` show its events");
	else if (!reader->stack_counts.coverage.samples && !reader->stack_counts.rejected &&
		 !reader->stack_counts.coverage.not_sampled &&
		 !reader->stack_counts.coverage.unplaced)
		message("the recording has no samples%s", profile_metadata(profile, METADATA_WAITS)
								  ? "; --off-cpu shows its waits"
								  : "");
	else if (reader->filter.needs_interpreter_lock && !reader->stack_counts.coverage.samples)
		message("no sample holds Python's GIL; leave out --gil");
	else if (reader->filter.from > duration)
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

struct error *profile_reader_choose_event(const struct profile_reader *reader, const char *name,
					  uint16_t *chosen)
{
	const struct profile *profile = &reader->profile;
	size_t candidates = 0;
	LOCAL_BUFFER(names);

	*chosen = 0;
	for (uint16_t event = 0; event < (uint16_t)profile->events.count; event++) {
		const char *candidate = profile_text(profile, profile->events.items[event].name);

		if (!name && !stack_counts_total(&reader->stack_counts, event).samples)
			continue;
		buffer_format(&names, "%s%s", names.size ? ", " : "", candidate);
		if ((!name || is_event_called(candidate, name)) &&
		    (!candidates++ || (name && !strcmp(candidate, name))))
			*chosen = event;
	}
	if (name && !candidates && profile_metadata(profile, METADATA_TRACE) &&
	    !reader->wants_calls && TEXT_IS_ANY(name, CALLS_EVENT, SPANS_EVENT))
		return error_create("the recording's %s are in its trace; add --calls", name);
	if (name && !candidates)
		return error_create("the recording has no event '%s'; it has %s", name,
				    buffer_text(&names));
	if (!name && candidates > 1 && !reader->is_quiet)
		message("of the events %s, the first is shown; choose another with -e",
			buffer_text(&names));
	return NULL;
}

struct error *profile_reader_tree_shape(const struct profile_reader *reader,
					struct stack_options stacks, struct call_tree_shape *shape)
{
	const struct profile *profile = &reader->profile;

	*shape = (struct call_tree_shape){
		.weight = stacks.weight && !strcmp(stacks.weight, "period") ? WEIGHT_PERIOD
									    : WEIGHT_SAMPLES,
		.shows_inlined = !reader->hides_inlined,
		.shows_lines = stacks.shows_lines,
	};
	if (!reader->waits.view) {
		TRY(profile_reader_choose_event(reader, stacks.event, &shape->event));
		if (!stacks.weight && profile->events.count &&
		    profile_event_is_traced(profile, &profile->events.items[shape->event]))
			shape->weight = WEIGHT_PERIOD;
		return NULL;
	}
	shape->event = reader->wall_time.event;
	shape->weight = WEIGHT_PERIOD;
	return stacks.event || stacks.weight
		       ? error_usage("waits are shown in microseconds; leave out -e and --weight")
		       : NULL;
}
