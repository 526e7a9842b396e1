#include "trace/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/filter.h"
#include "trace/losses.h"
#include "trace/rundir_files.h"
#include "trace/writer_sets.h"

/* Copies of the rule tables. Other threads may still be running the filters of an earlier copy. */
#define COPY_COUNT 4
#define RETRY_INTERVAL (NANOSECONDS_A_SECOND / 100)
#define NO_SLOT SLOT_COUNT

struct process *process;
const uint64_t *current_generation;
struct slot_filter slot_filters[FILTER_COUNT];

static struct rule_table copies[COPY_COUNT][OWNER_COUNT];
static unsigned newest_copy;
static uint8_t slot_of[OWNER_COUNT][MOST_CHANNELS];
static uint64_t own_tag;
static uint32_t last_epoch;

void process_unlock(const sigset_t *earlier)
{
	lock_release(&process->lock, earlier);
}

void process_report_untraced(enum loss_cause cause)
{
	static bool has_reported;

	if (!__atomic_exchange_n(&has_reported, true, __ATOMIC_RELAXED))
		report_untraced(cause, own_tag, initial_rundir.parent);
}

/* Until root's drainer has found a user's new rundir, root's own control file stands in. */
static const struct rule_table *current_rule_table(enum session_owner owner)
{
	const struct rule_table *table = control_rule_table(initial_rundir.control, owner);

	return table || owner != OWNED_BY_ROOT || !initial_rundir.roots_control
		       ? table
		       : control_rule_table(initial_rundir.roots_control, OWNED_BY_USER);
}

static bool has_tag(const struct rule_table *table)
{
	for (uint32_t i = 0; table && i < smaller(table->channel_count, MOST_CHANNELS); i++) {
		if (table->channels[i].tag == own_tag)
			return true;
	}
	return false;
}

void process_init(void)
{
	const char *tag = secure_getenv(TAG_VARIABLE);

	own_tag = tag ? strtoull(tag, NULL, 16) : 0;
	struct process *fresh =
		initial_rundir_init() && catalog_init() ? reserve(-1, sizeof(*fresh)) : NULL;

	if (!fresh || madvise(fresh, sizeof(*fresh), MADV_WIPEONFORK) ||
	    mprotect(fresh, sizeof(*fresh), PROT_READ | PROT_WRITE)) {
		enum loss_cause cause = loss_cause_of(errno);

		mark_untraced(cause);
		process_report_untraced(cause);
		return;
	}
	/* The session that set the tag is in another rundir, or has ended. */
	if (own_tag && !has_tag(current_rule_table(OWNED_BY_USER)) &&
	    !has_tag(current_rule_table(OWNED_BY_ROOT)))
		report_untraced(LOSS_UNREACHABLE, own_tag, "");
	current_generation = &initial_rundir.control->generation;
	process = fresh;
}

/* A copy may be torn, but then the generation is about to change again. */
static void copy_rule_table(struct rule_table *copy, const struct rule_table *table)
{
	if (table)
		memcpy(copy, table, offsetof(struct rule_table, channels));
	if (!table || copy->channel_count > MOST_CHANNELS || copy->rule_count > MOST_RULES ||
	    copy->text_size >= sizeof(copy->text) - 1) {
		copy->channel_count = copy->rule_count = 0;
		return;
	}
	memcpy(copy->channels, table->channels, copy->channel_count * sizeof(*copy->channels));
	memcpy(copy->rules, table->rules, copy->rule_count * sizeof(*copy->rules));
	memcpy(copy->text, table->text, copy->text_size);
	memset(copy->text + copy->text_size, 0, 2);
}

static bool is_for_us(const struct published_channel *channel)
{
	return channel->id && (!channel->tag || channel->tag == own_tag) && channel->chunk_size &&
	       channel->chunk_size % SHARED_PAGE == 0 && channel->chunk_size <= LARGEST_CHUNK &&
	       channel->chunk_count <= MOST_CHUNKS - THREAD_CHUNKS;
}

