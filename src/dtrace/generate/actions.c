/*
 * Generates code for actions and aggregations.
 *
 * An aggregation's map entries have the current generation number in their key. printa(), clear(),
 * trunc() and normalize() close that generation and record its number, and the consumer then moves
 * just the closed entries to its own tables. So such an action sees all that came before it and
 * nothing that came after, and clear() or trunc() cannot swallow an event that no printa() has
 * shown.
 */
#include "dtrace/generate/generator.h"

#define WORD sizeof(uint64_t)

static void emit_bucket(struct d_emitter *emitter, const struct d_aggregation *aggregation,
			struct d_place value, struct d_place bucket)
{
	static const char *const functions[] = { "d_quantize", "d_lquantize", "d_llquantize" };
	const struct d_scale *scale = &aggregation->scale;
	const int64_t parameters[] = { scale->base, scale->limit,
				       aggregation->function == D_LQUANTIZE ? scale->step
									    : scale->factor,
				       scale->step };

	d_copy(emitter, d_call_argument(0), value);
	for (size_t i = 0; aggregation->function != D_QUANTIZE && i < COUNT_OF(parameters); i++) {
		d_set(emitter, R0, (uint64_t)parameters[i]);
		d_store(emitter, d_call_argument(i + 1), R0);
	}
	d_call_function(emitter, functions[aggregation->function - D_QUANTIZE]);
	d_store(emitter, bucket, R0);
}

/*
 * Computes what one firing adds to an entry. min() and max() are both kept as an unsigned maximum,
 * of an encoding that a new entry's 0 never beats.
 */
static void emit_contribution(struct d_emitter *emitter, const struct d_action *action,
			      struct d_place bucket, struct d_place words)
{
	const struct d_aggregation *aggregation = action->aggregations.items[0];
	enum d_aggregator function = aggregation->function;
	struct d_place first = d_word(words, 0);

	if (function < D_QUANTIZE && function != D_AVG && function != D_STDDEV) {
		d_emit_scalar(emitter, action->operand);
		if (function == D_MIN || function == D_MAX) {
			d_set(emitter, R1, d_min_max_mask(function));
			d_alu_registers(emitter, BPF_XOR, R0, R1);
		}
		d_store(emitter, first, R0);
		return;
	}
	struct d_place value = d_emit_object(emitter, action->operand);

	d_emit_into(emitter, first, action->weight);
	if (d_is_histogram(aggregation)) {
		emit_bucket(emitter, aggregation, value, bucket);
		return;
	}
	d_copy(emitter, d_word(words, WORD), value);
	if (function == D_STDDEV) {
		d_load(emitter, R0, value);
		d_store(emitter, d_call_argument(0), R0);
		d_alu_registers(emitter, BPF_MUL, R0, R0);
		d_store(emitter, d_word(words, 2 * WORD), R0);
		d_call_function(emitter, "d_square_high");
		d_store(emitter, d_word(words, 3 * WORD), R0);
	}
}

/*
 * Adds `words` to this CPU's entry in R0, which only an interrupt's program can change meanwhile.
 */
static void emit_combining(struct d_emitter *emitter, const struct d_aggregation *aggregation,
			   struct d_place words, d_label end)
{
	const struct d_place entry = { R0, 0, WORD };

	if (aggregation->function == D_MIN || aggregation->function == D_MAX) {
		d_load(emitter, R1, d_word(words, 0));
		d_load(emitter, R2, entry);
		d_jump_if_registers(emitter, BPF_JGE, R2, R1, end);
		d_store(emitter, entry, R1);
		return;
	}
	for (uint32_t i = 0; i < d_word_count(aggregation); i++) {
		bool is_low_half = i == 2;

		d_load(emitter, R1, d_word(words, i * WORD));
		if (is_low_half)
			d_move(emitter, R2, R1);
		d_add_atomically(emitter, d_word(entry, i * WORD), is_low_half ? R2 : R1,
				 is_low_half);
	}
	if (aggregation->function == D_STDDEV) {
		d_load(emitter, R1, d_word(words, 2 * WORD));
		d_alu_registers(emitter, BPF_ADD, R1, R2);
		d_jump_if_registers(emitter, BPF_JGE, R1, R2, end);
		d_set(emitter, R1, 1);
		d_add_atomically(emitter, d_word(entry, 3 * WORD), R1, false);
	}
}

static void emit_aggregating(struct d_emitter *emitter, const struct d_action *action)
{
	const struct d_aggregation *aggregation = action->aggregations.items[0];
	struct d_place key = d_emit_key(emitter, &aggregation->entries, action->values);
	struct d_place words = d_temporary(emitter, d_word_count(aggregation) * WORD);
	d_label end = d_new_label(emitter);

	emit_contribution(emitter, action, d_word(key, sizeof(struct d_key)), words);
	d_load(emitter, R0, D_SHARED(generation));
	d_alu(emitter, BPF_LSH, R0, 32);
	d_alu(emitter, BPF_OR, R0, (int32_t)aggregation->entries.id);
	d_store(emitter, d_word(key, 0), R0);
	d_store_constant(emitter, D_FIRING(closed_generation), 0);
	d_emit_lookup_or_insert(emitter, aggregation->entries.map, key, emitter->layout->zeroes,
				D_DROP_AGGREGATION, end);
	emit_combining(emitter, aggregation, words, end);
	d_put_label(emitter, end);
}

/* Actions that follow one another share a generation, so no event falls between them. */
static void close_generation(struct d_emitter *emitter, struct d_place number)
{
	d_label is_closed = d_new_label(emitter);

	d_load(emitter, R0, D_FIRING(closed_generation));
	d_jump_if(emitter, BPF_JNE, R0, 0, is_closed);
	d_set(emitter, R0, 1);
	d_add_atomically(emitter, D_SHARED(generation), R0, true);
	d_alu(emitter, BPF_ADD, R0, 1);
	d_store(emitter, D_FIRING(closed_generation), R0);
	d_put_label(emitter, is_closed);
	d_store(emitter, number, R0);
}

void d_emit_action(struct d_emitter *emitter, const struct d_action *action)
{
	struct d_place record = emitter->record;
	struct d_place extra = d_word(record, action->extra);

	if (action->kind == D_AGGREGATE && !action->aggregations.items[0]->is_in_consumer) {
		emit_aggregating(emitter, action);
		return;
	}
	for (size_t i = 0; i < action->values.count; i++)
		d_emit_into(emitter,
			    d_part(record, action->fields.items[i].offset,
				   action->fields.items[i].size),
			    action->values.items[i]);
	if (action->is_conditional)
		d_store_constant(emitter, d_word(record, action->presence), 1);
	if (action->kind == D_AGGREGATE)
		emit_contribution(emitter, action, extra, d_word(extra, WORD));
	if (action->kind >= D_PRINTA)
		close_generation(emitter, extra);
	/* exit() acts through shared memory, since a full buffer would drop its record. */
	if (action->kind == D_EXIT) {
		d_copy(emitter, D_SHARED(exit_status),
		       d_word(record, action->fields.items[0].offset));
		d_store_constant(emitter, D_SHARED(state), D_STOPPED);
	}
}
