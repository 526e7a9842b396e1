/*
 * The sdt provider: every tracepoint of the kernel, as sdt:GROUP::NAME. Its arguments are its
 * event's fields.
 *
 * The kernel fills those in only for a perf event, which takes an RCU grace period or two to
 * remove. So a probe whose clauses read no argument uses the raw tracepoint.
 */
#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "dtrace/generate/emit.h"
#include "dtrace/providers/provider.h"
#include "dtrace/syntax/parser.h"
#include "dtrace/types.h"
#include "linux/tracefs.h"

/* These tracepoints fire inside the lock of any BPF ring buffer, Sonde's too. */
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

static struct d_type *type_of_field(struct d_script *script, const struct tracepoint_field *field)
{
	struct d_type *byte = d_integer_type(script, 1, field->is_text);

	if (field->kind == TRACEPOINT_DYNAMIC_ARRAY)
		return d_pointer_to(script, byte);
	/* D has no array of no elements, so a flexible array member gets one. */
	if (field->kind == TRACEPOINT_ARRAY)
		return d_array_of(
			script,
			field->element_size == 1
				? byte
				: d_integer_type(script, field->element_size, field->is_signed),
			MAX(field->element_count, 1));
	struct d_type *named =
		field->kind == TRACEPOINT_POINTER ? d_parse_type_text(script, field->type) : NULL;

	return named && named->size == field->size
		       ? named
		       : d_integer_type(script, field->size, field->is_signed);
}

static const tracepoint_field_vector *fields_of(struct d_script *script,
						const struct d_probe *probe)
{
	if (probe->detail)
		return probe->detail;
	tracepoint_field_vector *fields = d_allocate(script, sizeof(*fields));

	d_fail_with(script, NULL,
		    tracepoint_format_read(event_name(script, probe), &script->arena, fields));
	((struct d_probe *)probe)->detail = fields;
	return fields;
}

static struct d_argument argument(struct d_script *script, const struct d_probe *probe,
				  unsigned index)
{
	const tracepoint_field_vector *fields = fields_of(script, probe);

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
	const tracepoint_field_vector *fields =
		fields_of(emitter->script, program->probes.items[0]);

	d_store(emitter, D_FIRING(event), D_CONTEXT);
	for (unsigned i = 0; i < MIN(fields->count, D_ARGUMENT_COUNT); i++) {
		const struct tracepoint_field *field = &fields->items[i];
		bool is_array = field->kind == TRACEPOINT_ARRAY;
		bool is_dynamic = field->kind == TRACEPOINT_DYNAMIC_ARRAY;
		struct d_place place = { D_CONTEXT, (int32_t)field->offset,
					 is_dynamic ? sizeof(uint16_t) : field->size };

		if (!(emitter->script->used_arguments & 1U << i))
			continue;
		if (is_array || field->offset % place.size)
			d_set(emitter, R0, field->offset);
		else
			d_load(emitter, R0, place);
		if (field->is_relative)
			d_alu(emitter, BPF_ADD, R0, (int32_t)(field->offset + field->size));
		if (is_array || is_dynamic) {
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
