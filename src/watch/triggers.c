#include "watch/triggers.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/message.h"
#include "linux/procfs.h"
#include "watch/usage_readings.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define DOUBT_AFTER (60 * SECOND)

struct subject {
	uint64_t over_since; /* 0 while the subject is within the threshold */
	uint64_t serial;     /* 0 until it has fired */
	uint64_t seen_at;
	bool was_calm;
};

struct armed_trigger {
	const struct trigger *trigger;
	struct map subjects;
	struct function_usage function;
	bool was_doubted;
};

struct triggers {
	VECTOR(struct armed_trigger) all;
	struct usage_readings usage_readings;
	uint64_t last_serial;
};

static bool is_of_function(const struct trigger *trigger)
{
	return trigger->kind >= TRIGGER_FUNCTION;
}

void trigger_describe(const struct trigger *trigger, struct buffer *text)
{
	static const char *const subjects[] = { "a core", "a process", "CPU pressure" };

	buffer_format(text, "%s %s %g%%%s for %g s",
		      is_of_function(trigger) ? trigger->function : subjects[trigger->kind],
		      trigger->kind == TRIGGER_FUNCTION_BELOW ? "under" : "over", trigger->percent,
		      is_of_function(trigger) ? " of a thread" : "", seconds_of(trigger->duration));
}

struct error *triggers_create(const trigger_vector *wanted, const struct target *target,
			      struct triggers **triggers)
{
	unsigned kinds = 0;

	*triggers = NEW(struct triggers);
	vector_each(trigger, wanted) {
		vector_push(&(*triggers)->all, { trigger, .function.name = trigger->function });
		kinds |= 1U << trigger->kind;
	}
	return usage_readings_init(&(*triggers)->usage_readings, target, kinds);
}

void triggers_destroy(struct triggers *triggers)
{
	if (!triggers)
		return;
	vector_each(armed, &triggers->all) {
		if (is_of_function(armed->trigger) && !armed->function.was_seen &&
		    !armed->was_doubted)
			message("no sample was in %s; `sonde top` shows how names are spelled",
				armed->trigger->function);
		map_each(entry, &armed->subjects)
			free(entry->value);
		map_deinit(&armed->subjects);
	}
	vector_deinit(&triggers->all);
	usage_readings_deinit(&triggers->usage_readings);
	free(triggers);
}

uint64_t triggers_interval(const struct triggers *triggers)
{
	uint64_t interval = SECOND;

	vector_each(armed, &triggers->all)
		interval = MIN(interval, armed->trigger->duration / 3);
	return MAX(interval, SHORTEST_INTERVAL);
}

uint64_t triggers_look_back(const struct triggers *triggers)
{
	uint64_t longest = 0;

	vector_each(armed, &triggers->all)
		longest = MAX(longest, armed->trigger->duration);
	return longest + 2 * SECOND;
}

static char *describe_cause(const struct trigger *trigger, const struct level *level)
{
	struct buffer text = { 0 };
	LOCAL_BUFFER(name);

	trigger_describe(trigger, &text);
	if (trigger->kind == TRIGGER_PROCESS)
		procfs_thread_name((int32_t)level->id, &name);
	if (trigger->kind == TRIGGER_CORE)
		buffer_format(&text, ": CPU %u", level->id);
	else if (trigger->kind != TRIGGER_PRESSURE)
		buffer_format(&text, ": %s (%u)", level->name ? level->name : buffer_text(&name),
			      level->id);
	buffer_format(&text, ", at %.0f%%", level->percent);
	return buffer_text(&text);
}

/* Returns whether the subject is in a spike. */
static bool judge(const struct trigger *trigger, struct subject *subject, const struct level *level,
		  uint64_t now)
{
	bool is_below = trigger->kind == TRIGGER_FUNCTION_BELOW;

	subject->seen_at = now;
	if (is_below ? level->percent >= trigger->percent : level->percent < trigger->percent) {
		*subject = (struct subject){ .seen_at = now, .was_calm = true };
		return false;
	}
	/* Most threads never call the function at all. */
	if (is_below && !subject->was_calm)
		return false;
	subject->over_since = subject->over_since ? subject->over_since : level->since;
	return now - subject->over_since >= trigger->duration;
}

static void forget_unseen(struct map *subjects, uint64_t now)
{
	LOCAL_VECTOR(uint64_t, gone);

	map_each(entry, subjects) {
		if (((struct subject *)entry->value)->seen_at != now)
			vector_push(&gone, entry->key);
	}
	vector_each(key, &gone)
		free(map_remove(subjects, *key));
}

static void doubt_name(struct armed_trigger *armed, const struct ring *ring, uint64_t now)
{
	if (armed->function.was_seen || armed->was_doubted ||
	    now < ring->profile.start_time + DOUBT_AFTER)
		return;
	armed->was_doubted = true;
	message("no sample has been in %s yet; if one should have, `sonde top` shows how names are "
		"spelled",
		armed->trigger->function);
}

void triggers_check(struct triggers *triggers, const struct ring *ring, uint64_t now,
		    spike_sink accept, void *context)
{
	usage_readings_read(&triggers->usage_readings, ring, now);
	vector_each(armed, &triggers->all) {
		const struct trigger *trigger = armed->trigger;
		CLEANUP(free_pointer_at) level_vector shares = { 0 };

		if (is_of_function(trigger)) {
			function_usage_read(&armed->function, ring,
					    now - MIN(now, trigger->duration), &shares);
			doubt_name(armed, ring, now);
		}
		const level_vector *levels =
			is_of_function(trigger) ? &shares
						: &triggers->usage_readings.levels[trigger->kind];

		vector_each(level, levels) {
			struct subject *subject = map_get(&armed->subjects, level->id);

			if (!subject)
				map_put(&armed->subjects, level->id, subject = NEW(struct subject));
			if (!judge(trigger, subject, level, now))
				continue;
			AUTO_FREE char *cause = describe_cause(trigger, level);

			subject->serial =
				subject->serial ? subject->serial : ++triggers->last_serial;
			accept(context,
			       &(struct spike){ subject->serial, subject->over_since, cause }, now);
		}
		forget_unseen(&armed->subjects, now);
	}
}
