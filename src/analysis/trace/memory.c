/* What was allocated and not freed by the trace's end, by the code that asked for it. */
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
	location_id site;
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
	totals_table sites;
	totals_table images; /* by process */
	id_vector dumps;
	bool lacks_sites;
};

/* Each program that a process becomes lists its libraries first, and so gets a number of its own.
 */
static uint64_t *image_of(struct memory *memory, const struct study *study,
			  const struct trace_event *event)
{
	return totals_entry(&memory->images, process_key(study->profile, event->thread), 0)->sums;
}

static uint64_t key_of(const struct study *study, const struct trace_event *event, uint64_t address)
{
	return hash_mix(hash_mix(0, process_key(study->profile, event->thread)), address);
}

static void allocate(struct memory *memory, const struct study *study,
		     const struct trace_event *event, uint64_t address, uint64_t size)
{
	uint64_t key = key_of(study, event, address);
	struct block *block = map_get(&memory->blocks, key);
	struct block fresh = { size,
			       trace_event_site(study->profile, event),
			       process_key(study->profile, event->thread),
			       *image_of(memory, study, event),
			       study_wants(study, event->thread, event->cpu, event->time),
			       false };

	fresh.awaits_late_realloc = block && block->image == fresh.image;
	if (!block)
		map_put(&memory->blocks, key, block = NEW(struct block));
	*block = fresh;
	memory->lacks_sites |= !fresh.site;
	if (!fresh.is_wanted)
		return;
	uint64_t *sums = totals_entry(&memory->sites, fresh.site, 0)->sums;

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

static void add(void *state, struct study *study, const struct trace_event *event)
{
	static const char *const names[] = { "malloc",	       "calloc", "realloc", "memalign",
					     "posix_memalign", "free",	 NULL };
	static const char *const dump[] = { "start", NULL };
	struct memory *memory = state;
	const struct profile *profile = study->profile;
	enum kind kind =
		class_place(&memory->kinds, profile, event->class, "lttng_ust_libc:", names);

	if (class_place(&memory->dumps, profile, event->class, "lttng_ust_statedump:", dump))
		++*image_of(memory, study, event);
	if (!kind || trace_event_number(profile, event, "result"))
		return;
	uint64_t address =
		trace_event_number(profile, event, kind == POSIX_MEMALIGN ? "out_ptr" : "ptr");
	uint64_t size = trace_event_number(profile, event, "size") *
			(kind == CALLOC ? trace_event_number(profile, event, "nmemb") : 1);

	if (kind == FREE)
		release(memory, key_of(study, event, address), false);
	/* One that fails leaves the old block as it was. */
	if (kind == REALLOC && (address || !size))
		release(memory, key_of(study, event, trace_event_number(profile, event, "in_ptr")),
			true);
	if (kind != FREE && address)
		allocate(memory, study, event, address, size);
}

static void report(void *state, struct study *study)
{
	struct memory *memory = state;
	struct findings *findings = study->findings;

	map_each(entry, &memory->blocks) {
		AUTO_FREE struct block *block = entry->value;

		if (!block->is_wanted ||
		    block->image != *totals_entry(&memory->images, block->process, 0)->sums)
			continue;
		uint64_t *sums = totals_entry(&memory->sites, block->site, 0)->sums;

		sums[BYTES_LEFT] += block->size;
		sums[BLOCKS_LEFT]++;
	}
	findings_add_table(findings, "memory", "Allocations, by what was not freed", 0);
	vector_each(entry, &memory->sites) {
		findings_add_row(findings, entry->sums[BYTES_LEFT]);
		findings_add_number(findings, "outstanding", CELL_BYTES, entry->sums[BYTES_LEFT]);
		findings_add_number(findings, "blocks", CELL_COUNT, entry->sums[BLOCKS_LEFT]);
		findings_add_number(findings, "allocated", CELL_BYTES, entry->sums[BYTES]);
		findings_add_number(findings, "allocations", CELL_COUNT, entry->sums[BLOCKS]);
		study_add_site(study, "site", (location_id)entry->key);
	}
	if (memory->lacks_sites)
		findings_add_note(findings, "allocations have no call sites; add the ip context");
	vector_deinit(&memory->kinds);
	vector_deinit(&memory->dumps);
	totals_table_deinit(&memory->images);
	map_deinit(&memory->blocks);
	totals_table_deinit(&memory->sites);
}

const struct analysis memory_analysis = { "memory", "record with --preload libc",
					  sizeof(struct memory), add, report };
