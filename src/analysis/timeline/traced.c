#include "analysis/timeline/copying.h"

struct trace_copier {
	struct copying *copying;
	uint32_t first_class;
	string_id *texts; /* by the profile's id, once they are copied */
	string_id *code;  /* by location */
};

static void copy_classes(struct copying *copying)
{
	const struct profile *profile = copying->profile;
	struct timeline *timeline = copying->timeline;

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
	struct copying *copying = copier->copying;

	if (kind < VALUE_TEXT)
		return value;
	string_id *copy = kind == VALUE_CODE ? &copier->code[value] : &copier->texts[value];

	if (!*copy)
		*copy = kind == VALUE_CODE
				? stack_copier_name_code(&copying->stacks, (location_id)value)
				: timeline_intern(copying->timeline,
						  profile_text(copying->profile, (string_id)value));
	return *copy;
}

/* Gives the place of the first. */
static uint64_t copy_values(struct trace_copier *copier, const struct kept_event *event)
{
	const struct loaded_input *loaded_input = copier->copying->loaded_input;
	const struct trace_class *class = &loaded_input->profile->trace_classes.items[event->class];
	struct timeline *timeline = copier->copying->timeline;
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

static void copy_slices(struct trace_copier *copier)
{
	struct copying *copying = copier->copying;
	CLEANUP(stack_copier_deinit) struct stack_copier stacks;
	bool has_measure[MEASURE_CALLS + 1] = { 0 };

	stack_copier_init(&stacks, copying->timeline, copying->profile, copying->choices.filter,
			  false);
	vector_each(slice, &copying->loaded_input->slices) {
		const struct kept_event *begin =
			&copying->loaded_input->events.items[slice->serial];
		uint64_t start = slice->start;
		uint64_t length = slice->length;

		/* A slice may move between CPUs, and must not lose the one around it. */
		if (!copying_wants_task(copying, slice->thread, CPU_ANY) ||
		    !copying_clip(copying, &start, &length))
			continue;
		struct timeline_slice copy = {
			copying_moment(copying, start, slice->thread, slice->cpu),
			length,
			copy_values(copier, begin),
			copier->first_class + begin->class,
			stack_copier_copy(&stacks,
					  copying_thread(copying, slice->thread)->last_root,
					  slice->stack)
				.copy,
			slice->depth,
			slice->kind,
			slice->is_unfinished || length != slice->length,
		};

		has_measure[timeline_slice_measure(&copy)] = true;
		vector_push(&copying->timeline->slices, copy);
	}
	for (int kind = MEASURE_CALLS; kind >= MEASURE_SPANS; kind--) {
		if (has_measure[kind])
			copying_measure(copying, kind);
	}
}

void copy_trace(struct copying *copying)
{
	const struct profile *profile = copying->profile;
	struct timeline *timeline = copying->timeline;
	AUTO_FREE string_id *texts = NEW_ARRAY(string_id, profile->strings.texts.count);
	AUTO_FREE string_id *code = NEW_ARRAY(string_id, profile->locations.count);
	struct trace_copier copier = { copying, (uint32_t)timeline->classes.count, texts, code };

	copy_classes(copying);
	vector_each(event, &copying->loaded_input->events) {
		if (event->time < copying->from || event->time >= copying->until ||
		    !copying_wants_task(copying, event->thread, event->cpu))
			continue;
		uint32_t stack = event->stack ? copying_stack(copying, event->thread, event->stack,
							      event->is_cut)
							.copy
					      : 0;

		vector_push(&timeline->events,
			    { copying_moment(copying, event->time, event->thread, event->cpu),
			      copy_values(&copier, event), copier.first_class + event->class, stack,
			      label_copier_copy(&copying->labels, event->labels) });
		copying->input->events++;
	}
	copy_slices(&copier);
}
