/*
 * Lists the programs that have tracepoints but cannot be traced, each with its cause. Their events
 * are not even counted as discarded.
 */
#pragma once

#include "base/buffer.h"
#include "trace/config.h"

#define MOST_NAMED_UNTRACED 8

struct untraced_process {
	int32_t pid;
	uint32_t cause;
	char name[THREAD_NAME_SIZE + 1];
};

struct untraced_list {
	bool is_unknown; /* the drainer has no socket to listen on */
	uint64_t count;
	struct untraced_process first[MOST_NAMED_UNTRACED];
};

/* Binds a socket to which such programs send a notice as they start; -1 if all names are taken. */
int untraced_listen(void);
/* Receives the waiting notices, and keeps those that concern the session. */
void untraced_collect(int socket, const struct session_config *config, struct untraced_list *list);
/*
 * Prints "pid N (NAME) VERDICT: REASON" for each running untraced program that is not in `named`.
 */
void untraced_report_running(const char *verdict, const struct untraced_list *named);
