#include "trace/budget.h"

#include <sys/mman.h>
#include <sys/vfs.h>

#include "trace/memory_limits.h"
#include "trace/process.h"

#define CEILING_LIFETIME (NANOSECONDS_A_SECOND / 20)
#define REFUSAL_LIFETIME (NANOSECONDS_A_SECOND / 200)
/* A check is slow where /dev/shm is crowded. Its result then holds for this many times its cost. */
#define CHECKS_APART 10
#define LONGEST_LIFETIME (NANOSECONDS_A_SECOND / 4)
#define MOST_USERS 256
/* A budget is divided into this many parts, and one check hands out one part. */
#define PART_COUNT 64
/* Held back, since other users may still be spending what their own last check gave them. */
#define MARGIN_PARTS 2
/* Reserved for small pools, so that one program's flood does not silence all others. */
#define SMALL_POOLS_PARTS 4
/* A thread gets more than it needs only where the rest of the budget has this many such steps. */
#define FEWEST_STEPS 8
/*
 * Fixed budgets: for all pools in unseen cgroups, and for a pool that can no longer read a limit.
 */
#define HIDDEN_CGROUPS_BUDGET ((uint64_t)4 << 20)
#define STALE_LIMITS_BUDGET ((uint64_t)1 << 20)
#define SMALLEST_POOL (2 * SHARED_PAGE)
#define SMALL_POOL ((uint64_t)128 << 10)

bool budget_init(struct budget *budget, const struct rundir *rundir)
{
	struct stat status;

	*budget = (struct budget){ 0 };
	if (fstat(rundir->fd, &status))
		return false;
	budget->device = status.st_dev;
	stpcpy(budget->rundir, rundir->name);
	budget->counters = rundir_share_counters(rundir);
	if (budget->counters)
		madvise(budget->counters, sizeof(*budget->counters), MADV_DONTFORK);
	return budget->counters;
}

void budget_deinit(struct budget *budget)
{
	if (budget->counters)
		munmap(budget->counters, sizeof(*budget->counters));
}

/* The bytes that pools hold, and the state of their file system. */
struct pool_usage {
	uint64_t all;
	uint64_t in_cgroup;
	bool lacks_inodes;
	bool is_stale; /* the file system can no longer be reached */
};

struct usage_scan {
	int parent;
	const struct budget *budget;
	uint64_t most; /* no user is believed to hold more than is in use */
	unsigned user_count;
	struct pool_usage held;
};

static uint64_t read_held(int counters, size_t offset, uint64_t most)
{
	struct usage usage = { 0 };

	syscall(SYS_pread64, counters, &usage, sizeof(usage), offset);
	return smaller(usage_held(&usage), most);
}

static void add_users_pools(void *context, const char *name, const struct stat *status)
{
	struct usage_scan *usage_scan = context;
	const struct budget *budget = usage_scan->budget;
	size_t slot =
		offsetof(struct counters, by_cgroup) + budget->cgroup_slot * sizeof(struct usage);

	if (!S_ISREG(status->st_mode) || status->st_nlink != 2 ||
	    status->st_dev != budget->device || usage_scan->user_count++ >= MOST_USERS)
		return;
	AUTO_CLOSE int fd = open_at(usage_scan->parent, name, O_RDONLY | O_NOFOLLOW);
	uint64_t held = read_held(fd, offsetof(struct counters, usage),
				  usage_scan->most - usage_scan->held.all);

	usage_scan->held.all += held;
	usage_scan->held.in_cgroup += read_held(fd, slot, held);
}

/* Pools get the same share of inodes as of space. No pool is smaller than SMALLEST_POOL. */
static bool has_inodes_to_spare(const struct statfs *system, uint64_t held)
{
	uint64_t pools = smaller(held / SMALLEST_POOL, system->f_files - system->f_ffree);

	return !system->f_files || pools < (system->f_ffree + pools) / FILE_SYSTEM_SHARE;
}

/* Adds up all users' pools and updates budget->room, if the file system can be reached. */
static struct pool_usage check_file_system(struct budget *budget)
{
	static char path[LONGEST_PARENT + FILE_NAME_SIZE];
	struct counters *counters = budget->counters;
	struct pool_usage held = { usage_held(&counters->usage),
				   usage_held(&counters->by_cgroup[budget->cgroup_slot]),
				   .is_stale = true };
	struct statfs system;
	struct stat status;

	stpcpy(stpcpy(stpcpy(path, initial_rundir.parent), "/"), budget->rundir);
	if (stat(path, &status) || status.st_dev != budget->device || statfs(path, &system))
		return held;
	AUTO_CLOSE int parent = open_at(AT_FDCWD, initial_rundir.parent, O_PATH | O_DIRECTORY);
	struct usage_scan usage_scan = { parent, budget,
					 .most = (system.f_blocks - system.f_bfree) *
						 (uint64_t)system.f_bsize };

	folder_each_entry(parent, COUNTERS_LINK_PREFIX, add_users_pools, &usage_scan);
	held.all = larger(held.all, usage_scan.held.all);
	held.in_cgroup = larger(held.in_cgroup, usage_scan.held.in_cgroup);
	held.lacks_inodes = !has_inodes_to_spare(&system, held.all);
	held.is_stale = false;
	/* A tmpfs may have no size. */
	budget->room = system.f_blocks ? system.f_bavail * (uint64_t)system.f_bsize + held.all
				       : UINT64_MAX;
	return held;
}

struct headroom {
	uint64_t size;
	uint64_t part;
	enum loss_cause tightest;
	bool is_for_small_pool;
};

