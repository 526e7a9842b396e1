#include "symbols/kernel/kallsyms.h"

#include <string.h>

/* kallsyms has no sizes. No function is this long, so what lies further on is something else. */
#define FUNCTION_SIZE_LIMIT (256 * KIB)

void kallsyms_deinit(struct kallsyms *list)
{
	vector_deinit(&list->symbols);
	arena_deinit(&list->names);
}

static const char *keep(struct kallsyms *list, const char *text)
{
	return text ? arena_copy_text(&list->names, text, strlen(text)) : NULL;
}

/* A line reads "ffffffffc0123450 t name\t[module]". */
static void parse_line(struct kallsyms *list, char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);
	const char *type = strtok_r(rest, " ", &rest);
	const char *name = strtok_r(NULL, " \t", &rest);
	const char *module = strtok_r(NULL, "[]", &rest);

	if (!address || !name || !strchr("tTwW", *type))
		return;
	if (!strcmp(name, "_text") || (!list->text_start && !strcmp(name, "_stext")))
		list->text_start = address;
	/* Of two names for one address, the first listed is the kernel's own choice. */
	if (!list->symbols.count || vector_last(&list->symbols).address != address)
		vector_push(&list->symbols, { address, keep(list, name), keep(list, module) });
}

void kallsyms_parse(struct kallsyms *list, char *text)
{
	char *rest = NULL;

	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		parse_line(list, line);
	vector_sort(&list->symbols, compare_leading_u64);
}

void kallsyms_add(struct kallsyms *list, uint64_t address, uint64_t size, const char *name,
		  const char *module)
{
	size_t first = vector_upper_bound(&list->symbols, address - 1);
	size_t end = vector_upper_bound(&list->symbols, address + size - 1);

	if (!size || end < first)
		return;
	vector_reserve(&list->symbols, list->symbols.count + 1);
	struct kernel_symbol *symbols = list->symbols.items;

	memmove(symbols + first + 1, symbols + end, (list->symbols.count - end) * sizeof(*symbols));
	symbols[first] = (struct kernel_symbol){ address, keep(list, name), keep(list, module) };
	list->symbols.count = list->symbols.count + 1 - (end - first);
}

const struct kernel_symbol *kallsyms_find(const struct kallsyms *list, uint64_t address)
{
	const struct kernel_symbol *symbol = vector_floor(&list->symbols, address);

	return symbol && address - symbol->address < FUNCTION_SIZE_LIMIT ? symbol : NULL;
}
