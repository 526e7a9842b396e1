#include "formats/ctf/symbolize.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "formats/ctf/hosts.h"
#include "formats/ctf/traced_file.h"
#include "symbols/demangle.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/files/debug_files.h"
#include "symbols/symbolizer.h"

struct code_file {
	struct traced_file traced;
	size_t number;	       /* keeps apart the modules of two builds that have no build id */
	struct elf_file *file; /* NULL if it cannot be found */
	struct elf_file *debug_file;
	struct symbol_table symbols;
	uint64_t first_address;
	struct symbolizer *symbolizer; /* these two once a location is needed */
	module_id module;
};

struct placement {
	uint64_t base;
	struct traced_file traced;
	struct code_file *code; /* once it is needed */
};

typedef VECTOR(struct placement) placement_vector;

struct ctf_symbolizer {
	struct debug_search search;
	/* To their placements. A host's are all one process in a trace that does not tell. */
	struct map processes;
	struct map threads; /* those that Sonde's event header has introduced, to the same */
	struct map scopes;  /* by trace, to a uint64_t from ctf_scope_of_pids() */
	placement_vector *current;
	VECTOR(struct code_file *) files;
	struct map demangled;
	struct arena arena;
	struct buffer answer;
	bool has_placements;
	bool was_asked;
};

struct ctf_symbolizer *ctf_symbolizer_create(struct debug_search search)
{
	struct ctf_symbolizer *names = NEW(struct ctf_symbolizer);

	names->search = search;
	return names;
}

void ctf_symbolizer_destroy(struct ctf_symbolizer *names)
{
	if (!names)
		return;
	map_each(entry, &names->processes) {
		vector_deinit((placement_vector *)entry->value);
		free(entry->value);
	}
	vector_each(code, &names->files) {
		symbolizer_destroy((*code)->symbolizer);
		symbol_table_deinit(&(*code)->symbols);
		elf_file_destroy((*code)->debug_file);
		elf_file_destroy((*code)->file);
		free(*code);
	}
	vector_deinit(&names->files);
	map_deinit(&names->processes);
	map_deinit(&names->threads);
	map_deinit(&names->scopes);
	map_deinit(&names->demangled);
	arena_deinit(&names->arena);
	buffer_deinit(&names->answer);
	free(names);
}

static struct placement *placement_at(const placement_vector *placements, uint64_t address)
{
	for (size_t i = placements->count; i--;) {
		if (address - placements->items[i].base < placements->items[i].traced.memory_size)
			return &placements->items[i];
	}
	return NULL;
}

static void note_build_id(struct ctf_symbolizer *names, struct placement *placement,
			  const struct ctf_value *bytes)
{
	LOCAL_BUFFER(hex);

	if (!placement || bytes->type->kind != CTF_SEQUENCE || bytes->text)
		return;
	for (uint64_t i = 1; i <= bytes->number; i++)
		buffer_format(&hex, "%02x", (uint8_t)bytes[i].number);
	placement->traced.build_id = arena_copy_text(&names->arena, buffer_text(&hex), hex.size);
}

static void note_fingerprint(struct placement *placement, const struct ctf_value *fields)
{
	const struct ctf_value *size = ctf_value_member(fields, "size");
	const struct ctf_value *modified = ctf_value_member(fields, "mtime");
	const struct ctf_value *checksum = ctf_value_member(fields, "checksum");

	if (placement && size && modified && checksum)
		placement->traced.fingerprint =
			(struct fingerprint){ size->number, modified->number, checksum->number };
}

static uint64_t scope_of(struct ctf_symbolizer *names, const struct ctf_trace *trace)
{
	uint64_t *scope = map_get(&names->scopes, (uintptr_t)trace);

	if (scope)
		return *scope;
	map_put(&names->scopes, (uintptr_t)trace,
		scope = arena_allocate(&names->arena, sizeof(*scope)));
	return *scope = ctf_scope_of_pids(&trace->metadata);
}

