/* Tells the user what a trace lacks, why, and what to do about it. */
#pragma once

#include "trace/drainer/drainer.h"

/* Why a program could not even start to count. The number may come from anyone. */
const char *loss_cause_of_untraced(uint32_t cause);

/* In messages, after any steps of the clock. False if nothing was lost. */
bool report_losses(const struct drainer_reply *counts);
