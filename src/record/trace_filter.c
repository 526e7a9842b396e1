#include "record/trace_filter.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "base/parse.h"
#include "base/text.h"
#include "linux/procfs.h"
#include "trace/sessions.h"

/* For the first tasks, and as many for the later ones. The user's other sessions get the rest. */
#define RULES_FOR_TASKS (MOST_FILTERED_RULES * 3 / 8)

/* A process or a thread. A program knows only the ids of its own pid namespace. */
struct traced_task {
	uint32_t id;
	bool is_thread;
	uint32_t inner_id;
	uint64_t pid_namespace; /* 0 if unknown */
};

typedef VECTOR(struct traced_task) task_vector;

struct trace_filter {
	const struct target *target;
	struct profile *profile;
	VECTOR(struct rule_config) rules; /* as the user gave them */
	uint32_t first_later_rule;
	struct map members;	/* by member_key(), the tasks whose children belong to the target */
	task_vector later;	/* those that have started since the session, and still run */
	size_t published_count; /* how many of `later` were there at the last update */
	size_t later_count;	/* with those that have exited */
	size_t first_left_out;	/* for lack of room in the rules */
	size_t later_left_out;	/* the most at one time */
};

static uint64_t member_key(uint32_t id, bool is_thread)
{
	return (uint64_t)id << 1 | is_thread;
}

static bool is_member(const struct trace_filter *filter, uint32_t id, bool is_thread)
{
	return map_get(&filter->members, member_key(id, is_thread));
}

static void add_member(struct trace_filter *filter, task_vector *tasks, uint32_t id, bool is_thread)
{
	int32_t inner_id = procfs_inner_id((int32_t)id);

	map_put(&filter->members, member_key(id, is_thread), filter);
	vector_push(tasks, { id, is_thread, inner_id ? (uint32_t)inner_id : id,
			     procfs_pid_namespace((int32_t)id) });
}

/* In other namespaces, the same user id may mean another user. */
static bool passes_by_user(const struct target *target, int32_t pid)
{
	struct task_status status;

	return target->user && !id_list_contains(&target->pids, (uint32_t)pid) &&
	       procfs_status(pid, &status) && status.uid == target->uid &&
	       procfs_pid_namespace(pid) == procfs_pid_namespace(getpid()) &&
	       procfs_user_namespace(pid) == procfs_user_namespace(getpid());
}

static void add_new_processes(struct trace_filter *filter, task_vector *tasks)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };

	target_list_processes(filter->target, &pids);
	vector_each(pid, &pids) {
		if (!is_member(filter, *pid, false) &&
		    !passes_by_user(filter->target, (int32_t)*pid))
			add_member(filter, tasks, *pid, false);
	}
}

/* A program that has no /proc cannot name its namespace. */
static void append_namespace(struct buffer *text, const char *context, uint64_t inode)
{
	if (inode)
		buffer_format(text, " && (!$ctx.%s || $ctx.%s == %" PRIu64 ")", context, context,
			      inode);
}

static void append_tasks(struct buffer *text, const struct traced_task *tasks, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t inode = tasks[i].pid_namespace;

		buffer_append_text(text, !i				       ? "("
					 : inode != tasks[i - 1].pid_namespace ? " || ("
									       : "||");
		buffer_format(text, "$ctx.%s==%u", tasks[i].is_thread ? "vtid" : "vpid",
			      tasks[i].inner_id);
		if (i + 1 < count && inode == tasks[i + 1].pid_namespace)
			continue;
		buffer_append_byte(text, ')');
		append_namespace(text, "pid_ns", inode);
	}
}

