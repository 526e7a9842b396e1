#include "trace/lanes.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "trace/identity.h"
#include "trace/losses.h"

#define MOST_LANES 16384
#define DEEPEST_NESTING 16
/* So many sets are checked for a dead thread before a new one is made, so that few leak. */
#define LANES_CHECKED 4
#define BLOCKING_PAUSE 100000
/* How long to block for a spent memory budget. A running drainer frees memory within this time. */
#define BUDGET_TIMEOUT NANOSECONDS_A_SECOND
/* How long to discard events after a failed search for room, since a search takes system calls. */
#define DROPPING_TIME 50000
#define RSEQ_CPU_OFFSET 4

/* Since glibc 2.35. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned int __rseq_size __attribute__((weak));

__thread struct lane *own_lane;
static __thread bool is_ending __attribute__((tls_model("initial-exec")));
static struct lane *lanes;
static size_t most_lanes;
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

static bool is_own(const struct lane *lane)
{
	return lane && LOAD(lane->owner) == &own_lane && lane->epoch == LOAD(process->epoch);
}

static void release(struct lane *lane)
{
	for (unsigned i = 0; i < SLOT_COUNT; i++)
		drop_writer(&lane->writers[i]);
	lane->is_busy = false;
	STORE(lane->owner, NULL);
}

static void release_lanes(void)
{
	HOLD_LOCK;

	for (struct lane *lane = own_lane; is_own(lane); lane = lane->nested)
		release(lane);
	own_lane = NULL;
}

static void end_thread(void *unused)
{
	(void)unused;
	is_ending = true;
	release_lanes();
}

void lanes_init(void)
{
	size_t size = affordable(MOST_LANES * sizeof(*lanes));

	lanes = reserve(-1, size);
	most_lanes = lanes ? size / sizeof(*lanes) : 0;
	has_key = !pthread_key_create(&ending_key, end_thread);
}

void lanes_deinit(void)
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
static struct lane *find_deserted(void)
{
	for (unsigned i = 0; i < LANES_CHECKED && i < process->lane_count; i++) {
		struct lane *lane = &lanes[process->checked_lanes++ % process->lane_count];

		if (lane->epoch == process->epoch &&
		    syscall(SYS_tgkill, process->pid, lane->thread.tid, 0) && errno == ESRCH) {
			release(lane);
			return lane;
		}
	}
	return NULL;
}

/* A parent's set that was busy at the fork is left alone, since its event may yet go on. */
static struct lane *add_lane(void)
{
	while (process->lane_count < most_lanes &&
	       back_up_to(lanes, &process->backed_lanes,
			  (process->lane_count + 1) * sizeof(*lanes))) {
		struct lane *lane = &lanes[process->lane_count];

		STORE(process->lane_count, process->lane_count + 1);
		if (!lane->is_busy)
			return memset(lane, 0, sizeof(*lane));
	}
	return NULL;
}

static struct lane *claim(void)
{
	struct lane *lane = NULL;

	for (uint32_t i = 0; !lane && i < process->lane_count; i++)
		lane = lanes[i].owner || lanes[i].epoch != process->epoch ? NULL : &lanes[i];
	lane = lane ? lane : find_deserted();
	lane = lane ? lane : add_lane();
	if (!lane)
		return NULL;
	lane->generation = ~process->generation;
	lane->epoch = process->epoch;
	lane->nested = NULL;
	lane->cpu = find_cpu();
	describe_thread(&lane->thread);
	STORE(lane->owner, &own_lane);
	return lane;
}

/* The link to the thread's first set that is not busy, or to be made. NULL if nested too deeply. */
static struct lane **find_idle(void)
{
	struct lane **place = &own_lane;

	for (unsigned depth = 0; is_own(*place) && (*place)->is_busy; depth++) {
		if (depth == DEEPEST_NESTING)
			return NULL;
		place = &(*place)->nested;
	}
	return place;
}

static struct lane *renew(void)
{
	HOLD_LOCK;
	struct lane **place = find_idle();

	process_refresh();
	if (place && !is_own(*place))
		*place = claim();
	struct lane *lane = place ? *place : NULL;

