#include "trace/process.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/filter.h"
#include "trace/folder.h"
#include "trace/lanes.h"

/* Other threads may still be running the filters of an earlier copy. */
#define COPY_COUNT 4
#define RETRY_INTERVAL (NANOSECONDS_A_SECOND / 10)
#define NO_SLOT SLOT_COUNT

struct process *process;
const uint64_t *current_generation;

static const struct control *control;
static struct plan copies[COPY_COUNT][AUTHOR_COUNT];
static unsigned newest_copy;
static uint8_t slot_of[AUTHOR_COUNT][MOST_CHANNELS];
static uint64_t own_tag;
static bool started_as_root;

void process_unlock(const sigset_t *earlier)
{
	lock_give(&process->lock, earlier);
}

void *process_reserve(size_t size)
{
	void *memory = reserve(-1, size);

	return memory && !madvise(memory, size, MADV_WIPEONFORK) ? memory : NULL;
}

void process_init(void)
{
	const char *tag = secure_getenv(TAG_VARIABLE);

	own_tag = tag ? strtoull(tag, NULL, 16) : 0;
	started_as_root = !geteuid();
	folder_locate();
	control = folder_map_control();
	struct process *fresh = control && catalog_init() ? process_reserve(sizeof(*fresh)) : NULL;

	if (!fresh || mprotect(fresh, sizeof(*fresh), PROT_READ | PROT_WRITE))
		return;
	current_generation = &control->generation;
	process = fresh;
}

/* A copy may be torn, but then the generation is about to change again. */
static void copy_plan(struct plan *copy, const struct plan *plan)
{
	memcpy(copy, plan, offsetof(struct plan, channels));
	if (copy->magic != PLAN_MAGIC || copy->channel_count > MOST_CHANNELS ||
	    copy->rule_count > MOST_RULES || copy->text_size >= sizeof(copy->text) - 1)
		copy->channel_count = copy->rule_count = copy->text_size = 0;
	memcpy(copy->channels, plan->channels, copy->channel_count * sizeof(*copy->channels));
	memcpy(copy->rules, plan->rules, copy->rule_count * sizeof(*copy->rules));
	memcpy(copy->text, plan->text, copy->text_size);
	memset(copy->text + copy->text_size, 0, 2);
}

static bool is_for_us(const struct plan_channel *channel)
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

static void free_unused_slots(const struct plan *plans)
{
	uint64_t kept = 0;

	for (const struct plan *plan = plans; plan < plans + AUTHOR_COUNT; plan++) {
		for (uint32_t i = 0; i < plan->channel_count; i++)
			kept |= (uint64_t)1 << find_slot(plan->channels[i].id);
	}
	for (unsigned i = 0; i < SLOT_COUNT; i++) {
		if (kept >> i & 1 || !process->slots[i].channel.id)
			continue;
		if (process->slots[i].pool)
			pool_drop_user(process->slots[i].pool);
		process->slots[i] = (struct slot){ 0 };
		__atomic_and_fetch(&process->dumped, ~(1U << i), __ATOMIC_RELAXED);
	}
}

static void assign_slots(const struct plan *plan, enum author author)
{
	memset(slot_of[author], NO_SLOT, sizeof(slot_of[author]));
	for (uint32_t i = 0; i < plan->channel_count; i++) {
		const struct plan_channel *channel = &plan->channels[i];
		unsigned slot = find_slot(channel->id);

		slot = slot == NO_SLOT ? find_slot(0) : slot;
		if (slot == NO_SLOT || !is_for_us(channel))
			continue;
		process->slots[slot].channel = *channel;
		process->slots[slot].author = author;
		slot_of[author][i] = (uint8_t)slot;
	}
}

static bool is_sound(const struct plan *plan, const struct plan_rule *rule)
{
	return rule->channel < plan->channel_count && rule->pattern < plan->text_size &&
	       rule->exclusions < plan->text_size &&
	       rule->filter + rule->filter_size <= (int)plan->text_size;
}

static bool takes(const struct plan *plan, const struct plan_rule *rule,
		  const struct event_state *state)
{
	const char *name = catalog_name(state);
	size_t length = strlen(name);

	if (state->level < rule->first_level || state->level > rule->last_level)
		return false;
	if (!strcmp(name, PYTHON_EVENT) || !strcmp(name, JUL_EVENT))
		return !strcmp(name, plan->text + rule->pattern);
	for (const char *exclusion = plan->text + rule->exclusions; *exclusion;
	     exclusion += strlen(exclusion) + 1) {
		if (pattern_matches(exclusion, name, length))
			return false;
	}
	return pattern_matches(plan->text + rule->pattern, name, length);
}

