/*
 * Decides when a cached blob or method can be trusted for a sample.
 *
 * A sample is read some time after it was taken, and by then its code may have been freed and its
 * address given to another method. What was seen both before and after the sample is certain. What
 * is first seen afterwards is trusted only if the JVM had no chance to free anything in between: it
 * frees methods only when it unloads classes, and code only after a garbage collection or, before
 * JDK 20, after two rounds of its sweeper. No delay is short enough to be safe by itself: a small
 * heap is collected, and another class loaded, in under 2 ms.
 */
#include "runtimes/hotspot/cache.h"

#include "base/clock.h"

#define SWEEPING_TIME (100 * MILLISECOND)
#define FIRST_WITHOUT_SWEEPER 20
/* An agent that redefines a class frees methods too, and no counter tells. */
#define METHOD_LIFETIME (2 * SECOND)
#define CACHE_LIMIT (128 * MIB)
#define UNLOADS_COUNTER "java.cls.unloadedClasses"

static void destroy_blob(struct known_blob *known)
{
	blob_deinit(&known->blob);
	map_deinit(&known->locations);
	free(known);
}

static void destroy_method(struct known_method *known)
{
	if (!known)
		return;
	java_method_deinit(&known->method);
	map_deinit(&known->locations);
	free(known);
}

static void forget_blobs(struct jvm_cache *cache)
{
	vector_each(entry, &cache->blobs)
		destroy_blob(entry->known);
	vector_deinit(&cache->blobs);
	cache->blobs_size = 0;
}

static void forget_methods(struct jvm_cache *cache)
{
	map_each(entry, &cache->methods)
		destroy_method(entry->value);
	map_deinit(&cache->methods);
	cache->methods_size = 0;
}

void jvm_cache_deinit(struct jvm_cache *cache)
{
	forget_blobs(cache);
	forget_methods(cache);
}

/* The counters that jstat reads. There are none under -XX:-UsePerfData. */
static void find_unloads(struct jvm_cache *cache)
{
	struct jvm *jvm = &cache->jvm;
	uint64_t start = jvm_get(jvm, 0, JVM_COUNTERS);
	uint64_t size = jvm_get(jvm, 0, JVM_COUNTERS_END) - start;
	LOCAL_BUFFER(copy);

	if (size == cache->counters_seen || !jvm_read_buffer(jvm, start, size, &copy))
		return;
	cache->counters_seen = size;
	struct span all = { (const uint8_t *)copy.data, copy.size };

	for (uint64_t at = jvm_member(jvm, all, JVM_COUNTERS_FIRST), length = 1;
	     at < size && length; at += length) {
		struct span entry = { all.data + at, size - at };
		struct cursor name = cursor_at(entry, jvm_member(jvm, entry, JVM_COUNTER_NAME));

		length = (uint32_t)jvm_member(jvm, entry, JVM_COUNTER_LENGTH);
		if (!strcmp(cursor_string(&name), UNLOADS_COUNTER))
			cache->unloads_address =
				start + at + jvm_member(jvm, entry, JVM_COUNTER_VALUE);
	}
}

static void update_count(struct watched_count *count, uint64_t value)
{
	if (!count->since || value != count->value)
		*count = (struct watched_count){ value, clock_now() };
}

void jvm_cache_watch(struct jvm_cache *cache)
{
	struct jvm *jvm = &cache->jvm;
	uint64_t now = clock_now();
	uint64_t heap = jvm_get(jvm, 0, JVM_JAVA_HEAP);
	uint64_t collections = heap ? jvm_get(jvm, heap, JVM_COLLECTIONS) : 0;
	uint64_t unloads = collections;

	if (jvm->memory.failure)
		return;
	if (!cache->unloads_address)
		find_unloads(cache);
	if (cache->unloads_address &&
	    !remote_memory_read(&jvm->memory, cache->unloads_address, &unloads, sizeof(unloads)))
		return;
	update_count(&cache->collections, collections);
	update_count(&cache->unloads, unloads);
	cache->watched_at = now;
}

static bool has_stayed(struct jvm_cache *cache, const struct watched_count *count, uint64_t from,
		       uint64_t until)
{
	if (cache->watched_at < until)
		jvm_cache_watch(cache);
	/* Reading the counters fails once the JVM has exited. */
	return count->since && count->since <= from && until <= cache->watched_at;
}

