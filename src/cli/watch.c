/* `sonde watch`: its defaults, and the checks of its options. watch/watch.c does the watching. */
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/watch_options.h"

#define USUAL_PERCENT 90

static struct error *check_server_options(struct watch_plan *plan)
{
	const struct push_plan *push = &plan->push;

	if (!plan->listen.address && plan->listen.token.path)
		return error_usage("--token-file guards the server; add --listen ADDRESS");
	if (!push->url && (push->user || push->secret.path || push->certificates || push->tenant ||
			   push->service || push->labels.count))
		return error_usage("options for pushing are given, but no server; add --push URL");
	TRY(secret_load(&plan->listen.token, "SONDE_TOKEN"));
	return secret_load(&plan->push.secret, "SONDE_PUSH_SECRET");
}

static struct error *run(struct watch_plan *plan, char **argv, int *status)
{
	struct target *target = &plan->recording.target;
	const struct option_group groups[] = {
		target_options(target),	       watch_sampling_options(&plan->recording),
		trigger_options(plan),	       incident_options(&plan->incidents),
		listen_options(&plan->listen), push_options(&plan->push),
	};
	struct command_line line = {
		.usage = "sonde watch [OPTIONS] [--] [COMMAND...]",
		.summary = "Samples at a low rate, and saves the minutes around a spike. It can "
			   "also serve profiles, or\npush them. With no target, the whole machine.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.starts_command = any_word_starts_command,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	target->command = line.command;
	target->whole_machine |= target_is_empty(target);
	TRY(check_server_options(plan));
	vector_each(trigger, &plan->triggers) {
		if (trigger->function &&
		    seconds_of(trigger->duration) * (double)plan->recording.sampling.frequency <
			    LEAST_SAMPLES + 2)
			return error_usage("that time holds too few samples to judge the share of "
					   "%s; give a longer one, or raise -F",
					   trigger->function);
	}
	if (!plan->triggers.count && !plan->listen.address && !plan->push.url)
		vector_push(&plan->triggers,
			    { target_is_cpu_wide(target) && !target->cgroup ? TRIGGER_CORE
									    : TRIGGER_PROCESS,
			      USUAL_PERCENT, USUAL_TRIGGER_TIME, NULL });
	return watch_run(plan, status);
}

struct error *command_watch(char **argv, int *status)
{
	struct watch_plan plan = {
		.recording.sampling.frequency = WATCH_FREQUENCY,
		.incidents = { "sonde-spikes", .before = 120 * SECOND, .after = 15 * SECOND,
			       .cool_down = 300 * SECOND, .quota = 256 * MIB },
		.push = { .interval = 15 * SECOND, .spool_size = 16 * MIB },
	};
	struct error *error = run(&plan, argv, status);

	record_options_deinit(&plan.recording);
	vector_deinit(&plan.triggers);
	vector_deinit(&plan.push.labels);
	secret_deinit(&plan.listen.token);
	secret_deinit(&plan.push.secret);
	return error;
}
