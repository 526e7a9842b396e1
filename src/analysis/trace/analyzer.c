#include "analysis/coverage.h"
#include "analysis/trace/analysis.h"

/* In the order of ANALYSIS_NAMES. */
static const struct analysis *const analyses[] = {
	&event_analysis,      &latency_analysis,     &function_analysis,
	&memory_analysis,     &lock_analysis,	     &cpu_analysis,
	&scheduling_analysis, &system_call_analysis, &io_analysis,
};

struct analyzer {
	struct analysis_input input;
	void *states[COUNT_OF(analyses)]; /* NULL for those that do not run */
};

int analysis_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(analyses); i++) {
		if (!strcmp(name, analyses[i]->name))
			return (int)i;
	}
	return -1;
}

struct analyzer *analyzer_create(struct profile *profile, const struct analysis_options *options)
{
	struct analyzer *analyzer = NEW(struct analyzer);

	analyzer->input = (struct analysis_input){ profile, .options = options };
	for (size_t i = 0; i < COUNT_OF(analyses); i++) {
		if (!options->wanted || options->wanted >> i & 1)
			analyzer->states[i] = allocate_zeroed(1, analyses[i]->size);
	}
	return analyzer;
}

void analyzer_destroy(struct analyzer *analyzer)
{
	for (size_t i = 0; analyzer && i < COUNT_OF(analyses); i++)
		free(analyzer->states[i]);
	free(analyzer);
}

static uint64_t end_of_study(const struct analysis_input *input)
{
	uint64_t until = input->options->filter->until;

	return until ? input->profile->start_time + until : UINT64_MAX;
}

static void add_event(void *context, const struct trace_event *event)
{
	struct analyzer *analyzer = context;
	bool is_late = event->time >= end_of_study(&analyzer->input);

	/* Only later events tell that a call was still open. */
	for (size_t i = 0; i < COUNT_OF(analyses); i++) {
		if (analyzer->states[i] && (!is_late || analyses[i] == &function_analysis))
			analyses[i]->add(analyzer->states[i], &analyzer->input, event);
	}
}

struct sample_sink analyzer_sink(struct analyzer *analyzer)
{
	return (struct sample_sink){ ignore_sample, analyzer, .accept_event = add_event };
}

static void add_note(void *context, const char *sentence)
{
	findings_add_note(context, "%s", sentence);
}

/* Why the filters may have let less through than was meant; or NULL. */
static const char *explain_filters(const struct analysis_input *input,
				   const struct findings *findings)
{
	const struct filter *filter = input->options->filter;

	vector_each(thread, &input->profile->threads) {
		if (thread->tid > 0 && thread->pid <= 0 && filter->pids.count)
			return "the trace does not give every thread's process; choose with --tid, "
			       "or record with the context vpid";
		if (thread->tid > 0 && !thread->name && filter->thread_names.count)
			return "the trace does not name every thread; choose with --tid, or record "
			       "with the context procname";
	}
	bool is_narrowed = filter->pids.count || filter->tids.count || filter->cpus.count ||
			   filter->thread_names.count || filter->from || filter->until;

	return is_narrowed && !findings_row_count(findings)
		       ? "nothing of that kind passes the filters; widen them, or leave them out"
		       : NULL;
}

struct error *analyzer_report(struct analyzer *analyzer, struct findings *findings)
{
	struct analysis_input *input = &analyzer->input;
	struct profile *profile = input->profile;
	CLEANUP(frame_cache_deinit) struct frame_cache names;
	const struct analysis *lacking = NULL;

	profile->end_time = MIN(profile->end_time, end_of_study(input));
	frame_cache_init(&names, profile, true);
	input->names = &names;
	input->findings = findings;
	findings->duration = analysis_duration(input);
	findings->lost = profile->losses[LOSS_EVENTS];
	coverage_explain_notes(profile, &(size_t){ 0 }, add_note, findings);
	if (findings->lost)
		add_note(findings,
			 "events were lost, so counts are too low and some pairs may be "
			 "wrong; trace fewer, or raise --num-subbuf if `sonde trace view` "
			 "names no other limit");
	for (size_t i = 0; i < COUNT_OF(analyses); i++) {
		size_t rows = findings_row_count(findings);

		if (!analyzer->states[i])
			continue;
		analyses[i]->report(analyzer->states[i], input);
		if (input->options->wanted && findings_row_count(findings) == rows)
			lacking = lacking ? lacking : analyses[i];
	}
	input->names = NULL;
	name_ordinals_deinit(&input->ordinals);
	findings_sort(findings);
	const char *filtering = explain_filters(input, findings);

	if (lacking && !findings_row_count(findings))
		return error_create("nothing is there for '%s'; %s", lacking->name,
				    filtering	   ? filtering
				    : input->cause ? input->cause
						   : lacking->advice);
	if (lacking)
		findings_add_note(findings, "nothing is there for '%s'; %s", lacking->name,
				  lacking->advice);
	if (filtering)
		add_note(findings, filtering);
	return NULL;
}
