/*
 * A multiplexed count is scaled by time_enabled / time_running. For a thread on a hybrid CPU,
 * time_enabled includes the time on the other kind of core, and scaling by that would invent
 * counts. So such a set also has a dummy event bound to each CPU, whose time_running is the
 * thread's time there. Rejected: adding up the PMUs' time_running, which is wrong once one of them
 * is multiplexed; and a pinned hardware event, which takes a counter.
 */
#include "capture/counters/count_rows.h"

#include "base/text.h"

/* Counters are started and read one after another, so their times differ by up to one part in: */
#define TIME_PRECISION 1000

void count_rows_deinit(struct count_rows *rows)
{
	vector_deinit(&rows->counts);
	vector_deinit(&rows->keys);
	arena_deinit(&rows->names);
	*rows = (struct count_rows){ 0 };
}

static uint64_t key_of(size_t event, int cpu)
{
	return (uint64_t)event << 32 | (uint32_t)cpu;
}

static void add_row(const struct counted_events *counted, size_t event, int cpu,
		    struct count_rows *rows)
{
	const struct event_choice *choice = &counted->events->items[event];
	size_t at = vector_upper_bound(&rows->keys, key_of(event, cpu));

	if (at && rows->keys.items[at - 1] == key_of(event, cpu))
		return;
	const char *modifier = choice->core_pmu && text_ends_with(choice->name, "/") ? "u" : ":u";
	AUTO_FREE char *name = string_format("%s%s", choice->name,
					     counted->states[event].lacks_kernel ? modifier : "");
	const char *unit = event_is_clock(choice) ? "msec" : choice->unit;
	size_t later = rows->keys.count - at;

	vector_push(&rows->keys, 0);
	vector_push(&rows->counts, { 0 });
	memmove(rows->keys.items + at + 1, rows->keys.items + at, later * sizeof(uint64_t));
	memmove(rows->counts.items + at + 1, rows->counts.items + at, later * sizeof(struct count));
	rows->keys.items[at] = key_of(event, cpu);
	rows->counts.items[at] = (struct count){ arena_copy_text(&rows->names, name, strlen(name)),
						 unit ? unit : "", cpu, .is_supported = true };
}

/* The time that the set's thread spent on the kind of core that has this counter. */
static uint64_t time_on_pmu(const struct counted_events *counted, const struct counter_set *set,
			    const struct counter *counter)
{
	uint64_t running = counter->unread.running;
	uint64_t time = 0;

	vector_each(other, &set->counters) {
		if (other->is_dummy && other->event == counted->states[counter->event].first_of_pmu)
			time += other->unread.running;
	}
	return time > running + running / TIME_PRECISION ? time : running;
}

struct sum {
	double value;
	uint64_t enabled;
	uint64_t running;
	bool has_counter;
	bool was_refused;
};

/* Each counter is scaled by its own share of time, before they are added up. */
static void add_up(const struct counted_events *counted, struct counter_set *set, bool by_cpu,
		   const struct count_rows *rows, struct sum *sums)
{
	counter_set_fetch(set);
	vector_each(counter, &set->counters) {
		if (counter->is_dummy)
			continue;
		uint64_t key = key_of(counter->event, by_cpu ? set->cpu : ANY_CPU);
		struct sum *sum = &sums[vector_upper_bound(&rows->keys, key) - 1];
		struct counter_reading reading = counter->unread;

		if (set->cpu == ANY_CPU && counted->events->items[counter->event].core_pmu)
			reading.enabled = time_on_pmu(counted, set, counter);
		sum->value += counter_reading_scaled(reading);
		sum->enabled += reading.enabled;
		sum->running += reading.running;
		sum->has_counter |= !counter->is_refused;
		sum->was_refused |= counter->is_refused;
	}
	vector_each(counter, &set->counters)
		counter->unread = (struct counter_reading){ 0 };
}

static void add_run(const struct counted_events *counted, size_t event, struct sum sum,
		    struct count *count)
{
	const struct event_choice *choice = &counted->events->items[event];
	double scale = event_is_clock(choice) ? 1e-6 : choice->scale;
	/* A task that slept throughout has truly counted nothing, and so has an offline CPU. */
	bool is_known = sum.running || (!sum.enabled && (sum.has_counter || !choice->cpus_file));

	count->is_supported &=
		!counted->states[event].is_unsupported && (sum.has_counter || !sum.was_refused);
	if (count->is_supported && counted->has_started && is_known)
		series_add(&count->values, sum.value * (scale > 0 ? scale : 1));
	series_add(&count->enabled, (double)sum.enabled);
	series_add(&count->running, (double)sum.running);
}

void count_rows_add_run(struct count_rows *rows, const struct counted_events *counted,
			counter_sets *sets, bool by_cpu)
{
	for (size_t event = 0; !by_cpu && event < counted->events->count; event++)
		add_row(counted, event, ANY_CPU, rows);
	for (size_t i = 0; by_cpu && i < sets->count; i++) {
		vector_each(counter, &sets->items[i].counters)
			add_row(counted, counter->event, sets->items[i].cpu, rows);
	}
	AUTO_FREE struct sum *sums = NEW_ARRAY(struct sum, rows->keys.count + 1);

	vector_each(set, sets)
		add_up(counted, set, by_cpu, rows, sums);
	for (size_t i = 0; i < rows->keys.count; i++)
		add_run(counted, rows->keys.items[i] >> 32, sums[i], &rows->counts.items[i]);
}
