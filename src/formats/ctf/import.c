#include "formats/ctf/import.h"

#include <inttypes.h>

#include "base/text.h"
#include "formats/ctf/json.h"
#include "formats/ctf/known_events.h"
#include "formats/ctf/operands.h"
#include "formats/ctf/reader.h"
#include "formats/ctf/sched_events.h"
#include "formats/ctf/symbolize.h"
#include "formats/ctf/syscall_states.h"
#include "formats/ctf/text.h"
#include "formats/ctf/warnings.h"

/* The payload comes first, so that a context never takes the place of the first field. */
static const enum ctf_scope shown_scopes[] = { CTF_FIELDS, CTF_EVENT_CONTEXT, CTF_STREAM_CONTEXT };

/* What becomes of a member: one of enum value_kind, or one of these. */
enum {
	USE_PID = VALUE_CODE + 1,
	USE_TID,
	USE_VPID,
	USE_VTID,
	USE_PID_NAMESPACE,
	USE_THREAD_NAME,
	USE_NONE,
	USE_RETURN_ADDRESS,
};

struct conversion {
	uint32_t class;
	struct ctf_known_event meaning;
	bool tells_of_threads;
	const struct ctf_tracer *tracer;
	VECTOR(uint8_t) uses;
	struct ctf_operand_plan operands;
};

struct importer {
	struct profile *profile;
	struct map conversions; /* by the CTF class's address */
	struct ctf_hosts hosts;
	struct ctf_threads threads;
	struct ctf_syscall_states states;
	struct ctf_symbolizer *addresses;
	int64_t clock_offset;
	VECTOR(struct trace_value) values;
	struct buffer text;
	struct arena texts; /* of the last event */
};

static uint8_t use_of_context(const char *name)
{
	if (TEXT_IS_ANY(name, "vpid", "pid"))
		return *name == 'v' ? USE_VPID : USE_PID;
	if (TEXT_IS_ANY(name, "vtid", "tid"))
		return *name == 'v' ? USE_VTID : USE_TID;
	if (!strcmp(name, "pid_ns"))
		return USE_PID_NAMESPACE;
	return strcmp(name, "ip") != 0 ? USE_NONE : USE_RETURN_ADDRESS;
}

static uint8_t use_of(const struct conversion *conversion, enum ctf_scope scope,
		      const struct ctf_value *member)
{
	const struct ctf_type *type = member->type;
	bool is_context = scope != CTF_FIELDS;

	if (type->kind != CTF_INTEGER && type->kind != CTF_FLOAT)
		return is_context && !strcmp(type->name, "procname") ? USE_THREAD_NAME : VALUE_TEXT;
	if (type->kind == CTF_FLOAT)
		return VALUE_FLOAT;
	if (is_context && use_of_context(type->name) != USE_NONE)
		return use_of_context(type->name);
	if (conversion->meaning.slice_kind == SLICE_CALL &&
	    TEXT_IS_ANY(type->name, "addr", "call_site"))
		return *type->name == 'a' ? VALUE_CODE : USE_RETURN_ADDRESS;
	if (*type->name == '_' && text_ends_with(type->name, "_length"))
		return USE_NONE;
	if (type->is_enumeration)
		return VALUE_ENUMERATOR;
	return type->base == 16 ? VALUE_HEX : type->is_signed ? VALUE_SIGNED : VALUE_UNSIGNED;
}

static struct conversion *plan_conversion(struct importer *importer, const struct ctf_event *event)
{
	struct profile *profile = importer->profile;
	struct conversion *conversion = NEW(struct conversion);

	conversion->meaning = ctf_known_event_of(&event->trace->metadata, event->class, profile);
	conversion->class = trace_class_add(profile, event->class->name);
	conversion->tells_of_threads = ctf_is_sched_event(event->class->name);
	conversion->tracer = ctf_tracer_of(&importer->hosts, event->trace);
	for (size_t i = 0; i < COUNT_OF(shown_scopes); i++) {
		ctf_each_member(member, event->scopes[shown_scopes[i]]) {
			uint8_t use = use_of(conversion, shown_scopes[i], member);

			vector_push(&conversion->uses, use);
			if (use == USE_PID_NAMESPACE)
				trace_class_add_field(profile, member->type->name, VALUE_UNSIGNED);
			else if (use <= VALUE_CODE || use == USE_RETURN_ADDRESS)
				trace_class_add_field(profile, member->type->name,
						      MIN(use, VALUE_CODE));
		}
	}
	struct trace_class *class = &vector_last(&profile->trace_classes);

