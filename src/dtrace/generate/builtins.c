/* Generates code for built-in variables and subroutines. */
#include "arch/x86_64/kernel_layout.h"
#include "dtrace/generate/generator.h"
#include "linux/system.h"

#define EXECNAME_SIZE 16

void d_emit_timestamp(struct d_emitter *emitter)
{
	d_label is_known = d_new_label(emitter);

	d_load(emitter, R0, D_FIRING(time));
	d_jump_if(emitter, BPF_JNE, R0, 0, is_known);
	d_call_helper(emitter, BPF_FUNC_ktime_get_ns);
	d_store(emitter, D_FIRING(time), R0);
	d_put_label(emitter, is_known);
}

void d_emit_probe_entry(struct d_emitter *emitter)
{
	d_load(emitter, R1, D_FIRING(probe));
	d_set_pseudo(emitter, R0, D_PSEUDO_MASK, 0);
	d_alu_registers(emitter, BPF_AND, R1, R0);
	d_move(emitter, R0, D_MEMORY);
	d_alu_registers(emitter, BPF_ADD, R0, R1);
}

void d_emit_probe_id(struct d_emitter *emitter)
{
	d_emit_probe_entry(emitter);
	d_load(emitter, R0, D_FIELD_PLACE(R0, struct d_probe_entry, id));
}

void d_emit_memory_offset(struct d_emitter *emitter, struct d_place place)
{
	d_set(emitter, R0, (uint64_t)place.offset);
	if (place.base == D_SCRATCH)
		d_alu_registers(emitter, BPF_ADD, R0, D_SCRATCH_OFFSET);
}

/* All arguments are evaluated before any is stored, since one may be a call too. */
static struct d_place call_library(struct d_emitter *emitter, const struct d_node *node)
{
	bool gives_string = node->type->kind == D_STRING;
	struct d_place result =
		gives_string ? d_temporary(emitter, MAX(node->room, node->value)) : D_NO_PLACE;
	struct d_place arguments[D_CALL_ARGUMENT_COUNT];

	for (size_t i = 0; i < node->list.count; i++)
		arguments[i] = (!i && node->takes_null ? d_emit_object : d_emit_non_null)(
			emitter, node->list.items[i]);
	if (gives_string) {
		d_zero(emitter, result);
		d_emit_memory_offset(emitter, result);
		d_store(emitter, d_call_argument(0), R0);
	}
	for (size_t i = 0; i < node->list.count; i++) {
		if (node->list.items[i]->type->kind == D_STRING)
			d_emit_memory_offset(emitter, arguments[i]);
		else
			d_load(emitter, R0, arguments[i]);
		d_store(emitter, d_call_argument(gives_string + i), R0);
	}
	d_call_function(emitter, node->text);
	if (!strcmp(node->text, "d_search"))
		d_fault_unless(emitter, BPF_JNE, R0, D_GAVE_UP,
			       (struct d_fault_site){ node->at, .fault = D_FAULT_OPERATION },
			       D_NO_PLACE);
	return node->value ? d_clip(emitter, result) : result;
}

static struct d_place emit_execname(struct d_emitter *emitter)
{
	struct d_place name = d_temporary(emitter, EXECNAME_SIZE);

	/* Some kernels leave what follows the terminator as it was. */
	d_zero(emitter, name);
	d_set_address(emitter, R1, name);
	d_set(emitter, R2, name.size);
	d_call_helper(emitter, BPF_FUNC_get_current_comm);
	return d_clip(emitter, name);
}

static struct d_place emit_probe_name(struct d_emitter *emitter, const struct d_node *node)
{
	struct d_place name = d_temporary(emitter, node->room);

	d_emit_probe_entry(emitter);
	d_copy(emitter, name,
	       (struct d_place){ R0, (int32_t)emitter->script->name_offsets[node->value],
				 name.size });
	return name;
}

/* Calls bpf_get_stack(), and leaves in R0 the bytes filled, or an error. The rest are zeroes. */
static struct d_place emit_frames(struct d_emitter *emitter, uint64_t count, uint64_t flags)
{
	struct d_place frames = d_temporary(emitter, count * sizeof(uint64_t));
	int hidden = flags ? 0 : emitter->program->hidden_frames;

	if (hidden < 0) {
		d_zero(emitter, frames);
		d_set(emitter, R0, 0);
		return frames;
	}
	d_move(emitter, R1, D_CONTEXT);
	d_set_address(emitter, R2, frames);
	d_set(emitter, R3, frames.size);
	d_set(emitter, R4, flags | (uint64_t)hidden);
	d_call_helper(emitter, BPF_FUNC_get_stack);
	return frames;
}

