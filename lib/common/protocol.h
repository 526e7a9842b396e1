/*
 * What traced programs and Sonde share through files. docs/internals/tracing.md has the whole idea.
 *
 * Programs carry the library for years, so a layout here changes only along with its magic number.
 * Each side treats what the other wrote as untrusted.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* A user's runtime folder is PARENT/sonde-UID; common/runtime_folder.h has the rest. */
#define RUNTIME_PARENT "/dev/shm"
#define RUNTIME_VARIABLE "SONDE_RUNTIME_DIR"
#define RUNTIME_PREFIX "sonde-"
#define CONTROL_FILE "control-2"
#define COUNTERS_FILE "counters"
/* Hard links in PARENT, which all users may read: to root's control, and to anyone's counters. */
#define CONTROL_LINK_PREFIX "sonde-control-"
#define COUNTERS_LINK_PREFIX "sonde-counters-"
#define POOL_FOLDER "pools"
#define PROGRAM_FOLDER "programs"
/* In hex. `sonde trace record` marks its command with it. */
#define TAG_VARIABLE "SONDE_TRACE_TAG"

#define PLAN_MAGIC 0x326e6c70
#define POOL_MAGIC 0x326c6f70
#define PROGRAM_MAGIC 0x32677270
#define SHARED_PAGE ((size_t)4096)

#define MOST_CHANNELS 16
#define MOST_RULES 256
#define MOST_FILTERED_RULES 32
#define MOST_EVENTS 65535
#define MOST_CHUNKS 16384
/* With its guard page it must not pass the usual limit on a stack's size. */
#define LARGEST_CHUNK (((uint32_t)8 << 20) - (uint32_t)SHARED_PAGE)
/* A thread that writes holds a chunk, so a pool has one more for each, up to this many. */
#define THREAD_CHUNKS 2048
#define LARGEST_CATALOG ((size_t)16 << 20)

/* Only a rule that has one of these very names enables it. */
#define PYTHON_EVENT "lttng_python:event"
#define JUL_EVENT "lttng_jul:event"

enum when_full {
	FULL_DISCARDS,
	FULL_OVERWRITES,
	FULL_BLOCKS,
};

struct plan_channel {
	uint64_t id;
	uint64_t tag;	   /* 0 if it is for every program */
	uint64_t patience; /* of one that blocks, in nanoseconds */
	uint32_t chunk_size;
	uint32_t chunk_count; /* apart from the threads' */
	uint8_t when_full;
	uint8_t uses_cycles; /* as time; else the kernel's own CLOCK_MONOTONIC */
	uint8_t has_caller;
	uint8_t has_namespaces;
};

/* Texts are offsets in the plan's. */
struct plan_rule {
	uint16_t pattern;
	uint16_t exclusions; /* one after another, up to an empty one */
	uint16_t filter;
	uint16_t filter_size;
	uint8_t channel;
	uint8_t first_level;
	uint8_t last_level;
};

/* What all of one user's sessions ask of programs. */
struct plan {
	uint32_t magic;
	uint32_t channel_count;
	uint32_t rule_count;
	uint32_t text_size;
	uint8_t is_roots; /* so its drainers look in every user's folder */
	struct plan_channel channels[MOST_CHANNELS];
	struct plan_rule rules[MOST_RULES];
	char text[60000];
};

enum author {
	BY_OWNER,
	BY_ROOT,
	AUTHOR_COUNT,
};

/* An author writes the plan that is not current, makes it current, and sets a new generation. */
struct control {
	uint64_t generation;
	uint8_t current[AUTHOR_COUNT];
	struct plan plans[AUTHOR_COUNT][2];
};

/* NULL if that author has never written one. */
static inline const struct plan *control_plan(const struct control *control, enum author author)
{
	const struct plan *plan = &control->plans[author][LOAD(control->current[author]) & 1];

	return plan->magic == PLAN_MAGIC ? plan : NULL;
}

