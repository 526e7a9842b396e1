/*
 * Maps each host's pids and tids, by pid namespace, to the processes and threads that hold them at
 * this point of a trace. A reused id gets a new ordinal.
 */
#pragma once

#include "base/map.h"
#include "model/profile.h"

/* An id in a namespace, as the kernel's struct upid. */
struct upid {
	/* 0 for the host's own. Else an inode, or any number that keeps some ids from all others.
	 */
	uint64_t pid_namespace;
	host_id host;
	int32_t number;
};

struct process_slot {
	struct upid pid;
	/* The key ends here. */
	uint32_t ordinal;
	uint32_t tag; /* from Sonde's event header, or 0 */
	bool is_taken;
};

struct thread_slot {
	struct upid tid;
	/* The key ends here. */
	thread_id thread; /* under its latest name; 0 while none has the id */
	uint32_t tag;	  /* from Sonde's event header, or 0 */
	/* Of an id in another namespace: the host's id for the same thread, or 0, and its ordinal.
	 */
	int32_t outer_tid;
	uint32_t outer_ordinal;
	const void *owner; /* for the caller */
	bool has_ended;
};

struct pid_table {
	struct profile *profile;
	thread_id recorded_count; /* of the threads that the profile had before the trace */
	INTERN_TABLE(struct process_slot) processes;
	INTERN_TABLE(struct thread_slot) threads;
	/*
	 * How many processes or threads have had each id on each host. The values are counts, not
	 * pointers.
	 */
	struct map pid_uses;
	struct map tid_uses;
};

/* It starts with the threads that the profile has. */
void pid_table_init(struct pid_table *table, struct profile *profile);
void pid_table_deinit(struct pid_table *table);

/* Each slot is valid until the next call of the same function. */
struct thread_slot *pid_table_thread(struct pid_table *table, struct upid tid);
struct process_slot *pid_table_process(struct pid_table *table, struct upid pid);

/* Makes the slot of `pid` stand for the process that has the same number on the host now. */
struct process_slot *pid_table_join_host_process(struct pid_table *table, struct upid pid);

/* The next thread or process to have the slot's id counts as a new one. */
void thread_slot_vacate(struct thread_slot *slot);
void process_slot_vacate(struct process_slot *slot);

/*
 * The slot's thread, which is new if the slot was vacant. It moves to `process`, if that is not
 * NULL, and takes `name`, if that is not empty.
 */
thread_id pid_table_update(struct pid_table *table, struct thread_slot *slot,
			   struct process_slot *process, struct span name);

static inline const struct thread *pid_table_holder(const struct pid_table *table,
						    const struct thread_slot *slot)
{
	return &table->profile->threads.items[slot->thread];
}
