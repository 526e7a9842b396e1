#include "formats/ctf/sched_events.h"

#include "base/text.h"
#include "formats/ctf/known_events.h"

bool ctf_is_sched_event(const char *event_name)
{
	event_name = ctf_scheduler_name(event_name);
	return text_starts_with(event_name, "sched_wak") ||
	       TEXT_IS_ANY(event_name, "sched_switch", "sched_process_fork", "sched_process_exit",
			   "lttng_statedump_process_state", "lttng_statedump_process_pid_ns",
			   "lttng_ust_statedump:procname");
}

static int32_t id_in(const struct ctf_value *fields, const char *name)
{
	const struct ctf_value *member = ctf_tid_member(fields, name);

	return member && member->type->kind == CTF_INTEGER ? (int32_t)member->number : -1;
}

/* `pid`, `tid` and `name` are the names of the fields to read. */
static struct ctf_task task_in(const struct ctf_tracer *tracer, const struct ctf_value *fields,
			       const char *pid, const char *tid, const char *name)
{
	struct ctf_task task = ctf_task_unknown(tracer);

	task.pid = ctf_value_member(fields, tid) ? id_in(fields, pid) : -1;
	task.tid = id_in(fields, tid);
	task.name = ctf_value_member(fields, name);
	task.outer_namespace = tracer->scheduler_namespace;
	return task;
}

static void follow_switch(struct ctf_threads *threads, const struct ctf_tracer *tracer,
			  const struct ctf_value *fields, struct trace_event *converted)
{
	struct ctf_task previous = task_in(tracer, fields, "", "prev_tid", "prev_comm");
	struct ctf_task next = task_in(tracer, fields, "", "next_tid", "next_comm");

	converted->thread = ctf_threads_find_named(threads, previous, converted->cpu);
	converted->other = ctf_threads_find_living(threads, next, converted->cpu);
	converted->state = ctf_state_letter((uint32_t)id_in(fields, "prev_state"));
	if (next.tid >= 0)
		ctf_threads_note_running(threads, tracer->host, converted->cpu, converted->other);
}

/* LTTng lists the child's ids from the outermost namespace to its own. */
static void follow_fork(struct ctf_threads *threads, const struct ctf_tracer *tracer,
			const struct ctf_value *fields)
{
	struct ctf_task child = task_in(tracer, fields, "child_pid", "child_tid", "child_comm");
	const struct ctf_value *ids = ctf_value_member(fields, "vtids");

	if (child.tid <= 0)
		return;
	ctf_threads_note_fork(threads, &child);
	if (!ids || ids->type->kind != CTF_SEQUENCE || ids->text || ids->number < 2 ||
	    ids->type->members->kind != CTF_INTEGER)
		return;
	child.vtid = (int32_t)ids[ids->number].number;
	ctf_integer_member(fields, "child_ns_inum", &child.pid_namespace);
	ctf_threads_link_ids(threads, &child, true);
}

/* Either of LTTng's two events may have the ids, once for each level of namespace. */
static void follow_state(struct ctf_threads *threads, const struct ctf_tracer *tracer,
			 const struct ctf_value *fields, uint32_t cpu)
{
	struct ctf_task task = task_in(tracer, fields, "pid", "tid", "name");

	task.outer_namespace = tracer->pid_namespace;
	ctf_threads_find_named(threads, task, cpu);
	task.vtid = id_in(fields, "vtid");
	ctf_integer_member(fields, "ns_inum", &task.pid_namespace);
	if (id_in(fields, "ns_level") > 0)
		ctf_threads_link_ids(threads, &task, false);
}

void ctf_threads_follow(struct ctf_threads *threads, const struct ctf_event *event,
			const struct ctf_task *task, struct trace_event *converted)
{
	const struct ctf_value *fields = event->scopes[CTF_FIELDS];
	const struct ctf_tracer *tracer = task->tracer;
	const char *name = ctf_scheduler_name(event->class->name);
	struct ctf_task named = *task;

	if (!strcmp(name, "sched_switch")) {
		follow_switch(threads, tracer, fields, converted);
	} else if (!strcmp(name, "sched_process_fork")) {
		follow_fork(threads, tracer, fields);
	} else if (!strcmp(name, "sched_process_exit")) {
		if (task->vtid <= 0 || !tracer->has_identities)
			converted->thread = ctf_threads_find_named(
				threads, task_in(tracer, fields, "", "tid", "comm"),
				converted->cpu);
	} else if (text_starts_with(name, "sched_")) {
		converted->other = ctf_threads_find_living(
			threads, task_in(tracer, fields, "", "tid", "comm"), converted->cpu);
	} else if (text_starts_with(name, "lttng_statedump_")) {
		follow_state(threads, tracer, fields, converted->cpu);
	} else {
		named.name = ctf_value_member(fields, "procname");
		converted->thread = ctf_threads_find(threads, &named, converted->cpu);
	}
}
