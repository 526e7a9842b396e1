#include "capture/target/target.h"

#include <unistd.h>

#include "base/parse.h"
#include "base/text.h"
#include "linux/procfs.h"
#include "linux/system.h"

void target_deinit(struct target *target)
{
	vector_deinit(&target->pids);
	vector_deinit(&target->tids);
	vector_deinit(&target->cpus);
}

static bool thread_is_running(uint32_t tid)
{
	struct task_status status;

	return procfs_status((int32_t)tid, &status) && status.is_running;
}

static struct error *check_process(uint32_t pid)
{
	struct task_status status;

	if (!procfs_status((int32_t)pid, &status))
		return error_create("there is no process %u; `pgrep -a NAME` finds a process's id",
				    pid);
	if ((uint32_t)status.pid != pid)
		return error_create("%u is a thread of process %d; use -t %u for the thread or -p "
				    "%d for the process",
				    pid, status.pid, pid, status.pid);
	return procfs_process_is_running((int32_t)pid)
		       ? NULL
		       : error_create("process %u has already exited; choose one that is running",
				      pid);
}

/* A child's id under its parent's, so that sorting brings siblings together. */
typedef VECTOR(uint64_t) parentage_vector;

static void add_descendants(parentage_vector *parentage, id_vector *pids)
{
	vector_sort(parentage, compare_leading_u64);
	for (size_t i = 0; i < pids->count; i++) {
		uint64_t parent = pids->items[i];

		for (size_t at = vector_upper_bound(parentage, parent << 32);
		     at < parentage->count && parentage->items[at] >> 32 == parent; at++)
			vector_push(pids, (uint32_t)parentage->items[at]);
	}
}

static bool belongs_to_user(const struct target *target, uint32_t pid)
{
	struct task_status status;

	return target->user && procfs_status((int32_t)pid, &status) && status.uid == target->uid;
}

void target_list_processes(const struct target *target, id_vector *pids)
{
	CLEANUP(free_pointer_at) parentage_vector parentage = { 0 };
	CLEANUP(free_pointer_at) id_vector all = { 0 };
	uint32_t own = (uint32_t)getpid();
	uint32_t parent;

	vector_each(pid, &target->pids)
		vector_push(pids, *pid);
	if (target->user || (pids->count && !target->no_inherit))
		procfs_list_processes(&all);
	vector_each(pid, &all) {
		char state = procfs_state((int32_t)*pid, &parent);

		if (!state || *pid == own || parent == own ||
		    id_list_contains(&target->pids, *pid) ||
		    (state == 'Z' && !procfs_process_is_running((int32_t)*pid)))
			continue;
		if (belongs_to_user(target, *pid))
			vector_push(pids, *pid);
		else if (!target->no_inherit)
			vector_push(&parentage, (uint64_t)parent << 32 | *pid);
	}
	add_descendants(&parentage, pids);
	id_list_sort_distinct(pids);
}

void target_add_owners_of_threads(const struct target *target, id_vector *pids)
{
	struct task_status status;

	vector_each(tid, &target->tids) {
		if (procfs_status((int32_t)*tid, &status))
			vector_push(pids, (uint32_t)status.pid);
	}
	id_list_sort_distinct(pids);
}

bool target_includes_thread(const struct target *target, int32_t pid, int32_t tid)
{
	CLEANUP(free_pointer_at) id_vector owners = { 0 };

	if (id_list_contains(&target->pids, (uint32_t)pid) ||
	    id_list_contains(&target->tids, (uint32_t)tid))
		return true;
	target_add_owners_of_threads(target, &owners);
	return !id_list_contains(&owners, (uint32_t)pid);
}

static size_t count_processes(const struct target *target)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };

	target_list_processes(target, &pids);
	return pids.count;
}

struct error *target_check(const struct target *target)
{
	CLEANUP(free_pointer_at) id_vector online = { 0 };
	uint64_t another_id;

	if (target_names_tasks(target) && (target->whole_machine || target->cgroup))
		return error_usage(
			"-p, -t and -u do not go with -a or -G; choose one kind of target");
	/* As from -p $(pgrep NAME). */
	if ((target->pids.count || target->tids.count) && target->command &&
	    parse_unsigned(target->command[0], &another_id))
		return error_usage("%s would be run as a command; separate ids with commas, as "
				   "`pgrep -d, NAME` does",
				   target->command[0]);
	if (target->user && !count_processes(target))
		return error_create(
			"user %s has no process; `ps -eo user,pid,comm` lists those that have",
			target->user);
	vector_each(pid, &target->pids)
		TRY(check_process(*pid));
	vector_each(tid, &target->tids) {
		if (!thread_is_running(*tid))
			return error_create(
				"there is no thread %u; `ps -L -p PID` lists a process's threads",
				*tid);
	}
	system_online_cpus(&online);
	vector_each(cpu, &target->cpus) {
		if (!id_list_contains(&online, *cpu))
			return error_create("CPU %u is not online; /sys/devices/system/cpu/online "
					    "lists those that are",
					    *cpu);
	}
	return NULL;
}

bool target_has_exited(const struct target *target)
{
	vector_each(pid, &target->pids) {
		if (procfs_process_is_running((int32_t)*pid))
			return false;
	}
	vector_each(tid, &target->tids) {
		if (thread_is_running(*tid))
			return false;
	}
	return target_names_tasks(target) && !target->user;
}

static void describe_ids(struct buffer *text, const char *kind, const id_vector *ids,
			 bool has_names)
{
	LOCAL_BUFFER(name);

	vector_each(id, ids) {
		buffer_format(text, "%s%s%u", text->size ? ", " : "", id == ids->items ? kind : "",
			      *id);
		if (has_names && procfs_thread_name((int32_t)*id, &name))
			buffer_format(text, " (%s)", buffer_text(&name));
	}
}

static void describe_others(const struct target *target, struct buffer *text)
{
	size_t count = count_processes(target) - target->pids.count;

	if (target->user)
		buffer_format(text, "%suser %s (%zu process%s)", text->size ? ", " : "",
			      target->user, count, count == 1 ? "" : "es");
	else if (count)
		buffer_format(text, " and %s %zu descendant%s",
			      target->pids.count == 1 ? "its" : "their", count, text_plural(count));
}

void target_describe(const struct target *target, struct buffer *text)
{
	for (char **word = target->command; target_is_command(target) && *word; word++) {
		if (word != target->command)
			buffer_append_byte(text, ' ');
		/* The quotes tell such a program from the descriptions below. */
		if (word == target->command &&
		    TEXT_IS_ANY(*word, "cgroup", "the", "process", "thread", "CPU"))
			buffer_format(text, "'%s'", *word);
		else
			text_append_shell_word(text, *word);
	}
	if (target->cgroup)
		buffer_format(text, "cgroup %s", target->cgroup);
	else if (target->whole_machine && !target->cpus.count)
		buffer_append_text(text, "the whole machine");
	describe_ids(text, "process ", &target->pids, true);
	describe_others(target, text);
	describe_ids(text, "thread ", &target->tids, true);
	describe_ids(text, "CPU ", &target->cpus, false);
}
