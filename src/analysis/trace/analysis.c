#include "analysis/trace/analysis.h"

#include "base/text.h"

uint64_t analysis_start(const struct analysis_input *input)
{
	return input->profile->start_time + input->options->filter->from;
}

uint64_t analysis_duration(const struct analysis_input *input)
{
	return input->profile->end_time - MIN(input->profile->end_time, analysis_start(input));
}

bool analysis_wants(const struct analysis_input *input, thread_id thread, uint32_t cpu,
		    uint64_t time)
{
	return time >= analysis_start(input) &&
	       filter_accepts_task(input->options->filter, input->profile, thread, cpu);
}

void analysis_add_function(const struct analysis_input *input, const char *key,
			   location_id location)
{
	struct frame_range range = frames_of_location(input->names, location);

	findings_add_text(
		input->findings, key, "%s",
		frame_text(input->names,
			   input->names->frames.items[range.first + range.count - 1].name));
}

void analysis_add_call_site(const struct analysis_input *input, const char *key,
			    location_id location)
{
	uint32_t innermost = frames_of_location(input->names, location).first;
	struct frame frame = input->names->frames.items[innermost];
	AUTO_FREE char *name =
		frame_name_with_line(frame_text(input->names, frame.name),
				     frame_text(input->names, frame.file), frame.line);

	findings_add_text(input->findings, key, "%s", name);
}

void analysis_add_host(const struct analysis_input *input, host_id host)
{
	if (input->profile->hosts.count)
		findings_add_text(input->findings, "host", "%s",
				  host ? host_name(input->profile, host) : "-");
}

void analysis_add_thread(struct analysis_input *input, thread_id id)
{
	const struct thread *thread = &input->profile->threads.items[id];
	const char *name = frame_text(input->names, frame_cache_bare_thread_name(input->names, id));
	uint64_t name_hash =
		hash_mix(hash_mix(hash_bytes(name, strlen(name)), (uint32_t)thread->pid),
			 host_key(input->profile, id, (uint32_t)thread->tid));
	AUTO_FREE char *distinct =
		name_with_ordinal(name, name_ordinals_get(&input->ordinals, name_hash,
							  thread_key(input->profile, id)));

	findings_add_text(input->findings, "thread", "%s", distinct);
	analysis_add_host(input, thread->host);
	findings_add_number(input->findings, "pid", CELL_COUNT, (uint64_t)MAX(thread->pid, 0));
	findings_add_number(input->findings, "tid", CELL_COUNT, (uint64_t)MAX(thread->tid, 0));
}

struct totals_row *totals_row_for(totals_table *entries, uint64_t key, uint64_t second_key)
{
	struct totals_row entry = { key, .second_key = second_key };
	uint32_t id = intern_table_add(entries, &entry, offsetof(struct totals_row, sums));

	return &entries->items[id];
}

void totals_table_deinit(totals_table *entries)
{
	vector_each(entry, entries)
		vector_deinit(&entry->lengths);
	intern_table_deinit(entries);
}

void totals_row_add_length(struct totals_row *entry, uint64_t length)
{
	vector_push(&entry->lengths, length);
}

uint64_t totals_row_length(const struct totals_row *entry)
{
	uint64_t total = 0;

	vector_each(length, &entry->lengths)
		total += *length;
	return total;
}

unsigned class_place(id_vector *known, const struct profile *profile, uint32_t class,
		     const char *prefix, const char *const *names)
{
	while (known->count <= class) {
		const char *name =
			profile_text(profile, profile->trace_classes.items[known->count].name);
		uint32_t place = 0;

		for (uint32_t i = 0; text_starts_with(name, prefix) && names[i]; i++)
			place = strcmp(name + strlen(prefix), names[i]) != 0 ? place : i + 1;
		vector_push(known, place);
	}
	return known->items[class];
}
