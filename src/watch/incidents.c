#include "watch/incidents.h"

#include <errno.h>
#include <inttypes.h>

#include "analysis/coverage.h"
#include "analysis/target_name.h"
#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "views/findings/spike_summary.h"
#include "watch/archive.h"
#include "watch/excerpt.h"
#include "watch/hooks.h"

/* The time before SIGUSR1 that counts as its spike. */
#define REQUESTED_TIME (5 * SECOND)
/* A spike begins some time before the check that first sees it. */
#define ONSET_MARGIN SECOND
/* A spike that has not been reported for this long is over. */
#define SPIKE_MEMORY (10 * SECOND)
#define MOST_CAUSES 4

/* A spike that has been seen, and goes on. */
struct known_spike {
	uint64_t serial;
	uint64_t onset;
	uint64_t seen_at;
	bool was_saved;
};

struct incidents {
	const struct incident_options *options;
	struct flight_recorder *recorder;
	struct archive archive;
	struct hooks hooks;
	struct incident_counts counts;
	VECTOR(struct known_spike) known;
	uint64_t quiet_until;
	/* The incident that is to be saved, if `cause` is not NULL: */
	char *cause;
	uint64_t serial;
	struct time_span spike;
	uint64_t due;
	unsigned cause_count;
};

struct error *incidents_create(const struct incident_options *options,
			       struct flight_recorder *recorder, const sigset_t *mask,
			       bool is_expected, struct incidents **incidents)
{
	*incidents = NEW(struct incidents);
	**incidents =
		(struct incidents){ options, recorder,
				    .archive = { options->folder, options->quota, .folder = -1 } };
	TRY(hooks_init(&(*incidents)->hooks, &(*incidents)->archive, options->command, mask));
	return is_expected ? archive_open(&(*incidents)->archive) : NULL;
}

static void begin(struct incidents *incidents, const struct spike *spike, uint64_t now)
{
	incidents->cause = string_copy(spike->cause);
	incidents->cause_count = 1;
	incidents->serial = spike->serial;
	incidents->spike = (struct time_span){ spike->onset, now };
	incidents->due = now + incidents->options->after;
	message("%s; saving it in %g s", spike->cause, seconds_of(incidents->options->after));
}

static struct known_spike *recognize(struct incidents *incidents, uint64_t serial, uint64_t now)
{
	size_t kept = 0;

	vector_each(known, &incidents->known) {
		if (known->serial == serial)
			return known;
	}
	vector_each(known, &incidents->known) {
		if (known->seen_at + SPIKE_MEMORY > now)
			incidents->known.items[kept++] = *known;
	}
	incidents->known.count = kept;
	incidents->counts.held_back += !incidents->cause && now < incidents->quiet_until;
	vector_push(&incidents->known, { .serial = serial });
	return &vector_last(&incidents->known);
}

/* A spike during an incident goes into the same recording, which then lasts longer. */
static void join(struct incidents *incidents, const char *cause, uint64_t now)
{
	if (incidents->cause_count++ >= MOST_CAUSES)
		return;
	AUTO_FREE char *earlier = incidents->cause;

	incidents->cause = string_format("%s; then %s", earlier, cause);
	incidents->due = MAX(incidents->due, now + incidents->options->after);
	message("%s; it goes into the same recording", cause);
}

void incidents_consider(void *context, const struct spike *spike, uint64_t now)
{
	struct incidents *incidents = context;
	struct known_spike *known = recognize(incidents, spike->serial, now);

	known->onset = spike->onset;
	known->seen_at = now;
	if (!known->was_saved && incidents->cause)
		join(incidents, spike->cause, now);
	else if (!known->was_saved && now >= incidents->quiet_until)
		begin(incidents, spike, now);
	known->was_saved |= incidents->cause != NULL;
	if (incidents->cause && incidents->serial == spike->serial)
		incidents->spike.until = now;
}

void incidents_request(struct incidents *incidents, uint64_t now)
{
	if (incidents->cause)
		join(incidents, "SIGUSR1", now);
	else
		begin(incidents, &(struct spike){ 0, now - MIN(now, REQUESTED_TIME), "SIGUSR1" },
		      now);
}

static void append_line(void *context, const char *sentence)
{
	text_append_printable(context, sentence);
	buffer_append_byte(context, '\n');
}

static void write_summary(const struct incidents *incidents, const struct excerpt *excerpt,
			  struct buffer *out)
{
	const struct profile *profile = &excerpt->profile;
	struct time_span spike = { MAX(incidents->spike.from, profile->start_time),
				   incidents->spike.until };
	struct time_span calm = { profile->start_time,
				  spike.from -
					  MIN(spike.from - profile->start_time, ONSET_MARGIN) };
	AUTO_FREE char *date = format_date("%F %T %z", spike.from);
	CLEANUP(coverage_deinit) struct coverage coverage = { 0 };
	AUTO_FREE char *target = target_name(profile_metadata(profile, METADATA_TARGET));
	const char *const heading[][2] = { { "Trigger", incidents->cause },
					   { "Began", date },
					   { "Host", profile_metadata(profile, METADATA_HOSTNAME) },
					   { "Target", target } };

