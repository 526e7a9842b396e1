/*
 * Every tracepoint of the kernel, as sdt:GROUP::NAME. Its arguments are its event's fields.
 *
 * The kernel fills those in only for a perf event, which takes a grace period or two to remove. So
 * a probe whose clauses read no argument uses the raw tracepoint.
 */
#include <errno.h>
#include <traceevent/event-parse.h>

#include "base/file.h"
#include "base/text.h"
#include "dtrace/generate/emit.h"
#include "dtrace/providers/provider.h"
#include "dtrace/syntax/parser.h"
#include "dtrace/types.h"
#include "linux/tracefs.h"

/* It fires inside the lock of any ring, Sonde's too. */
static bool could_hang(const char *name)
{
	return TEXT_STARTS_WITH_ANY(name, "lock:", "preemptirq:");
}

static void offer(struct d_search *search)
{
	struct d_script *script = search->script;
	const char *name = search->patterns[D_PROBE];

	if (!d_field_matches(search, D_PROVIDER, "sdt") ||
	    TEXT_IS_ANY(name, "BEGIN", "END", "ERROR") || strchr(name, '-'))
		return;
	CLEANUP(free_pointer_at) text_vector names = { 0 };

	if (error_discard(tracefs_list("*", &script->arena, &names)) &&
	    *search->patterns[D_PROVIDER])
		search->obstacle = "this user may not list the kernel's tracepoints; run with sudo";
	vector_each(full, &names) {
		size_t length = strcspn(*full, ":");
		uint32_t id = D_FIRST_TRACEPOINT_ID + (uint32_t)(full - names.items);
		struct d_probe probe = { { "sdt", arena_copy_text(&script->arena, *full, length),
					   "", *full + length + 1 },
					 &d_sdt_provider,
					 .hook = id,
					 .id = id };

		if (could_hang(*full) && strcmp(name, probe.names[D_PROBE]) != 0)
			script->left_out_count +=
				!search->guesses && d_search_wants(search, &probe);
		else if (!text_starts_with(*full, "syscalls:") && id < D_FIRST_FUNCTION_ID)
			d_offer(search, probe);
	}
}

static const char *event_name(struct d_script *script, const struct d_probe *probe)
{
	return d_format_text(script, "%s:%s", probe->names[D_MODULE], probe->names[D_PROBE]);
}

static struct d_type *type_of_field(struct d_script *script, const struct d_event_field *field)
{
	struct d_type *byte = d_integer_type(
		script, 1, strstr(field->type, "char") && !strstr(field->type, "unsigned"));

	if (field->is_elsewhere)
		return d_pointer_to(script, byte);
	if (field->count)
		return d_array_of(script,
				  field->size == field->count
					  ? byte
					  : d_integer_type(script, field->size / field->count,
							   field->is_signed),
				  field->count);
	struct d_type *named =
		strchr(field->type, '*') ? d_parse_type_text(script, field->type) : NULL;

	return named && named->size == field->size
		       ? named
		       : d_integer_type(script, field->size, field->is_signed);
}

struct field_list {
	struct d_script *script;
	d_event_fields fields;
};

static void add_field(void *context, const struct tep_format_field *field)
{
	struct field_list *list = context;
	struct d_script *script = list->script;
	struct d_event_field own = { d_format_text(script, "%s", field->name),
				     d_format_text(script, "%s", field->type),
				     (uint32_t)field->offset,
				     (uint32_t)field->size,
				     .is_signed = field->flags & TEP_FIELD_IS_SIGNED,
				     .is_elsewhere = field->flags & TEP_FIELD_IS_DYNAMIC,
				     .is_relative = field->flags & TEP_FIELD_IS_RELATIVE };

	if (!own.is_elsewhere && (field->flags & TEP_FIELD_IS_ARRAY || !is_word_size(own.size))) {
		bool has_elements = field->arraylen && own.size % field->arraylen == 0 &&
				    is_word_size(own.size / field->arraylen);

		own.size = MAX(own.size, 1);
		own.count = has_elements ? field->arraylen : own.size;
	}
	d_push(script, &list->fields, own);
}

