#include "formats/ctf/tsdl_writer.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/memory.h"
#include "formats/ctf/metadata.h"
#include "formats/ctf/thread_identity.h"

static void put_string(struct buffer *text, const char *string)
{
	buffer_append_byte(text, '"');
	for (const uint8_t *at = (const uint8_t *)string; *at; at++)
		buffer_format(text,
			      *at == '"' || *at == '\\' ? "\\%c"
			      : *at < ' '		? "\\%03o"
							: "%c",
			      *at);
	buffer_append_byte(text, '"');
}

static void put_setting(struct buffer *text, const char *name, const char *value)
{
	buffer_format(text, "\t%s = ", name);
	put_string(text, value);
	buffer_append_text(text, ";\n");
}

/* Trace Compass chooses its analyses by the tracer's name and version. */
static void describe_environment(const struct ctf_identity *identity, struct buffer *text)
{
	struct utsname system = { 0 };
	struct stat pid_namespace;

	uname(&system);
	buffer_append_text(text, "env {\n");
	put_setting(text, "hostname", system.nodename);
	put_setting(text, "domain", identity->is_kernel ? "kernel" : "ust");
	put_setting(text, "sysname", system.sysname);
	put_setting(text, "kernel_release", system.release);
	put_setting(text, "trace_name", identity->name);
	put_setting(text, "producer", "sonde " SONDE_VERSION);
	if (!stat("/proc/self/ns/pid", &pid_namespace))
		buffer_format(text, "\t%s = %ju;\n", CTF_ENV_PID_NAMESPACE,
			      (uintmax_t)pid_namespace.st_ino);
	if (identity->clock_steps)
		ctf_clock_steps_describe(identity->clock_steps, text);
	put_setting(text, "tracer_name", identity->is_kernel ? "lttng-modules" : "lttng-ust");
	buffer_append_text(
		text,
		"\ttracer_major = 2;\n\ttracer_minor = 13;\n\ttracer_patchlevel = 0;\n};\n\n");
}

static void describe_clock(const struct ctf_identity *identity, struct buffer *text)
{
	LOCAL_BUFFER(boot);

	buffer_append_text(text, "clock {\n\tname = \"monotonic\";\n");
	if (file_read_trusted(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &boot))
		buffer_format(text, "\tuuid = \"%.36s\";\n", buffer_text(&boot));
	buffer_format(text,
		      "\tfreq = 1000000000;\n\toffset = %" PRIu64 ";\n\tabsolute = true;\n};\n\n",
		      identity->clock_offset);
	for (unsigned size = 32; size <= 64; size *= 2)
		buffer_format(text,
			      "typealias integer { size = %u; align = 8; map = "
			      "clock.monotonic.value; } := time%u_t;\n",
			      size, size);
}

void ctf_describe_trace(const struct ctf_identity *identity, struct buffer *text)
{
	buffer_append_text(text, "/* CTF 1.8 */\n\n");
	for (unsigned size = 8; size <= 64; size *= 2)
		buffer_format(text,
			      "typealias integer { size = %u; align = 8; signed = false; } := "
			      "uint%u_t;\n",
			      size, size);
	buffer_append_text(
		text, "\ntrace {\n\tmajor = 1;\n\tminor = 8;\n\tbyte_order = le;\n\tuuid = \"");
	for (size_t i = 0; i < CTF_UUID_SIZE; i++)
		buffer_format(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
			      identity->uuid[i]);
	buffer_append_text(
		text, "\";\n\tpacket.header := struct {\n"
		      "\t\tuint32_t magic;\n\t\tuint8_t uuid[16];\n"
		      "\t\tuint32_t stream_id;\n\t\tuint64_t stream_instance_id;\n\t};\n};\n\n");
	describe_environment(identity, text);
	describe_clock(identity, text);
}

static void put_integer(struct buffer *text, const struct sonde_trace_field *field)
{
	buffer_format(text, "integer { size = %u; align = 8; signed = %s;%s%s%s }",
		      8U * field->size, field->flags & SONDE_FLAG_SIGNED ? "true" : "false",
		      field->flags & SONDE_FLAG_HEX ? " base = 16;" : "",
		      field->flags & SONDE_FLAG_BIG_ENDIAN ? " byte_order = be;" : "",
		      field->flags & SONDE_FLAG_TEXT ? " encoding = UTF8;" : "");
}

static uint64_t fitted(const struct sonde_trace_field *field, uint64_t value)
{
	unsigned bits = 8U * field->size;

	return field->flags & SONDE_FLAG_SIGNED ? (uint64_t)sign_extend(value, bits)
						: value & UINT64_MAX >> (64 - bits);
}

static void put_enumeration(struct buffer *text, const struct sonde_trace_field *field)
{
	bool is_signed = field->flags & SONDE_FLAG_SIGNED;

	buffer_append_text(text, "enum : ");
	put_integer(text, field);
	buffer_append_text(text, " {\n");
	for (const struct sonde_trace_label *label = field->labels; label->name; label++) {
		uint64_t first = fitted(field, label->first);
		uint64_t last = fitted(field, label->last);

		buffer_append_text(text, "\t\t\t");
		put_string(text, label->name);
		buffer_format(text, is_signed ? " = %" PRId64 : " = %" PRIu64, first);
		if (is_signed ? (int64_t)last > (int64_t)first : last > first)
			buffer_format(text, is_signed ? " ... %" PRId64 : " ... %" PRIu64, last);
		buffer_append_text(text, ",\n");
	}
	buffer_append_text(text, "\t\t}");
}