	for (size_t i = 0; i < COUNT_OF(heading); i++) {
		buffer_format(out, "%-9s", heading[i][0]);
		append_line(out, heading[i][1]);
	}
	vector_each(sample, &excerpt->window.samples)
		coverage_add(&coverage, profile, sample);
	buffer_format(out,
		      "\nThe recording has %" PRIu64
		      " samples in %.1f s, and the spike is --time %.1f,%.1f of it.\n",
		      coverage.samples, seconds_of(profile->end_time - profile->start_time),
		      seconds_of(spike.from - profile->start_time),
		      seconds_of(spike.until - MIN(spike.until, profile->start_time)));
	if (calm.from < calm.until)
		buffer_format(out,
			      "Figures are percent of one core, in the spike and in %.1f s of calm "
			      "before it.\n",
			      seconds_of(calm.until - calm.from));
	else
		buffer_append_text(out, "Figures are percent of one core. No calm time before the "
					"spike is at hand to compare with.\n");
	coverage_explain_notes(profile, &(size_t){ 0 }, append_line, out);
	coverage_explain_gaps(&coverage, profile, append_line, out);
	spike_summary_write(profile, &excerpt->window.samples, calm, spike, out);
}

static struct error *write_file(struct incidents *incidents, struct excerpt *excerpt,
				const char *stem, bool is_summary)
{
	AUTO_FREE char *path = string_format("%s.%s", stem, is_summary ? "txt" : "data");
	LOCAL_OUTPUT(output);

	TRY(output_init(&output, path, OUTPUT_PRIVATE));
	if (is_summary)
		write_summary(incidents, excerpt, &output.pending);
	TRY(is_summary ? output_flush(&output)
		       : sample_window_save(&excerpt->window, &excerpt->profile, &output));
	TRY(output_publish(&output, REPLACE_EARLIER));
	archive_add(&incidents->archive, path);
	return NULL;
}

static struct error *save(struct incidents *incidents, uint64_t now)
{
	struct flight_recorder *recorder = incidents->recorder;
	uint64_t from =
		incidents->spike.from - MIN(incidents->spike.from, incidents->options->before);
	CLEANUP(excerpt_deinit) struct excerpt excerpt;

	excerpt_init(&excerpt, recorder, from, now);
	AUTO_FREE char *start = format_date("%F %T %z", excerpt.profile.start_time);
	AUTO_FREE char *date = format_date("%Y%m%d-%H%M%S",
					   MAX(incidents->spike.from, excerpt.profile.start_time));

	excerpt_set_metadata(&excerpt, recorder, METADATA_DATE, start);
	excerpt_set_metadata(&excerpt, recorder, "trigger", incidents->cause);
	if (recorder->whole_from > MAX(from, recorder->profile.start_time))
		excerpt_set_metadata(
			&excerpt, recorder, METADATA_NOTE,
			"the ring was full, so there is less time before the spike than "
			"--before asks for; lower -F");
	TRY(archive_open(&incidents->archive));
	AUTO_FREE char *stem = archive_choose_stem(&incidents->archive, date);
	struct error *error;

	/* On a full disk, an old spike makes way for the new one. */
	while ((error = write_file(incidents, &excerpt, stem, false)) &&
	       (error->number == ENOSPC || error->number == EDQUOT) &&
	       archive_delete_oldest(&incidents->archive))
		error_destroy(error);
	TRY(error);
	error = write_file(incidents, &excerpt, stem, true);
	if (error)
		message("the spike has no summary: %s", error->message);
	error_destroy(error);
	hooks_start(&incidents->hooks, stem);
	return NULL;
}

static void finish(struct incidents *incidents, uint64_t now)
{
	struct error *error = save(incidents, now);

	if (error)
		message("a spike is lost: %s", error->message);
	++*(error ? &incidents->counts.failed : &incidents->counts.saved);
	error_destroy(error);
	free(TAKE(incidents->cause));
	incidents->quiet_until = now + incidents->options->cool_down;
}

void incidents_step(struct incidents *incidents, uint64_t now)
{
	hooks_step(&incidents->hooks, false);
	if (incidents->cause && now >= incidents->due && !hooks_are_busy(&incidents->hooks))
		finish(incidents, now);
}

void incidents_destroy(struct incidents *incidents)
{
	if (!incidents)
		return;
	hooks_step(&incidents->hooks, true);
	if (incidents->cause)
		finish(incidents, clock_now());
	hooks_deinit(&incidents->hooks);
	archive_deinit(&incidents->archive);
	vector_deinit(&incidents->known);
	free(incidents);
}

uint64_t incidents_needs_from(const struct incidents *incidents, uint64_t look_back, uint64_t now)
{
	uint64_t onset = now - MIN(now, MAX(look_back, REQUESTED_TIME));

	vector_each(known, &incidents->known) {
		if (!known->was_saved && known->seen_at + SPIKE_MEMORY > now)
			onset = MIN(onset, known->onset);
	}
	onset = incidents->cause ? MIN(onset, incidents->spike.from) : onset;
	return onset - MIN(onset, incidents->options->before);
}

struct incident_counts incidents_counts(const struct incidents *incidents)
{
	struct incident_counts counts = incidents->counts;

	counts.deleted = incidents->archive.deleted;
	return counts;
}
