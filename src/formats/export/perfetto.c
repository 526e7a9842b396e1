/*
 * Chrome's Trace Event Format, in its object form, which Perfetto reads.
 *
 * The slices of a track must nest. A span may begin in one call and end in another, so where a
 * thread has both, its calls go to a track of their own. So do its running and waiting. Perfetto
 * shows no samples from this format, so each is an instant with its stack.
 *
 * Times are microseconds, which the importer reads as a double and multiplies by 1000. That gives
 * back the nanosecond only below 2^42 microseconds, just over 50 days. An error of one nanosecond
 * makes neighbouring slices overlap, and binds an arrow to the wrong one. So a clock that is past
 * that is set back by whole seconds. Whole microseconds are read exactly, so a timeline that is
 * itself that long is cut to those, which keeps the order of all edges.
 */
#include "base/clock.h"
#include "base/map.h"
#include "formats/export/export.h"
#include "model/timeline/weights.h"

#define MICROSECOND_DIGITS 3
#define EXACT_TIMES (SECOND * 50 * 24 * 3600)
/* Ids that no real process or thread has. */
#define CPU_PROCESS (INT32_MAX - 1)
#define OTHER_TRACK_STEP ((int64_t)1 << 28)

enum track {
	TRACK_THREAD,
	TRACK_CALLS,
	TRACK_STATES,
};

struct writer {
	const struct timeline *timeline;
	struct output *output;
	struct json json;
	uint8_t *measures; /* by lane, a bit for each kind that it has */
	id_vector *runs;   /* by lane */
	uint64_t origin;   /* what the timeline's time 0 is written as */
	uint64_t resolution;
	id_vector path;
	uint64_t flow_count;
	struct map cpus; /* whose tracks have names */
};

static uint32_t lane_of(const struct writer *writer, uint32_t thread)
{
	return writer->timeline->threads.items[thread].lane;
}

static void open_event(struct writer *writer, const char *phase, const char *name, int64_t pid,
		       int64_t tid)
{
	output_drain(writer->output);
	json_open(&writer->json, NULL, '{');
	json_text(&writer->json, "ph", phase);
	json_text(&writer->json, "name", name);
	json_signed(&writer->json, "pid", pid);
	json_signed(&writer->json, "tid", tid);
}

/* Keeps the first input's own clock if it can. */
static void choose_clock(struct writer *writer)
{
	uint64_t origin = writer->timeline->inputs.items->origin;
	uint64_t end = export_end(writer->timeline);

	writer->origin = origin + end < EXACT_TIMES ? origin : origin % SECOND;
	writer->resolution = writer->origin + end < EXACT_TIMES ? 1 : MICROSECOND;
}

static uint64_t written_time(const struct writer *writer, uint64_t time)
{
	return (writer->origin + time) / writer->resolution * writer->resolution;
}

static void add_time(struct writer *writer, struct row_header at)
{
	json_decimal(&writer->json, "ts", written_time(writer, at.time), MICROSECOND_DIGITS);
}

static void add_duration(struct writer *writer, struct row_header at, uint64_t length)
{
	json_decimal(&writer->json, "dur",
		     written_time(writer, at.time + length) - written_time(writer, at.time),
		     MICROSECOND_DIGITS);
}

static void open_at(struct writer *writer, const char *phase, const char *category,
		    const char *name, struct row_header at, enum track track)
{
	uint32_t lane = lane_of(writer, at.thread);

	open_event(writer, phase, name, export_pid(writer->timeline, lane),
		   export_tid(writer->timeline, lane) + track * OTHER_TRACK_STEP);
	json_text(&writer->json, "cat", category);
	add_time(writer, at);
}

static void close_arguments(struct writer *writer)
{
	json_close(&writer->json, '}');
	json_close(&writer->json, '}');
}

static void write_name(struct writer *writer, const char *what, int64_t pid, int64_t tid,
		       const char *name, const char *ending)
{
	AUTO_FREE char *text = string_format("%s%s", name, ending);

	open_event(writer, "M", what, pid, tid);
	json_open(&writer->json, "args", '{');
	json_text(&writer->json, "name", text);
	close_arguments(writer);
}

static bool has_both_nests(const struct writer *writer, uint32_t lane)
{
	return writer->measures[lane] >> MEASURE_SPANS & writer->measures[lane] >> MEASURE_CALLS &
	       1;
}

static void write_names(struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;

	vector_each(slice, &timeline->slices)
		writer->measures[lane_of(writer, slice->at.thread)] |=
			1U << timeline_slice_measure(slice);
	vector_each(wait, &timeline->waits)
		writer->measures[lane_of(writer, wait->at.thread)] |= 1U << MEASURE_OFF_CPU;
	vector_each(run, &timeline->runs)
		writer->measures[lane_of(writer, run->at.thread)] |= 1U << MEASURE_OFF_CPU;
	for (uint32_t lane = 0; lane < timeline->lanes.count; lane++) {
		const char *name = timeline_text(timeline, timeline->lanes.items[lane].name);
		int64_t pid = export_pid(timeline, lane);
		int64_t tid = export_tid(timeline, lane);

		write_name(writer, "process_name", pid, tid,
			   timeline_text(timeline, timeline->lanes.items[lane].process_name), "");
		write_name(writer, "thread_name", pid, tid, name, "");
		if (has_both_nests(writer, lane))
			write_name(writer, "thread_name", pid, tid + TRACK_CALLS * OTHER_TRACK_STEP,
				   name, " (calls)");
		if (writer->measures[lane] >> MEASURE_OFF_CPU & 1)
			write_name(writer, "thread_name", pid,
				   tid + TRACK_STATES * OTHER_TRACK_STEP, name, " (state)");
	}
}

