/*
 * Tells when something spikes. Each core, process or thread is judged by itself, and fires once
 * each time that it crosses the line: one that is always busy neither repeats nor hides another.
 */
#pragma once

#include "capture/target/target.h"
#include "watch/ring.h"

/* A function's share of fewer says nothing. */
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

/* One subject, while it stays over one trigger's line. */
struct spike {
	uint64_t serial;
	uint64_t onset;
	const char *cause;
};

/* It is told of each spike at every check, for as long as that lasts. */
typedef void (*spike_sink)(void *context, const struct spike *spike, uint64_t now);

struct triggers;

/* Borrows both. */
MUST_CHECK struct error *triggers_create(const trigger_vector *wanted, const struct target *target,
					 struct triggers **triggers);
void triggers_destroy(struct triggers *triggers);

/* How often to check. */
uint64_t triggers_interval(const struct triggers *triggers);
/* How long before it fires a spike may have begun. */
uint64_t triggers_look_back(const struct triggers *triggers);
void triggers_check(struct triggers *triggers, const struct ring *ring, uint64_t now,
		    spike_sink accept, void *context);
