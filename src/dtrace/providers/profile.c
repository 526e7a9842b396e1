/* profile-N fires on every CPU, and tick-N on one. Both are the kernel's clock event. */
#include <errno.h>
#include <sys/ioctl.h>

#include "arch/kernel_layout.h"
#include "base/file.h"
#include "base/text.h"
#include "dtrace/generate/emit.h"
#include "dtrace/providers/provider.h"
#include "kernel/perf_event.h"
#include "kernel/system.h"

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

static struct error *open_timer(const struct d_program *program, int fd, int task, int cpu,
				struct d_links *links)
{
	const char *name = program->probes.items[0]->names[D_PROBE];
	struct perf_event_attr attributes =
		perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	uint64_t period = 0;

	period_of(name, &period);
	attributes.sample_period = period;
	attributes.inherit = task != ANY_TASK;
	AUTO_CLOSE int timer = perf_open(&attributes, (struct perf_scope){ .task = task }, cpu);

	if (timer < 0 || ioctl(timer, PERF_EVENT_IOC_SET_BPF, fd))
		return error_advise(error_system(errno, "cannot start the timer for %s", name),
				    "`sonde doctor` shows what this user may do");
	vector_push(&links->timers, file_take(&timer));
	return NULL;
}

static struct error *attach(const struct d_program *program, int fd, struct d_links *links)
{
	CLEANUP(free_pointer_at) id_vector cpus = { 0 };
	bool is_confined = links->launched;

	system_online_cpus(&cpus);
	if (text_starts_with(program->probes.items[0]->names[D_PROBE], "tick-")) {
		links->tick_cpu = (int)cpus.items[0];
		return open_timer(program, fd, ANY_TASK, links->tick_cpu, links);
	}
	vector_each(clause, &program->clauses)
		is_confined &= (*clause)->is_confined;
	/* Then no other process need be interrupted. */
	if (is_confined)
		return open_timer(program, fd, links->launched, ANY_CPU, links);
	vector_each(cpu, &cpus)
		TRY(open_timer(program, fd, ANY_TASK, (int)*cpu, links));
	return NULL;
}

const struct d_provider d_profile_provider = {
	.name = "profile",
	.offer = offer,
	.plan = plan,
	.emit_arguments = emit_arguments,
	.attach = attach,
};
