#include "formats/text/stackcollapse_names.h"

#include <ctype.h>

static size_t span_of(struct line line, size_t from, int (*belongs)(int))
{
	while (from < line.size && belongs((unsigned char)line.text[from]))
		from++;
	return from;
}

static size_t span_back(struct line line, size_t from, int (*belongs)(int))
{
	while (from && belongs((unsigned char)line.text[from - 1]))
		from--;
	return from;
}

static int is_slash(int character)
{
	return character == '/';
}

static int is_word_character(int character)
{
	return isalnum(character) || character == '_';
}

static int is_not_space(int character)
{
	return !isspace(character);
}

static int is_lower_hex(int character)
{
	return isxdigit(character) && !isupper(character);
}

/* The event is the last word, if a colon comes before it with at most a number between. */
static void find_event(struct line line, struct collapse_header *header)
{
	size_t end = span_back(line, line.size, isspace);
	size_t start = span_back(line, end, is_not_space);
	size_t period_end = span_back(line, start, isspace);
	size_t period_start = span_back(line, period_end, isdigit);
	size_t colon = span_back(line, period_start, isspace);

	if (end - start < 2 || line.text[end - 1] != ':' || !colon || line.text[colon - 1] != ':')
		return;
	header->event = line_part(line, start, end - 1);
	if (!line_parse_number(line_part(line, period_start, period_end), 10, &header->period) ||
	    !header->period)
		header->period = 1;
}

/* The name is at least two characters, and ends before the first number that stands alone. */
bool collapse_parse_header(struct line line, struct collapse_header *header)
{
	if (!line.size || isspace((unsigned char)line.text[0]))
		return false;
	for (size_t end = 2; end < line.size; end++) {
		size_t first = span_of(line, end, isspace);

		if (first == end)
			continue;
		size_t first_end = span_of(line, first, isdigit);
		size_t second = span_of(line, first_end, is_slash);
		size_t second_end = span_of(line, second, isdigit);

		if (first_end == first || span_of(line, second_end, isspace) == second_end)
			continue;
		*header = (struct collapse_header){ line_part(line, 0, end),
						    line_part(line, first, first_end),
						    line_part(line, second, second_end),
						    .period = 1 };
		if (!header->tid.size || line_is(header->tid, "0")) {
			header->tid = header->pid;
			header->pid = (struct line){ "?", 1 };
		}
		find_event(line, header);
		return true;
	}
	return false;
}

void collapse_name_thread(const struct collapse_header *header, const struct collapse_style *style,
			  struct buffer *name)
{
	name->size = 0;
	buffer_append(name, header->name.text, header->name.size);
	for (size_t i = 0; i < name->size; i++)
		name->data[i] = name->data[i] == ' ' ? '_' : name->data[i];
	if (style->shows_pid || style->shows_tid) {
		buffer_append_byte(name, '-');
		buffer_append(name, header->pid.text, header->pid.size);
	}
	if (style->shows_tid) {
		buffer_append_byte(name, '/');
		buffer_append(name, header->tid.text, header->tid.size);
	}
}

struct frame_parts {
	struct line address;
	struct line function;
	struct line library;
};

/* The library runs from the last " (" to the last ")". The function gets at least one character. */
static bool split_frame(struct line line, struct frame_parts *parts)
{
	const char *closing = memrchr(line.text, ')', line.size);
	size_t start = span_of(line, 0, isspace);
	size_t opening = closing ? (size_t)(closing - line.text) : 0;

	while (opening > 1 && !(line.text[opening - 2] == ' ' && line.text[opening - 1] == '('))
		opening--;
	if (opening < start + 4)
		return false;
	size_t function_end = opening - 2;
	size_t address_end = MIN(span_of(line, start, is_word_character), function_end - 1);

	parts->address = line_part(line, start, address_end);
	parts->function = line_part(
		line, MIN(span_of(line, address_end, isspace), function_end - 1), function_end);
	parts->library = line_part(line, opening, (size_t)(closing - line.text));
	size_t offset = span_back(parts->function, parts->function.size, is_lower_hex);

	if (offset < parts->function.size &&
	    line_ends_with(line_part(parts->function, 0, offset), "+0x"))
		parts->function.size = offset - strlen("+0x");
	return parts->address.size;
}

