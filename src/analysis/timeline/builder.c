#include <time.h>

#include "analysis/target_name.h"
#include "analysis/timeline/copying.h"
#include "base/clock.h"
#include "base/text.h"

static string_id name_thread(struct copying *copying, thread_id id)
{
	struct frame_cache *cache = &copying->stacks.cache;

	return strings_intern(&copying->timeline->strings,
			      frame_text(cache, frame_cache_thread_name(cache, id)));
}

static uint32_t root_for(struct copying *copying, thread_id id, string_id name)
{
	struct timeline *timeline = copying->timeline;

	if (!copying->choices.roots_stacks_at_threads || !id)
		return 0;
	return timeline_intern_stack(
		timeline, 0,
		timeline_intern_frame(timeline,
				      (struct timeline_function){ name, .kind = THREAD_ROOT },
				      (struct timeline_frame){ 0 }));
}

const struct copied_thread *copying_thread(struct copying *copying, thread_id id)
{
	struct timeline *timeline = copying->timeline;
	struct copied_thread *copied = &copying->threads[id];

	if (copied->id_plus_one)
		return copied;
	const struct thread *thread = &copying->profile->threads.items[id];
	thread_id last = (thread_id)(uintptr_t)map_get(&copying->last_threads,
						       thread_key(copying->profile, id));
	string_id name = name_thread(copying, id);
	string_id last_name = last ? name_thread(copying, last) : name;

	vector_push(&timeline->threads,
		    {
			    (uint32_t)timeline->inputs.count - 1,
			    thread->pid,
			    thread->tid,
			    name,
			    last_name,
			    .host = thread->host
					    ? timeline_intern(timeline, host_name(copying->profile,
										  thread->host))
					    : copying->input->host,
			    .ordinal = thread->ordinal,
			    .process_ordinal = thread->process_ordinal,
			    .is_foreign = thread->is_foreign,
		    });
	*copied = (struct copied_thread){ (uint32_t)timeline->threads.count,
					  root_for(copying, id, name),
					  root_for(copying, id, last_name) };
	return copied;
}

struct moment copying_moment(struct copying *copying, uint64_t time, thread_id id, uint32_t cpu)
{
	return (struct moment){ time, copying_thread(copying, id)->id_plus_one - 1,
				copying->profile->lacks_cpus ? CPU_UNKNOWN : cpu };
}

bool copying_wants_task(const struct copying *copying, thread_id id, uint32_t cpu)
{
	return filter_accepts_task(copying->choices.filter, copying->profile, id, cpu) &&
	       !map_get(&copying->idle_threads, thread_key(copying->profile, id));
}

bool copying_clip(const struct copying *copying, uint64_t *start, uint64_t *length)
{
	uint64_t end = MIN(*start + *length, copying->until);
	bool is_instant = !*length;

	*start = MAX(*start, copying->from);
	*length = end - MIN(end, *start);
	return *length || (is_instant && *start == end);
}

struct copied_stack copying_stack(struct copying *copying, thread_id thread, stack_id stack,
				  bool is_cut)
{
	uint32_t root = copying_thread(copying, thread)->root;

	if (is_cut)
		root = timeline_add_label(copying->timeline, root, CUT_FRAME_NAME);
	return stack_copier_copy(&copying->stacks, root, stack);
}

uint32_t copying_measure(struct copying *copying, enum measure_kind kind)
{
	static const char *const names[] = { [MEASURE_WALL] = "wall",
					     [MEASURE_OFF_CPU] = "off-cpu",
					     [MEASURE_SPANS] = SPANS_EVENT,
					     [MEASURE_CALLS] = CALLS_EVENT };
	struct strings *strings = &copying->timeline->strings;

	return timeline_intern_measure(copying->timeline,
				       (struct measure){ strings_intern(strings, names[kind]), kind,
							 strings_intern(strings, "ns"), false });
}

/* A recording knows its date to the second. */
static int64_t find_clock_offset(const struct profile *profile)
{
	const char *date = profile_metadata(profile, METADATA_DATE);
	struct tm parts = { 0 };

	if (profile->clock_offset || !date || !strptime(date, "%F %T %z", &parts))
		return profile->clock_offset;
	long zone = parts.tm_gmtoff;

	return (int64_t)((uint64_t)(timegm(&parts) - zone) * SECOND - profile->start_time);
}