/* Joins the conditions on the task, the CPU and the fields. Any of them may be empty. */
static void write_filter(struct buffer *text, const char *tasks, const id_vector *cpus,
			 const char *fields)
{
	text->size = 0;
	if (*tasks)
		buffer_format(text, "(%s)", tasks);
	vector_each(cpu, cpus) {
		const char *opening = text->size ? " && (" : "(";

		buffer_format(text, "%s$ctx.cpu_id == %u%s", cpu == cpus->items ? opening : " || ",
			      *cpu, cpu == &vector_last(cpus) ? ")" : "");
	}
	if (*fields)
		buffer_format(text, " && (%s)", fields);
}

/* Adds a copy of each of the user's rules. Returns false, and adds none, if one does not fit. */
static bool add_rules(const struct trace_filter *filter, struct session_config *config,
		      const char *tasks)
{
	struct rule_config *added = config->rules + config->rule_count;
	LOCAL_BUFFER(text);

	if (config->rule_count + filter->rules.count > MOST_RULES)
		return false;
	vector_each(rule, &filter->rules) {
		write_filter(&text, tasks, &filter->target->cpus, rule->filter);
		if (text.size >= sizeof(rule->filter))
			return false;
		*added = *rule;
		memcpy(added++->filter, buffer_text(&text), text.size + 1);
	}
	config->rule_count += (uint32_t)filter->rules.count;
	return true;
}

/* Adds one copy of the rules, for as many of the tasks as fit. Returns how many that is. */
static size_t add_part(const struct trace_filter *filter, struct session_config *config,
		       const struct traced_task *tasks, size_t count, bool with_user)
{
	LOCAL_BUFFER(text);

	for (count = MIN(count, RULE_TEXT_SIZE / strlen("$ctx.vpid==1||"));; count--) {
		text.size = 0;
		append_tasks(&text, tasks, count);
		if (with_user) {
			buffer_format(&text, "%s$ctx.vuid == %u", count ? " || " : "",
				      filter->target->uid);
			append_namespace(&text, "pid_ns", procfs_pid_namespace(getpid()));
			append_namespace(&text, "user_ns", procfs_user_namespace(getpid()));
		}
		if (!text.size || add_rules(filter, config, buffer_text(&text)) || !count)
			return count;
	}
}

/* Returns how many of the tasks there was room for. */
static size_t add_parts(const struct trace_filter *filter, struct session_config *config,
			const task_vector *tasks, bool with_user)
{
	size_t done = add_part(filter, config, tasks->items, tasks->count, with_user);

	for (size_t part = 1; part < RULES_FOR_TASKS / filter->rules.count && done < tasks->count;
	     part++)
		done += add_part(filter, config, tasks->items + done, tasks->count - done, false);
	return done;
}

/* Returns whether all that the target names has fitted. */
static bool add_first_rules(struct trace_filter *filter, struct session_config *config)
{
	const struct target *target = filter->target;
	CLEANUP(free_pointer_at) task_vector tasks = { 0 };

	if (!target_names_tasks(target))
		return add_rules(filter, config, "");
	vector_each(pid, &target->pids)
		add_member(filter, &tasks, *pid, false);
	vector_each(tid, &target->tids)
		add_member(filter, &tasks, *tid, true);
	add_new_processes(filter, &tasks);
	size_t done = add_parts(filter, config, &tasks, target->user != NULL);

	filter->first_left_out = tasks.count - done;
	return config->rule_count && done >= target->pids.count + target->tids.count;
}

struct error *trace_filter_create(struct session_config *config, const struct target *target,
				  struct profile *profile, struct trace_filter **result)
{
	struct trace_filter *filter = *result = NEW(struct trace_filter);

	*filter = (struct trace_filter){ target, .profile = profile };
	each_rule(rule, config)
		vector_push(&filter->rules, *rule);
	config->rule_count = 0;
	if (!add_first_rules(filter, config))
		return error_usage("the target has too many parts to trace; name fewer, or use -a");
	filter->first_later_rule = config->rule_count;
	if (target->user)
		profile_add_metadata(profile, METADATA_NOTE,
				     "a process of %s that enters a container or changes its "
				     "user id from now on is sampled, but may not be traced",
				     target->user);
	return NULL;
}

