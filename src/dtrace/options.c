#include "dtrace/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/parse.h"
#include "base/text.h"
#include "dtrace/spelling.h"

enum option_kind {
	OPTION_FLAG,
	OPTION_SIZE,
	OPTION_RATE,
	OPTION_FORMAT,
};

#define FIELD(name) offsetof(struct d_options, name)
#define LARGEST_STRING (32 * KIB)
#define LARGEST_BUFFER (1024 * MIB)

static const struct option {
	const char *name;
	size_t field;
	enum option_kind kind;
	bool may_change; /* while tracing */
	uint64_t least;
	uint64_t most;
} known[] = {
	{ "aggrate", FIELD(aggregation_interval), OPTION_RATE, true, 0, 0 },
	{ "aggsize", FIELD(aggregation_size), OPTION_SIZE, false, 1, 4 * LARGEST_BUFFER },
	{ "aggsortkey", FIELD(sorts_by_key), OPTION_FLAG, true, 0, 0 },
	{ "aggsortkeypos", FIELD(key_position), OPTION_SIZE, true, 0, INT32_MAX },
	{ "aggsortpos", FIELD(sort_position), OPTION_SIZE, true, 0, INT32_MAX },
	{ "aggsortrev", FIELD(sorts_in_reverse), OPTION_FLAG, true, 0, 0 },
	{ "argref", FIELD(allows_unused_arguments), OPTION_FLAG, false, 0, 0 },
	{ "bufsize", FIELD(buffer_size), OPTION_SIZE, false, 1, LARGEST_BUFFER },
	{ "defaultargs", FIELD(has_default_arguments), OPTION_FLAG, false, 0, 0 },
	{ "destructive", FIELD(is_destructive), OPTION_FLAG, false, 0, 0 },
	{ "dynvarsize", FIELD(variable_size), OPTION_SIZE, false, 1, 4 * LARGEST_BUFFER },
	{ "flowindent", FIELD(indents_flow), OPTION_FLAG, true, 0, 0 },
	{ "flowsource", FIELD(shows_flow_sources), OPTION_FLAG, true, 0, 0 },
	{ "flowtime", FIELD(shows_flow_times), OPTION_FLAG, true, 0, 0 },
	{ "interrupts", FIELD(includes_interrupts), OPTION_FLAG, false, 0, 0 },
	{ "jstackframes", FIELD(user_frames), OPTION_SIZE, false, 1, INT32_MAX },
	{ "maxframes", FIELD(kernel_frames), OPTION_SIZE, false, 1, INT32_MAX },
	{ "oformat", FIELD(writes_json), OPTION_FORMAT, false, 0, 0 },
	{ "quiet", FIELD(is_quiet), OPTION_FLAG, true, 0, 0 },
	{ "rawbytes", FIELD(shows_raw_bytes), OPTION_FLAG, true, 0, 0 },
	{ "scratchsize", FIELD(scratch_size), OPTION_SIZE, false, 1, MIB },
	{ "stackframes", FIELD(kernel_frames), OPTION_SIZE, false, 1, INT32_MAX },
	{ "stackindent", FIELD(stack_indent), OPTION_SIZE, true, 0, KIB },
	{ "strsize", FIELD(string_size), OPTION_SIZE, false, 1, LARGEST_STRING },
	{ "switchrate", FIELD(switch_interval), OPTION_RATE, true, 0, 0 },
	{ "ustackframes", FIELD(user_frames), OPTION_SIZE, false, 1, INT32_MAX },
	{ "zdefs", FIELD(allows_no_match), OPTION_FLAG, false, 0, 0 },
};

struct d_options d_default_options(void)
{
	return (struct d_options){ .aggregation_interval = SECOND,
				   .kernel_frames = D_FRAME_LIMIT,
				   .scratch_size = 32 * KIB,
				   .stack_indent = 14,
				   .string_size = 256,
				   .switch_interval = 50 * MILLISECOND };
}

