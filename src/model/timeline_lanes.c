#include "model/timeline_lanes.h"

#include "base/text.h"
#include "model/namesakes.h"

/* The number of an input that is not the first of its group is that of no machine in use. */
#define NO_GROUP UINT32_MAX

struct process {
	uint32_t machine;
	int32_t pid;
	uint32_t ordinal;
	uint32_t sole_input;
	/* The key ends here. */
	uint32_t first_lane;
	uint32_t main_lane; /* plus 1, or 0 */
};

struct grouping {
	struct timeline *timeline;
	TABLE(struct process) processes;
	id_vector process_of_lane;
};

static uint64_t pair_of(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* An input that names no host is of its group's first. */
static uint32_t machine_of(struct timeline *timeline, const struct timeline_thread *thread)
{
	uint32_t group = timeline->inputs.items[thread->input].group;
	struct timeline_machine *first = &timeline->machines.items[group];

	first->host = first->host ? first->host : thread->host;
	if (!thread->host || thread->host == first->host)
		return group;
	vector_each(machine, &timeline->machines) {
		if (machine->group == group && machine->host == thread->host)
			return (uint32_t)(machine - timeline->machines.items);
	}
	vector_push(&timeline->machines, { group, thread->host });
	return (uint32_t)timeline->machines.count - 1;
}

static void find_several_hosts(struct timeline *timeline)
{
	string_id seen = 0;

	vector_each(machine, &timeline->machines) {
		timeline->has_several_hosts |= seen && machine->host && machine->host != seen;
		seen = seen ? seen : machine->host;
	}
}

/* A thread whose process is unknown may be the first of the one that has its id. */
static uint32_t process_of(struct grouping *grouping, const struct timeline_thread *thread)
{
	const struct lane *lane = &grouping->timeline->lanes.items[thread->lane];
	bool has_pid = thread->pid > 0;
	uint32_t ordinal = has_pid ? thread->process_ordinal : thread->ordinal;
	bool is_main = !has_pid || thread->pid == thread->tid;
	struct process process = { lane->machine, has_pid ? thread->pid : thread->tid, ordinal,
				   ordinal ? thread->input + 1 : 0, .first_lane = thread->lane };

	if (!has_pid && (thread->tid <= 0 || ordinal || thread->is_foreign))
		process = (struct process){ .ordinal = thread->lane, .first_lane = thread->lane };
	uint32_t id =
		table_intern(&grouping->processes, &process, offsetof(struct process, first_lane));

	if (is_main)
		grouping->processes.items[id].main_lane = thread->lane + 1;
	return id;
}

static void add_thread(struct grouping *grouping, struct timeline_thread *thread)
{
	struct timeline *timeline = grouping->timeline;
	struct lane key = {
		.machine = machine_of(timeline, thread),
		.tid = thread->tid,
		.idle_name = thread->tid > 0 ? 0 : thread->name,
		.shared_pid = thread->tid < 0 ? thread->pid : 0,
		.ordinal = thread->ordinal,
		.sole_input = thread->ordinal || thread->is_foreign ? thread->input + 1 : 0,
		.pid = thread->pid,
		.name = thread->last_name,
	};

	thread->lane = table_intern(&timeline->lanes, &key, offsetof(struct lane, pid));
	struct lane *lane = &timeline->lanes.items[thread->lane];

	if (thread->lane == grouping->process_of_lane.count)
		vector_push(&grouping->process_of_lane, process_of(grouping, thread));
	else if (lane->pid <= 0 && thread->pid > 0)
		grouping->process_of_lane.items[thread->lane] = process_of(grouping, thread);
	lane->pid = lane->pid > 0 ? lane->pid : thread->pid;
	if (text_starts_with(timeline_text(timeline, lane->name), "[tid "))
		lane->name = thread->last_name;
}

static void tell_apart(struct grouping *grouping)
{
	struct timeline *timeline = grouping->timeline;
	CLEANUP(namesakes_deinit) struct namesakes tids = { 0 };
	CLEANUP(namesakes_deinit) struct namesakes pids = { 0 };
	CLEANUP(namesakes_deinit) struct namesakes names = { 0 };

	for (uint32_t id = 0; id < timeline->lanes.count; id++) {
		struct lane *lane = &timeline->lanes.items[id];
		uint32_t process = grouping->process_of_lane.items[id];
		uint64_t tid = pair_of(lane->machine, (uint32_t)lane->tid);
		uint64_t pid = pair_of(lane->machine, (uint32_t)lane->pid);
		uint32_t ordinal =
			namesakes_ordinal(&names, hash_mix(hash_mix(1, tid), lane->name), id);
		AUTO_FREE char *name =
			name_with_ordinal(timeline_text(timeline, lane->name), ordinal);

		lane->process = grouping->processes.items[process].first_lane;
		lane->repeats_tid = namesakes_ordinal(&tids, tid, id);
		lane->repeats_pid = namesakes_ordinal(&pids, pid, process);
		if (ordinal && lane->tid > 0)
			lane->name = timeline_intern(timeline, name);
	}
}

void timeline_assign_lanes(struct timeline *timeline)
{
	struct grouping grouping = { .timeline = timeline };

	for (uint32_t i = 0; i < timeline->inputs.count; i++)
		vector_push(&timeline->machines,
			    { timeline->inputs.items[i].group == i ? i : NO_GROUP, 0 });
	vector_each(thread, &timeline->threads)
		add_thread(&grouping, thread);
	find_several_hosts(timeline);
	tell_apart(&grouping);
	for (uint32_t id = 0; id < timeline->lanes.count; id++) {
		struct lane *lanes = timeline->lanes.items;
		uint32_t main =
			grouping.processes.items[grouping.process_of_lane.items[id]].main_lane;

		lanes[id].process_name = lanes[main ? main - 1 : id].name;
	}
	table_deinit(&grouping.processes);
	vector_deinit(&grouping.process_of_lane);
}
