/* Appends a growing profile and its samples to a recording file. */
#pragma once

#include "base/output.h"
#include "model/wait.h"
#include "recording/recorded_trace.h"

struct recording_writer;

/* Borrows both. Nothing is written until the first flush. */
struct recording_writer *recording_writer_create(struct profile *profile, struct output *output);
void recording_writer_destroy(struct recording_writer *writer);

void recording_writer_add(struct recording_writer *writer, const struct sample *sample);
/* Attaches a payload to the sample that was added last. */
void recording_writer_add_payload(struct recording_writer *writer,
				  const struct sample_payload *payload);
void recording_writer_add_wait(struct recording_writer *writer, const struct wait *wait);
void recording_writer_add_totals(struct recording_writer *writer,
				 const struct thread_totals *totals);
/* A part holds at most a mebibyte. */
void recording_writer_add_trace_part(struct recording_writer *writer, struct file_part part);
/* For an event that is in the trace's parts, or will be. */
void recording_writer_add_event_stack(struct recording_writer *writer, struct event_stack row);
/* Writes what was added, and all that the profile has gained. The file then reads on its own. */
MUST_CHECK struct error *recording_writer_flush(struct recording_writer *writer);
/* Flushes, and marks the recording as finished. */
MUST_CHECK struct error *recording_writer_finish(struct recording_writer *writer);
