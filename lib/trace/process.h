/*
 * The process's copy of the sessions' state: which slot each channel has, and which channels enable
 * each event.
 *
 * The library has no thread of its own. Whichever thread first finds that the generation has
 * changed reads the rule tables again. What a child of fork must not inherit lies in
 * MADV_WIPEONFORK memory, so the child starts afresh with no atfork handler. What is used while an
 * event is written lies elsewhere, since a signal handler may fork in the middle of an event.
 */
#pragma once

#include "trace/catalog.h"
#include "trace/chunks.h"

#define SLOT_COUNT (OWNER_COUNT * MOST_CHANNELS)
#define FILTER_COUNT (OWNER_COUNT * MOST_FILTERED_RULES)
/* A thread that has gone quiet keeps the pools of ended sessions mapped. */
#define MOST_POOLS 1024

struct slot {
	struct published_channel channel; /* its id is 0 if the slot is free */
	enum session_owner owner;
	bool is_roots;
	struct pool *pool;
	struct loss_counter *losses;
	uint64_t retry_at; /* after a failure to make the pool */
	enum loss_cause failure;
};

struct slot_filter {
	const uint8_t *code;
	uint32_t size;
	uint32_t slot;
};

struct process {
	uint32_t lock;
	uint32_t budget_lock; /* taken after `lock` */
	uint32_t epoch;	      /* 0 until the rule tables are read; never equal to a parent's */
	bool is_scanning;     /* a thread is reading /proc/self/maps */
	uint64_t generation;  /* of the rule tables as last read */
	uint32_t dumped;      /* the slots that have had the state dump */
	uint32_t set_count;
	uint32_t checked_sets;
	size_t backed_sets;
	int32_t pid;
	struct process_identity identity;
	struct slot slots[SLOT_COUNT];
	struct pool pools[MOST_POOLS];
};

/* NULL if the program runs untraced. */
extern struct process *process;
extern const uint64_t *current_generation;
extern struct slot_filter slot_filters[FILTER_COUNT];

/* Takes the process's lock until the block ends. */
#define HOLD_LOCK                                                                                  \
	sigset_t earlier_signals __attribute__((cleanup(process_unlock)));                         \
	lock_acquire(&process->lock, &earlier_signals)
void process_unlock(const sigset_t *earlier);

void process_init(void);
/* Sends, once, the notice that the process has events which can be neither kept nor counted. */
void process_report_untraced(enum loss_cause cause);

/* The rest need the lock. */
void process_refresh(void);
/* Applies the event rules to the catalog's entries from `first` on. */
void process_adopt_events(size_t first);
/* Takes a reference to the slot's pool, made if need be. If NULL, the slot has the failure. */
struct pool *process_use_pool(unsigned index);
