#include "model/trace/nesting.h"

struct open_slice {
	struct slice slice;
	location_id location;
	uint64_t inner_time;
};

struct nest {
	VECTOR(struct open_slice) open;
	struct map open_counts; /* by location; the values are numbers, not pointers */
	uint64_t last_time;
	uint64_t too_deep; /* open slices past the limit */
	uint64_t process;  /* among whose nests it is listed, or 0 */
	bool is_exiting;   /* so it begins nothing more */
	bool is_killed;	   /* it may run on a little, but nothing of it hangs */
	bool is_in_sigreturn;
};

typedef VECTOR(struct nest *) nest_vector;

void nesting_deinit(struct nesting *nesting)
{
	map_each(entry, &nesting->threads) {
		struct nest *nest = entry->value;

		vector_deinit(&nest->open);
		map_deinit(&nest->open_counts);
		free(nest);
	}
	map_each(entry, &nesting->processes) {
		vector_deinit((nest_vector *)entry->value);
		free(entry->value);
	}
	map_deinit(&nesting->threads);
	map_deinit(&nesting->processes);
}

static uintptr_t open_count(const struct nest *nest, location_id location)
{
	uintptr_t count_plus_one = (uintptr_t)map_get(&nest->open_counts, location);

	return count_plus_one ? count_plus_one - 1 : 0;
}

static void change_open_count(struct nest *nest, location_id location, intptr_t change)
{
	map_put(&nest->open_counts, location,
		(void *)(open_count(nest, location) + 1 + (uintptr_t)change));
}

static struct open_slice pop(struct nest *nest)
{
	struct open_slice open = nest->open.items[--nest->open.count];

	change_open_count(nest, open.location, -1);
	return open;
}

static uint64_t clamp(const struct nesting *nesting, uint64_t time)
{
	uint64_t start = nesting->profile->start_time;

	time = nesting->from ? MAX(time, start + nesting->from) : time;
	return nesting->until ? MIN(time, start + nesting->until) : time;
}

static void close_innermost(struct nesting *nesting, struct nest *nest, uint64_t time,
			    const struct trace_event *end)
{
	struct open_slice open = pop(nest);
	bool is_outside =
		clamp(nesting, time) > time || clamp(nesting, open.slice.start) < open.slice.start;

	open.slice.start = clamp(nesting, open.slice.start);
	time = clamp(nesting, time);
	open.slice.length = MAX(time - MIN(time, open.slice.start), open.inner_time);
	open.slice.self = open.slice.length - open.inner_time;
	open.slice.is_unfinished = !end;
	if (nest->open.count)
		vector_last(&nest->open).inner_time += open.slice.length;
	if (!is_outside)
		nesting->accept(nesting->context, &open.slice, end);
}

static void close_all(struct nesting *nesting, struct nest *nest, uint64_t time)
{
	while (nest->open.count)
		close_innermost(nesting, nest, time, NULL);
	nest->too_deep = 0;
	nest->is_exiting = nest->is_killed = nest->is_in_sigreturn = false;
}

static bool is_in_system_call(const struct nest *nest)
{
	return nest->open.count && vector_last(&nest->open).slice.kind == SLICE_SYSTEM_CALL;
}

/* Drops an open system call whose return was not traced. It gets no self time. */
static void abandon_system_call(struct nesting *nesting, struct nest *nest)
{
	nest->is_in_sigreturn = false;
	if (!is_in_system_call(nest))
		return;
	if (vector_last(&nest->open).inner_time) {
		close_innermost(nesting, nest, vector_last(&nest->open).slice.start, NULL);
	} else {
		pop(nest);
		nesting->unpaired++;
	}
}

/* Such a slice cannot hold one like itself, so the earlier one's end was not traced. */
static void abandon_twin(struct nesting *nesting, struct nest *nest, enum slice_kind kind,
			 const struct trace_event *event)
{
	if (kind == SLICE_SYSTEM_CALL)
		abandon_system_call(nesting, nest);
	while (kind > SLICE_SPAN && kind != SLICE_CALL && open_count(nest, event->location))
		close_innermost(nesting, nest, event->time, NULL);
}

static void begin(struct nesting *nesting, struct nest *nest, enum slice_kind kind,
		  const struct trace_event *event)
{
	abandon_twin(nesting, nest, kind, event);
	if (nest->open.count == DEEPEST_NESTING) {
		nest->too_deep++;
		nesting->unpaired++;
		return;
	}
	stack_id around = nest->open.count ? vector_last(&nest->open).slice.stack : 0;
	struct slice slice = {
		.start = event->time,
		.serial = nesting->serial - 1,
		.stack = profile_intern_stack(nesting->profile, around, event->location),
		.thread = nest->open.count ? nest->open.items->slice.thread : event->thread,
		.cpu = event->cpu,
		.depth = (uint16_t)nest->open.count,
		.kind = (uint8_t)kind,
		.is_recursive = open_count(nest, event->location) != 0,
	};

	vector_push(&nest->open, { slice, event->location, 0 });
	change_open_count(nest, event->location, 1);
}

static bool fits(const struct open_slice *open, enum slice_kind kind, location_id location)
{
	return location ? open->location == location : open->slice.kind == kind;
}

