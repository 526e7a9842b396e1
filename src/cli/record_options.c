/* Parses the target options (-p, -a, -G) and the sampling options (-e, -F, --call-graph). */
#include "cli/record_options.h"

#include <pwd.h>
#include <string.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "capture/bpf/sampler_abi.h"
#include "linux/event_filter.h"
#include "recording/format.h"

#define SMALLEST_STACK_COPY 64

enum {
	OPTION_CALL_GRAPH = LONG_ONLY,
	OPTION_DURATION,
	OPTION_FILTER,
	OPTION_GIL,
	OPTION_INHERIT,
	OPTION_OFF_CPU,
	OPTION_WAKERS,
};

static const struct option_spec target_specs[] = {
	{ 'p', "pid", "PID,...", "running processes and their descendants, present and future",
	  NULL },
	{ 't', "tid", "TID,...", "running threads, and all that they start", NULL },
	{ 'u', "uid", "USER", "a user's processes, by name or number", NULL },
	{ 'i', "no-inherit", NULL, "leave out the processes that the target starts or has started",
	  NULL },
	{ OPTION_INHERIT, "inherit", NULL, NULL, NULL },
	{ 'a', "all-cpus", NULL, "the whole machine", NULL },
	{ 'C', "cpu", "CPUS", "these CPUs, such as 0,2-3", NULL },
	{ 'G', "cgroup", "NAME", "a cgroup, such as system.slice/nginx.service", NULL },
	{ 0 },
};

static struct error *set_user(struct target *target, const char *value)
{
	const struct passwd *account = getpwnam(value);
	uint64_t uid = account ? account->pw_uid : 0;

	if (target->user)
		return error_usage("-u takes one user; name the others' processes with -p");
	if (!account && (!parse_unsigned(value, &uid) || uid >= UINT32_MAX))
		return option_wrong("-u", value, "a user's name or number, such as www-data");
	target->user = value;
	target->uid = (uint32_t)uid;
	return NULL;
}

/* perf takes a cgroup for each event, so its users may repeat the one name. */
static struct error *set_cgroup(struct target *target, const char *value)
{
	const char *last = strrchr(value, ',') ? strrchr(value, ',') + 1 : value;
	size_t length = strlen(last);

	if (target->cgroup)
		return error_usage("-G takes one cgroup; name the parent of those that you want");
	for (const char *name = value; name < last; name += length + 1) {
		if (!length || strncmp(name, last, length) != 0 || name[length] != ',')
			return option_refuse(
				"-G (--cgroup) with a list",
				"gives each event its own cgroup; name one, such as the "
				"parent of those that you want");
	}
	target->cgroup = last;
	return NULL;
}

struct error *option_event_order(const struct target *target, bool *has_preceded)
{
	*has_preceded |= !target->cgroup;
	return target->cgroup && *has_preceded
		       ? option_refuse("-G (--cgroup) between two -e",
				       "holds only for the events before it; to have it for all, "
				       "put it last")
		       : NULL;
}

struct error *option_delay(const char *value, uint64_t *nanoseconds)
{
	if (!strcmp(value, "-1"))
		return option_wrong(
			"-D", value,
			"milliseconds; only in perf does -1 wait for a word from --control");
	if (*value != '-' && strchr(value, '-'))
		return option_refuse(
			"-D (--delay) with a range",
			"measures only within it; give its start, and its length to --duration");
	if (!parse_unsigned(value, nanoseconds) || *nanoseconds > UINT32_MAX)
		return option_wrong("-D", value, "milliseconds, such as 500");
	*nanoseconds *= MILLISECOND;
	return NULL;
}

static struct error *apply_target(void *context, int id, const char *value)
{
	struct target *target = context;

	switch (id) {
	case 'p':
		return parse_id_list(value, HIGHEST_TASK_ID, &target->pids)
			       ? NULL
			       : option_wrong("-p", value, "process ids, such as 1234,1240");
	case 't':
		return parse_id_list(value, HIGHEST_TASK_ID, &target->tids)
			       ? NULL
			       : option_wrong("-t", value, "thread ids, such as 1234,1240");
	case 'u':
		return set_user(target, value);
	case 'i':
	case OPTION_INHERIT:
		target->no_inherit = id == 'i';
		return NULL;
	case 'C':
		return parse_id_list(value, UINT16_MAX, &target->cpus)
			       ? NULL
			       : option_wrong("-C", value, "CPU numbers, such as 0,2-3");
	case 'G':
		return set_cgroup(target, value);
	default:
		target->whole_machine = true;
		return NULL;
	}
}

struct option_group target_options(struct target *target)
{
	return (struct option_group){ "Targets (beside these, a command only sets the duration)",
				      target_specs, apply_target, target };
}

struct error *target_from_word(struct target *target, const char *word)
{
	if (!word || !parse_id_list(word, HIGHEST_TASK_ID, &target->pids) ||
	    target->pids.count != 1)
		return error_usage("give the id of one process; `pgrep -a NAME` finds it");
	return target_check(target);
}

