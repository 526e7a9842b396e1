#include "capture/target.h"

#include "base/parse.h"
#include "base/text.h"
#include "kernel/procfs.h"
#include "kernel/system.h"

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

struct error *target_check(const struct target *target)
{
	CLEANUP(free_pointer_at) id_vector online = { 0 };

	if (target_names_tasks(target) && (target->whole_machine || target->cgroup))
		return error_usage("-p and -t do not go with -a or -G; choose one kind of target");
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
	return target_names_tasks(target);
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

void target_describe(const struct target *target, struct buffer *text)
{
	for (char **word = target->command; target_is_command(target) && *word; word++) {
		if (word != target->command)
			buffer_append_byte(text, ' ');
		text_append_shell_word(text, *word);
	}
	if (target->cgroup)
		buffer_format(text, "cgroup %s", target->cgroup);
	else if (target->whole_machine && !target->cpus.count)
		buffer_append_text(text, "the whole machine");
	describe_ids(text, "process ", &target->pids, true);
	describe_ids(text, "thread ", &target->tids, true);
	describe_ids(text, "CPU ", &target->cpus, false);
}
