/*
 * A function that ends by jumping to another returns when that one does. The kernel's return probes
 * would tell, but they change the stack (see pid.c). So the jump only marks, in a record of its
 * frame, that a return is owed. The probe fires at a later breakpoint that finds the record:
 *
 * - at a `ret` of the callee, or of what that jumps to in turn, if the files say which functions
 *   those are (callees.c). This serves whoever called.
 * - at the instruction after the call, if the files show the call (callers.c). This serves whatever
 *   the callee is, so it is for jumps through pointers.
 *
 * If neither will come, the probe fires at the jump and reading its result is a fault.
 *
 * An exception or a longjmp() leaves a record behind, which must not pass for that of a later call
 * in the same place. A watched call renews the record. A callee's start drops it unless a tail call
 * has just led there. Where a leaf's start cannot be probed, its exits make that test for it.
 *
 * Breakpoints that are set once the return address is known were rejected: the thread would have to
 * be stopped meanwhile, and would stay so if Sonde were killed.
 */
#include "dtrace/providers/tail_calls.h"

#include "dtrace/probe_table.h"

/* The table wants an id for each point, but no record ever carries this one. */
#define HELPERS_ID (D_FIRST_PROCESS_ID - 1)

struct root {
	struct d_point *point;
	struct d_reach reach;
	const struct d_callers *callers; /* NULL if they are not needed */
};

typedef VECTOR(struct root) root_vector;

static void release(void *pointer)
{
	struct d_tail_calls *calls = pointer;

	map_deinit(&calls->departures);
	map_deinit(&calls->callees);
	map_deinit(&calls->wanted);
	map_deinit(&calls->hits);
	map_deinit(&calls->watched);
}

void d_add_helper(struct d_tail_calls *calls, struct d_binary *binary, uint64_t address,
		  enum d_role role, struct d_tail_call_step step)
{
	step.role = role;
	step.stacks = binary->convention->stacks;
	d_push(calls->script, &calls->helpers->points,
	       D_NEW(calls->script, struct d_point, binary, address, .exit.step = step));
}

static void add_root(struct d_tail_calls *calls, struct d_point *point, root_vector *roots)
{
	struct root root = { point,
			     .reach = d_explore_callees(calls, point->binary, &point->exit) };
	uint64_t key = d_place_key(point->binary, point->address);

	if (root.reach.has_unknown || root.reach.has_ifunc)
		root.callers = d_want_callers(calls, point->binary, point->function);
	/* A function that is probed under two names owes two returns at one jump. */
	if (!map_get(&calls->departures, key))
		d_add_helper(calls, point->binary, point->address, D_ROLE_DEPART, point->exit.step);
	map_put(&calls->departures, key, point);
	vector_push(roots, root);
}

/* An IFUNC is one of the likes of memcpy(), whose other users should not pay for breakpoints. */
static bool needs_callees(const struct root *root)
{
	return !root->reach.has_ifunc || root->point->binary->is_program ||
	       !root->callers->has_watched || root->callers->has_others;
}

/* A library that is loaded later may call the function too. */
static void await_callers(struct d_script *script, struct d_program *program, int32_t pid)
{
	vector_each(watched, &script->watched_pids) {
		if (*watched == (uint32_t)pid)
			return;
	}
	d_push(script, &script->watched_pids, (uint32_t)pid);
	program->may_grow = true;
}

static void add_helpers(struct d_tail_calls *calls, struct d_program *program, root_vector *roots)
{
	for (; calls->probes_done < program->probes.count; calls->probes_done++) {
		vector_each(point, &program->probes.items[calls->probes_done]->points) {
			if ((*point)->exit.step.role == D_ROLE_TAIL_CALL)
				add_root(calls, *point, roots);
		}
	}
	d_watch_callers(calls);
	calls->binaries_done = calls->script->binaries.count;
	vector_each(root, roots) {
		struct d_point *point = root->point;

		point->exit.step.is_followed =
			needs_callees(root) && d_follow_callees(calls, point->binary, &point->exit);
		if (root->callers)
			await_callers(calls->script, program, point->binary->pid);
	}
}

struct d_probe *d_follow_tail_calls(struct d_script *script, struct d_program *program)
{
	CLEANUP(free_pointer_at) root_vector roots = { 0 };

	if (!script->tail_calls) {
		script->tail_calls = D_NEW(script, struct d_tail_calls, .script = script);
		d_push(script, &script->releases, { release, script->tail_calls });
	}
	struct d_tail_calls *calls = script->tail_calls;

	if (calls->is_out_of_slots)
		return NULL;
	calls->helpers = D_NEW(script, struct d_probe, { "pid", "", "a tail call", "" },
			       &d_process_provider, .id = HELPERS_ID);
	add_helpers(calls, program, &roots);
	if (!calls->helpers->points.count)
		return NULL;
	if (d_place_probe(script, program, calls->helpers))
		return calls->helpers;
	calls->is_out_of_slots = true;
	vector_each(root, &roots)
		root->point->exit.step.is_followed = false;
	return NULL;
}
