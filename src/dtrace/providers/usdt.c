/* USDT: the probes that a program declares with sys/sdt.h. The kernel counts their semaphores. */
#include "arch/probe_points.h"
#include "dtrace/providers/function_code.h"
#include "dtrace/providers/process.h"

/* "gc__start" is known as "gc-start". */
static const char *with_dashes(struct d_script *script, const char *name)
{
	char *result = d_allocate(script, strlen(name) + 1);

	for (char *end = result; *name; name++) {
		bool is_pair = name[0] == '_' && name[1] == '_';

		*end++ = is_pair ? '-' : *name;
		name += is_pair;
	}
	return result;
}

static struct operand parse_operand(struct d_script *script, const struct d_point *point,
				    const char *text)
{
	struct span name;
	struct operand operand = operand_parse(text, &name);

	if (!name.size)
		return operand;
	const char *symbol = arena_copy_text(&script->arena, (const char *)name.data, name.size);
	uint64_t address = symbol_address(point->binary->file, symbol);

	if (!address && point->binary->debug_file)
		address = symbol_address(point->binary->debug_file, symbol);
	operand.value += (int64_t)(address - point->address);
	operand.kind = address ? operand.kind : OPERAND_UNKNOWN;
	return operand;
}

static struct d_point point_of(struct d_script *script, struct d_binary *binary,
			       const struct usdt_note *mark)
{
	struct d_point point = { binary, mark->address, .semaphore = mark->semaphore };
	char *rest = arena_copy_text(&script->arena, mark->arguments, strlen(mark->arguments));

	for (char *word; point.argument_count < D_ARGUMENT_COUNT && (word = strsep(&rest, " "));) {
		if (*word)
			point.operands[point.argument_count++] =
				parse_operand(script, &point, word);
	}
	return point;
}

/* A tool that rewrites a binary may leave its notes behind. */
static bool is_sound(struct d_binary *binary, const struct usdt_note *mark,
		     const struct symbol *function)
{
	if (!probe_point_is_usdt_nop(elf_file_bytes_at(binary->file, mark->address)) ||
	    (mark->semaphore && !d_file_offset(binary, mark->semaphore)))
		return false;
	if (!function)
		return true;
	CLEANUP(d_function_code_deinit) struct d_function_code code;

	d_function_code_init(&code, binary, function);
	vector_each(instruction, &code.instructions) {
		if (instruction->address == mark->address)
			return true;
	}
	return !code.is_whole || code.has_hidden_labels || d_is_cold(function);
}

void d_offer_usdt_probes(struct d_search *search, struct d_binary *binary)
{
	struct d_script *script = search->script;

	vector_each(mark, &binary->marks) {
		const char *provider = d_format_text(script, "%s%d", mark->provider, binary->pid);
		const char *name = with_dashes(script, mark->name);

		if (!d_field_matches(search, D_PROVIDER, provider))
			continue;
		if (search->guesses)
			d_guess_offer(&search->guesses[D_PROBE], name);
		if (search->guesses || (!d_field_matches(search, D_PROBE, name) &&
					!d_field_matches(search, D_PROBE, mark->name)))
			continue;
		const struct symbol *function = d_function_at(binary, mark->address);
		struct d_point point = point_of(script, binary, mark);

		const char *function_name = function ? d_function_name(script, function) : "";

		if (function ? !d_function_matches(search, function)
			     : !d_field_matches(search, D_FUNCTION_NAME, ""))
			continue;
		if (is_sound(binary, mark, function))
			d_accept_point(search, provider, function_name, name, &point);
		else
			d_warn(script, name,
			       search->obstacle =
				       "its note does not fit the program's code, so a probe "
				       "could break that; build the program again");
	}
}
