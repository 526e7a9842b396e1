/*
 * The capture never stops, so nothing falls between two files: one begins at the nanosecond at
 * which the last has ended. A sample goes to the file of its time, and a wait is divided there.
 *
 * Each file has a profile of its own, with just the rows that it uses. So its size does not depend
 * on what came before, and the capture's profile can be collected as `watch`'s is. A file that has
 * ended stays open, under a hidden name, until its locations have been named; the next is written
 * meanwhile, so draining goes on and a kill loses no more than usual.
 *
 * Rejected: a new capture for each file, which leaves a gap or an overlap and reads every binary
 * again; and writing the capture's own tables, which hold each address that it has ever seen.
 */
#include "record/switch_output.h"

#include <errno.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "capture/bpf/waits_abi.h"
#include "model/collector.h"
#include "model/kept_samples.h"
#include "model/open_waits.h"
#include "model/profile_copy.h"
#include "record/summary.h"
#include "record/switch_output_names.h"
#include "recording/writer.h"

/* After a file's end, for records that were being written then; and between two looks at it. */
#define GRACE (20 * MILLISECOND)
/* While so many wait for their names, a switch is put off. */
#define MOST_OPEN_FILES 16
#define NEVER UINT64_MAX

struct part {
	struct profile_copy copy;
	struct output output;
	struct recording_writer *writer;
	struct coverage coverage;
	struct open_waits open_waits;
	uint64_t from;
	uint64_t until; /* NEVER in the latest */
	bool lacks_names;
};

struct switch_output {
	const struct switch_output_plan *switching;
	bool is_quiet;
	struct profile *profile;
	struct capture *capture;
	struct collector collector;
	char *path;
	struct switch_output_names names;
	VECTOR(struct part *) parts; /* those that are open, the oldest first */
	uint64_t next_look;
	bool is_surveying; /* the waits that were under way at a switch */
	/* What came while a part was being ended, and may be of the next: */
	bool is_switching;
	struct kept_samples held_samples;
	VECTOR(struct wait) held_waits;
};

static struct part *add_part(struct switch_output *series, uint64_t from)
{
	struct part *part = NEW(struct part);

	*part = (struct part){ .output.fd = -1, .from = from, .until = NEVER };
	vector_push(&series->parts, part);
	return part;
}

static void begin_writing(struct switch_output *series, struct part *part)
{
	profile_copy_init(&part->copy, series->profile);
	part->writer = recording_writer_create(&part->copy.profile, &part->output);
}

static void destroy_part(struct part *part)
{
	recording_writer_destroy(part->writer);
	open_waits_deinit(&part->open_waits);
	coverage_deinit(&part->coverage);
	profile_copy_deinit(&part->copy);
	output_deinit(&part->output);
	free(part);
}

static struct part *latest(const struct switch_output *series)
{
	return vector_last(&series->parts);
}

struct switch_output *switch_output_create(const struct switch_output_plan *switching,
					   bool is_quiet, struct profile *profile,
					   struct output *output)
{
	struct switch_output *series = NEW(struct switch_output);

	*series = (struct switch_output){ switching, is_quiet, profile,
					  .path = string_copy(output->path),
					  .names.most = switching->most_files };
	add_part(series, 0)->output = *output;
	*output = (struct output){ .fd = -1 };
	return series;
}

void switch_output_destroy(struct switch_output *series)
{
	if (!series)
		return;
	vector_each(part, &series->parts)
		destroy_part(*part);
	vector_deinit(&series->parts);
	kept_samples_deinit(&series->held_samples);
	vector_deinit(&series->held_waits);
	switch_output_names_deinit(&series->names);
	free(series->path);
	free(series);
}

