/* Writes the JSON header of a page's data: options, inputs, threads, event classes, strings. */
#include "analysis/off_cpu/wall_time_stacks.h"
#include "model/not_sampled.h"
#include "views/html/page_data.h"

static void add_option(struct json *json, struct timeline *timeline, const char *key,
		       const char *text)
{
	json_text(json, key, timeline_text(timeline, timeline_intern(timeline, text)));
}

static void add_style(struct json *json, struct timeline *timeline, const struct page_style *style)
{
	const struct flame_style *flame = &style->flame;

	json_open(json, "style", '{');
	add_option(json, timeline, "subtitle", flame->subtitle);
	add_option(json, timeline, "unit", flame->unit);
	add_option(json, timeline, "measure", style->measure);
	add_option(json, timeline, "weight", style->weight);
	json_unsigned(json, "width", flame->width);
	json_unsigned(json, "rowHeight", flame->row_height);
	json_real(json, "leastWidth", flame->least_width);
	json_real(json, "leastPercent", flame->least_percent);
	json_bool(json, "isIcicle", flame->is_icicle);
	json_bool(json, "isReversed", flame->is_reversed);
	json_bool(json, "showsLines", style->shows_lines);
	json_bool(json, "hidesSource", style->hides_source);
	json_bool(json, "opensAtFlame", style->opens_at_flame);
	json_close(json, '}');
}

static void add_metadata_and_notes(struct json *json, const struct timeline *timeline,
				   const struct timeline_input *input)
{
	json_open(json, "metadata", '[');
	vector_each(entry, &input->metadata) {
		json_open(json, NULL, '[');
		json_text(json, NULL, timeline_text(timeline, entry->key));
		json_text(json, NULL, timeline_text(timeline, entry->value));
		json_close(json, ']');
	}
	json_close(json, ']');
	json_open(json, "notes", '[');
	vector_each(note, &input->notes) {
		json_open(json, NULL, '{');
		json_text(json, "text", timeline_text(timeline, note->text));
		json_bool(json, "isLoss", note->is_loss);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void add_inputs(struct json *json, const struct timeline *timeline)
{
	json_open(json, "inputs", '[');
	vector_each(input, &timeline->inputs) {
		json_open(json, NULL, '{');
		json_text(json, "name", timeline_text(timeline, input->name));
		json_unsigned(json, "group", input->group);
		json_bool(json, "hasTimes", input->has_times);
		json_unsigned(json, "start", input->start);
		json_unsigned(json, "end", input->end);
		json_unsigned(json, "decimals", input->decimals);
		json_decimal(json, "samples", input->samples, input->decimals);
		json_unsigned(json, "clockSamples", input->clock_samples);
		json_unsigned(json, "notSampled", input->not_sampled);
		json_unsigned(json, "waits", input->waits);
		json_unsigned(json, "events", input->events);
		json_unsigned(json, "lost", input->lost);
		json_unsigned(json, "judgedStacks", input->judged_stacks);
		json_unsigned(json, "cutStacks", input->cut_stacks);
		add_metadata_and_notes(json, timeline, input);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void add_threads(struct json *json, const struct timeline *timeline)
{
	json_open(json, "machines", '[');
	for (uint32_t i = 0; i < timeline->machines.count; i++) {
		json_open(json, NULL, '{');
		json_unsigned(json, "group", timeline->machines.items[i].group);
		json_text(json, "host", timeline_host_name(timeline, i));
		json_close(json, '}');
	}
	json_close(json, ']');
	json_open(json, "lanes", '[');
	vector_each(lane, &timeline->lanes) {
		json_open(json, NULL, '{');
		json_text(json, "name", timeline_text(timeline, lane->name));
		json_signed(json, "pid", lane->pid);
		json_signed(json, "tid", lane->tid);
		json_unsigned(json, "machine", lane->machine);
		json_unsigned(json, "process", lane->process);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_open(json, "threads", '[');
	vector_each(thread, &timeline->threads) {
		json_open(json, NULL, '{');
		json_unsigned(json, "input", thread->input);
		json_unsigned(json, "lane", thread->lane);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void add_measures(struct json *json, const struct timeline *timeline)
{
	json_open(json, "measures", '[');
	vector_each(measure, &timeline->measures) {
		json_open(json, NULL, '{');
		json_text(json, "name", timeline_text(timeline, measure->name));
		json_text(json, "unit", timeline_text(timeline, measure->unit));
		json_unsigned(json, "kind", measure->kind);
		json_bool(json, "isCounted", measure->is_counted);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void add_classes(struct json *json, const struct timeline *timeline)
{
	json_open(json, "classes", '[');
	vector_each(class, &timeline->classes) {
		json_open(json, NULL, '{');
		json_text(json, "name", timeline_text(timeline, class->name));
		json_unsigned(json, "kind", class->kind);
		json_open(json, "fields", '[');
		for (uint32_t i = class->first_field; i < class->first_field + class->field_count;
		     i++) {
			json_open(json, NULL, '{');
			json_text(json, "name",
				  timeline_text(timeline, timeline->fields.items[i].name));
			json_unsigned(json, "kind", timeline->fields.items[i].kind);
			json_close(json, '}');
		}
		json_close(json, ']');
		json_close(json, '}');
	}
	json_close(json, ']');
}

struct page_sources page_data_append_header(struct buffer *out, struct timeline *timeline,
					    const struct page_style *style, string_id title)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	json_text(&json, "title", timeline_text(timeline, title));
	json_text(&json, "version", SONDE_VERSION);
	json_bool(&json, "lacksWaits", timeline->lacks_waits);
	json_bool(&json, "lacksSlices", timeline->lacks_slices);
	add_style(&json, timeline, style);
	add_inputs(&json, timeline);
	add_threads(&json, timeline);
	add_measures(&json, timeline);
	add_classes(&json, timeline);
	page_data_add_enums(&json);
	json_text(&json, "notSampledName", NOT_SAMPLED_NAME);
	json_text(&json, "runQueueName", RUN_QUEUE_NAME);
	json_open(&json, "reasons", '[');
	for (int reason = 0; reason < REASON_COUNT; reason++)
		json_text(&json, NULL, wait_reason_name(reason));
	json_close(&json, ']');
	json_open(&json, "reductions", '[');
	vector_each(sentence, &timeline->reductions)
		json_text(&json, NULL, timeline_text(timeline, *sentence));
	json_close(&json, ']');
	struct page_sources sources = page_data_add_sources(&json, timeline, style);

	json_open(&json, "strings", '[');
	vector_each(text, &timeline->strings.texts)
		json_text(&json, NULL, *text);
	json_close(&json, ']');
	json_close(&json, '}');
	buffer_append_byte(out, '\n');
	return sources;
}
