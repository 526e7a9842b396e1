/*
 * A frame that has called another Java method is regular: compiled code has a frame of fixed size,
 * and the interpreter has a frame pointer. Any other frame may be half built, or a stub's with no
 * stated size. For those, each guess at the caller is checked by unwinding a few more frames from
 * it: a return address in compiled code must have a PcDesc, and an interpreted frame must hold a
 * method.
 */
#include "runtimes/hotspot/unwind.h"

#include "base/text.h"
#include "runtimes/hotspot/frames_x86_64.h"

#define WORD sizeof(uint64_t)
#define FRAMES_CHECKED 3
#define SEARCH_LIMIT (1 * KIB)
/* The most that an interpreted frame's locals and operands take. */
#define LARGEST_INTERPRETED_FRAME (512 * KIB)
#define CODELET_LIMIT 4096

struct place {
	uint64_t pc;
	uint64_t sp;
	uint64_t fp;
};

struct search {
	struct java_unwinder *unwinder;
	struct stack_copy *stack;
	uint64_t time;
	bool lacks_stack;
};

/* A copy of a blob's frame layout: looking up one blob may evict another. */
struct shape {
	enum blob_kind kind;
	uint64_t frame_size;
	bool is_building;
	bool has_pc_desc;
};

void java_unwinder_deinit(struct java_unwinder *unwinder)
{
	jvm_cache_deinit(&unwinder->cache);
	vector_deinit(&unwinder->entries);
}

static uint64_t word_at(struct search *search, uint64_t address)
{
	uint64_t word = 0;

	return stack_copy_read(search->stack, address, WORD, &word) ? word : 0;
}

static uint64_t slot(struct search *search, uint64_t fp, int index)
{
	return word_at(search, fp + (uint64_t)index * WORD);
}

static struct code_point code_around(struct search *search, uint64_t pc,
				     uint8_t bytes[2 * HOTSPOT_CODE_WINDOW])
{
	const size_t size = 2 * (size_t)HOTSPOT_CODE_WINDOW;

	if (!remote_memory_read(&search->unwinder->cache.jvm.memory, pc - HOTSPOT_CODE_WINDOW,
				bytes, size))
		return (struct code_point){ 0 };
	return (struct code_point){ { bytes, size }, HOTSPOT_CODE_WINDOW, pc };
}

static bool has_pc_desc(const struct blob *blob, uint64_t pc)
{
	const struct pc_desc *desc = blob_pc_desc_from(blob, pc);

	return desc && desc->pc == pc;
}

static bool follows_call(struct search *search, uint64_t pc)
{
	uint8_t bytes[2 * HOTSPOT_CODE_WINDOW];
	uint64_t target;

	return code_follows_call(code_around(search, pc, bytes), &target);
}

/* Also restores a return address that deoptimization has replaced. */
static bool find_shape(struct search *search, struct place *place, bool is_return_address,
		       struct shape *shape)
{
	const struct known_blob *known = jvm_cache_blob(
		&search->unwinder->cache, place->pc - is_return_address, search->time);

	if (!known)
		return false;
	const struct blob *blob = &known->blob;

	*shape = (struct shape){ blob->kind, blob->frame_size, place->pc < blob->frame_complete,
				 is_return_address && has_pc_desc(blob, place->pc) };
	if (blob->kind != BLOB_COMPILED || shape->has_pc_desc || !is_return_address)
		return true;
	uint64_t original = word_at(search, place->sp + blob->original_pc_offset);

	if (has_pc_desc(blob, original) && !follows_call(search, place->pc)) {
		place->pc = original;
		shape->has_pc_desc = true;
	}
	return true;
}

/* The caller of a frame that ends in a saved frame pointer and a return address, under `top`. */
static struct place caller_below(struct search *search, uint64_t top)
{
	uint64_t pc = 0;

	search->lacks_stack |= !stack_copy_read(search->stack, top - WORD, WORD, &pc);
	return (struct place){ pc, top, word_at(search, top - 2 * WORD) };
}

static struct place regular_caller(struct search *search, struct place place, struct shape shape)
{
	if (shape.kind != BLOB_INTERPRETER)
		return shape.frame_size ? caller_below(search, place.sp + shape.frame_size)
					: (struct place){ 0 };
	struct place caller = caller_below(search, place.fp + 2 * WORD);

	caller.sp = slot(search, place.fp, HOTSPOT_CALLER_SP_SLOT);
	return caller;
}

static bool holds_method(struct search *search, struct place place)
{
	return place.fp - place.sp < LARGEST_INTERPRETED_FRAME &&
	       jvm_cache_method(&search->unwinder->cache,
				slot(search, place.fp, HOTSPOT_METHOD_SLOT), search->time);
}

/* A virtual thread's outer frames may still be in the heap. It then returns to a stub that fetches
 * them. */
static bool is_return_barrier(struct search *search, struct place place)
{
	struct shape shape;

	return place.pc != search->unwinder->call_stub_return &&
	       find_shape(search, &place, false, &shape) && shape.kind == BLOB_STUB &&
	       !shape.frame_size && !follows_call(search, place.pc);
}