static void accept_with_payload(void *context, const struct sample *sample,
				const struct sample_payload *payload)
{
	struct switch_output *series = context;
	struct part **part = series->parts.items;

	if (series->is_switching) {
		kept_samples_add(&series->held_samples, sample, payload);
		return;
	}
	/* The [not sampled] rows that conclude a part have the very time of its end. */
	while (sample->time > (*part)->until)
		part++;
	struct sample own = profile_copy_sample(&(*part)->copy, sample);

	coverage_add(&(*part)->coverage, &(*part)->copy.profile, &own);
	recording_writer_add((*part)->writer, &own);
	if (payload)
		recording_writer_add_payload((*part)->writer, payload);
}

static void accept_sample(void *context, const struct sample *sample)
{
	accept_with_payload(context, sample, NULL);
}

static void count_wait(void *coverage, const struct wait *wait)
{
	coverage_add_wait(coverage, wait);
}

static struct sample_sink wait_counter(struct part *part)
{
	return (struct sample_sink){ .context = &part->coverage, .accept_wait = count_wait };
}

static void add_wait_to(struct part *part, const struct wait *wait)
{
	struct wait own = wait_clip(wait, part->from, part->until);
	struct id_visitor copier = profile_copy_visitor(&part->copy);

	if (!wait_time_sum(own.length))
		return;
	/* All waits at a part's end are reported, so there none stands for others. */
	if (wait_end(wait) > part->until)
		own.weight = own.length;
	wait_visit_ids(&own, &copier);
	recording_writer_add_wait(part->writer, &own);
	open_waits_add(&part->open_waits, &part->copy.profile, &own, wait_counter(part));
}

static void accept_wait(void *context, const struct wait *wait)
{
	struct switch_output *series = context;

	if (series->is_switching) {
		vector_push(&series->held_waits, *wait);
		return;
	}
	/* A short wait may end unrecorded, and after a kill it would seem to have lasted. */
	bool spares_latest = series->is_surveying && wait_time_sum(wait->length) < LONG_WAIT;

	for (size_t i = 0; i < series->parts.count - spares_latest; i++)
		add_wait_to(series->parts.items[i], wait);
}

static void accept_totals(void *context, const struct thread_totals *totals)
{
	struct part *part = latest(context);
	struct id_visitor copier = profile_copy_visitor(&part->copy);
	struct thread_totals own = *totals;

	copier.thread(copier.context, &own.thread);
	recording_writer_add_totals(part->writer, &own);
}

struct sample_sink switch_output_sink(struct switch_output *series)
{
	return (struct sample_sink){ accept_sample, series, accept_wait, accept_totals,
				     .accept_with_payload = accept_with_payload };
}

void switch_output_start(struct switch_output *series, struct capture *capture)
{
	series->capture = capture;
	begin_writing(series, latest(series));
}

struct error *switch_output_publish(struct switch_output *series)
{
	return output_publish(&latest(series)->output, KEEP_EARLIER_AS_OLD);
}

static void update_parts(struct switch_output *series)
{
	profile_copy_update_progress(&latest(series)->copy);
	vector_each(part, &series->parts)
		profile_copy_update_names(&(*part)->copy);
	series->profile->newly_named.count = 0;
}

struct error *switch_output_flush(struct switch_output *series)
{
	update_parts(series);
	vector_each(part, &series->parts)
		TRY(recording_writer_flush((*part)->writer));
	return NULL;
}

static bool can_switch(const struct switch_output *series)
{
	return capture_has_begun(series->capture) && series->parts.count < MOST_OPEN_FILES;
}

static uint64_t time_of_switch(const struct switch_output *series)
{
	uint64_t interval = series->switching->interval;

	return interval && can_switch(series) ? series->profile->start_time + interval : NEVER;
}

bool switch_output_wants_switch(const struct switch_output *series, bool is_asked)
{
	const struct part *part = latest(series);
	uint64_t size = series->switching->size;
	/* A file's header alone may be over the size. */
	bool is_full = size && part->output.written >= size &&
		       part->copy.profile.end_time > part->copy.profile.start_time;

	return can_switch(series) && (is_asked || is_full || clock_now() >= time_of_switch(series));
}

