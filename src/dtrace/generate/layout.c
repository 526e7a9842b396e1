/*
 * Lays out a script's variables, keys, records and probe tables, and sizes its maps.
 *
 * Aggregations and dynamic variables whose entries have one size share a hash map, so a hundred of
 * them cost no more than one. The maps are preallocated: the kernel's allocator can run dry in an
 * interrupt, which would drop entries while there is room.
 */
#include <bpf/libbpf.h>
#include <unistd.h>

#include "dtrace/generate/generator.h"
#include "dtrace/probe_table.h"

#define VARIABLES_LIMIT (128 * MIB)
#define USUAL_CAPACITY 65536
#define USUAL_TABLE_SIZE (32 * MIB)
#define ENTRY_OVERHEAD 64
#define THREAD_CLOCK_CAPACITY 32768
#define RECORD_LIMIT MIB
#define BUFFER_FOR_A_CPU (512 * KIB)
#define SMALLEST_USUAL_BUFFER (4 * MIB)
#define LARGEST_USUAL_BUFFER (64 * MIB)

struct d_place d_add_data(struct d_script *script, uint64_t room, struct span bytes)
{
	struct buffer *memory = &script->memory;
	struct d_place place = { D_MEMORY, (int32_t)memory->size, (uint32_t)room };

	room = d_round_up(room, sizeof(uint64_t));
	if (memory->size + room > VARIABLES_LIMIT)
		d_fail(script, NULL,
		       "the script's variables take more than 128 MiB; make them smaller");
	char *start = memset(buffer_room(memory, room + 1), 0, room);

	if (bytes.size)
		memcpy(start, bytes.data, bytes.size);
	memory->size += room;
	return place;
}

static uint32_t lay_out_fields(d_fields *fields, uint32_t offset)
{
	vector_each(field, fields) {
		field->offset = offset;
		field->size = MAX(field->size, (uint32_t)sizeof(uint64_t));
		offset += field->size;
	}
	return offset;
}

struct table_need {
	uint64_t most;
	uint64_t plain_size; /* of the largest entry, without the kernel's overhead */
};

typedef VECTOR(struct table_need) table_needs;

static void join_table(struct d_script *script, table_needs *needs, struct d_entries *entries,
		       struct d_map shape, uint64_t plain_size)
{
	struct d_map *map = script->maps.items + D_MAP_TABLES;

	while (map < script->maps.items + script->maps.count &&
	       memcmp(map, &shape, sizeof(shape)) != 0)
		map++;
	entries->map = (uint32_t)(map - script->maps.items);
	if (entries->map == script->maps.count)
		d_push(script, &script->maps, shape);
	while (!needs->items || needs->count <= entries->map - D_MAP_TABLES)
		d_push(script, needs, { 0 });
	struct table_need *need = &needs->items[entries->map - D_MAP_TABLES];

	if (__builtin_add_overflow(need->most, entries->most, &need->most))
		need->most = UINT64_MAX;
	need->plain_size = MAX(need->plain_size, plain_size);
}

/*
 * A small aggsize or dynvarsize counts entries at their plain size, and a large one at what the
 * kernel really takes.
 */
static void size_tables(struct d_script *script, const struct d_layout *layout, table_needs needs)
{
	for (size_t i = 0; i < needs.count; i++) {
		struct d_map *map = &script->maps.items[D_MAP_TABLES + i];
		bool aggregates = map->type == BPF_MAP_TYPE_PERCPU_HASH;
		uint64_t budget = aggregates ? script->options.aggregation_size
					     : script->options.variable_size;
		uint64_t size = ENTRY_OVERHEAD + map->key_size +
				(uint64_t)map->value_size * (aggregates ? layout->cpu_count : 1);
		uint64_t capacity = MIN(USUAL_CAPACITY, MAX(USUAL_TABLE_SIZE / size, 1));

		if (budget)
			capacity = MAX(MIN(capacity, budget / needs.items[i].plain_size),
				       budget / size);
		if (!capacity)
			d_fail(script, NULL,
			       "could not enable tracing: one entry exceeds the size of its "
			       "buffer; raise -x %s",
			       aggregates ? "aggsize" : "dynvarsize");
		if (!aggregates || !script->closes_generations)
			capacity = MIN(capacity, needs.items[i].most);
		map->capacity = (uint32_t)MAX(capacity, 1);
	}
}

