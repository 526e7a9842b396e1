/* Reports a session's discarded events and untraced programs, with each cause and its fix. */
#pragma once

#include "trace/drainer/drainer.h"

/* Explains why a program went untraced. `cause` comes from the program, and may be any number. */
const char *loss_cause_of_untraced(uint32_t cause);

/* Prints the clock's steps and then the losses, as messages. False if nothing was lost. */
bool report_losses(const struct drainer_reply *counts);
