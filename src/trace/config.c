#include "trace/config.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "trace/drainer/clock_watch.h"
#include "trace/rundir.h"

#define CONFIG_FILE "config"
#define LAYOUT ((uint64_t)2 << 32 | sizeof(struct session_config))

struct error *config_check_name(const char *what, const char *name)
{
	bool is_plain = *name && *name != '.' && strlen(name) < NAME_SIZE;

	for (const char *at = name; *at; at++)
		is_plain &= *at != '/' && (unsigned char)*at >= ' ';
	return is_plain ? NULL
			: error_usage("a %s cannot be named '%s'; give 1 to %d bytes with no slash "
				      "and no dot at the start",
				      what, name, NAME_SIZE - 1);
}

bool config_traces_programs(const struct session_config *config)
{
	each_rule(rule, config) {
		if (rule_is_live(config, rule) &&
		    config->channels[rule->channel].domain != DOMAIN_KERNEL)
			return true;
	}
	return false;
}

char *config_date(void)
{
	char text[NAME_SIZE] = "";
	struct tm parts;

	strftime(text, sizeof(text), "%Y%m%d-%H%M%S", localtime_r(&(time_t){ time(NULL) }, &parts));
	return string_copy(text);
}

char *config_traces_folder(void)
{
	const char *home = getenv("HOME");
	const struct passwd *user = home && *home ? NULL : getpwuid(geteuid());

	return string_format("%s/sonde-traces", home && *home ? home : user ? user->pw_dir : ".");
}

static struct error *set_output(struct session_config *config, const char *output)
{
	AUTO_FREE char *here = *output == '/' ? NULL : getcwd(NULL, 0);
	const size_t spare = 4 * NAME_SIZE;

	if (!*output || (*output != '/' && !here) ||
	    snprintf(config->output, sizeof(config->output), "%s%s%s", here ? here : "",
		     here ? "/" : "", output) >= (int)(sizeof(config->output) - spare))
		return error_usage(
			"'%s' cannot be the trace's folder; give a shorter path from the root",
			output);
	return NULL;
}

struct error *config_create(const char *name, const char *output, struct session_config **result)
{
	AUTO_FREE struct session_config *config = NEW(struct session_config);
	AUTO_FREE char *date = config_date();
	AUTO_FREE char *traces = config_traces_folder();
	AUTO_FREE char *dated = string_format("%s-%s", name ? name : "auto", date);
	AUTO_FREE char *usual = string_format("%s/%s", traces, dated);

	name = name ? name : dated;
	TRY(config_check_name("session", name));
	TRY(set_output(config, output ? output : usual));
	snprintf(config->name, sizeof(config->name), "%s", name);
	config->layout = LAYOUT;
	config->uses_cycles = cycle_clock_is_trusted();
	config->origin = cycle_clock_sample();
	config->clock_offset = clock_watch_offset();
	config->cpu_count = (uint32_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	*result = TAKE(config);
	return NULL;
}

static size_t stored_size(const struct session_config *config)
{
	return offsetof(struct session_config, rules) + config->rule_count * sizeof(*config->rules);
}

struct session_config *config_load(int folder)
{
	AUTO_FREE struct session_config *config = NEW(struct session_config);
	AUTO_CLOSE int fd = rundir_open_file(folder, CONFIG_FILE, O_RDONLY);
	ssize_t size = read(fd, config, sizeof(*config));

	return config->layout == LAYOUT && size == (ssize_t)stored_size(config) &&
			       config->channel_count <= MOST_CHANNELS
		       ? TAKE(config)
		       : NULL;
}

struct error *config_save(const struct session_config *config, int folder)
{
	return rundir_save(folder, CONFIG_FILE, config, stored_size(config));
}
