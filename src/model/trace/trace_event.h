/*
 * Traced events, from whichever tracer. Like samples, they flow past into a sink, in the order of
 * their times, and the profile keeps only their classes. What a tracer's names mean is settled by
 * its reader, which says so in each class's kind.
 */
#pragma once

#include "model/identity/thread_identity.h"

struct trace_value {
	union {
		uint64_t number; /* of code, its location */
		double real;
	};
	const char *text; /* of text and enumerators alone; not terminated */
	size_t length;
};

/* What an event tells of its thread's life. Its last switch leaves it in the state 'Z'. */
enum thread_fate {
	FATE_NONE,
	FATE_BORN,	     /* so an earlier thread with its id has ended */
	FATE_LEAVES_HANDLER, /* by sigreturn, whose return a tracer may miss */
	FATE_EXECS,
	FATE_HAS_EXECED, /* its process has, since its earlier events */
	FATE_EXITS,
	FATE_PROCESS_EXITS,
};

struct trace_event {
	uint64_t time;
	const struct trace_value *values; /* one for each field of its class */
	/* See formats/ctf/operands.h. Both are empty unless the sink wants operands. */
	struct span operand_values;
	string_id operand_list;
	uint32_t class;
	uint32_t cpu;
	thread_id thread;     /* 0 if the trace does not say */
	thread_id other;      /* that is switched to, or woken */
	location_id location; /* that begins or ends; 0 for whichever call is innermost */
	char state;	      /* in which a switch leaves the thread, as in a wait */
	enum thread_fate fate;
	stack_id stack; /* 0 if none was taken */
	uint8_t cut;	/* enum cut */
	label_set_id labels;
};

/* A new class has no fields, and only the newest class can be given any. */
uint32_t trace_class_add(struct profile *profile, const char *name);
void trace_class_add_field(struct profile *profile, const char *name, enum value_kind kind);
/* The field's place among the values, or -1. */
int trace_class_find_field(const struct profile *profile, const struct trace_class *class,
			   const char *name);
/* The pseudo-location that stands for a span or a system call in a stack. */
location_id trace_locate_name(struct profile *profile, enum slice_kind kind, const char *name);

/* What a system call's entry, or its return of 0, tells of the thread's life. */
enum thread_fate trace_fate_at_entry(const char *system_call);
enum thread_fate trace_fate_at_success(const char *system_call);

static inline const struct trace_class *trace_class_of(const struct profile *profile,
						       const struct trace_event *event)
{
	return &profile->trace_classes.items[event->class];
}

/* NULL if the event has no such field. */
const struct trace_value *trace_event_field(const struct profile *profile,
					    const struct trace_event *event, const char *name);
/* 0 if the event has no such field. */
uint64_t trace_event_number(const struct profile *profile, const struct trace_event *event,
			    const char *name);
/* The code that fired the event, from its `ip` field; or 0. */
location_id trace_event_caller(const struct profile *profile, const struct trace_event *event);
