/*
 * The CPython runtime: merges Python frames into the native stack.
 *
 * CPython's frames lie in a chain of their own, and each call of the interpreter's loop runs one
 * segment of that chain. So each segment goes into the native stack just inside its loop's frame.
 * The native frames stay; views hide those that are interpreter internals.
 */
#include <bpf/bpf.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/identity/short_paths.h"
#include "runtimes/captures.h"
#include "runtimes/python/frames.h"
#include "runtimes/python/interpreter.h"
#include "runtimes/python/lines.h"
#include "runtimes/python/objects.h"
#include "runtimes/python/roles.h"
#include "unwind/runtime.h"

#define NAME_LIFETIME SECOND
/* Evicted code is read again from the process, if it is still there. */
#define CODE_CACHE_LIMIT (32 * MIB)
#define CODE_COST 512
#define THREAD_CACHE_LIMIT 16384
#define PROCESS_MAP "python_processes"

struct code {
	module_id module;
	string_id name; /* 0 for the interpreter's own shims */
	string_id file;
	string_id package_path; /* the end of `file`; 0 if unknown */
	uint32_t first_line;
	uint32_t ordinal;
	bool starts_thread;
	struct buffer lines;
	struct map locations; /* by position; the values are ids */
};

struct python {
	struct runtime runtime;
	struct python_interpreter interpreter;
	struct python_process process;
	module_id module;
	bool is_registered;
	bool has_warned;
	struct map codes; /* by identity */
	size_t codes_size;
	struct map states;
	struct map named_at; /* by thread id; the values are times */
	python_frames frames;
	id_vector merged;
};

/* From then on, BPF captures the process's frames with each of its stacks. */
static bool register_process(const struct python *python)
{
	int map = runtime_find_map(&python->runtime, PROCESS_MAP);

	return map >= 0 &&
	       !bpf_map_update_elem(map, &python->runtime.pid, &python->process, BPF_ANY);
}

static void unregister_process(const struct python *python)
{
	int map = runtime_find_map(&python->runtime, PROCESS_MAP);
	struct python_process known;

	/* Another process may have the id by now. */
	if (!bpf_map_lookup_elem(map, &python->runtime.pid, &known) &&
	    known.salt == python->process.salt)
		(void)bpf_map_delete_elem(map, &python->runtime.pid);
}

static struct runtime *create(struct runtime common, const struct mapping *mapping)
{
	struct profile *profile = common.services->profile;
	struct python_interpreter interpreter;
	struct error *unknown = python_interpreter_init(&interpreter, mapping->binary);

	if (unknown) {
		runtime_warn_unknown(common.services, mapping->binary->path, unknown->message,
				     "CPython 3.8 to 3.14");
		error_destroy(unknown);
		return NULL;
	}
	struct python *python = NEW(struct python);

	python->runtime = common;
	python->interpreter = interpreter;
	python->process = (struct python_process){ interpreter.runtime - mapping->shift,
						   interpreter.code_type - mapping->shift,
						   hash_mix(clock_now(), (uint32_t)common.pid),
						   interpreter.layout.chain };
	python->module = mapping->binary->module;
	profile->modules.items[python->module].is_interpreter = true;
	python->is_registered = register_process(python);
	return &python->runtime;
}

static void forget_codes(struct python *python)
{
	map_each(entry, &python->codes) {
		struct code *code = entry->value;

		buffer_deinit(&code->lines);
		map_deinit(&code->locations);
		free(code);
	}
	map_deinit(&python->codes);
	python->codes_size = 0;
}

static void destroy(struct runtime *runtime)
{
	struct python *python = (struct python *)runtime;

	if (python->is_registered)
		unregister_process(python);
	forget_codes(python);
	map_deinit(&python->states);
	map_deinit(&python->named_at);
	vector_deinit(&python->frames);
	vector_deinit(&python->merged);
	free(python);
}

