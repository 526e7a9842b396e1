#include "runtimes/python/objects.h"

#include "base/text.h"
#include "runtimes/python/chain.h"

#define WORD sizeof(uint64_t)
#define TEXT_LIMIT 4096
#define BYTES_LIMIT (4 * MIB)
#define ATTRIBUTE_LIMIT 64

/* surrogateescape: a file name's byte that is not UTF-8 becomes this plus its value. */
#define ESCAPED_BYTES 0xdc00

/* From 3.11, an instance's managed dict and values lie in front of it. */
#define MANAGED_DICT_BELOW (3 * WORD)
#define MANAGED_VALUES_BELOW (4 * WORD)

static uint64_t word_at(struct python_heap heap, uint64_t address)
{
	uint64_t word = 0;

	return stack_copy_read_bytes(heap.memory, address, &word, sizeof(word)) ? word : 0;
}

bool python_read_text(struct python_heap heap, uint64_t object, struct buffer *out)
{
	uint64_t state = word_at(heap, object + heap.layout->chain.text_state);
	uint64_t length = word_at(heap, object + PYTHON_OBJECT_LENGTH);
	size_t width = PYTHON_TEXT_WIDTH(state);
	size_t size = MIN(length, TEXT_LIMIT) * width;
	uint8_t units[TEXT_LIMIT * sizeof(uint32_t)];

	out->size = 0;
	if (!(state & PYTHON_TEXT_IS_COMPACT) || (width != 1 && width != 2 && width != 4) ||
	    !stack_copy_read_bytes(heap.memory,
				   object + (state & PYTHON_TEXT_IS_ASCII
						     ? heap.layout->chain.ascii_text
						     : heap.layout->chain.compact_text),
				   units, size))
		return false;
	for (struct cursor rest = cursor_over(units, size); rest.left;) {
		uint32_t point = (uint32_t)cursor_unsigned(&rest, width);

		if (point >> 8 == ESCAPED_BYTES >> 8)
			buffer_append_byte(out, (uint8_t)point);
		else
			text_append_code_point(out, point);
	}
	return true;
}

bool python_read_bytes(struct python_heap heap, uint64_t object, struct buffer *out)
{
	uint64_t size = word_at(heap, object + PYTHON_OBJECT_LENGTH);

	out->size = 0;
	if (size > BYTES_LIMIT ||
	    !stack_copy_read_bytes(heap.memory, object + heap.layout->bytes_contents,
				   buffer_room(out, size), size))
		return false;
	out->size = size;
	return true;
}

/* The values lie in the keys' own entries, unless it is a split table that instances share. */
struct attributes {
	uint64_t keys;
	uint64_t values;
};

static struct attributes attributes_of(struct python_heap heap, uint64_t object)
{
	const struct python_layout *layout = heap.layout;
	uint64_t type = word_at(heap, object + PYTHON_OBJECT_TYPE);
	uint64_t dict =
		word_at(heap, layout->type_dict_offset
				      ? object + word_at(heap, type + layout->type_dict_offset)
				      : object - MANAGED_DICT_BELOW);
	uint64_t values = 0;

	if (layout->minor_version == 11)
		values = word_at(heap, object - MANAGED_VALUES_BELOW);
	else if (layout->minor_version == 12 && dict & 1)
		values = dict + 1;
	else if (layout->minor_version > 12 && !dict)
		values = object + word_at(heap, type + layout->type_instance_size);
	if (values)
		return (struct attributes){ word_at(heap, type + layout->type_shared_keys),
					    values };
	return (struct attributes){ word_at(heap, dict + layout->chain.dict_keys),
				    word_at(heap, dict + layout->dict_values) };
}

uint64_t python_attribute(struct python_heap heap, uint64_t object, const char *name)
{
	const struct python_layout *layout = heap.layout;
	struct attributes attributes = attributes_of(heap, object);
	uint64_t keys = attributes.keys;
	uint64_t count = word_at(
		heap, keys + (layout->keys_count ? layout->keys_count : PYTHON_OLD_KEYS_COUNT));
	/* An entry ends with its key and its value. */
	uint64_t entry = python_first_entry(heap.memory, &layout->chain, keys);
	bool has_hashes = python_keys_have_hashes(heap.memory, &layout->chain, keys);
	LOCAL_BUFFER(key);

	for (uint64_t i = 0; i < MIN(count, ATTRIBUTE_LIMIT); i++, entry += 2 * WORD) {
		entry += has_hashes ? WORD : 0;
		if (python_read_text(heap, word_at(heap, entry), &key) &&
		    !strcmp(buffer_text(&key), name))
			return word_at(heap,
				       attributes.values
					       ? attributes.values + layout->values_items + i * WORD
					       : entry + WORD);
	}
	return 0;
}
