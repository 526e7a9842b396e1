#include "formats/named_frames.h"

#include "base/text.h"
#include "recording/format.h"

#define UNKNOWN "[unknown]"
/* The top half of the address space, on 64-bit machines. */
#define KERNEL_ADDRESS_DIGITS "ffff"
#define LONGEST_ADDRESS 16

string_id intern_line(struct profile *profile, struct line text)
{
	return strings_intern_sized(&profile->strings, text.text, strnlen(text.text, text.size));
}

uint16_t find_event(struct profile *profile, struct line name)
{
	vector_each(event, &profile->events) {
		if (line_is(name, profile_text(profile, event->name)))
			return (uint16_t)(event - profile->events.items);
	}
	if (profile->events.count == RECORDING_EVENT_LIMIT)
		name = (struct line){ UNKNOWN, strlen(UNKNOWN) };
	if (profile->events.count <= RECORDING_EVENT_LIMIT)
		vector_push(&profile->events, { .name = intern_line(profile, name) });
	return (uint16_t)(profile->events.count - 1);
}

static string_id name_of(struct profile *profile, struct named_frame frame, string_id path)
{
	const char *library = text_base_name(profile_text(profile, path));

	if (frame.name.size && !line_is(frame.name, UNKNOWN))
		return intern_line(profile, frame.name);
	AUTO_FREE char *stand_in =
		string_format(*library == '[' ? "%s" : "[%s]", *library ? library : "unknown");

	return strings_intern(&profile->strings, stand_in);
}

location_id named_frame_locate(struct profile *profile, struct named_frame frame)
{
	struct module module = { .path = intern_line(profile, frame.library),
				 .kind = frame.kind,
				 .symbol_quality = SYMBOLS_SYMTAB };
	struct source_frame source = { .function = name_of(profile, frame, module.path) };
	uint64_t start = (uint64_t)source.function << 32;
	location_id id = profile_intern_location(
		profile, profile_intern_module(profile, module),
		start + (frame.offset <= UINT32_MAX ? frame.offset : 0), start);

	if (!profile->locations.items[id].frame_count)
		profile_name_location(profile, id, start, &source, 1);
	return id;
}

enum module_kind kind_of_library(struct line path)
{
	static const char *const not_kernel[] = { UNKNOWN,  "[vdso", "[vsyscall]", "[heap]",
						  "[stack", "[anon", "[uprobes]" };

	if (line_starts_with(path, "[JIT]") ||
	    (line_ends_with(path, ".map") && line_find(path, "perf-") < path.size) ||
	    line_find(path, "/jitted-") < path.size)
		return MODULE_JIT;
	for (size_t i = 0; i < COUNT_OF(not_kernel); i++) {
		if (line_starts_with(path, not_kernel[i]))
			return MODULE_NATIVE;
	}
	bool is_kernel = line_starts_with(path, "[") || line_find(path, "vmlinux") < path.size ||
			 line_ends_with(path, ".ko") || line_find(path, ".ko.") < path.size;

	return is_kernel ? MODULE_KERNEL : MODULE_NATIVE;
}

uint64_t take_function_offset(struct line *name)
{
	const char *plus = memrchr(name->text, '+', name->size);
	uint64_t offset;

	if (!plus || plus == name->text)
		return 0;
	struct line digits = line_part(*name, (size_t)(plus - name->text) + 1, name->size);
	bool is_hex = line_starts_with(digits, "0x");

	if (!line_parse_number(is_hex ? line_part(digits, 2, digits.size) : digits,
			       is_hex ? 16 : 10, &offset))
		return 0;
	name->size -= digits.size + 1;
	return offset;
}

/* A path may hold spaces and parentheses, as in "(/opt/my app/lib.so (deleted))". */
static struct line take_library(struct line *rest)
{
	size_t depth = 0;

	for (size_t i = line_ends_in(*rest, ')') ? rest->size : 0; i--;) {
		depth += (size_t)((rest->text[i] == ')') - (rest->text[i] == '('));
		if (depth)
			continue;
		if (i && !is_blank(rest->text[i - 1]))
			break;
		struct line library = line_part(*rest, i + 1, rest->size - 1);

		*rest = line_trim(line_part(*rest, 0, i));
		return library;
	}
	return line_part(*rest, 0, 0);
}

bool parse_perf_frame(struct line line, struct named_frame *frame)
{
	struct line address = line_take_word(&line);
	uint64_t value;

	if (!line_parse_number(address, 16, &value))
		return false;
	*frame = (struct named_frame){ .name = line_trim(line) };
	frame->library = take_library(&frame->name);
	frame->kind = address.size == LONGEST_ADDRESS &&
				      line_starts_with(address, KERNEL_ADDRESS_DIGITS) &&
				      !line_is(frame->library, "[vsyscall]")
			      ? MODULE_KERNEL
			      : kind_of_library(frame->library);
	if (!frame->name.size && !frame->library.size)
		frame->name = address;
	frame->offset = take_function_offset(&frame->name);
	return true;
}

static bool is_kernel_module(struct line name)
{
	return line_is(name, "vmlinux") || line_is(name, "unix") || line_is(name, "genunix") ||
	       line_is(name, "kernel") || line_is(name, "mach_kernel");
}

struct named_frame parse_dtrace_frame(struct line text)
{
	size_t backquote = line_find(text, "`");
	struct named_frame frame = { text, line_part(text, 0, 0), MODULE_NATIVE, 0 };

	if (backquote < text.size) {
		frame.library = line_part(text, 0, backquote);
		frame.name = line_part(text, backquote + 1, text.size);
		frame.kind = is_kernel_module(frame.library) ? MODULE_KERNEL : MODULE_NATIVE;
	}
	frame.offset = take_function_offset(&frame.name);
	return frame;
}
