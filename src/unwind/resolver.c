#include "unwind/resolver.h"

#include "base/clock.h"
#include "base/text.h"
#include "unwind/unwinder.h"

#define IDLE_NAME "swapper"
#define RESCAN_INTERVAL SECOND

void resolver_init(struct resolver *resolver, struct profile *profile, bool samples_kernel)
{
	*resolver = (struct resolver){ .profile = profile,
				       .symbolizer = symbolizer_thread_create(profile) };
	tasks_init(&resolver->tasks, profile, resolver->symbolizer);
	if (samples_kernel)
		resolver->kernel = kernel_symbolizer_create(profile);
}

void resolver_deinit(struct resolver *resolver)
{
	tasks_deinit(&resolver->tasks);
	symbolizer_thread_destroy(TAKE(resolver->symbolizer));
	kernel_symbolizer_destroy(TAKE(resolver->kernel));
	stack_builder_deinit(&resolver->stack);
}

/* What a runtime needs to know of the sample that is being unwound. */
struct sample_context {
	struct tasks *tasks;
	struct task *task;
	const struct raw_sample *raw;
	uint64_t time;
	bool merges_generated;
};

static enum generated_step visit_generated(void *context, struct generated_frame frame)
{
	const struct sample_context *sample = context;
	const struct runtime_set *runtimes = &sample->task->process->runtimes;

	/* A forked process has generated code that it never mapped. */
	if (!runtimes->has_generated_code)
		tasks_expect_generated_code(sample->tasks, sample->task);
	frame.time = sample->time;
	frame.merges_functions = sample->merges_generated;
	return runtime_set_step(runtimes, sample->raw, frame);
}

struct unwound_stack resolver_unwind_ahead(const struct resolver *resolver,
					   const struct raw_sample *raw,
					   struct stack_builder *builder, id_vector *locations)
{
	const struct process *process = map_get(&resolver->tasks.processes, (uint32_t)raw->pid);
	struct unwound_stack unwound = { .locations = locations,
					 .first = (uint32_t)locations->count };
	size_t known_count;

	builder->locations.count = 0;
	if (!process || !raw->registers.abi ||
	    !unwind_known_stack(&process->space, raw, &builder->locations))
		return unwound;
	unwound.space_version = process->space.version;
	unwound.count = (uint32_t)builder->locations.count;
	unwound.known = stack_builder_find(builder, resolver->profile, &known_count);
	unwound.known_count = (uint32_t)known_count;
	vector_each(location, &builder->locations)
		vector_push(locations, *location);
	return unwound;
}

static bool was_unwound(const struct process *process, const struct raw_sample *raw)
{
	return raw->unwound && raw->unwound->space_version && raw->registers.abi &&
	       raw->unwound->space_version == process->space.version &&
	       !process->is_between_programs;
}

static void add_unwound(id_vector *locations, const struct unwound_stack *unwound, size_t count)
{
	for (size_t i = 0; i < count; i++)
		vector_push(locations, unwound->locations->items[unwound->first + i]);
}

/* Interns a stack that was unwound ahead, and to which no runtime adds frames. */
static stack_id finish_unwound(struct resolver *resolver, const struct unwound_stack *unwound)
{
	id_vector *inner = &resolver->stack.locations;
	stack_id stack = unwound->known;

	add_unwound(inner, unwound, unwound->count - unwound->known_count);
	while (inner->count)
		stack = profile_intern_stack(resolver->profile, stack,
					     inner->items[--inner->count]);
	return stack;
}

static bool lacks_file(const struct module *module)
{
	return module->kind == MODULE_UNKNOWN || module->addressing == ADDRESS_FILE_OFFSET;
}

static enum cut add_user_frames(struct resolver *resolver, struct task *task,
				const struct raw_sample *raw)
{
	bool is_live = !resolver->tasks.binaries.origin.is_recorded;
	struct process *process = task->process;
	/*
	 * A recorded time may lie in this boot's future, which would cause a reread of the symbol
	 * map for each generated frame.
	 */
	struct sample_context context = { &resolver->tasks, task, raw, is_live ? raw->time : 1,
					  resolver->merges_generated };
	struct unwind_subject subject = { &process->space, visit_generated, &context };
	uint64_t pc = raw->user_frames.count ? raw->user_frames.addresses[0]
					     : registers_pc(&raw->registers);
	id_vector *locations = &resolver->stack.locations;

	if (was_unwound(process, raw)) {
		add_unwound(locations, raw->unwound, raw->unwound->count);
		return CUT_NONE;
	}
	if (address_space_find(&process->space, pc)) {
		process->is_between_programs = false;
	} else if (process->is_between_programs && raw->kernel_frames.count) {
		/* The registers are from before the exec or exit. */
		return CUT_NONE;
	} else if (is_live && raw->time > process->scanned_at + RESCAN_INTERVAL) {
		/* The kernel reports no record for code that mremap() has moved. */
		process->scanned_at = raw->time;
		tasks_scan(&resolver->tasks, process->pid);
	}
	enum cut cut = raw->user_frames.count
			       ? unwind_callchain(subject, raw->user_frames, locations)
			       : unwind_stack(subject, raw, locations);

	if (cut == CUT_NO_UNWIND_DATA && locations->count &&
	    lacks_file(profile_module_of(resolver->profile, vector_last(locations))))
		cut = CUT_NO_FILE;
	return cut && (process->is_hidden || (raw->stack.memory && raw->stack.memory->refusal))
		       ? CUT_FORBIDDEN
		       : cut;
}

