#include "formats/export/export.h"

#include <inttypes.h>

/* Above every id that Linux gives out. */
#define ID_LIMIT ((int64_t)1 << 22)
/* JSON's readers hold numbers as doubles. */
#define LARGEST_EXACT ((uint64_t)1 << 53)

const char *export_title(const struct timeline *timeline)
{
	const struct timeline_input *input = timeline->inputs.items;

	return timeline_text(timeline, input->target ? input->target : input->name);
}

uint64_t export_end(const struct timeline *timeline)
{
	uint64_t end = 0;

	vector_each(input, &timeline->inputs)
		end = MAX(end, input->end);
	return end;
}

uint64_t export_date(const struct timeline *timeline)
{
	const struct timeline_input *input = timeline->inputs.items;

	return input->clock_offset ? (uint64_t)input->clock_offset + input->origin : 0;
}

char *export_lane_name(const struct timeline *timeline, uint32_t lane)
{
	const struct lane *own = &timeline->lanes.items[lane];
	const char *name = timeline_text(timeline, own->name);

	return own->tid > 0 ? string_format("%s (%d)", name, own->tid) : string_copy(name);
}

static int64_t spare_id(const struct timeline *timeline, uint32_t lane)
{
	return (int64_t)timeline->machines.count * ID_LIMIT + lane;
}

int64_t export_tid(const struct timeline *timeline, uint32_t lane)
{
	const struct lane *own = &timeline->lanes.items[lane];

	return own->tid > 0 && !own->repeats_tid ? own->machine * ID_LIMIT + own->tid
						 : spare_id(timeline, lane);
}

int64_t export_pid(const struct timeline *timeline, uint32_t lane)
{
	const struct lane *own = &timeline->lanes.items[lane];

	if (own->pid <= 0)
		return export_tid(timeline, lane);
	return own->repeats_pid ? spare_id(timeline, own->process)
				: own->machine * ID_LIMIT + own->pid;
}

void export_value(struct json *json, const struct timeline *timeline, const char *key,
		  enum value_kind kind, uint64_t value)
{
	bool is_negative = kind == VALUE_SIGNED && value >> 63;
	struct trace_value bits = { .number = value };
	AUTO_FREE char *text = NULL;

	if (kind >= VALUE_TEXT)
		json_text(json, key, timeline_text(timeline, (string_id)value));
	else if (kind == VALUE_FLOAT)
		json_real(json, key, bits.real);
	else if (kind == VALUE_HEX)
		text = string_format("0x%" PRIx64, value);
	else if ((is_negative ? -value : value) > LARGEST_EXACT)
		text = string_format(is_negative ? "%" PRId64 : "%" PRIu64, value);
	else
		json_signed(json, key, (int64_t)value);
	if (text)
		json_text(json, key, text);
}

void export_fields(struct json *json, const struct timeline *timeline, uint32_t id,
		   uint64_t first_value, const char *prefix)
{
	const struct trace_class *class = &timeline->classes.items[id];

	for (uint32_t i = 0; i < class->field_count; i++) {
		const struct trace_field *field = &timeline->fields.items[class->first_field + i];
		AUTO_FREE char *key =
			string_format("%s%s", prefix, timeline_text(timeline, field->name));

		export_value(json, timeline, key, field->kind,
			     timeline->values.items[first_value + i]);
	}
}

bool export_slices_tell_all(const struct trace_class *class)
{
	return class->kind == TRACE_KIND_BEGIN ||
	       (class->kind == TRACE_KIND_END &&
		(class->slice_kind == SLICE_CALL || !class->field_count));
}

const char *export_wait_name(const struct timeline_wait *wait)
{
	return wait->length.blocked || wait->reason == REASON_PREEMPTED
		       ? wait_reason_name(wait->reason)
		       : "run queue";
}

id_vector *export_lanes_create(const struct timeline *timeline, const void *rows, size_t count,
			       size_t size)
{
	id_vector *lanes = NEW_ARRAY(id_vector, timeline->lanes.count);

	for (size_t i = 0; i < count; i++) {
		const struct row_header *at =
			(const struct row_header *)((const char *)rows + i * size);

		vector_push(&lanes[timeline->threads.items[at->thread].lane], (uint32_t)i);
	}
	return lanes;
}

void export_lanes_destroy(const struct timeline *timeline, id_vector *lanes)
{
	for (size_t i = 0; lanes && i < timeline->lanes.count; i++)
		vector_deinit(&lanes[i]);
	free(lanes);
}
