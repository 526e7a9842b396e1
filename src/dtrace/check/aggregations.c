/* Checks aggregating statements, such as `@name[keys] = sum(value)`, and declares aggregations. */
#include <inttypes.h>

#include "dtrace/check/checker.h"

#define LEVEL_LIMIT UINT16_MAX
/* The map entries that an aggregation with no keys may need between two reads by the consumer. */
#define UNKEYED_ENTRIES 1024

static const struct aggregator {
	const char *name;
	const char *usage;
	size_t least;
	size_t most;
} aggregators[] = {
	[D_COUNT] = { "count", "", 0, 0 },
	[D_SUM] = { "sum", "VALUE", 1, 1 },
	[D_AVG] = { "avg", "VALUE", 1, 1 },
	[D_MIN] = { "min", "VALUE", 1, 1 },
	[D_MAX] = { "max", "VALUE", 1, 1 },
	[D_STDDEV] = { "stddev", "VALUE", 1, 1 },
	[D_QUANTIZE] = { "quantize", "VALUE[, WEIGHT]", 1, 2 },
	[D_LQUANTIZE] = { "lquantize", "VALUE, FROM, TO[, STEP[, WEIGHT]]", 3, 5 },
	[D_LLQUANTIZE] = { "llquantize", "VALUE, FACTOR, LOW, HIGH, STEPS[, WEIGHT]", 5, 6 },
};

static const struct aggregator *find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(aggregators); i++) {
		if (!strcmp(aggregators[i].name, name))
			return &aggregators[i];
	}
	return NULL;
}

bool d_is_aggregator(const char *name)
{
	return find(name);
}

static struct d_scale check_linear(struct d_checker *checker, const struct d_node *call)
{
	struct d_node **arguments = call->list.items;
	int64_t base =
		d_check_bounded(checker, arguments[1], "the lower bound", INT32_MIN, INT32_MAX - 1);
	int64_t limit =
		d_check_bounded(checker, arguments[2], "the upper bound", base + 1, INT32_MAX);
	int64_t step = call->list.count > 3 ? d_check_bounded(checker, arguments[3], "the step", 1,
							      MIN(limit - base, LEVEL_LIMIT))
					    : 1;
	int64_t levels = (limit - base) / step;

	if (levels > LEVEL_LIMIT)
		d_fail(checker->script, call->at,
		       "this makes %" PRId64
		       " buckets; keep to %d with a larger step, or use llquantize()",
		       levels, LEVEL_LIMIT);
	return (struct d_scale){ base, base + levels * step, step, 0 };
}

static struct d_scale check_log_linear(struct d_checker *checker, const struct d_node *call)
{
	struct d_node **arguments = call->list.items;
	int64_t factor = d_check_bounded(checker, arguments[1], "the factor", 2, LEVEL_LIMIT);
	int64_t low = d_check_bounded(checker, arguments[2], "the low magnitude", 0, LEVEL_LIMIT);
	int64_t high =
		d_check_bounded(checker, arguments[3], "the high magnitude", low, LEVEL_LIMIT);
	struct d_scale scale = {
		1, 1, d_check_bounded(checker, arguments[4], "the number of steps", 1, LEVEL_LIMIT),
		factor
	};

	for (int64_t magnitude = 0; magnitude <= high; magnitude++) {
		if (magnitude == low)
			scale.base = scale.limit;
		if (__builtin_mul_overflow(scale.limit, factor, &scale.limit))
			d_fail(checker->script, arguments[3]->at,
			       "the buckets would pass 64 bits; lower the high magnitude to "
			       "%" PRId64,
			       magnitude - 1);
	}
	/* Buckets must be whole numbers wide. In magnitude 0, those narrower than 1 are dropped. */
	int64_t first_end = (low ? scale.base : factor) * factor;

	if (scale.step <= factor ? factor % scale.step
				 : scale.step % factor || first_end % scale.step)
		d_fail(checker->script, arguments[4]->at,
		       "the steps do not divide a magnitude evenly; give a divisor of %" PRId64
		       ", or a multiple of it that divides %" PRId64,
		       factor, first_end);
	return scale;
}

static const struct aggregator *check_function(struct d_checker *checker,
					       const struct d_node *syntax)
{
	const struct d_node *call = syntax->right;
	bool is_call =
		syntax->operation == '=' && call->kind == D_CALL && call->left->kind == D_NAME;
	const struct aggregator *aggregator = is_call ? find(call->left->text) : NULL;
	struct d_guess guess = { .wrong = is_call ? call->left->text : "" };

	for (size_t i = 0; i < COUNT_OF(aggregators); i++)
		d_guess_offer(&guess, aggregators[i].name);
	if (!aggregator)
		d_fail(checker->script, call->at,
		       "an aggregation takes only an aggregating function; %s",
		       guess.best
			       ? d_format_text(checker->script, "did you mean '%s'?", guess.best)
			       : "assign count, sum, avg, min, max, stddev or a quantize function");
	d_check_argument_count(checker, call, aggregator->least, aggregator->most,
			       aggregator->usage);
	return aggregator;
}

