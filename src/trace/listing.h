/* The output of `sonde trace list` and `sonde trace status`. */
#pragma once

#include "base/buffer.h"
#include "trace/sessions.h"

void list_sessions(const struct sessions *sessions, struct buffer *out);
void describe_session(const struct session *session, struct buffer *out);
/* Lists the running programs that have events of that domain. */
void list_programs(enum domain domain, bool shows_fields, struct buffer *out);
MUST_CHECK struct error *list_kernel_events(bool lists_system_calls, struct buffer *out);
