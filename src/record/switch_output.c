/*
 * The capture never stops, so nothing falls between two files: one begins at the nanosecond at
 * which the last has ended. A sample goes to the file of its time, and a wait is divided there.
 *
 * Each file has a profile of its own, with just the rows that it uses. So its size does not depend
 * on what came before, and the capture's profile can be collected as `watch`'s is. A file that has
 * ended stays open, under a hidden name, until its locations are symbolized; the next is written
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

/*
 * After a file's end, for records that were being written then; and between two checks of whether
 * it is symbolized.
 */
#define GRACE (20 * MILLISECOND)
/* While so many files wait for the symbolizer, a switch is put off. */
#define MOST_OPEN_FILES 16
#define NEVER UINT64_MAX

/* One output file. */
struct part {
	struct profile_copy copy;
	struct output output;
	struct recording_writer *writer;
	struct coverage coverage;
	struct open_waits open_waits;
	uint64_t from;
	uint64_t until; /* NEVER in the latest */
	bool awaits_symbols;
};

struct switch_output {
	const struct switch_output_options *options;
	bool is_quiet;
	struct profile *profile;
	struct capture *capture;
	struct collector collector;
	char *path;
	struct switch_output_names names;
	VECTOR(struct part *) parts; /* those that are open, the oldest first */
	uint64_t next_check;
	bool is_reporting_open_waits; /* the waits that were under way at a switch */
	/* What came while a part was being ended, and may be of the next: */
	bool is_switching;
	struct kept_samples held_samples;
	VECTOR(struct wait) held_waits;
};

static struct part *add_part(struct switch_output *switch_output, uint64_t from)
{
	struct part *part = NEW(struct part);

	*part = (struct part){ .output.fd = -1, .from = from, .until = NEVER };
	vector_push(&switch_output->parts, part);
	return part;
}

