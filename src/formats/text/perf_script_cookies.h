/*
 * `perf script --no-merge-callchains` prints a sample's deferred user frames apart from it, under
 * the cookie that stands in their place. This joins the two.
 */
#pragma once

#include "base/map.h"
#include "formats/import.h"
#include "formats/text/line.h"
#include "model/stack_builder.h"

#define RECENT_CHAINS 64

/* All zeroes, plus `import`, is ready for use. */
struct script_cookies {
	const struct import *import;
	struct map waiting; /* each cookie's samples */
	/* A thread may be sampled again between its chain and its return. */
	struct recent_chain {
		uint64_t cookie;
		stack_id stack;
	} recent[RECENT_CHAINS];
	struct stack_builder stack;
};

/* The cookie of such a frame, and of the line that starts a chain. 0 for any other line. */
uint64_t script_cookie_of_frame(struct line line);
uint64_t script_cookie_of_chain(struct line line);

void script_cookies_add_sample(struct script_cookies *cookies, uint64_t cookie,
			       const struct sample *sample, const struct sample_payload *payload);
void script_cookies_add_chain(struct script_cookies *cookies, uint64_t cookie, stack_id chain);
/* Delivers the samples whose chain never came, as cut, and frees all. */
void script_cookies_finish(struct script_cookies *cookies);
