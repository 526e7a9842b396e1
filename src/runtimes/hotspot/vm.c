#include "runtimes/hotspot/vm.h"

#include "base/text.h"
#include "symbols/elf/symbol_table.h"

#define ENTRY_LIMIT 8192
#define NAME_LIMIT 128
#define BUFFER_LIMIT (16 * MIB)
#define NEWEST_VERSION 25

enum export {
	STRUCTS,
	STRUCT_STRIDE,
	STRUCT_TYPE_NAME,
	STRUCT_FIELD_NAME,
	STRUCT_FIELD_TYPE,
	STRUCT_IS_STATIC,
	STRUCT_OFFSET,
	STRUCT_ADDRESS,
	TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
};

static const char *const export_names[JVM_EXPORT_COUNT] = {
	JVM_MARKER,
	"gHotSpotVMStructEntryArrayStride",
	"gHotSpotVMStructEntryTypeNameOffset",
	"gHotSpotVMStructEntryFieldNameOffset",
	"gHotSpotVMStructEntryTypeStringOffset",
	"gHotSpotVMStructEntryIsStaticOffset",
	"gHotSpotVMStructEntryOffsetOffset",
	"gHotSpotVMStructEntryAddressOffset",
	"gHotSpotVMTypes",
	"gHotSpotVMTypeEntryArrayStride",
	"gHotSpotVMTypeEntryTypeNameOffset",
	"gHotSpotVMTypeEntrySizeOffset",
};

/* An entry without a member stands for the type's size. Some members have had two names. */
static const char *const field_names[JVM_FIELD_COUNT][2] = {
	[JVM_VERSION] = { "Abstract_VM_Version::_vm_major_version" },
	[JVM_INTERPRETER] = { "AbstractInterpreter::_code" },
	[JVM_CALL_STUB_RETURN] = { "StubRoutines::_call_stub_return_address" },
	[JVM_JAVA_HEAP] = { "Universe::_collectedHeap" },
	[JVM_COLLECTIONS] = { "CollectedHeap::_total_collections" },
	[JVM_HEAP_MEMORY] = { "CodeHeap::_memory" },
	[JVM_HEAP_SEGMENT_MAP] = { "CodeHeap::_segmap" },
	[JVM_HEAP_LOG2_SEGMENT] = { "CodeHeap::_log2_segment_size" },
	[JVM_SPACE_LOW] = { "VirtualSpace::_low" },
	[JVM_SPACE_END] = { "VirtualSpace::_high_boundary" },
	[JVM_BLOCK_LENGTH] = { "HeapBlock::Header::_length" },
	[JVM_BLOCK_IS_USED] = { "HeapBlock::Header::_used" },
	[JVM_BLOCK_SIZE] = { "HeapBlock" },
	[JVM_BLOB_NAME] = { "CodeBlob::_name" },
	[JVM_BLOB_FRAME_SIZE] = { "CodeBlob::_frame_size" },
	[JVM_BLOB_FRAME_COMPLETE] = { "CodeBlob::_frame_complete_offset" },
	[JVM_BLOB_DATA] = { "CodeBlob::_data_offset" },
	[JVM_COMPILED_METHOD] = { "nmethod::_method", "CompiledMethod::_method" },
	[JVM_COMPILED_STATE] = { "nmethod::_state" },
	[JVM_COMPILED_ID] = { "nmethod::_compile_id" },
	[JVM_COMPILED_ORIGINAL_PC] = { "nmethod::_orig_pc_offset" },
	[JVM_COMPILED_PC_DESCS] = { "nmethod::_scopes_pcs_offset" },
	[JVM_PC_DESC_PC] = { "PcDesc::_pc_offset" },
	[JVM_PC_DESC_SCOPE] = { "PcDesc::_scope_decode_offset" },
	[JVM_PC_DESC_SIZE] = { "PcDesc" },
	[JVM_METHOD_BODY] = { "Method::_constMethod" },
	[JVM_BODY_POOL] = { "ConstMethod::_constants" },
	[JVM_BODY_WORDS] = { "ConstMethod::_constMethod_size" },
	[JVM_BODY_FLAGS] = { "ConstMethod::_flags", "ConstMethod::_flags._flags" },
	[JVM_BODY_CODE_SIZE] = { "ConstMethod::_code_size" },
	[JVM_BODY_NAME] = { "ConstMethod::_name_index" },
	[JVM_BODY_SIGNATURE] = { "ConstMethod::_signature_index" },
	[JVM_BODY_SIZE] = { "ConstMethod" },
	[JVM_POOL_CLASS] = { "ConstantPool::_pool_holder" },
	[JVM_POOL_SIZE] = { "ConstantPool" },
	[JVM_CLASS_NAME] = { "Klass::_name" },
	[JVM_SYMBOL_LENGTH] = { "Symbol::_length" },
	[JVM_SYMBOL_TEXT] = { "Symbol::_body" },
	[JVM_QUEUE_BUFFER] = { "StubQueue::_stub_buffer" },
	[JVM_QUEUE_END] = { "StubQueue::_queue_end" },
	[JVM_CODELET_LENGTH] = { "InterpreterCodelet::_size" },
	[JVM_CODELET_NAME] = { "InterpreterCodelet::_description" },
	[JVM_ONE_CODE_HEAP] = { "CodeCache::_heap" },
	[JVM_CODE_HEAPS] = { "CodeCache::_heaps" },
	[JVM_ARRAY_LENGTH] = { "GrowableArrayBase::_len", "GenericGrowableArray::_len" },
	[JVM_ARRAY_ITEMS] = { "GrowableArray<int>::_data" },
	[JVM_BLOB_CODE_OFFSET] = { "CodeBlob::_code_offset" },
	[JVM_BLOB_CODE_ADDRESS] = { "CodeBlob::_code_begin" },
	[JVM_BLOB_MUTABLE] = { "CodeBlob::_mutable_data" },
	[JVM_BLOB_MUTABLE_SIZE] = { "CodeBlob::_mutable_data_size" },
	[JVM_BLOB_RELOCATIONS_SIZE] = { "CodeBlob::_relocation_size" },
	[JVM_COMPILED_SCOPES_OFFSET] = { "nmethod::_scopes_data_offset" },
	[JVM_COMPILED_SCOPES_ADDRESS] = { "CompiledMethod::_scopes_data_begin" },
	[JVM_COMPILED_METADATA] = { "nmethod::_metadata_offset" },
	[JVM_COMPILED_DEPENDENCIES] = { "nmethod::_dependencies_offset" },
	[JVM_COMPILED_IMMUTABLE] = { "nmethod::_immutable_data" },
	[JVM_COMPILED_IMMUTABLE_SIZE] = { "nmethod::_immutable_data_size" },
	[JVM_POOL_SOURCE_FILE] = { "ConstantPool::_source_file_name_index" },
	[JVM_CLASS_SOURCE_FILE] = { "InstanceKlass::_source_file_name_index" },
	[JVM_COUNTERS] = { "PerfMemory::_start" },
	[JVM_COUNTERS_END] = { "PerfMemory::_top" },
	[JVM_COUNTER_LENGTH] = { "PerfDataEntry::entry_length" },
	[JVM_COUNTER_NAME] = { "PerfDataEntry::name_offset" },
	[JVM_COUNTER_VALUE] = { "PerfDataEntry::data_offset" },
	[JVM_COUNTERS_FIRST] = { "PerfDataPrologue::entry_offset" },
};

