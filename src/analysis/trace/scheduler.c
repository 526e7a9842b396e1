/* What the scheduler's events tell: who used the CPUs, and how long threads waited for one. */
#include "analysis/schedule.h"
#include "analysis/trace/analysis.h"
#include "base/parse.h"

#define ADVICE "trace the whole machine, as with `sonde trace enable-event -k 'sched_*'`"

enum {
	BUSY,
	SEEN,
	RUNS
};

struct scheduler {
	struct study *study;
	struct schedule schedule;
	totals_table cpus;
	totals_table threads;
};

static struct entry *entry_of_thread(struct scheduler *scheduler, thread_id thread)
{
	struct entry *entry =
		totals_entry(&scheduler->threads, thread_key(scheduler->study->profile, thread), 0);

	entry->label = thread;
	return entry;
}

static void add_run(void *context, const struct cpu_run *run)
{
	struct scheduler *scheduler = context;
	const struct study *study = scheduler->study;
	uint64_t start = MAX(run->start, study_start(study));
	const id_vector *cpus = &study->choices->filter->cpus;

	if (run->start + run->length < start || (cpus->count && !id_list_contains(cpus, run->cpu)))
		return;
	uint64_t length = run->start + run->length - start;
	uint64_t *of_cpu =
		totals_entry(&scheduler->cpus, run->cpu, thread_host(study->profile, run->thread))
			->sums;

	of_cpu[SEEN] += length;
	if (!study->profile->threads.items[run->thread].tid ||
	    !study_wants(study, run->thread, run->cpu, start))
		return;
	uint64_t *of_thread = entry_of_thread(scheduler, run->thread)->sums;

	of_cpu[BUSY] += length;
	of_thread[BUSY] += length;
	of_thread[RUNS]++;
}

static void add_wait(void *context, const struct wait *wait)
{
	struct scheduler *scheduler = context;

	if (wait->length.runnable && !wait->is_open &&
	    study_wants(scheduler->study, wait->thread, wait->cpu,
			wait->start + wait->length.blocked))
		entry_add_length(entry_of_thread(scheduler, wait->thread), wait->length.runnable);
}

static void add_for_cpus(void *state, struct study *study, const struct trace_event *event)
{
	struct scheduler *scheduler = state;

	if (!scheduler->study)
		*scheduler = (struct scheduler){ study, .schedule = { study->profile, add_run,
								      .context = state } };
	schedule_add(&scheduler->schedule, event);
}

static void add_for_latency(void *state, struct study *study, const struct trace_event *event)
{
	struct scheduler *scheduler = state;

	if (!scheduler->study)
		*scheduler =
			(struct scheduler){ study, .schedule = { study->profile, NULL, add_wait,
								 .context = state } };
	schedule_add(&scheduler->schedule, event);
}

static void close_down(struct scheduler *scheduler, const struct study *study)
{
	AUTO_FREE char *gaps = schedule_explain_gaps(&scheduler->schedule);

	if (gaps)
		findings_add_note(study->findings, "%s", gaps);
	schedule_deinit(&scheduler->schedule);
	totals_table_deinit(&scheduler->cpus);
	totals_table_deinit(&scheduler->threads);
}

static void report_cpus(void *state, struct study *study)
{
	struct scheduler *scheduler = state;
	struct findings *findings = study->findings;
	/* By host, the longest time for which one of its CPUs was seen. */
	AUTO_FREE uint64_t *seen = NEW_ARRAY(uint64_t, study->profile->hosts.count + 1);

	if (scheduler->study)
		schedule_finish(&scheduler->schedule);
	findings_add_table(findings, "cpus", "CPUs", 0);
	vector_each(entry, &scheduler->cpus) {
		findings_add_row(findings, entry->sums[BUSY]);
		seen[entry->second_key] = MAX(seen[entry->second_key], entry->sums[SEEN]);
		study_add_host(study, (host_id)entry->second_key);
		findings_add_number(findings, "cpu", CELL_COUNT, entry->key);
		findings_add_real(findings, "busy_percent",
				  percent(entry->sums[BUSY], entry->sums[SEEN]));
		findings_add_number(findings, "busy", CELL_TIME, entry->sums[BUSY]);
		findings_add_number(findings, "seen", CELL_TIME, entry->sums[SEEN]);
	}
	findings_add_table(findings, "threads", "CPU use by thread", 0);
	vector_each(entry, &scheduler->threads) {
		findings_add_row(findings, entry->sums[BUSY]);
		study_add_thread(study, entry->label);
		findings_add_real(findings, "cpu_percent",
				  percent(entry->sums[BUSY],
					  seen[thread_host(study->profile, entry->label)]));
		findings_add_number(findings, "running", CELL_TIME, entry->sums[BUSY]);
		findings_add_number(findings, "runs", CELL_COUNT, entry->sums[RUNS]);
	}
	close_down(scheduler, study);
}

static void report_latency(void *state, struct study *study)
{
	struct scheduler *scheduler = state;
	struct findings *findings = study->findings;
	CLEANUP(free_pointer_at) length_vector all = { 0 };

	findings_add_table(findings, "sched", "Waits for a CPU, after a wake-up or a preemption",
			   1);
	vector_each(entry, &scheduler->threads) {
		vector_each(length, &entry->lengths)
			vector_push(&all, *length);
		findings_add_row(findings, entry_total(entry));
		study_add_thread(study, entry->label);
		findings_add_lengths(findings, &entry->lengths);
	}
	if (all.count) {
		findings_add_row(findings, UINT64_MAX);
		findings_add_text(findings, "thread", "[all]");
		study_add_host(study, 0);
		findings_add_number(findings, "pid", CELL_COUNT, 0);
		findings_add_number(findings, "tid", CELL_COUNT, 0);
		findings_add_lengths(findings, &all);
	}
	close_down(scheduler, study);
}

const struct analysis cpu_analysis = { "cpu", ADVICE, sizeof(struct scheduler), add_for_cpus,
				       report_cpus };
const struct analysis scheduling_analysis = { "sched", ADVICE, sizeof(struct scheduler),
					      add_for_latency, report_latency };