static uint64_t context_of(const struct ctf_event *event, const char *name)
{
	const struct ctf_value *value = ctf_value_member(event->scopes[CTF_STREAM_CONTEXT], name);

	return value ? value->number : 0;
}

static placement_vector *placements_of(struct ctf_symbolizer *names, uint64_t key)
{
	if (!map_get(&names->processes, key))
		map_put(&names->processes, key, NEW(placement_vector));
	return map_get(&names->processes, key);
}

static placement_vector *find_process(struct ctf_symbolizer *names, const struct ctf_event *event)
{
	const struct ctf_thread_identity *own = &event->identity;
	uint64_t scope = scope_of(names, event->trace);
	placement_vector *found = NULL;

	if (own->thread_tag) {
		found = placements_of(names,
				      hash_mix(scope, (uint64_t)own->process_tag << 32 | own->pid));
		map_put(&names->threads, hash_mix(scope, own->tid), found);
	} else if (names->threads.count) {
		found = map_get(&names->threads,
				hash_mix(scope, event->tid >= 0 ? (uint32_t)event->tid
								: context_of(event, "vtid")));
	}
	return found ? found
		     : placements_of(names, hash_mix(hash_mix(scope, context_of(event, "pid_ns")),
						     context_of(event, "vpid")));
}

void ctf_symbolizer_follow(struct ctf_symbolizer *names, const struct ctf_event *event)
{
	const struct ctf_value *fields = event->scopes[CTF_FIELDS];

	names->current = find_process(names, event);
	if (!TEXT_STARTS_WITH_ANY(event->class->name,
				  "lttng_ust_statedump:", "lttng_ust_lib:", "lttng_ust_dl:"))
		return;
	const struct ctf_value *base = ctf_value_member(fields, "baddr");
	const struct ctf_value *size = ctf_value_member(fields, "memsz");
	const struct ctf_value *path = ctf_value_member(fields, "path");
	const struct ctf_value *build_id = ctf_value_member(fields, "build_id");

	if (base && size && path && path->text) {
		struct traced_file traced = {
			arena_copy_text(&names->arena, path->text, path->number), "",
			.memory_size = size->number, .loaded_by = event->has_time ? event->time : 0
		};

		vector_push(names->current, { base->number, .traced = traced });
		names->has_placements = true;
	} else if (base && build_id) {
		note_build_id(names, placement_at(names->current, base->number), build_id);
	} else if (base) {
		note_fingerprint(placement_at(names->current, base->number), fields);
	}
}

static struct code_file *code_of(struct ctf_symbolizer *names, const struct placement *placement)
{
	vector_each(known, &names->files) {
		if (traced_file_is_same(&(*known)->traced, &placement->traced))
			return *known;
	}
	struct code_file *code = NEW(struct code_file);

	*code = (struct code_file){ placement->traced, names->files.count,
				    .first_address = UINT64_MAX };
	vector_push(&names->files, code);
	code->file = traced_file_open(&code->traced, names->search.root);
	if (!code->file)
		return code;
	vector_each(segment, &code->file->segments)
		code->first_address = segment->p_type == PT_LOAD
					      ? MIN(code->first_address, segment->p_vaddr)
					      : code->first_address;
	code->debug_file = debug_files_find((struct debug_search){ OWN_ROOT, .skips_dwarf = true },
					    code->traced.path, code->file->build_id, code->file);
	symbol_table_add(&code->symbols, code->file);
	if (code->debug_file)
		symbol_table_add(&code->symbols, code->debug_file);
	symbol_table_finish(&code->symbols);
	return code;
}

static struct code_file *code_at(struct ctf_symbolizer *names, struct placement *placement)
{
	if (!placement->code)
		placement->code = code_of(names, placement);
	return placement->code;
}