static unsigned find_slot(uint64_t id)
{
	unsigned slot = 0;

	while (slot < SLOT_COUNT && process->slots[slot].channel.id != id)
		slot++;
	return slot;
}

static void open_slot(struct slot *slot, const struct published_channel *channel,
		      enum session_owner owner, bool is_roots)
{
	struct loss_counter *losses = loss_counter_find(owner, channel->id);

	slot->channel = *channel;
	slot->owner = owner;
	slot->is_roots = is_roots;
	STORE(slot->losses, losses);
	if (!losses)
		process_report_untraced(LOSS_DAMAGED);
}

static void close_slot(struct slot *slot)
{
	if (slot->pool)
		pool_drop_user(slot->pool);
	STORE(slot->losses, NULL);
	slot->pool = NULL;
	slot->channel.id = slot->retry_at = 0;
}

static void free_unused_slots(const struct rule_table *tables)
{
	uint64_t kept = 0;

	for (const struct rule_table *table = tables; table < tables + OWNER_COUNT; table++) {
		for (uint32_t i = 0; i < table->channel_count; i++)
			kept |= (uint64_t)1 << find_slot(table->channels[i].id);
	}
	for (unsigned i = 0; i < SLOT_COUNT; i++) {
		if (kept >> i & 1 || !process->slots[i].channel.id)
			continue;
		close_slot(&process->slots[i]);
		__atomic_and_fetch(&process->dumped, ~(1U << i), __ATOMIC_RELAXED);
	}
}

static void assign_slots(const struct rule_table *table, enum session_owner owner)
{
	memset(slot_of[owner], NO_SLOT, sizeof(slot_of[owner]));
	for (uint32_t i = 0; i < table->channel_count; i++) {
		const struct published_channel *channel = &table->channels[i];
		unsigned slot = find_slot(channel->id);

		slot = slot == NO_SLOT ? find_slot(0) : slot;
		if (slot == NO_SLOT || !is_for_us(channel))
			continue;
		if (!process->slots[slot].channel.id)
			open_slot(&process->slots[slot], channel, owner, table->is_roots);
		slot_of[owner][i] = (uint8_t)slot;
	}
}

static bool is_valid(const struct rule_table *table, const struct published_rule *rule)
{
	return rule->channel < table->channel_count && rule->pattern < table->text_size &&
	       rule->exclusions < table->text_size &&
	       rule->filter + rule->filter_size <= (int)table->text_size;
}

static bool rule_enables(const struct rule_table *table, const struct published_rule *rule,
			 const struct event_state *state)
{
	const char *name = catalog_name(state);
	size_t length = strlen(name);

	if (state->level < rule->first_level || state->level > rule->last_level)
		return false;
	if (!strcmp(name, PYTHON_EVENT) || !strcmp(name, JUL_EVENT))
		return !strcmp(name, table->text + rule->pattern);
	for (const char *exclusion = table->text + rule->exclusions; *exclusion;
	     exclusion += strlen(exclusion) + 1) {
		if (pattern_matches(exclusion, name, length))
			return false;
	}
	return pattern_matches(table->text + rule->pattern, name, length);
}

/* Calls `visit` with each rule that applies to this process, its slot, and its filter's index. */
static void visit_rules(void (*visit)(void *context, const struct rule_table *table,
				      const struct published_rule *rule, unsigned slot,
				      unsigned filter),
			void *context)
{
	unsigned filter = 0;

	for (unsigned owner = 0; owner < OWNER_COUNT; owner++) {
		const struct rule_table *table = &copies[newest_copy][owner];

		for (const struct published_rule *rule = table->rules;
		     rule < table->rules + table->rule_count; rule++) {
			if (!is_valid(table, rule) || slot_of[owner][rule->channel] == NO_SLOT ||
			    (rule->filter_size && filter == FILTER_COUNT))
				continue;
			visit(context, table, rule, slot_of[owner][rule->channel], filter);
			filter += rule->filter_size != 0;
		}
	}
}

