/*
 * Finds the calls of a function, and probes each with the instruction that it returns to.
 *
 * The code is searched byte by byte, and a hit counts only once the function around it has been
 * decoded. To watch a call of some other function costs time but is never wrong, so a name is
 * matched with no regard to versions or to which library defines it.
 */
#include "arch/decoder.h"
#include "arch/probe_points.h"
#include "dtrace/providers/tail_calls.h"

/* A function that jumps to a wanted one is wanted in the next round. */
#define ROUNDS 4
#define PLT_ALIGNMENT 8
#define MOST_CALLS 16384
/* Without uprobe_multi links, each breakpoint takes tens of milliseconds to remove. */
#define MOST_CALLS_WITHOUT_LINKS 128

struct scan {
	struct d_tail_calls *calls;
	struct d_binary *binary;
	size_t most_calls;
	struct d_function_code code; /* of the last hit */
	struct map labels;	     /* in that code */
};

static void scan_deinit(struct scan *scan)
{
	d_function_code_deinit(&scan->code);
	map_deinit(&scan->labels);
}

/* The key of a binary's address 0 says that it has places that were not searched for yet. */
static void want(struct d_tail_calls *calls, struct d_binary *binary, uint64_t address,
		 struct d_callers *callers)
{
	if (map_get(&calls->wanted, d_place_key(binary, address)))
		return;
	map_put(&calls->wanted, d_place_key(binary, address), callers);
	map_put(&calls->wanted, d_place_key(binary, 0), callers);
}

static struct d_callers *wanted_at(const struct d_tail_calls *calls, const struct d_binary *binary,
				   uint64_t address)
{
	return address ? map_get(&calls->wanted, d_place_key(binary, address)) : NULL;
}

const struct d_callers *d_want_callers(struct d_tail_calls *calls, struct d_binary *binary,
				       uint64_t function)
{
	want(calls, binary, function, D_NEW(calls->script, struct d_callers, 0));
	return wanted_at(calls, binary, function);
}

static uint64_t name_key(const struct d_binary *binary, const char *name)
{
	return hash_mix(hash_bytes(name, strlen(name)), (uint64_t)binary->pid);
}

static void want_imports(struct d_tail_calls *calls, struct d_binary *binary,
			 const struct map *names)
{
	vector_each(slot, d_slots_of(binary)) {
		struct d_callers *callers =
			slot->name ? map_get(names, name_key(binary, slot->name)) : NULL;

		if (callers)
			want(calls, binary, slot->address, callers);
		if (callers && slot->is_variable)
			callers->has_others = true;
	}
	vector_each(section, &binary->file->sections) {
		uint64_t start = section->header.sh_addr;
		uint64_t size = MIN(section->header.sh_size, binary->file->image.size);

		for (uint64_t at = start; elf_section_is_plt(section) && at - start < size;
		     at += PLT_ALIGNMENT) {
			struct d_callers *callers = wanted_at(
				calls, binary, code_plt_slot(elf_file_code_at(binary->file, at)));

			if (callers)
				want(calls, binary, at, callers);
		}
	}
}

static void want_by_name(struct d_tail_calls *calls)
{
	const struct d_script *script = calls->script;
	CLEANUP(map_deinit) struct map names = { 0 };

	vector_each(binary, &script->binaries) {
		vector_each(symbol, d_exports_of(*binary)) {
			struct d_callers *callers = wanted_at(calls, *binary, symbol->address);

			if (callers)
				map_put(&names, name_key(*binary, symbol->name), callers);
		}
	}
	for (size_t i = calls->binaries_done; names.count && i < script->binaries.count; i++)
		want_imports(calls, script->binaries.items[i], &names);
}

