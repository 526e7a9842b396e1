#include "formats/import.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "base/text_encoding.h"
#include "formats/ctf/import.h"
#include "formats/decompress.h"
#include "formats/perf_data/folder.h"
#include "formats/perf_data/reader.h"
#include "formats/pprof/reader.h"
#include "formats/slice_samples.h"
#include "formats/text/dtrace_json.h"
#include "formats/text/perf_script.h"
#include "formats/text/stack_text.h"
#include "recording/format.h"
#include "recording/reader.h"

#define BINARY_SAMPLE 512
#define TEXT_SAMPLE (256 * KIB)

static bool is_binary(struct span start)
{
	size_t controls = 0;

	start.size = MIN(start.size, BINARY_SAMPLE);
	for (size_t i = 0; i < start.size; i++)
		controls +=
			start.data[i] < '\t' || (start.data[i] > '\r' && start.data[i] < '\033');
	return controls * 32 > start.size;
}

/* The first line that only one format can have decides. Folded stacks have no such line. */
static enum format detect_text(struct input *input)
{
	struct span start = input_peek(input, TEXT_SAMPLE);
	enum format format = FORMAT_UNKNOWN;
	bool has_semicolon =
		false; /* without one, a folded line may be chatter that ends in a number */
	struct line line = { 0 };

	while (line_take(&start, &line)) {
		if (perf_script_continued_lines(line, start))
			return FORMAT_PERF_SCRIPT;
		if (line_is_comment(line))
			continue;
		if (dtrace_json_detect(line))
			return FORMAT_D_JSON;
		if (bpftrace_detect(line))
			return FORMAT_BPFTRACE;
		if (perf_script_detect(line))
			return FORMAT_PERF_SCRIPT;
		if (!has_semicolon && bcc_dtrace_detect(line))
			return FORMAT_STACK_BLOCKS;
		if (folded_detect(line)) {
			format = FORMAT_FOLDED;
			has_semicolon |= line_find(line, ";") < line.size;
		}
	}
	/* One folded stack may be longer than the whole sample. */
	return format == FORMAT_UNKNOWN && line.size >= TEXT_SAMPLE / 2 &&
			       memchr(line.text, ';', line.size)
		       ? FORMAT_FOLDED
		       : format;
}

enum format import_detect(struct input *input)
{
	decompress_input(input);
	struct span start = input_peek(input, BINARY_SAMPLE);

	if (input->failure == EISDIR && perf_folder_enter(input))
		return FORMAT_PERF_DATA;
	if (input->failure == EISDIR && faccessat(input->fd, "data.0", F_OK, 0))
		return FORMAT_CTF;
	if (!start.size)
		return FORMAT_UNKNOWN;
	if (!memcmp(start.data, RECORDING_MAGIC, MIN(start.size, strlen(RECORDING_MAGIC))))
		return FORMAT_RECORDING;
	if (perf_data_detect(start))
		return FORMAT_PERF_DATA;
	if (is_binary(start) && !text_encoding_is_marked(start))
		return pprof_detect(start) ? FORMAT_PPROF : FORMAT_UNKNOWN;
	/* A profile that starts with its names can look like text. */
	if (*start.data == PPROF_STRING_TAG && detect_text(input) == FORMAT_UNKNOWN &&
	    pprof_detect(input_peek(input, TEXT_SAMPLE)))
		return FORMAT_PPROF;
	text_encoding_decode_input(input);
	return detect_text(input);
}

static struct error *read_blocks(const struct import *import, struct sample_sink sink,
				 struct recorded_trace *trace)
{
	const struct profile *profile = import->profile;
	const char *name = import->input->name;
	struct recording_health health;

	TRY(recording_read(import->input, import->profile, sink, trace, &health));
	TRY(import_check_limits(import->input));
	if (health.damaged_chunks)
		message("%s is damaged in %" PRIu64
			" place%s; what could be read is used, so copy it again if you can",
			name, health.damaged_chunks, text_plural(health.damaged_chunks));
	else if (!health.finished)
		message("%s is unfinished (still being recorded, killed or cut short); its first "
			"%.1f s are used",
			name, seconds_of(profile->end_time - profile->start_time));
	return NULL;
}

static struct error *read_recording(const struct import *import)
{
	CLEANUP(recorded_trace_deinit) struct recorded_trace trace = { 0 };

	TRY(read_blocks(import,
			import->wants_calls ? (struct sample_sink){ .accept = ignore_sample }
					    : import->sink,
			import->sink.accept_event ? &trace : NULL));
	if (import->wants_calls && !profile_metadata(import->profile, METADATA_TRACE))
		return error_create("%s holds no trace; record with `--trace PATTERN` or "
				    "`--preload functions`, or leave out --calls",
				    import->input->name);
	return ctf_import_stored(import, &trace);
}

