/*
 * Reads and writes tracefs: the list of tracepoints, their ids and formats, and ftrace's settings.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct tracefs_setting {
	const char *file;
	const char *value;
};

/*
 * Opens the root directory. If tracefs is not mounted, root gets a private mount that ends with the
 * descriptor.
 */
MUST_CHECK struct error *tracefs_open(int *directory);
/* False if there is no such file, or this user may not read it. */
bool tracefs_read(const char *path, struct buffer *text);
/* `name` is GROUP:NAME, and modifiers may follow it. */
MUST_CHECK struct error *tracefs_event_id(const char *name, uint64_t *id);
bool tracefs_read_format(const char *name, struct buffer *text);
/* Runs a BPF program at each hit of a tracepoint, on every CPU, until `link` is closed. */
MUST_CHECK struct error *tracefs_attach(const char *name, int program, int *link);
/* Appends the names that match a shell pattern, sorted. */
MUST_CHECK struct error *tracefs_list(const char *pattern, struct arena *arena, text_vector *names);

/* It replaces what the file holds, but for kprobe_events, whose other lines are other people's. */
bool tracefs_write(int directory, struct tracefs_setting setting);
/* For a guard: writes a list that ends with a NULL file, and waits while a file is busy. */
void tracefs_restore(int directory, const void *settings);