static void describe_input(struct copying *copying, const char *name)
{
	const struct profile *profile = copying->profile;
	struct timeline *timeline = copying->timeline;
	uint64_t start = MIN(MAX(profile->start_time, copying->from), profile->end_time);
	AUTO_FREE char *target = target_name(profile_metadata(profile, METADATA_TARGET));

	*copying->input = (struct timeline_input){
		.name = timeline_intern(timeline,
					text_base_name(name)[0] ? text_base_name(name) : name),
		.host = timeline_intern(timeline, profile_metadata(profile, METADATA_HOSTNAME)),
		.target = timeline_intern(timeline, target),
		.start = start,
		.end = MAX(MIN(profile->end_time, copying->until), start),
		.uncut_end = profile->end_time,
		.has_times = profile->end_time != 0,
		.origin = MIN(profile->start_time, start),
		.clock_offset = find_clock_offset(profile),
		.decimals = profile->count_decimals,
		.lost = profile->losses[LOSS_SAMPLES] + profile->losses[LOSS_WAITS] +
			profile->losses[LOSS_EVENTS],
	};
	vector_each(entry, &profile->metadata) {
		const char *key = profile_text(profile, entry->key);
		string_id value =
			strcmp(key, METADATA_TARGET)
				? timeline_intern(timeline, profile_text(profile, entry->value))
				: copying->input->target;

		if (!strcmp(key, METADATA_WARNING))
			vector_push(&copying->input->notes, { value, true, true });
		else if (!coverage_is_note(key))
			vector_push(&copying->input->metadata,
				    { timeline_intern(timeline, key), value });
	}
}

static void add_note(void *context, const char *sentence)
{
	struct copying *copying = context;

	vector_push(&copying->input->notes,
		    { timeline_intern(copying->timeline, sentence), false, false });
}

static void add_loss(void *context, const char *sentence)
{
	add_note(context, sentence);
	vector_last(&((struct copying *)context)->input->notes).is_loss = true;
}

static void describe_coverage(struct copying *copying)
{
	const struct coverage *coverage = &copying->coverage;
	struct timeline_input *input = copying->input;

	input->samples = coverage->samples;
	input->clock_samples = coverage->of_first_event;
	input->not_sampled = coverage->not_sampled;
	input->waits = coverage->waits;
	input->judged_stacks =
		copying->profile->has_unjudged_stacks ? 0 : coverage_stacks(coverage);
	for (int cut = CUT_NONE + 1; cut < CUT_COUNT; cut++)
		input->cut_stacks += coverage->cuts[cut];
	if (copying->loaded_input->schedule.switches) {
		copying->coverage.stackless_waits = 0;
		add_note(copying, "the scheduler's events give waits no stacks; `sonde record "
				  "--off-cpu` takes them");
	}
	coverage_explain_gaps(coverage, copying->profile, add_loss, copying);
	coverage_explain_notes(copying->profile, &(size_t){ 0 }, add_loss, copying);
	coverage_explain_names(coverage, copying->profile, add_note, copying);
}

void timeline_add(struct timeline *timeline, const char *name,
		  const struct loaded_input *loaded_input, struct timeline_choices choices)
{
	const struct profile *profile = loaded_input->profile;
	const struct filter *filter = choices.filter;

	vector_push(&timeline->inputs, { 0 });
	struct copying copying = {
		timeline,
		&vector_last(&timeline->inputs),
		loaded_input,
		profile,
		choices,
		.labels = { &profile->label_sets,
			    &profile->strings,
			    { &timeline->label_sets, &timeline->strings },
			    .intern = strings_intern_printable },
		.threads = NEW_ARRAY(struct copied_thread, profile->threads.count),
		.from = filter->from ? profile->start_time + filter->from : 0,
		.until = filter->until ? profile->start_time + filter->until : UINT64_MAX,
	};

	for (thread_id id = 1; id < profile->threads.count; id++) {
		if (profile->threads.items[id].name && profile->threads.items[id].tid >= 0)
			map_put(&copying.last_threads, thread_key(profile, id),
				(void *)(uintptr_t)id);
	}
	stack_copier_init(&copying.stacks, timeline, profile, filter, choices.shows_inlined);
	describe_input(&copying, name);
	copy_activity(&copying);
	copy_trace(&copying);
	describe_coverage(&copying);
	stack_copier_deinit(&copying.stacks);
	label_copier_deinit(&copying.labels);
	coverage_deinit(&copying.coverage);
	map_deinit(&copying.last_threads);
	map_deinit(&copying.idle_threads);
	free(copying.threads);
}
