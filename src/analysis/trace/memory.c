/*
 * The `memory` analysis: the blocks that were allocated and not freed by the trace's end, by call
 * site.
 */
#include "analysis/trace/analysis.h"

enum kind {
	NOT_OURS,
	MALLOC,
	CALLOC,
	REALLOC,
	MEMALIGN,
	POSIX_MEMALIGN,
	FREE
};

enum {
	BYTES_LEFT,
	BLOCKS_LEFT,
	BYTES,
	BLOCKS
};

struct block {
	uint64_t size;
	location_id call_site;
	uint64_t process;
	uint64_t image;
	bool is_wanted;
	/* realloc() is traced after it returns, when another thread may already have its old
	 * address. */
	bool awaits_late_realloc;
};

struct memory {
	id_vector kinds;
	struct map blocks;
	totals_table call_sites;
	totals_table images; /* by process */
	id_vector dumps;
	bool lacks_call_sites;
};

/*
 * The number of a process's current program. After each exec, the trace lists the process's
 * libraries again, which starts a new number.
 */
static uint64_t *image_of(struct memory *memory, const struct analysis_input *input,
			  const struct trace_event *event)
{
	return totals_row_for(&memory->images, process_key(input->profile, event->thread), 0)->sums;
}

static uint64_t key_of(const struct analysis_input *input, const struct trace_event *event,
		       uint64_t address)
{
	return hash_mix(hash_mix(0, process_key(input->profile, event->thread)), address);
}

static void allocate(struct memory *memory, const struct analysis_input *input,
		     const struct trace_event *event, uint64_t address, uint64_t size)
{
	uint64_t key = key_of(input, event, address);
	struct block *block = map_get(&memory->blocks, key);
	struct block fresh = { size,
			       trace_event_caller(input->profile, event),
			       process_key(input->profile, event->thread),
			       *image_of(memory, input, event),
			       analysis_wants(input, event->thread, event->cpu, event->time),
			       false };

	fresh.awaits_late_realloc = block && block->image == fresh.image;
	if (!block)
		map_put(&memory->blocks, key, block = NEW(struct block));
	*block = fresh;
	memory->lacks_call_sites |= !fresh.call_site;
	if (!fresh.is_wanted)
		return;
	uint64_t *sums = totals_row_for(&memory->call_sites, fresh.call_site, 0)->sums;

	sums[BYTES] += size;
	sums[BLOCKS]++;
}

static void release(struct memory *memory, uint64_t key, bool is_realloc)
{
	struct block *block = map_get(&memory->blocks, key);

	if (block && is_realloc && block->awaits_late_realloc)
		block->awaits_late_realloc = false;
	else
		free(map_remove(&memory->blocks, key));
}

static void add(void *state, struct analysis_input *input, const struct trace_event *event)
{
	static const char *const names[] = { "malloc",	       "calloc", "realloc", "memalign",
					     "posix_memalign", "free",	 NULL };
	static const char *const dump[] = { "start", NULL };
	struct memory *memory = state;
	const struct profile *profile = input->profile;
	enum kind kind =
		class_place(&memory->kinds, profile, event->class, "lttng_ust_libc:", names);

	if (class_place(&memory->dumps, profile, event->class, "lttng_ust_statedump:", dump))
		++*image_of(memory, input, event);
	if (!kind || trace_event_number(profile, event, "result"))
		return;
	uint64_t address =
		trace_event_number(profile, event, kind == POSIX_MEMALIGN ? "out_ptr" : "ptr");
	uint64_t size = trace_event_number(profile, event, "size") *
			(kind == CALLOC ? trace_event_number(profile, event, "nmemb") : 1);

	if (kind == FREE)
		release(memory, key_of(input, event, address), false);
	/* A realloc() that fails leaves the old block as it was. */
	if (kind == REALLOC && (address || !size))
		release(memory, key_of(input, event, trace_event_number(profile, event, "in_ptr")),
			true);
	if (kind != FREE && address)
		allocate(memory, input, event, address, size);
}

static void report(void *state, struct analysis_input *input)
{
	struct memory *memory = state;
	struct findings *findings = input->findings;

	map_each(entry, &memory->blocks) {
		AUTO_FREE struct block *block = entry->value;

		if (!block->is_wanted ||
		    block->image != *totals_row_for(&memory->images, block->process, 0)->sums)
			continue;
		uint64_t *sums = totals_row_for(&memory->call_sites, block->call_site, 0)->sums;

		sums[BYTES_LEFT] += block->size;
		sums[BLOCKS_LEFT]++;
	}
	findings_add_table(findings, "memory", "Allocations, by what was not freed", 0);
	vector_each(entry, &memory->call_sites) {
		findings_add_row(findings, entry->sums[BYTES_LEFT]);
		findings_add_number(findings, "outstanding", CELL_BYTES, entry->sums[BYTES_LEFT]);
		findings_add_number(findings, "blocks", CELL_COUNT, entry->sums[BLOCKS_LEFT]);
		findings_add_number(findings, "allocated", CELL_BYTES, entry->sums[BYTES]);
		findings_add_number(findings, "allocations", CELL_COUNT, entry->sums[BLOCKS]);
		analysis_add_call_site(input, "site", (location_id)entry->key);
	}
	if (memory->lacks_call_sites)
		findings_add_note(findings, "allocations have no call sites; add the ip context");
	vector_deinit(&memory->kinds);
	vector_deinit(&memory->dumps);
	totals_table_deinit(&memory->images);
	map_deinit(&memory->blocks);
	totals_table_deinit(&memory->call_sites);
}

const struct analysis memory_analysis = { "memory", "record with --preload libc",
					  sizeof(struct memory), add, report };
