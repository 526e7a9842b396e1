#include "stacks/kernel_names.h"

#include "arch/kernel_layout.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "kernel/symbol_printer.h"
#include "symbols/kallsyms.h"
#include "symbols/late_names.h"
#include "symbols/namer.h"

#define HIDDEN_ADVICE                                                                              \
	"the kernel hides its symbols from this user; run with sudo where BPF is allowed, or "     \
	"give its vmlinux with --vmlinux"

struct kernel_names {
	struct profile *profile;
	struct symbol_printer *printer;
	struct kallsyms list;
	uint64_t base; /* what the kernel's own addresses are counted from */
	bool is_floating;
	module_id module;
	struct map locations; /* by address; the values are ids, not pointers */
};

static module_id intern_kernel(struct kernel_names *names)
{
	struct strings *strings = &names->profile->strings;
	LOCAL_BUFFER(notes);

	(void)file_read_trusted(AT_FDCWD, "/sys/kernel/notes", &notes);
	AUTO_FREE char *build_id =
		elf_notes_build_id((struct span){ (const uint8_t *)notes.data, notes.size });
	struct module module = { .path = strings_intern(strings, KERNEL_MODULE_PATH),
				 .kind = MODULE_KERNEL };

	module.build_id = strings_intern(strings, build_id);
	module.addressing = names->is_floating ? ADDRESS_KERNEL_FLOATING : ADDRESS_KERNEL_TEXT;
	module.naming = names->is_floating ? NAMING_NONE : NAMING_SYMBOLS;
	module.problem = names->is_floating ? strings_intern(strings, HIDDEN_ADVICE) : 0;
	return profile_intern_module(names->profile, module);
}

struct kernel_names *kernel_names_create(struct profile *profile)
{
	struct kernel_names *names = NEW(struct kernel_names);
	LOCAL_BUFFER(text);

	names->profile = profile;
	if (!error_discard(symbol_printer_create(&names->printer)))
		names->base = symbol_printer_text_start(names->printer);
	if (!names->base) {
		symbol_printer_destroy(TAKE(names->printer));
		if (file_read_trusted(AT_FDCWD, "/proc/kallsyms", &text))
			kallsyms_parse(&names->list, buffer_text(&text));
		names->base = names->list.text_start;
	}
	names->is_floating = !names->base;
	names->module = intern_kernel(names);
	return names;
}

void kernel_names_destroy(struct kernel_names *names)
{
	if (!names)
		return;
	symbol_printer_destroy(names->printer);
	kallsyms_deinit(&names->list);
	map_deinit(&names->locations);
	free(names);
}

bool kernel_names_are_known(const struct kernel_names *names)
{
	return !names->is_floating;
}

void kernel_names_add(struct kernel_names *names, uint64_t address, uint64_t size, const char *name)
{
	if (!names->printer && !names->is_floating)
		kallsyms_add(&names->list, address, size, name, NULL);
	/* The place may have held other code. */
	map_deinit(&names->locations);
}

static bool look_up(struct kernel_names *names, uint64_t address, struct symbol_answer *answer)
{
	if (names->printer)
		return symbol_printer_ask(names->printer, address, answer);
	const struct kernel_symbol *symbol = kallsyms_find(&names->list, address);

	if (symbol)
		*answer = (struct symbol_answer){ symbol->name, symbol->module,
						  address - symbol->address };
	return symbol;
}

/* Code outside the kernel's image is stored by its function's name and the distance from its start.
 */
static location_id locate_outside(struct kernel_names *names, const struct symbol_answer *answer)
{
	struct profile *profile = names->profile;
	const char *owner = answer->module			     ? answer->module
			    : text_starts_with(answer->name, "bpf_") ? "bpf"
								     : "kernel";
	AUTO_FREE char *title = string_format("[%s]", owner);
	module_id module = profile_intern_module(
		profile, (struct module){ .path = strings_intern(&profile->strings, title),
					  .kind = MODULE_KERNEL,
					  .naming = NAMING_SYMBOLS });
	uint64_t start = (uint64_t)strings_intern(&profile->strings, answer->name) << 32;

	return profile_intern_location(profile, module, start + answer->offset, start);
}

static location_id locate(struct kernel_names *names, uint64_t address)
{
	struct profile *profile = names->profile;
	struct symbol_answer answer = { .name = "" };
	bool is_named = look_up(names, address, &answer);
	location_id id;

	if (address < KERNEL_IMAGE_START || address >= KERNEL_IMAGE_END || answer.module) {
		id = locate_outside(names, &answer);
	} else {
		/* Counting from near the first address seen keeps the kernel's true place secret.
		 */
		if (!names->base)
			names->base = (address & ~(KERNEL_IMAGE_ALIGNMENT - 1)) -
				      (KERNEL_IMAGE_END - KERNEL_IMAGE_START);
		id = profile_intern_location(profile, names->module, address - names->base,
					     address - names->base - answer.offset);
	}
	const struct location *location = &profile->locations.items[id];

	if (is_named && !location->frame_count)
		name_location(profile, id, location->address - answer.offset,
			      &(struct source_name){ .function = answer.name }, 1);
	return id;
}

location_id kernel_names_locate(struct kernel_names *names, uint64_t address)
{
	uintptr_t id = (uintptr_t)map_get(&names->locations, address);

	if (!id) {
		id = locate(names, address);
		map_put(&names->locations, address, (void *)id);
	}
	return (location_id)id;
}
