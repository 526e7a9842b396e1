#include "model/nesting.h"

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
};

void nesting_deinit(struct nesting *nesting)
{
	map_each(entry, &nesting->threads) {
		struct nest *nest = entry->value;

		vector_deinit(&nest->open);
		map_deinit(&nest->open_counts);
		free(nest);
	}
	map_deinit(&nesting->threads);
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

/* Such a slice cannot hold one like itself, so the earlier one's end was not traced. */
static void abandon_twin(struct nesting *nesting, struct nest *nest, enum slice_kind kind,
			 const struct trace_event *event)
{
	if (kind == SLICE_SYSTEM_CALL && nest->open.count &&
	    vector_last(&nest->open).slice.kind == kind && !vector_last(&nest->open).inner_time) {
		pop(nest);
		nesting->unpaired++;
	}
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

void nesting_add(struct nesting *nesting, const struct trace_event *event)
{
	const struct trace_class *class = trace_class_of(nesting->profile, event);
	bool is_wanted = (class->role == ROLE_BEGIN || class->role == ROLE_END) &&
			 nesting->kinds >> class->slice_kind & 1;
	uint64_t key = thread_key(nesting->profile, event->thread);
	struct nest *nest = map_get(&nesting->threads, key);

	nesting->serial++;
	if (!nest && is_wanted)
		map_put(&nesting->threads, key, nest = NEW(struct nest));
	if (nest)
		nest->last_time = event->time;
	if (!is_wanted)
		return;
	nesting->lacks_threads |= !event->thread;
	(class->role == ROLE_BEGIN ? begin : end)(nesting, nest, class->slice_kind, event);
}

void nesting_finish(struct nesting *nesting)
{
	map_each(entry, &nesting->threads) {
		struct nest *nest = entry->value;
		/* A function that called exit() never returns. A span or a system call may hang. */
		bool may_hang =
			nest->open.count && vector_last(&nest->open).slice.kind != SLICE_CALL;

		while (nest->open.count)
			close_innermost(nesting, nest,
					may_hang ? nesting->profile->end_time : nest->last_time,
					NULL);
	}
}
