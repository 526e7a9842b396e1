/* `sonde watch`: its defaults, and the checks of its options. watch/watch.c does the watching. */
#include "base/clock.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/watch_options.h"

#define USUAL_PERCENT 90

static struct error *check_server_options(struct watch_options *options)
{
	const struct push_options *push = &options->push;

	if (!options->listen.address && options->listen.token.path)
		return error_usage("--token-file guards the server; add --listen ADDRESS");
	if (!push->url && (push->user || push->secret.path || push->certificates || push->tenant ||
			   push->service || push->labels.count))
		return error_usage("options for pushing are given, but no server; add --push URL");
	TRY(secret_load(&options->listen.token, "SONDE_TOKEN"));
	return secret_load(&options->push.secret, "SONDE_PUSH_SECRET");
}

static struct error *run(struct watch_options *options, char **argv, int *status)
{
	struct target *target = &options->recording.target;
	const struct option_group groups[] = {
		target_options(target),		  watch_sampling_options(&options->recording),
		trigger_options(options),	  incident_options(&options->incidents),
		listen_options(&options->listen), push_options(&options->push),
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
	TRY(check_server_options(options));
	vector_each(trigger, &options->triggers) {
		if (trigger->function &&
		    seconds_of(trigger->duration) * (double)options->recording.sampling.frequency <
			    LEAST_SAMPLES + 2)
			return error_usage("that time holds too few samples to judge the share of "
					   "%s; give a longer one, or raise -F",
					   trigger->function);
	}
	if (!options->triggers.count && !options->listen.address && !options->push.url)
		vector_push(&options->triggers,
			    { target_is_cpu_wide(target) && !target->cgroup ? TRIGGER_CORE
									    : TRIGGER_PROCESS,
			      USUAL_PERCENT, USUAL_TRIGGER_TIME, NULL });
	return watch_run(options, status);
}

struct error *command_watch(char **argv, int *status)
{
	struct watch_options options = {
		.recording.sampling.frequency = WATCH_FREQUENCY,
		.incidents = { "sonde-spikes", .before = 120 * SECOND, .after = 15 * SECOND,
			       .cool_down = 300 * SECOND, .quota = 256 * MIB },
		.push = { .interval = 15 * SECOND, .spool_size = 16 * MIB },
	};
	struct error *error = run(&options, argv, status);

	record_options_deinit(&options.recording);
	vector_deinit(&options.triggers);
	vector_deinit(&options.push.labels);
	secret_deinit(&options.listen.token);
	secret_deinit(&options.push.secret);
	return error;
}