static void add_user_stack(struct resolver *resolver, struct task *task,
			   const struct raw_sample *raw, struct sample *sample)
{
	struct runtime_sample whole = { .raw = raw,
					.locations = &resolver->stack.locations,
					.first_user = resolver->stack.locations.count };

	whole.cut = add_user_frames(resolver, task, raw);
	tasks_find_runtimes(&resolver->tasks, task->process);
	runtime_set_complete(&task->process->runtimes, &whole);
	if (*whole.thread_name)
		tasks_give_name(&resolver->tasks, task, whole.thread_name);
	sample->cut = (uint8_t)whole.cut;
	sample->holds_interpreter_lock = whole.holds_interpreter_lock;
}

/* Each CPU's idle thread has its own name, such as swapper/3. */
static const char *thread_name(const struct raw_sample *raw)
{
	bool is_idle = raw->tid == 0 &&
		       (!raw->thread_name || text_starts_with(raw->thread_name, IDLE_NAME "/"));

	return is_idle ? IDLE_NAME : raw->thread_name;
}

struct sample resolver_resolve(struct resolver *resolver, const struct raw_sample *raw)
{
	struct task *task = tasks_get(&resolver->tasks, raw->pid, raw->tid);
	struct sample sample = { .time = raw->time,
				 .count = 1,
				 .period = raw->period,
				 .cpu = raw->cpu,
				 .event = raw->event };

	tasks_review_mappings(&resolver->tasks, task, raw->time ? raw->time : clock_now(),
			      raw->thread_name);
	for (size_t i = 0; resolver->kernel && i < raw->kernel_frames.count; i++)
		vector_push(&resolver->stack.locations,
			    kernel_symbolizer_locate(resolver->kernel,
						     raw->kernel_frames.addresses[i] -
							     (i || raw->is_inside_call)));
	if (was_unwound(task->process, raw) && !task->process->space.has_new_binaries &&
	    !task->process->runtimes.completes_samples) {
		sample.stack = finish_unwound(resolver, raw->unwound);
	} else {
		if (raw->user_frames.count || raw->registers.abi)
			add_user_stack(resolver, task, raw, &sample);
		if (!resolver->stack.locations.count)
			sample.cut = CUT_UNREADABLE;
		sample.stack = stack_builder_finish(&resolver->stack, resolver->profile);
	}
	sample.thread = tasks_thread(&resolver->tasks, task, thread_name(raw));
	return sample;
}

struct sample resolver_resolve_blocked(struct resolver *resolver, struct raw_sample raw)
{
	raw.stack.memory = &resolver->tasks.services.memory;
	remote_memory_open(raw.stack.memory, raw.tid);
	return resolver_resolve(resolver, &raw);
}

location_id resolver_locate(struct resolver *resolver, int32_t pid, uint64_t address, uint64_t time)
{
	struct raw_sample raw = { time, .pid = pid, .tid = pid, .user_frames = { &address, 1 } };
	id_vector *locations = &resolver->stack.locations;

	if (pid <= 0 || !address)
		return 0;
	struct task *task = tasks_get(&resolver->tasks, pid, pid);

	tasks_review_mappings(&resolver->tasks, task, raw.time, NULL);
	add_user_frames(resolver, task, &raw);
	location_id id = locations->count ? vector_last(locations) : 0;

	locations->count = 0;
	return id;
}

static void visit_tasks(struct tasks *tasks, const struct id_visitor *visitor)
{
	map_each(entry, &tasks->threads) {
		struct task *task = entry->value;

		visitor->string(visitor->context, &task->given_name);
		visitor->thread(visitor->context, &task->thread);
	}
}

void resolver_visit_ids(struct resolver *resolver, const struct id_visitor *visitor)
{
	stack_builder_deinit(&resolver->stack);
	visit_tasks(&resolver->tasks, visitor);
	binaries_visit_ids(&resolver->tasks.binaries, visitor);
	runtime_services_visit_ids(&resolver->tasks.services, visitor);
	kernel_symbolizer_visit_ids(resolver->kernel, visitor);
}