static bool contains(struct line line, const char *text)
{
	return line_find(line, text) < line.size;
}

/* All from the first parenthesis goes, except in a Go method and "(anonymous namespace)". */
static struct line without_parameters(struct line name)
{
	size_t receiver = line_find(name, ".(");

	if (receiver < name.size && contains(line_part(name, receiver + 2, name.size), ")."))
		return name;
	for (size_t i = 0; i < name.size; i++) {
		if (name.text[i] == '(' &&
		    !line_starts_with(line_part(name, i, name.size), "(anonymous namespace)"))
			return line_part(name, 0, i);
	}
	return name;
}

static void name_unknown(const struct frame_parts *parts, const struct collapse_style *style,
			 struct buffer *name)
{
	struct line library = line_is(parts->library, "[unknown]")
				      ? line_part(parts->library, 1, parts->library.size - 1)
				      : parts->library;
	const char *slash = memrchr(library.text, '/', library.size);

	library = line_part(library, slash ? (size_t)(slash - library.text) + 1 : 0, library.size);
	buffer_format(name, "[%.*s", (int)library.size, library.text);
	if (style->shows_addresses)
		buffer_format(name, " <%.*s>", (int)parts->address.size, parts->address.text);
	buffer_append_byte(name, ']');
}

static bool is_perf_map(struct line library)
{
	size_t digits = MIN(line_find(library, "/tmp/perf-") + strlen("/tmp/perf-"), library.size);
	size_t end = span_of(library, digits, isdigit);

	return end > digits && line_starts_with(line_part(library, end, library.size), ".map");
}

static const char *mark_for(struct line library, const struct collapse_style *style,
			    bool is_inlined)
{
	if (is_inlined)
		return "_[i]";
	if (style->marks_kernel &&
	    (line_starts_with(library, "[") || line_ends_with(library, "vmlinux")) &&
	    !contains(library, "unknown"))
		return "_[k]";
	return style->marks_jit && is_perf_map(library) ? "_[j]" : "";
}

static void append_function(struct line function, const char *mark, bool is_java,
			    struct buffer *name)
{
	LOCAL_BUFFER(tidy);

	function = without_parameters(function);
	for (size_t i = 0; i < function.size; i++) {
		if (function.text[i] != '"' && function.text[i] != '\'')
			buffer_append_byte(
				&tidy, function.text[i] == ';' ? ':' : (uint8_t)function.text[i]);
	}
	const char *text = buffer_text(&tidy);

	buffer_append_text(name, text + (is_java && *text == 'L' && strchr(text, '/')));
	if (!strcmp(mark, "_[k]") || !strstr(text, mark))
		buffer_append_text(name, mark);
}

enum collapsed_frame collapse_name_frame(struct line line, const struct collapse_style *style,
					 bool is_java, struct buffer *name)
{
	struct frame_parts parts;

	if (!split_frame(line, &parts))
		return NOT_A_FRAME;
	struct line rest = parts.function;

	while (line_ends_with(rest, "->"))
		rest.size -= 2;
	if (!rest.size || rest.text[0] == '(')
		return FRAME_DROPPED;
	/* Java's agent writes inlined methods as outer->inner. */
	for (bool is_inlined = false; rest.size; is_inlined = true) {
		struct line function = line_part(rest, 0, line_find(rest, "->"));
		LOCAL_BUFFER(unknown);

		rest = line_part(rest, MIN(function.size + 2, rest.size), rest.size);
		if (line_is(function, "[unknown]")) {
			name_unknown(&parts, style, &unknown);
			function = (struct line){ unknown.data, unknown.size };
		}
		if (is_inlined)
			buffer_append_byte(name, ';');
		append_function(function, mark_for(parts.library, style, is_inlined), is_java,
				name);
	}
	return FRAME_NAMED;
}
