/*
 * Generates code for clauses and statements. A clause builds its record in the scratch area and
 * writes it to the ring buffer at its end, so a clause that faults records nothing.
 */
#include "dtrace/generate/generator.h"

#define RECORD_FIELD(record, field)                                                                \
	d_part(record, offsetof(struct d_record, field), sizeof(((struct d_record *)0)->field))

static void emit_statement(struct d_emitter *emitter, const struct d_node *node)
{
	uint32_t used = emitter->scratch_used;

	emitter->action_number += node->kind != D_BLOCK;
	emitter->may_change_variables =
		node->kind == D_ASSIGN ? d_assigns(node->left) || d_assigns(node->right)
		: node->kind == D_IF   ? d_assigns(node->left)
				       : node->kind != D_BLOCK && d_assigns(node);
	if (node->kind == D_BLOCK) {
		vector_each(statement, &node->list)
			emit_statement(emitter, *statement);
	} else if (node->kind == D_IF) {
		d_label otherwise = d_new_label(emitter);
		d_label end = d_new_label(emitter);

		d_emit_branch(emitter, node->left, false, otherwise);
		emit_statement(emitter, node->right);
		d_jump(emitter, end);
		d_put_label(emitter, otherwise);
		emit_statement(emitter, node->third);
		d_put_label(emitter, end);
	} else if (node->kind == D_ACTION) {
		d_emit_action(emitter, node->action);
	} else {
		d_emit_effect(emitter, node);
	}
	emitter->scratch_used = used;
}

/*
 * Leaves bpf_ringbuf_output()'s flags in R4. The consumer polls, and a wake-up costs the target
 * time, so only the records that take the ring past an eighth full bring one.
 */
static void emit_wakeup_choice(struct d_emitter *emitter)
{
	const struct d_script *script = emitter->script;
	d_label chosen = d_new_label(emitter);

	d_set_pseudo(emitter, R1, BPF_PSEUDO_MAP_FD, D_MAP_RING);
	d_set(emitter, R2, BPF_RB_AVAIL_DATA);
	d_call_helper(emitter, BPF_FUNC_ringbuf_query);
	d_alu(emitter, BPF_SUB, R0, (int32_t)(script->maps.items[D_MAP_RING].capacity / 8));
	d_set(emitter, R4, BPF_RB_NO_WAKEUP);
	d_jump_if(emitter, BPF_JGT, R0, 4 * (int32_t)script->largest_record, chosen);
	d_set(emitter, R4, BPF_RB_FORCE_WAKEUP);
	d_put_label(emitter, chosen);
}

/* Jumps to `end` if the ring buffer is full. */
static void send_record(struct d_emitter *emitter, struct d_place record, uint32_t clause,
			bool is_urgent, d_label end)
{
	d_label sent = d_new_label(emitter);

	d_emit_timestamp(emitter);
	d_store(emitter, RECORD_FIELD(record, time), R0);
	d_store_constant(emitter, RECORD_FIELD(record, clause), (int32_t)clause);
	d_emit_probe_id(emitter);
	d_store(emitter, RECORD_FIELD(record, probe), R0);
	d_call_helper(emitter, BPF_FUNC_get_smp_processor_id);
	d_store(emitter, RECORD_FIELD(record, cpu), R0);
	d_store_constant(emitter, RECORD_FIELD(record, context),
			 (int32_t)emitter->program->context);
	if (emitter->script->options.indents_flow || clause == D_GATE_RECORD) {
		d_call_helper(emitter, BPF_FUNC_get_current_pid_tgid);
		d_store(emitter, RECORD_FIELD(record, thread), R0);
		d_copy(emitter, RECORD_FIELD(record, frame), D_FIRING(frame));
		d_copy(emitter, RECORD_FIELD(record, return_address), D_FIRING(return_address));
	}
	if (is_urgent)
		d_set(emitter, R4, BPF_RB_FORCE_WAKEUP);
	else
		emit_wakeup_choice(emitter);
	d_set_pseudo(emitter, R1, BPF_PSEUDO_MAP_FD, D_MAP_RING);
	d_set_address(emitter, R2, record);
	d_set(emitter, R3, record.size);
	d_call_helper(emitter, BPF_FUNC_ringbuf_output);
	d_jump_if(emitter, BPF_JEQ, R0, 0, sent);
	d_count_drop(emitter, D_DROP_RECORD);
	d_jump(emitter, end);
	d_put_label(emitter, sent);
}