void jvm_init(struct jvm *jvm, int32_t pid, const struct elf_file *library, uint64_t shift)
{
	*jvm = (struct jvm){ .memory.tid = pid };
	for (size_t i = 0; i < JVM_EXPORT_COUNT && library->abi->word_size == sizeof(uint64_t); i++)
		jvm->exports[i] = symbol_defined(library, export_names[i]).address - shift;
}

bool jvm_read_buffer(struct jvm *jvm, uint64_t address, uint64_t size, struct buffer *out)
{
	out->size = 0;
	if (size > BUFFER_LIMIT ||
	    !remote_memory_read(&jvm->memory, address, buffer_room(out, size), size))
		return false;
	out->size = size;
	return true;
}

bool jvm_read_name(struct jvm *jvm, uint64_t address, struct buffer *out)
{
	/* The next page may be unmapped. */
	if (!jvm_read_buffer(jvm, address, NAME_LIMIT, out) &&
	    !jvm_read_buffer(jvm, address, REMOTE_PAGE_SIZE - address % REMOTE_PAGE_SIZE, out))
		return false;
	out->size = strnlen(out->data, out->size);
	return true;
}

static uint64_t word_at(struct jvm *jvm, uint64_t address)
{
	uint64_t word = 0;

	return remote_memory_read(&jvm->memory, address, &word, sizeof(word)) ? word : 0;
}

uint64_t jvm_get(struct jvm *jvm, uint64_t base, enum jvm_field field)
{
	uint64_t value = 0;

	return remote_memory_read(&jvm->memory, base + jvm_place(jvm, field), &value,
				  jvm->fields[field].width)
		       ? value
		       : 0;
}

uint64_t jvm_member(const struct jvm *jvm, struct span copy, enum jvm_field field)
{
	struct cursor member = cursor_at(copy, jvm_place(jvm, field));

	return cursor_unsigned(&member, jvm->fields[field].width);
}

