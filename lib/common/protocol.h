/*
 * The layouts of the shared memory between traced programs and Sonde. docs/internals/tracing.md has
 * the design.
 *
 * Sonde writes the channels and event rules of all sessions as a rule table into the control file,
 * which programs map. A process writes each channel's events into a pool: a file like one of
 * LTTng's per-process buffers. A pool is divided into chunks, which are like sub-buffers but belong
 * to a thread and not to a CPU. A session's drainer, like LTTng's consumer daemon, copies the
 * events from there into the CTF trace.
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

/* A user's rundir, or "runtime folder", is PARENT/sonde-UID; see common/rundir_lookup.h. */
#define RUNDIR_PARENT "/dev/shm"
#define RUNDIR_VARIABLE "SONDE_RUNTIME_DIR"
#define RUNDIR_PREFIX "sonde-"
#define CONTROL_FILE "control-2"
#define COUNTERS_FILE "counters"
/* Hard links in PARENT, readable by all: to root's control file, and to each user's counters. */
#define CONTROL_LINK_PREFIX "sonde-control-"
#define COUNTERS_LINK_PREFIX "sonde-counters-"
#define POOL_FOLDER "pools"
#define PROGRAM_FOLDER "programs"
/* The tag, in hex, by which the command of `sonde trace record` joins that session. */
#define TAG_VARIABLE "SONDE_TRACE_TAG"

#define RULE_TABLE_MAGIC 0x326e6c70
#define POOL_MAGIC 0x326c6f70
#define PROGRAM_MAGIC 0x32677270
#define SHARED_PAGE ((size_t)4096)

#define MOST_CHANNELS 16
#define MOST_RULES 256
#define MOST_FILTERED_RULES 32
#define MOST_EVENTS 65535
#define MOST_CHUNKS 16384
/* A chunk and its guard page must fit in the usual RLIMIT_STACK; lib/trace/pool.c says why. */
#define LARGEST_CHUNK (((uint32_t)8 << 20) - (uint32_t)SHARED_PAGE)
/* Each writing thread holds a chunk, so a pool has one extra for each thread, up to this many. */
#define THREAD_CHUNKS 2048
#define LARGEST_CATALOG ((size_t)16 << 20)

/* The log agents' events. Only a rule with exactly that name enables one; a wildcard does not. */
#define PYTHON_EVENT "lttng_python:event"
#define JUL_EVENT "lttng_jul:event"

enum when_full {
	FULL_DISCARDS,
	FULL_OVERWRITES,
	FULL_BLOCKS,
};

struct published_channel {
	uint64_t id;
	uint64_t tag;	  /* only programs with this tag write to the channel; 0 for all */
	uint64_t timeout; /* the blocking timeout, in nanoseconds */
	uint32_t chunk_size;
	uint32_t chunk_count; /* without THREAD_CHUNKS */
	uint8_t when_full;
	uint8_t uses_cycles; /* timestamps are cycles, else the kernel's own CLOCK_MONOTONIC */
	uint8_t has_caller;
	uint8_t has_namespaces;
};

/* An event rule. The pattern, the exclusions and the filter are offsets in the table's `text`. */
struct published_rule {
	uint16_t pattern;
	uint16_t exclusions; /* consecutive strings, up to an empty one */
	uint16_t filter;
	uint16_t filter_size;
	uint8_t channel;
	uint8_t first_level;
	uint8_t last_level;
};

/* The channels and event rules of all of one owner's sessions. */
struct rule_table {
	uint32_t magic;
	uint32_t channel_count;
	uint32_t rule_count;
	uint32_t text_size;
	uint8_t is_roots; /* root's drainers look in every user's rundir */
	struct published_channel channels[MOST_CHANNELS];
	struct published_rule rules[MOST_RULES];
	char text[60000];
};

enum session_owner {
	OWNED_BY_USER,
	OWNED_BY_ROOT,
	OWNER_COUNT,
};

/*
 * The control file. Each session owner's table is double-buffered: the owner writes the copy that
 * is not current, makes it current, and sets a new generation.
 */
struct control {
	uint64_t generation;
	uint8_t current[OWNER_COUNT];
	struct rule_table tables[OWNER_COUNT][2];
};

/* The current rule table of that owner; NULL if the owner has never written one. */
static inline const struct rule_table *control_rule_table(const struct control *control,
							  enum session_owner owner)
{
	const struct rule_table *table = &control->tables[owner][LOAD(control->current[owner]) & 1];

	return table->magic == RULE_TABLE_MAGIC ? table : NULL;
}

/* Why an event was discarded. */
enum loss_cause {
	LOSS_NONE,
	LOSS_BUFFER_FULL,
	LOSS_TOO_LARGE,
	LOSS_FILE_SYSTEM, /* pools have used up their share of the file system */
	LOSS_CGROUP,	  /* pools have used up their share of the cgroup's memory */
	LOSS_MACHINE_MEMORY,
	LOSS_UNKNOWN_ROOM, /* a limit cannot be read, and pools have all that is safe */
	LOSS_FILE_SIZE,
	LOSS_DESCRIPTORS,
	LOSS_ADDRESS_SPACE,
	LOSS_UNREACHABLE, /* the rundir is out of reach */
	LOSS_THREAD_LIMIT,
	LOSS_DAMAGED,
	LOSS_UNWRITTEN, /* the drainer could not write the trace */
	LOSS_CAUSE_COUNT,
};