static void release_held(struct switch_output *series)
{
	series->is_switching = false;
	vector_each(held, &series->held_samples.each)
		accept_with_payload(series, &held->sample, held->payload);
	vector_each(wait, &series->held_waits)
		accept_wait(series, wait);
	kept_samples_deinit(&series->held_samples);
	vector_deinit(&series->held_waits);
}

static void list_roots(void *context, const struct id_visitor *visitor)
{
	struct switch_output *series = context;

	capture_visit_ids(series->capture, visitor);
	vector_each(part, &series->parts)
		profile_copy_visit_source_ids(&(*part)->copy, visitor);
}

struct error *switch_output_switch(struct switch_output *series)
{
	struct part *ended = latest(series);
	LOCAL_OUTPUT(output);

	TRY(output_init(&output, series->path, OUTPUT_PRIVATE));
	series->is_switching = true;
	capture_end_part(series->capture);
	profile_copy_update_progress(&ended->copy);
	ended->until = series->profile->end_time;
	capture_begin_part(series->capture);
	summary_set_date(series->profile);
	struct part *next = add_part(series, ended->until);

	next->output = output;
	output = (struct output){ .fd = -1 };
	begin_writing(series, next);
	release_held(series);
	series->is_surveying = true;
	capture_report_waits(series->capture);
	series->is_surveying = false;
	TRY(switch_output_flush(series));
	TRY(switch_output_names_set_aside(&series->names, &ended->output));
	TRY(switch_output_publish(series));
	collector_step(&series->collector, series->profile, 0, list_roots, series);
	series->next_look = clock_now() + GRACE;
	return NULL;
}

static struct error *finish_part(struct switch_output *series, struct part *part)
{
	open_waits_close(&part->open_waits, &part->copy.profile, false, wait_counter(part));
	TRY(recording_writer_finish(part->writer));
	return switch_output_names_reveal(&series->names, &part->output);
}

static struct error *finish_oldest(struct switch_output *series)
{
	struct part *part = series->parts.items[0];
	struct error *error = finish_part(series, part);

	/* A careless cleaning of the folder is no reason to end the recording. */
	if (error && error->number != ENOENT)
		return error;
	if (error)
		message("%s", error->message);
	else if (!series->is_quiet)
		summary_print_file(&part->copy.profile, &part->coverage, &part->output);
	error_destroy(error);
	destroy_part(part);
	memmove(series->parts.items, series->parts.items + 1,
		--series->parts.count * vector_item_size(&series->parts));
	return NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a visitor */
static void note_owed_name(void *context, location_id *id)
{
	struct part *part = context;

	part->lacks_names |= profile_copy_has_location(&part->copy, *id);
}

static bool has_its_names(struct switch_output *series, struct part *part)
{
	part->lacks_names = false;
	capture_visit_unsymbolized(series->capture, note_owed_name, part);
	return !part->lacks_names;
}

struct error *switch_output_step(struct switch_output *series, uint64_t *due)
{
	if (clock_now() >= series->next_look) {
		while (series->parts.count > 1 && has_its_names(series, series->parts.items[0])) {
			update_parts(series);
			TRY(finish_oldest(series));
		}
		series->next_look = clock_now() + GRACE;
	}
	*due = MIN(time_of_switch(series), series->parts.count > 1 ? series->next_look : NEVER);
	return NULL;
}

struct error *switch_output_finish(struct switch_output *series, struct output *last)
{
	struct part *part = latest(series);

	update_parts(series);
	while (series->parts.count > 1)
		TRY(finish_oldest(series));
	TRY(switch_output_names_set_aside(&series->names, &part->output));
	TRY(finish_part(series, part));
	*last = part->output;
	part->output = (struct output){ .fd = -1 };
	return NULL;
}

const struct profile *switch_output_profile(const struct switch_output *series)
{
	return &latest(series)->copy.profile;
}

const struct coverage *switch_output_coverage(const struct switch_output *series)
{
	return &latest(series)->coverage;
}