/* Whether `place` and some frames beyond it can be callers. A call of a stub has no PcDesc. */
static bool is_caller(struct search *search, struct place place, int frames, bool may_lack_pc_desc)
{
	struct shape shape;

	for (bool is_first = true; frames-- && place.pc != search->unwinder->call_stub_return;
	     is_first = false) {
		if (!place.pc || !find_shape(search, &place, true, &shape))
			return false;
		if (!is_first && shape.kind == BLOB_STUB && is_return_barrier(search, place))
			return true;
		if (shape.kind == BLOB_INTERPRETER
			    ? !holds_method(search, place)
			    : !shape.has_pc_desc && ((shape.kind == BLOB_COMPILED &&
						      !(is_first && may_lack_pc_desc)) ||
						     !follows_call(search, place.pc)))
			return false;
		if (shape.kind != BLOB_INTERPRETER && !shape.frame_size)
			return true;
		bool lacked_stack = search->lacks_stack;

		place = regular_caller(search, place, shape);
		if (search->lacks_stack != lacked_stack) {
			search->lacks_stack = lacked_stack;
			return search->stack->shortfall;
		}
	}
	return true;
}

static bool try_caller(struct search *search, struct place guess, struct place *caller)
{
	*caller = guess;
	return is_caller(search, guess, FRAMES_CHECKED, true);
}

/* Scans for a return address from `from` up. Stubs push, so they leave no stale ones on the way. */
static bool search_stack(struct search *search, struct place place, uint64_t from,
			 bool has_saved_fp, struct place *caller)
{
	for (uint64_t at = from; at - from < SEARCH_LIMIT; at += WORD) {
		uint64_t pc = word_at(search, at);
		uint64_t saved = word_at(search, at - WORD);
		bool is_saved = has_saved_fp || place.fp == at - WORD;

		if (code_heaps_find(&search->unwinder->cache.heaps, pc) &&
		    (try_caller(search,
				(struct place){ pc, at + WORD, is_saved ? saved : place.fp },
				caller) ||
		     try_caller(search,
				(struct place){ pc, at + WORD, is_saved ? place.fp : saved },
				caller)))
			return true;
	}
	return false;
}

static bool leave_compiled(struct search *search, struct place place, struct shape shape,
			   bool is_stopped, struct place *caller)
{
	uint8_t bytes[2 * HOTSPOT_CODE_WINDOW];
	enum hotspot_stage stage = HOTSPOT_FRAME_WHOLE;

	if (is_stopped)
		stage = (shape.is_building ? hotspot_stage_in_prologue : hotspot_stage_in_body)(
			code_around(search, place.pc, bytes));
	struct place guess = regular_caller(search, place, shape);

	if (stage == HOTSPOT_FRAME_NONE)
		guess = (struct place){ word_at(search, place.sp), place.sp + WORD, place.fp };
	else if (stage == HOTSPOT_FRAME_PUSHED)
		guess = caller_below(search, place.sp + 2 * WORD);
	/* With -XX:+PreserveFramePointer, the frame pointer has been saved and set by now. */
	else if (stage == HOTSPOT_FRAME_UNSAVED && place.fp != guess.sp - 2 * WORD)
		guess.fp = place.fp;
	if (is_return_barrier(search, guess))
		return false;
	/* Slow paths push registers under the frame, and some run when it is gone. */
	return try_caller(search, guess, caller) ||
	       (is_stopped &&
		try_caller(search,
			   (struct place){ word_at(search, place.sp), place.sp + WORD, place.fp },
			   caller)) ||
	       (!search->lacks_stack &&
		search_stack(search, place, place.sp + (shape.is_building ? 0 : shape.frame_size),
			     !shape.is_building, caller));
}

static void find_entries(struct java_unwinder *unwinder)
{
	struct jvm *jvm = &unwinder->cache.jvm;
	uint64_t queue = jvm_get(jvm, 0, JVM_INTERPRETER);
	uint64_t at = jvm_get(jvm, queue, JVM_QUEUE_BUFFER);
	uint64_t end = at + jvm_get(jvm, queue, JVM_QUEUE_END);
	LOCAL_BUFFER(name);

	unwinder->knows_entries = true;
	for (int i = 0; i < CODELET_LIMIT && at < end; i++) {
		uint64_t size = (uint32_t)jvm_get(jvm, at, JVM_CODELET_LENGTH);

		if (jvm_read_name(jvm, jvm_get(jvm, at, JVM_CODELET_NAME), &name) &&
		    text_starts_with(buffer_text(&name), "method entry point"))
			vector_push(&unwinder->entries, { at, at + size });
		at += size;
	}
}

static bool is_entry(struct java_unwinder *unwinder, uint64_t pc)
{
	if (!unwinder->knows_entries)
		find_entries(unwinder);
	const struct code_range *range = vector_floor(&unwinder->entries, pc);

	return range && pc < range->end;
}

