#include "model/timeline/lanes.h"

#include "base/text.h"
#include "model/identity/name_ordinals.h"

/* The number of an input that is not the first of its group is that of no machine in use. */
#define NO_GROUP UINT32_MAX

struct process {
	uint32_t machine;
	int32_t pid;
	uint32_t ordinal;
	uint32_t sole_input;
	/* The key ends here. */
	uint32_t lane; /* of its main thread, or else its first */
	bool has_main;
};

struct grouping {
	struct timeline *timeline;
	struct process *processes; /* with room for one for each thread */
	struct map by_key;
	uint32_t *process_of_lane;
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
	struct process process = { lane->machine, has_pid ? thread->pid : thread->tid,
				   ordinal,	  ordinal ? thread->input + 1 : 0,
				   thread->lane,  is_main };

	if (!has_pid && (thread->tid <= 0 || ordinal || thread->is_foreign))
		process = (struct process){ .ordinal = thread->lane, .lane = thread->lane };
	uint64_t key = hash_bytes(&process, offsetof(struct process, lane));
	struct process *known = map_get(&grouping->by_key, key);
	struct process *place = known ? known : &grouping->processes[grouping->by_key.count];

	map_put(&grouping->by_key, key, place);
	if (!known || is_main)
		*place = process;
	return (uint32_t)(place - grouping->processes);
}

static void add_thread(struct grouping *grouping, struct timeline_thread *thread)
{
	struct timeline *timeline = grouping->timeline;
	size_t known_count = timeline->lanes.count;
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

	thread->lane = intern_table_add(&timeline->lanes, &key, offsetof(struct lane, pid));
	struct lane *lane = &timeline->lanes.items[thread->lane];

	if (thread->lane == known_count || (lane->pid <= 0 && thread->pid > 0))
		grouping->process_of_lane[thread->lane] = process_of(grouping, thread);
	lane->pid = lane->pid > 0 ? lane->pid : thread->pid;
	if (text_starts_with(timeline_text(timeline, lane->name), "[tid "))
		lane->name = thread->last_name;
}

static void tell_apart(struct grouping *grouping)
{
	struct timeline *timeline = grouping->timeline;
	CLEANUP(name_ordinals_deinit) struct name_ordinals tids = { 0 };
	CLEANUP(name_ordinals_deinit) struct name_ordinals pids = { 0 };
	CLEANUP(name_ordinals_deinit) struct name_ordinals names = { 0 };

	for (uint32_t id = 0; id < timeline->lanes.count; id++) {
		struct lane *lane = &timeline->lanes.items[id];
		uint32_t process = grouping->process_of_lane[id];
		uint64_t tid = pair_of(lane->machine, (uint32_t)lane->tid);
		uint64_t pid = pair_of(lane->machine, (uint32_t)lane->pid);
		uint32_t ordinal =
			name_ordinals_get(&names, hash_mix(hash_mix(1, tid), lane->name), id);
		AUTO_FREE char *name =
			name_with_ordinal(timeline_text(timeline, lane->name), ordinal);

		lane->process = grouping->processes[process].lane;
		lane->repeats_pid = lane->pid > 0 && name_ordinals_get(&pids, pid, process);
		lane->repeats_tid = lane->repeats_pid || name_ordinals_get(&tids, tid, id);
		if (ordinal && lane->tid > 0)
			lane->name = timeline_intern(timeline, name);
	}
}

void timeline_assign_lanes(struct timeline *timeline)
{
	AUTO_FREE uint32_t *process_of_lane = NEW_ARRAY(uint32_t, timeline->threads.count);
	AUTO_FREE struct process *processes = NEW_ARRAY(struct process, timeline->threads.count);
	struct grouping grouping = { timeline, processes, .process_of_lane = process_of_lane };

	for (uint32_t i = 0; i < timeline->inputs.count; i++)
		vector_push(&timeline->machines,
			    { timeline->inputs.items[i].group == i ? i : NO_GROUP, 0 });
	vector_each(thread, &timeline->threads)
		add_thread(&grouping, thread);
	find_several_hosts(timeline);
	tell_apart(&grouping);
	for (uint32_t id = 0; id < timeline->lanes.count; id++) {
		struct lane *lanes = timeline->lanes.items;
		const struct process *process = &processes[process_of_lane[id]];

		lanes[id].process_name = lanes[process->has_main ? process->lane : id].name;
	}
	map_deinit(&grouping.by_key);
}
