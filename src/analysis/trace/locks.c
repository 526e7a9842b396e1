/*
 * The `locks` analysis: which call sites waited for which pthread mutex, and who held it.
 *
 * The trace does not say whether a lock call had to wait. It did if another thread took or released
 * the mutex meanwhile. An unlock is traced after it happens, and so may come too late to show that;
 * and pthread_cond_wait() releases a mutex unseen. So a call that merely found the mutex held
 * counts only if it was also slow.
 */
#include <inttypes.h>

#include "analysis/trace/analysis.h"
#include "model/trace/nesting.h"

#define SLOW_LOCK 10000

enum kind {
	NOT_OURS,
	REQUEST,
	ACQUIRE,
	TRY_LOCK,
	UNLOCK
};

struct mutex {
	uint64_t address;
	uint64_t process;
	/* The key ends here. */
	thread_id user; /* the first thread to use it */
	uint64_t changes;
	uint32_t holder; /* its claim's place plus 1, or 0 */
	location_id last_call_site;
};

/* One thread's current request for, or hold on, one mutex. */
struct claim {
	uint64_t thread;
	uint64_t mutex;
	/* The key ends here. */
	int32_t tid;
	uint64_t asked_at;
	uint64_t changes_then;
	uint64_t taken_at;
	uint32_t depth;
	location_id call_site;
	location_id holder_call_site; /* at the time of the request */
	bool was_held;
	bool is_wanted;
};

enum {
	LOCKS,
	HELD,
	LONGEST_WAIT
};

struct locks {
	id_vector kinds;
	INTERN_TABLE(struct mutex) mutexes;
	INTERN_TABLE(struct claim) claims;
	/* By mutex and call site. `detail` is the holder's call site in the longest wait. */
	totals_table call_sites;
	bool lacks_threads;
};

/* Ends the current hold on a mutex, if there is one. */
static void end_hold(struct locks *locks, struct mutex *mutex, uint64_t time)
{
	struct claim *claim = mutex->holder ? &locks->claims.items[mutex->holder - 1] : NULL;

	if (claim && claim->is_wanted)
		totals_row_for(&locks->call_sites, claim->mutex, claim->call_site)->sums[HELD] +=
			time - MIN(time, claim->taken_at);
	if (claim)
		claim->depth = 0;
	mutex->holder = 0;
}

static void take(struct locks *locks, struct mutex *mutex, struct claim *claim,
		 const struct trace_event *event)
{
	uint64_t waited = claim->asked_at ? event->time - MIN(event->time, claim->asked_at) : 0;
	bool was_contended = claim->asked_at && (claim->changes_then != mutex->changes ||
						 (claim->was_held && waited > SLOW_LOCK));
	struct totals_row *entry = claim->is_wanted ? totals_row_for(&locks->call_sites,
								     claim->mutex, claim->call_site)
						    : NULL;

	if (entry)
		entry->sums[LOCKS]++;
	if (entry && was_contended) {
		totals_row_add_length(entry, waited);
		if (waited >= entry->sums[LONGEST_WAIT])
			entry->detail =
				claim->was_held ? claim->holder_call_site : mutex->last_call_site;
		entry->sums[LONGEST_WAIT] = MAX(entry->sums[LONGEST_WAIT], waited);
	}
	end_hold(locks, mutex, event->time);
	claim->taken_at = event->time;
	claim->depth = 1;
	mutex->changes++;
	mutex->holder = (uint32_t)(claim - locks->claims.items) + 1;
	mutex->last_call_site = claim->call_site;
}

