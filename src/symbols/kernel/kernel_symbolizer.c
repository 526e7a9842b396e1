#include "symbols/kernel/kernel_symbolizer.h"

#include "arch/system_calls.h"
#include "arch/x86_64/kernel_layout.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/files/binary_identity.h"
#include "symbols/files/module_files.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/kernel/symbol_printer.h"
#include "symbols/symbolizer.h"

#define IMAGE_SPAN (KERNEL_IMAGE_END - KERNEL_IMAGE_START)
/* A module is loaded at a multiple of this, so an offset modulo it gives no address away. */
#define MODULE_ALIGNMENT (4 * KIB)

struct module_range {
	uint64_t start;
	uint64_t size;
	const char *name;
};

struct kernel_symbolizer {
	struct profile *profile;
	/* The source of symbols, if there is one. */
	struct symbol_printer *printer;
	struct kallsyms list;
	uint64_t source_base; /* _text, according to that source; else 0 */
	uint64_t base;	      /* what the sampled addresses are counted from */
	bool is_recorded;
	module_id module;
	VECTOR(struct module_range) module_ranges;
	struct map locations; /* by address; the values are ids, not pointers */
	struct map symbols;   /* by address; the values are struct symbol_offset */
	struct arena symbol_memory;
};

char *kernel_running_build_id(void)
{
	LOCAL_BUFFER(notes);

	(void)file_read_trusted(AT_FDCWD, "/sys/kernel/notes", &notes);
	char *id = elf_notes_build_id((struct span){ (const uint8_t *)notes.data, notes.size });

	return id ? id : string_copy("");
}

static void read_list(struct kernel_symbolizer *symbolizer, const char *path)
{
	AUTO_CLOSE int fd = path ? file_open_regular(OWN_ROOT, path, FOLLOW_LINKS) : -1;
	LOCAL_BUFFER(text);

	if (fd >= 0 && file_read_rest(fd, SIZE_MAX, &text))
		kallsyms_parse(&symbolizer->list, buffer_text(&text));
	symbolizer->source_base = symbolizer->list.text_start;
}

static void use_running_kernel(struct kernel_symbolizer *symbolizer)
{
	if (!error_discard(symbol_printer_create(&symbolizer->printer)))
		symbolizer->source_base = symbol_printer_text_start(symbolizer->printer);
	if (!symbolizer->source_base) {
		symbol_printer_destroy(TAKE(symbolizer->printer));
		read_list(symbolizer, "/proc/kallsyms");
	}
}

static void intern_kernel(struct kernel_symbolizer *symbolizer, const char *build_id,
			  const char *advice)
{
	struct strings *strings = &symbolizer->profile->strings;
	struct module module = { .path = strings_intern(strings, KERNEL_MODULE_PATH),
				 .kind = MODULE_KERNEL };

	module.build_id = strings_intern(strings, build_id);
	module.addressing = symbolizer->base ? ADDRESS_KERNEL_TEXT : ADDRESS_KERNEL_FLOATING;
	module.symbol_quality =
		kernel_symbolizer_has_symbols(symbolizer) ? SYMBOLS_SYMTAB : SYMBOLS_NONE;
	module.problem =
		kernel_symbolizer_has_symbols(symbolizer) ? 0 : strings_intern(strings, advice);
	symbolizer->module = profile_intern_module(symbolizer->profile, module);
}

struct kernel_symbolizer *kernel_symbolizer_create(struct profile *profile)
{
	struct kernel_symbolizer *symbolizer = NEW(struct kernel_symbolizer);
	AUTO_FREE char *build_id = kernel_running_build_id();

	symbolizer->profile = profile;
	use_running_kernel(symbolizer);
	symbolizer->base = symbolizer->source_base;
	intern_kernel(symbolizer, build_id,
		      "the kernel hides its symbols from this user; run with sudo where BPF is "
		      "allowed, or give its vmlinux with --vmlinux");
	return symbolizer;
}

struct kernel_symbolizer *kernel_symbolizer_create_recorded(struct profile *profile,
							    struct recorded_kernel kernel)
{
	struct kernel_symbolizer *symbolizer = NEW(struct kernel_symbolizer);
	AUTO_FREE char *running = kernel_running_build_id();
	AUTO_FREE char *cached = perf_cache_path(kernel.build_id, "kallsyms");

