/*
 * Registers and unregisters the ELF objects that have tracepoints, and binds each call site to the
 * event of its name and signature.
 */
#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "trace/rundir_files.h"
#include "trace/statedump.h"
#include "trace/writer_sets.h"

#define UNLOAD_PAUSE 100000
#define UNLOAD_TIMEOUT ((uint64_t)5 * NANOSECONDS_A_SECOND)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define each_entry(entry, module, wanted)                                                          \
	for (struct sonde_trace_entry *entry = (module)->entries; (entry) < (module)->end;         \
	     (entry)++)                                                                            \
		if ((entry)->kind == (wanted))
/* NOLINTEND(bugprone-macro-parentheses) */

static struct sonde_trace_module *modules;
static size_t published_size;

static bool cache_enabled_state(struct sonde_trace_site *site)
{
	const struct event_state *state = site->state;
	bool is_enabled = state && LOAD(state->channels);

	STORE(site->live_generation, is_enabled ? process->generation : ~process->generation);
	STORE(site->quiet_generation, is_enabled ? ~process->generation : process->generation);
	return is_enabled;
}

static int refresh_site(struct sonde_trace_site *site)
{
	bool is_enabled;
	KEEP_ERRNO;

	{
		HOLD_LOCK;

		process_refresh();
		is_enabled = cache_enabled_state(site);
	}
	statedump_if_due();
	return is_enabled;
}

/* Ignores case, spaces and underscores, since C spells bool as _Bool. */
static bool is_same_signature(const char *left, const char *right)
{
	for (;; left++, right++) {
		left += strspn(left, "_ ");
		right += strspn(right, "_ ");
		if (!*left || tolower((unsigned char)*left) != tolower((unsigned char)*right))
			return !*left && !*right;
	}
}

/* Searches outwards from the last match, since call sites and events mostly come in one order. */
static struct sonde_trace_event *find_event(const struct sonde_trace_module *module,
					    const struct sonde_trace_site *site, size_t *position)
{
	size_t count = (size_t)(module->end - module->entries);

	for (size_t step = 0; step < 2 * count; step++) {
		size_t index =
			(step % 2 ? *position + count - step / 2 : *position + step / 2) % count;
		struct sonde_trace_event *event = module->entries[index].object;

		if (module->entries[index].kind == SONDE_ENTRY_EVENT &&
		    !strcmp(event->name, site->name) &&
		    is_same_signature(event->signature, site->signature) &&
		    (event->probe || module == site->module)) {
			*position = index;
			return event;
		}
	}
	return NULL;
}

static void bind(struct sonde_trace_site *site, size_t *position)
{
	const struct sonde_trace_event *own = find_event(site->module, site, position);
	const struct sonde_trace_event *event = own;

	for (const struct sonde_trace_module *module = modules; module && !event;
	     module = module->next)
		event = module == site->module ? NULL : find_event(module, site, position);
	site->state = event ? event->state : NULL;
	STORE(site->own_probe, own ? own->probe : NULL);
	__atomic_store_n(&site->foreign_probe, event && !own ? event->probe : NULL,
			 __ATOMIC_SEQ_CST);
	cache_enabled_state(site);
}

/* A call site that the dynamic loader has merged with another object's is bound by that object. */
static void bind_sites(const struct sonde_trace_module *module, bool is_new)
{
	size_t position = 0;

	each_entry(entry, module, SONDE_ENTRY_SITE) {
		struct sonde_trace_site *site = entry->object;

		if (site->module != module ||
		    (!is_new && (site->own_probe || site->foreign_probe || !*site->signature)))
			continue;
		if (is_new) {
			site->refresh = refresh_site;
			STORE(site->generation, current_generation);
		}
		bind(site, &position);
	}
}

static void unbind_sites_from(const struct sonde_trace_module *leaving)
{
	size_t position = 0;

	for (const struct sonde_trace_module *module = modules; module; module = module->next) {
		each_entry(entry, module, SONDE_ENTRY_SITE) {
			struct sonde_trace_site *site = entry->object;
			const struct sonde_trace_event *event =
				site->foreign_probe ? find_event(leaving, site, &position) : NULL;

			if (!event || event->probe != site->foreign_probe)
				continue;
			site->state = NULL;
			__atomic_store_n(&site->foreign_probe, NULL, __ATOMIC_SEQ_CST);
			cache_enabled_state(site);
		}
	}
}

static bool has_foreign_calls(void)
{
	HOLD_LOCK;

	for (const struct sonde_trace_module *module = modules; module; module = module->next) {
		each_entry(entry, module, SONDE_ENTRY_SITE) {
			struct sonde_trace_site *site = entry->object;

			if (site->module == module && !site->foreign_probe &&
			    __atomic_load_n(&site->foreign_calls, __ATOMIC_SEQ_CST))
				return true;
		}
	}
	return false;
}

/* The object's own call sites go on working, for the threads that outlive exit()'s destructors. */
static void unregister(struct sonde_trace_module *module)
{
	uint64_t deadline = monotonic_time() + UNLOAD_TIMEOUT;
	KEEP_ERRNO;

	{
		HOLD_LOCK;
		struct sonde_trace_module **place = &modules;

		while (*place && *place != module)
			place = &(*place)->next;
		if (*place)
			*place = module->next;
		module->unregister = NULL;
		process_refresh();
		unbind_sites_from(module);
		if (module == &sonde_trace_this_module) {
			program_file_remove();
			writer_sets_deinit();
		}
	}
	while (has_foreign_calls() && monotonic_time() < deadline)
		pause_for(UNLOAD_PAUSE);
	/*
	 * Rebinds only now, or calls into a duplicate provider would hide the calls into this one.
	 */
	HOLD_LOCK;

	for (const struct sonde_trace_module *other = modules; other; other = other->next)
		bind_sites(other, false);
}

static void add(struct sonde_trace_module *module)
{
	HOLD_LOCK;
	size_t first = catalog.count;

	if (module->unregister)
		return;
	process_refresh();
	each_entry(entry, module, SONDE_ENTRY_LEVEL)
		((struct sonde_trace_event *)entry->object)->level = entry->level;
	each_entry(entry, module, SONDE_ENTRY_URI)
		((struct sonde_trace_event *)entry->object)->uri = entry->uri;
	each_entry(entry, module, SONDE_ENTRY_EVENT) {
		struct sonde_trace_event *event = entry->object;

		event->state = catalog_add(event);
		if (!event->state)
			process_report_untraced(LOSS_TOO_LARGE);
	}
	process_adopt_events(first);
	module->unregister = unregister;
	module->next = modules;
	modules = module;
	for (const struct sonde_trace_module *other = modules; other; other = other->next)
		bind_sites(other, other == module);
	if (catalog.size != published_size)
		program_file_publish(catalog.bytes, catalog.size);
	published_size = catalog.size;
}

static void start(void)
{
	process_init();
	if (process)
		writer_sets_init();
}

void sonde_trace_register(struct sonde_trace_module *module)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	KEEP_ERRNO;

	pthread_once(&once, start);
	if (!process)
		return;
	add(module);
	statedump_if_due();
	sonde_trace_note_libraries();
}
