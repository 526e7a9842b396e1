#include "watch/triggers.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/message.h"
#include "linux/procfs.h"
#include "watch/usage_readings.h"

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define WARN_AFTER (60 * SECOND)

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
	bool was_warned;
};

struct triggers {
	VECTOR(struct armed_trigger) all;
	struct usage_readings usage;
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
	return usage_readings_init(&(*triggers)->usage, target, kinds);
}

void triggers_destroy(struct triggers *triggers)
{
	if (!triggers)
		return;
	vector_each(armed, &triggers->all) {
		if (is_of_function(armed->trigger) && !armed->function.was_seen &&
		    !armed->was_warned)
			message("no sample was in %s; `sonde top` shows how names are spelled",
				armed->trigger->function);
		map_each(entry, &armed->subjects)
			free(entry->value);
		map_deinit(&armed->subjects);
	}
	vector_deinit(&triggers->all);
	usage_readings_deinit(&triggers->usage);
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

static char *describe_cause(const struct trigger *trigger, const struct usage_reading *reading)
{
	struct buffer text = { 0 };
	LOCAL_BUFFER(name);

	trigger_describe(trigger, &text);
	if (trigger->kind == TRIGGER_PROCESS)
		procfs_thread_name((int32_t)reading->id, &name);
	if (trigger->kind == TRIGGER_CORE)
		buffer_format(&text, ": CPU %u", reading->id);
	else if (trigger->kind != TRIGGER_PRESSURE)
		buffer_format(&text, ": %s (%u)",
			      reading->name ? reading->name : buffer_text(&name), reading->id);
	buffer_format(&text, ", at %.0f%%", reading->percent);
	return buffer_text(&text);
}

/* Returns whether the subject is in a spike. */
static bool update_subject(const struct trigger *trigger, struct subject *subject,
			   const struct usage_reading *reading, uint64_t now)
{
	bool is_below = trigger->kind == TRIGGER_FUNCTION_BELOW;

	subject->seen_at = now;
	if (is_below ? reading->percent >= trigger->percent : reading->percent < trigger->percent) {
		*subject = (struct subject){ .seen_at = now, .was_calm = true };
		return false;
	}
	/* Most threads never call the function at all. */
	if (is_below && !subject->was_calm)
		return false;
	subject->over_since = subject->over_since ? subject->over_since : reading->since;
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

static void warn_if_unseen(struct armed_trigger *armed, const struct flight_recorder *recorder,
			   uint64_t now)
{
	if (armed->function.was_seen || armed->was_warned ||
	    now < recorder->profile.start_time + WARN_AFTER)
		return;
	armed->was_warned = true;
	message("no sample has been in %s yet; if one should have, `sonde top` shows how names are "
		"spelled",
		armed->trigger->function);
}

void triggers_check(struct triggers *triggers, const struct flight_recorder *recorder, uint64_t now,
		    spike_sink accept, void *context)
{
	usage_readings_read(&triggers->usage, recorder, now);
	vector_each(armed, &triggers->all) {
		const struct trigger *trigger = armed->trigger;
		CLEANUP(free_pointer_at) usage_reading_vector shares = { 0 };

		if (is_of_function(trigger)) {
			function_usage_read(&armed->function, recorder,
					    now - MIN(now, trigger->duration), &shares);
			warn_if_unseen(armed, recorder, now);
		}
		const usage_reading_vector *readings =
			is_of_function(trigger) ? &shares
						: &triggers->usage.readings[trigger->kind];

		vector_each(reading, readings) {
			struct subject *subject = map_get(&armed->subjects, reading->id);

			if (!subject)
				map_put(&armed->subjects, reading->id,
					subject = NEW(struct subject));
			if (!update_subject(trigger, subject, reading, now))
				continue;
			AUTO_FREE char *cause = describe_cause(trigger, reading);

			subject->serial =
				subject->serial ? subject->serial : ++triggers->last_serial;
			accept(context,
			       &(struct spike){ subject->serial, subject->over_since, cause }, now);
		}
		forget_unseen(&armed->subjects, now);
	}
}
