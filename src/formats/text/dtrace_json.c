#include "formats/text/dtrace_json.h"

#include <inttypes.h>
#include <json-c/json.h>

#include "base/json_byte_mark.h"
#include "base/map.h"
#include "base/text.h"
#include "formats/named_frames.h"
#include "model/stack_builder.h"
#include "model/trace/trace_event.h"

/* The rows of an aggregation are printed again and again, and the last print holds. */
struct counted_row {
	stack_id stack;
	thread_id thread;
	uint32_t event;
	string_id keys; /* those that are no stack, as text in the reader's `row_keys` */
	/* The key ends here. */
	uint64_t value;
};

struct reader {
	const struct import *import;
	struct profile *profile;
	json_tokener *tokener;
	struct buffer unmarked;
	struct map classes;   /* plus 1, by the hash of their name and fields */
	struct map returning; /* by hash, the functions whose return is traced */
	struct stack_builder stack;
	INTERN_TABLE(struct counted_row) rows;
	struct strings row_keys;
	/* The event that is being read: */
	struct buffer signature;
	VECTOR(struct trace_field) fields;
	VECTOR(struct trace_value) values;
	struct trace_event last_firing;
	uint64_t last_probe;
};

bool dtrace_json_detect(struct line line)
{
	line = line_trim(line);
	return line_starts_with(line, "{") && line_find(line, "\"type\"") < line.size &&
	       line_find(line, "\"time\"") < line.size;
}

static const char *text_in(json_object *object, const char *name)
{
	const char *text = json_object_get_string(json_object_object_get(object, name));

	return text ? text : "";
}

static uint64_t number_in(json_object *object, const char *name)
{
	return json_object_get_uint64(json_object_object_get(object, name));
}