static void lay_out_tables(struct d_script *script, const struct d_layout *layout)
{
	table_needs needs = { 0 };

	vector_each(item, &script->variables) {
		struct d_variable *variable = *item;
		struct d_entries *entries = &variable->entries;
		uint32_t start =
			sizeof(struct d_key) + (variable->scope == D_THREAD) * sizeof(uint64_t);

		entries->key_size = lay_out_fields(&entries->keys, start);
		if (d_has_entries(variable))
			join_table(script, &needs, entries,
				   (struct d_map){ BPF_MAP_TYPE_HASH, entries->key_size,
						   d_whole_words(MAX(variable->type->size, 1)), 0 },
				   MAX(variable->type->size, 1) +
					   (entries->keys.count ? entries->key_size : 0));
	}
	vector_each(item, &script->aggregations) {
		struct d_entries *entries = &(*item)->entries;
		uint32_t size = d_word_count(*item) * sizeof(uint64_t);

		entries->key_size = lay_out_fields(&entries->keys,
						   sizeof(struct d_key) + d_is_histogram(*item) *
										  sizeof(uint64_t));
		if (!(*item)->is_in_consumer)
			join_table(script, &needs, entries,
				   (struct d_map){ BPF_MAP_TYPE_PERCPU_HASH, entries->key_size,
						   size, 0 },
				   entries->key_size + size);
	}
	size_tables(script, layout, needs);
}

static void lay_out_record(struct d_script *script, struct d_clause *clause)
{
	uint32_t size = sizeof(struct d_record);

	vector_each(item, &clause->actions) {
		struct d_action *action = *item;
		uint32_t extra_words =
			action->kind == D_AGGREGATE ? 1 + D_WORD_LIMIT : action->kind >= D_PRINTA;

		action->presence = size;
		action->extra = size + action->is_conditional * sizeof(uint64_t);
		vector_each(value, &action->values)
			d_push(script, &action->fields,
			       { (*value)->type, .size = d_field_size(*value) });
		size = lay_out_fields(&action->fields,
				      action->extra + extra_words * sizeof(uint64_t));
		if (size > RECORD_LIMIT)
			d_fail(script, clause->body->at,
			       "this clause records more than 1 MiB; split it, or lower strsize");
	}
	clause->record_size = clause->actions.count || !clause->body->list.count ? size : 0;
	script->largest_record = MAX(script->largest_record, size);
}

static void lay_out_variables(struct d_script *script, struct d_layout *layout)
{
	uint32_t end = sizeof(struct d_firing);

	layout->globals = d_add_data(script, 0, (struct span){ 0 });
	vector_each(item, &script->variables) {
		struct d_variable *variable = *item;

		if (variable->scope == D_CLAUSE) {
			variable->place = (struct d_place){ D_SCRATCH, (int32_t)end,
							    (uint32_t)variable->type->size };
			end += d_whole_words(variable->type->size);
		} else if (!d_has_entries(variable)) {
			variable->place =
				d_add_data(script, variable->type->size, (struct span){ 0 });
		}
		if (end > VARIABLES_LIMIT)
			d_fail(script, NULL,
			       "the this-> variables take more than 128 MiB; make them smaller");
	}
	layout->globals.size = (uint32_t)script->memory.size - (uint32_t)layout->globals.offset;
	layout->token_state = (struct d_place){
		D_SCRATCH, (int32_t)end,
		script->uses_strtok ? (uint32_t)(sizeof(uint64_t) + script->types.string->size) : 0
	};
	end += layout->token_state.size;
	layout->locals = (struct d_place){ D_SCRATCH, sizeof(struct d_firing),
					   end - (uint32_t)sizeof(struct d_firing) };
	layout->copies =
		(struct d_place){ D_SCRATCH, (int32_t)end,
				  script->uses_copyin ? d_whole_words(script->options.scratch_size)
						      : 0 };
	layout->temporaries = end + layout->copies.size;
}

