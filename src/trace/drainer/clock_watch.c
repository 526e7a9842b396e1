#include "trace/drainer/clock_watch.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "trace/rundir.h"

#define STEPS_FILE "clock-steps"
/* NTP's slewing moves both clocks alike, so this only has to exceed the error of a reading. */
#define SMALLEST_STEP MILLISECOND
#define GOOD_READING (SMALLEST_STEP / 20)
#define MOST_TRIES 16

/* Another clock's lead over Sonde's. */
struct reading {
	uint64_t offset;
	uint64_t start;
	uint64_t length;
};

static struct reading read_offset(clockid_t clock)
{
	struct reading best = { .length = UINT64_MAX };

	for (int i = 0; i < MOST_TRIES && best.length > GOOD_READING; i++) {
		uint64_t start = clock_now();
		uint64_t other = clock_read(clock);
		uint64_t length = clock_now() - start;

		if (length < best.length)
			best = (struct reading){ other - start - length / 2, start, length };
	}
	return best;
}

uint64_t clock_watch_offset(void)
{
	return read_offset(CLOCK_REALTIME).offset;
}

void clock_watch_init(struct clock_watch *watch, int session, const struct session_config *config)
{
	AUTO_CLOSE int fd = rundir_open_file(session, STEPS_FILE, O_RDONLY);
	struct ctf_clock_steps *steps = &watch->steps;

	*watch = (struct clock_watch){ session, .boot_offset = read_offset(CLOCK_BOOTTIME).offset,
				       .was_active = config->was_started };
	if (read(fd, steps, sizeof(*steps)) != sizeof(*steps) ||
	    steps->count > CTF_MOST_CLOCK_STEPS)
		steps->count = 0;
	watch->checked_at =
		steps->count ? steps->items[steps->count - 1].latest : config->origin.time;
}

static uint64_t distance(uint64_t left, uint64_t right)
{
	return MIN(left - right, right - left);
}

/* When the list is full, the last step grows to cover the rest. */
static void add_step(struct ctf_clock_steps *steps, struct ctf_clock_step step)
{
	if (steps->count == CTF_MOST_CLOCK_STEPS) {
		const struct ctf_clock_step *last = &steps->items[--steps->count];

		step.earliest = last->earliest;
		step.offset_before = last->offset_before;
		step.is_suspend &= last->is_suspend;
	}
	steps->items[steps->count++] = step;
}

/* Returns whether it has found a step. */
static bool compare_clocks(struct clock_watch *watch, const struct session_config *config)
{
	struct ctf_clock_steps *steps = &watch->steps;
	uint64_t known =
		steps->count ? steps->items[steps->count - 1].offset_after : config->clock_offset;
	struct reading wall = read_offset(CLOCK_REALTIME);
	uint64_t earliest = watch->checked_at;

	watch->checked_at = wall.start;
	if (distance(wall.offset, known) < SMALLEST_STEP + wall.length)
		return false;
	uint64_t slept = read_offset(CLOCK_BOOTTIME).offset - watch->boot_offset;

	watch->boot_offset += slept;
	add_step(steps, (struct ctf_clock_step){
				earliest, wall.start + wall.length, known, wall.offset,
				distance(slept, wall.offset - known) < SMALLEST_STEP / 2 });
	return true;
}

void clock_watch_check(struct clock_watch *watch, const struct session_config *config,
		       struct ctf_writer *const writers[2])
{
	bool is_watching = config->is_active || watch->was_active;

	watch->was_active = config->is_active;
	if (!config->was_started) {
		watch->checked_at = clock_now();
		watch->boot_offset = read_offset(CLOCK_BOOTTIME).offset;
	}
	bool has_found = is_watching && compare_clocks(watch, config);

	if (has_found)
		error_discard(rundir_save(watch->session, STEPS_FILE, &watch->steps,
					  sizeof(watch->steps)));
	for (size_t i = 0; i < 2; i++) {
		if (!writers[i])
			continue;
		writers[i]->identity.clock_steps = &watch->steps;
		/* The CTF writer rewrites the metadata file whenever this buffer has grown. */
		if (has_found)
			buffer_append_byte(&writers[i]->metadata, '\n');
	}
}

static uint64_t last_time_of(const struct ctf_writer *writer)
{
	uint64_t last = 0;

	vector_each(channel, &writer->channels) {
		vector_each(stream, &(*channel)->streams)
			last = MAX(last, (*stream)->packets.header.end);
	}
	return last;
}

void clock_watch_date_snapshot(const struct clock_watch *watch, struct ctf_writer *const writers[2])
{
	uint64_t last = 0;

	for (size_t i = 0; i < 2; i++)
		last = writers[i] ? MAX(last, last_time_of(writers[i])) : last;
	for (size_t i = 0; i < 2 && watch->steps.count; i++) {
		if (writers[i])
			ctf_clock_steps_offset_at(&watch->steps, last,
						  &writers[i]->identity.clock_offset);
	}
}