static bool is_still_there(struct jvm_cache *cache, struct known_blob *known, uint64_t time)
{
	if (known->last_seen >= time || known->blob.kind == BLOB_INTERPRETER)
		return true;
	uint64_t now = clock_now();

	if (blob_current_identity(&cache->jvm, &known->blob) != known->blob.identity)
		return false;
	known->last_seen = now;
	return true;
}

static void insert_blob(struct jvm_cache *cache, struct known_blob *known)
{
	size_t first = vector_upper_bound(&cache->blobs, known->blob.block - 1);
	size_t end = vector_upper_bound(&cache->blobs, known->blob.end - 1);

	vector_reserve(&cache->blobs, cache->blobs.count + 1);
	struct blob_entry *entries = cache->blobs.items;

	first -= first && entries[first - 1].known->blob.end > known->blob.block;
	for (size_t i = first; i < end; i++)
		destroy_blob(entries[i].known);
	memmove(entries + first + 1, entries + end, (cache->blobs.count - end) * sizeof(*entries));
	entries[first] = (struct blob_entry){ known->blob.block, known };
	cache->blobs.count = cache->blobs.count + 1 - (end - first);
}

struct known_blob *jvm_cache_blob(struct jvm_cache *cache, uint64_t pc, uint64_t time)
{
	const struct blob_entry *entry = vector_floor(&cache->blobs, pc);

	if (entry && pc >= entry->known->blob.start && pc < entry->known->blob.end &&
	    is_still_there(cache, entry->known, time))
		return entry->known;
	const struct code_heap *heap = code_heaps_find(&cache->heaps, pc);
	uint64_t block = heap ? code_heap_block_at(&cache->jvm, heap, pc) : 0;
	struct known_blob *known = block ? NEW(struct known_blob) : NULL;

	if (!known)
		return NULL;
	known->last_seen = clock_now();
	if (!blob_read(&cache->jvm, block, &known->blob) || pc < known->blob.start ||
	    pc >= known->blob.end) {
		destroy_blob(known);
		return NULL;
	}
	known->first_seen = clock_now();
	if (cache->blobs_size > CACHE_LIMIT)
		forget_blobs(cache);
	cache->blobs_size += sizeof(*known) + known->blob.scopes.capacity +
			     known->blob.metadata.capacity +
			     known->blob.pc_descs.capacity * sizeof(struct pc_desc);
	insert_blob(cache, known);
	return known;
}

bool jvm_cache_trusts_blob(struct jvm_cache *cache, const struct known_blob *known, uint64_t time)
{
	return known->first_seen <= time ||
	       (has_stayed(cache, &cache->collections, time, known->first_seen) &&
		(cache->jvm.version >= FIRST_WITHOUT_SWEEPER ||
		 known->first_seen <= time + SWEEPING_TIME));
}

static bool is_same_method(const struct java_method *a, const struct java_method *b)
{
	return a->bytecodes == b->bytecodes && !strcmp(a->holder.data, b->holder.data) &&
	       !strcmp(a->name.data, b->name.data);
}

/*
 * An unloaded method stays readable for a while. So a method is valid only from the time of the
 * sample that used it, and is read again if any class has been unloaded since. But one reading
 * serves all the samples from before it: a later one could tell no more about them, and a reader
 * that paid for one at each frame would never catch up.
 */
struct known_method *jvm_cache_method(struct jvm_cache *cache, uint64_t address, uint64_t time)
{
	struct known_method *earlier = map_get(&cache->methods, address);

	if (earlier && (earlier->last_seen >= time ||
			(time < earlier->good_from + METHOD_LIFETIME &&
			 has_stayed(cache, &cache->unloads, earlier->good_from, time))))
		return earlier;
	struct known_method *known = NEW(struct known_method);

	known->last_seen = clock_now();
	if (!java_method_read(&cache->jvm, address, &known->method)) {
		destroy_method(known);
		return NULL;
	}
	known->first_seen = earlier && is_same_method(&earlier->method, &known->method)
				    ? earlier->first_seen
				    : clock_now();
	known->good_from = time;
	cache->methods_size += java_method_size(&known->method) -
			       (earlier ? java_method_size(&earlier->method) : 0);
	destroy_method(map_remove(&cache->methods, address));
	if (cache->methods_size > CACHE_LIMIT) {
		forget_methods(cache);
		cache->methods_size = java_method_size(&known->method);
	}
	map_put(&cache->methods, address, known);
	return known;
}

bool jvm_cache_trusts_method(struct jvm_cache *cache, const struct known_method *known,
			     uint64_t time)
{
	return known->first_seen <= time ||
	       has_stayed(cache, &cache->unloads, time, known->first_seen);
}