static void end(struct nesting *nesting, struct nest *nest, enum slice_kind kind,
		const struct trace_event *event)
{
	size_t depth = event->location && !open_count(nest, event->location) ? 0 : nest->open.count;

	while (depth && !fits(&nest->open.items[depth - 1], kind, event->location))
		depth--;
	if (nest->too_deep || !depth) {
		/* Every new thread or program starts by returning from a system call. */
		nesting->unpaired += nest->too_deep || kind != SLICE_SYSTEM_CALL;
		nest->too_deep -= nest->too_deep != 0;
		return;
	}
	while (nest->open.count > depth)
		close_innermost(nesting, nest, event->time, NULL);
	close_innermost(nesting, nest, event->time, event);
}

/* 0 if the thread's process is unknown. */
static uint64_t known_process(const struct profile *profile, thread_id thread)
{
	return profile->threads.items[thread].pid > 0 ? process_key(profile, thread) : 0;
}

static void join_process(struct nesting *nesting, struct nest *nest, thread_id thread)
{
	uint64_t process = known_process(nesting->profile, thread);

	if (!process || process == nest->process)
		return;
	nest_vector *nests = map_get(&nesting->processes, process);

	if (!nests)
		map_put(&nesting->processes, process, nests = NEW(nest_vector));
	vector_push(nests, nest);
	nest->process = process;
}

/*
 * exit_group and exec kill a process's other threads, which may yet return from their calls.
 * After an exec that is seen only later, a system call that is open is the new program's.
 */
static void end_process(struct nesting *nesting, const struct nest *own,
			const struct trace_event *event)
{
	uint64_t process = known_process(nesting->profile, event->thread);
	AUTO_FREE nest_vector *nests = process ? map_remove(&nesting->processes, process) : NULL;

	if (!nests)
		return;
	vector_each(item, nests) {
		struct nest *nest = *item;

		if (nest->process != process)
			continue;
		nest->process = 0;
		if (event->fate == FATE_HAS_EXECED && !is_in_system_call(nest))
			close_all(nesting, nest, nest->last_time);
		if (event->fate == FATE_HAS_EXECED || nest == own || nest->is_exiting ||
		    nest->is_killed)
			continue;
		nest->last_time = event->time;
		nest->is_killed = true;
	}
	vector_deinit(nests);
}

static void pair(struct nesting *nesting, struct nest *nest, const struct trace_class *class,
		 const struct trace_event *event)
{
	bool is_return = class->kind == TRACE_KIND_END && class->slice_kind == SLICE_SYSTEM_CALL;

	if (nest->is_in_sigreturn && !is_return && class->slice_kind != SLICE_KERNEL_WORK)
		abandon_system_call(nesting, nest);
	nest->is_in_sigreturn &= !is_return;
	nesting->lacks_threads |= !thread_is_known(nesting->profile, event->thread);
	(class->kind == TRACE_KIND_BEGIN ? begin : end)(nesting, nest, class->slice_kind, event);
	nest->is_in_sigreturn |= event->fate == FATE_LEAVES_HANDLER;
	join_process(nesting, nest, event->thread);
}

/* An exiting thread never runs its program again, so whoever does has only got its id. */
static bool is_another_thread(const struct nest *nest, const struct trace_class *class,
			      const struct trace_event *event)
{
	return event->fate == FATE_BORN ||
	       (nest->is_exiting &&
		(class->kind == TRACE_KIND_BEGIN || class->kind == TRACE_KIND_END) &&
		class->slice_kind != SLICE_KERNEL_WORK);
}

/* The call that execs does return, into the new program. */
static void follow_fate(struct nesting *nesting, struct nest *nest, const struct trace_class *class,
			const struct trace_event *event)
{
	if ((class->kind == TRACE_KIND_SWITCH && event->state == 'Z') ||
	    (event->fate == FATE_EXECS && !is_in_system_call(nest)))
		close_all(nesting, nest, event->time);
	nest->is_exiting |= event->fate == FATE_EXITS || event->fate == FATE_PROCESS_EXITS;
}

void nesting_add(struct nesting *nesting, const struct trace_event *event)
{
	const struct trace_class *class = trace_class_of(nesting->profile, event);
	bool is_wanted = (class->kind == TRACE_KIND_BEGIN || class->kind == TRACE_KIND_END) &&
			 nesting->kinds >> class->slice_kind & 1;
	uint64_t key = thread_key(nesting->profile, event->thread);
	struct nest *nest = map_get(&nesting->threads, key);

	nesting->serial++;
	if (!nest && is_wanted)
		map_put(&nesting->threads, key, nest = NEW(struct nest));
	if (event->fate == FATE_EXECS || event->fate == FATE_HAS_EXECED ||
	    event->fate == FATE_PROCESS_EXITS)
		end_process(nesting, nest, event);
	if (!nest)
		return;
	if (is_another_thread(nest, class, event))
		close_all(nesting, nest, nest->last_time);
	nest->last_time = event->time;
	if (is_wanted)
		pair(nesting, nest, class, event);
	follow_fate(nesting, nest, class, event);
}

void nesting_finish(struct nesting *nesting)
{
	map_each(entry, &nesting->threads) {
		struct nest *nest = entry->value;

		if (nest->is_in_sigreturn)
			abandon_system_call(nesting, nest);
		/* A function that called exit() never returns. A span or a system call may hang. */
		bool may_hang = !nest->is_exiting && !nest->is_killed && nest->open.count &&
				vector_last(&nest->open).slice.kind != SLICE_CALL;

		close_all(
			nesting, nest,
			may_hang ? thread_host_end(nesting->profile, nest->open.items->slice.thread)
				 : nest->last_time);
	}
}
