/* Generates code for expressions whose value is left in memory: strings, structures and stacks. */
#include "dtrace/generate/generator.h"

static struct d_place literal(struct d_emitter *emitter, const struct d_node *node)
{
	struct d_layout *layout = emitter->layout;

	if (!node->text)
		return layout->null_string;
	while (layout->literals.count <= node->value)
		d_push(emitter->script, &layout->literals, D_NO_PLACE);
	if (!layout->literals.items[node->value].size)
		layout->literals.items[node->value] = d_add_data(
			emitter->script, node->room,
			(struct span){ (const uint8_t *)node->text, strlen(node->text) });
	return layout->literals.items[node->value];
}

struct d_place d_clip(struct d_emitter *emitter, struct d_place string)
{
	uint64_t length = emitter->script->options.string_size;

	string.size = (uint32_t)MIN(string.size, emitter->script->types.string->size);
	if (string.size > length)
		d_zero(emitter, d_part(string, length, string.size - length));
	return string;
}

void d_read_string(struct d_emitter *emitter, const struct d_node *node, struct d_place string,
		   struct d_place address, enum bpf_func_id helper)
{
	d_set_address(emitter, R1, string);
	d_load(emitter, R3, address);
	d_call_helper(emitter, helper);
	d_fault_unless(
		emitter, BPF_JSGE, R0, 0,
		(struct d_fault_site){ node->at, .fault = D_FAULT_ADDRESS,
				       .reads_process = helper == BPF_FUNC_probe_read_user_str },
		address);
}

static struct d_place emit_stringof(struct d_emitter *emitter, const struct d_node *node)
{
	struct d_place address = d_emit_object(emitter, node->left);
	struct d_place string = d_temporary(emitter, node->room);

	d_zero(emitter, string);
	d_set(emitter, R2, node->value + 1);
	d_read_string(emitter, node, string, address, BPF_FUNC_probe_read_kernel_str);
	return string;
}

static struct d_place emit_chosen_object(struct d_emitter *emitter, const struct d_node *node)
{
	struct d_place result = d_temporary(emitter, d_field_size(node));
	uint32_t used = emitter->scratch_used;
	d_label otherwise = d_new_label(emitter);
	d_label end = d_new_label(emitter);

	d_emit_branch(emitter, node->left, false, otherwise);
	d_copy(emitter, result, d_emit_object(emitter, node->right));
	d_jump(emitter, end);
	d_put_label(emitter, otherwise);
	emitter->scratch_used = used;
	d_copy(emitter, result, d_emit_object(emitter, node->third));
	d_put_label(emitter, end);
	emitter->scratch_used = used;
	return result;
}

void d_emit_binding(struct d_emitter *emitter, const struct d_node *node)
{
	if (node->binding)
		*node->binding = d_emit_object(emitter, node->left);
	else
		d_emit_effect(emitter, node->left);
}

struct d_place d_emit_object(struct d_emitter *emitter, const struct d_node *node)
{
	if (node->kind == D_BOUND)
		return *node->binding;
	if (node->kind == D_ASSIGN)
		return d_emit_assignment(emitter, node);
	if (d_fits_register(node->type)) {
		d_emit_scalar(emitter, node);
		return d_save(emitter, R0);
	}
	switch (node->kind) {
	case D_TEXT:
		return literal(emitter, node);
	case D_STRINGOF:
		return emit_stringof(emitter, node);
	case D_CONDITIONAL:
		return emit_chosen_object(emitter, node);
	case D_LET:
		d_emit_binding(emitter, node);
		return d_emit_object(emitter, node->right);
	case D_BUILTIN:
	case D_SUBROUTINE:
		return d_emit_builtin(emitter, node);
	default:
		return d_emit_fetch(emitter, node);
	}
}

struct d_place d_emit_non_null(struct d_emitter *emitter, const struct d_node *node)
{
	struct d_place place = d_emit_object(emitter, node);

	if (node->may_be_null) {
		d_load(emitter, R0, d_word(place, 0));
		d_fault_unless(emitter, BPF_JNE, R0, D_NULL_STRING,
			       (struct d_fault_site){ node->at, .fault = D_FAULT_ADDRESS,
						      .is_null_string = true },
			       D_NO_PLACE);
	}
	return place;
}

void d_emit_into(struct d_emitter *emitter, struct d_place place, const struct d_node *node)
{
	uint32_t used = emitter->scratch_used;

	if (d_fits_register(node->type)) {
		d_emit_scalar(emitter, node);
		d_store(emitter, place, R0);
		return;
	}
	d_copy(emitter, place, d_emit_non_null(emitter, node));
	emitter->scratch_used = used;
}

void d_emit_effect(struct d_emitter *emitter, const struct d_node *node)
{
	if (node->type->kind == D_VOID)
		d_emit_effect(emitter, node->left);
	else if (node->kind != D_ASSIGN && d_fits_register(node->type))
		d_emit_scalar(emitter, node);
	else if (node->type->kind != D_FUNCTION || node->kind == D_LET)
		d_emit_object(emitter, node);
}
