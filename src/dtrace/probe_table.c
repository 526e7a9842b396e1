#include "dtrace/probe_table.h"

#include "dtrace/providers/process.h"

bool d_place_probe(struct d_script *script, struct d_program *program, struct d_probe *probe)
{
	uint32_t count = (uint32_t)MAX(probe->points.count, 1);

	if (script->is_running && program->slots_used + count > program->slot_count)
		return false;
	if (!probe->provider->slot_count)
		probe->slot = program->slots_used;
	program->slots_used += count;
	probe->program = program;
	d_push(script, &program->probes, probe);
	return true;
}

uint32_t d_step_offset(const struct d_script *script)
{
	return script->entry_size + sizeof(((struct d_point *)NULL)->operands);
}

uint32_t d_entry_size(const struct d_script *script, const struct d_program *program)
{
	if (!program->has_operands)
		return script->entry_size;
	return d_step_offset(script) +
	       (program->follows_tail_calls ? sizeof(struct d_tail_call_step) : 0);
}

void d_write_probe_entries(const struct d_script *script, const struct d_probe *probe, char *memory)
{
	size_t size = d_entry_size(script, probe->program);

	for (size_t i = 0; i < MAX(probe->points.count, 1); i++) {
		char *entry = memory + probe->program->table + (probe->slot + i) * size;

		memcpy(entry, &(struct d_probe_entry){ probe->id }, sizeof(struct d_probe_entry));
		vector_each(clause, &probe->clauses)
			entry[sizeof(struct d_probe_entry) + (*clause)->index / 8] |=
				(char)(1 << (*clause)->index % 8);
		for (size_t field = 0; field < D_PROBE_FIELD_COUNT; field++) {
			if (script->used_names & 1U << field)
				memcpy(entry + script->name_offsets[field], probe->names[field],
				       strnlen(probe->names[field],
					       MIN(script->options.string_size,
						   script->name_rooms[field] - 1)));
		}
		if (!probe->points.count)
			continue;
		const struct d_point *point = probe->points.items[i];
		struct d_tail_call_step step = point->exit.step;

		/* Only flowindent asks whether a tail call has led to an entry. */
		if (step.role == D_ROLE_ENTRY && !script->options.indents_flow)
			step.role = D_ROLE_PLAIN;
		memcpy(entry + script->entry_size, point->operands, sizeof(point->operands));
		if (probe->program->follows_tail_calls)
			memcpy(entry + d_step_offset(script), &step, sizeof(step));
	}
}
