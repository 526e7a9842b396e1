/*
 * Parses --time. perf's FROM,TO are timestamps, as `script` prints them. Sonde's count from the
 * start. The two seldom meet, since a machine has been up for longer than most recordings last: so
 * a bound that falls within the recording in only one of the two ways is taken in that way. A unit,
 * which perf does not take, always counts from the start.
 */
#include "cli/perf_time.h"

#include <math.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/parse.h"
#include "cli/input_options.h"

/* Percentages that were computed and differ by less are the same. */
#define PERCENT_TOLERANCE 1e-9

static struct error *refuse_gaps(void)
{
	return option_refuse("--time with a gap between ranges",
			     "adds up several ranges; give one at a time");
}

static bool take_percent(char **text, double *value)
{
	char *number = strsep(text, "%");

	return *text && parse_decimal(number, value);
}

/* "10%-30%", "10%/2" for the second tenth, or "10%" for the first. */
static bool parse_percent_range(char *text, double *from, double *until)
{
	uint64_t slice = 1;

	if (!take_percent(&text, until))
		return false;
	if (*text == '-') {
		text++;
		*from = *until;
		if (!take_percent(&text, until) || *text)
			return false;
	} else {
		if (*text && (*text != '/' || !parse_unsigned(text + 1, &slice) || !slice))
			return false;
		*from = *until * (double)(slice - 1);
		*until *= (double)slice;
	}
	return *from < *until && *until < 100 + PERCENT_TOLERANCE;
}

static struct error *parse_percentages(struct perf_time *time, const char *value)
{
	AUTO_FREE char *copy = string_copy(value);

	for (char *rest = copy, *range; (range = strsep(&rest, ","));) {
		double from;
		double until;

		if (!parse_percent_range(range, &from, &until))
			return option_wrong(
				"--time", value,
				"percentages as 10%-30%, or as 10%/2 for the second tenth");
		if (time->is_percent && fabs(from - time->until_percent) > PERCENT_TOLERANCE)
			return refuse_gaps();
		time->from_percent = time->is_percent ? time->from_percent : from;
		time->until_percent = until;
		time->is_percent = true;
	}
	return NULL;
}

struct error *perf_time_parse(struct perf_time *time, struct filter *filter, const char *value)
{
	*time = (struct perf_time){ .may_be_absolute = !value[strspn(value, "0123456789.,")] };
	filter->from = 0;
	filter->until = 0;
	if (strchr(value, '%'))
		return parse_percentages(time, value);
	if (strchr(value, ' ') && strchr(value, ',') != strrchr(value, ','))
		return refuse_gaps();
	return filter_option_time(filter, value);
}

char *perf_time_spell(const struct filter *filter)
{
	return filter->until ? string_format("%.9fs,%.9fs", seconds_of(filter->from),
					     seconds_of(filter->until))
			     : string_format("%.9fs,", seconds_of(filter->from));
}

static bool has_bound_within(const struct filter *filter, uint64_t first, uint64_t last)
{
	return (filter->from && filter->from >= first && filter->from <= last) ||
	       (filter->until && filter->until >= first && filter->until <= last);
}

/* perf's range includes its end. */
static void count_from_start(struct filter *filter, uint64_t start)
{
	filter->from -= MIN(filter->from, start);
	filter->until = filter->until ? filter->until - start + 1 : 0;
}

/* Only perf.data is a file that perf could have been given. */
static struct error *explain_ambiguity(const struct filter *filter, uint64_t start,
				       enum format format)
{
	struct filter absolute = { .from = filter->from, .until = filter->until };

	count_from_start(&absolute, start);
	AUTO_FREE char *own = perf_time_spell(filter);
	AUTO_FREE char *perfs = perf_time_spell(&absolute);

	if (format == FORMAT_PERF_DATA)
		return error_usage(
			"--time fits this input both as seconds from its start and as "
			"timestamps, as in perf; give --time %s for the first, or --time "
			"%s for the second",
			own, perfs);
	message("--time is taken as seconds from the start; for timestamps, as in perf, give "
		"--time %s",
		perfs);
	return NULL;
}

/* For a range with no bound within the recording. As seconds it begins too late, and as timestamps
 * it may hold all. Its beginning is meant in the way that misses the recording by less. */
static bool surrounds_as_timestamps(const struct filter *filter, uint64_t start, uint64_t duration)
{
	return filter->from > duration && filter->from < start &&
	       start - filter->from < filter->from - duration &&
	       (!filter->until || filter->until > start);
}

static struct error *settle_bare(struct filter *filter, const struct profile *profile,
				 enum format format, bool *has_changed)
{
	uint64_t start = profile->start_time;
	uint64_t duration = profile->end_time - start;
	bool fits_as_timestamps = has_bound_within(filter, start, profile->end_time);

	if (has_bound_within(filter, 0, duration))
		return fits_as_timestamps ? explain_ambiguity(filter, start, format) : NULL;
	*has_changed = fits_as_timestamps || surrounds_as_timestamps(filter, start, duration);
	if (*has_changed)
		count_from_start(filter, start);
	return NULL;
}

struct error *perf_time_settle(struct perf_time *time, struct filter *filter,
			       const struct profile *profile, enum format format, bool *has_changed)
{
	struct perf_time given = *time;
	double duration = (double)(profile->end_time - profile->start_time);

	*time = (struct perf_time){ 0 };
	*has_changed = given.is_percent;
	if (given.may_be_absolute && profile->start_time)
		return settle_bare(filter, profile, format, has_changed);
	if (!given.is_percent)
		return NULL;
	if (profile->end_time <= profile->start_time)
		return error_create(
			"the input covers no span of time to take a percentage of; leave "
			"out --time");
	filter->from = (uint64_t)round(duration * given.from_percent / 100);
	if (given.until_percent < 100 - PERCENT_TOLERANCE)
		filter->until = MAX((uint64_t)round(duration * given.until_percent / 100), 1);
	return NULL;
}
