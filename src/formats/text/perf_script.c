#include "formats/text/perf_script.h"

#include "formats/named_frames.h"
#include "formats/text/counted_stacks.h"
#include "formats/text/line_cache.h"
#include "formats/text/perf_script_cookies.h"
#include "formats/text/perf_script_header.h"
#include "model/stack_builder.h"

#define OTHER_RECORD "PERF_RECORD_"

struct reader {
	const struct import *import;
	struct profile *profile;
	struct line_reader lines;
	struct line_cache cache;
	struct stack_builder stack;
	bool is_in_sample;
	struct sample sample;
	location_id only_frame; /* from the header's own line */
	struct buffer fields;	/* the same */
	struct script_cookies cookies;
	uint64_t cookie; /* of the sample, or 0 */
	bool is_chain;	 /* the frames are that cookie's, and no sample's */
};

bool perf_script_detect(struct line line)
{
	struct script_header header;
	struct named_frame frame;

	if (line.text[0] == '\t' && parse_perf_frame(line, &frame) &&
	    (frame.library.size || line_starts_with(line, "\t  ")))
		return true;
	if (script_header_parse(line, &header) != SURE_HEADER)
		return false;
	return header.time ||
	       (line_find(line, ";") == line.size &&
		((header.event.size && header.tid >= 0 && !is_digit(header.event.text[0]) &&
		  header.event.text[0] != '[') ||
		 (parse_perf_frame(header.rest, &frame) && !is_count(line_trim(header.rest)))));
}

static void end_sample(struct reader *reader)
{
	struct sample *sample = &reader->sample;

	reader->cache.previous = NULL;
	if (!reader->is_in_sample)
		return;
	reader->is_in_sample = false;
	if (!reader->stack.locations.count && reader->only_frame)
		vector_push(&reader->stack.locations, reader->only_frame);
	sample->stack = stack_builder_finish(&reader->stack, reader->profile);
	struct sample_payload payload = { .raw = { (const uint8_t *)reader->fields.data,
						   reader->fields.size } };

	if (!reader->is_chain)
		profile_include_time(reader->profile, sample->time);
	if (reader->is_chain)
		script_cookies_add_chain(&reader->cookies, reader->cookie, sample->stack);
	else if (reader->cookie)
		script_cookies_add_sample(&reader->cookies, reader->cookie, sample, &payload);
	else
		sink_accept(&reader->import->sink, sample, &payload);
	reader->cookie = 0;
	reader->is_chain = false;
}

static bool start_chain(struct reader *reader, struct line line)
{
	uint64_t cookie = line_ends_in(line_trim(line), ']') ? script_cookie_of_chain(line) : 0;

	if (!cookie)
		return false;
	end_sample(reader);
	reader->cookie = cookie;
	reader->only_frame = 0;
	reader->is_in_sample = reader->is_chain = true;
	return true;
}

static void take_rest(struct reader *reader, struct script_header *header)
{
	struct line fields = script_header_take_fields(header);
	struct named_frame frame;

	reader->fields.size = 0;
	buffer_append(&reader->fields, fields.text, fields.size);
	reader->only_frame = parse_perf_frame(header->rest, &frame)
				     ? named_frame_locate(reader->profile, frame)
				     : 0;
}

static void start_sample(struct reader *reader, struct script_header *header)
{
	struct profile *profile = reader->profile;
	const struct thread *last = &profile->threads.items[reader->sample.thread];

	end_sample(reader);
	/* With --show-task-events and the like. */
	if (line_starts_with(line_trim(header->rest), OTHER_RECORD) ||
	    line_starts_with(header->event, OTHER_RECORD) ||
	    line_starts_with(header->thread_name, OTHER_RECORD))
		return;
	struct sample sample = { .time = header->time,
				 .count = 1,
				 .period = MAX(header->period, 1),
				 .thread = reader->sample.thread,
				 .cpu = header->cpu };

	if (last->tid != header->tid || last->pid != header->pid ||
	    !line_is(header->thread_name, profile_text(profile, last->name))) {
		struct thread thread = { header->pid, header->tid,
					 .name = intern_line(profile, header->thread_name) };

		sample.thread = intern_table_add(&profile->threads, &thread, sizeof(thread));
	}
	sample.event = find_event(profile, header->event.size
						   ? header->event
						   : (struct line){ "samples", strlen("samples") });
	/* That is how `sonde script` prints a stack that came with a count. */
	if (line_starts_with(header->event, SUMMED_EVENT))
		sample.count = sample.period;
	profile->lacks_cpus |= !header->has_cpu;
	reader->sample = sample;
	reader->is_in_sample = true;
	take_rest(reader, header);
}