	class->is_kernel = conversion->tracer->is_kernel;
	class->kind = conversion->meaning.kind;
	class->slice_kind = conversion->meaning.slice_kind;
	if (class->kind == TRACE_KIND_COUNTER &&
	    (!class->field_count ||
	     profile->trace_fields.items[class->first_field].kind > VALUE_FLOAT))
		class->kind = TRACE_KIND_POINT;
	return conversion;
}

static struct trace_value composed_value(struct importer *importer, const struct ctf_value *member)
{
	struct buffer *text = &importer->text;

	text->size = 0;
	for (size_t i = 0; i < member->type->label_count; i++) {
		if (ctf_label_applies(member, i))
			buffer_format(text, "%s%s", text->size ? "|" : "",
				      member->type->labels[i].name);
	}
	if (member->type->kind != CTF_INTEGER)
		ctf_print_json_value(member, text);
	else if (!text->size)
		buffer_format(text, member->type->is_signed ? "%" PRId64 : "%" PRIu64,
			      member->number);
	return (struct trace_value){ { member->type->kind == CTF_INTEGER ? member->number : 0 },
				     arena_copy_text(&importer->texts, buffer_text(text),
						     text->size),
				     text->size };
}

static void take_member(struct importer *importer, uint8_t use, const struct ctf_value *member,
			struct ctf_task *task)
{
	struct trace_value value = { .number = member->number };

	switch (use) {
	case USE_PID:
		task->pid = (int32_t)member->number;
		return;
	case USE_TID:
		task->tid = (int32_t)member->number;
		return;
	case USE_VPID:
		task->vpid = (int32_t)member->number;
		return;
	case USE_VTID:
		task->vtid = (int32_t)member->number;
		return;
	case USE_PID_NAMESPACE:
		task->pid_namespace = member->number;
		break;
	case USE_THREAD_NAME:
		task->name = member;
		return;
	case USE_NONE:
		return;
	case VALUE_CODE:
	case USE_RETURN_ADDRESS:
		value.number = ctf_symbolizer_locate(importer->addresses, member->number,
						     use == USE_RETURN_ADDRESS);
		break;
	case VALUE_TEXT:
	case VALUE_ENUMERATOR:
		value = member->text ? (struct trace_value){ { 0 }, member->text, member->number }
				     : composed_value(importer, member);
		break;
	default:
		break;
	}
	vector_push(&importer->values, value);
}

static struct conversion *conversion_of(struct importer *importer, const struct ctf_event *event)
{
	struct conversion *conversion = map_get(&importer->conversions, (uintptr_t)event->class);

	if (!conversion)
		map_put(&importer->conversions, (uintptr_t)event->class,
			conversion = plan_conversion(importer, event));
	return conversion;
}

static struct trace_event convert(struct importer *importer, const struct conversion *conversion,
				  const struct ctf_event *event)
{
	const struct ctf_value *cpu = ctf_value_member(event->scopes[CTF_PACKET_CONTEXT], "cpu_id");
	struct ctf_task task = ctf_task_unknown(conversion->tracer);
	const uint8_t *use = conversion->uses.items;

	task.vtid = event->tid;
	task.identity = event->identity;
	importer->values.count = 0;
	arena_deinit(&importer->texts);
	ctf_symbolizer_follow(importer->addresses, event);
	for (size_t i = 0; i < COUNT_OF(shown_scopes); i++) {
		ctf_each_member(member, event->scopes[shown_scopes[i]])
			take_member(importer, *use++, member, &task);
	}
	if (conversion->meaning.is_from_perf)
		ctf_read_perf_ids(event, &task.pid, &task.tid, &cpu);
	struct trace_event converted = {
		.time = event->time > importer->clock_offset
				? (uint64_t)event->time - (uint64_t)importer->clock_offset
				: 0,
		.values = importer->values.items,
		.class = conversion->class,
		.cpu = cpu && cpu->number <= UINT16_MAX ? (uint32_t)cpu->number : CPU_UNKNOWN,
		.location = conversion->meaning.location,
	};

	if (conversion->uses.count && *conversion->uses.items == VALUE_CODE)
		converted.location = (location_id)converted.values->number;
	converted.thread = ctf_threads_find(&importer->threads, &task, converted.cpu);
	if (conversion->tells_of_threads)
		ctf_threads_follow(&importer->threads, event, &task, &converted);
	if (conversion->tracer->host)
		importer->profile->hosts.items[conversion->tracer->host - 1].end_time =
			converted.time;
	ctf_syscall_states_follow(&importer->states, importer->profile, event, &conversion->meaning,
				  &converted);
	if (converted.state == 'Z')
		ctf_threads_note_end(&importer->threads, &task, converted.thread);
	return converted;
}