/* Writes a stack as folded text, outermost frame first. */
static void add_stack(struct writer *writer, const char *key, uint32_t stack)
{
	LOCAL_BUFFER(text);

	for (; stack; stack = writer->timeline->stacks.items[stack].caller)
		vector_push(&writer->path, stack);
	while (writer->path.count) {
		buffer_append_text(&text,
				   timeline_stack_name(writer->timeline,
						       writer->path.items[--writer->path.count]));
		buffer_append_text(&text, writer->path.count ? ";" : "");
	}
	if (text.size)
		json_text(&writer->json, key, buffer_text(&text));
}

static void add_labels(struct writer *writer, label_set_id set)
{
	const struct timeline *timeline = writer->timeline;

	if (!set)
		return;
	json_open(&writer->json, "labels", '{');
	while (set) {
		const struct label *label = &timeline->label_sets.items[set];

		export_value(&writer->json, timeline, timeline_text(timeline, label->key),
			     label->text ? VALUE_TEXT : VALUE_SIGNED,
			     label->text ? label->text : (uint64_t)label->number);
		set = label->rest;
	}
	json_close(&writer->json, '}');
}

static void write_sample(struct writer *writer, const struct timeline_sample *sample)
{
	const struct timeline *timeline = writer->timeline;
	const struct measure *measure = &timeline->measures.items[sample->measure];

	open_at(writer, "i", timeline_text(timeline, measure->name),
		timeline_stack_name(timeline, sample->stack), sample->at, TRACK_THREAD);
	json_text(&writer->json, "s", "t");
	json_open(&writer->json, "args", '{');
	json_real(&writer->json, "weight", timeline_amount(timeline, sample, sample->period));
	json_text(&writer->json, "unit", timeline_text(timeline, measure->unit));
	if (sample->count != 1)
		json_real(&writer->json, "samples",
			  timeline_amount(timeline, sample, sample->count));
	add_stack(writer, "stack", sample->stack);
	add_labels(writer, sample->labels);
	close_arguments(writer);
}

static void write_slice(struct writer *writer, const struct timeline_slice *slice)
{
	bool is_call = timeline_slice_measure(slice) == MEASURE_CALLS;

	open_at(writer, "X", is_call ? "call" : "span",
		timeline_stack_name(writer->timeline, slice->stack), slice->at,
		is_call && has_both_nests(writer, lane_of(writer, slice->at.thread))
			? TRACK_CALLS
			: TRACK_THREAD);
	add_duration(writer, slice->at, slice->length);
	json_open(&writer->json, "args", '{');
	export_fields(&writer->json, writer->timeline, slice->class, slice->first_value, "");
	close_arguments(writer);
}

static void write_event(struct writer *writer, const struct timeline_event *event)
{
	const struct trace_class *class = &writer->timeline->classes.items[event->class];
	bool is_counter = class->kind == TRACE_KIND_COUNTER;

	if (export_slices_tell_all(class))
		return;
	open_at(writer, is_counter ? "C" : "i", "event",
		timeline_text(writer->timeline, class->name), event->at, TRACK_THREAD);
	if (!is_counter)
		json_text(&writer->json, "s", "t");
	json_open(&writer->json, "args", '{');
	export_fields(&writer->json, writer->timeline, event->class, event->first_value, "");
	/* Each argument of a counter is a track of numbers. A field may be named "stack". */
	if (!is_counter) {
		add_stack(writer, "event_stack", event->stack);
		add_labels(writer, event->labels);
	}
	close_arguments(writer);
}

static bool is_in_a_run(const struct writer *writer, struct row_header at)
{
	const struct timeline_run *runs = writer->timeline->runs.items;
	const id_vector *own = &writer->runs[lane_of(writer, at.thread)];
	size_t begun = 0;

	for (size_t end = own->count; begun < end;) {
		size_t middle = begun + (end - begun) / 2;

		if (runs[own->items[middle]].at.time <= at.time)
			begun = middle + 1;
		else
			end = middle;
	}
	const struct timeline_run *latest = begun ? &runs[own->items[begun - 1]] : NULL;

	return latest && at.time - latest->at.time < latest->length;
}

/* An end of an arrow binds to the slice that began last on its track, even one that is over, and
 * the arrow points at the later slice of the two. So where no run holds an end, an instant does. */
static void write_anchor(struct writer *writer, const char *name, struct row_header at)
{
	if (is_in_a_run(writer, at))
		return;
	open_at(writer, "i", "wakeup", name, at, TRACK_STATES);
	json_text(&writer->json, "s", "t");
	json_close(&writer->json, '}');
}