/* Why an event was not kept. */
enum loss_cause {
	LOSS_NONE,
	LOSS_BUFFER_FULL,
	LOSS_TOO_LARGE,
	LOSS_FILE_SYSTEM, /* pools have their share of its room */
	LOSS_CGROUP,	  /* pools have their share of its room */
	LOSS_MACHINE_MEMORY,
	LOSS_UNKNOWN_ROOM, /* they have all that is safe where a limit cannot be read */
	LOSS_FILE_SIZE,
	LOSS_DESCRIPTORS,
	LOSS_ADDRESS_SPACE,
	LOSS_UNREACHABLE, /* the runtime folder is out of reach */
	LOSS_NO_LANE,
	LOSS_DAMAGED,
	LOSS_UNWRITTEN, /* the drainer could not write the trace */
	LOSS_CAUSE_COUNT,
};

#define FILE_SYSTEM_SHARE 4
#define MEMORY_SHARE 10

/*
 * Bytes of memory. Programs add to `taken` before they take any, and Sonde adds to `returned`.
 * Sonde also measures the files now and then, and sets `returned` by that, so no error lasts.
 */
struct usage {
	uint64_t taken;
	uint64_t returned;
};

static inline uint64_t usage_held(const struct usage *usage)
{
	uint64_t returned = LOAD(usage->returned);
	uint64_t held = LOAD(usage->taken) - returned;

	return held <= INT64_MAX ? held : 0;
}

static inline void usage_give_back(struct usage *usage, uint64_t size)
{
	__atomic_add_fetch(&usage->returned, size, __ATOMIC_RELEASE);
}

/* The events that programs have dropped from one channel. Several counters may have its id. */
struct loss_counter {
	uint64_t channel;  /* 0 if it is free */
	uint64_t first_at; /* the drainer sets it to 0 when it has taken the counts */
	uint64_t last_at;
	uint64_t counts[LOSS_CAUSE_COUNT];
} __attribute__((aligned(64)));

/* Pools count under the cgroup whose limit is tightest. Two that share a slot share a budget. */
#define CGROUP_SLOT_COUNT 256
#define NO_CGROUP_SLOT 0
#define HIDDEN_CGROUP_SLOT 1

#define LOSS_COUNTER_COUNT 64
#define COUNTER_BEING_CLAIMED UINT64_MAX

/*
 * A program maps its user's for writing when it starts, and its children inherit that. So losses
 * are counted whatever becomes of its user, its root folder, its limits or the file system.
 */
struct counters {
	struct usage usage; /* of the pools in this user's folder */
	struct usage by_cgroup[CGROUP_SLOT_COUNT];
	struct loss_counter losses[AUTHOR_COUNT][LOSS_COUNTER_COUNT];
};

/*
 * A program that cannot even count sends this to each abstract socket NOTICE_SOCKET_PREFIX N, where
 * drainers listen. If the cause lasts, it also maps a memfd named UNTRACED_MARK CAUSE:PARENT, for
 * sessions that start later.
 */
#define NOTICE_SOCKET_PREFIX "sonde-untraced-"
#define NOTICE_SOCKET_COUNT 128
#define UNTRACED_MARK "sonde-untraced:"
#define LONGEST_PARENT 400
#define THREAD_NAME_SIZE 16

struct notice {
	uint64_t tag;
	uint32_t cause;
	char name[THREAD_NAME_SIZE];
	char parent[LONGEST_PARENT];
};

/*
 * A catalog lists events; an event's id is its place there. An entry has its size in 4 bytes, its
 * level in 1, its name and its URI, and then fields up to one of kind 0. A field has 4 bytes (kind,
 * size, flags, length size), its count in 4, its name, and the number of its labels in 4. A label
 * has its first and last value in 8 bytes each, and its name. Names end with a zero.
 *
 * A file in PROGRAM_FOLDER has this header and the catalog. Its programs hold a shared lock on it.
 */
struct program_header {
	uint32_t magic;
	int32_t pid;
};

enum chunk_state {
	CHUNK_FREE,
	CHUNK_OPENING,
	CHUNK_WRITING,
	CHUNK_PARKED, /* its thread has ended, and another may go on with it */
	CHUNK_FULL,
	/* Added to a state while the drainer takes pages away. Nobody claims the chunk meanwhile.
	 */
	CHUNK_PINNED = 0x80,
};

