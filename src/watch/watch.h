/*
 * `sonde watch`: continuous profiling. It samples until it is stopped, and keeps the last minutes
 * in a flight recorder. From those it saves spikes, answers scrapes and pushes profiles.
 *
 * One thread owns the samples and does all of that, the HTTP server included. Only what can block
 * for long is elsewhere: a thread sends the pushes, and a child process writes each page.
 */
#pragma once

#include "record/recorder.h"
#include "watch/http_server.h"
#include "watch/incidents.h"
#include "watch/push/push_intervals.h"

#define WATCH_FREQUENCY 19

struct watch_options {
	struct record_options recording;
	trigger_vector triggers;
	struct incident_options incidents;
	struct listen_options listen;
	struct push_options push;
};

MUST_CHECK struct error *watch_run(struct watch_options *options, int *status);
