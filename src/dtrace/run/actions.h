/* Carries out what records ask for. */
#pragma once

#include <signal.h>

#include "base/output.h"
#include "dtrace/run/aggregations.h"
#include "dtrace/run/flowindent.h"

struct d_performer {
	struct d_script *script; /* setopt() changes its options */
	struct d_code_names *names;
	struct d_tables tables;
	struct d_flow flow;
	struct output *first_output;
	struct output reopened;
	struct output *output;	     /* one of those two */
	const sigset_t *signal_mask; /* for commands */
	VECTOR(struct d_datum) data;
	struct buffer text;
};

static inline bool d_has_run(const struct d_action *action, const struct d_record *record)
{
	return !action->is_conditional ||
	       *(const uint64_t *)((const char *)record + action->presence);
}

void d_performer_deinit(struct d_performer *performer);

MUST_CHECK struct error *d_perform(struct d_performer *performer, const struct d_record *record,
				   struct d_user_stack stack);
/* Those that no printa() has shown. */
void d_print_aggregations(struct d_performer *performer);