d_event_fields d_read_event_fields(struct d_script *script, const char *group, const char *name)
{
	struct field_list list = { .script = script };

	tracefs_each_field(d_format_text(script, "%s:%s", group, name), add_field, &list);
	return list.fields;
}

static const d_event_fields *fields_of(struct d_script *script, const struct d_probe *probe)
{
	if (!probe->detail) {
		d_event_fields *fields = d_allocate(script, sizeof(*fields));

		*fields =
			d_read_event_fields(script, probe->names[D_MODULE], probe->names[D_PROBE]);
		((struct d_probe *)probe)->detail = fields;
	}
	return probe->detail;
}

static struct d_argument argument(struct d_script *script, const struct d_probe *probe,
				  unsigned index)
{
	const d_event_fields *fields = fields_of(script, probe);

	if (index >= fields->count)
		return (struct d_argument){ 0 };
	return (struct d_argument){ type_of_field(script, &fields->items[index]),
				    .field = &fields->items[index] };
}

static void plan(struct d_script *script, struct d_program *program)
{
	const struct d_probe *probe = program->probes.items[0];
	const char *name = event_name(script, probe);

	program->may_be_refused = true;
	vector_each(clause, &program->clauses) {
		if ((*clause)->reads_arguments)
			program->context = D_IN_EVENT;
		if (could_hang(name) && ((*clause)->actions.count || !(*clause)->body->list.count))
			d_fail(script, (*clause)->descriptions.items->at,
			       "%s fires inside the lock that output needs, and could hang; only "
			       "aggregate in this clause",
			       probe->names[D_PROBE]);
	}
}

/* For an array, argN is its address. */
static void emit_arguments(struct d_emitter *emitter, const struct d_program *program)
{
	if (program->context != D_IN_EVENT)
		return;
	const d_event_fields *fields = fields_of(emitter->script, program->probes.items[0]);

	d_store(emitter, D_FIRING(event), D_CONTEXT);
	for (unsigned i = 0; i < MIN(fields->count, D_ARGUMENT_COUNT); i++) {
		const struct d_event_field *field = &fields->items[i];
		struct d_place place = { D_CONTEXT, (int32_t)field->offset,
					 field->is_elsewhere ? sizeof(uint16_t) : field->size };

		if (!(emitter->script->used_arguments & 1U << i))
			continue;
		if (field->count || field->offset % place.size)
			d_set(emitter, R0, field->offset);
		else
			d_load(emitter, R0, place);
		if (field->is_relative)
			d_alu(emitter, BPF_ADD, R0, (int32_t)(field->offset + field->size));
		if (field->count || field->is_elsewhere) {
			d_load(emitter, R1, D_FIRING(event));
			d_alu_registers(emitter, BPF_ADD, R0, R1);
		} else {
			d_emit_narrowing(emitter, d_integer_type(emitter->script, field->size,
								 field->is_signed));
		}
		d_store(emitter, d_argument_place(i), R0);
	}
}

static struct error *attach(const struct d_program *program, int fd, struct d_links *links)
{
	const struct d_probe *probe = program->probes.items[0];
	AUTO_FREE char *name =
		string_format("%s:%s", probe->names[D_MODULE], probe->names[D_PROBE]);
	int link = -1;

	if (program->context != D_IN_EVENT)
		return d_attach_tracepoint(probe->names[D_PROBE], fd, links);
	TRY(tracefs_attach(name, fd, &link));
	vector_push(&links->fds, link);
	return NULL;
}

const struct d_provider d_sdt_provider = {
	.name = "sdt",
	.hidden_frames = 2,
	.offer = offer,
	.argument = argument,
	.plan = plan,
	.emit_arguments = emit_arguments,
	.attach = attach,
};
