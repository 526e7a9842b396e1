#include "views/script.h"

#include <inttypes.h>

#include "arch/kernel_layout.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/not_sampled.h"

enum field {
	COMM = 1 << 0,
	PID = 1 << 1,
	TID = 1 << 2,
	CPU = 1 << 3,
	TIME = 1 << 4,
	PERIOD = 1 << 5,
	EVENT = 1 << 6,
	IP = 1 << 7,
	SYM = 1 << 8,
	SYMOFF = 1 << 9,
	DSO = 1 << 10,
	SRCLINE = 1 << 11,
	/* A tracepoint's own fields. It is accepted because common recipes ask for it. */
	TRACE = 1 << 12,
};

#define USUAL_FIELDS (COMM | TID | CPU | TIME | PERIOD | EVENT | IP | SYM | SYMOFF | DSO)

/* Beyond these, a weighted sample is printed once, with all of its period. */
#define MEAN_COUNT_LIMIT 1024
#define SPARE_REPEATS 100000

struct writer {
	const struct profile *profile;
	struct script_style style;
	struct frame_cache cache;
	struct strings lines; /* each location's frames, as they are printed in a stack */
	string_id *line_ids;
	frame_vector frames;
};

struct error *script_fields_parse(uint32_t *fields, const char *list)
{
	static const char *const names[] = { "comm",   "pid",	  "tid",  "cpu", "time",
					     "period", "event",	  "ip",	  "sym", "symoff",
					     "dso",    "srcline", "trace" };
	/* perf lets the list start with a kind of event, as in "sw:comm,tid". */
	AUTO_FREE char *copy = string_copy(strchr(list, ':') ? strchr(list, ':') + 1 : list);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		bool is_change = *word == '+' || *word == '-';
		size_t index = 0;

		while (index < COUNT_OF(names) && strcmp(word + is_change, names[index]) != 0)
			index++;
		if (index == COUNT_OF(names))
			return error_usage("unknown field '%s'; choose from " SCRIPT_FIELD_NAMES,
					   word);
		if (is_change && !*fields)
			*fields = USUAL_FIELDS;
		*fields = *word == '-' ? *fields & ~(1U << index) : *fields | 1U << index;
	}
	return NULL;
}

/* A recording has no runtime addresses. These are the file's own, as objdump shows them. */
static uint64_t address_of(const struct module *module, const struct location *location)
{
	if (module->addressing == ADDRESS_OPAQUE)
		return location->function_offset;
	return location->address +
	       (module->addressing == ADDRESS_KERNEL_TEXT ? KERNEL_LINK_ADDRESS : 0);
}

static void append_library(struct buffer *out, const struct profile *profile,
			   const struct frame *frame)
{
	const char *path = profile_text(profile, profile->modules.items[frame->module].path);

	buffer_append_text(out, " (");
	/* Tools know generated code by this name. */
	if (text_starts_with(path, JIT_MODULE_PREFIX))
		buffer_format(out, "/tmp/perf-%lu.map",
			      strtoul(path + strlen(JIT_MODULE_PREFIX), NULL, 10));
	else if (frame->is_inlined)
		buffer_append_text(out, "inlined");
	else if (!*path || !strcmp(path, NOT_SAMPLED_NAME)) /* tools take no space here */
		buffer_append_text(out, "[unknown]");
	else
		text_append_printable(out, path);
	buffer_append_byte(out, ')');
}

static void append_frame(struct writer *writer, const struct location *location,
			 const struct frame *frame, struct buffer *out)
{
	uint32_t fields = writer->style.fields;
	string_id name = fields & DSO ? frame_name_in_library(&writer->cache, frame) : frame->name;

	buffer_format(out, "%16" PRIx64,
		      address_of(&writer->profile->modules.items[location->module], location));
	if (fields & SYM)
		buffer_format(out, " %s", frame_text(&writer->cache, name));
	/* Unnamed code has one too: readers strip the last offset, and must leave the name's own.
	 */
	if (fields & SYM && fields & SYMOFF && location->module)
		buffer_format(out, "+0x%x", location->function_offset);
	if (fields & DSO)
		append_library(out, writer->profile, frame);
	if (fields & SRCLINE)
		buffer_format(out, "\n  %s:%u",
			      frame->file ? frame_text(&writer->cache, frame->file) : "??",
			      frame->line);
}

static const char *lines_of(struct writer *writer, location_id id)
{
	struct frame_range range = frames_of_location(&writer->cache, id);
	LOCAL_BUFFER(text);

	for (uint32_t i = 0; !writer->line_ids[id] && i < range.count; i++) {
		buffer_append_byte(&text, '\t');
		append_frame(writer, &writer->profile->locations.items[id],
			     &writer->cache.frames.items[range.first + i], &text);
		buffer_append_byte(&text, '\n');
	}
	if (text.size)
		writer->line_ids[id] = strings_intern(&writer->lines, buffer_text(&text));
	return strings_get(&writer->lines, writer->line_ids[id]);
}