static void note_filter(void *unused, const struct rule_table *table,
			const struct published_rule *rule, unsigned slot, unsigned filter)
{
	(void)unused;
	if (!rule->filter_size)
		return;
	STORE(slot_filters[filter].code, (const uint8_t *)table->text + rule->filter);
	STORE(slot_filters[filter].size, rule->filter_size);
	STORE(slot_filters[filter].slot, slot);
}

/* At this stage `channels` has only the slots that need no filter. */
static void apply_rule(void *context, const struct rule_table *table,
		       const struct published_rule *rule, unsigned slot, unsigned filter)
{
	struct event_state *enabled = context;

	if (!rule_enables(table, rule, enabled))
		return;
	*(rule->filter_size ? &enabled->filtered : &enabled->channels) |= 1U << slot;
	enabled->filters |= rule->filter_size ? (uint64_t)1 << filter : 0;
}

void process_adopt_events(size_t first)
{
	for (unsigned i = 0; i < SLOT_COUNT; i++) {
		if (process->slots[i].pool)
			pool_update_catalog(process->slots[i].pool);
	}
	for (struct event_state *state = catalog.states + first;
	     state < catalog.states + catalog.count; state++) {
		struct event_state enabled = { .entry = state->entry, .level = state->level };

		visit_rules(apply_rule, &enabled);
		STORE(state->writer_offset,
		      !enabled.filtered && __builtin_popcount(enabled.channels) == 1
			      ? offsetof(struct writer_set, writers) +
					__builtin_ctz(enabled.channels) * sizeof(struct writer)
			      : 0);
		STORE(state->filters, enabled.filters);
		STORE(state->filtered, enabled.filtered & ~enabled.channels);
		STORE(state->channels, enabled.filtered | enabled.channels);
	}
}

void process_refresh(void)
{
	uint64_t generation = LOAD(*current_generation);

	if (process->epoch && process->generation == generation)
		return;
	if (!process->epoch)
		find_clock_offset();
	newest_copy = (newest_copy + 1) % COPY_COUNT;
	struct rule_table *tables = copies[newest_copy];

	for (unsigned owner = 0; owner < OWNER_COUNT; owner++)
		copy_rule_table(&tables[owner], current_rule_table(owner));
	free_unused_slots(tables);
	for (unsigned owner = 0; owner < OWNER_COUNT; owner++)
		assign_slots(&tables[owner], owner);
	visit_rules(note_filter, NULL);
	process_adopt_events(0);
	STORE(process->pid, getpid());
	STORE(process->generation, generation);
	if (!process->epoch)
		STORE(process->epoch, ++last_epoch);
}

/* The process may have changed user, and only root's drainers look in other users' rundirs. */
static enum loss_cause make_pool(struct slot *slot)
{
	struct pool *pool = process->pools;
	LOCAL_RUNDIR(rundir);

	if (!rundir_init(&rundir))
		return loss_cause_of(errno);
	if (!rundir.is_initial && !slot->is_roots)
		return LOSS_UNREACHABLE;
	while (pool < process->pools + MOST_POOLS && pool->users)
		pool++;
	if (pool == process->pools + MOST_POOLS)
		return LOSS_ADDRESS_SPACE;
	enum session_owner owner = rundir.is_initial ? slot->owner
				   : geteuid()	     ? OWNED_BY_ROOT
						     : OWNED_BY_USER;
	enum loss_cause cause = pool_init(pool, &slot->channel, &rundir, owner);

	slot->pool = cause ? NULL : pool;
	return cause;
}

struct pool *process_use_pool(unsigned index)
{
	struct slot *slot = &process->slots[index];

	if (!slot->pool && slot->channel.id && monotonic_time() >= slot->retry_at) {
		slot->failure = make_pool(slot);
		slot->retry_at = monotonic_time() + RETRY_INTERVAL;
	}
	if (slot->pool)
		slot->pool->users++;
	return slot->pool;
}
