/*
 * A tid stands for one thread of one pid namespace, for a while. It passes to another thread once
 * the kernel's events show a fork or an end, or Sonde's event header has another tag.
 *
 * A thread of an inner namespace is one of the host's only where the trace says which: Sonde's
 * header has the host's ids, and LTTng's forks, state dump and kernel contexts have both kinds.
 * Else it stays apart. Rejected: taking it for whichever thread its CPU last switched to, which is
 * wrong wherever a switch was lost or filtered out.
 */
#include "formats/ctf/threads.h"

#include "common/protocol.h"

/*
 * Each is added to a number of 32 bits, to make a namespace that cannot be mistaken for an inode.
 */
#define NAMESPACE_OF_TAG ((uint64_t)1 << 32)
#define NAMESPACE_OF_PID ((uint64_t)2 << 32)

static uint64_t key_of_cpu(host_id host, uint32_t cpu)
{
	return (uint64_t)host << 32 | cpu;
}

static thread_id get(const struct map *map, uint64_t key)
{
	return (thread_id)(uintptr_t)map_get(map, key);
}

static void put(struct map *map, uint64_t key, thread_id id)
{
	if (id)
		map_put(map, key, (void *)(uintptr_t)id);
}

void ctf_threads_init(struct ctf_threads *threads, struct profile *profile,
		      const struct ctf_hosts *hosts)
{
	*threads = (struct ctf_threads){ .profile = profile, .hosts = hosts };
	pid_table_init(&threads->ids, profile);
}

void ctf_threads_deinit(struct ctf_threads *threads)
{
	pid_table_deinit(&threads->ids);
	map_deinit(&threads->running);
	map_deinit(&threads->idle);
	map_deinit(&threads->by_tags);
}

static thread_id idle_thread(struct ctf_threads *threads, host_id host, uint32_t cpu)
{
	thread_id known = get(&threads->idle, key_of_cpu(host, cpu));
	AUTO_FREE char *name = known ? NULL : string_format("swapper/%u", cpu);

	if (!known)
		put(&threads->idle, key_of_cpu(host, cpu),
		    known = profile_intern_host_thread(threads->profile, host, 0, name));
	return known;
}

static struct span name_of(const struct ctf_task *task)
{
	const struct ctf_value *name = task->name;

	return name && name->text ? (struct span){ (const uint8_t *)name->text,
						   strnlen(name->text, name->number) }
				  : (struct span){ 0 };
}

static struct thread_slot *slot_of(struct ctf_threads *threads, const struct ctf_task *task,
				   uint64_t pid_namespace, int32_t tid)
{
	return pid_table_thread(&threads->ids,
				(struct upid){ pid_namespace, task->tracer->host, tid });
}

static struct process_slot *process_of(struct ctf_threads *threads, const struct ctf_task *task,
				       uint64_t pid_namespace, int32_t pid)
{
	return pid_table_process(&threads->ids,
				 (struct upid){ pid_namespace, task->tracer->host, pid });
}

static int32_t pid_in(const struct ctf_threads *threads, const struct thread_slot *slot)
{
	return pid_table_holder(&threads->ids, slot)->pid;
}

static bool has_other_pid(const struct ctf_threads *threads, const struct thread_slot *slot,
			  int32_t pid)
{
	return pid > 0 && pid_in(threads, slot) > 0 && pid_in(threads, slot) != pid;
}

/* A new thread has the id. If that was a process's, the process is gone too. */
static void vacate(struct ctf_threads *threads, struct thread_slot *slot)
{
	if (slot->thread)
		process_slot_vacate(pid_table_process(&threads->ids, slot->tid));
	thread_slot_vacate(slot);
}

/* Adds what the task says. A thread stays in the process that it is known to be in. */
static thread_id update(struct ctf_threads *threads, const struct ctf_task *task,
			struct thread_slot *slot, uint64_t namespace_of_pid, int32_t pid)
{
	bool learns_process =
		pid_in(threads, slot) < 0 && (pid >= 0 || (namespace_of_pid && !slot->thread));

