/* The option groups of `sonde watch`. */
#pragma once

#include "cli/options.h"
#include "watch/watch.h"

#define USUAL_TRIGGER_TIME (5 * SECOND)

struct option_group trigger_options(struct watch_options *options);
struct option_group incident_options(struct incident_options *options);
struct option_group listen_options(struct listen_options *options);
struct option_group push_options(struct push_options *options);