static void emit_stack_depth(struct d_emitter *emitter, const struct d_node *node)
{
	d_label has_frames = d_new_label(emitter);

	emit_frames(emitter, D_FRAME_LIMIT, node->value);
	d_jump_if(emitter, BPF_JSGT, R0, 0, has_frames);
	d_set(emitter, R0, 0);
	d_put_label(emitter, has_frames);
	d_alu(emitter, BPF_DIV, R0, sizeof(uint64_t));
}

static struct d_place emit_symbol(struct d_emitter *emitter, const struct d_node *node)
{
	struct d_place symbol = d_temporary(emitter, node->type->size);

	for (size_t i = 0; i < node->list.count; i++)
		d_emit_into(emitter, d_word(symbol, i * sizeof(uint64_t)), node->list.items[i]);
	return symbol;
}

static void emit_copyin(struct d_emitter *emitter, const struct d_node *node)
{
	struct d_place address = d_emit_object(emitter, node->list.items[0]);
	struct d_place size = d_emit_object(emitter, node->list.items[1]);
	struct d_place copies = emitter->layout->copies;
	struct d_fault_site no_room = { node->at, .fault = D_FAULT_SCRATCH };
	struct d_place copy = d_temporary(emitter, sizeof(uint64_t));

	d_load(emitter, R2, size);
	d_fault_unless(emitter, BPF_JLE, R2, (int32_t)emitter->script->options.scratch_size,
		       no_room, size);
	d_load(emitter, R0, D_FIRING(copied_size));
	d_fault_unless(emitter, BPF_JLE, R0, (int32_t)copies.size, no_room, size);
	d_set_address(emitter, R1, copies);
	d_alu_registers(emitter, BPF_ADD, R1, R0);
	d_store(emitter, copy, R1);
	d_alu_registers(emitter, BPF_ADD, R0, R2);
	d_alu(emitter, BPF_ADD, R0, sizeof(uint64_t) - 1);
	d_alu(emitter, BPF_AND, R0, -(int32_t)sizeof(uint64_t));
	d_fault_unless(emitter, BPF_JLE, R0, (int32_t)copies.size, no_room, size);
	d_store(emitter, D_FIRING(copied_size), R0);
	d_load(emitter, R3, address);
	d_call_helper(emitter, emitter->program->may_sleep ? BPF_FUNC_copy_from_user
							   : BPF_FUNC_probe_read_user);
	d_fault_unless(
		emitter, BPF_JEQ, R0, 0,
		(struct d_fault_site){ node->at, .fault = D_FAULT_ADDRESS, .reads_process = true },
		address);
	d_load(emitter, R0, copy);
}

/* Leaves in R2 the smaller of `wanted` and strsize, plus 1 for the terminator. */
static void emit_string_size(struct d_emitter *emitter, struct d_place wanted)
{
	uint64_t longest = emitter->script->options.string_size;
	d_label fits = d_new_label(emitter);

	d_load(emitter, R2, wanted);
	d_jump_if(emitter, BPF_JLE, R2, (int32_t)longest, fits);
	d_set(emitter, R2, longest);
	d_put_label(emitter, fits);
	d_alu(emitter, BPF_ADD, R2, 1);
}

static struct d_place emit_copyinstr(struct d_emitter *emitter, const struct d_node *node)
{
	struct d_place address = d_emit_object(emitter, node->list.items[0]);
	struct d_place size = d_emit_object(emitter, node->list.items[1]);
	struct d_place string = d_temporary(emitter, node->room);
	d_label is_read = d_new_label(emitter);

	d_zero(emitter, string);
	/* Each failed read faults in one more page, so no page beyond the string is touched. */
	for (uint32_t page = 0;
	     emitter->program->may_sleep && page <= 1 + string.size / STACK_PAGE_SIZE; page++) {
		emit_string_size(emitter, size);
		d_set_address(emitter, R1, string);
		d_load(emitter, R3, address);
		d_call_helper(emitter, BPF_FUNC_probe_read_user_str);
		d_jump_if(emitter, BPF_JSGE, R0, 0, is_read);
		d_set_address(emitter, R1, D_FIRING(spare));
		d_set(emitter, R2, 1);
		d_load(emitter, R3, address);
		d_alu(emitter, BPF_ADD, R3, (int32_t)(page * STACK_PAGE_SIZE));
		d_call_helper(emitter, BPF_FUNC_copy_from_user);
	}
	emit_string_size(emitter, size);
	d_read_string(emitter, node, string, address, BPF_FUNC_probe_read_user_str);
	d_put_label(emitter, is_read);
	return string;
}