/* "Orders.get". A decorator that renames code may leave the old qualified name on it. */
static string_id qualify(struct profile *profile, struct python_heap heap, uint64_t object,
			 const char *name)
{
	AUTO_FREE char *ending = string_format(".%s", name);
	LOCAL_BUFFER(qualified);
	bool has_scope = object && python_read_text(heap, object, &qualified) &&
			 text_ends_with(buffer_text(&qualified), ending);

	return strings_intern(&profile->strings, has_scope ? qualified.data : name);
}

/* "orders/views.py" for the module "orders.views", if `file` bears that out. */
static string_id find_package_path(struct profile *profile, struct python_heap heap,
				   uint64_t module_name, const char *file)
{
	LOCAL_BUFFER(path);

	if (!module_name || !python_read_text(heap, module_name, &path))
		return 0;
	for (char *dot = buffer_text(&path); (dot = strchr(dot, '.'));)
		*dot = '/';
	buffer_append_text(&path, path_ends_with(file, "__init__.py") ? "/__init__.py" : ".py");
	return path_ends_with(file, buffer_text(&path))
		       ? strings_intern(&profile->strings, path.data)
		       : 0;
}

/*
 * Tells apart code of one name, file and first line, alike in every process. Only expressions can
 * share a line, and what is compiled from strings, which all have a file such as "<string>".
 */
static uint32_t find_ordinal(const char *name, const char *file, const struct buffer *lines,
			     unsigned minor_version)
{
	bool has_file = *file != '<' || text_starts_with(file, "<frozen ");

	if (!lines->size || !strcmp(name, "<module>") || (has_file && *name != '<'))
		return 0;
	uint32_t position = has_file ? python_first_position(cursor_over(lines->data, lines->size),
							     minor_version)
				     : 0;

	return position ? position : (uint32_t)hash_bytes(lines->data, lines->size);
}

static struct code *learn_code(struct python *python, const struct python_frame *frame,
			       struct python_heap heap)
{
	struct profile *profile = python->runtime.services->profile;
	struct python_code_parts parts;
	LOCAL_BUFFER(name);
	LOCAL_BUFFER(file);

	if (!python_frame_code(&python->process, frame, heap.memory, &parts) ||
	    !python_read_text(heap, parts.name, &name) ||
	    !python_read_text(heap, parts.file, &file))
		return NULL;
	struct code *code = NEW(struct code);

	code->name = parts.name == parts.file && !strcmp(buffer_text(&name), "__init__")
			     ? 0
			     : qualify(profile, heap, parts.qualified_name, buffer_text(&name));
	code->file = strings_intern(&profile->strings, buffer_text(&file));
	code->module = profile_intern_module(
		profile, (struct module){ .path = code->file,
					  .kind = MODULE_SCRIPT,
					  .language = python->runtime.kind->language.name,
					  .symbol_quality = SYMBOLS_DEBUG_INFO });
	code->package_path =
		find_package_path(profile, heap, frame->module_name, buffer_text(&file));
	code->first_line = parts.first_line;
	code->starts_thread = !strcmp(buffer_text(&name), "_bootstrap") &&
			      !strcmp(text_base_name(buffer_text(&file)), "threading.py");
	if (python->codes_size < 2 * CODE_CACHE_LIMIT)
		python_read_bytes(heap, parts.lines, &code->lines);
	code->ordinal = find_ordinal(buffer_text(&name), buffer_text(&file), &code->lines,
				     heap.layout->minor_version);
	python->codes_size += CODE_COST + code->lines.capacity;
	map_put(&python->codes, frame->identity, code);
	return code;
}

/* In bytes from the start of the code. A frame that has not begun stands before that. */
static uint64_t offset_of(const struct python_layout *layout, const struct python_frame *frame)
{
	int64_t offset = (int32_t)frame->position;

	if (layout->code_instructions)
		offset = (int64_t)(frame->position - frame->code - layout->code_instructions);
	else if (layout->minor_version == 10)
		offset *= 2;
	return (uint64_t)MAX(offset, 0);
}