/* On the way into the interpreter, a register has the caller's stack pointer. */
static bool leave_entry(struct search *search, struct place place,
			const struct registers *registers, struct place *caller)
{
	uint64_t sp = registers->values[HOTSPOT_BYTECODE_REGISTER];

	if (sp - place.sp >= LARGEST_INTERPRETED_FRAME)
		return false;
	if (place.fp >= place.sp && place.fp < sp)
		return try_caller(
			search,
			(struct place){ slot(search, place.fp, 1), sp, slot(search, place.fp, 0) },
			caller);
	return try_caller(search, (struct place){ word_at(search, place.sp), sp, place.fp },
			  caller) ||
	       try_caller(search,
			  (struct place){ registers->values[HOTSPOT_LOOSE_RETURN_REGISTER], sp,
					  place.fp },
			  caller) ||
	       try_caller(search, (struct place){ slot(search, place.sp, 1), sp, place.fp },
			  caller);
}

static bool leave_interpreter(struct search *search, struct place place,
			      struct generated_frame frame, struct java_activation *activation,
			      struct place *caller)
{
	const uint64_t *values = frame.registers->values;
	bool is_stopped = !frame.is_return_address;
	bool is_entering = is_stopped && is_entry(search->unwinder, place.pc);
	uint8_t bytes[2 * HOTSPOT_CODE_WINDOW];
	enum hotspot_stage stage =
		is_stopped ? hotspot_stage_in_interpreter(code_around(search, place.pc, bytes))
			   : HOTSPOT_FRAME_WHOLE;

	activation->method = is_entering ? values[HOTSPOT_METHOD_REGISTER] : 0;
	if (is_entering && values[HOTSPOT_BYTECODE_REGISTER] - place.sp < LARGEST_INTERPRETED_FRAME)
		return leave_entry(search, place, frame.registers, caller);
	if (stage != HOTSPOT_FRAME_WHOLE)
		return try_caller(search,
				  (struct place){ stage == HOTSPOT_FRAME_NONE
							  ? word_at(search, place.sp)
							  : values[HOTSPOT_BYTECODE_REGISTER],
						  values[HOTSPOT_METHOD_REGISTER], place.fp },
				  caller);
	if (!is_entering || place.fp + HOTSPOT_METHOD_SLOT * WORD >= place.sp)
		activation->method = slot(search, place.fp, HOTSPOT_METHOD_SLOT);
	activation->bytecodes[0] = is_stopped ? values[HOTSPOT_BYTECODE_REGISTER] : 0;
	activation->bytecodes[1] =
		slot(search, place.fp,
		     search->unwinder->cache.jvm.version == 8 ? HOTSPOT_8_BYTECODE_SLOT
							      : HOTSPOT_BYTECODE_SLOT);
	*caller = regular_caller(search, place, (struct shape){ .kind = BLOB_INTERPRETER });
	return place.fp - place.sp < LARGEST_INTERPRETED_FRAME &&
	       is_caller(search, *caller, 1, false);
}

static bool leave_stub(struct search *search, struct place place, struct shape shape,
		       struct generated_frame frame, struct place *caller)
{
	/* The call stub's frame is the first above native code, which the unwinder takes over
	 * again.
	 */
	if (place.pc == search->unwinder->call_stub_return) {
		*caller = caller_below(search, place.fp + 2 * WORD);
		return caller->pc;
	}
	if (shape.frame_size && !shape.is_building &&
	    try_caller(search, regular_caller(search, place, shape), caller))
		return true;
	return search_stack(search, place, place.sp, false, caller) ||
	       (!frame.is_return_address && leave_entry(search, place, frame.registers, caller));
}

enum generated_step java_unwind(struct java_unwinder *unwinder, uint64_t time,
				struct generated_frame frame, struct java_activation *activation)
{
	struct search search = { unwinder, frame.stack, time, false };
	const struct abi *abi = frame.registers->abi;
	uint64_t *values = frame.registers->values;
	struct place place = { frame.pc, values[abi->stack_pointer], values[abi->frame_pointer] };
	struct place caller = { 0 };
	struct shape shape;
	bool is_found = find_shape(&search, &place, frame.is_return_address, &shape);

	activation->pc = place.pc;
	if (!is_found)
		return GENERATED_LOST;
	if (shape.kind == BLOB_STUB && !shape.frame_size && frame.may_have_native_caller)
		return GENERATED_CALLED_NATIVELY;
	if (shape.kind == BLOB_INTERPRETER) {
		is_found = leave_interpreter(&search, place, frame, activation, &caller);
	} else if (shape.kind == BLOB_STUB) {
		is_found = leave_stub(&search, place, shape, frame, &caller);
	} else if (shape.has_pc_desc) {
		caller = regular_caller(&search, place, shape);
		is_found = is_caller(&search, caller, 1, false);
	} else {
		is_found = leave_compiled(&search, place, shape, !frame.is_return_address, &caller);
	}
	if (!is_found)
		return search.lacks_stack && frame.stack->shortfall ? GENERATED_UNREADABLE
								    : GENERATED_LOST;
	values[abi->program_counter] = caller.pc;
	values[abi->stack_pointer] = caller.sp;
	values[abi->frame_pointer] = caller.fp;
	return GENERATED_STEPPED;
}