static void append_header(struct writer *writer, const struct sample *sample, struct buffer *out)
{
	const struct profile *profile = writer->profile;
	const struct thread *thread = &profile->threads.items[sample->thread];
	uint32_t fields = writer->style.fields;
	bool shows_nanoseconds = writer->style.shows_nanoseconds;

	/* stackcollapse-perf.pl misreads a name of one letter unless it is padded. */
	if (fields & COMM)
		buffer_format(out, "%*s ", writer->style.hides_stacks ? 16 : -2,
			      frame_text(&writer->cache,
					 frame_cache_thread_name(&writer->cache, sample->thread)));
	if (fields & PID && fields & TID)
		buffer_format(out, "%5d/%-5d ", MAX(thread->pid, 0), MAX(thread->tid, 0));
	else if (fields & (PID | TID))
		buffer_format(out, "%5d ", MAX(fields & PID ? thread->pid : thread->tid, 0));
	if (fields & CPU && !profile->lacks_cpus && !profile->has_only_sums)
		buffer_format(out, "[%03d] ", (int32_t)sample->cpu); /* perf's unknown is -01 too */
	if (fields & TIME)
		buffer_format(out, "%5" PRIu64 ".%0*" PRIu64 ": ", sample->time / SECOND,
			      shows_nanoseconds ? 9 : 6,
			      sample->time % SECOND / (shows_nanoseconds ? 1 : 1000));
	if (fields & PERIOD)
		buffer_format(out, "%10" PRIu64 " ",
			      profile->has_only_sums ? sample->count : sample->period);
	if (fields & EVENT) {
		const char *event =
			profile_text(profile, profile->events.items[sample->event].name);

		if (profile->has_only_sums && strcmp(event, SUMMED_EVENT) != 0)
			buffer_append_text(out, SUMMED_EVENT "/");
		text_append_printable(out, event);
		buffer_append_text(out, ": ");
	}
}

static void append_sample(struct writer *writer, const struct sample *sample, struct buffer *out)
{
	const struct profile *profile = writer->profile;
	stack_id top = sample->stack;

	while (frame_cache_hides(&writer->cache, sample->stack,
				 profile->stacks.items[top].location))
		top = profile->stacks.items[top].caller;
	location_id innermost = profile->stacks.items[top].location;

	append_header(writer, sample, out);
	if (writer->style.fields & IP && writer->style.hides_stacks) {
		struct frame_range range = frames_of_location(&writer->cache, innermost);

		buffer_append_byte(out, ' ');
		append_frame(writer, &profile->locations.items[innermost],
			     &writer->cache.frames.items[range.first + range.count - 1], out);
	} else if (writer->style.fields & IP) {
		buffer_append_byte(out, '\n');
		for (stack_id id = top; id; id = profile->stacks.items[id].caller) {
			location_id location = profile->stacks.items[id].location;

			if (!frame_cache_hides(&writer->cache, sample->stack, location))
				buffer_append_text(out, lines_of(writer, location));
		}
		if (sample->cut)
			buffer_format(out, "\t%16d " CUT_FRAME_NAME " ([unknown])\n", 0);
	}
	buffer_append_byte(out, '\n');
}

/* A made-up file could ask for endless text. */
static bool can_repeat_samples(const struct profile *profile, const sample_vector *samples)
{
	uint64_t total = 0;

	vector_each(sample, samples)
		total += sample->count;
	return !profile->has_only_sums &&
	       total <= samples->count * MEAN_COUNT_LIMIT + SPARE_REPEATS;
}

/* Some readers of this text count samples and some add up periods. This is right for both. */
static void write_repeated(struct writer *writer, struct sample sample, uint64_t times,
			   struct output *output)
{
	for (uint64_t left = sample.period; times && !output->failure; times--) {
		sample.period = left / times;
		left -= sample.period;
		append_sample(writer, &sample, &output->pending);
		output_drain(output);
	}
}

static int compare_times(const void *left, const void *right)
{
	const struct sample *a = left;
	const struct sample *b = right;

	return COMPARE(a->time, b->time);
}

size_t script_write(const struct profile *profile, sample_vector *samples,
		    const struct filter *filter, struct script_style style, struct output *output)
{
	struct writer writer = { .profile = profile,
				 .style = style,
				 .line_ids = NEW_ARRAY(string_id, profile->locations.count) };
	bool filters_frames = filter->libraries.count || filter->symbols.count;
	bool repeats = can_repeat_samples(profile, samples);
	size_t written = 0;

	writer.style.fields = style.fields ? style.fields : USUAL_FIELDS;
	frame_cache_init(&writer.cache, profile, !style.hides_inlined);
	strings_init(&writer.lines);
	if (profile->end_time > profile->start_time)
		vector_sort(samples, compare_times);
	for (size_t i = 0; i < samples->count && !output->failure; i++) {
		if (filters_frames)
			frames_of_stack(&writer.cache, samples->items[i].stack, &writer.frames);
		if (filters_frames &&
		    !filter_accepts_any_frame(filter, &writer.cache, &writer.frames))
			continue;
		write_repeated(&writer, samples->items[i],
			       repeats ? MAX(samples->items[i].count, 1) : 1, output);
		written++;
	}
	frame_cache_deinit(&writer.cache);
	strings_deinit(&writer.lines);
	vector_deinit(&writer.frames);
	free(writer.line_ids);
	return written;
}
