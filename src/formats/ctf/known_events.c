#include "formats/ctf/known_events.h"

#include "base/text.h"

/* Before 2.6, LTTng had sys_NAME for each call's entry, and this for every return. */
#define OLD_CALL_EXIT "exit_syscall"
#define RAW_CALL_ENTRY "raw_syscalls:sys_enter"
#define RAW_CALL_EXIT "raw_syscalls:sys_exit"

/* The prefixes or suffixes that mark a pair's begin event and its end event. */
struct pairing {
	const char *words[2];
	bool is_prefix;
	enum slice_kind kind;
};

static bool has_event(const struct ctf_metadata *metadata, const char *name)
{
	vector_each(event, &metadata->events) {
		if (!strcmp(event->name, name))
			return true;
	}
	return false;
}

/* What is left of `name` without the word, if the trace has that with the other word too. */
static char *stem_of(const struct ctf_metadata *metadata, const char *name,
		     const struct pairing *pairing, bool is_end)
{
	const char *word = pairing->words[is_end];
	const char *other = pairing->words[!is_end];

	if (!(pairing->is_prefix ? text_starts_with : text_ends_with)(name, word))
		return NULL;
	AUTO_FREE char *stem = string_format("%.*s", (int)(strlen(name) - strlen(word)),
					     name + (pairing->is_prefix ? strlen(word) : 0));
	AUTO_FREE char *partner = string_format("%s%s", pairing->is_prefix ? other : stem,
						pairing->is_prefix ? stem : other);

	return pairing->kind == SLICE_SPAN || has_event(metadata, partner) ? TAKE(stem) : NULL;
}

static enum slice_kind refine(const struct ctf_metadata *metadata, const char *name,
			      enum slice_kind kind)
{
	const char *domain = ctf_environment(metadata, "domain");

	if (text_starts_with(name, "lttng_ust_cyg_profile"))
		return SLICE_CALL;
	return kind == SLICE_NAMED_SPAN && domain && !strcmp(domain, "kernel") ? SLICE_KERNEL_WORK
									       : kind;
}

static struct ctf_known_event classify_pair(const struct ctf_metadata *metadata,
					    const struct ctf_event_class *class,
					    struct profile *profile)
{
	static const struct pairing pairings[] = {
		{ { "_begin", "_end" }, false, SLICE_SPAN },
		{ { "syscall_entry_", "syscall_exit_" }, true, SLICE_SYSTEM_CALL },
		{ { "compat_syscall_entry_", "compat_syscall_exit_" }, true, SLICE_SYSTEM_CALL },
		{ { "syscalls:sys_enter_", "syscalls:sys_exit_" }, true, SLICE_SYSTEM_CALL },
		{ { "_begin", "_end" }, false, SLICE_NAMED_SPAN },
		{ { "_entry", "_exit" }, false, SLICE_NAMED_SPAN },
	};
	const char *uri = class->uri ? class->uri : "";

	for (size_t i = !text_starts_with(uri, "sonde:span-"); i < COUNT_OF(pairings); i++) {
		for (int is_end = 0; is_end < 2; is_end++) {
			AUTO_FREE char *stem = stem_of(metadata, class->name, &pairings[i], is_end);
			enum slice_kind kind = refine(metadata, class->name, pairings[i].kind);

			if (stem)
				return (struct ctf_known_event){
					is_end ? TRACE_KIND_END : TRACE_KIND_BEGIN, kind,
					kind == SLICE_CALL ? 0
							   : trace_locate_name(profile, kind, stem),
					.fate = FATE_NONE
				};
		}
	}
	return (struct ctf_known_event){ .kind = TRACE_KIND_POINT };
}

/* The system call that an event enters, by any tracer's name for that; or NULL. */
static const char *entered_call(const struct ctf_metadata *metadata, const char *name)
{
	static const char *const prefixes[] = { "syscall_entry_", "compat_syscall_entry_",
						"syscalls:sys_enter_", "sys_", "compat_sys_" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (text_starts_with(name, prefixes[i]) &&
		    (!text_ends_with(prefixes[i], "sys_") || has_event(metadata, OLD_CALL_EXIT)))
			return name + strlen(prefixes[i]);
	}
	return NULL;
}

static bool has_field(const struct ctf_event_class *class, const char *name)
{
	const struct ctf_type *fields = class->scopes[CTF_FIELDS];

	for (size_t i = 0; fields && i < fields->member_count; i++) {
		if (!strcmp(fields->members[i].name, name))
			return true;
	}
	return false;
}

/* LTTng once had raw_syscalls as sys_enter and sys_exit, and the second is also exit()'s name. */
static bool is_old_raw_call(const struct ctf_event_class *class)
{
	return TEXT_IS_ANY(class->name, "sys_enter", "sys_exit") && has_field(class, "id");
}

