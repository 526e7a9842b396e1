/* Groups the probes into BPF programs, one for each hook, and chooses each program's kind. */
#include "dtrace/generate/generator.h"
#include "dtrace/probe_table.h"
#include "dtrace/probes.h"

/* Spare entries of a probe table, for probes in libraries that are still to be loaded. */
#define SPARE_SLOTS 16384

struct d_program *d_program_for(struct d_script *script, const struct d_provider *provider,
				uint64_t hook)
{
	for (size_t i = script->programs.count; i--;) {
		if (script->programs.items[i]->provider == provider &&
		    script->programs.items[i]->hook == hook)
			return script->programs.items[i];
	}
	d_push(script, &script->programs,
	       D_NEW(script, struct d_program, .provider = provider, .hook = hook,
		     .hidden_frames = provider->hidden_frames));
	return vector_last(&script->programs);
}

static void add_clause(struct d_script *script, struct d_program *program, struct d_clause *clause)
{
	if (!program->clauses.count || vector_last(&program->clauses) != clause)
		d_push(script, &program->clauses, clause);
	program->takes_user_stack |= clause->takes_user_stack;
	program->reads_process |= clause->reads_process;
	program->may_grow |= clause->awaits_libraries && program->provider == &d_process_provider;
}

static void add_to_programs(struct d_script *script, struct d_clause *clause,
			    struct d_program *error)
{
	vector_each(item, &clause->probes) {
		struct d_probe *probe = *item;

		if (!probe->program)
			d_place_probe(script,
				      probe->id == D_ERROR_ID
					      ? error
					      : d_program_for(script, probe->provider, probe->hook),
				      probe);
		add_clause(script, probe->program, clause);
	}
	if (clause->awaits_libraries)
		add_clause(script, d_program_for(script, &d_process_provider, 0), clause);
}

/* A sleepable program can fault in a page, but cannot tail-call the copier of user stacks. */
static void choose_kind(struct d_script *script, struct d_program *program,
			const struct d_program *error)
{
	const struct d_provider *provider = program->provider;

	if (provider->plan)
		provider->plan(script, program);
	program->takes_user_stack = (program->takes_user_stack || error->takes_user_stack) &&
				    program->context != D_IN_TRAMPOLINE;
	program->may_sleep = program->may_sleep && program->reads_process &&
			     !program->takes_user_stack &&
			     kernel_accepts(d_program_type(program), BPF_F_SLEEPABLE, NULL, 0);
	program->may_be_preempted |= program->may_sleep;
	program->slot_count = provider->slot_count ? provider->slot_count
						   : MAX(program->slots_used, 1) +
							     program->may_grow * SPARE_SLOTS;
}

struct d_program *d_plan_programs(struct d_script *script)
{
	struct d_program *error = D_NEW(script, struct d_program, &d_dtrace_provider,
					.hook = D_ERROR_ID, .slot_count = 1);

	d_choose_hooks(script);
	/* BEGIN's program always runs, to record which task is Sonde. */
	d_program_for(script, &d_dtrace_provider, D_BEGIN_ID);
	vector_each(clause, &script->clauses) {
		if (!(*clause)->gate)
			add_to_programs(script, *clause, error);
	}
	vector_each(program, &script->programs)
		choose_kind(script, *program, error);
	return error;
}