	return pid_table_update(&threads->ids, slot,
				learns_process ? process_of(threads, task, namespace_of_pid, pid)
					       : NULL,
				name_of(task));
}

static uint64_t key_of_tags(const struct ctf_thread_identity *identity)
{
	return (uint64_t)identity->process_tag << 32 | identity->thread_tag;
}

static struct upid upid_in_header(const struct ctf_tracer *tracer, uint32_t id, uint32_t tag)
{
	return (struct upid){ id & CTF_FOREIGN_ID ? NAMESPACE_OF_TAG + tag : tracer->pid_namespace,
			      tracer->host, (int32_t)(id & ~CTF_FOREIGN_ID) };
}

/*
 * A drainer that takes over may find a thread gone whose host ids the previous drainer had written.
 */
static thread_id known_before(struct ctf_threads *threads, const struct ctf_task *task)
{
	const struct ctf_thread_identity *own = &task->identity;
	thread_id id = own->tid & CTF_FOREIGN_ID ? get(&threads->by_tags, key_of_tags(own)) : 0;

	return thread_host(threads->profile, id) == task->tracer->host ? id : 0;
}

static thread_id find_by_header(struct ctf_threads *threads, const struct ctf_task *task)
{
	const struct ctf_thread_identity *own = &task->identity;
	thread_id id = known_before(threads, task);

	if (id)
		return id;
	struct thread_slot *slot = pid_table_thread(
		&threads->ids, upid_in_header(task->tracer, own->tid, own->thread_tag));
	struct process_slot *process = pid_table_process(
		&threads->ids, upid_in_header(task->tracer, own->pid, own->process_tag));

	if (process->tag && process->tag != own->process_tag)
		process_slot_vacate(process);
	if (slot->tag != own->thread_tag && (slot->tag || slot->has_ended))
		thread_slot_vacate(slot);
	process->tag = own->process_tag;
	slot->tag = own->thread_tag;
	id = pid_table_update(&threads->ids, slot, process, name_of(task));
	if (!(own->tid & CTF_FOREIGN_ID))
		put(&threads->by_tags, key_of_tags(own), id);
	return id;
}

/* The host's thread `tid` has the id `vtid` in another namespace. */
void ctf_threads_link_ids(struct ctf_threads *threads, const struct ctf_task *task, bool is_new)
{
	if (task->tid <= 0 || task->vtid <= 0 || !task->pid_namespace ||
	    task->pid_namespace == INITIAL_PID_NAMESPACE)
		return;
	uint32_t ordinal =
		pid_table_holder(&threads->ids, slot_of(threads, task, 0, task->tid))->ordinal;
	struct thread_slot *inner = slot_of(threads, task, task->pid_namespace, task->vtid);

	if (is_new)
		vacate(threads, inner);
	/*
	 * A thread that has had events while unlinked stays unlinked, or its open spans would lose
	 * their ends.
	 */
	if (inner->thread)
		return;
	inner->outer_tid = task->tid;
	inner->outer_ordinal = ordinal;
}

/* NULL if no such link holds any longer. */
static struct thread_slot *linked_slot(struct ctf_threads *threads, const struct ctf_task *task,
				       uint64_t pid_namespace)
{
	const struct thread_slot inner = *slot_of(threads, task, pid_namespace, task->vtid);
	struct thread_slot *outer =
		inner.outer_tid ? slot_of(threads, task, 0, inner.outer_tid) : NULL;

	return outer && !outer->has_ended &&
			       pid_table_holder(&threads->ids, outer)->ordinal ==
				       inner.outer_ordinal
		       ? outer
		       : NULL;
}

/* The pid namespace of the task's vpid and vtid. */
static uint64_t namespace_of(const struct ctf_task *task)
{
	if (task->tracer->has_identities || !task->pid_namespace)
		return task->tracer->pid_namespace;
	return task->pid_namespace == INITIAL_PID_NAMESPACE ? 0 : task->pid_namespace;
}

