/* Notices when the wall clock is set or the machine is suspended, while a session runs. */
#pragma once

#include "formats/ctf/writer.h"
#include "trace/config.h"

struct clock_watch {
	int session; /* its folder, which keeps the steps for a later drainer; borrowed */
	struct ctf_clock_steps steps;
	uint64_t checked_at;
	uint64_t boot_offset; /* of CLOCK_BOOTTIME, then */
	bool was_active;
};

/* From 1970 to the zero of Sonde's clock, now. */
uint64_t clock_watch_offset(void);

void clock_watch_init(struct clock_watch *watch, int session, const struct session_config *config);
/* Call it before each write. Either writer may be NULL. */
void clock_watch_check(struct clock_watch *watch, const struct session_config *config,
		       struct ctf_writer *const writers[2]);
/* Gives a snapshot the dates that were right at its last event. */
void clock_watch_date_snapshot(const struct clock_watch *watch,
			       struct ctf_writer *const writers[2]);
