/*
 * Fetches aggregations from their per-CPU BPF hash maps, and deletes them there. One scan may fetch
 * many generations, which are added in turn.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sched.h>

#include "dtrace/run/aggregations.h"

/*
 * The kernel runs no timer's program on a CPU that is inside a batch map operation, so batches are
 * short.
 */
#define BATCH_SIZE 256

uint64_t d_aggregations_close_generation(struct d_aggregations *tables)
{
	return __atomic_add_fetch(&tables->loader->shared->generation, 1, __ATOMIC_SEQ_CST);
}

/* `values` has the words of each CPU. Returns false if the entry's generation is still open. */
static bool keep_entry(struct d_aggregations *tables, struct span key, const uint64_t *values,
		       size_t cpu_count)
{
	const struct d_key *start = (const struct d_key *)key.data;
	const struct d_aggregation *aggregation = tables->tables.items[start->id].aggregation;
	int32_t age = (int32_t)((uint32_t)tables->generation - start->part);

	if (age <= 0)
		return false;
	struct d_entry entry = { tables->generation - (uint64_t)age,
				 .key = memcpy(arena_allocate(&tables->entry_keys, key.size),
					       key.data, key.size) };

	for (size_t cpu = 0; cpu < cpu_count; cpu++)
		d_combine(aggregation, entry.words, values + cpu * d_word_count(aggregation));
	vector_push(&tables->entries, entry);
	return true;
}

static struct error *fetch_map(struct d_aggregations *tables, const struct d_map *map, int fd)
{
	size_t cpu_count = (size_t)libbpf_num_possible_cpus();
	size_t value_size = map->value_size * cpu_count;
	uint8_t *keys = (uint8_t *)buffer_room(&tables->keys, (size_t)BATCH_SIZE * map->key_size);
	uint8_t *values = (uint8_t *)buffer_room(&tables->values, BATCH_SIZE * value_size);
	uint64_t token = 0;

	for (int failure = 0; !failure;) {
		uint32_t count = BATCH_SIZE;

		failure = bpf_map_lookup_batch(fd, &token, &token, keys, values, &count, NULL)
				  ? errno
				  : 0;
		if (failure && failure != ENOENT)
			return error_system(failure, "cannot read the aggregations");
		tables->fetched_keys.size = 0;
		for (size_t i = 0; i < count; i++) {
			struct span key = { keys + i * map->key_size, map->key_size };

			if (keep_entry(tables, key, (const uint64_t *)(values + i * value_size),
				       cpu_count))
				buffer_append(&tables->fetched_keys, key.data, key.size);
		}
		count = (uint32_t)(tables->fetched_keys.size / map->key_size);
		if (count && bpf_map_delete_batch(fd, tables->fetched_keys.data, &count, NULL))
			return error_system(errno, "cannot empty the aggregations");
	}
	return NULL;
}

static int compare_latest_first(const void *left, const void *right)
{
	return compare_leading_u64(right, left);
}

/* The thread moves off the CPU that runs the tick probes, so that no tick is skipped. */
static struct error *fetch(struct d_aggregations *tables)
{
	const struct d_loader *loader = tables->loader;
	const struct d_script *script = loader->script;
	struct error *error = NULL;
	cpu_set_t allowed;
	bool moves =
		loader->links.tick_cpu >= 0 && !sched_getaffinity(0, sizeof(allowed), &allowed);

	if (moves) {
		cpu_set_t others = allowed;

		CPU_CLR((size_t)loader->links.tick_cpu, &others);
		moves = CPU_COUNT(&others) && !sched_setaffinity(0, sizeof(others), &others);
	}
	for (size_t i = D_MAP_TABLES; !error && i < script->maps.count; i++) {
		if (script->maps.items[i].type == BPF_MAP_TYPE_PERCPU_HASH)
			error = fetch_map(tables, &script->maps.items[i], loader->maps.items[i]);
	}
	if (moves)
		sched_setaffinity(0, sizeof(allowed), &allowed);
	vector_sort(&tables->entries, compare_latest_first);
	return error;
}

static void add_entry(struct d_aggregations *tables, const struct d_entry *entry)
{
	struct d_table *table = &tables->tables.items[((const struct d_key *)entry->key)->id];
	const d_fields *fields = &table->aggregation->entries.keys;
	const int64_t *bucket = (const int64_t *)(entry->key + sizeof(struct d_key));
	struct d_value keys[D_KEY_LIMIT] = { 0 };

	for (size_t i = 0; i < fields->count; i++)
		keys[i] = d_value_decode(tables->symbolizer, &fields->items[i], entry->key,
					 (struct d_user_stack){ 0 });
	d_table_add(table, keys, d_is_histogram(table->aggregation) ? *bucket : 0, entry->words);
}

struct error *d_aggregations_fetch(struct d_aggregations *tables, uint64_t generation)
{
	if (generation > tables->generation) {
		tables->generation = MAX(generation, tables->settled_generation);
		TRY(fetch(tables));
	}
	for (; tables->entries.count && vector_last(&tables->entries).generation < generation;
	     tables->entries.count--)
		add_entry(tables, &vector_last(&tables->entries));
	if (!tables->entries.count)
		arena_deinit(&tables->entry_keys);
	return NULL;
}
