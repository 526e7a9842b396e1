/* The flags of perf's record, stat, top and list that Sonde refuses, or that change nothing. */
#pragma once

#include "cli/options.h"

/* Those of record, stat and top alike. */
struct option_group perf_event_refusals(void);
/* Those of record and top alike. */
struct option_group perf_sampling_refusals(void);

struct option_group perf_record_refusals(void);
struct option_group perf_stat_refusals(void);
struct option_group perf_top_refusals(void);
struct option_group perf_list_refusals(void);

/* Flags that ask for what Sonde does anyway. --help leaves them out. */
struct option_group perf_record_defaults(void);
struct option_group perf_stat_defaults(void);
struct option_group perf_top_defaults(void);
struct option_group perf_list_defaults(void);
