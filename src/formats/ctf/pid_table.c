#include "formats/ctf/pid_table.h"

static uint32_t take_ordinal(struct map *uses, struct upid id)
{
	uint64_t key = (uint64_t)id.host << 32 | (uint32_t)id.number;
	/* The unknown thread and process of a host are its first to have no number. */
	uintptr_t count = MAX((uintptr_t)map_get(uses, key), id.number < 0);

	map_put(uses, key, (void *)(count + 1));
	return (uint32_t)count;
}

static uint32_t ordinal_of(struct pid_table *table, struct process_slot *process)
{
	if (!process->is_taken)
		process->ordinal = take_ordinal(&table->pid_uses, process->pid);
	process->is_taken = true;
	return process->ordinal;
}

void pid_table_init(struct pid_table *table, struct profile *profile)
{
	*table = (struct pid_table){ profile, .recorded_count = (thread_id)profile->threads.count };
	for (thread_id id = 1; id < profile->threads.count; id++) {
		const struct thread *thread = &profile->threads.items[id];

		if (thread->pid > 0)
			ordinal_of(table, pid_table_process(
						  table, (struct upid){ .number = thread->pid }));
		if (thread->tid <= 0)
			continue;
		struct thread_slot *slot =
			pid_table_thread(table, (struct upid){ .number = thread->tid });

		if (!slot->thread)
			take_ordinal(&table->tid_uses, slot->tid);
		slot->thread = id;
	}
}

void pid_table_deinit(struct pid_table *table)
{
	intern_table_deinit(&table->processes);
	intern_table_deinit(&table->threads);
	map_deinit(&table->pid_uses);
	map_deinit(&table->tid_uses);
}

struct thread_slot *pid_table_thread(struct pid_table *table, struct upid tid)
{
	struct thread_slot slot = { .tid = tid };
	uint32_t id = intern_table_add(&table->threads, &slot, sizeof(tid));

	return &table->threads.items[id];
}

struct process_slot *pid_table_process(struct pid_table *table, struct upid pid)
{
	struct process_slot slot = { .pid = pid };
	uint32_t id = intern_table_add(&table->processes, &slot, sizeof(pid));

	return &table->processes.items[id];
}

struct process_slot *pid_table_join_host_process(struct pid_table *table, struct upid pid)
{
	uint32_t ordinal = ordinal_of(
		table, pid_table_process(table, (struct upid){ 0, pid.host, pid.number }));
	struct process_slot *slot = pid_table_process(table, pid);

	*slot = (struct process_slot){ pid, ordinal, .is_taken = true };
	return slot;
}

void thread_slot_vacate(struct thread_slot *slot)
{
	*slot = (struct thread_slot){ .tid = slot->tid };
}

void process_slot_vacate(struct process_slot *slot)
{
	*slot = (struct process_slot){ .pid = slot->pid };
}

thread_id pid_table_update(struct pid_table *table, struct thread_slot *slot,
			   struct process_slot *process, struct span name)
{
	struct profile *profile = table->profile;
	const struct thread known = *pid_table_holder(table, slot);
	const char *known_name = profile_text(profile, known.name);
	struct thread thread = known;

	if (!slot->thread)
		thread = (struct thread){ .pid = -1,
					  .tid = slot->tid.number,
					  .host = slot->tid.host,
					  .ordinal = take_ordinal(&table->tid_uses, slot->tid),
					  .is_foreign = slot->tid.pid_namespace != 0 };
	if (process) {
		thread.pid = process->pid.number;
		thread.process_ordinal = ordinal_of(table, process);
	}
	/* A program's events keep the name that it had at the first of them. */
	if (name.size && (slot->thread >= table->recorded_count || !known.name) &&
	    (strlen(known_name) != name.size || memcmp(known_name, name.data, name.size) != 0))
		thread.name =
			strings_intern_sized(&profile->strings, (const char *)name.data, name.size);
	if (memcmp(&thread, &known, sizeof(thread)) != 0)
		slot->thread = intern_table_add(&profile->threads, &thread, sizeof(thread));
	return slot->thread;
}
