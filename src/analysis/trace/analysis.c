#include "analysis/trace/analysis.h"

#include "base/text.h"

uint64_t study_start(const struct study *study)
{
	return study->profile->start_time + study->choices->filter->from;
}

uint64_t study_duration(const struct study *study)
{
	return study->profile->end_time - MIN(study->profile->end_time, study_start(study));
}

bool study_wants(const struct study *study, thread_id thread, uint32_t cpu, uint64_t time)
{
	return time >= study_start(study) &&
	       filter_accepts_task(study->choices->filter, study->profile, thread, cpu);
}

void study_add_function(const struct study *study, const char *key, location_id location)
{
	struct frame_range range = frames_of_location(study->names, location);

	findings_add_text(
		study->findings, key, "%s",
		frame_text(study->names,
			   study->names->frames.items[range.first + range.count - 1].name));
}

void study_add_site(const struct study *study, const char *key, location_id location)
{
	uint32_t innermost = frames_of_location(study->names, location).first;
	struct frame frame = study->names->frames.items[innermost];
	AUTO_FREE char *name =
		frame_name_with_line(frame_text(study->names, frame.name),
				     frame_text(study->names, frame.file), frame.line);

	findings_add_text(study->findings, key, "%s", name);
}

void study_add_host(const struct study *study, host_id host)
{
	if (study->profile->hosts.count)
		findings_add_text(study->findings, "host", "%s",
				  host ? host_name(study->profile, host) : "-");
}

void study_add_thread(struct study *study, thread_id id)
{
	const struct thread *thread = &study->profile->threads.items[id];
	const char *name = frame_text(study->names, frame_cache_bare_thread_name(study->names, id));
	uint64_t label = hash_mix(hash_mix(hash_bytes(name, strlen(name)), (uint32_t)thread->pid),
				  host_key(study->profile, id, (uint32_t)thread->tid));
	AUTO_FREE char *distinct = name_with_ordinal(
		name, namesakes_ordinal(&study->namesakes, label, thread_key(study->profile, id)));

	findings_add_text(study->findings, "thread", "%s", distinct);
	study_add_host(study, thread->host);
	findings_add_number(study->findings, "pid", CELL_COUNT, (uint64_t)MAX(thread->pid, 0));
	findings_add_number(study->findings, "tid", CELL_COUNT, (uint64_t)MAX(thread->tid, 0));
}

struct entry *totals_entry(totals_table *entries, uint64_t key, uint64_t second_key)
{
	struct entry entry = { key, .second_key = second_key };
	uint32_t id = intern_table_add(entries, &entry, offsetof(struct entry, sums));

	return &entries->items[id];
}

void totals_table_deinit(totals_table *entries)
{
	vector_each(entry, entries)
		vector_deinit(&entry->lengths);
	intern_table_deinit(entries);
}

void entry_add_length(struct entry *entry, uint64_t length)
{
	vector_push(&entry->lengths, length);
}

uint64_t entry_total(const struct entry *entry)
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
