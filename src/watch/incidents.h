/*
 * An incident is a spike that gets saved. Once the --after time has passed, this writes a recording
 * and a summary from the flight recorder, and starts the hooks.
 */
#pragma once

#include <signal.h>

#include "watch/triggers.h"

struct incident_options {
	const char *folder;
	uint64_t before;
	uint64_t after;
	uint64_t cool_down;
	uint64_t quota;
	const char *command; /* or NULL */
};

struct incident_counts {
	uint64_t saved;
	uint64_t failed;
	uint64_t held_back; /* spikes that began in a cool-down */
	uint64_t deleted;
};

struct incidents;

/*
 * Borrows its arguments. Children get the signal mask. Unless `is_expected`, the folder is made
 * only at the first spike.
 */
MUST_CHECK struct error *incidents_create(const struct incident_options *options,
					  struct flight_recorder *recorder, const sigset_t *mask,
					  bool is_expected, struct incidents **incidents);
/* First saves a spike that is under way. */
void incidents_destroy(struct incidents *incidents);

/* A spike_sink. */
void incidents_consider(void *context, const struct spike *spike, uint64_t now);
/* Starts an incident for SIGUSR1, whatever the cool-down. */
void incidents_request(struct incidents *incidents, uint64_t now);
void incidents_step(struct incidents *incidents, uint64_t now);

/* The time of the oldest sample that may yet be saved. */
uint64_t incidents_needs_from(const struct incidents *incidents, uint64_t look_back, uint64_t now);
struct incident_counts incidents_counts(const struct incidents *incidents);
