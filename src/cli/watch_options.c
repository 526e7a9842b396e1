/* Parses the options of `sonde watch`: triggers, saving, the HTTP server and pushing. */
#include "cli/watch_options.h"

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"

#define SHORTEST_TRIGGER (300 * MILLISECOND)
#define LONGEST_TIME (3600 * SECOND)
#define LONGEST_PUSH_INTERVAL (600 * SECOND)
/* Pyroscope allows 30, and Sonde has four of its own. */
#define MOST_LABELS 26
#define LONGEST_LABEL 1024
#define NAME_START "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
	BEFORE = LONG_ONLY,
	AFTER,
	COOL_DOWN,
	QUOTA,
	RUN,
	LISTEN,
	TOKEN_FILE,
	PUSH,
	PUSH_USER,
	PUSH_SECRET_FILE,
	PUSH_CA,
	TENANT,
	SERVICE,
	LABEL,
	PUSH_INTERVAL,
	SPOOL,
};

/* In the order of enum trigger_kind. */
static const struct option_spec trigger_specs[] = {
	{ LONG_ONLY + TRIGGER_CORE, "on-core", "PERCENT[,TIME]",
	  "a core is this busy for this long; 5s by default", NULL },
	{ LONG_ONLY + TRIGGER_PROCESS, "on-process", "PERCENT[,TIME]",
	  "a process uses this much of a core", NULL },
	{ LONG_ONLY + TRIGGER_PRESSURE, "on-pressure", "PERCENT[,TIME]",
	  "tasks wait for a CPU this much of the time", NULL },
	{ LONG_ONLY + TRIGGER_FUNCTION, "on-function", "NAME=PERCENT[,TIME]",
	  "it has this share of a thread's samples", NULL },
	{ LONG_ONLY + TRIGGER_FUNCTION_BELOW, "on-function-below", "NAME=PERCENT[,TIME]",
	  "its share falls under this", NULL },
	{ 0 },
};

static bool parse_threshold(const char *text, struct trigger *trigger)
{
	AUTO_FREE char *number = string_copy(text);
	char *time = number;

	strsep(&time, ",");
	number[strlen(number) - text_ends_with(number, "%")] = '\0';
	return parse_decimal(number, &trigger->percent) && trigger->percent > 0 &&
	       (trigger->percent <= 100 || trigger->kind == TRIGGER_PROCESS) &&
	       (!time || parse_duration(time, &trigger->duration)) &&
	       trigger->duration >= SHORTEST_TRIGGER && trigger->duration <= LONGEST_TIME;
}

static struct error *apply_trigger(void *context, int id, const char *value)
{
	struct watch_options *options = context;
	struct trigger trigger = { (enum trigger_kind)(id - LONG_ONLY),
				   .duration = USUAL_TRIGGER_TIME };
	AUTO_FREE char *option = string_format("--%s", trigger_specs[trigger.kind].name);
	const char *equals = strrchr(value, '=');
	bool is_of_function = trigger.kind >= TRIGGER_FUNCTION;

	if (is_of_function && equals && equals > value)
		trigger.function =
			arena_copy_text(&options->recording.texts, value, (size_t)(equals - value));
	if (is_of_function != (trigger.function != NULL) ||
	    !parse_threshold(trigger.function ? equals + 1 : value, &trigger))
		return option_wrong(
			option, value,
			is_of_function
				? "a name, a percentage and perhaps a time from 0.3s to 1h, such "
				  "as parse=30,5s"
				: "a percentage and perhaps a time from 0.3s to 1h, such as 90,5s");
	vector_push(&options->triggers, trigger);
	return NULL;
}

struct option_group trigger_options(struct watch_options *options)
{
	return (struct option_group){ "Triggers (SIGUSR1 is always one)", trigger_specs,
				      apply_trigger, options };
}

static struct error *set_time(const char *option, const char *value, uint64_t *time)
{
	return parse_duration(value, time) && *time <= 24 * LONGEST_TIME
		       ? NULL
		       : option_wrong(option, value, "a time of up to 24h, such as 30s or 2m");
}

static struct error *set_size(const char *option, const char *value, uint64_t *size)
{
	return parse_size(value, size) && *size
		       ? NULL
		       : option_wrong(option, value, "a size, such as 500M");
}

static struct error *apply_incident(void *context, int id, const char *value)
{
	struct incident_options *options = context;

	switch (id) {
	case BEFORE:
		return set_time("--before", value, &options->before);
	case AFTER:
		return set_time("--after", value, &options->after);
	case COOL_DOWN:
		return set_time("--cool-down", value, &options->cool_down);
	case QUOTA:
		return set_size("--quota", value, &options->quota);
	default:
		*(id == RUN ? &options->command : &options->folder) = value;
		return NULL;
	}
}

