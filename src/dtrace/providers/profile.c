/*
 * The profile provider: profile-N fires on every CPU, and tick-N on one. Both are perf clock
 * events.
 */
#include <errno.h>
#include <sys/ioctl.h>

#include "arch/x86_64/kernel_layout.h"
#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "dtrace/generate/emit.h"
#include "dtrace/providers/provider.h"
#include "linux/perf_events.h"
#include "linux/system.h"

#define SHORTEST_PERIOD 200000 /* nanoseconds */

static const char *const usual[] = {
	"profile-97",	"profile-199",	"profile-499", "profile-997", "profile-1999",
	"profile-4001", "profile-4999", "tick-1",      "tick-10",     "tick-100",
	"tick-500",	"tick-1000",	"tick-5000",   NULL
};

static bool period_of(const char *name, uint64_t *period)
{
	return TEXT_STARTS_WITH_ANY(name, "profile-", "tick-") &&
	       d_parse_interval(strchr(name, '-') + 1, period) && *period >= SHORTEST_PERIOD;
}

static void offer_named(struct d_search *search, const char *name, uint32_t id)
{
	d_offer(search,
		(struct d_probe){
			{ "profile", "", "", name }, &d_profile_provider, .hook = id, .id = id });
}

/* Any other rate comes into being when a description names it. */
static void offer(struct d_search *search)
{
	const char *wanted = search->patterns[D_PROBE];
	uint32_t id = D_FIRST_TIMER_ID;
	uint64_t period;

	for (const char *const *name = usual; *name; name++)
		offer_named(search, *name, id++);
	if (text_is_any(wanted, usual) || !period_of(wanted, &period))
		return;
	for (const struct d_probe *known; (known = map_get(&search->script->probes_by_id, id)) &&
					  strcmp(known->names[D_PROBE], wanted) != 0;)
		id++;
	if (id < D_FIRST_TRACEPOINT_ID)
		offer_named(search, wanted, id);
}

static void plan(struct d_script *script, struct d_program *program)
{
	(void)script;
	program->context = D_IN_TIMER;
}

/* arg0 is the program counter if the kernel was running, and arg1 if a process was. */
static void emit_arguments(struct d_emitter *emitter, const struct d_program *program)
{
	d_label in_kernel = d_new_label(emitter);

	(void)program;
	d_load(emitter, R0, D_CONTEXT_FIELD(struct kernel_registers, ip));
	d_load(emitter, R2, D_CONTEXT_FIELD(struct kernel_registers, cs));
	d_set(emitter, R1, 0);
	d_alu(emitter, BPF_AND, R2, USER_PRIVILEGE_BITS);
	d_jump_if(emitter, BPF_JEQ, R2, 0, in_kernel);
	d_move(emitter, R1, R0);
	d_set(emitter, R0, 0);
	d_put_label(emitter, in_kernel);
	d_store(emitter, D_FIRING(arguments[0]), R0);
	d_store(emitter, D_FIRING(arguments[1]), R1);
}

static const char *name_of(const struct d_program *program)
{
	return program->probes.items[0]->names[D_PROBE];
}

static bool is_tick(const struct d_program *program)
{
	return text_starts_with(name_of(program), "tick-");
}

/* A timer whose CPU is not fully online stays closed, and is tried again. */
static struct error *open_timer(struct d_timer *timer, int task, uint64_t generation)
{
	struct perf_event_attr attributes =
		perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	uint64_t period = 0;

	period_of(name_of(timer->program), &period);
	attributes.sample_period = period;
	attributes.inherit = task != ANY_TASK;
	AUTO_CLOSE int fd = perf_open(&attributes, (struct perf_scope){ .task = task }, timer->cpu);

	if (fd < 0 && errno == ENODEV && task == ANY_TASK)
		return NULL;
	timer->generation = generation;
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, timer->program_fd))
		return d_advise(error_system(errno, "cannot start the timer for %s",
					     name_of(timer->program)),
				"`sonde doctor` shows what this user may do");
	timer->fd = file_take(&fd);
	return NULL;
}

/* All ticks share one CPU, so that they never run at once. They stay until that CPU goes. */
static void choose_tick_cpu(struct d_links *links, const cpu_generations *generations)
{
	for (uint32_t cpu = 0;
	     cpu < generations->count && !cpu_generation(generations, (uint32_t)links->tick_cpu);
	     cpu++)
		links->tick_cpu = (int)cpu;
}

static struct error *update_timer(struct d_links *links, struct d_timer *timer,
				  const cpu_generations *generations)
{
	if (is_tick(timer->program))
		choose_tick_cpu(links, generations);
	int cpu = is_tick(timer->program) ? links->tick_cpu : timer->cpu;
	uint64_t generation = cpu_generation(generations, (uint32_t)cpu);

	if (cpu == timer->cpu && generation == timer->generation)
		return NULL;
	file_close(&timer->fd);
	timer->cpu = cpu;
	timer->generation = 0;
	return generation ? open_timer(timer, ANY_TASK, generation) : NULL;
}

static bool is_confined(const struct d_program *program)
{
	vector_each(clause, &program->clauses) {
		if (!(*clause)->is_confined)
			return false;
	}
	return true;
}

static struct error *attach(const struct d_program *program, int fd, struct d_links *links)
{
	CLEANUP(free_pointer_at) cpu_generations generations = { 0 };
	CLEANUP(free_pointer_at) id_vector cpus = { 0 };

	/* A timer on the command alone interrupts no other process. */
	if (!is_tick(program) && links->launched && is_confined(program)) {
		vector_push(&links->timers, { program, fd, ANY_CPU, .fd = -1 });
		return open_timer(&vector_last(&links->timers), links->launched, 0);
	}
	cpu_generations_read(&generations);
	system_possible_cpus(&cpus);
	for (size_t i = 0; i < (is_tick(program) ? 1 : cpus.count); i++) {
		vector_push(&links->timers, { program, fd, (int)cpus.items[i], .fd = -1 });
		TRY(update_timer(links, &vector_last(&links->timers), &generations));
	}
	return NULL;
}

void d_follow_cpus(struct d_links *links)
{
	CLEANUP(free_pointer_at) cpu_generations generations = { 0 };

	if (!links->timers.count || clock_now() < links->next_cpu_check)
		return;
	cpu_generations_read(&generations);
	links->next_cpu_check = clock_now() + cpu_generations_interval(&generations);
	vector_each(timer, &links->timers) {
		struct d_timer earlier = *timer;
		struct error *error =
			timer->cpu == ANY_CPU ? NULL : update_timer(links, timer, &generations);

		if (error)
			message("on CPU %d, which has come online: %s", timer->cpu, error->message);
		else if (timer->fd >= 0 &&
			 (timer->generation != earlier.generation || timer->cpu != earlier.cpu))
			ioctl(timer->fd, PERF_EVENT_IOC_ENABLE, 0);
		error_destroy(error);
	}
}

const struct d_provider d_profile_provider = {
	.name = "profile",
	.offer = offer,
	.plan = plan,
	.emit_arguments = emit_arguments,
	.attach = attach,
};
