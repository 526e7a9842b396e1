#include "trace/emit.h"

#include <errno.h>
#include <sched.h>

#include "arch/x86_64/cycles.h"
#include "common/filter.h"
#include "common/payload.h"
#include "trace/statedump.h"
#include "trace/writer_sets.h"

/* A string that another thread makes longer may outgrow the room that was made for it. */
#define MOST_TRIES 3

/* In a channel with no ip context, the payload overwrites `caller`. */
struct unaligned_header {
	struct record_header fields;
	const void *caller;
} __attribute__((packed, may_alias));

struct firing {
	const struct sonde_trace_event *event;
	const struct sonde_trace_value *values;
	const void *caller;
	struct writer_set *set;
};

static inline uint16_t cpu_of(const struct writer_set *set)
{
	return (uint16_t)(set->cpu ? __atomic_load_n(set->cpu, __ATOMIC_RELAXED)
				   : (uint32_t)sched_getcpu());
}

/* False if the writer has too little room. */
static inline __attribute__((always_inline)) bool try_to_write(struct writer *writer,
							       struct firing firing, uint16_t id)
{
	uint8_t *start = writer->cursor;
	uint8_t *limit = writer->limit;

	if (UNLIKELY(start == limit))
		return false;
	uint8_t *fields = start + writer->header_size;
	struct record_header header = { writer->uses_cycles ? read_cycles() : monotonic_time(), 0,
					id, cpu_of(firing.set) };

	memcpy(start + sizeof(header), &firing.caller, sizeof(firing.caller));
	uint8_t *end = payload_put(fields, limit, firing.event->fields, firing.values);

	if (UNLIKELY(end > limit))
		return false;
	header.size = (uint32_t)(end - start);
	memcpy(start, &header, sizeof(header));
	writer_commit(writer, end);
	return true;
}

static void write_to(unsigned slot, struct firing firing, uint16_t id)
{
	struct writer *writer = &firing.set->writers[slot];

	for (unsigned tries = 0; !try_to_write(writer, firing, id); tries++) {
		uint64_t size = sizeof(struct record_header) + sizeof(firing.caller) +
				payload_size(firing.event->fields, firing.values);

		if (!writer_set_make_room(firing.set, slot, tries < MOST_TRIES ? size : UINT32_MAX))
			return;
	}
}

static struct filter_value find_context(const struct firing *firing, const char *name)
{
	const struct thread_record *thread = &firing->set->thread;
	const struct {
		const char *name;
		int64_t value;
	} numbers[] = {
		{ "vpid", LOAD(process->pid) },
		{ "vtid", thread->tid },
		{ "cpu_id", cpu_of(firing->set) },
		{ "pthread_id", (int64_t)thread->pthread_id },
		{ "ip", (intptr_t)firing->caller },
		{ "vuid", thread->users[0] },
		{ "veuid", thread->users[1] },
		{ "vsuid", thread->users[2] },
		{ "vgid", thread->groups[0] },
		{ "vegid", thread->groups[1] },
		{ "vsgid", thread->groups[2] },
		{ "pid_ns", (int64_t)thread->identity.process.pid_namespace },
		{ "user_ns", (int64_t)firing->set->user_namespace },
	};

	if (!strcmp(name, "procname"))
		return filter_text(thread->name, sizeof(thread->name));
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
		if (!strcmp(name, numbers[i].name))
			return filter_integer(numbers[i].value);
	}
	return (struct filter_value){ .kind = FILTER_MISSING };
}

static struct filter_value look_up(const void *context, const char *name, uint64_t index)
{
	const struct firing *firing = context;

	return *name == '$' ? find_context(firing, name + 1)
			    : filter_find_field(firing->event->fields, firing->values, name, index);
}

static uint32_t slots_that_refuse(const struct event_state *state, const struct firing *firing)
{
	uint32_t refusing = LOAD(state->filtered);

	for (uint64_t left = LOAD(state->filters); left && refusing; left &= left - 1) {
		const struct slot_filter *filter = &slot_filters[__builtin_ctzll(left)];
		uint32_t bit = 1U << LOAD(filter->slot);

		if (refusing & bit &&
		    filter_passes(LOAD(filter->code), LOAD(filter->size), look_up, firing))
			refusing &= ~bit;
	}
	return refusing;
}

__attribute__((noinline)) void emit_to(uint32_t slots, const struct sonde_trace_event *event,
				       const void *caller, const struct sonde_trace_value *values)
{
	const struct event_state *state = event->state;
	KEEP_ERRNO;

	if (!state)
		return;
	statedump_if_due();
	const struct firing firing = { event, values, caller, writer_set_enter() };

	slots &= LOAD(state->channels);
	if (!firing.set) {
		writer_sets_count_lost(slots);
		return;
	}
	for (slots &= ~slots_that_refuse(state, &firing); slots; slots &= slots - 1)
		write_to((unsigned)__builtin_ctz(slots), firing, state->id);
	writer_set_leave(firing.set);
}

/*
 * The fast path, for an event that one channel takes with no filter. Returns that channel's writer,
 * and marks the thread's writer set busy; or returns NULL.
 */
static inline __attribute__((always_inline)) struct writer *
enter_fast_path(const struct event_state *state)
{
	struct writer_set *set = own_set;

	if (UNLIKELY(!state || !set || set->epoch != LOAD(process->epoch) || set->is_busy))
		return NULL;
	set->is_busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	uint32_t offset = LOAD(state->writer_offset);
	struct writer *writer = (struct writer *)((char *)set + offset);

	if (UNLIKELY(!offset || set->generation != LOAD(*current_generation))) {
		set->is_busy = false;
		return NULL;
	}
	return writer;
}

static inline void leave_fast_path(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	own_set->is_busy = false;
}

void sonde_trace_emit(const struct sonde_trace_event *event, const void *caller,
		      const struct sonde_trace_value *values)
{
	const struct event_state *state = event->state;
	struct writer *writer = enter_fast_path(state);
	const struct firing firing = { event, values, caller ? caller : __builtin_return_address(0),
				       own_set };
	bool is_written = writer && try_to_write(writer, firing, state->id);

	if (writer)
		leave_fast_path();
	if (!is_written)
		emit_to(UINT32_MAX, event, firing.caller, values);
}

/* A leaf function, so that it saves no registers. */
struct sonde_trace_room sonde_trace_reserve(const struct sonde_trace_event *event,
					    const void *caller, size_t size)
{
	const struct event_state *state = event->state;
	struct writer *writer = enter_fast_path(state);

	if (UNLIKELY(!writer))
		return (struct sonde_trace_room){ 0 };
	uint8_t *start = writer->cursor;
	const uint32_t *cpu = writer->fast_path_cpu;
	size_t header_size = writer->header_size;

	size += header_size;
	if (UNLIKELY(!cpu || size > (size_t)(writer->limit - start))) {
		leave_fast_path();
		return (struct sonde_trace_room){ 0 };
	}
	struct unaligned_header *header = (struct unaligned_header *)start;

	writer->cursor = start + size;
	header->fields.size = (uint32_t)size;
	header->fields.event = state->id;
	header->fields.cpu = (uint16_t)__atomic_load_n(cpu, __ATOMIC_RELAXED);
	header->caller = caller ? caller : __builtin_return_address(0);
	header->fields.time = read_cycles();
	return (struct sonde_trace_room){ (char *)start + header_size, writer };
}

void sonde_trace_commit(void *writer)
{
	writer_commit(writer, ((struct writer *)writer)->cursor);
	leave_fast_path();
}
