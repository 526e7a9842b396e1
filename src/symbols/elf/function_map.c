/*
 * A gap in the CFI is disassembled once, by a linear sweep. A function that runs is called or has
 * its address taken, so those places start one. After a return or a jump, the code that follows
 * stays in the function only if a jump, or a table that the function jumps through, shows that it
 * belongs there. In doubt a function is split, which costs a row; joining two would give one the
 * other's name.
 *
 * A large gap, as in a program with no CFI at all, is read in parts with a margin on each side.
 */
#include "symbols/elf/function_map.h"

#include "base/text.h"
#include "symbols/elf/code_references.h"

#define PART_SIZE (256 * KIB)
#define MARGIN (64 * KIB)
#define FUNCTION_ALIGNMENT 16
#define MOST_TABLES 16
#define MOST_CASES 1024
/* Every program has a few hundred bytes of start-up code without CFI, which must stay cheap. */
#define REACH_PER_BYTE 256
#define LEAST_REACH (16 * KIB)
#define MOST_REACH (2 * MIB)
#define REACH_OF_ALL_PARTS (32 * MIB)

struct part {
	VECTOR(struct inferred_function) functions;
	code_references jumps_to_fragments; /* from outside each, by target */
};

/* The references to one address, as seen from the function before it. */
struct evidence {
	bool is_called;	  /* or exported, or its address is taken by code around the part */
	bool has_pointer; /* in data but its own tables, or taken by another function */
	bool has_foreign_jump;
	bool has_own_jump;
	bool has_later_jump;
};

struct sweep {
	struct function_map *map;
	struct part *part;
	code_references references;
	size_t next_reference;
	struct map pointers; /* the references from data, by their source */
	struct code_point point;
	/* Of the current function. */
	uint64_t start;
	uint64_t farthest_jump;
	uint64_t farthest_branch;
	bool is_referenced;
	struct address_range tables[MOST_TABLES]; /* of pointers to the code after its start */
	size_t table_count;
	size_t tables_before_jump; /* those that were loaded before its last indirect jump */
	/* Since the last entry or prologue, as the cases of a switch may be taken for functions. */
	bool has_indirect_jump;
	bool has_set_frame_pointer;
	/* Of the instruction before. */
	bool has_ended;
	bool may_have_ended;
	uint64_t call_end; /* of the last call, if only padding has followed it; else 0 */
};

static bool is_function_start(void *context, uint64_t address)
{
	struct function_map *map = context;
	struct cfi_function described;

	if (cfi_table_find(map->cfi, address, &described))
		return described.start == address;
	const struct inferred_function *inferred = function_map_find(map, address);

	return inferred && inferred->start == address;
}

static bool jumps_through_got(void *context, struct code_point jump)
{
	const struct function_map *map = context;
	uint64_t slot = code_plt_slot(jump);

	vector_each(section, &map->file->sections) {
		if (slot - section->header.sh_addr < section->header.sh_size &&
		    text_starts_with(section->name, ".got"))
			return slot;
	}
	return false;
}

void function_map_init(struct function_map *map, struct cfi_table *cfi)
{
	*map = (struct function_map){ cfi->file, cfi,
				      .analyzer = { cfi->file->abi, is_function_start,
						    jumps_through_got, .context = map },
				      .sweep_analyzer = { cfi->file->abi, NULL, jumps_through_got,
							  .context = map } };
}

void function_map_deinit(struct function_map *map)
{
	map_each(entry, &map->parts) {
		struct part *part = entry->value;

		vector_deinit(&part->functions);
		vector_deinit(&part->jumps_to_fragments);
		free(part);
	}
	map_deinit(&map->parts);
	frame_analyzer_deinit(&map->analyzer);
	frame_analyzer_deinit(&map->sweep_analyzer);
}

static bool ends_flow(const struct operation *operation)
{
	return operation->kind == OPERATION_JUMP || operation->kind == OPERATION_RETURN ||
	       operation->kind == OPERATION_STOP || operation->kind == OPERATION_INVALID;
}

static void add_jump_table(struct sweep *sweep, uint64_t address)
{
	size_t word_size = sweep->map->file->abi->word_size;
	struct address_range table = { address, address };

	while (sweep->table_count < MOST_TABLES && table.end - address < MOST_CASES * word_size) {
		const struct code_reference *pointer = map_get(&sweep->pointers, table.end);

		if (!pointer || pointer->target <= sweep->start)
			break;
		table.end += word_size;
	}
	if (table.end != address)
		sweep->tables[sweep->table_count++] = table;
}

