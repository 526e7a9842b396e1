#include "trace/lanes.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "trace/identity.h"

#define MOST_LANES 16384
#define DEEPEST_NESTING 16
/* Before each new one is made, so that few are ever deserted. */
#define LANES_CHECKED 4
#define BLOCKING_PAUSE 100000
#define RSEQ_CPU_OFFSET 4

/* Since glibc 2.35. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned int __rseq_size __attribute__((weak));

__thread struct lane *own_lane;
static __thread bool is_ending __attribute__((tls_model("initial-exec")));
static struct lane *lanes;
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
	return lane && LOAD(lane->owner) == &own_lane;
}

static void release(struct lane *lane)
{
	for (unsigned i = 0; i < SLOT_COUNT; i++)
		drop_writer(&lane->writers[i]);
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
	lanes = process_reserve(MOST_LANES * sizeof(*lanes));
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

/* A thread whose first event came after its destructors has ended without giving its lane back. */
static struct lane *find_deserted(void)
{
	for (unsigned i = 0; i < LANES_CHECKED && i < process->lane_count; i++) {
		struct lane *lane = &lanes[process->checked_lanes++ % process->lane_count];

		if (syscall(SYS_tgkill, process->pid, lane->thread.tid, 0) && errno == ESRCH) {
			release(lane);
			return lane;
		}
	}
	return lanes + process->lane_count;
}

static struct lane *claim(void)
{
	struct lane *lane = lanes;

	while (lane < lanes + process->lane_count && lane->owner)
		lane++;
	if (lane == lanes + process->lane_count)
		lane = find_deserted();
	if (lane == lanes + process->lane_count) {
		if (!lanes || process->lane_count == MOST_LANES ||
		    !back_up_to(lanes, &process->backed_lanes,
				(process->lane_count + 1) * sizeof(*lane)))
			return NULL;
		STORE(process->lane_count, process->lane_count + 1);
	}
	lane->generation = ~process->generation;
	lane->is_busy = false;
	lane->nested = NULL;
	lane->cpu = find_cpu();
	describe_thread(&lane->thread);
	STORE(lane->owner, &own_lane);
	return lane;
}

/* Where the first lane that is not busy is, or would be. NULL if the nesting is too deep. */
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
	}
	/* A thread on its way out keeps no lane, so it must never take the quick path. */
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

static bool join_pool(struct lane *lane, unsigned slot)
{
	struct writer *writer = &lane->writers[slot];
	HOLD_LOCK;

	writer->pool = process_use_pool(slot);
	if (!writer->pool)
		return false;
	writer->uses_cycles = writer->pool->channel.uses_cycles;
	writer->quick_cpu = writer->uses_cycles ? lane->cpu : NULL;
	writer->header_size = sizeof(struct record_header) +
			      (writer->pool->channel.has_caller ? sizeof(void *) : 0);
	return true;
}

static bool has_ended(const struct writer *writer, unsigned slot)
{
	if (LOAD(process->generation) == LOAD(*current_generation))
		return false;
	HOLD_LOCK;

	process_refresh();
	return process->slots[slot].pool != writer->pool;
}

bool lane_make_room(struct lane *lane, unsigned slot, uint64_t size)
{
	struct writer *writer = &lane->writers[slot];
	uint64_t start = 0;

	if (!writer->pool && !join_pool(lane, slot))
		return false;
	for (;;) {
		const struct plan_channel *channel = &writer->pool->channel;
		enum room room =
			writer_make_room(writer, size, &lane->thread, LOAD(process->lane_count));

		if (room == ROOM_MADE)
			return true;
		if (room == ROOM_NEVER || channel->when_full != FULL_BLOCKS ||
		    has_ended(writer, slot))
			break;
		start = start ? start : monotonic_time();
		if (monotonic_time() - start >= channel->patience)
			break;
		pause_for(BLOCKING_PAUSE);
	}
	pool_count_lost(writer->pool, 1);
	return false;
}

void lanes_count_lost(uint32_t slots)
{
	HOLD_LOCK;

	for (; slots; slots &= slots - 1) {
		struct pool *pool = process_use_pool((unsigned)__builtin_ctz(slots));

		if (pool) {
			pool_count_lost(pool, 1);
			pool_drop_user(pool);
		}
	}
}