static void lay_out_probe_entry(struct d_script *script)
{
	script->entry_size = (uint32_t)sizeof(struct d_probe_entry) +
			     d_whole_words(script->clauses.count / 8 + 1);
	for (size_t field = 0; field < D_PROBE_FIELD_COUNT; field++) {
		script->name_offsets[field] = script->entry_size;
		if (script->used_names & 1U << field)
			script->entry_size += script->name_rooms[field];
	}
}

int32_t d_add_probe_table(struct d_script *script, struct d_program *program)
{
	if (program->table)
		return program->table;
	program->table =
		d_add_data(script, (uint64_t)d_entry_size(script, program) * program->slot_count,
			   (struct span){ 0 })
			.offset;
	vector_each(probe, &program->probes)
		d_write_probe_entries(script, *probe, script->memory.data);
	return program->table;
}

static uint64_t buffer_size(const struct d_script *script, const struct d_layout *layout)
{
	uint64_t usual = MIN(MAX(layout->cpu_count * BUFFER_FOR_A_CPU, SMALLEST_USUAL_BUFFER),
			     LARGEST_USUAL_BUFFER);

	return script->options.buffer_size ? script->options.buffer_size : usual;
}

static uint32_t ring_size(const struct d_script *script, const struct d_layout *layout)
{
	uint64_t size = (uint64_t)getpagesize();
	bool is_busy = false;

	vector_each(clause, &script->clauses)
		is_busy |= !(*clause)->runs_once;
	/* BEGIN and END alone fill no more than their records, and perhaps a fault's. */
	uint64_t wanted = is_busy ? buffer_size(script, layout)
				  : 2 * (script->largest_record + KIB) * script->clauses.count;

	while (size < MAX(wanted, 2 * (uint64_t)script->largest_record) && size < 1024 * MIB)
		size *= 2;
	return (uint32_t)size;
}

void d_lay_out(struct d_script *script, struct d_layout *layout)
{
	const uint64_t null_string = D_NULL_STRING;
	struct d_shared shared = { .string_size = script->options.string_size };

	layout->cpu_count = (uint32_t)MAX(libbpf_num_possible_cpus(), 1);
	shared.switch_times = sizeof(shared);
	d_add_data(script, sizeof(shared) + layout->cpu_count * sizeof(uint64_t),
		   (struct span){ (const uint8_t *)&shared, sizeof(shared) });
	layout->zeroes = d_add_data(script, D_WORD_LIMIT * sizeof(uint64_t), (struct span){ 0 });
	layout->null_string =
		d_add_data(script, sizeof(null_string),
			   (struct span){ (const uint8_t *)&null_string, sizeof(null_string) });
	lay_out_variables(script, layout);
	lay_out_probe_entry(script);
	while (script->maps.count < D_MAP_TABLES)
		d_push(script, &script->maps, { 0 });
	lay_out_tables(script, layout);
	vector_each(clause, &script->clauses)
		lay_out_record(script, *clause);
	script->maps.items[D_MAP_RING] =
		(struct d_map){ BPF_MAP_TYPE_RINGBUF, 0, 0, ring_size(script, layout) };
	if (script->uses_thread_clocks)
		script->maps.items[D_MAP_THREAD_CLOCKS] =
			(struct d_map){ BPF_MAP_TYPE_LRU_HASH, sizeof(uint64_t),
					sizeof(struct d_thread_clock), THREAD_CLOCK_CAPACITY };
}
