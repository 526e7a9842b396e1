/*
 * Copies an input's traced events, spans and calls into the timeline, with their classes and
 * values.
 */
#include "analysis/timeline/builder_state.h"
#include "model/timeline/operands.h"

struct trace_copier {
	struct timeline_builder *builder;
	uint32_t first_class;
	string_id *texts; /* by the profile's id, once they are copied */
	string_id *code;  /* by location */
};

static void copy_classes(struct timeline_builder *builder)
{
	const struct profile *profile = builder->profile;
	struct timeline *timeline = builder->timeline;

	vector_each(class, &profile->trace_classes) {
		struct trace_class copy = *class;

		copy.name = timeline_intern(timeline, profile_text(profile, class->name));
		copy.first_field += (uint32_t)timeline->fields.count;
		vector_push(&timeline->classes, copy);
	}
	vector_each(field, &profile->trace_fields)
		vector_push(&timeline->fields,
			    { timeline_intern(timeline, profile_text(profile, field->name)),
			      field->kind });
}

static uint64_t copy_value(struct trace_copier *copier, enum value_kind kind, uint64_t value)
{
	struct timeline_builder *builder = copier->builder;

	if (kind < VALUE_TEXT)
		return value;
	string_id *copy = kind == VALUE_CODE ? &copier->code[value] : &copier->texts[value];

	if (!*copy)
		*copy = kind == VALUE_CODE
				? stack_copier_name_code(&builder->stacks, (location_id)value)
				: timeline_intern(builder->timeline,
						  profile_text(builder->profile, (string_id)value));
	return *copy;
}

/* Gives the place of the first. */
static uint64_t copy_values(struct trace_copier *copier, const struct kept_event *event)
{
	const struct loaded_input *loaded_input = copier->builder->loaded_input;
	const struct trace_class *class = &loaded_input->profile->trace_classes.items[event->class];
	struct timeline *timeline = copier->builder->timeline;
	uint64_t first = timeline->values.count;

	for (uint32_t i = 0; i < class->field_count; i++)
		vector_push(
			&timeline->values,
			copy_value(copier,
				   loaded_input->profile->trace_fields.items[class->first_field + i]
					   .kind,
				   loaded_input->values.items[event->first_value + i]));
	/* So that the places tell the order of all events. */
	if (!class->field_count)
		vector_push(&timeline->values, 0);
	return first;
}

/* Gives their place in the timeline's operands, plus one; or 0 for none. */
static uint64_t copy_operands(struct trace_copier *copier, struct timeline_operands operands)
{
	struct buffer *packed = &copier->builder->timeline->operands;
	uint64_t place = packed->size;

	if (!operands.list)
		return 0;
	operands.list = (string_id)copy_value(copier, VALUE_TEXT, operands.list);
	timeline_append_operands(packed, operands);
	return place + 1;
}

static void copy_slices(struct trace_copier *copier)
{
	struct timeline_builder *builder = copier->builder;
	CLEANUP(stack_copier_deinit) struct stack_copier stacks;
	bool has_measure[MEASURE_CALLS + 1] = { 0 };

	stack_copier_init(&stacks, builder->timeline, builder->profile, builder->options.filter,
			  false);
	vector_each(slice, &builder->loaded_input->slices) {
		const struct kept_event *begin =
			&builder->loaded_input->events.items[slice->serial];
		uint64_t start = slice->start;
		uint64_t length = slice->length;

		/* A slice may move between CPUs, and must not lose the one around it. */
		if (!builder_wants_task(builder, slice->thread, CPU_ANY) ||
		    !builder_clip(builder, &start, &length))
			continue;
		struct timeline_slice copy = {
			builder_row_header(builder, start, slice->thread, slice->cpu),
			length,
			copy_values(copier, begin),
			copier->first_class + begin->class,
			stack_copier_copy(&stacks,
					  builder_thread(builder, slice->thread)->last_root,
					  slice->stack)
				.copy,
			slice->depth,
			slice->kind,
			slice->is_unfinished || length != slice->length,
		};

		has_measure[timeline_slice_measure(&copy)] = true;
		vector_push(&builder->timeline->slices, copy);
	}
	for (int kind = MEASURE_CALLS; kind >= MEASURE_SPANS; kind--) {
		if (has_measure[kind])
			builder_measure(builder, kind);
	}
}

void copy_trace(struct timeline_builder *builder)
{
	const struct profile *profile = builder->profile;
	struct timeline *timeline = builder->timeline;
	AUTO_FREE string_id *texts = NEW_ARRAY(string_id, profile->strings.texts.count);
	AUTO_FREE string_id *code = NEW_ARRAY(string_id, profile->locations.count);
	struct trace_copier copier = { builder, (uint32_t)timeline->classes.count, texts, code };
	uint64_t next_operands = 0;

	copy_classes(builder);
	vector_each(event, &builder->loaded_input->events) {
		struct timeline_operands operands = { 0 };

		if (event->has_operands)
			operands = timeline_read_operands(&builder->loaded_input->operands,
							  &next_operands);
		if (event->time < builder->from || event->time >= builder->until ||
		    !builder_wants_task(builder, event->thread, event->cpu))
			continue;
		uint32_t stack = event->stack ? builder_stack(builder, event->thread, event->stack,
							      event->is_cut)
							.copy
					      : 0;

		vector_push(&timeline->events,
			    { builder_row_header(builder, event->time, event->thread, event->cpu),
			      copy_values(&copier, event), copier.first_class + event->class, stack,
			      label_copier_copy(&builder->labels, event->labels),
			      copy_operands(&copier, operands) });
		builder->input->events++;
	}
	copy_slices(&copier);
}
