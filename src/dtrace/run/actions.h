/*
 * Runs the user-space part of D's actions for each record: printf(), printa(), system() and the
 * rest.
 */
#pragma once

#include <signal.h>

#include "base/output.h"
#include "dtrace/run/aggregations.h"
#include "dtrace/run/flowindent.h"

struct d_action_runner {
	struct d_script *script; /* setopt() changes its options */
	struct d_symbolizer *symbolizer;
	struct d_aggregations tables;
	struct d_flowindent flow;
	struct output *first_output;
	struct output reopened;
	struct output *output;	     /* `first_output`, or `reopened` after a freopen() */
	const sigset_t *signal_mask; /* for the commands of system() */
	VECTOR(struct d_value) values;
	struct buffer text;
};

static inline bool d_has_run(const struct d_action *action, const struct d_record *record)
{
	return !action->is_conditional ||
	       *(const uint64_t *)((const char *)record + action->presence);
}

void d_action_runner_deinit(struct d_action_runner *runner);

MUST_CHECK struct error *d_run_actions(struct d_action_runner *runner,
				       const struct d_record *record, struct d_user_stack stack);
/* Prints the aggregations that no printa() has shown. */
void d_print_aggregations(struct d_action_runner *runner);
