#include "formats/ctf/meanings.h"

#include "base/text.h"

/* The two words, of which one at a time stands between the prefix and the suffix. */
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

struct ctf_meaning ctf_meaning_of(const struct ctf_metadata *metadata,
				  const struct ctf_event_class *class, struct profile *profile)
{
	static const struct pairing pairings[] = {
		{ { "_begin", "_end" }, false, SLICE_SPAN },
		{ { "syscall_entry_", "syscall_exit_" }, true, SLICE_SYSTEM_CALL },
		{ { "compat_syscall_entry_", "compat_syscall_exit_" }, true, SLICE_SYSTEM_CALL },
		{ { "_begin", "_end" }, false, SLICE_NAMED_SPAN },
		{ { "_entry", "_exit" }, false, SLICE_NAMED_SPAN },
	};
	const char *uri = class->uri ? class->uri : "";

	if (!strcmp(uri, "sonde:counter"))
		return (struct ctf_meaning){ .role = ROLE_COUNTER };
	if (!strcmp(class->name, "sched_switch"))
		return (struct ctf_meaning){ .role = ROLE_SWITCH };
	if (TEXT_IS_ANY(class->name, "sched_waking", "sched_wakeup", "sched_wakeup_new"))
		return (struct ctf_meaning){ .role = ROLE_WAKEUP };
	for (size_t i = !text_starts_with(uri, "sonde:span-"); i < COUNT_OF(pairings); i++) {
		for (int is_end = 0; is_end < 2; is_end++) {
			AUTO_FREE char *stem = stem_of(metadata, class->name, &pairings[i], is_end);
			enum slice_kind kind = refine(metadata, class->name, pairings[i].kind);

			if (stem)
				return (struct ctf_meaning){
					is_end ? ROLE_END : ROLE_BEGIN, kind,
					kind == SLICE_CALL ? 0
							   : trace_locate_name(profile, kind, stem)
				};
		}
	}
	return (struct ctf_meaning){ .role = ROLE_POINT };
}

/* Kernels and LTTng differ in the bit that marks a preemption, but it is above these. */
char ctf_state_letter(uint64_t state)
{
	static const char letters[] = "SDTTZZSI";
	const uint64_t idle_in_lttng = 0x402;

	if (state == idle_in_lttng)
		return 'I';
	return (char)(state & UINT8_MAX ? letters[__builtin_ctzll(state)] : 'R');
}