static void describe_trace(const struct ctf_reader *reader, struct profile *profile)
{
	static const char *const keys[][2] = { { "hostname", METADATA_HOSTNAME },
					       { "kernel_release", METADATA_KERNEL },
					       { "host", METADATA_HOSTNAME }, /* perf's */
					       { "release", METADATA_KERNEL } };

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const char *value = ctf_environment(&reader->traces.items[0]->metadata, keys[i][0]);

		if (value && !profile_metadata(profile, keys[i][1]))
			profile_add_metadata(profile, keys[i][1], "%s", value);
	}
}

/* `recorded` is NULL unless the trace comes from a recording. */
static void read_events(const struct import *import, struct ctf_reader *reader,
			const struct recorded_trace *recorded)
{
	struct profile *profile = import->profile;
	struct importer importer = { profile,
				     .addresses = ctf_symbolizer_create(profile, import->search),
				     .clock_offset = ctf_reader_clock_offset(reader) };

	/* A recording's trace starts before its sampling, but --time must mean one thing to all. */
	uint64_t start = profile->start_time;
	bool has_start = start != 0;

	ctf_hosts_init(&importer.hosts, reader, profile);
	ctf_threads_init(&importer.threads, profile, &importer.hosts);
	describe_trace(reader, profile);
	profile->clock_offset = importer.clock_offset;
	for (const struct ctf_event *event; (event = ctf_reader_next(reader));) {
		struct conversion *conversion = conversion_of(&importer, event);
		struct trace_event converted = convert(&importer, conversion, event);

		if (converted.time < start)
			continue;
		/* A trace's clock may well start at 0, which elsewhere stands for no time. */
		if (event->has_time && (!has_start || converted.time < profile->start_time))
			profile->start_time = converted.time;
		has_start |= event->has_time;
		profile->end_time = MAX(profile->end_time, converted.time);
		if (recorded)
			recorded_trace_join(recorded, profile, &converted);
		if (import->sink.wants_operands)
			ctf_add_operands(&conversion->operands, event, profile, &converted);
		import->sink.accept_event(import->sink.context, &converted);
	}
	struct ctf_losses losses = ctf_reader_losses(reader);

	ctf_hosts_set_end_times(&importer.hosts, importer.clock_offset, profile);
	profile->losses[LOSS_EVENTS] = MAX(profile->losses[LOSS_EVENTS], losses.events);
	ctf_report_losses((struct ctf_losses){ .packets = losses.packets });
	ctf_report_clock_steps(&(struct ctf_printer){ .shows_date = true }, reader);
	ctf_symbolizer_report(importer.addresses);
	ctf_symbolizer_destroy(importer.addresses);
	map_each(entry, &importer.conversions) {
		struct conversion *conversion = entry->value;

		vector_deinit(&conversion->uses);
		ctf_operand_plan_deinit(&conversion->operands);
		free(conversion);
	}
	map_deinit(&importer.conversions);
	ctf_threads_deinit(&importer.threads);
	ctf_hosts_deinit(&importer.hosts);
	ctf_syscall_states_deinit(&importer.states);
	vector_deinit(&importer.values);
	buffer_deinit(&importer.text);
	arena_deinit(&importer.texts);
}

struct error *ctf_import(const struct import *import)
{
	CLEANUP(ctf_reader_deinit) struct ctf_reader reader = { 0 };

	TRY(ctf_reader_add(&reader, import->input->name));
	read_events(import, &reader, NULL);
	return NULL;
}

struct error *ctf_import_stored(const struct import *import, const struct recorded_trace *trace)
{
	CLEANUP(ctf_reader_deinit) struct ctf_reader reader = { 0 };

	ctf_reader_add_stored(&reader, import->input->name, &trace->files);
	if (reader.traces.count)
		read_events(import, &reader, trace);
	return NULL;
}