static const struct option_spec sampling_specs[] = {
	{ 'e', "event", "EVENT,...", "what to sample; cpu-clock by default", NULL },
	{ OPTION_FILTER, "filter", "EXPRESSION",
	  "only matching hits of the tracepoints before it, such as 'fd > 2'", NULL },
	{ 'F', "freq", "HZ", "samples a second, or max; 999 by default", NULL },
	{ 'c', "count", "PERIOD", "sample once in this many events", NULL },
	{ 'D', "delay", "MS", "begin to sample after this long", NULL },
	{ 'g', NULL, NULL, "make reports show call trees; stacks are always recorded", NULL },
	{ OPTION_CALL_GRAPH, "call-graph", "HOW",
	  "dwarf (the default), dwarf,BYTES or fp; implies -g", NULL },
	{ OPTION_GIL, "gil", NULL, "keep only samples that hold Python's GIL", NULL },
	{ OPTION_DURATION, "duration", "SECONDS", "stop after this long", NULL },
	{ 0 },
};

static struct error *set_call_graph(struct sampling_request *sampling, const char *value)
{
	const char *size = text_starts_with(value, "dwarf,") ? value + strlen("dwarf,") : NULL;

	sampling->follows_frame_pointers = !strcmp(value, "fp");
	sampling->stack_limit = 0;
	if (sampling->follows_frame_pointers || !strcmp(value, "dwarf"))
		return NULL;
	if (size && parse_size(size, &sampling->stack_limit) &&
	    sampling->stack_limit >= SMALLEST_STACK_COPY &&
	    sampling->stack_limit <= SAMPLER_STACK_LIMIT)
		return NULL;
	if (text_starts_with(value, "lbr"))
		return option_wrong("--call-graph", value,
				    "fp, dwarf or dwarf,BYTES; only in perf do stacks come from "
				    "the last branch records");
	if (text_starts_with(value, "fp,"))
		return option_refuse("--call-graph fp with more after it",
				     "limits or shapes the stacks; give fp alone");
	return option_wrong("--call-graph", value, "fp, dwarf, or dwarf,BYTES with 64 to 2M bytes");
}

static struct error *set_rate(struct sampling_request *sampling, int id, const char *value)
{
	if (id == 'F' && !strcmp(value, "max"))
		sampling->frequency = HIGHEST_FREQUENCY;
	else if (id == 'F' &&
		 (!parse_unsigned(value, &sampling->frequency) || !sampling->frequency))
		return option_wrong("-F", value, "a whole number of samples a second, such as 999");
	else if (id == 'c' && (!parse_unsigned(value, &sampling->period) || !sampling->period ||
			       sampling->period > INT64_MAX))
		return option_wrong("-c", value, "a whole number of events, such as 1000");
	return sampling->frequency && sampling->period
		       ? error_usage("-F and -c both set how often to sample; give one of them")
		       : NULL;
}

static struct error *apply_sampling(void *context, int id, const char *value)
{
	struct record_options *options = context;

	switch (id) {
	case 'e':
		TRY(option_event_order(&options->target, &options->has_event_before_cgroup));
		TRY(event_list_parse(value, &options->texts, &options->sampling.events));
		return options->sampling.events.count <= RECORDING_EVENT_LIMIT
			       ? NULL
			       : option_wrong("-e", value, "at most 1024 events");
	case OPTION_FILTER:
		return event_filter_add(value, &options->texts, &options->sampling.events);
	case 'F':
	case 'c':
		return set_rate(&options->sampling, id, value);
	case 'D':
		return option_delay(value, &options->sampling.delay);
	case OPTION_GIL:
		options->sampling.needs_interpreter_lock = true;
		return NULL;
	case OPTION_DURATION:
		return option_duration(value, &options->duration);
	default:
		options->wants_call_graphs = true;
		return value ? set_call_graph(&options->sampling, value) : NULL;
	}
}

struct option_group sampling_options(struct record_options *options)
{
	return (struct option_group){ "Sampling", sampling_specs, apply_sampling, options };
}

struct option_group watch_sampling_options(struct record_options *options)
{
	static const struct option_spec specs[] = {
		{ 'F', "freq", "HZ", "samples a second; 19 by default", NULL },
		{ OPTION_CALL_GRAPH, "call-graph", "HOW", "dwarf (the default), dwarf,BYTES or fp",
		  NULL },
		{ OPTION_DURATION, "duration", "SECONDS", "stop after this long", NULL },
		{ 0 },
	};

	return (struct option_group){ "Sampling", specs, apply_sampling, options };
}

static const struct option_spec off_cpu_specs[] = {
	{ OPTION_OFF_CPU, "off-cpu", NULL, "record waits too, with their stacks and reasons",
	  NULL },
	{ OPTION_OFF_CPU, "wall", NULL, NULL, NULL },
	{ OPTION_WAKERS, "wakers", NULL, "the same, with the stack that ended each wait", NULL },
	{ 0 },
};

static struct error *apply_off_cpu(void *context, int id, const char *value)
{
	struct sampling_request *sampling = context;

	(void)value;
	sampling->records_waits = true;
	sampling->takes_waker_stacks |= id == OPTION_WAKERS;
	return NULL;
}

struct option_group off_cpu_options(struct sampling_request *sampling)
{
	return (struct option_group){ "Waits", off_cpu_specs, apply_off_cpu, sampling };
}