static void add(void *state, struct analysis_input *input, const struct trace_event *event)
{
	static const char *const names[] = { "lock_req", "lock_acq", "trylock", "unlock", NULL };
	struct locks *locks = state;
	const struct profile *profile = input->profile;
	enum kind kind = class_place(&locks->kinds, profile, event->class,
				     "lttng_ust_pthread:pthread_mutex_", names);

	if (!kind || trace_event_number(profile, event, "status"))
		return;
	struct mutex found = { trace_event_number(profile, event, "mutex"),
			       process_key(profile, event->thread), .user = event->thread };
	struct claim own = { thread_key(profile, event->thread),
			     .mutex = intern_table_add(&locks->mutexes, &found,
						       offsetof(struct mutex, user)),
			     .tid = profile->threads.items[event->thread].tid };
	uint32_t id = intern_table_add(&locks->claims, &own, offsetof(struct claim, tid));
	struct claim *claim = &locks->claims.items[id];
	struct mutex *mutex = &locks->mutexes.items[own.mutex];

	locks->lacks_threads |= !thread_is_known(profile, event->thread);
	if (kind == REQUEST) {
		claim->asked_at = event->time;
		claim->changes_then = mutex->changes;
		claim->was_held = mutex->holder && mutex->holder != id + 1;
		claim->holder_call_site = mutex->last_call_site;
		return;
	}
	if (kind == UNLOCK) {
		mutex->changes++;
		/* A thread's late unlock must not end the next one's hold; one that never took it
		 * may. */
		if (claim->depth ? !--claim->depth : !claim->taken_at)
			end_hold(locks, mutex, event->time);
	} else if (claim->depth) {
		claim->depth++;
	} else {
		claim->call_site = trace_event_caller(profile, event);
		claim->is_wanted = analysis_wants(input, event->thread, event->cpu, event->time);
		take(locks, mutex, claim, event);
	}
	claim->asked_at = 0;
}

static void report(void *state, struct analysis_input *input)
{
	struct locks *locks = state;
	struct findings *findings = input->findings;

	vector_each(mutex, &locks->mutexes)
		end_hold(locks, mutex, thread_host_end(input->profile, mutex->user));
	findings_add_table(findings, "locks", "Mutexes (the holder is that of the longest wait)",
			   0);
	vector_each(entry, &locks->call_sites) {
		const struct mutex *mutex = &locks->mutexes.items[entry->key];
		const struct thread *user = &input->profile->threads.items[mutex->user];

		findings_add_row(findings, totals_row_length(entry));
		findings_add_number(findings, "waited", CELL_TIME, totals_row_length(entry));
		findings_add_number(findings, "max_wait", CELL_TIME, entry->sums[LONGEST_WAIT]);
		findings_add_number(findings, "contended", CELL_COUNT, entry->lengths.count);
		findings_add_number(findings, "locks", CELL_COUNT, entry->sums[LOCKS]);
		findings_add_number(findings, "held", CELL_TIME, entry->sums[HELD]);
		analysis_add_host(input, user->host);
		findings_add_number(findings, "pid", CELL_COUNT, (uint64_t)MAX(user->pid, 0));
		findings_add_text(findings, "mutex", "0x%" PRIx64, mutex->address);
		analysis_add_call_site(input, "site", (location_id)entry->second_key);
		if (entry->lengths.count)
			analysis_add_call_site(input, "holder", entry->detail);
		else
			findings_add_text(findings, "holder", "-");
	}
	vector_each(claim, &locks->claims) {
		const struct mutex *mutex = &locks->mutexes.items[claim->mutex];
		host_id host = thread_host(input->profile, mutex->user);

		if (claim->asked_at && claim->was_held)
			findings_add_note(findings,
					  "thread %d%s%s was still waiting for the mutex 0x%" PRIx64
					  " at the end",
					  claim->tid, host ? " of " : "",
					  host_name(input->profile, host), mutex->address);
	}
	if (locks->lacks_threads)
		findings_add_note(findings, "%s", NO_THREADS_NOTE);
	vector_deinit(&locks->kinds);
	intern_table_deinit(&locks->mutexes);
	intern_table_deinit(&locks->claims);
	totals_table_deinit(&locks->call_sites);
}

const struct analysis lock_analysis = { "locks", "record with --preload pthread",
					sizeof(struct locks), add, report };
