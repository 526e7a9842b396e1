/*
 * The `latency` analysis: the duration of every span, or else the time between the pairs of events
 * that the user names.
 */
#include <inttypes.h>

#include "analysis/trace/analysis.h"
#include "base/text.h"
#include "model/trace/nesting.h"

#define HISTOGRAMS_SHOWN 3

struct open_pair {
	uint64_t time;
	struct open_pair *earlier; /* with the same key and host */
	string_id value;
	host_id host;
	bool is_wanted;
};

struct latencies {
	struct analysis_input *input;
	struct nesting spans;
	struct map values; /* of the field to split by, for each open span's serial */
	struct map open_pairs;
	totals_table entries; /* by a span's location or a pair's place, and that value */
	uint64_t unpaired;
	uint64_t keyless;
	bool has_split_field;
	bool saw_begin;
	bool saw_end;
};

/* 0 if the event has no such field. */
static string_id text_of_field(struct profile *profile, const struct trace_event *event,
			       const char *name)
{
	const struct trace_class *class = trace_class_of(profile, event);
	int place = trace_class_find_field(profile, class, name);
	LOCAL_BUFFER(text);

	if (place < 0)
		return 0;
	const struct trace_value *value = &event->values[place];
	enum value_kind kind =
		profile->trace_fields.items[class->first_field + (uint32_t)place].kind;

	buffer_format(&text, "%s=", name);
	if (value->text)
		buffer_append(&text, value->text, strnlen(value->text, value->length));
	else if (kind == VALUE_CODE)
		buffer_append_text(&text, profile_function_at(profile, (location_id)value->number));
	else if (kind == VALUE_FLOAT)
		buffer_format(&text, "%.17g", value->real);
	else
		buffer_format(&text,
			      kind == VALUE_SIGNED ? "%" PRId64
			      : kind == VALUE_HEX  ? "0x%" PRIx64
						   : "%" PRIu64,
			      value->number);
	return strings_intern(&profile->strings, buffer_text(&text));
}

static string_id split_value(struct latencies *latencies, const struct trace_event *event)
{
	const char *field = latencies->input->options->split_by;
	string_id value = field ? text_of_field(latencies->input->profile, event, field) : 0;

	latencies->has_split_field |= value != 0;
	return value;
}

static void add_span(void *context, const struct slice *slice, const struct trace_event *end)
{
	struct latencies *latencies = context;
	uintptr_t value = (uintptr_t)map_remove(&latencies->values, slice->serial);
	location_id location = latencies->input->profile->stacks.items[slice->stack].location;

	if (!analysis_wants(latencies->input, slice->thread, slice->cpu, slice->start))
		return;
	if (end)
		totals_row_add_length(totals_row_for(&latencies->entries, location, value),
				      slice->length);
	else
		latencies->unpaired++;
}

/* False if the event lacks the field. */
static bool find_key(const struct analysis_input *input, const struct trace_event *event,
		     uint64_t *key)
{
	const char *field = input->options->key;
	const struct trace_value *value =
		field ? trace_event_field(input->profile, event, field) : NULL;

	if (value)
		*key = value->text ? hash_bytes(value->text, strnlen(value->text, value->length))
				   : value->number;
	else
		*key = thread_key(input->profile, event->thread);
	return value || !field;
}

/* A program's own id, as of a request, means the same on any host. An address or a tid does not. */
static bool may_cross_hosts(const struct analysis_input *input, const struct trace_event *event)
{
	const struct profile *profile = input->profile;
	const struct trace_class *class = trace_class_of(profile, event);

	if (!input->options->key || class->is_kernel)
		return false;
	uint32_t place = (uint32_t)trace_class_find_field(profile, class, input->options->key);
	enum value_kind kind = profile->trace_fields.items[class->first_field + place].kind;

	return kind != VALUE_HEX && kind != VALUE_CODE;
}

static uint64_t key_on(uint64_t key, host_id host)
{
	return hash_mix(key, host);
}

/* The host that has the latest begin with that key, or `otherwise`. */
static host_id host_of_latest(const struct latencies *latencies, uint64_t key, host_id otherwise)
{
	const struct open_pair *latest = NULL;

	for (host_id host = 0; host <= latencies->input->profile->hosts.count; host++) {
		const struct open_pair *open = map_get(&latencies->open_pairs, key_on(key, host));

		latest = open && (!latest || open->time >= latest->time) ? open : latest;
	}
	return latest ? latest->host : otherwise;
}

/*
 * The latest begin event of the event's own host; or else, if the key is valid across hosts, the
 * latest of any.
 */
static struct open_pair *take_begin(struct latencies *latencies, uint64_t key,
				    const struct trace_event *event)
{
	host_id host = thread_host(latencies->input->profile, event->thread);

	if (!map_get(&latencies->open_pairs, key_on(key, host)) &&
	    may_cross_hosts(latencies->input, event))
		host = host_of_latest(latencies, key, host);
	struct open_pair *open = map_remove(&latencies->open_pairs, key_on(key, host));

	if (open && open->earlier)
		map_put(&latencies->open_pairs, key_on(key, host), open->earlier);
	return open;
}