static struct d_aggregation *declare(struct d_checker *checker, const struct d_node *call,
				     struct d_aggregation wanted)
{
	struct d_script *script = checker->script;
	struct d_identifier *known = d_look_up(script, wanted.name);

	if (!known) {
		struct d_aggregation *aggregation = d_allocate(script, sizeof(wanted));

		wanted.entries.id = (uint32_t)script->aggregations.count;
		*aggregation = wanted;
		d_push(script, &script->aggregations, aggregation);
		known = d_define(script, wanted.name,
				 (struct d_identifier){ .aggregation = aggregation });
	}
	if (known->aggregation->function != wanted.function ||
	    memcmp(&known->aggregation->scale, &wanted.scale, sizeof(wanted.scale)) != 0)
		d_fail(script, call->at, "%s has %s elsewhere; use the same here, or another name",
		       wanted.name,
		       known->aggregation->function == wanted.function
			       ? "other buckets"
			       : d_format_text(script, "%s()", known->aggregation->function_name));
	return known->aggregation;
}

/*
 * Integers of any size are one kind of key, which is printed as the widest type that it is given.
 */
static void note_keys(struct d_script *script, struct d_aggregation *aggregation,
		      const d_nodes *keys, bool is_first)
{
	for (size_t i = 0; i < keys->count; i++) {
		struct d_field *field = &aggregation->entries.keys.items[i];
		struct d_type *type = keys->items[i]->type;

		if (is_first)
			aggregation->first_key_sizes[i] = (uint8_t)type->size;
		if (type->kind == D_INTEGER && type->is_signed != field->type->is_signed &&
		    MAX(type->size, field->type->size) < sizeof(long))
			field->type = D_LONG(script);
		else if (type->kind == D_INTEGER && type->size > field->type->size)
			field->type = type;
		aggregation->is_in_consumer |= d_is_user_stack_or_symbol(type);
	}
}

static struct d_node *check_operand(struct d_checker *checker, const struct d_node *call,
				    size_t index)
{
	struct d_type *type = D_LONG(checker->script);

	if (index >= call->list.count)
		return d_number(checker, call->at, type, 1);
	struct d_node *node = d_check_value(checker, call->list.items[index]);

	return node->type->kind == D_POINTER
		       ? d_convert(checker, node, type)
		       : d_convert_for(checker, node, type, "what is aggregated");
}

struct d_node *d_check_aggregating(struct d_checker *checker, const struct d_node *syntax)
{
	const struct d_node *target = syntax->kind == D_ASSIGN ? syntax->left : syntax;
	const struct d_node *name = target->kind == D_INDEX ? target->left : target;

	if (name->kind != D_NAME || *name->text != '@' || syntax->kind != D_ASSIGN)
		return NULL;
	const struct aggregator *aggregator = check_function(checker, syntax);
	const struct d_node *call = syntax->right;
	struct d_aggregation wanted = { name->text, aggregator->name,
					.function = (enum d_aggregator)(aggregator - aggregators) };
	bool is_first = !d_look_up(checker->script, name->text);
	struct d_action action = { .kind = D_AGGREGATE };
	struct d_node keyless = { .at = name->at, .left = (struct d_node *)name };

	if (wanted.function >= D_LQUANTIZE)
		wanted.scale = (wanted.function == D_LQUANTIZE ? check_linear
							       : check_log_linear)(checker, call);
	struct d_aggregation *aggregation = declare(checker, call, wanted);
	bool is_histogram = d_is_histogram(aggregation);

	action.values = d_check_keys(checker, target == name ? &keyless : target,
				     &aggregation->entries.keys, is_first);
	note_keys(checker->script, aggregation, &action.values, is_first);
	d_count_entry(checker, &aggregation->entries,
		      target != name || is_histogram ? UINT64_MAX : UNKEYED_ENTRIES);
	action.operand = check_operand(checker, call, 0);
	action.weight =
		check_operand(checker, call, is_histogram ? aggregator->most - 1 : SIZE_MAX);
	d_push(checker->script, &action.aggregations, aggregation);
	return d_add_action(checker, syntax->at, action, aggregation->is_in_consumer);
}