struct error *import_stored_trace(const char *path, embedded_files *files)
{
	CLEANUP(recorded_trace_deinit) struct recorded_trace trace = { 0 };
	CLEANUP(profile_deinit) struct profile profile;
	LOCAL_INPUT(input);

	profile_init(&profile);
	TRY(input_init(&input, path));
	TRY(read_blocks(&(struct import){ &input, .profile = &profile },
			(struct sample_sink){ .accept = ignore_sample }, &trace));
	*files = trace.files;
	trace.files = (embedded_files){ 0 };
	return NULL;
}

bool import_is_recording(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, path, FOLLOW_LINKS);
	char start[sizeof(RECORDING_MAGIC)] = "";

	return fd >= 0 && pread(fd, start, sizeof(start) - 1, 0) > 0 &&
	       !strcmp(start, RECORDING_MAGIC);
}

static struct error *refuse(struct input *input)
{
	if (input->failure == EBADMSG)
		return error_create("%s cannot be decompressed; copy it again", input->name);
	if (input->failure == EISDIR)
		return error_create(
			"%s is a folder of `perf record --threads` whose file `data` is missing, "
			"unreadable or damaged; copy the whole folder again",
			input->name);
	if (input->failure)
		return error_system(input->failure, "cannot read %s", input->name);
	if (!input_peek(input, 1).size)
		return error_create("%s is empty; make a recording with `sonde record`",
				    input->name);
	const char *advice = "";

	if (is_binary(input_peek(input, BINARY_SAMPLE)))
		advice = text_starts_with(text_base_name(input->name), "data.")
				 ? "; if `perf record --threads` wrote it, name its folder"
				 : "; " ENCODING_ADVICE;
	return error_create("%s is not a Sonde recording, perf.data, pprof, D's JSON, or the text "
			    "of perf script, folded stacks, bcc, bpftrace or DTrace%s",
			    input->name, advice);
}

static struct error *read_format(const struct import *import, enum format format)
{
	static struct error *(*const readers[])(const struct import *) = {
		[FORMAT_PERF_DATA] = perf_data_read,
		[FORMAT_PPROF] = pprof_read,
		[FORMAT_PERF_SCRIPT] = perf_script_read,
		[FORMAT_FOLDED] = folded_read,
		[FORMAT_CTF] = ctf_import,
		[FORMAT_D_JSON] = dtrace_json_read,
		[FORMAT_BPFTRACE] = bpftrace_read,
		[FORMAT_STACK_BLOCKS] = bcc_dtrace_read,
	};

	if (format == FORMAT_UNKNOWN)
		return refuse(import->input);
	if (format == FORMAT_RECORDING)
		return read_recording(import);
	import->profile->has_unjudged_stacks = true;
	TRY(readers[format](import));
	if (format != FORMAT_CTF)
		import_report_failure(import->input);
	return NULL;
}

/* A trace's calls and spans become samples for a sink that takes no events. */
static struct error *read_adapted(const struct import *import, enum format format)
{
	struct import adapted = *import;
	struct slice_samples samples;

	if (import->sink.accept_event ||
	    (format != FORMAT_CTF && format != FORMAT_D_JSON && !import->wants_calls))
		return read_format(import, format);
	adapted.sink = slice_samples_init(&samples, import->profile, import->sink);
	samples.calls.from = samples.spans.from = import->from;
	samples.calls.until = samples.spans.until = import->until;
	import->profile->has_unjudged_stacks = true;
	struct error *error = read_format(&adapted, format);

	slice_samples_finish(&samples);
	return error;
}

struct error *import_check_limits(const struct input *input)
{
	return input->refusal ? error_create("%s %s", input->name, input->refusal) : NULL;
}

/* Other formats' readers may stop adding events at the limit, so for them it is one too many. */
static struct error *check_event_count(const struct import *import, enum format format)
{
	if (import->profile->events.count < RECORDING_EVENT_LIMIT + (format == FORMAT_RECORDING))
		return NULL;
	return error_create("%s has %d or more kinds of event, which Sonde cannot tell apart; "
			    "record fewer",
			    import->input->name, RECORDING_EVENT_LIMIT);
}

struct error *import_read(const struct import *import, enum format format)
{
	struct error *error = read_adapted(import, format);

	error = error ? error : check_event_count(import, format);
	if (!import->input->refusal)
		return error;
	error_destroy(error);
	return import_check_limits(import->input);
}

void import_report_failure(const struct input *input)
{
	if (input->failure && !input->refusal)
		message("%s is damaged or cut short; what came before that is used", input->name);
}
