#include "formats/ctf/syscall_states.h"

#include <inttypes.h>
#include <limits.h>

#include "arch/system_calls.h"
#include "base/text.h"

/*
 * In a switch's prev_state. Each is TASK_DEAD in some kernel or tracer, and elsewhere a state of a
 * living thread: parked, which only the kernel's own threads are, and idle.
 */
#define DEAD_OR_PARKED 0x40
#define DEAD_OR_IDLE 0x80

/* Only user threads have this state, and those that are exiting. */
struct syscall_state {
	location_id call; /* that it is in; 0 if none is known */
	uint64_t call_number;
	bool is_64_bit; /* proven by its arguments, since its last exec */
	bool is_exiting;
};

void ctf_syscall_states_deinit(struct ctf_syscall_states *states)
{
	map_each(entry, &states->by_thread)
		free(entry->value);
	map_deinit(&states->by_thread);
	map_deinit(&states->loaders);
}

static bool has_wide_argument(const struct ctf_event *event)
{
	const struct ctf_value *arguments = ctf_value_member(event->scopes[CTF_FIELDS], "args");

	if (!arguments || arguments->text || arguments->type->kind != CTF_ARRAY)
		return false;
	ctf_each_member(argument, arguments) {
		if (argument->number > UINT32_MAX)
			return true;
	}
	return false;
}

/* raw_syscalls does not say by which table a call is numbered, so a name needs proof of that. */
static location_id locate_number(struct profile *profile, const struct ctf_event *event,
				 struct syscall_state *state)
{
	const char *machine = ctf_environment(&event->trace->metadata, "machine");
	const char *name = NULL;

	state->is_64_bit = state->is_64_bit || has_wide_argument(event);
	if (state->is_64_bit && machine && !strcmp(machine, SYSTEM_CALL_MACHINE) &&
	    state->call_number < SYSTEM_CALL_LIMIT)
		name = system_call_name((uint32_t)state->call_number);
	AUTO_FREE char *unknown =
		name ? NULL : string_format("unknown_%" PRId64, (int64_t)state->call_number);

	return trace_locate_name(profile, SLICE_SYSTEM_CALL, name ? name : unknown);
}

static void enter_call(struct profile *profile, const struct ctf_event *event,
		       const struct ctf_known_event *known, struct syscall_state *state,
		       struct trace_event *converted)
{
	if (known->has_call_number &&
	    ctf_integer_member(event->scopes[CTF_FIELDS], "id", &state->call_number)) {
		converted->location = locate_number(profile, event, state);
		converted->fate =
			trace_fate_at_entry(profile_function_at(profile, converted->location));
	}
	state->call = converted->location;
	state->is_exiting = false;
}

/* The kernel returns from sigreturn as call -1, and from execveat as execve. */
static void leave_call(struct profile *profile, const struct ctf_event *event,
		       const struct ctf_known_event *known, struct syscall_state *state,
		       struct trace_event *converted)
{
	uint64_t number = state->call_number;
	uint64_t result = 1;
	bool is_sigreturn = ctf_integer_member(event->scopes[CTF_FIELDS], "id", &number) &&
			    (int32_t)number == -1;
	location_id entered = state->call;

	state->call = 0;
	if (is_sigreturn || !converted->location)
		converted->location = entered;
	if (converted->location && ctf_integer_member(event->scopes[CTF_FIELDS], "ret", &result) &&
	    !result)
		converted->fate =
			trace_fate_at_success(profile_function_at(profile, converted->location));
	if (converted->fate == FATE_EXECS) {
		if (entered &&
		    trace_fate_at_success(profile_function_at(profile, entered)) == FATE_EXECS)
			converted->location = entered;
	} else if (known->has_call_number && !is_sigreturn && number != state->call_number) {
		/* Events were lost, and this is the end of another call. */
		converted->location = trace_locate_name(profile, SLICE_SYSTEM_CALL, "unknown");
	}
}

static void follow_switch(struct ctf_syscall_states *states, uint64_t key,
			  const struct ctf_event *event, struct trace_event *converted)
{
	const struct syscall_state *state = map_get(&states->by_thread, key);
	uint64_t bits;

	if (!state || !ctf_integer_member(event->scopes[CTF_FIELDS], "prev_state", &bits))
		return;
	if (bits == DEAD_OR_PARKED || (bits == DEAD_OR_IDLE && state->is_exiting))
		converted->state = 'Z';
	if (converted->state == 'Z')
		free(map_remove(&states->by_thread, key));
}

/* With no kernel events, this is the sign of an exec: any other binary may be loaded again. */
static bool has_moved_loader(struct ctf_syscall_states *states, uint64_t process,
			     const struct ctf_event *event)
{
	const struct ctf_value *path = ctf_value_member(event->scopes[CTF_FIELDS], "path");
	uint64_t address = 0;

	if (!path || !path->text ||
	    !ctf_integer_member(event->scopes[CTF_FIELDS], "baddr", &address) || !address)
		return false;
	AUTO_FREE char *copy = string_format("%.*s", (int)MIN(path->number, PATH_MAX), path->text);

	if (!TEXT_STARTS_WITH_ANY(text_base_name(copy), "ld-linux", "ld-musl-", "ld-2."))
		return false;
	uintptr_t earlier = (uintptr_t)map_get(&states->loaders, process);

	map_put(&states->loaders, process, (void *)address);
	return earlier && earlier != address;
}

void ctf_syscall_states_follow(struct ctf_syscall_states *states, struct profile *profile,
			       const struct ctf_event *event, const struct ctf_known_event *known,
			       struct trace_event *converted)
{
	bool is_call = known->slice_kind == SLICE_SYSTEM_CALL;
	bool is_span = known->kind == TRACE_KIND_BEGIN && known->slice_kind <= SLICE_NAMED_SPAN;

	converted->fate = known->fate;
	if (known->lists_binary && profile->threads.items[converted->thread].pid > 0 &&
	    has_moved_loader(states, process_key(profile, converted->thread), event))
		converted->fate = FATE_HAS_EXECED;
	if (known->kind == TRACE_KIND_SWITCH)
		follow_switch(states, thread_key(profile, converted->thread), event, converted);
	if (!is_call && !is_span && !known->fate)
		return;
	uint64_t key = thread_key(profile, converted->thread);
	struct syscall_state *state = map_get(&states->by_thread, key);

	if (!state)
		map_put(&states->by_thread, key, state = NEW(struct syscall_state));
	if (is_call)
		(known->kind == TRACE_KIND_BEGIN ? enter_call : leave_call)(profile, event, known,
									    state, converted);
	if (converted->fate == FATE_EXECS || converted->fate == FATE_BORN)
		state->is_64_bit = state->is_exiting = false;
	state->is_exiting |= converted->fate == FATE_EXITS || converted->fate == FATE_PROCESS_EXITS;
}