static void write_wakeup(struct writer *writer, const struct timeline_wait *wait)
{
	struct row_header ends[] = { { wait->at.time + wait->length.blocked, wait->waker, 0 },
				     { wait->at.time + wait_time_sum(wait->length), wait->at.thread,
				       0 } };

	if (!(writer->measures[lane_of(writer, wait->waker)] >> MEASURE_OFF_CPU & 1) ||
	    wait->is_open)
		return;
	writer->flow_count++;
	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		write_anchor(writer, i ? "resumes" : "wakes", ends[i]);
		open_at(writer, i ? "f" : "s", "wakeup", "wakeup", ends[i], TRACK_STATES);
		json_unsigned(&writer->json, "id", writer->flow_count);
		if (i)
			json_text(&writer->json, "bp", "e");
		json_close(&writer->json, '}');
	}
}

static void write_wait(struct writer *writer, const struct timeline_wait *wait)
{
	struct json *json = &writer->json;

	open_at(writer, "X", "wait", export_wait_name(wait), wait->at, TRACK_STATES);
	add_duration(writer, wait->at, wait_time_sum(wait->length));
	json_open(json, "args", '{');
	json_unsigned(json, "blocked_ns", wait->weight.blocked);
	json_unsigned(json, "runnable_ns", wait->weight.runnable);
	add_stack(writer, "stack", wait->stack);
	add_labels(writer, wait->labels);
	if (wait->waker != NO_THREAD) {
		AUTO_FREE char *waker =
			export_lane_name(writer->timeline, lane_of(writer, wait->waker));

		json_text(json, "waker", waker);
		add_stack(writer, "waker_stack", wait->waker_stack);
	}
	close_arguments(writer);
}

/* Writes a time on a CPU twice: on its thread's track of states, and on its CPU's track. */
static void write_run(struct writer *writer, const struct timeline_run *run)
{
	const struct timeline *timeline = writer->timeline;
	AUTO_FREE char *name = export_lane_name(timeline, lane_of(writer, run->at.thread));
	uint32_t machine = timeline->lanes.items[lane_of(writer, run->at.thread)].machine;
	int64_t track = CPU_PROCESS - 1 - (int64_t)run->at.cpu - ((int64_t)machine << 16);

	open_at(writer, "X", "run", "running", run->at, TRACK_STATES);
	add_duration(writer, run->at, run->length);
	json_close(&writer->json, '}');
	if (run->at.cpu == CPU_UNKNOWN)
		return;
	if (!map_get(&writer->cpus, (uint64_t)track)) {
		const char *host = timeline_host_name(timeline, machine);
		AUTO_FREE char *number =
			string_format("%u%s%s", run->at.cpu, *host ? "@" : "", host);

		write_name(writer, "process_name", CPU_PROCESS, track, "CPUs", "");
		write_name(writer, "thread_name", CPU_PROCESS, track, "CPU ", number);
		map_put(&writer->cpus, (uint64_t)track, writer);
	}
	open_event(writer, "X", name, CPU_PROCESS, track);
	json_text(&writer->json, "cat", "cpu");
	add_time(writer, run->at);
	add_duration(writer, run->at, run->length);
	json_close(&writer->json, '}');
}

static void write_metadata(struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;

	json_open(&writer->json, "metadata", '{');
	json_unsigned(&writer->json, "ts_offset_seconds",
		      (timeline->inputs.items->origin - writer->origin) / SECOND);
	json_open(&writer->json, "notes", '[');
	vector_each(input, &timeline->inputs) {
		vector_each(note, &input->notes)
			json_text(&writer->json, NULL, timeline_text(timeline, note->text));
	}
	json_close(&writer->json, ']');
	json_close(&writer->json, '}');
}

void export_perfetto(const struct export *export)
{
	const struct timeline *timeline = export->timeline;
	AUTO_FREE uint8_t *measures = NEW_ARRAY(uint8_t, timeline->lanes.count);
	struct writer writer = { timeline,
				 export->output,
				 { .out = &export->output->pending },
				 .measures = measures,
				 .runs = EXPORT_LANES(timeline, &timeline->runs) };

	choose_clock(&writer);
	json_open(&writer.json, NULL, '{');
	json_open(&writer.json, "traceEvents", '[');
	write_names(&writer);
	vector_each(slice, &timeline->slices)
		write_slice(&writer, slice);
	vector_each(event, &timeline->events)
		write_event(&writer, event);
	vector_each(sample, &timeline->samples)
		write_sample(&writer, sample);
	vector_each(run, &timeline->runs)
		write_run(&writer, run);
	vector_each(wait, &timeline->waits)
		write_wait(&writer, wait);
	vector_each(wait, &timeline->waits) {
		if (wait->waker != NO_THREAD)
			write_wakeup(&writer, wait);
	}
	json_close(&writer.json, ']');
	json_text(&writer.json, "displayTimeUnit", "ns");
	write_metadata(&writer);
	json_close(&writer.json, '}');
	export_lanes_destroy(timeline, writer.runs);
	map_deinit(&writer.cpus);
	vector_deinit(&writer.path);
}
