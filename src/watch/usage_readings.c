#include "watch/usage_readings.h"

#include <errno.h>
#include <unistd.h>

#include "analysis/function_match.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parse.h"
#include "capture/accounting/proc_stat.h"
#include "linux/cgroup.h"
#include "model/not_sampled.h"

enum verdict {
	NOT_JUDGED,
	ELSEWHERE,
	IN_FUNCTION
};

static bool is_wanted(const struct usage_readings *usage, enum trigger_kind kind)
{
	return usage->kinds >> kind & 1;
}

/* Reads PSI's total: the microseconds for which some task waited for a CPU. False if unknown. */
static bool read_stalled(int fd, uint64_t *stalled)
{
	char text[256] = "";
	const char *total =
		pread(fd, text, sizeof(text) - 1, 0) > 0 ? strstr(text, "total=") : NULL;

	*stalled = total ? strtoull(total + strlen("total="), NULL, 10) : 0;
	return total;
}

static struct error *open_pressure(struct usage_readings *usage)
{
	AUTO_CLOSE int cgroup = -1;

	if (usage->target->cgroup)
		TRY(cgroup_open(usage->target->cgroup, &cgroup));
	usage->pressure_file = openat(cgroup, cgroup < 0 ? "/proc/pressure/cpu" : "cpu.pressure",
				      O_RDONLY | O_CLOEXEC);
	return read_stalled(usage->pressure_file, &usage->stalled)
		       ? NULL
		       : error_create("the kernel reports no CPU pressure%s; boot it with psi=1, "
				      "or use --on-core",
				      cgroup < 0 ? "" : " for that cgroup");
}

struct error *usage_readings_init(struct usage_readings *usage, const struct target *target,
				  unsigned kinds)
{
	CLEANUP(free_pointer_at) cpu_usages changes = { 0 };

	*usage = (struct usage_readings){ target, kinds, .read_at = clock_now(),
					  .pressure_file = -1 };
	if (is_wanted(usage, TRIGGER_CORE))
		proc_stat_update(&usage->cpu_totals, &changes);
	return is_wanted(usage, TRIGGER_PRESSURE) ? open_pressure(usage) : NULL;
}

void usage_readings_deinit(struct usage_readings *usage)
{
	for (size_t i = 0; i < COUNT_OF(usage->readings); i++)
		vector_deinit(&usage->readings[i]);
	vector_deinit(&usage->cpu_totals);
	map_deinit(&usage->process_times);
	file_close(&usage->pressure_file);
}

static void read_cores(struct usage_readings *usage)
{
	CLEANUP(free_pointer_at) cpu_usages changes = { 0 };
	const id_vector *wanted = &usage->target->cpus;

	proc_stat_update(&usage->cpu_totals, &changes);
	vector_each(change, &changes) {
		uint64_t all = 0;

		for (int state = 0; state < CPU_STATE_COUNT; state++)
			all += change->ticks[state];
		if (!wanted->count || id_list_contains(wanted, change->cpu))
			vector_push(&usage->readings[TRIGGER_CORE],
				    { change->cpu, "", usage->read_at,
				      percent(all - change->ticks[CPU_IDLE], all) });
	}
}

/* The index of the first sample at or after `time`, searching from the end. */
static size_t first_since(const sample_vector *samples, uint64_t time)
{
	size_t first = samples->count;

	while (first && samples->items[first - 1].time >= time)
		first--;
	return first;
}

static void read_process(struct usage_readings *usage, uint32_t pid, struct map *times,
			 uint64_t now)
{
	struct timespec used;
	clockid_t clock;

	if ((int32_t)pid <= 0 || map_get(times, pid) || clock_getcpuclockid((pid_t)pid, &clock) ||
	    clock_gettime(clock, &used))
		return;
	uintptr_t before = (uintptr_t)map_get(&usage->process_times, pid);
	uintptr_t after = nanoseconds_of(used) + 1;

	map_put(times, pid, (void *)after);
	if (before && before <= after)
		vector_push(&usage->readings[TRIGGER_PROCESS],
			    { pid, NULL, usage->read_at,
			      percent(after - before, now - usage->read_at) });
}

