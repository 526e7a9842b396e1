/*
 * The CTF trace that `sonde record --trace` embeds in a recording.
 *
 * An ordinary tracing session writes the trace to a temporary folder, and its files are copied from
 * there as they grow. So the program's buffers never wait for the unwinder, nor the samples for the
 * events, and a recording that is killed has its events up to then.
 */
#pragma once

#include "capture/target/target.h"
#include "model/profile.h"
#include "recording/embedded_files.h"
#include "trace/config.h"

struct embedded_trace;
struct tasks;

typedef void (*file_part_sink)(void *context, struct file_part part);

/* Call it before a command is forked. Destroy the trace even after a failure. */
MUST_CHECK struct error *embedded_trace_create(const struct session_config *config,
					       const struct target *target, file_part_sink accept,
					       void *context, struct embedded_trace **trace);
void embedded_trace_destroy(struct embedded_trace *trace);

/* `command` is the held process, or 0. */
MUST_CHECK struct error *embedded_trace_start(struct embedded_trace *trace, int command,
					      struct profile *profile);
/* Traces the tasks that the target starts from now on, as `tasks` learns of them. */
void embedded_trace_follow(struct embedded_trace *trace, struct tasks *tasks);
/* Copies the next bytes of each file, if that is due. Returns when to call it again. */
uint64_t embedded_trace_step(struct embedded_trace *trace);
/* Ends the session, and copies the rest. What was lost or went wrong goes into the profile. */
void embedded_trace_finish(struct embedded_trace *trace, struct profile *profile);
uint64_t embedded_trace_event_count(const struct embedded_trace *trace);