static void add_jump_tables(struct sweep *sweep, const struct operation *operation)
{
	bool is_indirect_jump = operation->kind == OPERATION_JUMP && !operation->target &&
				!operation->is_through_global;

	if (operation->kind == OPERATION_ADDRESS)
		add_jump_table(sweep, operation->target);
	else if (sweep->map->file->header.e_type == ET_EXEC &&
		 (is_indirect_jump || operation->kind == OPERATION_SET))
		add_jump_table(sweep, (uint32_t)operation->constant);
	if (is_indirect_jump)
		sweep->tables_before_jump = sweep->table_count;
}

static bool is_in_own_table(const struct sweep *sweep, uint64_t pointer)
{
	for (size_t i = 0; i < sweep->tables_before_jump; i++) {
		if (sweep->tables[i].start <= pointer && pointer < sweep->tables[i].end)
			return true;
	}
	return false;
}

static struct evidence take_evidence(struct sweep *sweep)
{
	uint64_t address = sweep->point.address;
	struct evidence found = { 0 };

	for (; sweep->next_reference < sweep->references.count; sweep->next_reference++) {
		const struct code_reference *reference =
			&sweep->references.items[sweep->next_reference];
		enum reference_kind kind = reference->kind;
		bool is_own = reference->source >= sweep->start && reference->source < address;

		if (reference->target > address)
			break;
		if (reference->target < address)
			continue;
		found.is_called |= kind == REFERENCE_CALL || kind == REFERENCE_FROM_OUTSIDE;
		found.has_pointer |= (kind == REFERENCE_FROM_DATA &&
				      !is_in_own_table(sweep, reference->source)) ||
				     (kind == REFERENCE_ADDRESS && !is_own);
		found.has_foreign_jump |=
			kind == REFERENCE_JUMP_FROM_OUTSIDE ||
			(kind == REFERENCE_JUMP && reference->source < sweep->start);
		found.has_own_jump |= kind == REFERENCE_JUMP && is_own;
		found.has_later_jump |= kind == REFERENCE_JUMP && reference->source > address;
	}
	return found;
}

static bool grows_stack(const struct operation *operation, const struct abi *abi)
{
	return operation->kind == OPERATION_PUSH ||
	       (operation->kind == OPERATION_COPY && operation->destination == abi->stack_pointer &&
		operation->source == abi->stack_pointer && operation->constant < 0);
}

/* For code that the function before may reach, by a jump or by running on. */
static bool is_claimed(const struct sweep *sweep, const struct operation *operation,
		       struct evidence evidence)
{
	uint64_t address = sweep->point.address;

	if (evidence.has_pointer && sweep->may_have_ended)
		return true;
	/* Code is aligned only to be jumped to or called, so the call before does not return. */
	if (sweep->call_end && sweep->call_end != address && address % FUNCTION_ALIGNMENT == 0 &&
	    operation->kind != OPERATION_PADDING && !evidence.has_own_jump &&
	    !evidence.has_later_jump)
		return true;
	if (sweep->farthest_branch >= address)
		return false;
	if (evidence.has_foreign_jump && sweep->has_ended)
		return true;
	/* A prologue, after a switch or after a call that does not return. */
	return sweep->may_have_ended && address % FUNCTION_ALIGNMENT == 0 &&
	       grows_stack(operation, sweep->map->file->abi) &&
	       (evidence.has_foreign_jump || evidence.has_later_jump ||
		(sweep->has_ended && !evidence.has_own_jump));
}

static bool starts_function(struct sweep *sweep, const struct operation *operation,
			    struct evidence evidence)
{
	bool is_linked = !sweep->has_ended || sweep->has_indirect_jump ||
			 MAX(sweep->farthest_jump, sweep->farthest_branch) >= sweep->point.address;

	if (evidence.is_called || !sweep->part->functions.count ||
	    (!is_linked && !evidence.has_later_jump))
		return true;
	return (!is_linked || is_claimed(sweep, operation, evidence)) &&
	       !frame_is_built_at(&sweep->map->sweep_analyzer, sweep->point);
}

static void begin_function(struct sweep *sweep, const struct operation *operation,
			   struct evidence evidence)
{
	/* A pointer may be to a case of a switch, or with no relocation to show it, any number. */
	bool is_entry = evidence.is_called ||
			(evidence.has_pointer && sweep->has_ended && !sweep->has_indirect_jump &&
			 sweep->map->file->header.e_type != ET_EXEC);

