/*
 * The triggers that detect CPU spikes. Each core, process or thread is judged by itself, and fires
 * once each time that it crosses the threshold: one that is always busy neither repeats nor hides
 * another.
 */
#pragma once

#include "capture/target/target.h"
#include "watch/flight_recorder.h"

/* A function's share of fewer samples than this is not judged. */
#define LEAST_SAMPLES 10

enum trigger_kind {
	TRIGGER_CORE,
	TRIGGER_PROCESS,
	TRIGGER_PRESSURE,
	TRIGGER_FUNCTION,
	TRIGGER_FUNCTION_BELOW,
};

struct trigger {
	enum trigger_kind kind;
	double percent;
	uint64_t duration;
	const char *function;
};

typedef VECTOR(struct trigger) trigger_vector;

/* Such as "a core over 90% for 5 s". */
void trigger_describe(const struct trigger *trigger, struct buffer *text);

/* One core, process or thread, for as long as it stays beyond one trigger's threshold. */
struct spike {
	uint64_t serial;
	uint64_t onset;
	const char *cause;
};

/* Called with each spike at every check, for as long as the spike lasts. */
typedef void (*spike_sink)(void *context, const struct spike *spike, uint64_t now);

struct triggers;

/* Borrows `wanted` and the target. */
MUST_CHECK struct error *triggers_create(const trigger_vector *wanted, const struct target *target,
					 struct triggers **triggers);
void triggers_destroy(struct triggers *triggers);

/* How often to call triggers_check(). */
uint64_t triggers_interval(const struct triggers *triggers);
/* How long before its trigger fires a spike may have begun. */
uint64_t triggers_look_back(const struct triggers *triggers);
void triggers_check(struct triggers *triggers, const struct flight_recorder *recorder, uint64_t now,
		    spike_sink accept, void *context);
