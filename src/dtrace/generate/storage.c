/* Generates code that reads and writes lvalues: variables, members, elements and dereferences. */
#include "dtrace/generate/generator.h"

enum storage {
	STORAGE_FIXED,
	STORAGE_ENTRY,	 /* in a hash map */
	STORAGE_ADDRESS, /* at a computed address */
};

/* An lvalue whose expression has been evaluated, with all of its side effects. */
struct lvalue {
	const struct d_node *node;
	enum storage storage;
	struct d_place place; /* the whole object, the entry's key, or a word with the address */
	const struct d_variable *variable;
	uint64_t offset;
	struct d_place index; /* if not empty, a word with a further offset, computed at run time */
	uint64_t index_limit;
	uint32_t size;
	unsigned bit_offset;
	unsigned bit_size;
};

struct d_place d_emit_key(struct d_emitter *emitter, const struct d_entries *entries, d_nodes keys)
{
	struct d_place key = d_temporary(emitter, entries->key_size);

	for (size_t i = 0; i < keys.count; i++)
		d_emit_into(emitter,
			    d_part(key, entries->keys.items[i].offset, entries->keys.items[i].size),
			    keys.items[i]);
	return key;
}

/* A self-> key has the thread's id and its task, so a later thread never inherits the entries. */
static struct d_place emit_variable_key(struct d_emitter *emitter, const struct d_node *node)
{
	const struct d_variable *variable = node->variable;
	struct d_place key = d_emit_key(emitter, &variable->entries, node->list);

	d_store_constant(emitter, d_word(key, 0), (int32_t)variable->entries.id);
	if (variable->scope == D_THREAD) {
		d_call_helper(emitter, BPF_FUNC_get_current_pid_tgid);
		d_store(emitter, d_part(key, offsetof(struct d_key, part), sizeof(uint32_t)), R0);
		d_call_helper(emitter, BPF_FUNC_get_current_task);
		if (emitter->program->detects_interrupts) {
			d_load(emitter, R1, D_FIRING(interrupt_level));
			d_alu_registers(emitter, BPF_XOR, R0, R1);
		}
		d_store(emitter, d_word(key, sizeof(struct d_key)), R0);
	}
	return key;
}

static void add_index(struct d_emitter *emitter, struct lvalue *lvalue, const struct d_node *node)
{
	uint64_t count = node->left->type->count;

	if (node->right->kind == D_NUMBER) {
		lvalue->offset += node->right->value * node->type->size;
		return;
	}
	struct d_place index = d_emit_object(emitter, node->right);

	d_load(emitter, R0, index);
	d_fault_unless(emitter, BPF_JLT, R0, (int32_t)count,
		       (struct d_fault_site){ node->right->at, .fault = D_FAULT_INDEX }, index);
	d_alu(emitter, BPF_MUL, R0, (int32_t)node->type->size);
	if (lvalue->index.size) {
		d_load(emitter, R1, lvalue->index);
		d_alu_registers(emitter, BPF_ADD, R0, R1);
	}
	lvalue->index = d_save(emitter, R0);
	lvalue->index_limit += (count - 1) * node->type->size;
}

/* A bit-field is reached through the smallest load that covers it and stays in its structure. */
static void add_member(struct lvalue *lvalue, const struct d_node *node)
{
	const struct d_member *member = node->member;
	uint64_t byte = member->bit_offset / 8;

	if (member->bit_size) {
		uint64_t whole = node->left->type->size;

		for (lvalue->size = 1;
		     lvalue->size < sizeof(uint64_t) &&
		     lvalue->size * 8 < member->bit_offset % 8 + member->bit_size;)
			lvalue->size *= 2;
		byte = MIN(byte, whole - MIN(whole, lvalue->size));
	}
	lvalue->offset += byte;
	lvalue->bit_offset = (unsigned)(member->bit_offset - byte * 8);
	lvalue->bit_size = member->bit_size;
}

static struct lvalue locate(struct d_emitter *emitter, const struct d_node *node)
{
	struct lvalue lvalue = { 0 };