	sweep->start = sweep->point.address;
	sweep->farthest_jump = sweep->farthest_branch = 0;
	sweep->table_count = sweep->tables_before_jump = 0;
	sweep->is_referenced = is_entry || evidence.has_pointer || evidence.has_foreign_jump;
	if (is_entry || (sweep->start % FUNCTION_ALIGNMENT == 0 &&
			 grows_stack(operation, sweep->map->file->abi)))
		sweep->has_indirect_jump = sweep->has_set_frame_pointer = false;
	vector_push(&sweep->part->functions, { sweep->start, .is_entry = is_entry,
					       .is_fragment = !is_entry && !evidence.has_pointer });
}

static bool is_tail_call(const struct sweep *sweep, const struct operation *jump)
{
	/* In 32-bit code, the slot of a jump is not worked out. */
	return jump->is_through_global && (!decoder_knows_moves(sweep->map->file->abi) ||
					   jumps_through_got(sweep->map, sweep->point));
}

static void add_operation(struct sweep *sweep, const struct operation *operation)
{
	const struct abi *abi = sweep->map->file->abi;
	struct inferred_function *function = &vector_last(&sweep->part->functions);

	if (operation->kind == OPERATION_BRANCH)
		sweep->farthest_branch = MAX(sweep->farthest_branch, operation->target);
	if (operation->kind == OPERATION_JUMP) {
		sweep->farthest_jump = MAX(sweep->farthest_jump, operation->target);
		sweep->has_indirect_jump |= !operation->target && !is_tail_call(sweep, operation);
	}
	add_jump_tables(sweep, operation);
	sweep->has_set_frame_pointer |=
		operation->kind == OPERATION_COPY && operation->destination == abi->frame_pointer &&
		operation->source == abi->stack_pointer && !operation->constant;
	function->may_keep_frame_pointer = sweep->has_set_frame_pointer;
	function->size = (uint32_t)(sweep->point.address + operation->size - function->start);
	if (operation->kind != OPERATION_PADDING)
		sweep->call_end =
			operation->kind == OPERATION_CALL ? function->start + function->size : 0;
	sweep->has_ended = ends_flow(operation);
	sweep->may_have_ended = sweep->has_ended || operation->kind == OPERATION_CALL ||
				operation->kind == OPERATION_PADDING;
}

/* Data among the code puts the sweep out of step. Gives the distance to where it can go on. */
static size_t distance_to_hidden_start(const struct sweep *sweep, size_t size)
{
	for (size_t i = sweep->next_reference; i < sweep->references.count; i++) {
		const struct code_reference *reference = &sweep->references.items[i];

		if (reference->target >= sweep->point.address + size)
			break;
		if (reference->kind != REFERENCE_JUMP &&
		    reference->kind != REFERENCE_JUMP_FROM_OUTSIDE &&
		    (sweep->has_ended || !sweep->is_referenced ||
		     (reference->kind != REFERENCE_FROM_DATA &&
		      reference->target % FUNCTION_ALIGNMENT == 0)))
			return reference->target - sweep->point.address;
	}
	return 0;
}

/* Returns how far to go on. */
static size_t sweep_instruction(struct sweep *sweep)
{
	struct operation operation = decode_operation(sweep->map->file->abi, sweep->point);
	struct evidence evidence = take_evidence(sweep);
	struct cursor bytes = cursor_at(sweep->point.code, sweep->point.offset);
	uint8_t first = cursor_u8(&bytes);
	size_t distance = distance_to_hidden_start(sweep, operation.size);

	if (sweep->has_ended && !evidence.is_called && !evidence.has_pointer) {
		if (code_is_filler(first) && !evidence.has_own_jump && !evidence.has_later_jump &&
		    !evidence.has_foreign_jump)
			return 1;
		if (operation.kind == OPERATION_PADDING)
			return operation.size;
	}
	if (distance && !evidence.is_called &&
	    (sweep->point.address + distance) % FUNCTION_ALIGNMENT == 0) {
		sweep->has_ended = sweep->may_have_ended = true;
		return distance;
	}
	if (starts_function(sweep, &operation, evidence))
		begin_function(sweep, &operation, evidence);
	add_operation(sweep, &operation);
	return operation.size;
}

