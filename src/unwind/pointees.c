#include "unwind/pointees.h"

#include <linux/perf_event.h>

void pointees_deinit(struct pointees *pointees)
{
	map_deinit(&pointees->strings);
	arena_deinit(&pointees->texts);
	buffer_deinit(&pointees->found);
}

/* Each line is: 0xADDRESS : "TEXT" */
void pointees_add_strings(struct pointees *pointees, struct span printk_formats)
{
	if (!printk_formats.size)
		return;
	char *rest = arena_copy_text(&pointees->texts, (const char *)printk_formats.data,
				     printk_formats.size);

	for (char *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = strtoull(line, &line, 16);
		char *closing = strrchr(line, '"');
		char *opening = strchr(line, '"');

		if (!address || opening == closing)
			continue;
		*closing = '\0';
		map_put(&pointees->strings, address, opening + 1);
	}
}

static void add_symbol(struct pointees *pointees, struct resolver *resolver, uint64_t address)
{
	const struct profile *profile = resolver->profile;
	location_id id = kernel_symbolizer_locate(resolver->kernel, address);
	const char *name = profile_function_at(profile, id);

	if (*name)
		payload_add_pointee(&pointees->found,
				    (struct pointee){ address,
						      profile->locations.items[id].function_offset,
						      .text = name });
}

/* Which words are pointers need not be known: only those that the format prints so are used. */
static struct span find(struct pointees *pointees, struct resolver *resolver, struct cursor raw)
{
	pointees->found.size = 0;
	while (raw.left >= sizeof(uint64_t)) {
		uint64_t word = cursor_u64(&raw);
		const char *string = map_get(&pointees->strings, word);

		if (string)
			payload_add_pointee(&pointees->found,
					    (struct pointee){ word, 0, true, string });
		else if (resolver->kernel && kernel_symbolizer_may_hold(resolver->kernel, word))
			add_symbol(pointees, resolver, word);
	}
	return (struct span){ (const uint8_t *)pointees->found.data, pointees->found.size };
}

struct sample_payload pointees_make_payload(struct pointees *pointees, struct resolver *resolver,
					    const struct raw_sample *raw, uint64_t sample_type)
{
	struct sample_payload payload = { .has_address = sample_type & PERF_SAMPLE_ADDR,
					  .address = raw->data_address };

	/* Other events' raw data has no description. */
	if (raw->record.left && resolver->profile->events.items[raw->event].format) {
		payload.raw = (struct span){ raw->record.next, raw->record.left };
		payload.pointees = find(pointees, resolver, raw->record);
	}
	return payload;
}