struct option_group incident_options(struct incident_options *options)
{
	static const struct option_spec specs[] = {
		{ 'o', "output", "FOLDER", "where spikes are saved; sonde-spikes by default",
		  NULL },
		{ BEFORE, "before", "TIME", "how much to keep from before a spike; 2m", NULL },
		{ AFTER, "after", "TIME", "how long to go on after the trigger; 15s", NULL },
		{ COOL_DOWN, "cool-down", "TIME", "the least time until the next; 5m", NULL },
		{ QUOTA, "quota", "SIZE", "delete Sonde's oldest files there past this; 256M",
		  NULL },
		{ RUN, "run", "COMMAND", "run this with the recording's path, through no shell",
		  NULL },
		{ 0 },
	};

	return (struct option_group){ "Saving", specs, apply_incident, options };
}

static struct error *apply_listen(void *context, int id, const char *value)
{
	struct listen_options *options = context;

	if (id == LISTEN && options->address)
		return error_usage("--listen takes one address; give it once");
	*(id == LISTEN ? &options->address : &options->token.path) = value;
	return NULL;
}

struct option_group listen_options(struct listen_options *options)
{
	static const struct option_spec specs[] = {
		{ LISTEN, "listen", "ADDRESS",
		  "serve profiles and metrics on PORT, IP:PORT or a socket's path", NULL },
		{ TOKEN_FILE, "token-file", "FILE",
		  "holds the token that requests need; or set SONDE_TOKEN", NULL },
		{ 0 },
	};

	return (struct option_group){ "Pull", specs, apply_listen, options };
}

static bool is_plain_text(const char *text)
{
	LOCAL_BUFFER(printable);

	text_append_printable(&printable, text);
	return *text && printable.size == strlen(text) && printable.size <= LONGEST_LABEL;
}

static struct error *add_label(struct push_options *options, const char *value)
{
	size_t length = strspn(value, NAME_START "_0123456789");

	if (!strspn(value, NAME_START) || value[length] != '=' || !value[length + 1] ||
	    !is_plain_text(value))
		return option_wrong("--label", value, "NAME=VALUE, such as region=north");
	vector_each(label, &options->labels) {
		if (!strncmp(*label, value, length + 1))
			return error_usage("the label %.*s is given twice; give it once",
					   (int)length, value);
	}
	if (text_starts_with(value, "service_name=") || text_starts_with(value, "container="))
		return error_usage(
			"Sonde sets the label %.*s for each process; --service names every service",
			(int)length, value);
	vector_push(&options->labels, value);
	return options->labels.count <= MOST_LABELS
		       ? NULL
		       : error_usage(
				 "Pyroscope takes only 26 labels beside Sonde's own; give fewer");
}

static struct error *apply_push(void *context, int id, const char *value)
{
	struct push_options *options = context;
	const char **const texts[] = { &options->url,	      &options->user,
				       &options->secret.path, &options->certificates,
				       &options->tenant,      &options->service };

	if (id == LABEL)
		return add_label(options, value);
	if (id == SPOOL)
		return set_size("--spool", value, &options->spool_size);
	if (id == PUSH_INTERVAL)
		return parse_duration(value, &options->interval) && options->interval >= SECOND &&
				       options->interval <= LONGEST_PUSH_INTERVAL
			       ? NULL
			       : option_wrong("--push-interval", value, "a time from 1s to 10m");
	if ((id == TENANT || id == SERVICE) && !is_plain_text(value))
		return option_wrong(id == TENANT ? "--tenant" : "--service", value,
				    "a name on one line");
	*texts[id - PUSH] = value;
	return NULL;
}

struct option_group push_options(struct push_options *options)
{
	static const struct option_spec specs[] = {
		{ PUSH, "push", "URL", "send profiles to this Pyroscope", NULL },
		{ PUSH_USER, "push-user", "NAME",
		  "the secret is this user's password, and no bearer token", NULL },
		{ PUSH_SECRET_FILE, "push-secret-file", "FILE",
		  "holds the secret; or set SONDE_PUSH_SECRET", NULL },
		{ PUSH_CA, "push-ca", "FILE", "trust these certificates, in place of the system's",
		  NULL },
		{ TENANT, "tenant", "ID", "sent as X-Scope-OrgID", NULL },
		{ SERVICE, "service", "NAME", "for every process, in place of its unit or name",
		  NULL },
		{ LABEL, "label", "NAME=VALUE", "another label; it may be repeated", NULL },
		{ PUSH_INTERVAL, "push-interval", "TIME", "the length of each profile; 15s", NULL },
		{ SPOOL, "spool", "SIZE", "memory for profiles that wait out an outage; 16M",
		  NULL },
		{ 0 },
	};

	return (struct option_group){ "Push", specs, apply_push, options };
}