static const char *name_of(struct ctf_symbolizer *names, const struct symbol *symbol)
{
	if (!map_get(&names->demangled, (uintptr_t)symbol))
		map_put(&names->demangled, (uintptr_t)symbol,
			(void *)demangle(&names->arena, symbol->name));
	return map_get(&names->demangled, (uintptr_t)symbol);
}

const char *ctf_symbolizer_find(void *context, const struct ctf_value *value)
{
	struct ctf_symbolizer *names = context;
	bool may_be_code = value->type->kind == CTF_INTEGER && value->type->size == 64 &&
			   (value->type->base == 16 || !strcmp(value->type->name, "ip")) &&
			   strcmp(value->type->name, "baddr") != 0;
	struct placement *placement =
		may_be_code ? placement_at(names->current, value->number) : NULL;

	names->was_asked = true;
	if (!placement)
		return NULL;
	struct code_file *code = code_at(names, placement);
	uint64_t offset = value->number - placement->base;
	uint64_t address = offset + code->first_address;
	const struct symbol *symbol =
		code->file ? symbol_table_find(&code->symbols, address, address) : NULL;

	names->answer.size = 0;
	text_append_printable(&names->answer,
			      symbol ? name_of(names, symbol) : text_base_name(code->traced.path));
	if (!symbol || address != symbol->address)
		buffer_format(&names->answer, "+0x%" PRIx64,
			      symbol ? address - symbol->address : offset);
	return buffer_text(&names->answer);
}

/* Its addresses are opaque to the model, since nothing later can name them any better. */
static void prepare_module(const struct ctf_symbolizer *names, struct code_file *code,
			   struct profile *profile)
{
	code->module = profile_intern_module(
		profile, (struct module){ strings_intern(&profile->strings, code->traced.path),
					  strings_intern(&profile->strings, code->traced.build_id),
					  .kind = MODULE_NATIVE,
					  .instance = *code->traced.build_id ? 0 : code->number });
	if (code->file)
		code->symbolizer =
			symbolizer_create(traced_file_open(&code->traced, names->search.root),
					  code->traced.path, code->traced.build_id, names->search);
}

location_id ctf_symbolizer_locate(struct ctf_symbolizer *names, uint64_t address,
				  bool is_return_address, struct profile *profile)
{
	struct placement *placement = placement_at(names->current, address);
	struct code_file *code = placement ? code_at(names, placement) : NULL;
	size_t known = profile->locations.count;

	names->was_asked = true;
	if (code && !code->module)
		prepare_module(names, code, profile);
	if (code)
		address += (code->file ? code->first_address : 0) - placement->base -
			   is_return_address;
	location_id id =
		profile_intern_location(profile, code ? code->module : 0, address, address);

	if (id < known || (code && !code->symbolizer))
		return id;
	AUTO_FREE char *number = string_format("0x%" PRIx64, address);
	CLEANUP(free_pointer_at) symbolized_frames found = { 0 };
	uint64_t start = address;

	if (code)
		symbolize_address(code->symbolizer, address, &start, &names->arena, &found);
	else
		vector_push(&found, { .function = number });
	/* What is inlined at a function's first instruction is not what was called. */
	size_t skipped = is_return_address || !found.count ? 0 : found.count - 1;

	if (found.count)
		location_set_frames(profile, id, start, vector_from(&found, skipped),
				    found.count - skipped);
	return id;
}

void ctf_symbolizer_report(const struct ctf_symbolizer *names)
{
	if (names->was_asked && !names->has_placements)
		message("the trace does not say where code was loaded, so no address is named; "
			"enable 'lttng_ust_statedump:*' and 'lttng_ust_lib:*' too");
	vector_each(code, &names->files) {
		if (!(*code)->file)
			traced_file_report(&(*code)->traced);
		else if ((*code)->symbolizer && symbolizer_problem((*code)->symbolizer))
			message("%s lacks debug data: %s", (*code)->traced.path,
				symbolizer_problem((*code)->symbolizer));
	}
}
