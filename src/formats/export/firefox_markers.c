#include "formats/export/firefox_markers.h"

/* A field may have any name, such as "type", which the format keeps for itself. */
#define FIELD_PREFIX "_"
#define WAIT_SCHEMA "wait"

enum phase {
	PHASE_INSTANT,
	PHASE_INTERVAL,
};

struct firefox_marker {
	struct row_header at;
	uint64_t length;
	const struct timeline_wait *wait; /* or else it has these: */
	uint64_t first_value;
	uint32_t class;
	string_id name;
	enum phase phase;
};

void firefox_markers_init(struct firefox_markers *markers, struct timeline *timeline)
{
	*markers = (struct firefox_markers){ .timeline = timeline };
	vector_each(slice, &timeline->slices)
		vector_push(&markers->all,
			    { slice->at, slice->length, NULL, slice->first_value, slice->class,
			      timeline_function_of(timeline, slice->stack)->name, PHASE_INTERVAL });
	vector_each(wait, &timeline->waits)
		vector_push(&markers->all,
			    { wait->at, wait_time_sum(wait->length), wait, 0, 0,
			      strings_intern(&timeline->strings, export_wait_name(wait)),
			      PHASE_INTERVAL });
	vector_each(event, &timeline->events) {
		const struct trace_class *class = &timeline->classes.items[event->class];

		if (!export_slices_tell_all(class))
			vector_push(&markers->all, { event->at, 0, NULL, event->first_value,
						     event->class, class->name, PHASE_INSTANT });
	}
	markers->by_lane = EXPORT_LANES(timeline, &markers->all);
}

void firefox_markers_deinit(struct firefox_markers *markers)
{
	export_lanes_destroy(markers->timeline, markers->by_lane);
	vector_deinit(&markers->all);
}

size_t firefox_markers_count(const struct firefox_markers *markers, uint32_t lane)
{
	return markers->by_lane[lane].count;
}

static void add_schema_name(struct json *json, const char *key, uint32_t class)
{
	AUTO_FREE char *name = string_format("event-%u", class);

	json_text(json, key, name);
}

static void write_data(const struct timeline *timeline, const struct firefox_marker *marker,
		       struct json *json)
{
	const struct timeline_wait *wait = marker->wait;

	json_open(json, NULL, '{');
	if (wait) {
		AUTO_FREE char *waker =
			wait->waker == NO_THREAD
				? NULL
				: export_lane_name(timeline,
						   timeline->threads.items[wait->waker].lane);

		json_text(json, "type", WAIT_SCHEMA);
		json_decimal(json, "runnable", wait->length.runnable, MILLISECOND_DIGITS);
		json_text(json, "waker", waker ? waker : "");
	} else {
		add_schema_name(json, "type", marker->class);
		export_fields(json, timeline, marker->class, marker->first_value, FIELD_PREFIX);
	}
	json_close(json, '}');
}

void firefox_markers_write(const struct firefox_markers *markers, uint32_t lane, struct json *json)
{
	const struct firefox_marker *all = markers->all.items;
	const id_vector *rows = &markers->by_lane[lane];

	json_open(json, "markers", '{');
	FIREFOX_COLUMN(json, "name", rows, all[*row].name);
	FIREFOX_COLUMN(json, "phase", rows, all[*row].phase);
	firefox_repeat(json, "category", rows->count, "0");
	for (int is_end = 0; is_end < 2; is_end++) {
		json_open(json, is_end ? "endTime" : "startTime", '[');
		vector_each(row, rows) {
			if (is_end && all[*row].phase == PHASE_INSTANT)
				json_null(json, NULL);
			else
				json_decimal(json, NULL,
					     all[*row].at.time + (is_end ? all[*row].length : 0),
					     MILLISECOND_DIGITS);
		}
		json_close(json, ']');
	}
	json_open(json, "data", '[');
	vector_each(row, rows)
		write_data(markers->timeline, &all[*row], json);
	json_close(json, ']');
	firefox_close_table(json, rows->count);
}

static void describe_field(struct json *json, const char *prefix, const char *name,
			   const char *format)
{
	AUTO_FREE char *key = string_format("%s%s", prefix, name);

	json_open(json, NULL, '{');
	json_text(json, "key", key);
	json_text(json, "label", name);
	json_text(json, "format", format);
	json_bool(json, "searchable", true);
	json_close(json, '}');
}

static void describe_class(const struct timeline *timeline, uint32_t id, struct json *json)
{
	const struct trace_class *class = &timeline->classes.items[id];
	const struct trace_field *fields = vector_from(&timeline->fields, class->first_field);
	bool is_counter = class->kind == TRACE_KIND_COUNTER;

	json_open(json, NULL, '{');
	add_schema_name(json, "name", id);
	if (class->kind == TRACE_KIND_BEGIN)
		JSON_TEXTS(json, "display", "marker-chart", "marker-table", "timeline-overview");
	else
		JSON_TEXTS(json, "display", "marker-chart", "marker-table");
	json_open(json, "fields", '[');
	for (uint32_t i = 0; i < class->field_count; i++)
		describe_field(json, FIELD_PREFIX, timeline_text(timeline, fields[i].name),
			       is_counter && !i ? "decimal" : "string");
	json_close(json, ']');
	if (is_counter) {
		AUTO_FREE char *key =
			string_format(FIELD_PREFIX "%s", timeline_text(timeline, fields->name));

		json_open(json, "graphs", '[');
		json_open(json, NULL, '{');
		json_text(json, "key", key);
		json_text(json, "type", "line-filled");
		json_close(json, '}');
		json_close(json, ']');
	}
	json_close(json, '}');
}

void firefox_markers_describe(const struct timeline *timeline, struct json *json)
{
	json_open(json, "markerSchema", '[');
	for (uint32_t id = 0; id < timeline->classes.count; id++)
		describe_class(timeline, id, json);
	json_open(json, NULL, '{');
	json_text(json, "name", WAIT_SCHEMA);
	JSON_TEXTS(json, "display", "marker-chart", "marker-table");
	json_open(json, "fields", '[');
	describe_field(json, "", "runnable", "duration");
	describe_field(json, "", "waker", "string");
	json_close(json, ']');
	json_close(json, '}');
	json_close(json, ']');
}
