#include "runtimes/hotspot/methods.h"

#include <ctype.h>

#include "base/text.h"

#define WORD sizeof(uint64_t)
#define BODY_HEADER_LIMIT 128
#define HAS_LINES 1
#define LONG_STEP 0xff
#define LINE_STEP_BITS 3
#define LINE_TABLE_LIMIT (512 * KIB)

void java_method_deinit(struct java_method *method)
{
	buffer_deinit(&method->holder);
	buffer_deinit(&method->name);
	buffer_deinit(&method->signature);
	buffer_deinit(&method->file);
	buffer_deinit(&method->lines);
}

/* Modified UTF-8 writes a character beyond 16 bits as two surrogates of three bytes each. */
static void join_surrogates(struct buffer *text)
{
	const uint8_t *bytes = (const uint8_t *)text->data;
	struct buffer joined = { 0 };

	if (!text->size || !memchr(bytes, 0xed, text->size))
		return;
	for (size_t i = 0; i < text->size; i++) {
		const uint8_t *pair = bytes + i;

		if (text->size - i < 6 || pair[0] != 0xed || pair[1] >> 4 != 0xa ||
		    pair[3] != 0xed) {
			buffer_append_byte(&joined, *pair);
			continue;
		}
		text_append_code_point(
			&joined, 0x10000U + ((pair[1] & 0xfU) << 16 | (pair[2] & 0x3fU) << 10 |
					     (pair[4] & 0xfU) << 6 | (pair[5] & 0x3fU)));
		i += 5;
	}
	buffer_deinit(text);
	*text = joined;
}

static bool read_symbol(struct jvm *jvm, uint64_t symbol, struct buffer *out)
{
	uint16_t length = symbol ? (uint16_t)jvm_get(jvm, symbol, JVM_SYMBOL_LENGTH) : 0;

	if (!length ||
	    !jvm_read_buffer(jvm, symbol + jvm_place(jvm, JVM_SYMBOL_TEXT), length, out) ||
	    memchr(out->data, 0, length))
		return false;
	join_surrogates(out);
	return buffer_text(out);
}

static bool read_constant(struct jvm *jvm, uint64_t pool, uint64_t index, struct buffer *out)
{
	uint64_t symbol = 0;

	return index &&
	       remote_memory_read(&jvm->memory, pool + jvm_place(jvm, JVM_POOL_SIZE) + index * WORD,
				  &symbol, WORD) &&
	       read_symbol(jvm, symbol & ~1ULL, out);
}

bool java_method_read(struct jvm *jvm, uint64_t address, struct java_method *method)
{
	uint8_t bytes[BODY_HEADER_LIMIT];
	struct span copy = { bytes, MIN(jvm_place(jvm, JVM_BODY_SIZE), sizeof(bytes)) };
	uint64_t body = address && address % WORD == 0 ? jvm_get(jvm, address, JVM_METHOD_BODY) : 0;

	if (!body || !remote_memory_read(&jvm->memory, body, bytes, copy.size))
		return false;
	uint64_t pool = jvm_member(jvm, copy, JVM_BODY_POOL);
	uint64_t class = jvm_get(jvm, pool, JVM_POOL_CLASS);
	uint64_t end = body + jvm_member(jvm, copy, JVM_BODY_WORDS) * WORD;

	if (!read_constant(jvm, pool, jvm_member(jvm, copy, JVM_BODY_SIGNATURE),
			   &method->signature) ||
	    *method->signature.data != '(' ||
	    !read_constant(jvm, pool, jvm_member(jvm, copy, JVM_BODY_NAME), &method->name) ||
	    !read_symbol(jvm, jvm_get(jvm, class, JVM_CLASS_NAME), &method->holder))
		return false;
	if (!read_constant(jvm, pool,
			   jvm_has(jvm, JVM_POOL_SOURCE_FILE)
				   ? jvm_get(jvm, pool, JVM_POOL_SOURCE_FILE)
				   : jvm_get(jvm, class, JVM_CLASS_SOURCE_FILE),
			   &method->file))
		method->file.size = 0;
	buffer_text(&method->file);
	method->bytecodes = body + copy.size;
	method->bytecode_count = (uint32_t)jvm_member(jvm, copy, JVM_BODY_CODE_SIZE);
	uint64_t lines = method->bytecodes + method->bytecode_count;

	if (jvm_member(jvm, copy, JVM_BODY_FLAGS) & HAS_LINES && lines < end)
		jvm_read_buffer(jvm, lines, MIN(end - lines, LINE_TABLE_LIMIT), &method->lines);
	return true;
}

static uint32_t take_signed(const struct jvm *jvm, struct cursor *stream)
{
	uint32_t folded = jvm_take_number(jvm, stream);

	return folded >> 1 ^ -(folded & 1);
}

/* The line number table is in the order of the source, not of the bytecode. */
uint32_t java_method_line(const struct jvm *jvm, const struct java_method *method,
			  uint32_t bytecode)
{
	struct cursor table = cursor_over(method->lines.data, method->lines.size);
	uint32_t best_start = 0;
	uint32_t best = 0;
	uint32_t start = 0;
	uint32_t line = 0;

	for (uint8_t step; (step = cursor_u8(&table));) {
		start += step == LONG_STEP ? take_signed(jvm, &table) : step >> LINE_STEP_BITS;
		line += step == LONG_STEP ? take_signed(jvm, &table)
					  : step % (1U << LINE_STEP_BITS);
		if (start <= bytecode && (start > best_start || !best)) {
			best_start = start;
			best = line;
		}
	}
	return best;
}

void java_method_append_class(const struct java_method *method, struct buffer *out)
{
	const char *name = method->holder.data;
	const char *number = strstr(name, "+0x");

	if (!number && strrchr(name, '/') &&
	    (isdigit((unsigned char)strrchr(name, '/')[1]) || strrchr(name, '/')[1] == '-'))
		number = strrchr(name, '/');
	for (; *name && name != number; name++)
		buffer_append_byte(out, *name == '/' ? '.' : (uint8_t)*name);
}

void java_method_append_path(const struct java_method *method, struct buffer *out)
{
	LOCAL_BUFFER(class);

	if (!method->file.size)
		return;
	java_method_append_class(method, &class);
	const char *dot = strrchr(buffer_text(&class), '.');

	if (dot)
		buffer_append(out, method->holder.data, (size_t)(dot - class.data) + 1);
	buffer_append_text(out, method->file.data);
}

/* Reads one field descriptor, as in section 4.3.2 of the JVM's specification. Returns the rest. */
static const char *append_type(const char *descriptor, struct buffer *out)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const primitives[] = { "byte", "char", "double", "float",
						  "int",  "long", "short",  "boolean" };
	size_t dimensions = strspn(descriptor, "[");
	const char *next = descriptor + dimensions;

	if (*next == 'L') {
		for (next++; *next && *next != ';'; next++)
			buffer_append_byte(out, *next == '/' ? '.' : (uint8_t)*next);
	} else if (*next && strchr(letters, *next)) {
		buffer_append_text(out, primitives[strchr(letters, *next) - letters]);
	}
	while (dimensions--)
		buffer_append_text(out, "[]");
	return *next ? next + 1 : next;
}

void java_method_append_parameters(const struct java_method *method, struct buffer *out)
{
	const char *first = method->signature.data + 1;

	buffer_append_byte(out, '(');
	for (const char *next = first; *next && *next != ')';) {
		if (next != first)
			buffer_append_text(out, ", ");
		next = append_type(next, out);
	}
	buffer_append_byte(out, ')');
}
