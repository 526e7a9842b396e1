#include "watch/prometheus.h"

#include <dirent.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "model/not_sampled.h"

static void describe(struct buffer *out, const char *name, const char *help)
{
	buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		      text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void add(struct buffer *out, const char *name, const char *help, double value)
{
	describe(out, name, help);
	buffer_format(out, "%s %.15g\n", name, value);
}

static void add_count(struct buffer *out, const char *name, const char *help, uint64_t count)
{
	add(out, name, help, (double)count);
}

static void add_cost(struct buffer *out)
{
	DIR *descriptors = opendir("/proc/self/fd");
	uint64_t open_count = 0;
	LOCAL_BUFFER(pages);
	char *resident;

	for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));)
		open_count += *entry->d_name != '.';
	if (descriptors)
		closedir(descriptors);
	(void)file_read_trusted(AT_FDCWD, "/proc/self/statm", &pages);
	(void)!strtoull(buffer_text(&pages), &resident, 10);
	add(out, "process_cpu_seconds_total", "CPU time of Sonde's own threads.",
	    seconds_of(clock_read(CLOCK_PROCESS_CPUTIME_ID)));
	add_count(out, "process_resident_memory_bytes", "Sonde's resident memory.",
		  strtoull(resident, NULL, 10) * (uint64_t)getpagesize());
	add_count(out, "process_open_fds", "Sonde's open descriptors.",
		  open_count - MIN(open_count, 1));
}

static void add_pushes(struct buffer *out, struct push_counts counts)
{
	static const char *const reasons[DROP_REASON_COUNT] = { "spool_full", "too_old",
								"rejected" };
	const char *dropped = "sonde_push_dropped_samples_total";

	add_count(out, "sonde_push_profiles_total", "Profiles that the server took.", counts.sent);
	add_count(out, "sonde_push_samples_total", "Samples in those.", counts.sent_samples);
	add_count(out, "sonde_push_retries_total", "Attempts that failed and were put off.",
		  counts.retries);
	add_count(out, "sonde_push_spool_bytes", "Profiles that wait to be sent.",
		  counts.queued_bytes);
	add_count(out, "sonde_push_unconfirmed_samples_total",
		  "Dropped samples that the server may have, since its answer never came.",
		  counts.unconfirmed_samples);
	describe(out, dropped, "Samples that were given up.");
	for (size_t i = 0; i < DROP_REASON_COUNT; i++)
		buffer_format(out, "%s{reason=\"%s\"} %.15g\n", dropped, reasons[i],
			      (double)counts.dropped_samples[i]);
}

static uint64_t count_samples(const struct flight_recorder *recorder)
{
	uint64_t count = 0;

	vector_each(sample, &recorder->window.samples)
		count += sample_is_not_sampled(&recorder->profile, sample) ? 0 : sample->count;
	return count;
}

void prometheus_write_metrics(const struct flight_recorder *recorder,
			      struct incident_counts incidents, struct push_intervals *intervals,
			      struct buffer *out)
{
	const uint64_t *losses = recorder->profile.losses;

	add_count(out, "sonde_samples_total", "Samples taken, without those of idle CPUs.",
		  recorder->sample_count);
	add_count(out, "sonde_not_sampled_total", "CPU time that no sample covers, in samples.",
		  recorder->not_sampled_count);
	add_count(out, "sonde_cut_stacks_total", "Samples whose stack lacks its outer frames.",
		  recorder->cut_count);
	add_count(out, "sonde_lost_samples_total", "Samples lost to a full buffer.",
		  losses[LOSS_SAMPLES]);
	add_count(out, "sonde_lost_process_records_total",
		  "Lost records of mappings, forks and exits.", losses[LOSS_PROCESS_RECORDS]);
	add_count(out, "sonde_throttles_total", "Pauses in sampling that the kernel forced.",
		  losses[LOSS_THROTTLES]);
	add_count(out, "sonde_ring_samples", "Samples in the ring.", count_samples(recorder));
	add_count(out, "sonde_modules", "Binaries, scripts and JIT processes whose names are kept.",
		  recorder->profile.modules.count - 1);
	add_count(out, "sonde_names_bytes", "Stacks, threads and names that are kept.",
		  profile_size(&recorder->profile));
	add_count(out, "sonde_collections_total", "Times that unused ones were forgotten.",
		  recorder->collector.count);
	add_count(out, "sonde_spikes_saved_total", "Spikes that were saved.", incidents.saved);
	add_count(out, "sonde_spikes_failed_total", "Spikes that could not be saved.",
		  incidents.failed);
	add_count(out, "sonde_spikes_held_back_total", "Spikes that began in a cool-down.",
		  incidents.held_back);
	add_count(out, "sonde_spikes_deleted_total", "Spikes that were deleted for the quota.",
		  incidents.deleted);
	if (intervals)
		add_pushes(out, push_intervals_counts(intervals));
	add_cost(out);
}