/* A chunk counts all the events that it has ever held, so a reader knows how many it has missed. */
#define PROGRESS_BYTE_BITS 24
#define PROGRESS_EVENT ((uint64_t)1 << PROGRESS_BYTE_BITS)
#define EVENT_COUNT_MASK (UINT64_MAX >> PROGRESS_BYTE_BITS)

struct chunk {
	uint64_t progress;    /* that count, above the bytes that are finished */
	uint64_t first_event; /* that count when it was last emptied */
	uint64_t opened_at;
	uint64_t backed; /* how many of its bytes have been given memory */
	uint64_t reach;	 /* its writer stores nothing from here on without raising this first */
	uint64_t hole;	 /* so many of those at its start have lost their memory again */
} __attribute__((aligned(64)));

#define NAMESPACE_NAMES "cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts"
#define NAMESPACE_COUNT 8

/* Both are whole pages. */
struct pool_shape {
	uint32_t chunk_size;
	uint32_t catalog_room;
};

/* A file in POOL_FOLDER is named AUTHOR-CHANNEL-SLOT-UNIQUE. Its process holds a shared lock. */
struct pool_header {
	uint32_t magic;
	int32_t pid;
	struct pool_shape shape;
	uint32_t used_count; /* no chunk from here on has been touched */
	uint32_t catalog_size;
	uint64_t namespaces[NAMESPACE_COUNT];
	uint64_t created_at;
	struct usage usage;
	uint32_t lacks_catalog;	  /* there was no room for its latest entries */
	uint32_t overwrite_cause; /* why a full chunk was last taken in place of a free one */
	uint8_t states[MOST_CHUNKS];
};

#define POOL_CHUNKS_OFFSET (8 * SHARED_PAGE)
#define POOL_CATALOG_OFFSET (POOL_CHUNKS_OFFSET + MOST_CHUNKS * sizeof(struct chunk) + SHARED_PAGE)
#define CHUNK_GROUP_SIZE ((size_t)1 << 20)

/* Chunks lie in groups, with an unused page before and after each. lib/trace/pool.c says why. */
static inline size_t chunks_in_group(uint32_t chunk_size)
{
	return chunk_size && chunk_size < CHUNK_GROUP_SIZE ? CHUNK_GROUP_SIZE / chunk_size : 1;
}

static inline size_t chunk_offset(struct pool_shape shape, size_t index)
{
	size_t gaps = 1 + index / chunks_in_group(shape.chunk_size);

	return POOL_CATALOG_OFFSET + shape.catalog_room + gaps * SHARED_PAGE +
	       index * shape.chunk_size;
}

/* Records are not aligned. After this comes the caller, if the channel has it, and the fields. */
struct record_header {
	uint64_t time;
	uint32_t size; /* with the header */
	uint16_t event;
	uint16_t cpu;
};

/* As the event: a thread record follows, and the records after it are that thread's. */
#define THREAD_RECORD MOST_EVENTS

/* PROC_PID_INIT_INO */
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU

/* What needs /proc is 0 without it. */
struct process_identity {
	uint64_t first_seen;	/* a time at which it lived; an exec or a fork gives another */
	uint64_t pid_namespace; /* its inode */
	uint64_t birth_mark;	/* differs from that of others with its pid, and outlasts an exec */
	uint64_t proc_device;	/* of the /proc that it sees, outside the initial namespace */
	int32_t proc_pid;	/* its number there */
	int32_t pid;
};

struct thread_identity {
	struct process_identity process;
	uint64_t first_seen;
	int32_t proc_tid; /* 0 unless that /proc is of an outer namespace */
};

struct thread_record {
	struct thread_identity identity;
	uint64_t pthread_id;
	int32_t tid;
	uint32_t users[3]; /* real, effective and saved */
	uint32_t groups[3];
	char name[THREAD_NAME_SIZE + 1];
};
