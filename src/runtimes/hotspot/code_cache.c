#include "runtimes/hotspot/code_cache.h"

#include "base/hash.h"
#include "linux/remote_memory.h"

#define WORD sizeof(uint64_t)
/* This covers a HeapBlock's header and all the members of an nmethod. */
#define HEADER_SIZE 512
#define FREE_SEGMENT 0xff
#define HOP_LIMIT 65536
#define LARGEST_LOG2_SEGMENT 16
#define FRAME_WORDS_LIMIT 65536

static void add_heap(struct jvm *jvm, uint64_t address, struct code_heaps *heaps)
{
	uint64_t memory = address + jvm_place(jvm, JVM_HEAP_MEMORY);
	struct code_heap heap = {
		jvm_get(jvm, memory, JVM_SPACE_LOW), jvm_get(jvm, memory, JVM_SPACE_END),
		jvm_get(jvm, address + jvm_place(jvm, JVM_HEAP_SEGMENT_MAP), JVM_SPACE_LOW),
		(unsigned)jvm_get(jvm, address, JVM_HEAP_LOG2_SEGMENT)
	};

	if (heap.start && heap.start < heap.end && heap.segment_map && heap.log2_segment &&
	    heap.log2_segment <= LARGEST_LOG2_SEGMENT)
		heaps->each[heaps->count++] = heap;
}

bool code_heaps_read(struct jvm *jvm, struct code_heaps *heaps)
{
	uint64_t addresses[CODE_HEAP_LIMIT] = { jvm_get(jvm, 0, JVM_ONE_CODE_HEAP) };
	uint64_t array = jvm_get(jvm, 0, JVM_CODE_HEAPS);
	uint64_t count = array ? jvm_get(jvm, array, JVM_ARRAY_LENGTH) : 1;

	heaps->count = 0;
	/* The first stub is generated once all heaps are there. */
	if (!jvm_get(jvm, 0, JVM_CALL_STUB_RETURN) || count > CODE_HEAP_LIMIT ||
	    (array && !remote_memory_read(&jvm->memory, jvm_get(jvm, array, JVM_ARRAY_ITEMS),
					  addresses, count * WORD)))
		return false;
	for (size_t i = 0; i < count; i++)
		add_heap(jvm, addresses[i], heaps);
	return heaps->count;
}

const struct code_heap *code_heaps_find(const struct code_heaps *heaps, uint64_t address)
{
	for (size_t i = 0; i < heaps->count; i++) {
		if (address >= heaps->each[i].start && address < heaps->each[i].end)
			return &heaps->each[i];
	}
	return NULL;
}

/* The segment map has a byte for each segment: how far back to go towards its block's first. */
uint64_t code_heap_block_at(struct jvm *jvm, const struct code_heap *heap, uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->log2_segment;
	uint8_t window[REMOTE_PAGE_SIZE] = { 0 };
	uint64_t first = UINT64_MAX;

	for (int hops = 0; hops < HOP_LIMIT; hops++) {
		if (segment < first) {
			first = segment - MIN(segment, sizeof(window) - 1);
			if (!remote_memory_read(&jvm->memory, heap->segment_map + first, window,
						segment - first + 1))
				return 0;
		}
		uint8_t step = window[segment - first];

		if (!step)
			return heap->start + (segment << heap->log2_segment);
		if (step == FREE_SEGMENT || step > segment)
			return 0;
		segment -= step;
	}
	return 0;
}

uint64_t code_heap_next_block(struct jvm *jvm, const struct code_heap *heap, uint64_t block)
{
	uint64_t next = block ? block + ((uint64_t)(uint32_t)jvm_get(jvm, block, JVM_BLOCK_LENGTH)
					 << heap->log2_segment)
			      : heap->start;

	return next > block && next < heap->end && code_heap_block_at(jvm, heap, next) ? next : 0;
}

void blob_deinit(struct blob *blob)
{
	buffer_deinit(&blob->name);
	vector_deinit(&blob->pc_descs);
	buffer_deinit(&blob->scopes);
	buffer_deinit(&blob->metadata);
}

/* Returns the CodeBlob's header, which follows the HeapBlock's; empty if the block is free. */
static struct span read_header(struct jvm *jvm, uint64_t block, uint8_t bytes[HEADER_SIZE])
{
	size_t size = HEADER_SIZE;

