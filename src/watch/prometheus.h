/* Writes /metrics: the watcher's own samples, losses and cost, in Prometheus's text format. */
#pragma once

#include "watch/incidents.h"
#include "watch/push/push_intervals.h"

/* `intervals` may be NULL. */
void prometheus_write_metrics(const struct flight_recorder *recorder,
			      struct incident_counts incidents, struct push_intervals *intervals,
			      struct buffer *out);
