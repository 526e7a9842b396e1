#include "views/script/script.h"

#include <inttypes.h>

#include "arch/x86_64/kernel_layout.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/not_sampled.h"
#include "views/script/tracepoint_fields.h"

/* Beyond these limits, a weighted sample is printed once, with all of its period. */
#define MEAN_COUNT_LIMIT 1024
#define SPARE_REPEATS 100000

struct writer {
	const struct profile *profile;
	struct script_style style;
	struct frame_cache cache;
	struct strings lines; /* each location's frames, as they are printed in a stack */
	string_id *line_ids[SCRIPT_KIND_COUNT];
	frame_vector frames;
	/* Of the sample at hand: */
	struct script_event event;
	uint32_t fields;
	const char *trace;
};

/* A recording has no run-time addresses. These are link-time ones, as objdump shows them. */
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
	/* Tools know JIT code by this name. */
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
	uint32_t fields = writer->fields;
	string_id name =
		fields & SCRIPT_DSO ? frame_name_in_library(&writer->cache, frame) : frame->name;

	buffer_format(out, "%16" PRIx64,
		      address_of(&writer->profile->modules.items[location->module], location));
	if (fields & SCRIPT_SYM)
		buffer_format(out, " %s", frame_text(&writer->cache, name));
	/*
	 * Code without a symbol has an offset too: readers strip the last one, and must leave the
	 * name's.
	 */
	if (fields & SCRIPT_SYM && fields & SCRIPT_SYMOFF && location->module)
		buffer_format(out, "+0x%x", location->function_offset);
	if (fields & SCRIPT_DSO)
		append_library(out, writer->profile, frame);
	if (fields & SCRIPT_SRCLINE)
		buffer_format(out, "\n  %s:%u",
			      frame->file ? frame_text(&writer->cache, frame->file) : "??",
			      frame->line);
}

static const char *lines_of(struct writer *writer, location_id id)
{
	struct frame_range range = frames_of_location(&writer->cache, id);
	string_id *line_id = &writer->line_ids[writer->event.kind][id];
	LOCAL_BUFFER(text);

	for (uint32_t i = 0; !*line_id && i < range.count; i++) {
		buffer_append_byte(&text, '\t');
		append_frame(writer, &writer->profile->locations.items[id],
			     &writer->cache.frames.items[range.first + i], &text);
		buffer_append_byte(&text, '\n');
	}
	if (text.size)
		*line_id = strings_intern(&writer->lines, buffer_text(&text));
	return strings_get(&writer->lines, *line_id);
}

static void append_header(struct writer *writer, const struct sample *sample, struct buffer *out)
{
	const struct profile *profile = writer->profile;
	const struct thread *thread = &profile->threads.items[sample->thread];
	uint32_t fields = writer->fields;
	bool shows_nanoseconds = writer->style.shows_nanoseconds;

	/* stackcollapse-perf.pl misreads a name of one letter unless it is padded. */
	if (fields & SCRIPT_COMM)
		buffer_format(out, "%*s ", writer->style.hides_stacks ? 16 : -2,
			      frame_text(&writer->cache,
					 frame_cache_thread_name(&writer->cache, sample->thread)));
	if (fields & SCRIPT_PID && fields & SCRIPT_TID)
		buffer_format(out, "%5d/%-5d ", MAX(thread->pid, 0), MAX(thread->tid, 0));
	else if (fields & (SCRIPT_PID | SCRIPT_TID))
		buffer_format(out, "%5d ", MAX(fields & SCRIPT_PID ? thread->pid : thread->tid, 0));
	if (fields & SCRIPT_CPU && profile_has_cpus(profile))
		buffer_format(out, "[%03d] ", (int32_t)sample->cpu); /* perf's unknown is -01 too */
	if (fields & SCRIPT_TIME)
		buffer_format(out, "%5" PRIu64 ".%0*" PRIu64 ": ", sample->time / SECOND,
			      shows_nanoseconds ? 9 : 6,
			      sample->time % SECOND / (shows_nanoseconds ? 1 : 1000));
	if (fields & SCRIPT_PERIOD)
		buffer_format(out, "%10" PRIu64 " ",
			      profile->has_only_sums ? sample->count : sample->period);
	if (fields & SCRIPT_EVENT) {
		const char *event =
			profile_text(profile, profile->events.items[sample->event].name);

		if (profile->has_only_sums && strcmp(event, SUMMED_EVENT) != 0)
			buffer_append_text(out, SUMMED_EVENT "/");
		text_append_printable(out, event);
		buffer_append_text(out, ": ");
	}
}

static void append_payload(const struct writer *writer, const struct sample_payload *payload,
			   struct buffer *out)
{
	if (writer->fields & SCRIPT_TRACE)
		text_append_printable(out, writer->trace);
	if (!(writer->fields & SCRIPT_ADDR) || !payload || !payload->has_address)
		return;
	buffer_format(out, "%16" PRIx64, payload->address);
	/* perf has these columns there. Sonde does not follow the mappings of data. */
	if (writer->event.is_page_fault && writer->fields & SCRIPT_SYM)
		buffer_append_text(out, " [unknown]");
	if (writer->event.is_page_fault && writer->fields & SCRIPT_DSO)
		buffer_append_text(out, " ([unknown])");
}