static void emit_signal(struct d_emitter *emitter, const struct d_node *node)
{
	d_emit_scalar(emitter, node->list.items[0]);
	d_move(emitter, R1, R0);
	d_call_helper(emitter, BPF_FUNC_send_signal);
	d_fault_unless(emitter, BPF_JEQ, R0, 0,
		       (struct d_fault_site){ node->at, .fault = D_FAULT_OPERATION }, D_NO_PLACE);
}

static void emit_chip(struct d_emitter *emitter, const struct d_node *node)
{
	struct d_layout *layout = emitter->layout;

	if (!layout->chips.size) {
		layout->chips = d_add_data(emitter->script, layout->cpu_count, (struct span){ 0 });
		for (uint32_t cpu = 0; cpu < layout->cpu_count; cpu++)
			emitter->script->memory.data[(uint32_t)layout->chips.offset + cpu] =
				(char)system_cpu_package(cpu);
	}
	d_call_helper(emitter, BPF_FUNC_get_smp_processor_id);
	d_fault_unless(emitter, BPF_JLT, R0, (int32_t)layout->cpu_count,
		       (struct d_fault_site){ node->at, .fault = D_FAULT_OPERATION }, D_NO_PLACE);
	d_set_address(emitter, R1, layout->chips);
	d_alu_registers(emitter, BPF_ADD, R1, R0);
	d_load(emitter, R0, (struct d_place){ R1, 0, 1 });
}

static void emit_argument(struct d_emitter *emitter, const struct d_node *node)
{
	if (node->value == 1 && emitter->program->follows_tail_calls) {
		d_load(emitter, R0, D_FIRING(lacks_result));
		d_fault_unless(
			emitter, BPF_JEQ, R0, 0,
			(struct d_fault_site){ node->at, D_FAULT_OPERATION, .is_result = true },
			D_NO_PLACE);
	}
	d_load(emitter, R0, d_argument_place((unsigned)node->value));
}

static void emit_word(struct d_emitter *emitter, const struct d_node *node)
{
	switch (node->operation) {
	case D_ARGUMENT:
		return emit_argument(emitter, node);
	case D_SHARED_WORD:
		return d_load(emitter, R0, d_word(D_SHARED(state), node->value));
	case D_HELPER:
		return d_call_helper(emitter, (enum bpf_func_id)node->value);
	case D_REGISTER:
		d_emit_saved_registers(emitter);
		return d_load(emitter, R0,
			      (struct d_place){ R0, (int32_t)node->value, sizeof(uint64_t) });
	case D_TIMESTAMP:
		return d_emit_timestamp(emitter);
	case D_EVENT:
		return d_load(emitter, R0, D_FIRING(event));
	case D_ERRNO:
		return d_load(emitter, R0, D_FIRING(error_number));
	case D_PROBE_ID:
		return d_emit_probe_id(emitter);
	case D_CLAUSE_ID:
		return d_set(emitter, R0, emitter->clause->index + 1);
	case D_CHIP:
		return emit_chip(emitter, node);
	case D_STACK_DEPTH:
		return emit_stack_depth(emitter, node);
	case D_CALLER:
		return d_load(emitter, R0,
			      d_word(emit_frames(emitter, 2, node->value),
				     emitter->program->runs_in_caller && !node->value
					     ? 0
					     : sizeof(uint64_t)));
	case D_SYMBOL:
		return d_emit_scalar(emitter, node->list.items[0]);
	case D_COPYIN:
		return emit_copyin(emitter, node);
	case D_SIGNAL:
		return emit_signal(emitter, node);
	case D_WORK_AREA:
		return d_emit_memory_offset(emitter, d_temporary(emitter, node->value));
	default:
		return d_emit_memory_offset(emitter, emitter->layout->token_state);
	}
}

struct d_place d_emit_builtin(struct d_emitter *emitter, const struct d_node *node)
{
	if (node->kind == D_SUBROUTINE)
		return call_library(emitter, node);
	if (d_fits_register(node->type)) {
		emit_word(emitter, node);
		return D_NO_PLACE;
	}
	switch (node->operation) {
	case D_EXECNAME:
		return emit_execname(emitter);
	case D_PROBE_NAME:
		return emit_probe_name(emitter, node);
	case D_COPYINSTR:
		return emit_copyinstr(emitter, node);
	case D_SYMBOL:
		return emit_symbol(emitter, node);
	default:
		/* A user stack is not in the record: it follows in the sampler's ring buffer. */
		return node->type->kind == D_USER_STACK
			       ? d_word(emitter->layout->zeroes, 0)
			       : emit_frames(emitter, node->type->count, 0);
	}
}