static void add_frame(struct reader *reader, const struct cached_line *frame)
{
	vector_push(&reader->stack.locations, frame->parsed[0]);
}

static bool take_new_frame(struct reader *reader, struct line line)
{
	struct named_frame frame;
	uint64_t cookie = script_cookie_of_frame(line);

	if (!reader->is_in_sample || !parse_perf_frame(line, &frame))
		return false;
	if (cookie) {
		reader->cookie = cookie;
		return true;
	}
	struct cached_line *cached = line_cache_add(&reader->cache, line);

	cached->parsed[0] = named_frame_locate(reader->profile, frame);
	add_frame(reader, cached);
	return true;
}

/* With -F +srcline, each frame has a second line, indented by two spaces. */
static bool is_source_line(struct line line)
{
	return line.size > 2 && line_starts_with(line, "  ") && !is_blank(line.text[2]) &&
	       (line_find(line, ":") < line.size || line_ends_in(line, ']'));
}

static bool parse_header(struct line line, bool precedes_frames, struct script_header *header)
{
	enum header_evidence evidence =
		line.text[0] == '\t' ? NO_HEADER : script_header_parse(line, header);

	if (evidence == MAYBE_HEADER)
		return !is_blank(line.text[0]) && (header->tid >= 0 || precedes_frames ||
						   line_starts_with(line, OTHER_RECORD));
	return evidence == SURE_HEADER;
}

size_t perf_script_continued_lines(struct line line, struct span rest)
{
	if (!line_starts_with(line, "# cmdline :"))
		return 0;
	for (size_t count = 0; line_take(&rest, &line) && !line_starts_with(line, "# ========");
	     count++) {
		if (line_starts_with(line, "# event :"))
			return count;
	}
	return 0;
}

static void take_line(struct reader *reader, struct line line)
{
	const struct cached_line *known =
		reader->is_in_sample ? line_cache_find(&reader->cache, line) : NULL;
	struct script_header header;

	if (known) {
		add_frame(reader, known);
		return;
	}
	/* A thread's name may start with "#". */
	if (line_is_comment(line) &&
	    (line.size < 2 || is_blank(line.text[1]) || !perf_script_detect(line))) {
		/* A blank line ends a stack; one that follows the header at once may be an
		 * accident. */
		if (!line_trim(line).size && reader->stack.locations.count)
			end_sample(reader);
		for (size_t left = perf_script_continued_lines(line, reader->lines.window); left;
		     left--)
			(void)line_reader_next(&reader->lines, &line);
		return;
	}
	if (start_chain(reader, line))
		return;
	bool precedes_frames = line_reader_peek(&reader->lines, &line) == '\t';

	if (parse_header(line, precedes_frames, &header))
		start_sample(reader, &header);
	else if (!(reader->is_in_sample && is_source_line(line)) && !take_new_frame(reader, line))
		line_reader_reject(&reader->lines, line,
				   reader->is_in_sample ? "a frame or the start of a sample"
							: "the start of a sample");
}

struct error *perf_script_read(const struct import *import)
{
	struct reader reader = { import, import->profile, .cookies.import = import };
	struct line line;

	line_reader_init(&reader.lines, import->input);
	for (;;) {
		const struct cached_line *predicted =
			line_cache_predict(&reader.cache, &reader.lines);

		if (predicted)
			add_frame(&reader, predicted);
		else if (!line_reader_next(&reader.lines, &line))
			break;
		else if (line.size)
			take_line(&reader, line);
		else if (reader.stack.locations.count)
			end_sample(&reader);
	}
	end_sample(&reader);
	script_cookies_finish(&reader.cookies);
	line_reader_deinit(&reader.lines);
	line_cache_deinit(&reader.cache);
	buffer_deinit(&reader.fields);
	stack_builder_deinit(&reader.stack);
	return NULL;
}