static location_id locate(struct python *python, struct code *code,
			  const struct python_frame *frame)
{
	const struct python_layout *layout = &python->interpreter.layout;
	struct profile *profile = python->runtime.services->profile;
	uint64_t offset = MIN(offset_of(layout, frame), UINT32_MAX);
	location_id id = (location_id)(uintptr_t)map_get(&code->locations, offset);

	if (id)
		return id;
	uint32_t line = python_line_at(cursor_over(code->lines.data, code->lines.size),
				       layout->minor_version, code->first_line, offset);
	struct source_frame source = { code->name, code->file, line ? line : code->first_line,
				       .declaration = { code->package_path,
							.line = code->first_line,
							.ordinal = code->ordinal } };

	id = profile_intern_named(profile, code->module, &source, 1);
	map_put(&code->locations, offset, (void *)(uintptr_t)id);
	return id;
}

/* Adds the segment that starts at frame `next`, and returns where the following one starts. */
static size_t add_segment(struct python *python, size_t next, struct python_heap heap,
			  const struct code **outermost)
{
	while (next < python->frames.count) {
		const struct python_frame *frame = &python->frames.items[next++];
		struct code *code = map_get(&python->codes, frame->identity);

		if (frame->code && !code)
			code = learn_code(python, frame, heap);
		if (frame->code && (!code || code->name)) {
			vector_push(&python->merged, code ? locate(python, code, frame) : 0);
			*outermost = code;
		}
		if (frame->is_entry)
			break;
	}
	return next;
}

static bool is_loop(const struct python *python, location_id id)
{
	const struct location *location = &python->runtime.services->profile->locations.items[id];

	return location->module == python->module &&
	       python_interpreter_is_in_loop(&python->interpreter, location->address);
}

static size_t count_loops(const struct python *python, const struct runtime_sample *sample)
{
	size_t count = 0;

	for (size_t i = sample->first_user; i < sample->locations->count; i++)
		count += is_loop(python, sample->locations->items[i]);
	return count;
}

/* Returns the outermost code, if it is known. */
static const struct code *merge(struct python *python, struct runtime_sample *sample, size_t loops,
				struct python_heap heap)
{
	const struct code *outermost = NULL;
	id_vector native = *sample->locations;
	size_t segments = 0;
	size_t next = 0;

	vector_each(frame, &python->frames)
		segments += frame->is_entry != 0;
	/* The innermost loop has no segment while it starts or ends. */
	bool skips_loop = !sample->cut && loops == segments + 1;

	python->merged.count = 0;
	for (size_t i = 0; i < native.count; i++) {
		if (i >= sample->first_user && is_loop(python, native.items[i])) {
			/*
			 * The outermost loop takes all frames that are left, as when they were read
			 * after the sample.
			 */
			do
				next = skips_loop ? next
						  : add_segment(python, next, heap, &outermost);
			while (loops == 1 && !sample->cut && !skips_loop &&
			       next < python->frames.count);
			skips_loop = false;
			loops--;
		}
		vector_push(&python->merged, native.items[i]);
	}
	/* Python frames are known even where the native stack is cut. */
	while (sample->cut && next < python->frames.count)
		next = add_segment(python, next, heap, &outermost);
	*sample->locations = python->merged;
	python->merged = native;
	return outermost;
}

/*
 * The Thread object lives as long as its thread, and reading by that thread's id fails once it has
 * ended.
 */
static void name_thread(struct python *python, struct runtime_sample *sample, uint64_t object)
{
	struct remote_memory *memory = &python->runtime.services->memory;
	struct python_heap heap = { &python->interpreter.layout,
				    &(struct stack_copy){ .memory = memory } };
	uint64_t named_at = (uint64_t)map_get(&python->named_at, (uint32_t)sample->raw->tid);
	LOCAL_BUFFER(name);

	if (named_at && sample->raw->time < named_at + NAME_LIFETIME)
		return;
	if (python->named_at.count > THREAD_CACHE_LIMIT)
		map_deinit(&python->named_at);
	map_put(&python->named_at, (uint32_t)sample->raw->tid, (void *)(sample->raw->time | 1));
	remote_memory_open(memory, sample->raw->tid);
	if (python_read_text(heap, python_attribute(heap, object, "_name"), &name))
		snprintf(sample->thread_name, sizeof(sample->thread_name), "%s",
			 buffer_text(&name));
}