static void end_pair(struct latencies *latencies, size_t place, uint64_t key,
		     const struct trace_event *event)
{
	AUTO_FREE struct open_pair *open = take_begin(latencies, key, event);

	latencies->unpaired += !open;
	if (open && open->is_wanted)
		totals_row_add_length(totals_row_for(&latencies->entries, place, open->value),
				      event->time - MIN(event->time, open->time));
}

/* An event may end one pair and begin the next, as a heartbeat does. */
static void add_to_pair(struct latencies *latencies, size_t place, const struct trace_event *event)
{
	const struct analysis_input *input = latencies->input;
	const struct event_pair *pair = &input->options->pairs.items[place];
	const char *name =
		profile_text(input->profile, trace_class_of(input->profile, event)->name);
	bool begins = !strcmp(name, pair->begin);
	bool ends = !strcmp(name, pair->end);
	uint64_t key;

	if (!begins && !ends)
		return;
	latencies->saw_begin |= begins;
	latencies->saw_end |= ends;
	if (!find_key(input, event, &key)) {
		latencies->keyless++;
		return;
	}
	latencies->spans.lacks_threads |=
		!thread_is_known(input->profile, event->thread) && !input->options->key;
	key = hash_mix(hash_mix(0, place + 1), key);
	if (ends)
		end_pair(latencies, place, key, event);
	if (!begins)
		return;
	struct open_pair *open = NEW(struct open_pair);
	host_id host = thread_host(input->profile, event->thread);

	key = key_on(key, host);
	*open = (struct open_pair){ event->time, map_get(&latencies->open_pairs, key),
				    split_value(latencies, event), host,
				    analysis_wants(input, event->thread, event->cpu, event->time) };
	map_put(&latencies->open_pairs, key, open);
}

static void add(void *state, struct analysis_input *input, const struct trace_event *event)
{
	struct latencies *latencies = state;

	if (!latencies->input)
		*latencies = (struct latencies){ input, .spans = { input->profile, SPAN_SLICES,
								   add_span, .context = state } };
	for (size_t place = 0; place < input->options->pairs.count; place++)
		add_to_pair(latencies, place, event);
	if (input->options->pairs.count)
		return;
	const struct trace_class *class = trace_class_of(input->profile, event);
	string_id value = class->kind == TRACE_KIND_BEGIN && SPAN_SLICES >> class->slice_kind & 1
				  ? split_value(latencies, event)
				  : 0;

	if (value)
		map_put(&latencies->values, latencies->spans.serial, (void *)(uintptr_t)value);
	nesting_add(&latencies->spans, event);
}

static void add_notes(const struct latencies *latencies, struct analysis_input *input)
{
	uint64_t unpaired = latencies->unpaired + latencies->spans.unpaired;

	if (unpaired)
		findings_add_note(input->findings,
				  "the latencies leave out %" PRIu64
				  " begin%s or end%s with no partner",
				  unpaired, text_plural(unpaired), text_plural(unpaired));
	if (latencies->keyless)
		input->cause = "the pair's events lack the field that --key names";
	else if (unpaired && input->options->pairs.count && latencies->saw_begin &&
		 latencies->saw_end)
		input->cause = "no end follows a begin in the same thread, or with the same --key";
	if (latencies->keyless)
		findings_add_note(
			input->findings, "%" PRIu64 " event%s of a pair lacked the field '%s'",
			latencies->keyless, text_plural(latencies->keyless), input->options->key);
	if (input->options->split_by && !latencies->has_split_field)
		findings_add_note(input->findings, "no begin has the field '%s' for --by",
				  input->options->split_by);
	if (latencies->spans.lacks_threads)
		findings_add_note(input->findings, "%s", NO_THREADS_NOTE);
}

static void report(void *state, struct analysis_input *input)
{
	struct latencies *latencies = state;
	const struct event_pair *pairs = input->options->pairs.items;

	nesting_finish(&latencies->spans);
	map_each(entry, &latencies->open_pairs) {
		for (struct open_pair *open = entry->value; open; latencies->unpaired++) {
			struct open_pair *earlier = open->earlier;

			free(open);
			open = earlier;
		}
	}
	findings_add_table(input->findings, "latency", "Latency", HISTOGRAMS_SHOWN);
	vector_each(entry, &latencies->entries) {
		findings_add_row(input->findings, totals_row_length(entry));
		findings_add_text(
			input->findings, "name", "%s%s%s%s%s",
			pairs ? pairs[entry->key].begin
			      : profile_function_at(input->profile, (location_id)entry->key),
			pairs ? " -> " : "", pairs ? pairs[entry->key].end : "",
			entry->second_key ? " " : "",
			profile_text(input->profile, (string_id)entry->second_key));
		findings_add_lengths(input->findings, &entry->lengths);
	}
	add_notes(latencies, input);
	nesting_deinit(&latencies->spans);
	map_deinit(&latencies->values);
	map_deinit(&latencies->open_pairs);
	totals_table_deinit(&latencies->entries);
}

const struct analysis latency_analysis = {
	"latency", "it takes spans, or two events that --pair names in full",
	sizeof(struct latencies), add, report
};
