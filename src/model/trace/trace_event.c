#include "model/trace/trace_event.h"

#include "base/text.h"

uint32_t trace_class_add(struct profile *profile, const char *name)
{
	vector_push(&profile->trace_classes,
		    { .name = strings_intern(&profile->strings, name),
		      .first_field = (uint32_t)profile->trace_fields.count });
	return (uint32_t)profile->trace_classes.count - 1;
}

void trace_class_add_field(struct profile *profile, const char *name, enum value_kind kind)
{
	vector_push(&profile->trace_fields, { strings_intern(&profile->strings, name), kind });
	vector_last(&profile->trace_classes).field_count++;
}

int trace_class_find_field(const struct profile *profile, const struct trace_class *class,
			   const char *name)
{
	for (uint32_t i = 0; i < class->field_count; i++) {
		string_id own = profile->trace_fields.items[class->first_field + i].name;

		if (!strcmp(profile_text(profile, own), name))
			return (int)i;
	}
	return -1;
}

location_id trace_locate_name(struct profile *profile, enum slice_kind kind, const char *name)
{
	bool is_kernel = kind == SLICE_SYSTEM_CALL || kind == SLICE_KERNEL_WORK;
	struct module module = {
		strings_intern(&profile->strings, is_kernel ? "[kernel]" : "[traced]"),
		.kind = is_kernel ? MODULE_KERNEL : MODULE_NATIVE,
	};
	struct source_frame frame = { .function = strings_intern(&profile->strings, name) };

	return profile_intern_named(profile, profile_intern_module(profile, module), &frame, 1);
}

enum thread_fate trace_fate_at_entry(const char *system_call)
{
	if (TEXT_IS_ANY(system_call, "rt_sigreturn", "sigreturn"))
		return FATE_LEAVES_HANDLER;
	if (!strcmp(system_call, "exit"))
		return FATE_EXITS;
	return !strcmp(system_call, "exit_group") ? FATE_PROCESS_EXITS : FATE_NONE;
}

enum thread_fate trace_fate_at_success(const char *system_call)
{
	if (TEXT_IS_ANY(system_call, "execve", "execveat"))
		return FATE_EXECS;
	return TEXT_IS_ANY(system_call, "clone", "clone3", "fork", "vfork") ? FATE_BORN : FATE_NONE;
}

const struct trace_value *trace_event_field(const struct profile *profile,
					    const struct trace_event *event, const char *name)
{
	int place = trace_class_find_field(profile, trace_class_of(profile, event), name);

	return place < 0 ? NULL : &event->values[place];
}

uint64_t trace_event_number(const struct profile *profile, const struct trace_event *event,
			    const char *name)
{
	const struct trace_value *value = trace_event_field(profile, event, name);

	return value ? value->number : 0;
}

location_id trace_event_caller(const struct profile *profile, const struct trace_event *event)
{
	const struct trace_class *class = trace_class_of(profile, event);
	int place = trace_class_find_field(profile, class, "ip");

	return place >= 0 && profile->trace_fields.items[class->first_field + (uint32_t)place]
					       .kind == VALUE_CODE
		       ? (location_id)event->values[place].number
		       : 0;
}
