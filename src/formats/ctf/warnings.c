#include "formats/ctf/warnings.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"

/* The caller frees it. */
static char *spell_range(const struct ctf_printer *printer, int64_t begin, int64_t end)
{
	LOCAL_BUFFER(text);

	if (begin == CTF_NO_TIME && end == CTF_NO_TIME)
		return string_copy("at an unknown time");
	buffer_append_text(&text, begin == CTF_NO_TIME ? "before "
				  : end == CTF_NO_TIME ? "after "
						       : "between ");
	if (begin != CTF_NO_TIME)
		ctf_print_time(printer, begin, &text);
	if (begin != CTF_NO_TIME && end != CTF_NO_TIME)
		buffer_append_text(&text, " and ");
	if (end != CTF_NO_TIME)
		ctf_print_time(printer, end, &text);
	return string_copy(buffer_text(&text));
}

void ctf_report_loss(const struct ctf_printer *printer, const struct ctf_loss *loss)
{
	const struct ctf_trace *trace = loss->file->trace;
	AUTO_FREE char *range = spell_range(printer, ctf_shown_time(printer, trace, loss->begin),
					    ctf_shown_time(printer, trace, loss->end));

	message("%" PRIu64 " %s%s discarded %s, in %s", loss->count,
		loss->is_of_packets ? "packet" : "event", loss->count == 1 ? " was" : "s were",
		range, loss->file->path);
}

static void report_step(const struct ctf_printer *printer, const struct ctf_clock_step *step,
			uint64_t offset)
{
	AUTO_FREE char *range = spell_range(printer, (int64_t)(offset + step->earliest),
					    (int64_t)(offset + step->latest));
	double seconds = (double)(int64_t)(step->offset_after - step->offset_before) / SECOND;

	message(step->is_suspend ? "the machine was suspended for %.3f s %s; %s"
				 : "the wall clock was stepped by %+.3f s %s; %s",
		seconds, range,
		"the trace's times leave that out, to keep order and durations, and `sonde trace "
		"view --wall-clock` puts it in");
}

static bool is_told_earlier(const struct ctf_reader *reader, size_t index,
			    const struct ctf_clock_step *step)
{
	for (size_t i = 0; i < index; i++) {
		const struct ctf_clock_steps *steps = reader->traces.items[i]->clock_steps;

		for (uint32_t k = 0; steps && k < steps->count; k++) {
			if (steps->items[k].latest == step->latest &&
			    steps->items[k].offset_after == step->offset_after)
				return true;
		}
	}
	return false;
}

void ctf_report_clock_steps(const struct ctf_printer *printer, const struct ctf_reader *reader)
{
	for (size_t i = 0; i < reader->traces.count; i++) {
		const struct ctf_trace *trace = reader->traces.items[i];

		for (uint32_t k = 0; trace->clock_steps && k < trace->clock_steps->count; k++) {
			const struct ctf_clock_step *step = &trace->clock_steps->items[k];

			if (!is_told_earlier(reader, i, step))
				report_step(printer, step,
					    printer->shows_wall_clock
						    ? step->offset_before
						    : (uint64_t)ctf_clock_time(
							      trace->metadata.clocks.items, 0));
		}
	}
}

void ctf_report_session_steps(const struct ctf_clock_steps *steps)
{
	for (uint32_t i = 0; i < MIN(steps->count, CTF_MOST_CLOCK_STEPS); i++)
		report_step(&(struct ctf_printer){ .shows_date = true }, &steps->items[i],
			    steps->items[i].offset_before);
}