	/* A small stub may end the heap. */
	if (!remote_memory_read(&jvm->memory, block, bytes, size)) {
		size = MIN(size, REMOTE_PAGE_SIZE - block % REMOTE_PAGE_SIZE);
		if (!remote_memory_read(&jvm->memory, block, bytes, size))
			return (struct span){ 0 };
	}
	struct span whole = { bytes, size };
	struct cursor own = cursor_at(whole, jvm_place(jvm, JVM_BLOCK_SIZE));

	return jvm_member(jvm, whole, JVM_BLOCK_IS_USED) ? (struct span){ own.next, own.left }
							 : (struct span){ 0 };
}

/* Each compilation has its own compile id. */
static uint64_t identity_of(const struct jvm *jvm, struct span header, enum blob_kind kind)
{
	uint64_t identity = hash_mix(jvm_member(jvm, header, JVM_BLOB_NAME),
				     jvm_member(jvm, header, JVM_BLOB_DATA));

	if (!header.size)
		return 0;
	return (kind >= BLOB_COMPILED
			? hash_mix(identity, jvm_member(jvm, header, JVM_COMPILED_ID) << 32)
			: identity) |
	       1;
}

uint64_t blob_current_identity(struct jvm *jvm, const struct blob *blob)
{
	uint8_t bytes[HEADER_SIZE];

	return identity_of(jvm, read_header(jvm, blob->block, bytes), blob->kind);
}

/* The addresses of an nmethod's PcDescs, scopes and metadata, which move every few versions. */
struct tables {
	uint64_t pc_descs, pc_descs_end;
	uint64_t scopes, scopes_end;
	uint64_t metadata, metadata_end;
};

static struct tables find_tables(const struct jvm *jvm, uint64_t address, struct span header)
{
	bool is_apart = jvm_has(jvm, JVM_COMPILED_IMMUTABLE);
	uint64_t base = is_apart ? jvm_member(jvm, header, JVM_COMPILED_IMMUTABLE) : address;
	uint64_t pc_descs = base + jvm_member(jvm, header, JVM_COMPILED_PC_DESCS);
	uint64_t scopes = jvm_has(jvm, JVM_COMPILED_SCOPES_ADDRESS)
				  ? jvm_member(jvm, header, JVM_COMPILED_SCOPES_ADDRESS)
				  : base + jvm_member(jvm, header, JVM_COMPILED_SCOPES_OFFSET);
	uint64_t changing = jvm_member(jvm, header, JVM_BLOB_MUTABLE);

	if (is_apart)
		return (struct tables){ pc_descs,
					scopes,
					scopes,
					base + jvm_member(jvm, header, JVM_COMPILED_IMMUTABLE_SIZE),
					changing +
						jvm_member(jvm, header, JVM_BLOB_RELOCATIONS_SIZE),
					changing + jvm_member(jvm, header, JVM_BLOB_MUTABLE_SIZE) };
	return (struct tables){
		pc_descs, base + jvm_member(jvm, header, JVM_COMPILED_DEPENDENCIES), scopes,
		pc_descs, base + jvm_member(jvm, header, JVM_COMPILED_METADATA),     scopes
	};
}

static bool read_tables(struct jvm *jvm, struct tables tables, struct blob *blob)
{
	uint64_t size = jvm_place(jvm, JVM_PC_DESC_SIZE);
	LOCAL_BUFFER(pc_descs);

	if (!size ||
	    !jvm_read_buffer(jvm, tables.pc_descs, tables.pc_descs_end - tables.pc_descs,
			     &pc_descs) ||
	    !jvm_read_buffer(jvm, tables.scopes, tables.scopes_end - tables.scopes,
			     &blob->scopes) ||
	    !jvm_read_buffer(jvm, tables.metadata, tables.metadata_end - tables.metadata,
			     &blob->metadata))
		return false;
	for (struct cursor rest = cursor_over(pc_descs.data, pc_descs.size); rest.left >= size;) {
		struct span desc = { cursor_bytes(&rest, size), size };
		struct pc_desc entry = { blob->start + jvm_member(jvm, desc, JVM_PC_DESC_PC),
					 (uint32_t)jvm_member(jvm, desc, JVM_PC_DESC_SCOPE) };

		if (entry.scope && entry.pc <= blob->end &&
		    (!blob->pc_descs.count || entry.pc > vector_last(&blob->pc_descs).pc))
			vector_push(&blob->pc_descs, entry);
	}
	return true;
}