	if (!lane)
		return NULL;
	for (unsigned i = 0; i < SLOT_COUNT; i++) {
		if (lane->writers[i].pool != process->slots[i].pool)
			drop_writer(&lane->writers[i]);
		lane->writers[i].retry_at = 0;
	}
	/* An exiting thread keeps no set, so it must never take the fast path. */
	lane->generation = is_ending ? ~process->generation : process->generation;
	lane->is_busy = true;
	return lane;
}

struct lane *lane_enter(void)
{
	struct lane **place = find_idle();
	struct lane *lane = place ? *place : NULL;

	if (is_own(lane) && lane->generation == LOAD(*current_generation)) {
		lane->is_busy = true;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		return lane;
	}
	lane = renew();
	if (lane && lane == own_lane && !is_ending && LOAD(has_key))
		pthread_setspecific(ending_key, lane);
	return lane;
}

void lane_leave(struct lane *lane)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (is_ending && lane == own_lane)
		release_lanes();
	else
		lane->is_busy = false;
}

static enum loss_cause join_pool(struct lane *lane, unsigned slot)
{
	struct writer *writer = &lane->writers[slot];
	HOLD_LOCK;

	writer->pool = process_use_pool(slot);
	if (!writer->pool)
		return process->slots[slot].failure ? process->slots[slot].failure
						    : LOSS_UNREACHABLE;
	writer->uses_cycles = writer->pool->channel.uses_cycles;
	writer->quick_cpu = writer->uses_cycles ? lane->cpu : NULL;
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
	return cause == LOSS_BUFFER_FULL || is_budget(cause) ? slot->channel.patience : 0;
}

struct attempt {
	enum loss_cause cause;
	uint64_t timeout;
	bool awaits_drainer; /* the drainer has a full chunk of this pool to free */
	bool is_parents;     /* the event began before a fork, and this is the child */
};

static struct attempt try_for_room(struct lane *lane, unsigned slot, uint64_t size)
{
	struct writer *writer = &lane->writers[slot];
	BLOCK_SIGNALS;

	if (lane->epoch != LOAD(process->epoch))
		return (struct attempt){ .is_parents = true };
	enum loss_cause cause = writer->pool ? LOSS_NONE : join_pool(lane, slot);

	if (!cause && LOAD(writer->pool->header->lacks_catalog)) {
		HOLD_LOCK;

		pool_update_catalog(writer->pool);
	}
	if (!cause)
		cause = writer_make_room(writer, size, &lane->thread, LOAD(process->lane_count));
	if (!cause)
		return (struct attempt){ 0 };
	return (struct attempt){ cause, timeout_of(writer, slot, cause),
				 .awaits_drainer =
					 cause == LOSS_BUFFER_FULL ||
					 (writer->pool && pool_has_full_chunk(writer->pool)) };
}

/* Blocks until there is room or the timeout has passed, and returns the last attempt. */
static struct attempt wait_for_room(struct lane *lane, unsigned slot, uint64_t size)
{
	struct writer *writer = &lane->writers[slot];
	uint64_t start = monotonic_time();
	uint64_t last_hope = start;

	for (uint64_t now = start;; now = monotonic_time()) {
		struct attempt attempt = try_for_room(lane, slot, size);

		last_hope = attempt.awaits_drainer ? now : last_hope;
		writer->has_given_up = attempt.cause && !attempt.awaits_drainer &&
				       (writer->has_given_up || now - last_hope >= BUDGET_TIMEOUT);
		if (now - start >= attempt.timeout || writer->has_given_up)
			return attempt;
		pause_for(BLOCKING_PAUSE);
	}
}

bool lane_make_room(struct lane *lane, unsigned slot, uint64_t size)
{
	struct writer *writer = &lane->writers[slot];

	if (writer_reach_further(writer, size))
		return true;
	/* The slot may pass to another channel while the thread waits. */
	struct loss_counter *losses = LOAD(process->slots[slot].losses);
	uint64_t now = monotonic_time();

	if (now >= writer->retry_at) {
		struct attempt attempt = wait_for_room(lane, slot, size);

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

void lanes_count_lost(uint32_t slots)
{
	for (; slots; slots &= slots - 1)
		loss_counter_add(LOAD(process->slots[__builtin_ctz(slots)].losses), LOSS_NO_LANE,
				 monotonic_time());
}