#define FILE_SYSTEM_SHARE 4
#define MEMORY_SHARE 10

/*
 * A memory account, in bytes. Programs add to `taken` before they allocate, and Sonde adds to
 * `returned`. Sonde also measures the files now and then and corrects `returned`, so no error
 * lasts.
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

/* Counts the events that programs discard from one channel, which may have several counters. */
struct loss_counter {
	uint64_t channel;  /* the channel's id; 0 if this counter is free */
	uint64_t first_at; /* the drainer resets this time to 0 when it reads the counts */
	uint64_t last_at;
	uint64_t counts[LOSS_CAUSE_COUNT];
} __attribute__((aligned(64)));

/* A pool is charged to the cgroup with the tightest limit. Cgroups in one slot share a budget. */
#define CGROUP_SLOT_COUNT 256
#define NO_CGROUP_SLOT 0
#define HIDDEN_CGROUP_SLOT 1

#define LOSS_COUNTER_COUNT 64
#define COUNTER_BEING_CLAIMED UINT64_MAX

/*
 * A user's counters file. A program maps it for writing when it starts, and its children inherit
 * the mapping. So losses are counted whatever becomes of the program's user, its root folder, its
 * limits or the file system.
 */
struct counters {
	struct usage usage; /* of all pools in this user's rundir */
	struct usage by_cgroup[CGROUP_SLOT_COUNT];
	struct loss_counter losses[OWNER_COUNT][LOSS_COUNTER_COUNT];
};

/*
 * A program that cannot even count its losses sends a notice to each abstract socket
 * NOTICE_SOCKET_PREFIX N, where drainers listen. If the cause lasts, the program also maps a memfd
 * named UNTRACED_MARK CAUSE:PARENT, for sessions that start later.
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
 * A catalog describes a process's event classes; an event's id is its index there. An entry has its
 * size in 4 bytes, its log level in 1, its name and its URI, and then fields up to one of kind 0. A
 * field has 4 bytes (kind, size, flags, length size), its count in 4, its name, and the number of
 * its labels in 4. A label has its first and last value in 8 bytes each, and its name. Names end
 * with a zero.
 *
 * A file in PROGRAM_FOLDER has this header and the catalog. The processes that it describes hold a
 * shared lock on it.
 */
struct program_header {
	uint32_t magic;
	int32_t pid;
};

enum chunk_state {
	CHUNK_FREE,
	CHUNK_OPENING,
	CHUNK_WRITING,
	CHUNK_PARKED, /* its thread has ended, and another may continue it */
	CHUNK_FULL,
	/*
	 * A flag on any state, while the drainer frees the chunk's pages. No thread claims the
	 * chunk meanwhile.
	 */
	CHUNK_PINNED = 0x80,
};

/* A chunk counts all the events that it has ever held, so the drainer knows how many it missed. */
#define PROGRESS_BYTE_BITS 24
#define PROGRESS_EVENT ((uint64_t)1 << PROGRESS_BYTE_BITS)
#define EVENT_COUNT_MASK (UINT64_MAX >> PROGRESS_BYTE_BITS)

struct chunk {
	uint64_t progress;    /* event count << PROGRESS_BYTE_BITS | committed bytes */
	uint64_t first_event; /* the event count when the chunk was last emptied */
	uint64_t opened_at;
	uint64_t backed;      /* how many of its bytes are backed by memory */
	uint64_t write_bound; /* the writer raises this before it stores at or past it */
	uint64_t hole;	      /* how many bytes at its start have been punched out again */
} __attribute__((aligned(64)));

#define NAMESPACE_NAMES "cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts"
#define NAMESPACE_COUNT 8

/* Both sizes are multiples of the page size. */
struct pool_shape {
	uint32_t chunk_size;
	uint32_t catalog_room;
};

/* A file in POOL_FOLDER is named OWNER-CHANNEL-SLOT-UNIQUE. Its process holds a shared lock. */
struct pool_header {
	uint32_t magic;
	int32_t pid;
	struct pool_shape shape;
	uint32_t used_count; /* no chunk from this index on has been touched */
	uint32_t catalog_size;
	uint64_t namespaces[NAMESPACE_COUNT];
	uint64_t created_at;
	struct usage usage;
	uint32_t lacks_catalog;	  /* there was no room for the catalog's latest entries */
	uint32_t overwrite_cause; /* the loss_cause for which a full chunk was last overwritten */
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

/* Starts each record, unaligned. Then come the ip, if the channel has it, and the payload. */
struct record_header {
	uint64_t time;
	uint32_t size; /* with the header */
	uint16_t event;
	uint16_t cpu;
};

/* The event id of a thread_record, which says whose the records after it are. */
#define THREAD_RECORD MOST_EVENTS

/* PROC_PID_INIT_INO */
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU

/* Tells a process from others with its pid. Members that need /proc are 0 without it. */
struct process_identity {
	uint64_t first_seen;	/* a time at which the process lived; new after exec or fork */
	uint64_t pid_namespace; /* the namespace's inode */
	uint64_t birth_mark;	/* differs between holders of one pid, and outlasts an exec */
	uint64_t proc_device;	/* of the /proc that it sees; 0 in the initial pid namespace */
	int32_t proc_pid;	/* its pid in that /proc */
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