/* A process's CPU clock is read from its first sample on, for as long as it uses any CPU. */
static void read_processes(struct usage_readings *usage, const struct flight_recorder *recorder,
			   uint64_t now)
{
	const sample_vector *samples = &recorder->window.samples;
	CLEANUP(free_pointer_at) usage_reading_vector earlier = usage->readings[TRIGGER_PROCESS];
	struct map times = { 0 };

	usage->readings[TRIGGER_PROCESS] = (usage_reading_vector){ 0 };
	for (size_t i = first_since(samples, now - MIN(now, 3 * SECOND)); i < samples->count; i++)
		read_process(
			usage,
			(uint32_t)recorder->profile.threads.items[samples->items[i].thread].pid,
			&times, now);
	vector_each(reading, &earlier) {
		if (reading->percent > 0)
			read_process(usage, reading->id, &times, now);
	}
	map_deinit(&usage->process_times);
	usage->process_times = times;
}

void usage_readings_read(struct usage_readings *usage, const struct flight_recorder *recorder,
			 uint64_t now)
{
	uint64_t stalled = usage->stalled;

	usage->readings[TRIGGER_CORE].count = usage->readings[TRIGGER_PRESSURE].count = 0;
	if (is_wanted(usage, TRIGGER_CORE))
		read_cores(usage);
	if (is_wanted(usage, TRIGGER_PROCESS))
		read_processes(usage, recorder, now);
	if (is_wanted(usage, TRIGGER_PRESSURE) &&
	    read_stalled(usage->pressure_file, &usage->stalled))
		vector_push(&usage->readings[TRIGGER_PRESSURE],
			    { 0, "", usage->read_at,
			      percent(1000 * (usage->stalled - MIN(stalled, usage->stalled)),
				      now - usage->read_at) });
	usage->read_at = now;
}

/* `verdicts` caches the answer for each location. */
static bool is_in_function(const struct function_usage *function, uint8_t *verdicts,
			   const struct profile *profile, location_id id)
{
	const struct location *location = &profile->locations.items[id];
	uint8_t *verdict = &verdicts[id];

	for (uint32_t i = 0; !*verdict && i < location->frame_count; i++) {
		if (function_matches(function->name, profile, location->module,
				     &profile->source_frames.items[location->first_frame + i]))
			*verdict = IN_FUNCTION;
	}
	if (!*verdict && location->frame_count)
		*verdict = ELSEWHERE;
	return *verdict == IN_FUNCTION;
}

struct thread_share {
	int32_t tid;
	/* The key ends here. */
	string_id name;
	uint64_t inside;
	uint64_t all;
	uint64_t taken; /* the number of samples, whatever their weights */
};

void function_usage_read(struct function_usage *function, const struct flight_recorder *recorder,
			 uint64_t since, usage_reading_vector *readings)
{
	const struct profile *profile = &recorder->profile;
	const sample_vector *samples = &recorder->window.samples;
	INTERN_TABLE(struct thread_share) shares = { 0 };
	AUTO_FREE uint8_t *verdicts = NEW_ARRAY(uint8_t, profile->locations.count);

	for (size_t i = first_since(samples, since); i < samples->count; i++) {
		if (sample_is_not_sampled(profile, &samples->items[i]))
			continue;
		const struct thread *thread = &profile->threads.items[samples->items[i].thread];
		struct thread_share key = { .tid = thread->tid };
		uint32_t id = intern_table_add(&shares, &key, sizeof(key.tid));
		stack_id stack = samples->items[i].stack;

		while (stack && !is_in_function(function, verdicts, profile,
						profile->stacks.items[stack].location))
			stack = profile->stacks.items[stack].caller;
		function->was_seen |= stack != 0;
		shares.items[id].name = thread->name;
		shares.items[id].inside += stack ? samples->items[i].count : 0;
		shares.items[id].taken++;
		shares.items[id].all += samples->items[i].count;
	}
	vector_each(share, &shares) {
		if (share->taken >= LEAST_SAMPLES && since >= profile->start_time)
			vector_push(readings,
				    { (uint32_t)share->tid, profile_text(profile, share->name),
				      since, percent(share->inside, share->all) });
	}
	intern_table_deinit(&shares);
}