static size_t length_of(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static struct line line_of(const char *text)
{
	return (struct line){ text ? text : "", text ? strlen(text) : 0 };
}

/* A string is taken as it is. What printf() printed loses its padding and its newline. */
static struct line text_of(json_object *item)
{
	json_object *printed = json_object_object_get(item, "text");
	json_object *shown = printed ? printed : item;
	struct line text = line_of(json_object_get_string(shown));

	if (json_object_is_type(shown, json_type_string))
		text.size = (size_t)json_object_get_string_len(shown);
	if (!printed)
		return text;
	text = line_trim(text);
	text.size -= line_ends_in(text, '\n');
	return text;
}

static void add_field(struct reader *reader, const char *name, size_t number, json_object *item)
{
	bool is_integer = json_object_is_type(item, json_type_int);
	bool is_signed = is_integer && json_object_get_uint64(item) <= INT64_MAX;
	struct line text = text_of(item);
	AUTO_FREE char *numbered = number ? string_format("%s%zu", name, number + 1) : NULL;
	struct trace_field field = { strings_intern(&reader->profile->strings,
						    numbered ? numbered : name),
				     is_signed	  ? VALUE_SIGNED
				     : is_integer ? VALUE_UNSIGNED
						  : VALUE_TEXT };

	vector_push(&reader->fields, field);
	buffer_append(&reader->signature, &field, sizeof(field));
	vector_push(&reader->values, { { is_signed ? (uint64_t)json_object_get_int64(item)
						   : json_object_get_uint64(item) },
				       is_integer ? NULL : text.text,
				       text.size });
}

/* Takes the fields that have been added. */
static void deliver(struct reader *reader, const char *name, enum trace_kind trace_kind,
		    enum slice_kind kind, struct trace_event event)
{
	struct profile *profile = reader->profile;

	buffer_format(&reader->signature, "%d %s", trace_kind, name);
	uint64_t key = hash_bytes(reader->signature.data, reader->signature.size);

	if (!map_get(&reader->classes, key)) {
		map_put(&reader->classes, key,
			(void *)(uintptr_t)(trace_class_add(profile, name) + 1));
		vector_last(&profile->trace_classes).kind = trace_kind;
		vector_last(&profile->trace_classes).slice_kind = kind;
		vector_each(field, &reader->fields)
			trace_class_add_field(profile, profile_text(profile, field->name),
					      field->kind);
	}
	event.class = (uint32_t)(uintptr_t)map_get(&reader->classes, key) - 1;
	event.values = reader->values.items;
	profile_include_time(profile, event.time);
	reader->import->sink.accept_event(reader->import->sink.context, &event);
	reader->signature.size = reader->fields.count = reader->values.count = 0;
}

/* Adds the items to the event as fields, but for stacks. Gives those as one, or 0. */
static stack_id take_items(struct reader *reader, json_object *items, const char *name,
			   bool *is_cut)
{
	bool has_stack = false;

	for (size_t i = 0; i < length_of(items); i++) {
		json_object *item = json_object_array_get_idx(items, i);

		has_stack |= json_object_is_type(item, json_type_array);
		if (!json_object_is_type(item, json_type_array))
			add_field(reader, name, reader->fields.count, item);
		for (size_t j = 0; j < length_of(item); j++) {
			struct line text =
				line_of(json_object_get_string(json_object_array_get_idx(item, j)));

			*is_cut |= line_is(text, "[cut]");
			if (!line_is(text, "[cut]"))
				vector_push(&reader->stack.locations,
					    named_frame_locate(reader->profile,
							       parse_dtrace_frame(text)));
		}
	}
	if (has_stack && !reader->stack.locations.count)
		vector_push(&reader->stack.locations, 0);
	return stack_builder_finish(&reader->stack, reader->profile);
}

static uint64_t function_key(json_object *firing)
{
	uint64_t key = 0;

	for (const char *const *part =
		     (const char *const[]){ "provider", "module", "function", NULL };
	     *part; part++)
		key = hash_mix(key,
			       hash_bytes(text_in(firing, *part), strlen(text_in(firing, *part))));
	return key;
}

static enum trace_kind trace_kind_of(const struct reader *reader, json_object *firing,
				     const struct trace_event *event)
{
	const char *name = text_in(firing, "name");

	/* Each clause of a probe prints a line. */
	if (!map_get(&reader->returning, function_key(firing)) ||
	    (number_in(firing, "id") == reader->last_probe &&
	     event->time == reader->last_firing.time &&
	     event->thread == reader->last_firing.thread))
		return TRACE_KIND_POINT;
	return !strcmp(name, "entry")	 ? TRACE_KIND_BEGIN
	       : !strcmp(name, "return") ? TRACE_KIND_END
					 : TRACE_KIND_POINT;
}

static enum thread_fate fate_of(json_object *firing)
{
	const char *provider = text_in(firing, "provider");
	const char *name = text_in(firing, "name");

	if (!strcmp(provider, "syscall") && !strcmp(name, "entry"))
		return trace_fate_at_entry(text_in(firing, "function"));
	if (strcmp(provider, "proc") != 0)
		return FATE_NONE;
	if (!strcmp(name, "exec-success"))
		return FATE_EXECS;
	return TEXT_IS_ANY(name, "exit", "lwp-exit") ? FATE_EXITS : FATE_NONE;
}

static uint32_t cpu_of(json_object *firing)
{
	bool is_known =
		json_object_object_get(firing, "cpu") && number_in(firing, "cpu") <= UINT16_MAX;

	return is_known ? (uint32_t)number_in(firing, "cpu") : CPU_UNKNOWN;
}

static void take_firing(struct reader *reader, json_object *firing, bool is_fault)
{
	const char *provider = text_in(firing, "provider");
	const char *function = text_in(firing, "function");
	AUTO_FREE char *name = string_format("%s:%s:%s:%s", provider, text_in(firing, "module"),
					     function, text_in(firing, "name"));
	enum slice_kind kind = strcmp(provider, "syscall") != 0 ? SLICE_CALL : SLICE_SYSTEM_CALL;
	struct trace_event event = { number_in(firing, "time"), .cpu = cpu_of(firing) };
	bool is_cut = false;
	stack_id stack =
		take_items(reader, json_object_object_get(firing, "output"), "output", &is_cut);

	if (is_fault)
		add_field(reader, "error", 0, json_object_object_get(firing, "message"));
	else
		event.thread =
			profile_intern_thread(reader->profile, (int32_t)number_in(firing, "pid"),
					      (int32_t)number_in(firing, "tid"), NULL);
	enum trace_kind trace_kind =
		is_fault ? TRACE_KIND_POINT : trace_kind_of(reader, firing, &event);

	if (trace_kind)
		event.location = trace_locate_name(
			reader->profile, strcmp(provider, "fbt") != 0 ? kind : SLICE_KERNEL_WORK,
			function);
	event.stack = stack;
	event.cut = is_cut ? CUT_UNREADABLE : CUT_NONE;
	event.fate = is_fault ? FATE_NONE : fate_of(firing);
	deliver(reader, name, trace_kind, trace_kind ? kind : SLICE_SPAN, event);
	reader->last_firing = event;
	reader->last_probe = number_in(firing, "id");
	if (stack)
		reader->import->sink.accept(
			reader->import->sink.context,
			&(struct sample){ event.time, 1, 1, event.thread, stack, event.cpu,
					  find_event(reader->profile, line_of(name)),
					  .cut = event.cut });
}

/* Different lists of keys give different texts, which have no zero byte. */
static void append_key(struct buffer *text, const struct trace_value *key)
{
	if (!key->text) {
		buffer_format(text, "#%" PRIx64, key->number);
		return;
	}
	buffer_append_byte(text, '"');
	for (size_t i = 0; i < key->length; i++)
		buffer_format(text, "%02x", (uint8_t)key->text[i]);
}

/* A stack's first other key, if that is text, is most often execname. */
static void count_stack(struct reader *reader, const char *name, stack_id stack, uint64_t value)
{
	struct profile *profile = reader->profile;
	struct counted_row row = { stack, .event = find_event(profile, line_of(name)) };
	LOCAL_BUFFER(keys);

	vector_each(key, &reader->values) {
		append_key(&keys, key);
		if (key->text && key == reader->values.items)
			row.thread = intern_table_add(
				&profile->threads,
				(&(struct thread){
					-1, -1,
					.name = intern_line(
						profile,
						(struct line){ key->text, key->length }) }),
				sizeof(struct thread));
	}
	row.keys = strings_intern(&reader->row_keys, buffer_text(&keys));
	uint32_t id = intern_table_add(&reader->rows, &row, offsetof(struct counted_row, value));

	reader->rows.items[id].value = value;
	reader->signature.size = reader->fields.count = reader->values.count = 0;
}

static void take_row(struct reader *reader, json_object *row)
{
	const char *own_name = text_in(row, "name");
	AUTO_FREE char *name = string_format("@%s", own_name + (*own_name == '@'));
	json_object *buckets = json_object_object_get(row, "buckets");
	uint64_t value = number_in(row, "value");
	stack_id stack =
		take_items(reader, json_object_object_get(row, "keys"), "key", &(bool){ 0 });

	for (size_t i = 0; i < length_of(buckets); i++)
		value += number_in(json_object_array_get_idx(buckets, i), "count");
	if (stack) {
		count_stack(reader, name, stack, value);
		return;
	}
	add_field(reader, buckets ? "buckets" : "value", 0,
		  buckets ? buckets : json_object_object_get(row, "value"));
	deliver(reader, name, TRACE_KIND_POINT, SLICE_SPAN,
		(struct trace_event){ number_in(row, "time"), .cpu = CPU_UNKNOWN });
}

/* Puts back the bytes that are not UTF-8, which json-c lets through. */
static struct line unmark(struct buffer *out, struct line line)
{
	const size_t mark_size = strlen(JSON_BYTE_MARK);
	const size_t digits = 2;

	if (line_find(line, JSON_BYTE_MARK) == line.size)
		return line;
	out->size = 0;
	while (line.size) {
		size_t taken = MIN(line.size, *line.text == '\\' ? 2U : 1U);
		uint64_t byte;

		if (line.size >= mark_size + digits && line_starts_with(line, JSON_BYTE_MARK) &&
		    line_parse_number(line_part(line, mark_size, mark_size + digits), 16, &byte)) {
			buffer_format(out, byte < 0x80 ? "\\u%04x" : "%c", (unsigned)byte);
			taken = mark_size + digits;
		} else {
			buffer_append(out, line.text, taken);
		}
		line = line_part(line, taken, line.size);
	}
	return (struct line){ out->data, out->size };
}

static json_object *parse(struct reader *reader, struct line line)
{
	line = unmark(&reader->unmarked, line);
	json_tokener_reset(reader->tokener);
	json_object *object =
		json_tokener_parse_ex(reader->tokener, line.text, (int)MIN(line.size, INT32_MAX));

	if (json_object_is_type(object, json_type_object))
		return object;
	json_object_put(object);
	return NULL;
}

/* An entry begins a call only if something will end it. */
static void find_returns(struct reader *reader, struct span text)
{
	for (struct line line; line_take(&text, &line);) {
		json_object *firing =
			line_find(line, "\"return\"") < line.size ? parse(reader, line) : NULL;

		if (firing && !strcmp(text_in(firing, "name"), "return"))
			map_put(&reader->returning, function_key(firing), reader);
		json_object_put(firing);
	}
}

static bool take_object(struct reader *reader, json_object *object)
{
	const char *type = text_in(object, "type");

	if (TEXT_IS_ANY(type, "probe", "error"))
		take_firing(reader, object, *type == 'e');
	else if (!strcmp(type, "aggregation"))
		take_row(reader, object);
	else if (!strcmp(type, "drops"))
		profile_add_metadata(
			reader->profile, METADATA_GAP,
			"the script had %s drops of %s; `sonde dtrace` said which option to raise",
			text_in(object, "count"), text_in(object, "kind"));
	return *type;
}

struct error *dtrace_json_read(const struct import *import)
{
	struct reader reader = { import, import->profile, .tokener = json_tokener_new() };
	struct line_reader lines;

	strings_init(&reader.row_keys);
	find_returns(&reader, input_peek(import->input, SIZE_MAX));
	line_reader_init(&lines, import->input);
	for (struct line line; !import->input->refusal && line_reader_next(&lines, &line);) {
		json_object *object = line_is_comment(line) ? NULL : parse(&reader, line);

		if (!line_is_comment(line) && !take_object(&reader, object))
			line_reader_reject(&lines, line, "one JSON object with a type");
		json_object_put(object);
	}
	line_reader_deinit(&lines);
	vector_each(row, &reader.rows) {
		if (row->value)
			import->sink.accept(import->sink.context,
					    &(struct sample){ 0, row->value, row->value,
							      row->thread, row->stack, CPU_UNKNOWN,
							      .event = (uint16_t)row->event });
	}
	json_tokener_free(reader.tokener);
	map_deinit(&reader.classes);
	map_deinit(&reader.returning);
	stack_builder_deinit(&reader.stack);
	intern_table_deinit(&reader.rows);
	strings_deinit(&reader.row_keys);
	buffer_deinit(&reader.unmarked);
	buffer_deinit(&reader.signature);
	vector_deinit(&reader.fields);
	vector_deinit(&reader.values);
	return NULL;
}