/* A reader refuses the whole trace for one name that is odd or repeated. The caller frees it. */
static char *take_name(struct map *taken, const char *format, const char *wanted)
{
	AUTO_FREE char *plain = string_format(format, wanted);

	for (char *at = plain; *at; at++)
		*at = isalnum((unsigned char)*at) ? *at : '_';
	for (size_t number = 1;; number++) {
		AUTO_FREE char *name =
			number == 1 ? string_copy(plain)
				    : string_format("%s_%zu", plain, taken->count + number);
		uint64_t key = hash_bytes(name, strlen(name));

		if (!map_get(taken, key)) {
			map_put(taken, key, taken);
			return TAKE(name);
		}
	}
}

static void put_field(struct buffer *text, const struct sonde_trace_field *field, struct map *taken)
{
	AUTO_FREE char *length = field->kind == SONDE_KIND_SEQUENCE
					 ? take_name(taken, "__%s_length", field->name)
					 : NULL;
	AUTO_FREE char *name = take_name(taken, "_%s", *field->name ? field->name : "field");

	if (length)
		buffer_format(text, "\t\tuint%u_t %s;\n", 8U * field->length_size, length);
	buffer_append_text(text, "\t\t");
	if (field->kind == SONDE_KIND_STRING)
		buffer_append_text(text, "string");
	else if (field->kind == SONDE_KIND_FLOAT)
		buffer_format(text, "floating_point { %s align = 8; }",
			      field->size == sizeof(float) ? "exp_dig = 8; mant_dig = 24;"
							   : "exp_dig = 11; mant_dig = 53;");
	else if (field->labels && field->labels->name)
		put_enumeration(text, field);
	else
		put_integer(text, field);
	buffer_format(text, " %s", name);
	if (length)
		buffer_format(text, "[%s]", length);
	if (field->kind == SONDE_KIND_ARRAY)
		buffer_format(text, "[%" PRIu32 "]", field->count);
	buffer_append_text(text, ";\n");
}

static void put_structure(struct buffer *text, const char *scope,
			  const struct sonde_trace_field *field)
{
	CLEANUP(map_deinit) struct map taken = { 0 };

	buffer_format(text, "\t%s := struct {\n", scope);
	for (; field->kind; field++) {
		if (!(field->flags & SONDE_FLAG_UNWRITTEN))
			put_field(text, field, &taken);
	}
	buffer_append_text(text, "\t};\n");
}

/*
 * The event header has the shape of LTTng's large header, and its compact form the bytes of a plain
 * one.
 */
static void describe_extensible_header(struct buffer *text)
{
	buffer_format(text,
		      "\t\tenum : uint16_t { compact = 0 ... %d, extended = %d } id;\n"
		      "\t\tvariant <id> {\n\t\t\tstruct { time32_t timestamp; } compact;\n"
		      "\t\t\tstruct {\n\t\t\t\tstruct { uint64_t id; } %s;\n"
		      "\t\t\t\tstruct { uint64_t id; } %s;\n"
		      "\t\t\t\tuint16_t id;\n\t\t\t\ttime32_t timestamp;\n"
		      "\t\t\t} extended;\n\t\t} v;\n\t};\n",
		      CTF_EXTENDED_HEADER - 1, CTF_EXTENDED_HEADER, CTF_PROCESS_IDENTITY_FIELD,
		      CTF_THREAD_IDENTITY_FIELD);
}

void ctf_describe_stream(const struct ctf_identity *identity, uint32_t id,
			 const struct sonde_trace_field *contexts, struct buffer *text)
{
	buffer_format(text,
		      "\nstream {\n\tid = %" PRIu32 ";\n\tpacket.context := struct {\n"
		      "\t\ttime64_t timestamp_begin;\n\t\ttime64_t timestamp_end;\n"
		      "\t\tuint64_t content_size;\n\t\tuint64_t packet_size;\n"
		      "\t\tuint64_t packet_seq_num;\n\t\tuint64_t events_discarded;\n"
		      "\t\tuint32_t cpu_id;\n\t};\n"
		      "\tevent.header := struct {\n",
		      id);
	if (contexts->kind && !strcmp(contexts->name, CTF_THREAD_FIELD))
		buffer_format(text, "\t\tstruct { uint32_t id; } %s;\n", contexts++->name);
	if (identity->is_kernel)
		buffer_append_text(text, "\t\tuint16_t id;\n\t\ttime32_t timestamp;\n\t};\n");
	else
		describe_extensible_header(text);
	if (contexts->kind)
		put_structure(text, "event.context", contexts);
	buffer_append_text(text, "};\n");
}

void ctf_describe_event(const struct sonde_trace_event *event, struct buffer *text)
{
	put_setting(text, "name", event->name);
	if (event->level >= 0)
		buffer_format(text, "\tloglevel = %d;\n", event->level);
	if (event->uri && *event->uri)
		put_setting(text, "model.emf.uri", event->uri);
	put_structure(text, "fields", event->fields);
	buffer_append_text(text, "};\n");
}