static void begin_writing(struct switch_output *switch_output, struct part *part)
{
	profile_copy_init(&part->copy, switch_output->profile);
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

static struct part *latest(const struct switch_output *switch_output)
{
	return vector_last(&switch_output->parts);
}

struct switch_output *switch_output_create(const struct switch_output_options *options,
					   bool is_quiet, struct profile *profile,
					   struct output *output)
{
	struct switch_output *switch_output = NEW(struct switch_output);

	*switch_output = (struct switch_output){ options, is_quiet, profile,
						 .path = string_copy(output->path),
						 .names.most = options->most_files };
	add_part(switch_output, 0)->output = *output;
	*output = (struct output){ .fd = -1 };
	return switch_output;
}

void switch_output_destroy(struct switch_output *switch_output)
{
	if (!switch_output)
		return;
	vector_each(part, &switch_output->parts)
		destroy_part(*part);
	vector_deinit(&switch_output->parts);
	kept_samples_deinit(&switch_output->held_samples);
	vector_deinit(&switch_output->held_waits);
	switch_output_names_deinit(&switch_output->names);
	free(switch_output->path);
	free(switch_output);
}

static void accept_with_payload(void *context, const struct sample *sample,
				const struct sample_payload *payload)
{
	struct switch_output *switch_output = context;
	struct part **part = switch_output->parts.items;

	if (switch_output->is_switching) {
		kept_samples_add(&switch_output->held_samples, sample, payload);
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
	struct switch_output *switch_output = context;

	if (switch_output->is_switching) {
		vector_push(&switch_output->held_waits, *wait);
		return;
	}
	/* A short wait may end unrecorded, and after a kill it would seem to have lasted. */
	bool spares_latest =
		switch_output->is_reporting_open_waits && wait_time_sum(wait->length) < LONG_WAIT;

	for (size_t i = 0; i < switch_output->parts.count - spares_latest; i++)
		add_wait_to(switch_output->parts.items[i], wait);
}

static void accept_totals(void *context, const struct thread_totals *totals)
{
	struct part *part = latest(context);
	struct id_visitor copier = profile_copy_visitor(&part->copy);
	struct thread_totals own = *totals;

	copier.thread(copier.context, &own.thread);
	recording_writer_add_totals(part->writer, &own);
}

struct sample_sink switch_output_sink(struct switch_output *switch_output)
{
	return (struct sample_sink){ accept_sample, switch_output, accept_wait, accept_totals,
				     .accept_with_payload = accept_with_payload };
}

void switch_output_start(struct switch_output *switch_output, struct capture *capture)
{
	switch_output->capture = capture;
	begin_writing(switch_output, latest(switch_output));
}

struct error *switch_output_publish(struct switch_output *switch_output)
{
	return output_publish(&latest(switch_output)->output, KEEP_EARLIER_AS_OLD);
}

static void update_parts(struct switch_output *switch_output)
{
	profile_copy_update_progress(&latest(switch_output)->copy);
	vector_each(part, &switch_output->parts)
		profile_copy_update_names(&(*part)->copy);
	switch_output->profile->newly_named.count = 0;
}

struct error *switch_output_flush(struct switch_output *switch_output)
{
	update_parts(switch_output);
	vector_each(part, &switch_output->parts)
		TRY(recording_writer_flush((*part)->writer));
	return NULL;
}

static bool can_switch(const struct switch_output *switch_output)
{
	return capture_has_begun(switch_output->capture) &&
	       switch_output->parts.count < MOST_OPEN_FILES;
}

static uint64_t time_of_switch(const struct switch_output *switch_output)
{
	uint64_t interval = switch_output->options->interval;

	return interval && can_switch(switch_output) ? switch_output->profile->start_time + interval
						     : NEVER;
}

bool switch_output_wants_switch(const struct switch_output *switch_output, bool is_asked)
{
	const struct part *part = latest(switch_output);
	uint64_t size = switch_output->options->size;
	/* A file's header alone may be over the size. */
	bool is_full = size && part->output.written >= size &&
		       part->copy.profile.end_time > part->copy.profile.start_time;

	return can_switch(switch_output) &&
	       (is_asked || is_full || clock_now() >= time_of_switch(switch_output));
}

static void release_held(struct switch_output *switch_output)
{
	switch_output->is_switching = false;
	vector_each(held, &switch_output->held_samples.each)
		accept_with_payload(switch_output, &held->sample, held->payload);
	vector_each(wait, &switch_output->held_waits)
		accept_wait(switch_output, wait);
	kept_samples_deinit(&switch_output->held_samples);
	vector_deinit(&switch_output->held_waits);
}

static void list_roots(void *context, const struct id_visitor *visitor)
{
	struct switch_output *switch_output = context;

	capture_visit_ids(switch_output->capture, visitor);
	vector_each(part, &switch_output->parts)
		profile_copy_visit_source_ids(&(*part)->copy, visitor);
}

struct error *switch_output_switch(struct switch_output *switch_output)
{
	struct part *ended = latest(switch_output);
	LOCAL_OUTPUT(output);

	TRY(output_init(&output, switch_output->path, OUTPUT_PRIVATE));
	switch_output->is_switching = true;
	capture_end_part(switch_output->capture);
	profile_copy_update_progress(&ended->copy);
	ended->until = switch_output->profile->end_time;
	capture_begin_part(switch_output->capture);
	summary_set_date(switch_output->profile);
	struct part *next = add_part(switch_output, ended->until);

	next->output = output;
	output = (struct output){ .fd = -1 };
	begin_writing(switch_output, next);
	release_held(switch_output);
	switch_output->is_reporting_open_waits = true;
	capture_report_waits(switch_output->capture);
	switch_output->is_reporting_open_waits = false;
	TRY(switch_output_flush(switch_output));
	TRY(switch_output_names_set_aside(&switch_output->names, &ended->output));
	TRY(switch_output_publish(switch_output));
	collector_step(&switch_output->collector, switch_output->profile, 0, list_roots,
		       switch_output);
	switch_output->next_check = clock_now() + GRACE;
	return NULL;
}

static struct error *finish_part(struct switch_output *switch_output, struct part *part)
{
	open_waits_close(&part->open_waits, &part->copy.profile, false, wait_counter(part));
	TRY(recording_writer_finish(part->writer));
	return switch_output_names_reveal(&switch_output->names, &part->output);
}

static struct error *finish_oldest(struct switch_output *switch_output)
{
	struct part *part = switch_output->parts.items[0];
	struct error *error = finish_part(switch_output, part);

	/* A careless cleaning of the folder is no reason to end the recording. */
	if (error && error->number != ENOENT)
		return error;
	if (error)
		message("%s", error->message);
	else if (!switch_output->is_quiet)
		summary_print_file(&part->copy.profile, &part->coverage, &part->output);
	error_destroy(error);
	destroy_part(part);
	memmove(switch_output->parts.items, switch_output->parts.items + 1,
		--switch_output->parts.count * vector_item_size(&switch_output->parts));
	return NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a visitor */
static void check_unsymbolized(void *context, location_id *id)
{
	struct part *part = context;

	part->awaits_symbols |= profile_copy_has_location(&part->copy, *id);
}

static bool is_symbolized(struct switch_output *switch_output, struct part *part)
{
	part->awaits_symbols = false;
	capture_visit_unsymbolized(switch_output->capture, check_unsymbolized, part);
	return !part->awaits_symbols;
}

struct error *switch_output_step(struct switch_output *switch_output, uint64_t *due)
{
	if (clock_now() >= switch_output->next_check) {
		while (switch_output->parts.count > 1 &&
		       is_symbolized(switch_output, switch_output->parts.items[0])) {
			update_parts(switch_output);
			TRY(finish_oldest(switch_output));
		}
		switch_output->next_check = clock_now() + GRACE;
	}
	*due = MIN(time_of_switch(switch_output),
		   switch_output->parts.count > 1 ? switch_output->next_check : NEVER);
	return NULL;
}

struct error *switch_output_finish(struct switch_output *switch_output, struct output *last)
{
	struct part *part = latest(switch_output);

	update_parts(switch_output);
	while (switch_output->parts.count > 1)
		TRY(finish_oldest(switch_output));
	TRY(switch_output_names_set_aside(&switch_output->names, &part->output));
	TRY(finish_part(switch_output, part));
	*last = part->output;
	part->output = (struct output){ .fd = -1 };
	return NULL;
}

const struct profile *switch_output_profile(const struct switch_output *switch_output)
{
	return &latest(switch_output)->copy.profile;
}

const struct coverage *switch_output_coverage(const struct switch_output *switch_output)
{
	return &latest(switch_output)->coverage;
}