	*symbolizer = (struct kernel_symbolizer){ .profile = profile,
						  .base = kernel.text_start,
						  .is_recorded = true };
	read_list(symbolizer, kernel.kallsyms);
	if (!symbolizer->base)
		symbolizer->base = symbolizer->source_base;
	if (symbolizer->base && !symbolizer->source_base &&
	    (*kernel.build_id ? !strcmp(kernel.build_id, running) : kernel.may_be_running))
		use_running_kernel(symbolizer);
	if (symbolizer->base && !symbolizer->source_base)
		read_list(symbolizer, cached);
	intern_kernel(symbolizer, kernel.build_id,
		      "the recorded kernel's symbols are not at hand; give its vmlinux with "
		      "--vmlinux, or read the file as root where it was recorded");
	return symbolizer;
}

static void forget_addresses(struct kernel_symbolizer *symbolizer)
{
	map_deinit(&symbolizer->locations);
	map_deinit(&symbolizer->symbols);
	arena_deinit(&symbolizer->symbol_memory);
}

void kernel_symbolizer_destroy(struct kernel_symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	symbol_printer_destroy(symbolizer->printer);
	kallsyms_deinit(&symbolizer->list);
	vector_deinit(&symbolizer->module_ranges);
	forget_addresses(symbolizer);
	free(symbolizer);
}

bool kernel_symbolizer_has_symbols(const struct kernel_symbolizer *symbolizer)
{
	return symbolizer->source_base;
}

void kernel_symbolizer_add(struct kernel_symbolizer *symbolizer, uint64_t address, uint64_t size,
			   const char *name)
{
	if (symbolizer->is_recorded || (!symbolizer->printer && symbolizer->source_base))
		kallsyms_add(&symbolizer->list, address, size, name, NULL);
	/* The address may have held other code. */
	forget_addresses(symbolizer);
}

void kernel_symbolizer_add_module(struct kernel_symbolizer *symbolizer, uint64_t address,
				  uint64_t size, const char *path)
{
	const char *name = text_base_name(path) + (*path == '[');

	vector_push(&symbolizer->module_ranges,
		    { address, size,
		      arena_copy_text(&symbolizer->list.names, name, strcspn(name, ".]")) });
}

static bool look_up(struct kernel_symbolizer *symbolizer, uint64_t address,
		    struct symbol_answer *answer)
{
	if (symbolizer->printer && symbol_printer_ask(symbolizer->printer, address, answer))
		return true;
	const struct kernel_symbol *symbol = kallsyms_find(&symbolizer->list, address);

	if (symbol)
		*answer = (struct symbol_answer){ symbol->name, symbol->module,
						  address - symbol->address };
	return symbol;
}

static const char *module_at(const struct kernel_symbolizer *symbolizer, uint64_t address)
{
	vector_each(range, &symbolizer->module_ranges) {
		if (address - range->start < range->size)
			return range->name;
	}
	return NULL;
}

static bool is_in_image(const struct kernel_symbolizer *symbolizer, uint64_t address)
{
	if (module_at(symbolizer, address))
		return false;
	/* Another architecture has its kernel elsewhere. */
	if (symbolizer->is_recorded && symbolizer->base && symbolizer->base < KERNEL_IMAGE_START)
		return address - symbolizer->base < IMAGE_SPAN;
	return address >= KERNEL_IMAGE_START && address < KERNEL_IMAGE_END;
}

bool kernel_symbolizer_may_hold(const struct kernel_symbolizer *symbolizer, uint64_t address)
{
	return is_in_image(symbolizer, address) || module_at(symbolizer, address) ||
	       (address >= KERNEL_IMAGE_END && address < KERNEL_MODULES_END);
}

/* After a reboot the image has moved as a whole, and the modules each on their own. */
static bool look_up_sampled(struct kernel_symbolizer *symbolizer, uint64_t address,
			    struct symbol_answer *answer)
{
	if (is_in_image(symbolizer, address))
		return symbolizer->source_base &&
		       look_up(symbolizer, address - symbolizer->base + symbolizer->source_base,
			       answer);
	return (!symbolizer->source_base || symbolizer->source_base == symbolizer->base) &&
	       look_up(symbolizer, address, answer);
}

static const char *copy_usual_alias(struct arena *arena, const char *symbol)
{
	const char *call = system_call_of_shared_function(symbol);
	AUTO_FREE char *alias =
		call ? string_format(SYSTEM_CALL_PREFIX "%s", call) : string_copy(symbol);

	return arena_copy_text(arena, alias, strlen(alias));
}

