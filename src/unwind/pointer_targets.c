#include "unwind/pointer_targets.h"

#include <linux/perf_event.h>

void pointer_targets_deinit(struct pointer_targets *pointer_targets)
{
	map_deinit(&pointer_targets->strings);
	arena_deinit(&pointer_targets->texts);
	buffer_deinit(&pointer_targets->found);
}

/* Each line is: 0xADDRESS : "TEXT" */
void pointer_targets_add_strings(struct pointer_targets *pointer_targets,
				 struct span printk_formats)
{
	if (!printk_formats.size)
		return;
	char *rest = arena_copy_text(&pointer_targets->texts, (const char *)printk_formats.data,
				     printk_formats.size);

	for (char *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = strtoull(line, &line, 16);
		char *closing = strrchr(line, '"');
		char *opening = strchr(line, '"');

		if (!address || opening == closing)
			continue;
		*closing = '\0';
		map_put(&pointer_targets->strings, address, opening + 1);
	}
}

static void add_symbol(struct pointer_targets *pointer_targets, struct resolver *resolver,
		       uint64_t address)
{
	struct symbol_offset found = kernel_symbolizer_symbol_at(resolver->kernel, address);

	if (*found.symbol)
		payload_add_pointer_target(
			&pointer_targets->found,
			(struct pointer_target){ address, found.offset, .text = found.symbol });
}

/* Pointer fields need not be known: only the words that the format prints as pointers are used. */
static struct span find(struct pointer_targets *pointer_targets, struct resolver *resolver,
			struct cursor raw)
{
	pointer_targets->found.size = 0;
	while (raw.left >= sizeof(uint64_t)) {
		uint64_t word = cursor_u64(&raw);
		const char *string = map_get(&pointer_targets->strings, word);

		if (string)
			payload_add_pointer_target(
				&pointer_targets->found,
				(struct pointer_target){ word, 0, true, string });
		else if (resolver->kernel && kernel_symbolizer_may_hold(resolver->kernel, word))
			add_symbol(pointer_targets, resolver, word);
	}
	return (struct span){ (const uint8_t *)pointer_targets->found.data,
			      pointer_targets->found.size };
}

struct sample_payload pointer_targets_make_payload(struct pointer_targets *pointer_targets,
						   struct resolver *resolver,
						   const struct raw_sample *raw,
						   uint64_t sample_type)
{
	struct sample_payload payload = { .has_address = sample_type & PERF_SAMPLE_ADDR,
					  .address = raw->data_address };

	/* Other events' raw data has no description. */
	if (raw->record.left && resolver->profile->events.items[raw->event].format) {
		payload.raw = (struct span){ raw->record.next, raw->record.left };
		payload.pointer_targets = find(pointer_targets, resolver, raw->record);
	}
	return payload;
}
