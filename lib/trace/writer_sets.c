#include "trace/writer_sets.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "trace/identity.h"
#include "trace/losses.h"

#define MOST_SETS 16384
#define DEEPEST_NESTING 16
/* So many sets are checked for a dead thread before a new one is made, so that few leak. */
#define SETS_CHECKED 4
#define BLOCKING_PAUSE 100000
/* How long to block for a spent memory budget. A running drainer frees memory within this time. */
#define BUDGET_TIMEOUT NANOSECONDS_A_SECOND
/* How long to discard events after a failed search for room, since a search takes system calls. */
#define DROPPING_TIME 50000
#define RSEQ_CPU_OFFSET 4

/* Since glibc 2.35. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned int __rseq_size __attribute__((weak));

__thread struct writer_set *own_set;
static __thread bool is_ending __attribute__((tls_model("initial-exec")));
static struct writer_set *sets;
static size_t most_sets;
static pthread_key_t ending_key;
static bool has_key;

static void drop_writer(struct writer *writer)
{
	if (!writer->pool)
		return;
	writer_park(writer);
	pool_drop_user(writer->pool);
	*writer = (struct writer){ 0 };
}

static bool is_own(const struct writer_set *set)
{
	return set && LOAD(set->owner) == &own_set && set->epoch == LOAD(process->epoch);
}

static void release(struct writer_set *set)
{
	for (unsigned i = 0; i < SLOT_COUNT; i++)
		drop_writer(&set->writers[i]);
	set->is_busy = false;
	STORE(set->owner, NULL);
}

static void release_sets(void)
{
	HOLD_LOCK;

	for (struct writer_set *set = own_set; is_own(set); set = set->nested)
		release(set);
	own_set = NULL;
}

static void end_thread(void *unused)
{
	(void)unused;
	is_ending = true;
	release_sets();
}

void writer_sets_init(void)
{
	size_t size = reservable_size(MOST_SETS * sizeof(*sets));

	sets = reserve(-1, size);
	most_sets = sets ? size / sizeof(*sets) : 0;
	has_key = !pthread_key_create(&ending_key, end_thread);
}

void writer_sets_deinit(void)
{
	if (__atomic_exchange_n(&has_key, false, __ATOMIC_ACQ_REL))
		pthread_key_delete(ending_key);
}

static const uint32_t *find_cpu(void)
{
	if (!&__rseq_size || !__rseq_size)
		return NULL;
	const uint32_t *cpu = (const uint32_t *)((char *)__builtin_thread_pointer() +
						 __rseq_offset + RSEQ_CPU_OFFSET);

	return *cpu <= INT32_MAX ? cpu : NULL;
}

static void describe_thread(struct thread_record *thread)
{
	*thread = (struct thread_record){ .pthread_id = (uint64_t)pthread_self(),
					  .tid = (int32_t)syscall(SYS_gettid) };
	getresuid(&thread->users[0], &thread->users[1], &thread->users[2]);
	getresgid(&thread->groups[0], &thread->groups[1], &thread->groups[2]);
	prctl(PR_GET_NAME, thread->name);
	identify_thread(&thread->identity);
}

/* A thread whose first event came after its TLS destructors has ended without releasing its set. */
static struct writer_set *find_leaked(void)
{
	for (unsigned i = 0; i < SETS_CHECKED && i < process->set_count; i++) {
		struct writer_set *set = &sets[process->checked_sets++ % process->set_count];

		if (set->epoch == process->epoch &&
		    syscall(SYS_tgkill, process->pid, set->thread.tid, 0) && errno == ESRCH) {
			release(set);
			return set;
		}
	}
	return NULL;
}

/* A parent's set that was busy at the fork is left alone, since its event may yet go on. */
static struct writer_set *add_set(void)
{
	while (process->set_count < most_sets &&
	       populate_up_to(sets, &process->backed_sets,
			      (process->set_count + 1) * sizeof(*sets))) {
		struct writer_set *set = &sets[process->set_count];

		STORE(process->set_count, process->set_count + 1);
		if (!set->is_busy)
			return memset(set, 0, sizeof(*set));
	}
	return NULL;
}

static struct writer_set *claim(void)
{
	struct writer_set *set = NULL;

	for (uint32_t i = 0; !set && i < process->set_count; i++)
		set = sets[i].owner || sets[i].epoch != process->epoch ? NULL : &sets[i];
	set = set ? set : find_leaked();
	set = set ? set : add_set();
	if (!set)
		return NULL;
	set->generation = ~process->generation;
	set->epoch = process->epoch;
	set->nested = NULL;
	set->cpu = find_cpu();
	describe_thread(&set->thread);
	set->user_namespace = identify_user_namespace();
	STORE(set->owner, &own_set);
	return set;
}

/* The link to the thread's first set that is not busy, or to be made. NULL if nested too deeply. */
static struct writer_set **find_idle(void)
{
	struct writer_set **place = &own_set;

	for (unsigned depth = 0; is_own(*place) && (*place)->is_busy; depth++) {
		if (depth == DEEPEST_NESTING)
			return NULL;
		place = &(*place)->nested;
	}
	return place;
}

static struct writer_set *renew(void)
{
	HOLD_LOCK;
	struct writer_set **place = find_idle();

	process_refresh();
	if (place && !is_own(*place))
		*place = claim();
	struct writer_set *set = place ? *place : NULL;

