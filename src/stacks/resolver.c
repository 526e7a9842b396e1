#include "stacks/resolver.h"

#include "base/clock.h"
#include "base/text.h"
#include "stacks/walker.h"

#define IDLE_NAME "swapper"
#define RESCAN_INTERVAL SECOND

void resolver_init(struct resolver *resolver, struct profile *profile, bool samples_kernel)
{
	*resolver = (struct resolver){ .profile = profile, .names = name_worker_create(profile) };
	tasks_init(&resolver->tasks, profile, resolver->names);
	if (samples_kernel)
		resolver->kernel = kernel_names_create(profile);
}

void resolver_deinit(struct resolver *resolver)
{
	tasks_deinit(&resolver->tasks);
	name_worker_destroy(TAKE(resolver->names));
	kernel_names_destroy(TAKE(resolver->kernel));
	vector_deinit(&resolver->locations);
	vector_deinit(&resolver->previous);
}

struct moment {
	struct tasks *tasks;
	struct task *task;
	uint64_t time;
};

static location_id locate_generated(void *context, uint64_t address)
{
	const struct moment *moment = context;

	return jit_names_locate(tasks_jit_names(moment->tasks, moment->task), address,
				moment->time);
}

static enum cut add_user_frames(struct resolver *resolver, struct task *task,
				const struct raw_sample *raw)
{
	struct process *process = task->process;
	struct moment moment = { &resolver->tasks, task, raw->time };
	struct walk_subject subject = { &process->space, locate_generated, &moment };
	uint64_t pc = raw->user_frames.count ? raw->user_frames.addresses[0]
					     : registers_pc(&raw->registers);

	if (address_space_find(&process->space, pc)) {
		process->is_starting = false;
	} else if (process->is_starting && raw->kernel_frames.count) {
		/* Until exec returns, the registers are those of a program that no longer exists.
		 */
		return CUT_NONE;
	} else if (raw->time > process->scanned_at + RESCAN_INTERVAL) {
		/* The kernel reports no record for code that mremap() has moved. */
		process->scanned_at = raw->time;
		tasks_scan(&resolver->tasks, process->pid);
	}
	return raw->user_frames.count
		       ? walk_addresses(subject, raw->user_frames, &resolver->locations)
		       : walk_stack(subject, raw, &resolver->locations);
}

/* A stack mostly shares its outer frames with the one before it, and those need no lookup. */
static stack_id intern_stack(struct resolver *resolver)
{
	const id_vector *locations = &resolver->locations;
	id_vector *previous = &resolver->previous;
	size_t depth = 0;

	while (depth < MIN(locations->count, previous->count) &&
	       resolver->profile->stacks.items[previous->items[depth]].location ==
		       locations->items[locations->count - 1 - depth])
		depth++;
	previous->count = depth;
	for (; depth < locations->count; depth++)
		vector_push(previous, profile_intern_stack(
					      resolver->profile, depth ? vector_last(previous) : 0,
					      locations->items[locations->count - 1 - depth]));
	return depth ? vector_last(previous) : 0;
}

/* Each CPU's idle thread has its own name, such as swapper/3. */
static const char *thread_name(const struct raw_sample *raw)
{
	return raw->tid == 0 && (!raw->thread_name ||
				 text_starts_with(raw->thread_name, IDLE_NAME "/"))
		       ? IDLE_NAME
		       : raw->thread_name;
}

struct sample resolver_resolve(struct resolver *resolver, const struct raw_sample *raw)
{
	struct task *task = tasks_get(&resolver->tasks, raw->pid, raw->tid);
	struct sample sample = {
		.time = raw->time, .period = raw->period, .cpu = raw->cpu, .event = raw->event
	};

	resolver->locations.count = 0;
	for (size_t i = 0; resolver->kernel && i < raw->kernel_frames.count; i++)
		vector_push(&resolver->locations,
			    kernel_names_locate(resolver->kernel,
						raw->kernel_frames.addresses[i] - (i > 0)));
	if (raw->user_frames.count || raw->registers.abi)
		sample.cut = (uint16_t)add_user_frames(resolver, task, raw);
	if (!resolver->locations.count)
		sample.cut = CUT_UNREADABLE;
	sample.stack = intern_stack(resolver);
	sample.thread = tasks_thread(&resolver->tasks, task, thread_name(raw));
	return sample;
}
