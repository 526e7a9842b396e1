/* Detects steps of the wall clock while a session runs: settimeofday(), or a suspend. */
#pragma once

#include "formats/ctf/writer.h"
#include "trace/config.h"

struct clock_watch {
	int session; /* the session's folder, which keeps the steps for a later drainer; borrowed */
	struct ctf_clock_steps steps;
	uint64_t checked_at;
	uint64_t boot_offset; /* CLOCK_BOOTTIME's lead over Sonde's clock, at the last step */
	bool was_active;
};

/* The nanoseconds from 1970 to the zero of Sonde's clock, by the wall clock as it is now. */
uint64_t clock_watch_offset(void);

void clock_watch_init(struct clock_watch *watch, int session, const struct session_config *config);
/* Call it before each write. Either writer may be NULL. */
void clock_watch_check(struct clock_watch *watch, const struct session_config *config,
		       struct ctf_writer *const writers[2]);
/* Sets a snapshot's clock offset to the one that held at its last event. */
void clock_watch_date_snapshot(const struct clock_watch *watch,
			       struct ctf_writer *const writers[2]);
