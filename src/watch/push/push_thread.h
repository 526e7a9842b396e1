/* The thread that sends the push queue's profiles, and reports failures and drops to the user. */
#pragma once

#include "watch/push/push_queue.h"

struct push_thread;

/* Borrows the options. From then on only the thread may touch their secret. */
MUST_CHECK struct error *push_thread_create(struct push_options *options,
					    struct push_thread **thread);
/* Tries for a few seconds to send what is left, and says what was dropped. */
void push_thread_destroy(struct push_thread *thread);

/* Takes over the body. */
void push_thread_send(struct push_thread *thread, const char *series_name,
		      struct queued_profile queued);
struct push_counts push_thread_counts(struct push_thread *thread);