/* These options tune parts of DTrace that Sonde lacks, so a script means the same without them. */
static bool has_no_effect(const char *name, const char *value)
{
	return TEXT_IS_ANY(name, "amin", "bufresize", "cleanrate", "core", "debug", "empty",
			   "errtags", "evaltime", "jstackstrsize", "knodefs", "linkmode", "lockmem",
			   "nolibs", "nspec", "quietresize", "specsize", "statusrate", "temporal",
			   "unodefs", "version") ||
	       (!strcmp(name, "bufpolicy") && value && !strcmp(value, "switch"));
}

bool d_parse_interval(const char *text, uint64_t *nanoseconds)
{
	static const struct {
		const char *brief;
		const char *full;
		uint64_t size;
	} units[] = {
		{ "ns", "nsec", 1 },
		{ "us", "usec", 1000 },
		{ "ms", "msec", MILLISECOND },
		{ "s", "sec", SECOND },
		{ "m", "min", 60 * SECOND },
		{ "h", "hour", 3600 * SECOND },
		{ "d", "day", 86400 * SECOND },
	};
	char *unit;
	uint64_t count = strtoull(text, &unit, 10);

	if (!isdigit((unsigned char)*text) || !count)
		return false;
	*nanoseconds = SECOND / count;
	if (!*unit || !strcasecmp(unit, "hz"))
		return *nanoseconds;
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		if (!strcasecmp(unit, units[i].brief) || !strcasecmp(unit, units[i].full))
			return !__builtin_mul_overflow(count, units[i].size, nanoseconds) &&
			       *nanoseconds <= INT64_MAX;
	}
	return false;
}

static struct error *set_flag(const char *name, const char *value, bool *flag)
{
	AUTO_FREE char *word = string_copy(value ? value : "on");

	for (char *letter = word; *letter; letter++)
		*letter |= 'a' - 'A';
	*flag = TEXT_IS_ANY(word, "on", "yes", "true", "set", "enable", "enabled", "1");
	if (*flag || TEXT_IS_ANY(word, "off", "no", "false", "unset", "disable", "disabled", "0"))
		return NULL;
	return error_create("the option %s cannot be '%s'; give on or off", name, value);
}

static struct error *set(const struct option *option, const char *value, void *field)
{
	uint64_t number = 0;

	if (option->kind == OPTION_FLAG)
		return set_flag(option->name, value, field);
	if (!value)
		return error_create("the option %s needs a value; write %s=VALUE", option->name,
				    option->name);
	if (option->kind == OPTION_FORMAT) {
		*(bool *)field = !strcmp(value, "json");
		return TEXT_IS_ANY(value, "json", "text")
			       ? NULL
			       : error_create("oformat cannot be '%s'; give text or json", value);
	}
	if (option->kind == OPTION_RATE && !d_parse_interval(value, &number))
		return error_create("the option %s cannot be '%s'; give a rate such as 10hz or 1s",
				    option->name, value);
	if (option->kind == OPTION_SIZE &&
	    (!parse_size(value, &number) || number < option->least || number > option->most))
		return error_create("the option %s cannot be '%s'; give a number from %" PRIu64
				    " to %" PRIu64 ", perhaps with k or m",
				    option->name, value, option->least, option->most);
	*(uint64_t *)field = number;
	return NULL;
}

struct error *d_options_set(struct d_options *options, const char *setting, bool is_running)
{
	AUTO_FREE char *name = string_copy(setting);
	char *value = strchr(name, '=');
	struct d_guess guess = { .wrong = name };

	if (value)
		*value++ = '\0';
	for (const struct option *option = known; option < known + COUNT_OF(known); option++) {
		d_guess_offer(&guess, option->name);
		if (strcmp(option->name, name) != 0)
			continue;
		if (is_running && !option->may_change)
			return error_create(
				"the option %s cannot change while tracing; set it with -x", name);
		return set(option, value, (char *)options + option->field);
	}
	if (has_no_effect(name, value))
		return NULL;
	if (TEXT_IS_ANY(name, "bufpolicy", "cpu", "grabanon", "aggpack", "agghist", "aggzoom"))
		return error_create("Sonde does not have the option %s; leave it out", setting);
	if (guess.best)
		return error_create("there is no option '%s'; did you mean '%s'?", name,
				    guess.best);
	return error_create(
		"there is no option '%s'; docs/reference/d-language.md lists the options", name);
}