static void append_stack(struct writer *writer, const struct sample *sample, struct buffer *out)
{
	const struct stack *stacks = writer->profile->stacks.items;
	uint64_t room = writer->style.max_stack ? writer->style.max_stack : UINT64_MAX;

	for (stack_id id = sample->stack; id && room; id = stacks[id].caller) {
		if (frame_cache_hides(&writer->cache, sample->stack, stacks[id].location))
			continue;
		buffer_append_text(out, lines_of(writer, stacks[id].location));
		room--;
	}
	if (sample->cut && room)
		buffer_format(out, "\t%16d " CUT_FRAME_NAME " ([unknown])\n", 0);
}

static void append_innermost(struct writer *writer, const struct sample *sample, struct buffer *out)
{
	const struct stack *stacks = writer->profile->stacks.items;
	stack_id top = sample->stack;

	while (frame_cache_hides(&writer->cache, sample->stack, stacks[top].location))
		top = stacks[top].caller;
	struct frame_range range = frames_of_location(&writer->cache, stacks[top].location);

	append_frame(writer, &writer->profile->locations.items[stacks[top].location],
		     &writer->cache.frames.items[range.first + range.count - 1], out);
}

static void append_sample(struct writer *writer, const struct kept_sample *kept, struct buffer *out)
{
	append_header(writer, &kept->sample, out);
	append_payload(writer, kept->payload, out);
	if (writer->fields & SCRIPT_IP) {
		buffer_append_byte(out, writer->style.hides_stacks ? ' ' : '\n');
		if (writer->style.hides_stacks)
			append_innermost(writer, &kept->sample, out);
		else
			append_stack(writer, &kept->sample, out);
	}
	buffer_append_byte(out, '\n');
}

/* A made-up file could ask for endless text. */
static bool can_repeat_samples(const struct profile *profile, const struct kept_samples *samples)
{
	uint64_t total = 0;

	vector_each(kept, &samples->each)
		total += kept->sample.count;
	return !profile->has_only_sums &&
	       total <= samples->each.count * MEAN_COUNT_LIMIT + SPARE_REPEATS;
}

/* A weighted sample is repeated: some readers of this text count samples, and some add periods. */
static void write_repeated(struct writer *writer, struct kept_sample kept, uint64_t times,
			   struct output *output)
{
	for (uint64_t left = kept.sample.period; times && !output->failure; times--) {
		kept.sample.period = left / times;
		left -= kept.sample.period;
		append_sample(writer, &kept, &output->pending);
		if (writer->style.times == TIMES_FROM_PREVIOUS)
			kept.sample.time = 0;
		output_drain(output);
	}
}

static int compare_times(const void *left, const void *right)
{
	const struct kept_sample *a = left;
	const struct kept_sample *b = right;

	return COMPARE(a->sample.time, b->sample.time);
}

static struct script_event event_of(const struct writer *writer, const struct sample *sample)
{
	return writer->style.events ? writer->style.events[sample->event]
				    : (struct script_event){ 0 };
}

static bool is_shown(struct writer *writer, const struct filter *filter,
		     const struct sample *sample)
{
	if (!writer->style.fields.of_kind[event_of(writer, sample).kind])
		return false;
	if (!filter->libraries.count && !filter->symbols.count)
		return true;
	frames_of_stack(&writer->cache, sample->stack, &writer->frames);
	return filter_accepts_any_frame(filter, &writer->cache, &writer->frames);
}

static void choose_samples(struct writer *writer, const struct filter *filter,
			   struct kept_samples *samples)
{
	size_t count = 0;

	vector_each(kept, &samples->each) {
		if (is_shown(writer, filter, &kept->sample))
			samples->each.items[count++] = *kept;
	}
	samples->each.count = count;
	if (writer->profile->end_time > writer->profile->start_time)
		vector_sort(&samples->each, compare_times);
}

static void write_samples(struct writer *writer, const struct kept_samples *samples,
			  struct output *output)
{
	CLEANUP(tracepoint_fields_deinit) struct tracepoint_fields traces;
	bool shows_traces = writer->style.fields.of_kind[SCRIPT_KIND_TRACEPOINT] & SCRIPT_TRACE;
	bool repeats = can_repeat_samples(writer->profile, samples);
	uint64_t origin = 0;

	tracepoint_fields_init(&traces, writer->profile, samples);
	for (size_t i = 0; i < samples->each.count && !output->failure; i++) {
		struct kept_sample kept = samples->each.items[i];

		if (writer->style.times != TIMES_AS_RECORDED &&
		    (!i || writer->style.times == TIMES_FROM_PREVIOUS))
			origin = samples->each.items[i ? i - 1 : 0].sample.time;
		kept.sample.time -= origin;
		writer->event = event_of(writer, &kept.sample);
		writer->fields = writer->style.fields.of_kind[writer->event.kind];
		writer->trace = shows_traces ? tracepoint_fields_next(&traces) : "";
		write_repeated(writer, kept, repeats ? MAX(kept.sample.count, 1) : 1, output);
	}
}

size_t script_write(const struct profile *profile, struct kept_samples *samples,
		    const struct filter *filter, struct script_style style, struct output *output)
{
	struct writer writer = { .profile = profile, .style = style };

	for (int kind = 0; kind < SCRIPT_KIND_COUNT; kind++)
		writer.line_ids[kind] = NEW_ARRAY(string_id, profile->locations.count);
	frame_cache_init(&writer.cache, profile, !style.hides_inlined);
	strings_init(&writer.lines);
	choose_samples(&writer, filter, samples);
	write_samples(&writer, samples, output);
	frame_cache_deinit(&writer.cache);
	strings_deinit(&writer.lines);
	vector_deinit(&writer.frames);
	for (int kind = 0; kind < SCRIPT_KIND_COUNT; kind++)
		free(writer.line_ids[kind]);
	return samples->each.count;
}