/* How far to look for references to each part of a gap. */
static uint64_t reach_for(struct address_range gap)
{
	uint64_t size = gap.end - gap.start;
	uint64_t share = REACH_OF_ALL_PARTS / (size / PART_SIZE + 1);

	return MAX(MIN(MIN(size * REACH_PER_BYTE, share), MOST_REACH), LEAST_REACH);
}

static void keep_jumps_to_fragments(struct part *part, const code_references *references)
{
	vector_each(jump, references) {
		if (jump->kind != REFERENCE_JUMP && jump->kind != REFERENCE_JUMP_FROM_OUTSIDE)
			continue;
		const struct inferred_function *function =
			vector_floor(&part->functions, jump->target);

		if (function && function->is_fragment &&
		    jump->source - function->start >= function->size)
			vector_push(&part->jumps_to_fragments, *jump);
	}
}

static struct part *read_part(struct function_map *map, struct address_range range, uint64_t reach)
{
	struct sweep sweep = { map, NEW(struct part),
			       .point = elf_file_code_at(map->file, range.start),
			       .has_ended = true };

	code_references_find(map->file, range, reach, &sweep.references);
	vector_each(reference, &sweep.references) {
		if (reference->kind == REFERENCE_FROM_DATA && reference->source)
			map_put(&sweep.pointers, reference->source, reference);
	}
	while (sweep.point.address < range.end)
		sweep.point = code_point_after(sweep.point, sweep_instruction(&sweep));
	keep_jumps_to_fragments(sweep.part, &sweep.references);
	map_deinit(&sweep.pointers);
	vector_deinit(&sweep.references);
	return sweep.part;
}

/* The code around `address` that the CFI leaves out, within its section. */
static bool find_gap(struct function_map *map, uint64_t address, struct address_range *gap)
{
	const struct elf_section *section = elf_file_section_at(map->file, address);
	struct code_point point = elf_file_code_at(map->file, address);

	if (point.offset >= point.code.size || address > INT64_MAX || point.offset > address ||
	    (section && section->header.sh_type == SHT_NOBITS))
		return false;
	*gap = (struct address_range){ address - point.offset,
				       address - point.offset + point.code.size };
	if (section) {
		gap->start = MAX(gap->start, section->header.sh_addr);
		gap->end = MIN(gap->end, section->header.sh_addr + section->header.sh_size);
	}
	cfi_table_narrow_to_gap(map->cfi, address, &gap->start, &gap->end);
	return gap->start <= address && address < gap->end;
}

static const struct inferred_function *find_in_part(struct function_map *map, uint64_t address,
						    const struct part **found)
{
	struct address_range gap;

	if (!find_gap(map, address, &gap))
		return NULL;
	uint64_t first = address - (address - gap.start) % PART_SIZE;
	struct address_range range = { first == gap.start ? first : first - MARGIN,
				       MIN(gap.end, first + PART_SIZE + MARGIN) };
	struct part *part = map_get(&map->parts, first);

	if (!part) {
		part = read_part(map, range, reach_for(gap));
		map_put(&map->parts, first, part);
	}
	*found = part;
	const struct inferred_function *function = vector_floor(&part->functions, address);

	/* A margin begins anywhere, so its first function is only the rest of one. */
	if (!function || (range.start != gap.start && function == part->functions.items))
		return NULL;
	return address - function->start < function->size ? function : NULL;
}

const struct inferred_function *function_map_find(struct function_map *map, uint64_t address)
{
	const struct part *part;

	return find_in_part(map, address, &part);
}

/* The cold parts of several functions may lie in a row, with nothing to show where each ends. */
const struct inferred_function *function_map_find_owner(struct function_map *map, uint64_t address)
{
	const struct part *part;
	const struct inferred_function *fragment = find_in_part(map, address, &part);
	const struct code_reference *jump =
		fragment ? vector_floor(&part->jumps_to_fragments, address) : NULL;

	return jump && jump->target >= fragment->start ? function_map_find(map, jump->source)
						       : NULL;
}

bool function_map_falls_into(const struct function_map *map, uint64_t start, uint64_t end)
{
	struct code_point point = elf_file_code_at(map->file, start);
	bool has_ended = false;

	while (point.address < end && end - start <= PART_SIZE) {
		struct operation operation = decode_operation(map->file->abi, point);

		if (operation.kind != OPERATION_PADDING)
			has_ended = ends_flow(&operation);
		point = code_point_after(point, operation.size);
	}
	return point.address == end && !has_ended;
}