/* UNSIGNED5: five bytes at most, and a low one is the last. From JDK 20 on, no byte is 0. */
uint32_t jvm_take_number(const struct jvm *jvm, struct cursor *stream)
{
	const unsigned high_bits = 6;
	const unsigned first_high = 256 - (1U << high_bits);
	uint32_t sum = 0;

	for (unsigned i = 0; i < 5; i++) {
		uint32_t byte = cursor_u8(stream);

		sum += (byte - (jvm->version >= 20)) << high_bits * i;
		if (byte < first_high)
			break;
	}
	return stream->failed ? 0 : sum;
}

static uint8_t width_of(const char *type)
{
	if (TEXT_IS_ANY(type, "bool", "u1", "jbyte") || text_ends_with(type, "char"))
		return 1;
	if (TEXT_IS_ANY(type, "u2", "short", "unsigned short", "int16_t", "uint16_t"))
		return 2;
	return TEXT_IS_ANY(type, "int", "jint", "u4", "uint", "unsigned int", "uint32_t") ? 4 : 8;
}

static struct jvm_member *wanted(struct jvm *jvm, const char *name)
{
	for (size_t i = 0; i < JVM_FIELD_COUNT; i++) {
		if (TEXT_IS_ANY(name, field_names[i][0], field_names[i][1]))
			return &jvm->fields[i];
	}
	return NULL;
}

static void read_structs(struct jvm *jvm, const uint64_t *table)
{
	uint64_t entry = table[STRUCTS];
	LOCAL_BUFFER(name);
	LOCAL_BUFFER(part);

	for (int i = 0; i < ENTRY_LIMIT &&
			jvm_read_name(jvm, word_at(jvm, entry + table[STRUCT_TYPE_NAME]), &name);
	     i++, entry += table[STRUCT_STRIDE]) {
		jvm_read_name(jvm, word_at(jvm, entry + table[STRUCT_FIELD_NAME]), &part);
		buffer_format(&name, "::%s", buffer_text(&part));
		struct jvm_member *member = wanted(jvm, buffer_text(&name));

		if (!member)
			continue;
		bool is_static = (uint32_t)word_at(jvm, entry + table[STRUCT_IS_STATIC]);

		jvm_read_name(jvm, word_at(jvm, entry + table[STRUCT_FIELD_TYPE]), &part);
		*member = (struct jvm_member){
			word_at(jvm, entry + table[is_static ? STRUCT_ADDRESS : STRUCT_OFFSET]),
			width_of(buffer_text(&part))
		};
	}
}

static void read_types(struct jvm *jvm, const uint64_t *table)
{
	uint64_t entry = table[TYPES];
	LOCAL_BUFFER(name);

	for (int i = 0;
	     i < ENTRY_LIMIT && jvm_read_name(jvm, word_at(jvm, entry + table[TYPE_NAME]), &name);
	     i++, entry += table[TYPE_STRIDE]) {
		struct jvm_member *member = wanted(jvm, buffer_text(&name));

		if (member)
			*member = (struct jvm_member){ word_at(jvm, entry + table[TYPE_SIZE]),
						       sizeof(uint64_t) };
	}
}

/* The tables no longer change, and take some 7,000 reads of a few pages. */
static void read_both_tables(struct jvm *jvm)
{
	AUTO_FREE struct remote_page_cache *pages = NEW(struct remote_page_cache);
	uint64_t table[JVM_EXPORT_COUNT] = { 0 };

	jvm->memory.cache = pages;
	for (size_t i = 0; i < JVM_EXPORT_COUNT; i++)
		table[i] = word_at(jvm, jvm->exports[i]);
	read_structs(jvm, table);
	read_types(jvm, table);
	jvm->memory.cache = NULL;
}

struct error *jvm_read_tables(struct jvm *jvm)
{
	if (!jvm->exports[STRUCTS])
		return error_create("a 32-bit JVM");
	/* The library's constructors fill in each table first, and its stride last. */
	if (!word_at(jvm, jvm->exports[STRUCT_STRIDE]) || !word_at(jvm, jvm->exports[TYPE_STRIDE]))
		return error_create("a JVM without VMStructs tables");
	read_both_tables(jvm);
	for (size_t i = 0; i < JVM_REQUIRED_COUNT; i++) {
		if (!jvm_has(jvm, i))
			return error_create("a JVM without %s", field_names[i][0]);
	}
	/* JDK 8's own number for itself is 25. */
	unsigned version =
		jvm_has(jvm, JVM_ONE_CODE_HEAP) ? 8 : (unsigned)jvm_get(jvm, 0, JVM_VERSION);

	if (!version || version > NEWEST_VERSION ||
	    jvm_has(jvm, JVM_COMPILED_IMMUTABLE) != jvm_has(jvm, JVM_BLOB_MUTABLE))
		return error_create("JDK %u", version);
	jvm->version = version;
	return NULL;
}