	if (node->kind == D_FIELD || node->kind == D_ELEMENT)
		lvalue = locate(emitter, node->left);
	lvalue.node = node;
	lvalue.size = (uint32_t)node->type->size;
	if (node->kind == D_FIELD) {
		add_member(&lvalue, node);
	} else if (node->kind == D_ELEMENT) {
		add_index(emitter, &lvalue, node);
	} else if (node->kind == D_DEREFERENCE) {
		lvalue.storage = STORAGE_ADDRESS;
		lvalue.place = d_emit_object(emitter, node->left);
	} else if (node->kind != D_VARIABLE) {
		lvalue.place = d_emit_object(emitter, node);
	} else if (d_has_entries(node->variable)) {
		lvalue.storage = STORAGE_ENTRY;
		lvalue.variable = node->variable;
		lvalue.place = emit_variable_key(emitter, node);
	} else {
		lvalue.place = node->variable->place;
	}
	return lvalue;
}

/* The lvalue's place within its object, which is at `whole`. The result may be based on R0. */
static struct d_place part_of(struct d_emitter *emitter, const struct lvalue *lvalue,
			      struct d_place whole)
{
	struct d_place part = d_part(whole, lvalue->offset, lvalue->size);

	if (!lvalue->index.size)
		return part;
	d_load(emitter, R1, lvalue->index);
	/* The index has been checked, but the verifier forgot that when it was stored. */
	d_fault_unless(emitter, BPF_JLE, R1, (int32_t)lvalue->index_limit,
		       (struct d_fault_site){ lvalue->node->at, .fault = D_FAULT_INDEX },
		       lvalue->index);
	d_set_address(emitter, R0, part);
	d_alu_registers(emitter, BPF_ADD, R0, R1);
	return (struct d_place){ R0, 0, lvalue->size };
}

static const struct d_place found_entry = { R0, 0, 0 };

/* Leaves the lvalue's address in R0. */
static void emit_full_address(struct d_emitter *emitter, const struct lvalue *lvalue)
{
	d_load(emitter, R0, lvalue->place);
	if (lvalue->offset)
		d_alu(emitter, BPF_ADD, R0, (int32_t)lvalue->offset);
	if (lvalue->index.size) {
		d_load(emitter, R1, lvalue->index);
		d_alu_registers(emitter, BPF_ADD, R0, R1);
	}
}

static void read_address(struct d_emitter *emitter, const struct lvalue *lvalue,
			 struct d_place copy)
{
	const struct d_node *node = lvalue->node;

	emit_full_address(emitter, lvalue);
	d_store(emitter, D_FIRING(spare), R0);
	if (node->type->kind == D_STRING) {
		d_zero(emitter, copy);
		d_set(emitter, R2, emitter->script->options.string_size + 1);
		d_read_string(emitter, node, copy, D_FIRING(spare), BPF_FUNC_probe_read_kernel_str);
		return;
	}
	d_move(emitter, R3, R0);
	d_set_address(emitter, R1, copy);
	d_set(emitter, R2, copy.size);
	d_call_helper(emitter, BPF_FUNC_probe_read_kernel);
	d_fault_unless(emitter, BPF_JEQ, R0, 0,
		       (struct d_fault_site){ node->at, .fault = D_FAULT_ADDRESS },
		       D_FIRING(spare));
}

static void read_entry(struct d_emitter *emitter, const struct lvalue *lvalue, struct d_place copy)
{
	d_label missing = d_new_label(emitter);
	d_label end = d_new_label(emitter);

	d_look_up_entry(emitter, lvalue->variable->entries.map, lvalue->place);
	d_jump_if(emitter, BPF_JEQ, R0, 0, missing);
	d_copy(emitter, copy, part_of(emitter, lvalue, found_entry));
	d_jump(emitter, end);
	d_put_label(emitter, missing);
	if (lvalue->variable->type->kind == D_STRING)
		d_copy(emitter, copy, emitter->layout->null_string);
	else
		d_zero(emitter, copy);
	d_put_label(emitter, end);
}

