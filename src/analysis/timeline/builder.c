#include <time.h>

#include "analysis/target_name.h"
#include "analysis/timeline/builder_state.h"
#include "base/clock.h"
#include "base/text.h"

static string_id name_thread(struct timeline_builder *builder, thread_id id)
{
	struct frame_cache *cache = &builder->stacks.cache;

	return strings_intern(&builder->timeline->strings,
			      frame_text(cache, frame_cache_thread_name(cache, id)));
}

static uint32_t root_for(struct timeline_builder *builder, thread_id id, string_id name)
{
	struct timeline *timeline = builder->timeline;

	if (!builder->options.roots_stacks_at_threads || !id)
		return 0;
	return timeline_intern_stack(
		timeline, 0,
		timeline_intern_frame(timeline,
				      (struct timeline_function){ name, .kind = THREAD_ROOT },
				      (struct timeline_frame){ 0 }));
}

const struct copied_thread *builder_thread(struct timeline_builder *builder, thread_id id)
{
	struct timeline *timeline = builder->timeline;
	struct copied_thread *copied = &builder->threads[id];

	if (copied->id_plus_one)
		return copied;
	const struct thread *thread = &builder->profile->threads.items[id];
	thread_id last = (thread_id)(uintptr_t)map_get(&builder->last_threads,
						       thread_key(builder->profile, id));
	string_id name = name_thread(builder, id);
	string_id last_name = last ? name_thread(builder, last) : name;

	vector_push(&timeline->threads,
		    {
			    (uint32_t)timeline->inputs.count - 1,
			    thread->pid,
			    thread->tid,
			    name,
			    last_name,
			    .host = thread->host
					    ? timeline_intern(timeline, host_name(builder->profile,
										  thread->host))
					    : builder->input->host,
			    .ordinal = thread->ordinal,
			    .process_ordinal = thread->process_ordinal,
			    .is_foreign = thread->is_foreign,
		    });
	*copied = (struct copied_thread){ (uint32_t)timeline->threads.count,
					  root_for(builder, id, name),
					  root_for(builder, id, last_name) };
	return copied;
}

struct row_header builder_row_header(struct timeline_builder *builder, uint64_t time, thread_id id,
				     uint32_t cpu)
{
	return (struct row_header){ time, builder_thread(builder, id)->id_plus_one - 1,
				    builder->profile->lacks_cpus ? CPU_UNKNOWN : cpu };
}

bool builder_wants_task(const struct timeline_builder *builder, thread_id id, uint32_t cpu)
{
	return filter_accepts_task(builder->options.filter, builder->profile, id, cpu) &&
	       !map_get(&builder->idle_threads, thread_key(builder->profile, id));
}

bool builder_clip(const struct timeline_builder *builder, uint64_t *start, uint64_t *length)
{
	uint64_t end = MIN(*start + *length, builder->until);
	bool is_instant = !*length;

	*start = MAX(*start, builder->from);
	*length = end - MIN(end, *start);
	return *length || (is_instant && *start == end);
}

struct copied_stack builder_stack(struct timeline_builder *builder, thread_id thread,
				  stack_id stack, bool is_cut)
{
	uint32_t root = builder_thread(builder, thread)->root;

	if (is_cut)
		root = timeline_add_pseudo_frame(builder->timeline, root, CUT_FRAME_NAME);
	return stack_copier_copy(&builder->stacks, root, stack);
}

uint32_t builder_measure(struct timeline_builder *builder, enum measure_kind kind)
{
	static const char *const names[] = { [MEASURE_WALL] = "wall",
					     [MEASURE_OFF_CPU] = "off-cpu",
					     [MEASURE_SPANS] = SPANS_EVENT,
					     [MEASURE_CALLS] = CALLS_EVENT };
	struct strings *strings = &builder->timeline->strings;

	return timeline_intern_measure(builder->timeline,
				       (struct measure){ strings_intern(strings, names[kind]), kind,
							 strings_intern(strings, "ns"),
							 .is_counted = false });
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

static void describe_input(struct timeline_builder *builder, const char *name)
{
	const struct profile *profile = builder->profile;
	struct timeline *timeline = builder->timeline;
	uint64_t start = MIN(MAX(profile->start_time, builder->from), profile->end_time);
	AUTO_FREE char *target = target_name(profile_metadata(profile, METADATA_TARGET));

	*builder->input = (struct timeline_input){
		.name = timeline_intern(timeline,
					text_base_name(name)[0] ? text_base_name(name) : name),
		.host = timeline_intern(timeline, profile_metadata(profile, METADATA_HOSTNAME)),
		.target = timeline_intern(timeline, target),
		.start = start,
		.end = MAX(MIN(profile->end_time, builder->until), start),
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
				: builder->input->target;

		if (!strcmp(key, METADATA_WARNING))
			vector_push(&builder->input->notes, { value, true, true });
		else if (!coverage_is_note(key))
			vector_push(&builder->input->metadata,
				    { timeline_intern(timeline, key), value });
	}
}

static void add_note(void *context, const char *sentence)
{
	struct timeline_builder *builder = context;

	vector_push(&builder->input->notes,
		    { timeline_intern(builder->timeline, sentence), false, false });
}

static void add_loss(void *context, const char *sentence)
{
	add_note(context, sentence);
	vector_last(&((struct timeline_builder *)context)->input->notes).is_loss = true;
}

static void describe_coverage(struct timeline_builder *builder)
{
	const struct coverage *coverage = &builder->coverage;
	struct timeline_input *input = builder->input;

	input->samples = coverage->samples;
	input->clock_samples = coverage->of_first_event;
	input->not_sampled = coverage->not_sampled;
	input->waits = coverage->waits;
	input->judged_stacks =
		builder->profile->has_unjudged_stacks ? 0 : coverage_stacks(coverage);
	for (int cut = CUT_NONE + 1; cut < CUT_COUNT; cut++)
		input->cut_stacks += coverage->cuts[cut];
	if (builder->loaded_input->schedule.switches) {
		builder->coverage.stackless_waits = 0;
		add_note(builder, "the scheduler's events give waits no stacks; `sonde record "
				  "--off-cpu` takes them");
	}
	coverage_explain_gaps(coverage, builder->profile, add_loss, builder);
	coverage_explain_notes(builder->profile, &(size_t){ 0 }, add_loss, builder);
	coverage_explain_names(coverage, builder->profile, add_note, builder);
}

void timeline_add(struct timeline *timeline, const char *name,
		  const struct loaded_input *loaded_input, struct timeline_options options)
{
	const struct profile *profile = loaded_input->profile;
	const struct filter *filter = options.filter;

	vector_push(&timeline->inputs, { 0 });
	struct timeline_builder builder = {
		timeline,
		&vector_last(&timeline->inputs),
		loaded_input,
		profile,
		options,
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
			map_put(&builder.last_threads, thread_key(profile, id),
				(void *)(uintptr_t)id);
	}
	stack_copier_init(&builder.stacks, timeline, profile, filter, options.shows_inlined);
	describe_input(&builder, name);
	copy_activity(&builder);
	copy_trace(&builder);
	describe_coverage(&builder);
	stack_copier_deinit(&builder.stacks);
	label_copier_deinit(&builder.labels);
	coverage_deinit(&builder.coverage);
	map_deinit(&builder.last_threads);
	map_deinit(&builder.idle_threads);
	free(builder.threads);
}