/* Static functions of one name differ by their starts. Nothing says whose a .part or .cold is. */
static uint32_t ordinal_of(const struct kernel_symbolizer *symbolizer, uint64_t address,
			   const struct symbol_answer *answer)
{
	uint64_t start = address - answer->offset;

	if (strchr(answer->name, '.'))
		return 0;
	if (!answer->module)
		return is_in_image(symbolizer, address) ? (uint32_t)(start - symbolizer->base) : 0;
	/* A BPF program lies anywhere, and its name has a hash of its code. */
	return strcmp(answer->module, "bpf") != 0 ? 1 + start % MODULE_ALIGNMENT : 0;
}

/*
 * Code outside the kernel's image is stored by its function and an offset. The function starts at a
 * hash of its name and ordinal, or at the next address that no other name has.
 */
static location_id locate_outside(struct kernel_symbolizer *symbolizer,
				  const struct symbol_answer *answer, const char *function,
				  uint32_t ordinal)
{
	struct profile *profile = symbolizer->profile;
	const char *unowned = text_starts_with(answer->name, "bpf_") ? "bpf" : "kernel";
	AUTO_FREE char *title = string_format("[%s]", answer->module ? answer->module : unowned);
	module_id module = profile_intern_module(
		profile, (struct module){ .path = strings_intern(&profile->strings, title),
					  .kind = MODULE_KERNEL,
					  .symbol_quality = SYMBOLS_SYMTAB });

	if (!*answer->name)
		return profile_intern_location(profile, module, 0, 0);
	for (uint64_t place = hash_mix(hash_bytes(answer->name, strlen(answer->name)), ordinal);;
	     place++) {
		uint64_t start = (place % INT32_MAX + 1) << 32;
		location_id id =
			profile_intern_location(profile, module, start + answer->offset, start);

		if (!profile->locations.items[id].frame_count ||
		    !strcmp(profile_function_at(profile, id), function))
			return id;
	}
}

static location_id locate(struct kernel_symbolizer *symbolizer, uint64_t address)
{
	struct profile *profile = symbolizer->profile;
	struct symbol_answer answer = { .name = "", .module = module_at(symbolizer, address) };
	bool in_image = is_in_image(symbolizer, address);
	CLEANUP(arena_deinit) struct arena text = { 0 };
	bool is_named = look_up_sampled(symbolizer, address, &answer);
	const char *function = demangle(&text, copy_usual_alias(&text, answer.name));

	/* Counting from near the first address seen keeps the KASLR slide secret. */
	if (in_image && !answer.module && !symbolizer->base)
		symbolizer->base = (address & ~(KERNEL_IMAGE_ALIGNMENT - 1)) - IMAGE_SPAN;
	uint32_t ordinal = ordinal_of(symbolizer, address, &answer);
	location_id id;

	if (in_image && !answer.module)
		id = profile_intern_location(profile, symbolizer->module,
					     address - symbolizer->base,
					     address - symbolizer->base - answer.offset);
	else
		id = locate_outside(symbolizer, &answer, function, ordinal);
	const struct location *location = &profile->locations.items[id];
	uint64_t start = location->address - answer.offset;

	if (is_named && !location->frame_count)
		location_set_frames(
			profile, id, start,
			&(struct symbolized_frame){ function, .declaration.ordinal = ordinal }, 1);
	return id;
}

location_id kernel_symbolizer_locate(struct kernel_symbolizer *symbolizer, uint64_t address)
{
	uintptr_t id = (uintptr_t)map_get(&symbolizer->locations, address);

	if (!id) {
		id = locate(symbolizer, address);
		map_put(&symbolizer->locations, address, (void *)id);
	}
	return (location_id)id;
}

struct symbol_offset kernel_symbolizer_symbol_at(struct kernel_symbolizer *symbolizer,
						 uint64_t address)
{
	struct symbol_offset *found = map_get(&symbolizer->symbols, address);
	struct arena *arena = &symbolizer->symbol_memory;
	struct symbol_answer answer = { .name = "" };

	if (!found) {
		(void)look_up_sampled(symbolizer, address, &answer);
		found = arena_allocate(arena, sizeof(*found));
		found->symbol = copy_usual_alias(arena, answer.name);
		found->offset = answer.offset;
		map_put(&symbolizer->symbols, address, found);
	}
	return *found;
}

void kernel_symbolizer_visit_ids(struct kernel_symbolizer *symbolizer,
				 const struct id_visitor *visitor)
{
	if (!symbolizer)
		return;
	visitor->module(visitor->context, &symbolizer->module);
	forget_addresses(symbolizer);
}
