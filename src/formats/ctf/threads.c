#include "formats/ctf/threads.h"

#include "base/text.h"
#include "formats/ctf/meanings.h"

static thread_id get(const struct map *map, uint32_t key)
{
	return (thread_id)(uintptr_t)map_get(map, key);
}

static void put(struct map *map, uint32_t key, thread_id id)
{
	if (id)
		map_put(map, key, (void *)(uintptr_t)id);
}

void ctf_threads_init(struct ctf_threads *threads, struct profile *profile)
{
	*threads = (struct ctf_threads){ .profile = profile,
					 .recorded_count = (thread_id)profile->threads.count };
	for (thread_id id = 1; id < profile->threads.count; id++)
		put(&threads->by_tid, (uint32_t)profile->threads.items[id].tid, id);
}

void ctf_threads_deinit(struct ctf_threads *threads)
{
	map_deinit(&threads->by_tid);
	map_deinit(&threads->by_cpu);
}

static thread_id idle_thread(struct ctf_threads *threads, uint32_t cpu)
{
	thread_id known = get(&threads->by_tid, ~cpu);
	AUTO_FREE char *name = known ? NULL : string_format("swapper/%u", cpu);

	if (!known)
		put(&threads->by_tid, ~cpu,
		    known = profile_intern_thread(threads->profile, 0, 0, name));
	return known;
}

thread_id ctf_threads_find(struct ctf_threads *threads, struct ctf_task task, uint32_t cpu)
{
	struct profile *profile = threads->profile;

	if (task.tid <= 0)
		return task.tid ? get(&threads->by_cpu, cpu) : idle_thread(threads, cpu);
	thread_id id = get(&threads->by_tid, (uint32_t)task.tid);
	struct thread known = profile->threads.items[id];
	struct thread thread = { task.pid < 0 ? known.pid : task.pid, task.tid, known.name };
	const char *name = profile_text(profile, known.name);

	/* A program's events keep the name that it had at the first of them. */
	if (task.name && task.name->text && (id >= threads->recorded_count || !known.name)) {
		size_t length = strnlen(task.name->text, task.name->number);

		if (length &&
		    (strlen(name) != length || memcmp(name, task.name->text, length) != 0))
			thread.name =
				strings_intern_sized(&profile->strings, task.name->text, length);
	}
	if (memcmp(&thread, &known, sizeof(thread)) != 0)
		put(&threads->by_tid, (uint32_t)task.tid,
		    id = table_intern(&profile->threads, &thread, sizeof(thread)));
	return id;
}

bool ctf_tells_of_threads(const char *event_name)
{
	event_name = ctf_scheduler_name(event_name);
	return text_starts_with(event_name, "sched_wak") ||
	       TEXT_IS_ANY(event_name, "sched_switch", "sched_process_fork", "sched_process_exit",
			   "lttng_statedump_process_state", "lttng_ust_statedump:procname");
}

static int32_t id_in(const struct ctf_value *fields, const char *name)
{
	const struct ctf_value *member = ctf_tid_member(fields, name);

	return member && member->type->kind == CTF_INTEGER ? (int32_t)member->number : -1;
}

/* The fields have these names. */
static thread_id thread_in(struct ctf_threads *threads, const struct ctf_value *fields,
			   uint32_t cpu, const char *pid, const char *tid, const char *name)
{
	struct ctf_task task = { ctf_value_member(fields, tid) ? id_in(fields, pid) : -1,
				 id_in(fields, tid), ctf_value_member(fields, name) };

	return task.tid < 0 ? 0 : ctf_threads_find(threads, task, cpu);
}

void ctf_threads_follow(struct ctf_threads *threads, const struct ctf_event *event,
			struct trace_event *converted)
{
	const struct ctf_value *fields = event->scopes[CTF_FIELDS];
	const char *name = ctf_scheduler_name(event->class->name);
	uint32_t cpu = converted->cpu;

	if (!strcmp(name, "sched_switch")) {
		converted->thread = thread_in(threads, fields, cpu, "", "prev_tid", "prev_comm");
		converted->other = thread_in(threads, fields, cpu, "", "next_tid", "next_comm");
		converted->state = ctf_state_letter((uint32_t)id_in(fields, "prev_state"));
		put(&threads->by_cpu, cpu, converted->other);
	} else if (!strcmp(name, "sched_process_fork")) {
		thread_in(threads, fields, cpu, "child_pid", "child_tid", "child_comm");
	} else if (!strcmp(name, "sched_process_exit")) {
		converted->thread = thread_in(threads, fields, cpu, "", "tid", "comm");
	} else if (text_starts_with(name, "sched_")) {
		converted->other = thread_in(threads, fields, cpu, "", "tid", "comm");
	} else if (!strcmp(name, "lttng_statedump_process_state")) {
		thread_in(threads, fields, cpu, "pid", "tid", "name");
	} else if (converted->thread) {
		struct thread own = threads->profile->threads.items[converted->thread];

		converted->thread = ctf_threads_find(
			threads,
			(struct ctf_task){ own.pid, own.tid, ctf_value_member(fields, "procname") },
			cpu);
	}
}