static void read_frames_now(struct python *python, const struct raw_sample *raw,
			    struct stack_copy *memory, struct python_capture *capture)
{
	struct runtime_services *services = python->runtime.services;

	if (python->states.count > THREAD_CACHE_LIMIT)
		map_deinit(&python->states);
	python_frames_read(&python->process, raw, memory, &python->states, &python->codes, capture,
			   &python->frames);
	if (raw->stack.memory && !services->memory.refusal) /* the thread is blocked */
		return;
	services->hurried_at = raw->time;
	if (python->has_warned)
		return;
	python->has_warned = true;
	if (services->memory.refusal)
		runtime_warn_refusal(services->profile, python->runtime.kind->language.title,
				     services->memory.refusal);
	else
		profile_add_metadata_once(
			services->profile, METADATA_RUNTIME,
			"Python frames are approximate, because they are read a moment "
			"after each sample; %s",
			services->maps.find ? "they are exact for any event but a tracepoint"
					    : "they are exact as root, with BPF");
}

static void complete(struct runtime *runtime, struct runtime_sample *sample)
{
	struct python *python = (struct python *)runtime;
	const struct raw_sample *raw = sample->raw;
	struct stack_copy memory = { .memory = &runtime->services->memory };
	struct python_capture capture = { 0 };
	size_t loops = count_loops(python, sample);

	remote_memory_open(memory.memory, raw->tid);
	memory.memory->other_tid = raw->pid;
	python->frames.count = 0;
	if (python->codes_size > CODE_CACHE_LIMIT)
		forget_codes(python);
	if (raw->runtimes && raw->runtimes->python.was_tried) {
		memcpy(&capture, &raw->runtimes->python, offsetof(struct python_capture, frame));
		memory.pieces = raw->stack.pieces;
		memory.count = raw->stack.count;
		python_frames_unpack(&capture, &memory, &python->frames);
	} else if (!raw->runtimes && raw->registers.abi &&
		   (loops || (sample->cut && raw->tid == raw->pid))) {
		read_frames_now(python, raw, &memory, &capture);
	}
	if (capture.is_nested && !sample->cut)
		sample->cut = CUT_RUNTIME;
	const struct code *outermost =
		merge(python, sample, loops,
		      (struct python_heap){ &python->interpreter.layout, &memory });

	sample->holds_interpreter_lock = capture.holds_interpreter_lock;
	if (!sample->cut && (capture.next || (!python->frames.count && loops > capture.was_tried)))
		sample->cut = CUT_RUNTIME;
	if (outermost && outermost->starts_thread && !capture.next)
		name_thread(python, sample, capture.first_argument);
}

/* BPF sends the names of a code object only once, so none may be collected. */
static void visit_ids(struct runtime *runtime, const struct id_visitor *visitor)
{
	struct python *python = (struct python *)runtime;

	visitor->module(visitor->context, &python->module);
	map_each(entry, &python->codes) {
		struct code *code = entry->value;

		visitor->module(visitor->context, &code->module);
		visitor->string(visitor->context, &code->name);
		visitor->string(visitor->context, &code->file);
		visitor->string(visitor->context, &code->package_path);
		visit_location_map(visitor, &code->locations);
	}
}

static const struct launcher launcher = {
	"python" LAUNCHER_VERSION "?([dt]|-dbg) pypy" LAUNCHER_VERSION,
	.kind = LAUNCHER_INTERPRETER,
	.letters = "bBdEiIOPqRsSuvxm:W:X:", .valued = "--check-hash-based-pycs",
	.module_letter = 'm'
};

const struct runtime_kind python_runtime = {
	.language = { .name = "python",
		      .title = "Python",
		      .package_file = "__init__.py",
		      .script_suffix = ".py",
		      .launcher = &launcher,
		      .refine_role = python_refine_role },
	.usual_file = "python",
	.marker = "PyEval_EvalFrameEx",
	.create = create,
	.destroy = destroy,
	.visit_ids = visit_ids,
	.complete = complete,
};
