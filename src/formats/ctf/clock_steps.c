#include "formats/ctf/clock_steps.h"

#include <inttypes.h>

#include "base/text.h"

#define ENV_PREFIX "sonde_clock_step_"

static const char *const causes[] = { "set ", "suspend " };

void ctf_clock_steps_describe(const struct ctf_clock_steps *steps, struct buffer *text)
{
	for (uint32_t i = 0; i < steps->count; i++) {
		const struct ctf_clock_step *step = &steps->items[i];

		buffer_format(text,
			      "\t" ENV_PREFIX "%" PRIu32 " = \"%s%" PRIu64 " %" PRIu64 " %" PRIu64
			      " %" PRIu64 "\";\n",
			      i + 1, causes[step->is_suspend], step->earliest, step->latest,
			      step->offset_before, step->offset_after);
	}
}

static bool parse_step(const char *text, struct ctf_clock_step *step)
{
	uint64_t *numbers[] = { &step->earliest, &step->latest, &step->offset_before,
				&step->offset_after };

	step->is_suspend = text_starts_with(text, causes[true]);
	if (!text_starts_with(text, causes[step->is_suspend]))
		return false;
	text += strlen(causes[step->is_suspend]);
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		char *end;

		*numbers[i] = strtoull(text, &end, 10);
		if (end == text)
			return false;
		text = end;
	}
	return !*text;
}

const struct ctf_clock_steps *ctf_clock_steps_read(struct ctf_metadata *metadata)
{
	struct ctf_clock_steps steps = { 0 };

	vector_each(entry, &metadata->environment) {
		if (steps.count < CTF_MOST_CLOCK_STEPS && text_starts_with(entry->name, ENV_PREFIX))
			steps.count += parse_step(entry->value, &steps.items[steps.count]);
	}
	if (!steps.count || metadata->clocks.count != 1)
		return NULL;
	return memcpy(arena_allocate(&metadata->arena, sizeof(steps)), &steps, sizeof(steps));
}

bool ctf_clock_steps_offset_at(const struct ctf_clock_steps *steps, uint64_t time, uint64_t *offset)
{
	*offset = steps->items->offset_before;
	for (uint32_t i = 0; i < steps->count && time > steps->items[i].earliest; i++) {
		if (time < steps->items[i].latest)
			return false;
		*offset = steps->items[i].offset_after;
	}
	return true;
}