static thread_id find_by_tid(struct ctf_threads *threads, const struct ctf_task *task)
{
	uint64_t pid_namespace = task->outer_namespace;
	struct thread_slot *slot = slot_of(threads, task, pid_namespace, task->tid);
	bool has_one_numbering =
		task->vtid < 0 ? namespace_of(task) == pid_namespace : task->vtid == task->tid;

	if (has_other_pid(threads, slot, task->pid))
		vacate(threads, slot);
	thread_id id = update(threads, task, slot, pid_namespace,
			      task->pid < 0 && has_one_numbering ? task->vpid : task->pid);

	if (!task->tracer->has_identities)
		ctf_threads_link_ids(threads, task, false);
	return id;
}

static thread_id find_by_vtid(struct ctf_threads *threads, const struct ctf_task *task)
{
	uint64_t pid_namespace = namespace_of(task);
	struct thread_slot *slot = pid_namespace ? linked_slot(threads, task, pid_namespace) : NULL;
	int32_t pid = task->vpid < 0 && !pid_namespace ? task->pid : task->vpid;

	if (slot)
		return update(threads, task, slot, 0, task->pid);
	slot = slot_of(threads, task, pid_namespace, task->vtid);
	if (slot->has_ended && has_other_pid(threads, slot, pid))
		vacate(threads, slot);
	/* No thread changes its process, so this one is of a namespace that the trace leaves out.
	 */
	if (has_other_pid(threads, slot, pid))
		slot = slot_of(threads, task,
			       hash_mix(pid_namespace, NAMESPACE_OF_PID + (uint32_t)pid),
			       task->vtid);
	return update(threads, task, slot, pid_namespace, pid);
}

/* An exec gives a process a second trace, of another name, after the first. */
static bool may_follow(const struct ctf_threads *threads, const struct ctf_tracer *earlier,
		       const struct ctf_tracer *later)
{
	return earlier->process == later->process ||
	       (earlier->pid == later->pid &&
		strcmp(earlier->trace->origin, later->trace->origin) != 0 &&
		!ctf_tracer_has_more_events(threads->hosts, earlier));
}

/*
 * The host's id for a thread of a per-pid trace, or 0 if that is in doubt. The trace's own pid is
 * the session daemon's for the process since LTTng 2.13, and before that the process's own.
 */
static int32_t host_tid_of(struct ctf_threads *threads, const struct ctf_task *task)
{
	int32_t pid = task->tracer->pid;
	bool is_inner =
		namespace_of(task) || task->vtid == 1 || (task->vpid >= 0 && task->vpid != pid);
	int32_t vpid = task->vtid == 1 ? 1 : task->vpid;

	if (is_inner && (task->vtid != vpid || vpid == pid))
		return 0;
	struct thread_slot *slot = slot_of(threads, task, 0, is_inner ? pid : task->vtid);

	if (slot->has_ended)
		vacate(threads, slot);
	if (has_other_pid(threads, slot, pid) ||
	    (slot->owner && !may_follow(threads, slot->owner, task->tracer)) ||
	    (task->vpid < 0 && slot->tid.number < pid && pid_in(threads, slot) != pid))
		return 0;
	slot->owner = task->tracer;
	return slot->tid.number;
}

/* For a per-pid trace. Which thread a vtid stands for is settled at its first event. */
static thread_id find_in_process(struct ctf_threads *threads, const struct ctf_task *task)
{
	const struct ctf_tracer *tracer = task->tracer;
	struct thread_slot *slot = slot_of(threads, task, tracer->process, task->vtid);

	if (!slot->thread && !slot->outer_tid && task->vtid > 0) {
		const struct thread_slot *linked =
			namespace_of(task) ? linked_slot(threads, task, namespace_of(task)) : NULL;
		int32_t tid = linked ? linked->tid.number : host_tid_of(threads, task);

		slot = slot_of(threads, task, tracer->process, task->vtid);
		slot->outer_tid = tid;
	}
	if (slot->outer_tid)
		slot = slot_of(threads, task, 0, slot->outer_tid);
	/* Its threads are of one process, whichever of them are known to be the host's. */
	struct process_slot *process = process_of(threads, task, tracer->process, tracer->pid);
	bool has_host_pid = slot->tid.pid_namespace ? task->vpid >= 0 && task->vpid != tracer->pid
						    : !has_other_pid(threads, slot, tracer->pid);

	if (!process->is_taken && has_host_pid)
		process = pid_table_join_host_process(&threads->ids, process->pid);
	return pid_table_update(&threads->ids, slot, pid_in(threads, slot) < 0 ? process : NULL,
				name_of(task));
}

