/*
 * Applies instructions to the symbolic state of frame_state.h. Only stores that can save a register
 * or forge a return address are tracked. Any other is assumed not to hit a saved register, as it
 * must not in working code.
 */
#include "arch/x86_64/frame_state.h"

const struct symbolic_value unknown_value = { .base = NO_REGISTER };

struct symbolic_value symbolic_add(struct symbolic_value value, int64_t amount)
{
	int32_t *last = &value.offsets[value.loads];

	if (value.base == NO_REGISTER || __builtin_add_overflow(*last, amount, last))
		return unknown_value;
	return value;
}

struct symbolic_value symbolic_load(struct symbolic_value address)
{
	if (address.base >= GENERAL_REGISTER_COUNT || address.loads == MOST_LOADS)
		return unknown_value;
	address.loads++;
	return address;
}

bool symbolic_values_are_related(const struct symbolic_value *a, const struct symbolic_value *b)
{
	return a->base != NO_REGISTER && a->base == b->base && a->loads == b->loads &&
	       !memcmp(a->offsets, b->offsets, a->loads * sizeof(*a->offsets));
}

void frame_state_init(struct frame_state *state)
{
	*state = (struct frame_state){ .call_sp = unknown_value };
	for (uint8_t i = 0; i < GENERAL_REGISTER_COUNT; i++)
		state->registers[i] = initial_value(i);
}

void frame_state_copy(struct frame_state *state, const struct frame_state *original)
{
	memcpy(state, original,
	       offsetof(struct frame_state, slots) + original->slot_count * sizeof(*state->slots));
}

void frame_state_clobber(struct frame_state *state, unsigned registers)
{
	for (; registers; registers &= registers - 1)
		state->registers[__builtin_ctz(registers)] = unknown_value;
}

static size_t slot_index(const struct frame_state *state, const struct symbolic_value *address)
{
	size_t index = 0;

	while (index < state->slot_count &&
	       !symbolic_values_equal(&state->slots[index].address, address))
		index++;
	return index;
}

const struct stack_slot *frame_state_slot(const struct frame_state *state,
					  const struct symbolic_value *address)
{
	size_t index = slot_index(state, address);

	return index < state->slot_count ? &state->slots[index] : NULL;
}

/* A dropped slot would read as its old contents, so with no room the whole state is given up. */
static void add_slot(struct frame_state *state, struct stack_slot slot)
{
	if (state->slot_count < MOST_STACK_SLOTS)
		state->slots[state->slot_count++] = slot;
	else
		frame_state_clobber(state, (1U << GENERAL_REGISTER_COUNT) - 1);
}

static bool is_initial(const struct symbolic_value *value)
{
	return value->base < GENERAL_REGISTER_COUNT && !value->loads && !value->offsets[0];
}

static void store(struct frame_state *state, const struct abi *abi, struct symbolic_value address,
		  struct symbolic_value value)
{
	size_t index = slot_index(state, &address);

	if (index < state->slot_count)
		state->slots[index].value = value;
	else if (address.base != NO_REGISTER &&
		 (is_initial(&value) ||
		  (value.base == abi->stack_pointer && !value.loads &&
		   address.base != abi->stack_pointer) ||
		  symbolic_values_equal(&address, &state->registers[abi->stack_pointer])))
		add_slot(state, (struct stack_slot){ address, value });
}

static struct symbolic_value load(const struct frame_state *state, struct symbolic_value address)
{
	const struct stack_slot *slot = frame_state_slot(state, &address);

	return slot ? slot->value : symbolic_load(address);
}

static void push(struct frame_state *state, const struct abi *abi, uint8_t source)
{
	struct symbolic_value *sp = &state->registers[abi->stack_pointer];
	struct symbolic_value value =
		source == NO_REGISTER ? unknown_value : state->registers[source];

	*sp = symbolic_add(*sp, -STACK_WORD);
	store(state, abi, *sp, value);
	if (is_initial(&value))
		state->pushed |= 1U << value.base;
}

static void pop(struct frame_state *state, const struct abi *abi, uint8_t destination)
{
	struct symbolic_value *sp = &state->registers[abi->stack_pointer];
	struct symbolic_value value = load(state, *sp);

	*sp = symbolic_add(*sp, STACK_WORD);
	if (destination != NO_REGISTER)
		state->registers[destination] = value;
	if (is_initial(&value))
		state->pushed &= ~(1U << value.base);
}

void frame_state_apply(struct frame_state *state, const struct abi *abi,
		       const struct operation *operation, uint64_t address)
{
	struct symbolic_value *registers = state->registers;
	uint8_t destination = operation->destination;
	uint8_t source = operation->source;

	switch (operation->kind) {
	case OPERATION_SET:
		registers[destination] =
			destination == abi->call_result /* it may be the number of a system call */
				? symbolic_add(initial_value(BASE_CONSTANT), operation->constant)
				: unknown_value;
		break;
	case OPERATION_COPY:
		registers[destination] = symbolic_add(registers[source], operation->constant);
		break;
	case OPERATION_LOAD:
		registers[destination] =
			load(state, symbolic_add(registers[source], operation->constant));
		break;
	case OPERATION_STORE:
		store(state, abi, symbolic_add(registers[destination], operation->constant),
		      registers[source]);
		break;
	case OPERATION_PUSH:
		push(state, abi, source);
		break;
	case OPERATION_POP:
		pop(state, abi, destination);
		break;
	case OPERATION_LEAVE:
		registers[abi->stack_pointer] = registers[abi->frame_pointer];
		pop(state, abi, abi->frame_pointer);
		break;
	default:
		frame_state_clobber(state, operation->clobbered);
		if (operation->clobbered & 1U << abi->stack_pointer)
			registers[abi->stack_pointer] = (struct symbolic_value){
				BASE_OPAQUE, 1, { (int32_t)(address & INT32_MAX) }
			};
	}
}

static bool merge_value(struct symbolic_value *value, const struct symbolic_value *other)
{
	if (value->base == NO_REGISTER || symbolic_values_equal(value, other))
		return false;
	*value = unknown_value;
	return true;
}

bool frame_state_merge(struct frame_state *state, const struct frame_state *other)
{
	bool has_changed = other->pushed & ~state->pushed;
	size_t alike = 0; /* the first slots are mostly the same in both */

	state->pushed |= other->pushed;
	if (state->call_sp.base == NO_REGISTER && other->call_sp.base != NO_REGISTER) {
		state->call_sp = other->call_sp;
		has_changed = true;
	}
	for (size_t i = 0; i < GENERAL_REGISTER_COUNT; i++)
		has_changed |= merge_value(&state->registers[i], &other->registers[i]);
	for (size_t i = 0; i < state->slot_count; i++) {
		const struct symbolic_value *address = &state->slots[i].address;
		bool is_alike = i < other->slot_count &&
				symbolic_values_equal(address, &other->slots[i].address);
		struct symbolic_value value =
			is_alike ? other->slots[i].value : load(other, *address);

		alike += is_alike && alike == i;
		has_changed |= merge_value(&state->slots[i].value, &value);
	}
	for (size_t i = alike; i < other->slot_count; i++) {
		if (frame_state_slot(state, &other->slots[i].address))
			continue;
		has_changed |= state->slot_count < MOST_STACK_SLOTS;
		add_slot(state, (struct stack_slot){ other->slots[i].address, unknown_value });
	}
	return has_changed;
}