static enum blob_kind kind_by_name(const char *name)
{
	if (!strcmp(name, "nmethod"))
		return BLOB_COMPILED;
	if (!strcmp(name, "native nmethod"))
		return BLOB_NATIVE_WRAPPER;
	return !strcmp(name, "Interpreter") ? BLOB_INTERPRETER : BLOB_STUB;
}

bool blob_read(struct jvm *jvm, uint64_t block, struct blob *blob)
{
	uint8_t bytes[HEADER_SIZE];
	struct span header = read_header(jvm, block, bytes);
	uint64_t address = block + jvm_place(jvm, JVM_BLOCK_SIZE);

	if (!header.size ||
	    !jvm_read_name(jvm, jvm_member(jvm, header, JVM_BLOB_NAME), &blob->name))
		return false;
	uint64_t frame_words = jvm_member(jvm, header, JVM_BLOB_FRAME_SIZE);
	int64_t complete = sign_extend(jvm_member(jvm, header, JVM_BLOB_FRAME_COMPLETE),
				       8 * jvm->fields[JVM_BLOB_FRAME_COMPLETE].width);

	blob->block = block;
	blob->kind = kind_by_name(buffer_text(&blob->name));
	blob->identity = identity_of(jvm, header, blob->kind);
	blob->start = jvm_has(jvm, JVM_BLOB_CODE_ADDRESS)
			      ? jvm_member(jvm, header, JVM_BLOB_CODE_ADDRESS)
			      : address + jvm_member(jvm, header, JVM_BLOB_CODE_OFFSET);
	blob->end = address + jvm_member(jvm, header, JVM_BLOB_DATA);
	blob->frame_size = frame_words < FRAME_WORDS_LIMIT ? frame_words * WORD : 0;
	blob->frame_complete = blob->start + (uint64_t)MAX(complete, 0);
	if (blob->start < address || blob->start >= blob->end)
		return false;
	if (blob->kind < BLOB_COMPILED)
		return true;
	blob->is_not_entrant = (int8_t)jvm_member(jvm, header, JVM_COMPILED_STATE) > 0;
	blob->method = jvm_member(jvm, header, JVM_COMPILED_METHOD);
	blob->original_pc_offset = jvm_member(jvm, header, JVM_COMPILED_ORIGINAL_PC);
	return (blob->kind != BLOB_COMPILED ||
		read_tables(jvm, find_tables(jvm, address, header), blob)) &&
	       blob_current_identity(jvm, blob) == blob->identity;
}

const struct pc_desc *blob_pc_desc_from(const struct blob *blob, uint64_t pc)
{
	size_t index = vector_upper_bound(&blob->pc_descs, pc - 1);

	return index < blob->pc_descs.count ? &blob->pc_descs.items[index] : NULL;
}

/*
 * A ScopeDesc holds its caller's offset, its method's index in the metadata from 1, and the
 * bytecode index plus 1.
 */
size_t blob_scopes(const struct jvm *jvm, const struct blob *blob, const struct pc_desc *desc,
		   struct scope scopes[INLINE_DEPTH_LIMIT])
{
	struct span metadata = { (const uint8_t *)blob->metadata.data, blob->metadata.size };
	uint32_t offset = desc ? desc->scope : 0;
	size_t count = 0;

	for (; offset && count < INLINE_DEPTH_LIMIT; count++) {
		struct cursor stream = cursor_at(
			(struct span){ (const uint8_t *)blob->scopes.data, blob->scopes.size },
			offset);

		offset = jvm_take_number(jvm, &stream);
		struct cursor method =
			cursor_at(metadata, ((uint64_t)jvm_take_number(jvm, &stream) - 1) * WORD);
		uint32_t bytecode = jvm_take_number(jvm, &stream);

		scopes[count] = (struct scope){ cursor_u64(&method), bytecode - (bytecode > 0) };
	}
	/* An unknown method stands for those that do not fit. */
	if (offset)
		scopes[--count - 1] = (struct scope){ 0 };
	if (!count || offset)
		scopes[count++] = (struct scope){ blob->method, 0 };
	return count;
}