/* For an event with no tid. Its process at least is kept apart from others. */
static thread_id find_unnumbered(struct ctf_threads *threads, const struct ctf_task *task,
				 uint32_t cpu)
{
	const struct ctf_tracer *tracer = task->tracer;
	thread_id running = get(&threads->running, key_of_cpu(tracer->host, cpu));
	int32_t pid = task->pid >= 0 ? task->pid : task->vpid;
	uint64_t pid_namespace = task->pid >= 0 ? 0 : namespace_of(task);

	if (running)
		return running;
	if (tracer->process)
		return update(threads, task, slot_of(threads, task, tracer->process, -1),
			      tracer->process, tracer->pid);
	if (pid < 0 && !pid_namespace)
		return tracer->host
			       ? profile_intern_host_thread(threads->profile, tracer->host, -1, "")
			       : 0;
	return update(threads, task,
		      slot_of(threads, task,
			      hash_mix(pid_namespace, NAMESPACE_OF_PID + (uint32_t)pid), -1),
		      pid_namespace, pid);
}

thread_id ctf_threads_find(struct ctf_threads *threads, const struct ctf_task *task, uint32_t cpu)
{
	int32_t tid = task->tid >= 0 ? task->tid : task->vtid;

	if (task->identity.thread_tag)
		return find_by_header(threads, task);
	if (tid <= 0)
		return tid ? find_unnumbered(threads, task, cpu)
			   : idle_thread(threads, task->tracer->host, cpu);
	if (task->tid > 0)
		return find_by_tid(threads, task);
	return task->tracer->process ? find_in_process(threads, task) : find_by_vtid(threads, task);
}

void ctf_threads_note_end(struct ctf_threads *threads, const struct ctf_task *task, thread_id id)
{
	int32_t tid = threads->profile->threads.items[id].tid;

	if (tid > 0)
		slot_of(threads, task, task->tracer->scheduler_namespace, tid)->has_ended = true;
}

static struct thread_slot *slot_of_task(struct ctf_threads *threads, const struct ctf_task *task)
{
	return slot_of(threads, task, task->outer_namespace, task->tid);
}

thread_id ctf_threads_find_named(struct ctf_threads *threads, struct ctf_task task, uint32_t cpu)
{
	return task.tid < 0 ? find_unnumbered(threads, &task, CPU_UNKNOWN)
			    : ctf_threads_find(threads, &task, cpu);
}

thread_id ctf_threads_find_living(struct ctf_threads *threads, struct ctf_task task, uint32_t cpu)
{
	struct thread_slot *slot = task.tid > 0 ? slot_of_task(threads, &task) : NULL;

	if (slot && slot->has_ended)
		vacate(threads, slot);
	return ctf_threads_find_named(threads, task, cpu);
}

void ctf_threads_note_running(struct ctf_threads *threads, host_id host, uint32_t cpu, thread_id id)
{
	put(&threads->running, key_of_cpu(host, cpu), id);
}

void ctf_threads_note_fork(struct ctf_threads *threads, const struct ctf_task *child)
{
	struct thread_slot *slot = slot_of_task(threads, child);

	/* A recording knows its threads before its trace is read. */
	if (slot->thread >= threads->ids.recorded_count || slot->has_ended || slot->tag)
		vacate(threads, slot);
	find_by_tid(threads, child);
}
