#include "formats/text/stackcollapse.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/message.h"
#include "base/text.h"
#include "formats/text/line_cache.h"
#include "model/stack_builder.h"

/* A cached line's parsed value: one of these, or else a string's id plus FIRST_NAME. */
enum {
	NOT_YET_NAMED,
	DROPPED,
	FIRST_NAME,
};

struct collapser {
	const struct collapse_style *style;
	struct line_reader lines;
	struct line_cache cache;
	/* Only its strings and stacks are used, and the stacks hold strings in place of locations.
	 */
	struct profile profile;
	struct stack_builder stack;
	VECTOR(uint64_t) weights; /* by stack */
	struct buffer thread;	  /* empty outside a sample */
	struct buffer event;
	bool warned_of_events;
	bool is_java;
	uint64_t period;
};

static void end_sample(struct collapser *collapser)
{
	collapser->cache.previous = NULL;
	if (!collapser->thread.size)
		return;
	vector_push(&collapser->stack.locations,
		    strings_intern_sized(&collapser->profile.strings, collapser->thread.data,
					 collapser->thread.size));
	stack_id stack = stack_builder_finish(&collapser->stack, &collapser->profile);

	*vector_slot(&collapser->weights, stack) += collapser->period;
	collapser->thread.size = 0;
}

static void start_sample(struct collapser *collapser, const struct collapse_header *header)
{
	if (header->event.size && !collapser->event.size)
		buffer_append(&collapser->event, header->event.text, header->event.size);
	if (header->event.size && !line_is(header->event, buffer_text(&collapser->event))) {
		if (!collapser->style->event && !collapser->warned_of_events)
			message("only the first event, %s, is shown; choose another with -e",
				buffer_text(&collapser->event));
		collapser->warned_of_events = true;
		return;
	}
	collapse_name_thread(header, collapser->style, &collapser->thread);
	collapser->is_java = line_starts_with(header->name, "java");
	collapser->period = header->period;
}

static uint32_t parse_frame(struct collapser *collapser, struct line line)
{
	LOCAL_BUFFER(name);
	enum collapsed_frame outcome =
		collapse_name_frame(line, collapser->style, collapser->is_java, &name);

	if (outcome == FRAME_NAMED)
		return FIRST_NAME + strings_intern(&collapser->profile.strings, buffer_text(&name));
	return outcome == FRAME_DROPPED ? DROPPED : NOT_YET_NAMED;
}

static void add_frame(struct collapser *collapser, struct cached_line *frame)
{
	uint32_t *parsed = &frame->parsed[collapser->is_java];

	if (*parsed == NOT_YET_NAMED)
		*parsed = parse_frame(collapser, frame->line);
	if (collapser->thread.size && *parsed >= FIRST_NAME)
		vector_push(&collapser->stack.locations, *parsed - FIRST_NAME);
}

static void take_line(struct collapser *collapser, struct line line)
{
	struct collapse_header header;

	if (line.size && line.text[0] == '#')
		return;
	if (!line_trim(line).size) {
		end_sample(collapser);
	} else if (collapse_parse_header(line, &header)) {
		start_sample(collapser, &header);
	} else {
		struct cached_line *frame = line_cache_find(&collapser->cache, line);

		if (frame || parse_frame(collapser, line) != NOT_YET_NAMED)
			add_frame(collapser,
				  frame ? frame : line_cache_add(&collapser->cache, line));
		else
			line_reader_reject(&collapser->lines, line,
					   "one that stackcollapse-perf.pl reads");
	}
}

struct folded_line {
	char *text;
	uint64_t weight;
};

static int compare_lines(const void *left, const void *right)
{
	return strcmp(((const struct folded_line *)left)->text,
		      ((const struct folded_line *)right)->text);
}

static char *spell_stack(const struct profile *profile, stack_id stack)
{
	LOCAL_VECTOR(string_id, names);
	struct buffer text = { 0 };

	for (; stack; stack = profile->stacks.items[stack].caller)
		vector_push(&names, profile->stacks.items[stack].location);
	for (size_t i = names.count; i--;) {
		buffer_append_text(&text, profile_text(profile, names.items[i]));
		if (i)
			buffer_append_byte(&text, ';');
	}
	return buffer_text(&text);
}

static void write_lines(const struct collapser *collapser, struct output *output)
{
	LOCAL_VECTOR(struct folded_line, lines);
	bool is_terminal = isatty(output->fd);

	for (stack_id id = 0; id < collapser->weights.count; id++) {
		if (collapser->weights.items[id])
			vector_push(&lines, { spell_stack(&collapser->profile, id),
					      collapser->weights.items[id] });
	}
	if (!lines.count)
		message("%s has no stacks that stackcollapse-perf.pl would fold; try without "
			"--compat",
			collapser->lines.input->name);
	vector_sort(&lines, compare_lines);
	vector_each(line, &lines) {
		AUTO_FREE char *text = line->text;

		if (line < &vector_last(&lines) && !strcmp(text, line[1].text)) {
			line[1].weight += line->weight;
			continue;
		}
		(is_terminal ? text_append_printable : buffer_append_text)(&output->pending, text);
		buffer_format(&output->pending, " %" PRIu64 "\n", line->weight);
		output_drain(output);
	}
}

void collapse_perf_script(struct input *input, const struct collapse_style *style,
			  struct output *output)
{
	struct collapser collapser = { .style = style };
	struct line line;

	profile_init(&collapser.profile);
	line_reader_init(&collapser.lines, input);
	if (style->event)
		buffer_append_text(&collapser.event, style->event);
	for (;;) {
		struct cached_line *predicted =
			line_cache_predict(&collapser.cache, &collapser.lines);

		if (predicted)
			add_frame(&collapser, predicted);
		else if (line_reader_next(&collapser.lines, &line))
			take_line(&collapser, line);
		else
			break;
	}
	end_sample(&collapser);
	write_lines(&collapser, output);
	line_reader_deinit(&collapser.lines);
	line_cache_deinit(&collapser.cache);
	stack_builder_deinit(&collapser.stack);
	profile_deinit(&collapser.profile);
	vector_deinit(&collapser.weights);
	buffer_deinit(&collapser.thread);
	buffer_deinit(&collapser.event);
}