	if (!set)
		return NULL;
	for (unsigned i = 0; i < SLOT_COUNT; i++) {
		if (set->writers[i].pool != process->slots[i].pool)
			drop_writer(&set->writers[i]);
		set->writers[i].retry_at = 0;
	}
	/* An exiting thread keeps no set, so it must never take the fast path. */
	set->generation = is_ending ? ~process->generation : process->generation;
	set->is_busy = true;
	return set;
}

struct writer_set *writer_set_enter(void)
{
	struct writer_set **place = find_idle();
	struct writer_set *set = place ? *place : NULL;

	if (is_own(set) && set->generation == LOAD(*current_generation)) {
		set->is_busy = true;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		return set;
	}
	set = renew();
	if (set && set == own_set && !is_ending && LOAD(has_key))
		pthread_setspecific(ending_key, set);
	return set;
}

void writer_set_leave(struct writer_set *set)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (is_ending && set == own_set)
		release_sets();
	else
		set->is_busy = false;
}

static enum loss_cause join_pool(struct writer_set *set, unsigned slot)
{
	struct writer *writer = &set->writers[slot];
	HOLD_LOCK;

	writer->pool = process_use_pool(slot);
	if (!writer->pool)
		return process->slots[slot].failure ? process->slots[slot].failure
						    : LOSS_UNREACHABLE;
	writer->uses_cycles = writer->pool->channel.uses_cycles;
	writer->fast_path_cpu = writer->uses_cycles ? set->cpu : NULL;
	writer->header_size = sizeof(struct record_header) +
			      (writer->pool->channel.has_caller ? sizeof(void *) : 0);
	return LOSS_NONE;
}

static bool is_budget(enum loss_cause cause)
{
	return cause >= LOSS_FILE_SYSTEM && cause <= LOSS_UNKNOWN_ROOM;
}

/* How long the thread may wait for room; 0 once the session has ended. */
static uint64_t timeout_of(const struct writer *writer, unsigned index, enum loss_cause cause)
{
	const struct slot *slot = &process->slots[index];
	HOLD_LOCK;
	uint64_t channel = slot->channel.id;

	process_refresh();
	if (slot->channel.id != channel || slot->channel.when_full != FULL_BLOCKS ||
	    (writer->pool && writer->pool != slot->pool))
		return 0;
	return cause == LOSS_BUFFER_FULL || is_budget(cause) ? slot->channel.timeout : 0;
}

struct attempt {
	enum loss_cause cause;
	uint64_t timeout;
	bool awaits_drainer; /* the drainer has a full chunk of this pool to free */
	bool is_parents;     /* the event began before a fork, and this is the child */
};

static struct attempt try_for_room(struct writer_set *set, unsigned slot, uint64_t size)
{
	struct writer *writer = &set->writers[slot];
	BLOCK_SIGNALS;

	if (set->epoch != LOAD(process->epoch))
		return (struct attempt){ .is_parents = true };
	enum loss_cause cause = writer->pool ? LOSS_NONE : join_pool(set, slot);

	if (!cause && LOAD(writer->pool->header->lacks_catalog)) {
		HOLD_LOCK;

		pool_update_catalog(writer->pool);
	}
	if (!cause)
		cause = writer_make_room(writer, size, &set->thread, LOAD(process->set_count));
	if (!cause)
		return (struct attempt){ 0 };
	return (struct attempt){ cause, timeout_of(writer, slot, cause),
				 .awaits_drainer =
					 cause == LOSS_BUFFER_FULL ||
					 (writer->pool && pool_has_full_chunk(writer->pool)) };
}

/* Blocks until there is room or the timeout has passed, and returns the last attempt. */
static struct attempt wait_for_room(struct writer_set *set, unsigned slot, uint64_t size)
{
	struct writer *writer = &set->writers[slot];
	uint64_t start = monotonic_time();
	uint64_t last_hope = start;

	for (uint64_t now = start;; now = monotonic_time()) {
		struct attempt attempt = try_for_room(set, slot, size);

		last_hope = attempt.awaits_drainer ? now : last_hope;
		writer->has_given_up = attempt.cause && !attempt.awaits_drainer &&
				       (writer->has_given_up || now - last_hope >= BUDGET_TIMEOUT);
		if (now - start >= attempt.timeout || writer->has_given_up)
			return attempt;
		pause_for(BLOCKING_PAUSE);
	}
}

bool writer_set_make_room(struct writer_set *set, unsigned slot, uint64_t size)
{
	struct writer *writer = &set->writers[slot];

	if (writer_raise_bound(writer, size))
		return true;
	/* The slot may pass to another channel while the thread waits. */
	struct loss_counter *losses = LOAD(process->slots[slot].losses);
	uint64_t now = monotonic_time();

	if (now >= writer->retry_at) {
		struct attempt attempt = wait_for_room(set, slot, size);

		if (!attempt.cause)
			return !attempt.is_parents;
		now = monotonic_time();
		writer->refusal = attempt.cause;
		/*
		 * On a blocking channel every event tries. After one that is too large, the next
		 * may fit.
		 */
		if (!attempt.timeout && attempt.cause != LOSS_TOO_LARGE)
			writer->retry_at = now + DROPPING_TIME;
	}
	loss_counter_add(losses, writer->refusal, now);
	return false;
}

void writer_sets_count_lost(uint32_t slots)
{
	for (; slots; slots &= slots - 1)
		loss_counter_add(LOAD(process->slots[__builtin_ctz(slots)].losses),
				 LOSS_THREAD_LIMIT, monotonic_time());
}
