/*
 * The `cpu` and `sched` analyses: which threads used the CPUs, and how long they waited on a run
 * queue.
 */
#include "analysis/trace/analysis.h"
#include "analysis/trace/schedule.h"
#include "base/parse.h"

#define ADVICE "trace the whole machine, as with `sonde trace enable-event -k 'sched_*'`"

enum {
	BUSY,
	SEEN,
	RUNS
};

struct scheduler {
	struct analysis_input *input;
	struct schedule schedule;
	totals_table cpus;
	totals_table threads;
};

static struct totals_row *entry_of_thread(struct scheduler *scheduler, thread_id thread)
{
	struct totals_row *entry = totals_row_for(&scheduler->threads,
						  thread_key(scheduler->input->profile, thread), 0);

	entry->detail = thread;
	return entry;
}

static void add_run(void *context, const struct cpu_run *run)
{
	struct scheduler *scheduler = context;
	const struct analysis_input *input = scheduler->input;
	uint64_t start = MAX(run->start, analysis_start(input));
	const id_vector *cpus = &input->options->filter->cpus;

	if (run->start + run->length < start || (cpus->count && !id_list_contains(cpus, run->cpu)))
		return;
	uint64_t length = run->start + run->length - start;
	uint64_t *of_cpu =
		totals_row_for(&scheduler->cpus, run->cpu, thread_host(input->profile, run->thread))
			->sums;

	of_cpu[SEEN] += length;
	if (!input->profile->threads.items[run->thread].tid ||
	    !analysis_wants(input, run->thread, run->cpu, start))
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
	    analysis_wants(scheduler->input, wait->thread, wait->cpu,
			   wait->start + wait->length.blocked))
		totals_row_add_length(entry_of_thread(scheduler, wait->thread),
				      wait->length.runnable);
}

static void add_for_cpus(void *state, struct analysis_input *input, const struct trace_event *event)
{
	struct scheduler *scheduler = state;

	if (!scheduler->input)
		*scheduler = (struct scheduler){ input, .schedule = { input->profile, add_run,
								      .context = state } };
	schedule_add(&scheduler->schedule, event);
}

static void add_for_latency(void *state, struct analysis_input *input,
			    const struct trace_event *event)
{
	struct scheduler *scheduler = state;

	if (!scheduler->input)
		*scheduler =
			(struct scheduler){ input, .schedule = { input->profile, NULL, add_wait,
								 .context = state } };
	schedule_add(&scheduler->schedule, event);
}

static void close_down(struct scheduler *scheduler, const struct analysis_input *input)
{
	AUTO_FREE char *gaps = schedule_explain_gaps(&scheduler->schedule);

	if (gaps)
		findings_add_note(input->findings, "%s", gaps);
	schedule_deinit(&scheduler->schedule);
	totals_table_deinit(&scheduler->cpus);
	totals_table_deinit(&scheduler->threads);
}

static void report_cpus(void *state, struct analysis_input *input)
{
	struct scheduler *scheduler = state;
	struct findings *findings = input->findings;
	/* By host, the longest time for which one of its CPUs was seen. */
	AUTO_FREE uint64_t *seen = NEW_ARRAY(uint64_t, input->profile->hosts.count + 1);

	if (scheduler->input)
		schedule_finish(&scheduler->schedule);
	findings_add_table(findings, "cpus", "CPUs", 0);
	vector_each(entry, &scheduler->cpus) {
		findings_add_row(findings, entry->sums[BUSY]);
		seen[entry->second_key] = MAX(seen[entry->second_key], entry->sums[SEEN]);
		analysis_add_host(input, (host_id)entry->second_key);
		findings_add_number(findings, "cpu", CELL_COUNT, entry->key);
		findings_add_real(findings, "busy_percent",
				  percent(entry->sums[BUSY], entry->sums[SEEN]));
		findings_add_number(findings, "busy", CELL_TIME, entry->sums[BUSY]);
		findings_add_number(findings, "seen", CELL_TIME, entry->sums[SEEN]);
	}
	findings_add_table(findings, "threads", "CPU use by thread", 0);
	vector_each(entry, &scheduler->threads) {
		findings_add_row(findings, entry->sums[BUSY]);
		analysis_add_thread(input, entry->detail);
		findings_add_real(findings, "cpu_percent",
				  percent(entry->sums[BUSY],
					  seen[thread_host(input->profile, entry->detail)]));
		findings_add_number(findings, "running", CELL_TIME, entry->sums[BUSY]);
		findings_add_number(findings, "runs", CELL_COUNT, entry->sums[RUNS]);
	}
	close_down(scheduler, input);
}

static void report_latency(void *state, struct analysis_input *input)
{
	struct scheduler *scheduler = state;
	struct findings *findings = input->findings;
	CLEANUP(free_pointer_at) length_vector all = { 0 };

	findings_add_table(findings, "sched", "Waits for a CPU, after a wake-up or a preemption",
			   1);
	vector_each(entry, &scheduler->threads) {
		vector_each(length, &entry->lengths)
			vector_push(&all, *length);
		findings_add_row(findings, totals_row_length(entry));
		analysis_add_thread(input, entry->detail);
		findings_add_lengths(findings, &entry->lengths);
	}
	if (all.count) {
		findings_add_row(findings, UINT64_MAX);
		findings_add_text(findings, "thread", "[all]");
		analysis_add_host(input, 0);
		findings_add_number(findings, "pid", CELL_COUNT, 0);
		findings_add_number(findings, "tid", CELL_COUNT, 0);
		findings_add_lengths(findings, &all);
	}
	close_down(scheduler, input);
}

const struct analysis cpu_analysis = { "cpu", ADVICE, sizeof(struct scheduler), add_for_cpus,
				       report_cpus };
const struct analysis scheduling_analysis = { "sched", ADVICE, sizeof(struct scheduler),
					      add_for_latency, report_latency };