static struct d_place fetch(struct d_emitter *emitter, const struct lvalue *lvalue)
{
	if (lvalue->storage == STORAGE_FIXED && !lvalue->index.size)
		return part_of(emitter, lvalue, lvalue->place);
	struct d_place copy = d_temporary(emitter, lvalue->size);

	if (lvalue->storage == STORAGE_FIXED)
		d_copy(emitter, copy, part_of(emitter, lvalue, lvalue->place));
	else if (lvalue->storage == STORAGE_ENTRY)
		read_entry(emitter, lvalue, copy);
	else if (copy.size)
		read_address(emitter, lvalue, copy);
	return copy;
}

struct d_place d_emit_fetch(struct d_emitter *emitter, const struct d_node *node)
{
	struct lvalue lvalue = locate(emitter, node);
	struct d_place place = fetch(emitter, &lvalue);

	if (!emitter->may_change_variables)
		return place;
	struct d_place copy = d_temporary(emitter, place.size);

	d_copy(emitter, copy, place);
	return copy;
}

/* Extends the value that R0 has from bit `offset` on. */
static void extract(struct d_emitter *emitter, const struct lvalue *lvalue, unsigned offset)
{
	const struct d_type *type = lvalue->node->type;
	unsigned bits = lvalue->bit_size ? lvalue->bit_size : 8 * lvalue->size;

	if (bits == 64 || (!lvalue->bit_size && !type->is_signed))
		return;
	d_alu(emitter, BPF_LSH, R0, (int32_t)(64 - MIN(64, offset + bits)));
	d_alu(emitter, type->is_signed ? BPF_ARSH : BPF_RSH, R0, (int32_t)(64 - bits));
}

static void load(struct d_emitter *emitter, const struct lvalue *lvalue)
{
	d_load(emitter, R0, fetch(emitter, lvalue));
	extract(emitter, lvalue, lvalue->bit_offset);
}

void d_emit_load(struct d_emitter *emitter, const struct d_node *node)
{
	struct lvalue lvalue = locate(emitter, node);

	load(emitter, &lvalue);
}

/* To the verifier, a pointer that has been through a map's memory is a number. */
void d_emit_place_address(struct d_emitter *emitter, struct d_place place)
{
	d_set_address(emitter, R0, place);
	d_store(emitter, D_FIRING(spare), R0);
	d_load(emitter, R0, D_FIRING(spare));
}

/* A map entry may move, so its address is that of a copy. */
void d_emit_address(struct d_emitter *emitter, const struct d_node *node)
{
	if (node->type->kind == D_STRING) {
		d_emit_place_address(emitter, d_emit_non_null(emitter, node));
		return;
	}
	struct lvalue lvalue = locate(emitter, node);

	if (lvalue.storage == STORAGE_ADDRESS) {
		emit_full_address(emitter, &lvalue);
		return;
	}
	if (lvalue.storage == STORAGE_ENTRY) {
		struct lvalue whole = { node, STORAGE_ENTRY, lvalue.place, lvalue.variable,
					.size = (uint32_t)lvalue.variable->type->size };

		lvalue.place = fetch(emitter, &whole);
	}
	d_emit_place_address(emitter, part_of(emitter, &lvalue, lvalue.place));
}

/* If the address lies in `area`, jumps with a pointer to it in R0 that the verifier accepts. */
static void try_area(struct d_emitter *emitter, struct d_place address, struct d_place area,
		     uint32_t size, d_label inside)
{
	d_label outside = d_new_label(emitter);

	if (area.size < size)
		return;
	d_emit_place_address(emitter, area);
	d_load(emitter, R1, address);
	d_alu_registers(emitter, BPF_SUB, R1, R0);
	d_jump_if(emitter, BPF_JGT, R1, (int32_t)(area.size - size), outside);
	d_set_address(emitter, R0, area);
	d_alu_registers(emitter, BPF_ADD, R0, R1);
	d_jump(emitter, inside);
	d_put_label(emitter, outside);
}

/* A script may write to its own variables and copyin() buffers, and nowhere else. */
static struct d_place reach_address(struct d_emitter *emitter, const struct lvalue *lvalue)
{
	const struct d_layout *layout = emitter->layout;
	d_label inside = d_new_label(emitter);

