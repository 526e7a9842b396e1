/* Finds the programs whose events can be neither kept nor counted. */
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

/* A socket on which they give notice as they start, or -1. */
int untraced_listen(void);
/* Takes the notices that wait there, and keeps those that concern the session. */
void untraced_collect(int socket, const struct session_config *config, struct untraced_list *list);
/* Names each running one in a message that has the verdict, unless it is among the `named`. */
void untraced_report_running(const char *verdict, const struct untraced_list *named);