static void tighten(struct headroom *headroom, uint64_t share, uint64_t held, enum loss_cause cause)
{
	uint64_t part = share / PART_COUNT;
	uint64_t kept_back = MARGIN_PARTS + (headroom->is_for_small_pool ? 0 : SMALL_POOLS_PARTS);
	uint64_t left = saturating_subtract(share - kept_back * part, held);

	headroom->part = smaller(headroom->part, part);
	if (left < headroom->size) {
		headroom->size = left;
		headroom->tightest = cause;
	}
}

/*
 * Applies a memory limit. The pools under it cannot hold more than its shmem, but that figure lags.
 */
static void tighten_to(struct headroom *headroom, struct memory_room room, uint64_t own,
		       uint64_t at_most, enum loss_cause cause)
{
	uint64_t held = larger(own, smaller(room.shared, at_most));

	if (room.free != UINT64_MAX)
		tighten(headroom, (room.free + held) / MEMORY_SHARE, held, cause);
}

static uint32_t slot_of(const struct memory_limits *limits)
{
	const uint32_t first = HIDDEN_CGROUP_SLOT + 1;

	if (limits->has_hidden_cgroup)
		return HIDDEN_CGROUP_SLOT;
	return limits->cgroup_inode ? first + limits->cgroup_inode % (CGROUP_SLOT_COUNT - first)
				    : NO_CGROUP_SLOT;
}

static struct headroom find_headroom(struct budget *budget)
{
	uint64_t own = budget->own ? usage_held(budget->own) : 0;
	struct headroom headroom = { UINT64_MAX, UINT64_MAX, LOSS_FILE_SYSTEM, own < SMALL_POOL };
	const struct memory_limits limits = memory_limits_find();

	if (!budget->own)
		budget->cgroup_slot = slot_of(&limits);
	struct pool_usage held = check_file_system(budget);

	tighten(&headroom, !budget->own && held.lacks_inodes ? 0 : budget->room / FILE_SYSTEM_SHARE,
		held.all, LOSS_FILE_SYSTEM);
	tighten_to(&headroom, limits.cgroup, own, held.in_cgroup, LOSS_CGROUP);
	tighten_to(&headroom, limits.machine, own, held.all, LOSS_MACHINE_MEMORY);
	/* Hidden cgroups cannot be told apart, and there may be many. */
	if (limits.has_hidden_cgroup)
		tighten(&headroom, HIDDEN_CGROUPS_BUDGET,
			headroom.is_for_small_pool ? own : held.in_cgroup, LOSS_UNKNOWN_ROOM);
	if (limits.is_stale || held.is_stale)
		tighten(&headroom, STALE_LIMITS_BUDGET, own, LOSS_UNKNOWN_ROOM);
	return headroom;
}

/* Steps are small, since memory that is granted and not yet populated still counts as room. */
static void set_ceiling(struct budget *budget, size_t needed)
{
	uint64_t start = thread_cpu_time();
	uint64_t taken = LOAD(budget->counters->usage.taken);
	struct headroom headroom = find_headroom(budget);

	budget->tightest = headroom.tightest;
	budget->is_spent = headroom.size < needed;
	budget->step =
		smaller(headroom.part, headroom.size / FEWEST_STEPS) / SHARED_PAGE * SHARED_PAGE;
	budget->ceiling = taken + smaller(headroom.size, larger(headroom.part, needed));
	uint64_t cost = thread_cpu_time() - start;

	budget->expires_at =
		monotonic_time() + larger(budget->is_spent ? REFUSAL_LIFETIME : CEILING_LIFETIME,
					  smaller(CHECKS_APART * cost, LONGEST_LIFETIME));
}

/* Charges the cgroup's account and the pool's, but not the user's total. */
static void charge_parts(struct budget *budget, size_t size)
{
	__atomic_add_fetch(&budget->counters->by_cgroup[budget->cgroup_slot].taken, size,
			   __ATOMIC_RELEASE);
	if (budget->own)
		__atomic_add_fetch(&budget->own->taken, size, __ATOMIC_RELEASE);
}

static bool take_under_ceiling(struct budget *budget, size_t size)
{
	uint64_t *total = &budget->counters->usage.taken;

	for (uint64_t taken = LOAD(*total); (int64_t)(budget->ceiling - taken) >= (int64_t)size;) {
		if (!__atomic_compare_exchange_n(total, &taken, taken + size, false,
						 __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
			continue;
		charge_parts(budget, size);
		return true;
	}
	return false;
}

static void unlock_budgets(const sigset_t *earlier)
{
	lock_release(&process->budget_lock, earlier);
}

size_t budget_take(struct budget *budget, size_t needed, size_t wanted, enum loss_cause *cause)
{
	sigset_t earlier_signals __attribute__((cleanup(unlock_budgets)));

	lock_acquire(&process->budget_lock, &earlier_signals);
	if (monotonic_time() >= budget->expires_at)
		set_ceiling(budget, needed);
	/* Other programs may have used up a ceiling while there is still room. */
	for (; !budget->is_spent; set_ceiling(budget, needed)) {
		size_t size = larger(needed, smaller(wanted, budget->step));

		if (take_under_ceiling(budget, size))
			return size;
	}
	*cause = budget->tightest;
	return 0;
}

void budget_charge(struct budget *budget, size_t size)
{
	__atomic_add_fetch(&budget->counters->usage.taken, size, __ATOMIC_RELEASE);
	charge_parts(budget, size);
}

void budget_refund(struct budget *budget, size_t size)
{
	usage_give_back(&budget->counters->usage, size);
	usage_give_back(&budget->counters->by_cgroup[budget->cgroup_slot], size);
	if (budget->own)
		usage_give_back(budget->own, size);
}