	emit_full_address(emitter, lvalue);
	struct d_place address = d_save(emitter, R0);

	try_area(emitter, address, layout->globals, lvalue->size, inside);
	try_area(emitter, address,
		 d_part(layout->locals, 0, layout->locals.size + layout->copies.size), lvalue->size,
		 inside);
	d_set(emitter, R0, 0);
	d_fault_unless(emitter, BPF_JNE, R0, 0,
		       (struct d_fault_site){ lvalue->node->at, .fault = D_FAULT_ADDRESS },
		       address);
	d_put_label(emitter, inside);
	return (struct d_place){ R0, 0, lvalue->size };
}

void d_emit_lookup_or_insert(struct d_emitter *emitter, uint32_t map, struct d_place key,
			     struct d_place zeroes, enum d_drop drop, d_label dropped)
{
	d_label found = d_new_label(emitter);

	d_look_up_entry(emitter, map, key);
	d_jump_if(emitter, BPF_JNE, R0, 0, found);
	if (zeroes.base == D_SCRATCH)
		d_zero(emitter, zeroes);
	d_update_entry(emitter, map, key, zeroes, BPF_NOEXIST);
	d_look_up_entry(emitter, map, key);
	d_jump_if(emitter, BPF_JNE, R0, 0, found);
	d_count_drop(emitter, drop);
	d_jump(emitter, dropped);
	d_put_label(emitter, found);
}

static struct d_place padded(struct d_emitter *emitter, struct d_place value, uint32_t size)
{
	if (value.size >= size)
		return value;
	struct d_place copy = d_temporary(emitter, size);

	d_copy(emitter, copy, value);
	return copy;
}

/* Deletes the entry and jumps, if R0 holds `empty`. */
static void free_if_empty(struct d_emitter *emitter, const struct lvalue *lvalue, int32_t empty,
			  d_label freed)
{
	d_label keeps = d_new_label(emitter);

	d_jump_if(emitter, BPF_JNE, R0, empty, keeps);
	d_set_pseudo(emitter, R1, BPF_PSEUDO_MAP_FD, lvalue->variable->entries.map);
	d_set_address(emitter, R2, lvalue->place);
	d_call_helper(emitter, BPF_FUNC_map_delete_elem);
	d_jump(emitter, freed);
	d_put_label(emitter, keeps);
}

static void write_bits(struct d_emitter *emitter, const struct lvalue *lvalue, struct d_place to,
		       struct d_place value)
{
	d_load(emitter, R1, value);
	d_alu(emitter, BPF_LSH, R1, (int32_t)lvalue->bit_offset);
	d_load(emitter, R2, to);
	d_set(emitter, R3, UINT64_MAX >> (64 - lvalue->bit_size) << lvalue->bit_offset);
	d_alu_registers(emitter, BPF_XOR, R1, R2);
	d_alu_registers(emitter, BPF_AND, R1, R3);
	d_alu_registers(emitter, BPF_XOR, R2, R1);
	d_store(emitter, to, R2);
}

static void find_entry(struct d_emitter *emitter, const struct lvalue *lvalue, d_label dropped)
{
	uint32_t map = lvalue->variable->entries.map;

	d_emit_lookup_or_insert(emitter, map, lvalue->place,
				d_temporary(emitter, emitter->script->maps.items[map].value_size),
				D_DROP_VARIABLE, dropped);
}

/* An entry is changed in place. Replacing it would free it while another CPU may be reading it. */
static void write(struct d_emitter *emitter, const struct lvalue *lvalue, struct d_place value)
{
	d_label end = d_new_label(emitter);
	struct d_place to = lvalue->place;

	if (lvalue->storage != STORAGE_FIXED || lvalue->index.size)
		value = padded(emitter, value, lvalue->size);
	if (lvalue->storage == STORAGE_ENTRY) {
		find_entry(emitter, lvalue, end);
		to = found_entry;
	}
	to = lvalue->storage == STORAGE_ADDRESS ? reach_address(emitter, lvalue)
						: part_of(emitter, lvalue, to);
	if (lvalue->bit_size)
		write_bits(emitter, lvalue, to, value);
	else
		d_copy(emitter, to, value);
	d_put_label(emitter, end);
}