void trace_filter_destroy(struct trace_filter *filter)
{
	if (!filter)
		return;
	vector_deinit(&filter->rules);
	vector_deinit(&filter->later);
	map_deinit(&filter->members);
	free(filter);
}

/* A new task has this id, so a member that had it has exited. */
static void forget_member(struct trace_filter *filter, uint32_t id)
{
	map_remove(&filter->members, member_key(id, false));
	map_remove(&filter->members, member_key(id, true));
}

/* Whether trace_filter_catch_up() has found the process before its fork record came. */
static bool is_listed_already(const struct trace_filter *filter, uint32_t id, bool is_thread)
{
	if (!is_member(filter, id, is_thread))
		return false;
	vector_each(task, &filter->later) {
		if (task->id == id && task->is_thread == is_thread)
			return true;
	}
	return false;
}

void trace_filter_take_fork(struct trace_filter *filter, int32_t pid, int32_t tid,
			    int32_t parent_pid, int32_t parent_tid)
{
	bool is_thread = pid != tid;
	bool parent_is_whole = is_member(filter, (uint32_t)parent_pid, false);
	bool parent_is_named = is_member(filter, (uint32_t)parent_tid, true);
	bool is_wanted =
		is_thread ? parent_is_named && !parent_is_whole
			  : (parent_is_named || parent_is_whole) && !filter->target->no_inherit;

	if (!is_wanted) {
		forget_member(filter, (uint32_t)tid);
	} else if (!is_listed_already(filter, (uint32_t)tid, is_thread)) {
		add_member(filter, &filter->later, (uint32_t)tid, is_thread);
		filter->later_count++;
	}
}

void trace_filter_catch_up(struct trace_filter *filter)
{
	add_new_processes(filter, &filter->later);
	filter->later_count = filter->later.count;
}

/* Returns whether the list now differs from the one in the session's rules. */
static bool drop_exited(struct trace_filter *filter)
{
	size_t kept = 0;
	bool has_changed = false;

	for (size_t i = 0; i < filter->later.count; i++) {
		struct task_status status;
		bool exists = procfs_status((int32_t)filter->later.items[i].id, &status);

		has_changed |= exists != (i < filter->published_count);
		if (exists)
			filter->later.items[kept++] = filter->later.items[i];
	}
	filter->later.count = filter->published_count = kept;
	return has_changed;
}

static struct error *publish(struct trace_filter *filter, const char *session_name)
{
	LOCAL_SESSIONS(sessions);
	struct session *session = NULL;

	TRY(sessions_init(&sessions));
	TRY(sessions_find(&sessions, session_name, &session));
	session->config->rule_count = filter->first_later_rule;
	size_t done = add_parts(filter, session->config, &filter->later, false);

	filter->later_left_out = MAX(filter->later_left_out, filter->later.count - done);
	return sessions_commit(&sessions, session);
}

void trace_filter_update(struct trace_filter *filter, const char *session_name)
{
	struct error *error = drop_exited(filter) ? publish(filter, session_name) : NULL;

	if (error)
		profile_add_metadata_once(filter->profile, METADATA_GAP,
					  "some of the target's new tasks were not traced: %s",
					  error->message);
	error_destroy(error);
}

void trace_filter_add_gaps(const struct trace_filter *filter)
{
	size_t left_out = filter->first_left_out + filter->later_left_out;

	if (left_out)
		profile_add_metadata(
			filter->profile, METADATA_GAP,
			"the target had more tasks than the filters hold, and at least "
			"%zu went untraced; give fewer patterns, or use -a",
			left_out);
	if (filter->later_count)
		profile_add_metadata(
			filter->profile, METADATA_GAP,
			"the target started %zu task%s, whose first 0.2 s or so may not be "
			"traced; to trace all, give `sonde record` the command, or use -a",
			filter->later_count, text_plural(filter->later_count));
}