static struct ctf_known_event classify_slice(const struct ctf_metadata *metadata,
					     const struct ctf_event_class *class,
					     struct profile *profile)
{
	const char *name = class->name;
	const char *call = entered_call(metadata, name);

	if (is_old_raw_call(class))
		return (struct ctf_known_event){ .kind = TRACE_KIND_POINT };
	if (!strcmp(name, OLD_CALL_EXIT))
		return (struct ctf_known_event){ TRACE_KIND_END, .slice_kind = SLICE_SYSTEM_CALL };
	if (TEXT_IS_ANY(name, RAW_CALL_ENTRY, RAW_CALL_EXIT) &&
	    has_event(metadata, RAW_CALL_ENTRY) && has_event(metadata, RAW_CALL_EXIT))
		return (struct ctf_known_event){ !strcmp(name, RAW_CALL_ENTRY) ? TRACE_KIND_BEGIN
									       : TRACE_KIND_END,
						 SLICE_SYSTEM_CALL, .has_call_number = true };
	struct ctf_known_event known = classify_pair(metadata, class, profile);

	if (call && TEXT_STARTS_WITH_ANY(name, "sys_", "compat_sys_"))
		known = (struct ctf_known_event){ TRACE_KIND_BEGIN, SLICE_SYSTEM_CALL,
						  .location = trace_locate_name(
							  profile, SLICE_SYSTEM_CALL, call) };
	known.fate = call ? trace_fate_at_entry(call) : FATE_NONE;
	return known;
}

struct ctf_known_event ctf_known_event_of(const struct ctf_metadata *metadata,
					  const struct ctf_event_class *class,
					  struct profile *profile)
{
	const char *name = ctf_scheduler_name(class->name);
	struct ctf_known_event known = { .kind = TRACE_KIND_POINT };

	if (class->uri && !strcmp(class->uri, "sonde:counter"))
		known.kind = TRACE_KIND_COUNTER;
	else if (!strcmp(name, "sched_switch"))
		known.kind = TRACE_KIND_SWITCH;
	else if (TEXT_IS_ANY(name, "sched_waking", "sched_wakeup", "sched_wakeup_new"))
		known.kind = TRACE_KIND_WAKEUP;
	else if (!strcmp(name, "sched_process_exit"))
		known.fate = FATE_EXITS;
	else if (!strcmp(name, "sched_process_exec"))
		known.fate = FATE_EXECS;
	else
		known = classify_slice(metadata, class, profile);
	known.lists_binary = !strcmp(name, "lttng_ust_statedump:bin_info");
	known.is_from_perf = has_field(class, "perf_tid") || has_field(class, "common_pid");
	return known;
}

const char *ctf_scheduler_name(const char *name)
{
	return text_starts_with(name, "sched:sched_") ? name + strlen("sched:") : name;
}

const struct ctf_value *ctf_tid_member(const struct ctf_value *fields, const char *name)
{
	const struct ctf_value *member = ctf_value_member(fields, name);
	char kernels[sizeof("parent_tid")];
	size_t size = strlen(name) + 1;

	if (member || size > sizeof(kernels) || !text_ends_with(name, "tid"))
		return member;
	memcpy(kernels, name, size);
	kernels[size - sizeof("tid")] = 'p';
	return ctf_value_member(fields, kernels);
}

/* The scheduler's fields number threads as common_pid does, and perf's own by its pid namespace. */
void ctf_read_perf_ids(const struct ctf_event *event, int32_t *pid, int32_t *tid,
		       const struct ctf_value **cpu)
{
	const struct ctf_value *fields = event->scopes[CTF_FIELDS];
	const struct ctf_value *own_cpu = ctf_value_member(fields, "perf_cpu");
	const struct ctf_value *own_pid = ctf_value_member(fields, "perf_pid");
	const struct ctf_value *own_tid = ctf_value_member(fields, "perf_tid");
	const struct ctf_value *kernels_tid = ctf_value_member(fields, "common_pid");

	if (own_cpu)
		*cpu = own_cpu;
	if (kernels_tid || own_tid)
		*tid = (int32_t)(kernels_tid ? kernels_tid : own_tid)->number;
	if (own_pid && own_tid && (int32_t)own_tid->number == *tid)
		*pid = (int32_t)own_pid->number;
}

/*
 * Kernels and LTTng differ in the bit that marks a preemption, but that bit is above these states.
 */
char ctf_state_letter(uint64_t state)
{
	static const char letters[] = "SDTTZZSI";
	const uint64_t idle_in_lttng = 0x402;

	if (state == idle_in_lttng)
		return 'I';
	return (char)(state & UINT8_MAX ? letters[__builtin_ctzll(state)] : 'R');
}