bool d_assigns(const struct d_node *node)
{
	if (!node)
		return false;
	vector_each(item, &node->list) {
		if (d_assigns(*item))
			return true;
	}
	for (size_t i = 0; node->action && i < node->action->values.count; i++) {
		if (d_assigns(node->action->values.items[i]))
			return true;
	}
	if (node->action && (d_assigns(node->action->operand) || d_assigns(node->action->weight)))
		return true;
	return node->kind == D_ASSIGN || d_assigns(node->left) || d_assigns(node->right) ||
	       d_assigns(node->third);
}

static bool can_increment_atomically(const struct d_node *node)
{
	const struct d_node *target = node->left;

	return node->is_increment && target->kind == D_VARIABLE &&
	       target->variable->scope == D_GLOBAL && target->type->size >= sizeof(int) &&
	       !d_assigns(node->third);
}

/* So that `count++` on several CPUs loses nothing. */
static struct d_place increment_atomically(struct d_emitter *emitter, const struct d_node *node)
{
	struct lvalue lvalue = locate(emitter, node->left);
	struct d_place step = d_emit_object(emitter, node->third);
	struct d_place old = d_temporary(emitter, sizeof(uint64_t));
	struct d_place sum = d_temporary(emitter, sizeof(uint64_t));
	d_label end = d_new_label(emitter);

	if (lvalue.storage == STORAGE_ENTRY) {
		d_store_constant(emitter, node->gives_old_value ? old : sum, 0);
		find_entry(emitter, &lvalue, end);
	}
	d_load(emitter, R1, step);
	if (node->operation == '-')
		d_alu(emitter, BPF_NEG, R1, 0);
	d_move(emitter, R2, R1);
	d_add_atomically(emitter,
			 part_of(emitter, &lvalue,
				 lvalue.storage == STORAGE_ENTRY ? found_entry : lvalue.place),
			 R2, true);
	d_move(emitter, R0, R2);
	d_emit_narrowing(emitter, node->type);
	d_store(emitter, old, R0);
	d_alu_registers(emitter, BPF_ADD, R0, R1);
	d_emit_narrowing(emitter, node->type);
	d_store(emitter, sum, R0);
	if (lvalue.storage == STORAGE_ENTRY)
		free_if_empty(emitter, &lvalue, 0, end);
	d_put_label(emitter, end);
	return node->gives_old_value ? old : sum;
}

/* Assigning zero, or a null string, frees a dynamic variable. */
static void assign(struct d_emitter *emitter, const struct lvalue *lvalue,
		   const struct d_node *node, struct d_place value)
{
	bool is_string = node->type->kind == D_STRING;
	bool is_whole_entry = lvalue->storage == STORAGE_ENTRY && node->left->kind == D_VARIABLE;
	d_label end = d_new_label(emitter);

	if (is_whole_entry && lvalue->variable->is_gate)
		d_emit_gate_record(emitter, lvalue->variable, value);
	if (is_whole_entry && (is_string || d_fits_register(node->type))) {
		d_load(emitter, R0, d_word(value, 0));
		free_if_empty(emitter, lvalue, is_string ? D_NULL_STRING : 0, end);
	}
	write(emitter, lvalue, value);
	d_put_label(emitter, end);
}

struct d_place d_emit_assignment(struct d_emitter *emitter, const struct d_node *node)
{
	struct lvalue lvalue;

	if (can_increment_atomically(node))
		return increment_atomically(emitter, node);
	if (node->binding) {
		lvalue = locate(emitter, node->left);
		load(emitter, &lvalue);
		*node->binding = d_save(emitter, R0);
	}
	struct d_place value = d_emit_object(emitter, node->right);

	if (!node->binding)
		lvalue = locate(emitter, node->left);
	if (lvalue.bit_size) {
		d_load(emitter, R0, value);
		extract(emitter, &lvalue, 0);
		value = d_save(emitter, R0);
	}
	assign(emitter, &lvalue, node, value);
	return node->gives_old_value && node->binding ? *node->binding : value;
}