/* After a longjmp(), a jump to the return address would look like a return, so no label serves. */
static bool watch(struct scan *scan, const struct instruction *call, uint64_t next)
{
	struct d_tail_calls *calls = scan->calls;
	const struct elf_file *file = scan->binary->file;
	uint64_t key = d_place_key(scan->binary, call->address);

	if (map_get(&calls->watched, key))
		return true;
	if (calls->watched.count >= scan->most_calls ||
	    call == &vector_last(&scan->code.instructions) || call[1].address != next ||
	    !probe_point_is_safe(elf_file_bytes_at(file, call->address)) ||
	    !probe_point_is_safe(elf_file_bytes_at(file, next)) ||
	    probe_point_may_become_call(&call[1]) || map_get(&scan->labels, next))
		return false;
	map_put(&calls->watched, key, calls);
	d_add_helper(calls, scan->binary, call->address, D_ROLE_CALL,
		     (struct d_tail_call_step){ .call_size = (uint8_t)(next - call->address) });
	d_add_helper(calls, scan->binary, next, D_ROLE_RESUME, (struct d_tail_call_step){ 0 });
	return true;
}

/* NULL if it is not known to be code. */
static const struct instruction *instruction_around(struct scan *scan, uint64_t address)
{
	const struct instruction *found = NULL;

	if (!d_code_holds(&scan->code, address)) {
		struct symbol function = d_code_at(scan->binary, address);

		if (!function.size)
			return NULL;
		scan_deinit(scan);
		d_function_code_init(&scan->code, scan->binary, &function);
		d_list_labels(scan->binary, &scan->code, &scan->labels);
	}
	vector_each(at, &scan->code.instructions) {
		if (at->address <= address && (!found || at->address > found->address))
			found = at;
	}
	return found;
}

/* The bytes from `start` to `end` read as a reference to a wanted place. */
static void take_hit(struct scan *scan, uint64_t start, uint64_t end, struct d_callers *callers)
{
	const struct elf_file *file = scan->binary->file;
	const struct instruction *at = instruction_around(scan, start);

	if (!at ||
	    at->address + decode_operation(file->abi, elf_file_code_at(file, at->address)).size !=
		    end)
		return;
	if (at->kind == INSTRUCTION_JUMP)
		want(scan->calls, scan->binary, scan->code.parts[0].address, callers);
	else if (at->kind == INSTRUCTION_CALL && watch(scan, at, end))
		callers->has_watched = true;
	else
		callers->has_others = true;
}

static void scan_section(struct scan *scan, const struct elf_section *section)
{
	struct span code = elf_file_bytes_at(scan->binary->file, section->header.sh_addr);

	code.size = MIN(code.size, section->header.sh_size);
	for (struct code_point point = { code, 0, section->header.sh_addr };
	     point.offset < code.size; point = code_point_after(point, 1)) {
		uint64_t end;
		struct d_callers *callers =
			wanted_at(scan->calls, scan->binary, code_relative_reference(point, &end));

		if (!callers ||
		    map_get(&scan->calls->hits, d_place_key(scan->binary, point.address)))
			continue;
		map_put(&scan->calls->hits, d_place_key(scan->binary, point.address), callers);
		take_hit(scan, point.address, end, callers);
	}
}

/* Returns whether there was anything new to search for. */
static bool scan_binary(struct d_tail_calls *calls, struct d_binary *binary, size_t most_calls)
{
	CLEANUP(scan_deinit) struct scan scan = { calls, binary, .most_calls = most_calls };

	if (!map_remove(&calls->wanted, d_place_key(binary, 0)))
		return false;
	vector_each(section, &binary->file->sections) {
		if (section->header.sh_flags & SHF_EXECINSTR && !elf_section_is_plt(section))
			scan_section(&scan, section);
	}
	return true;
}

void d_watch_callers(struct d_tail_calls *calls)
{
	const struct d_script *script = calls->script;
	bool goes_on = calls->wanted.count && calls->binaries_done < script->binaries.count;
	size_t most_calls =
		goes_on && kernel_has_uprobe_multi() ? MOST_CALLS : MOST_CALLS_WITHOUT_LINKS;

	for (int round = 0; goes_on && round < ROUNDS; round++) {
		want_by_name(calls);
		goes_on = false;
		for (size_t i = calls->binaries_done; i < script->binaries.count; i++)
			goes_on |= scan_binary(calls, script->binaries.items[i], most_calls);
	}
}
