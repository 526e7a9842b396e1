/* Drains one kernel channel: merges perf's rings by time, and writes the records as CTF events. */
#pragma once

#include "formats/ctf/writer.h"
#include "trace/config.h"

struct kernel_source;

/* Destroy it even after a failure. */
MUST_CHECK struct error *kernel_source_create(const struct session_config *config, uint32_t channel,
					      struct kernel_source **source);
void kernel_source_destroy(struct kernel_source *source);

/* Follows the channel's rules. `output` is NULL until the session has started. */
MUST_CHECK struct error *kernel_source_apply(struct kernel_source *source,
					     const struct session_config *config,
					     struct ctf_channel *output);
/* Gives how many bytes it has taken. A thorough drain also asks the kernel what it has lost. */
size_t kernel_source_drain(struct kernel_source *source, bool is_thorough);
