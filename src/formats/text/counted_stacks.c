#include "formats/text/counted_stacks.h"

#define MOST_DECIMALS 9
#define LONGEST_COUNT 40
/* Sums of the scaled counts must fit in 64 bits. */
#define LARGEST_TOTAL 9e18L

void counted_stacks_init(struct counted_stacks *stacks, const struct import *import)
{
	*stacks = (struct counted_stacks){ .import = import };
	line_reader_init(&stacks->lines, import->input);
}

static bool parse_count(struct line word, long double *count)
{
	char text[LONGEST_COUNT + 1] = "";
	uint64_t whole;
	char *end;

	if (line_parse_number(word, 10, &whole)) {
		*count = whole;
		return true;
	}
	if (!word.size || word.size > LONGEST_COUNT ||
	    !(is_digit(word.text[0]) || word.text[0] == '.'))
		return false;
	memcpy(text, word.text, word.size);
	*count = strtold(text, &end);
	return end == text + word.size && !strpbrk(text, "xX") && *count <= LARGEST_TOTAL;
}

bool is_count(struct line word)
{
	long double count;

	return parse_count(word, &count);
}

static uint64_t scale(long double count, unsigned decimals)
{
	while (decimals--)
		count *= 10;
	return (uint64_t)(MIN(count, LARGEST_TOTAL) + 0.5L);
}

static bool is_exact(long double count, unsigned decimals)
{
	long double scaled = count;

	for (unsigned i = 0; i < decimals; i++)
		scaled *= 10;
	long double error = scaled - scale(count, decimals);

	return error <= scaled * 1e-15L && -error <= scaled * 1e-15L;
}

void counted_stacks_add_frame(struct counted_stacks *stacks, struct named_frame frame)
{
	vector_push(&stacks->stack.locations, named_frame_locate(stacks->import->profile, frame));
}

void counted_stacks_set_thread(struct counted_stacks *stacks, struct line name, int32_t pid)
{
	struct profile *profile = stacks->import->profile;
	struct thread thread = { pid, pid, .name = intern_line(profile, name) };

	stacks->thread = intern_table_add(&profile->threads, &thread, sizeof(thread));
}

void counted_stacks_discard(struct counted_stacks *stacks)
{
	stacks->stack.locations.count = 0;
	stacks->thread = 0;
}

void counted_stacks_commit(struct counted_stacks *stacks, struct line count)
{
	struct counted_stack key = { .stack = stack_builder_finish(&stacks->stack,
								   stacks->import->profile),
				     .thread = stacks->thread,
				     .event = stacks->event };
	uint32_t id = intern_table_add(&stacks->sums, &key,
				       offsetof(struct counted_stack, event) + sizeof(key.event));
	long double value = 0;

	parse_count(count, &value);
	stacks->sums.items[id].count += value;
	while (stacks->decimals < MOST_DECIMALS && !is_exact(value, stacks->decimals))
		stacks->decimals++;
	counted_stacks_discard(stacks);
}

static struct error *deliver(struct counted_stacks *stacks)
{
	const struct import *import = stacks->import;
	long double total = 0;

	vector_each(sum, &stacks->sums)
		total += sum->count;
	if (!stacks->sums.count)
		return error_create("%s has no stack with a count; check that the tool that wrote "
				    "it ran to its end",
				    import->input->name);
	if (total > LARGEST_TOTAL)
		return error_create("the counts in %s add up to more than 9e18; use a larger unit",
				    import->input->name);
	while (stacks->decimals && scale(total, stacks->decimals) >= LARGEST_TOTAL)
		stacks->decimals--;
	import->profile->count_decimals = stacks->decimals;
	import->profile->has_only_sums = true;
	if (!import->profile->events.count)
		find_event(import->profile, (struct line){ SUMMED_EVENT, strlen(SUMMED_EVENT) });
	vector_each(sum, &stacks->sums) {
		uint64_t count = scale(sum->count, stacks->decimals);

		if (count)
			import->sink.accept(import->sink.context,
					    &(struct sample){ .count = count,
							      .period = count,
							      .thread = sum->thread,
							      .stack = sum->stack,
							      .event = (uint16_t)sum->event });
	}
	return NULL;
}

struct error *counted_stacks_finish(struct counted_stacks *stacks)
{
	line_reader_deinit(&stacks->lines);
	struct error *error = deliver(stacks);

	stack_builder_deinit(&stacks->stack);
	intern_table_deinit(&stacks->sums);
	return error;
}