/* Calls `visit` with each rule that is for this process, its slot, and its filter's number. */
static void visit_rules(void (*visit)(void *context, const struct plan *plan,
				      const struct plan_rule *rule, unsigned slot, unsigned filter),
			void *context)
{
	unsigned filter = 0;

	for (unsigned author = 0; author < AUTHOR_COUNT; author++) {
		const struct plan *plan = &copies[newest_copy][author];

		for (const struct plan_rule *rule = plan->rules;
		     rule < plan->rules + plan->rule_count; rule++) {
			if (!is_sound(plan, rule) || slot_of[author][rule->channel] == NO_SLOT ||
			    (rule->filter_size && filter == FILTER_COUNT))
				continue;
			visit(context, plan, rule, slot_of[author][rule->channel], filter);
			filter += rule->filter_size != 0;
		}
	}
}

static void note_filter(void *unused, const struct plan *plan, const struct plan_rule *rule,
			unsigned slot, unsigned filter)
{
	(void)unused;
	if (!rule->filter_size)
		return;
	STORE(process->filters[filter].code, (const uint8_t *)plan->text + rule->filter);
	STORE(process->filters[filter].size, rule->filter_size);
	STORE(process->filters[filter].slot, slot);
}

/* For now `channels` has only those that need no filter. */
static void weigh_rule(void *context, const struct plan *plan, const struct plan_rule *rule,
		       unsigned slot, unsigned filter)
{
	struct event_state *verdict = context;

	if (!takes(plan, rule, verdict))
		return;
	*(rule->filter_size ? &verdict->filtered : &verdict->channels) |= 1U << slot;
	verdict->filters |= rule->filter_size ? (uint64_t)1 << filter : 0;
}

void process_adopt_events(size_t first)
{
	for (unsigned i = 0; i < SLOT_COUNT; i++) {
		if (process->slots[i].pool)
			pool_update_catalog(process->slots[i].pool);
	}
	for (struct event_state *state = catalog.states + first;
	     state < catalog.states + catalog.count; state++) {
		struct event_state verdict = { .entry = state->entry, .level = state->level };

		visit_rules(weigh_rule, &verdict);
		STORE(state->writer_offset,
		      !verdict.filtered && __builtin_popcount(verdict.channels) == 1
			      ? offsetof(struct lane, writers) +
					__builtin_ctz(verdict.channels) * sizeof(struct writer)
			      : 0);
		STORE(state->filters, verdict.filters);
		STORE(state->filtered, verdict.filtered & ~verdict.channels);
		STORE(state->channels, verdict.filtered | verdict.channels);
	}
}

void process_refresh(void)
{
	uint64_t generation = LOAD(control->generation);

	if (process->has_plans && process->generation == generation)
		return;
	if (!process->has_plans)
		find_clock_offset();
	newest_copy = (newest_copy + 1) % COPY_COUNT;
	struct plan *plans = copies[newest_copy];

	for (unsigned author = 0; author < AUTHOR_COUNT; author++)
		copy_plan(&plans[author],
			  &control->plans[author][LOAD(control->current[author]) & 1]);
	free_unused_slots(plans);
	for (unsigned author = 0; author < AUTHOR_COUNT; author++)
		assign_slots(&plans[author], author);
	visit_rules(note_filter, NULL);
	process_adopt_events(0);
	STORE(process->pid, getpid());
	STORE(process->generation, generation);
	process->has_plans = true;
}

static void make_pool(struct slot *slot)
{
	struct pool *pool = process->pools;

	if (!slot->channel.id || (slot->retry_at && monotonic_time() < slot->retry_at))
		return;
	while (pool < process->pools + MOST_POOLS && pool->users)
		pool++;
	/* Root's own program that has become another user writes in that user's folder. */
	enum author author = started_as_root && geteuid() ? BY_ROOT : slot->author;

	if (pool < process->pools + MOST_POOLS && pool_init(pool, &slot->channel, author)) {
		slot->pool = pool;
		pool_count_lost(pool, slot->lost);
	} else {
		slot->retry_at = monotonic_time() + RETRY_INTERVAL;
	}
}

struct pool *process_use_pool(unsigned index)
{
	struct slot *slot = &process->slots[index];

	if (!slot->pool)
		make_pool(slot);
	if (slot->pool)
		slot->pool->users++;
	else
		slot->lost++;
	return slot->pool;
}

void process_report_lost(void)
{
	for (struct slot *slot = process->slots; slot < process->slots + SLOT_COUNT; slot++) {
		slot->retry_at = 0;
		if (slot->lost && !slot->pool)
			make_pool(slot);
	}
}
