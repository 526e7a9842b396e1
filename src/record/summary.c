#include "record/summary.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "linux/system.h"

#define DATE_FORMAT "%F %T %z"

void summary_add_metadata(struct profile *profile, const struct record_options *options)
{
	CLEANUP(free_pointer_at) id_vector cpus = { 0 };
	AUTO_FREE char *model = system_cpu_model();
	AUTO_FREE char *date = format_date(DATE_FORMAT, clock_now());
	struct utsname system = { 0 };
	LOCAL_BUFFER(target);

	uname(&system);
	system_online_cpus(&cpus);
	target_describe(&options->target, &target);
	profile_add_metadata(profile, METADATA_DATE, "%s", date);
	profile_add_metadata(profile, METADATA_HOSTNAME, "%s", system.nodename);
	profile_add_metadata(profile, METADATA_KERNEL, "%s", system.release);
	profile_add_metadata(profile, METADATA_ARCHITECTURE, "%s", system.machine);
	profile_add_metadata(profile, "cpus", "%zu, %s", cpus.count, model);
	profile_add_metadata(profile, "sonde version", "%s", SONDE_VERSION);
	profile_add_metadata(profile, METADATA_TARGET, "%s", buffer_text(&target));
	if (options->wants_call_graphs)
		profile_add_metadata(profile, METADATA_CALL_GRAPH, "%s",
				     options->sampling.follows_frame_pointers ? "fp" : "dwarf");
}

void summary_set_date(struct profile *profile)
{
	AUTO_FREE char *date = format_date(DATE_FORMAT, profile->start_time);

	vector_each(entry, &profile->metadata) {
		if (!strcmp(profile_text(profile, entry->key), METADATA_DATE))
			entry->value = strings_intern(&profile->strings, date);
	}
}

void summary_announce(const struct profile *profile, const struct record_options *options)
{
	bool needs_ending = !options->target.command && !options->duration;

	if (needs_ending || target_names_tasks(&options->target))
		message("recording %s%s", profile_metadata(profile, METADATA_TARGET),
			needs_ending ? "; Ctrl-C ends it" : "");
}

/* `traced` is NULL if nothing was to be traced. */
static char *describe(const struct profile *profile, const struct coverage *coverage,
		      const uint64_t *traced)
{
	struct buffer line = { 0 };

	buffer_format(&line, "%" PRIu64 " sample%s", coverage->samples,
		      text_plural(coverage->samples));
	if (profile_metadata(profile, METADATA_WAITS))
		buffer_format(&line, "%s%" PRIu64 " wait%s", traced ? ", " : " and ",
			      coverage->waits, text_plural(coverage->waits));
	if (traced)
		buffer_format(&line, " and %" PRIu64 " event%s", *traced, text_plural(*traced));
	buffer_format(&line, " in %.2f s, ", seconds_of(profile->end_time - profile->start_time));
	if (coverage_stacks(coverage))
		buffer_format(&line, "%.1f%% whole stacks, ", coverage_whole_percent(coverage));
	buffer_format(&line, "%" PRIu64 " lost",
		      profile->losses[LOSS_SAMPLES] + profile->losses[LOSS_WAITS] +
			      profile->losses[LOSS_EVENTS]);
	return buffer_text(&line);
}

void summary_print_file(const struct profile *profile, const struct coverage *coverage,
			const struct output *file)
{
	AUTO_FREE char *line = describe(profile, coverage, NULL);
	LOCAL_BUFFER(size);

	text_append_size(&size, file->written);
	message("wrote %s (%s): %s", file->path, buffer_text(&size), line);
}

void summary_print(const struct profile *profile, const struct coverage *coverage,
		   const struct record_options *options, uint64_t traced, size_t *metadata_shown)
{
	AUTO_FREE char *line = describe(profile, coverage, options->trace ? &traced : NULL);

	message("%s", line);
	if (options->trace && !traced)
		message("nothing was traced; check the patterns, and that the program is linked "
			"with libsonde-trace");
	/* The last file of --switch-output says nothing of the others. */
	if (!coverage->samples && !options->switch_output.is_wanted &&
	    !options->sampling.needs_interpreter_lock && !profile_metadata(profile, METADATA_GAP) &&
	    !profile_metadata(profile, METADATA_WAITS) &&
	    !profile_metadata(profile, METADATA_REMARK))
		message("the event never fired; run the target for longer, or sample more often "
			"with -F");
	coverage_explain_notes(profile, metadata_shown, say_to_user, NULL);
	coverage_explain_gaps(coverage, profile, say_to_user, NULL);
	coverage_explain_names(coverage, profile, say_to_user, NULL);
}