void d_emit_fault_record(struct d_emitter *emitter)
{
	struct d_place record = d_temporary(emitter, sizeof(struct d_fault_record));
	d_label end = d_new_label(emitter);

	d_copy(emitter, d_word(record, offsetof(struct d_fault_record, code)),
	       D_FIRING(fault_code));
	d_copy(emitter, d_word(record, offsetof(struct d_fault_record, value)),
	       D_FIRING(fault_value));
	send_record(emitter, record, D_FAULT_RECORD, false, end);
	d_put_label(emitter, end);
}

void d_emit_gate_record(struct d_emitter *emitter, const struct d_variable *variable,
			struct d_place value)
{
	struct d_place record = d_temporary(emitter, sizeof(struct d_gate_record));
	d_label end = d_new_label(emitter);

	d_store_constant(emitter, d_word(record, offsetof(struct d_gate_record, variable)),
			 (int32_t)variable->entries.id);
	d_copy(emitter, d_word(record, offsetof(struct d_gate_record, value)), value);
	d_call_helper(emitter, BPF_FUNC_get_current_pid_tgid);
	d_alu(emitter, BPF_RSH, R0, 32);
	d_store(emitter, d_word(record, offsetof(struct d_gate_record, process)), R0);
	send_record(emitter, record, D_GATE_RECORD, false, end);
	d_put_label(emitter, end);
}

/* Jumps to `end` if each of the clause's actions stands under an `if`, and none has run. */
static void skip_empty_record(struct d_emitter *emitter, d_label end)
{
	const struct d_clause *clause = emitter->clause;
	bool may_be_empty = clause->actions.count;

	vector_each(action, &clause->actions)
		may_be_empty &= (*action)->is_conditional;
	if (!may_be_empty)
		return;
	d_set(emitter, R0, 0);
	vector_each(action, &clause->actions) {
		d_load(emitter, R1, d_word(emitter->record, (*action)->presence));
		d_alu_registers(emitter, BPF_OR, R0, R1);
	}
	d_jump_if(emitter, BPF_JEQ, R0, 0, end);
}

static void emit_body(struct d_emitter *emitter, d_label end)
{
	const struct d_clause *clause = emitter->clause;
	struct d_place record = d_temporary(emitter, clause->record_size);

	emitter->record = record;
	vector_each(action, &clause->actions) {
		if ((*action)->is_conditional)
			d_store_constant(emitter, d_word(record, (*action)->presence), 0);
	}
	emit_statement(emitter, clause->body);
	if (!record.size)
		return;
	skip_empty_record(emitter, end);
	if (clause->pid) {
		d_emit_into(emitter, RECORD_FIELD(record, pid), clause->pid);
		d_emit_into(emitter, RECORD_FIELD(record, tid), clause->tid);
	}
	send_record(emitter, record, clause->index, clause->may_exit, end);
	if (clause->takes_user_stack)
		d_store_constant(emitter, D_FIRING(wants_user_stack), 1);
}

bool d_emit_clause(struct d_emitter *emitter, const struct d_clause *clause, bool handles_error)
{
	uint32_t used = emitter->scratch_used;
	d_label end = d_new_label(emitter);

	emitter->clause = clause;
	emitter->action_number = 0;
	emitter->on_fault = d_new_label(emitter);
	emitter->may_fault = false;
	emitter->may_change_variables = d_assigns(clause->predicate);
	/* Under flowindent, an interrupt is no part of the thread that it lands on. */
	if (clause->predicate_reads_thread && emitter->program->detects_interrupts &&
	    emitter->script->options.indents_flow) {
		d_load(emitter, R0, D_FIRING(interrupt_level));
		d_jump_if(emitter, BPF_JNE, R0, 0, end);
	}
	if (clause->predicate)
		d_emit_branch(emitter, clause->predicate, false, end);
	emit_body(emitter, end);
	if (emitter->may_fault) {
		d_jump(emitter, end);
		d_put_label(emitter, emitter->on_fault);
		d_store(emitter, D_FIRING(fault_code), R1);
		d_store(emitter, D_FIRING(fault_value), R2);
		if (handles_error) {
			d_emit_fault_record(emitter);
		} else {
			d_store_constant(emitter, D_FIRING(spare), (int32_t)clause->index + 1);
			d_move(emitter, R2, D_CONTEXT);
			d_call_function(emitter, D_FAULT_FUNCTION);
		}
	}
	d_put_label(emitter, end);
	emitter->scratch_used = used;
	return emitter->may_fault;
}
