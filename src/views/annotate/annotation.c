#include "views/annotate/annotation.h"

#include <inttypes.h>
#include <unistd.h>

#include "analysis/annotate/code_parts.h"
#include "analysis/annotate/source_age.h"
#include "analysis/annotate/source_files.h"
#include "base/file.h"
#include "base/text.h"
#include "model/not_sampled.h"
#include "symbols/files/module_files.h"
#include "symbols/files/remote_file.h"
#include "symbols/module_symbolizer.h"
#include "symbols/symbolizer.h"

#define LARGEST_FUNCTION (4 * MIB)
/* As in perf, --print-line passes over what has no more than this. */
#define NOTABLE_PERCENT 0.5
#define UP "\xe2\x86\x91"
#define DOWN "\xe2\x86\x93"
#define AWAY "\xe2\x86\x92"
#define BACK "\xe2\x86\x90"

struct builder {
	struct annotation *annotation;
	const struct annotation_request *request;
	const struct profile *profile;
	struct frame_cache *cache;
	struct debug_search search;
	struct module_symbolizer module;
	uint64_t start; /* of the function, in the file */
	uint64_t size;
	instruction_vector instructions;
	source_files sources;
	struct symbolized_frame last_source;
};

void annotation_deinit(struct annotation *annotation)
{
	vector_deinit(&annotation->lines);
	arena_deinit(&annotation->text);
}

static void add_line(struct annotation *annotation, struct buffer *text, double share,
		     bool is_instruction)
{
	vector_push(&annotation->lines,
		    { arena_copy_text(&annotation->text, buffer_text(text), text->size), share,
		      .is_instruction = is_instruction });
	text->size = 0;
}

static void add_warning(struct annotation *annotation, const char *sentence)
{
	LOCAL_BUFFER(text);

	if (!sentence)
		return;
	buffer_append_text(&text, "# warning: ");
	text_append_printable(&text, sentence);
	add_line(annotation, &text, 0, false);
	vector_last(&annotation->lines).is_warning = true;
}

static void add_source_warning(struct builder *builder, const char *path, uint64_t address)
{
	AUTO_FREE char *warning = source_age_warning(
		(struct source_use){ builder->profile, path, builder->search.root,
				     builder->module.symbolizer, address });

	add_warning(builder->annotation, warning);
}

static void add_source_line(struct builder *builder, uint64_t address)
{
	CLEANUP(free_pointer_at) symbolized_frames names = { 0 };
	uint64_t start = builder->start;
	LOCAL_BUFFER(text);

	symbolize_address(builder->module.symbolizer, address, &start, &builder->annotation->text,
			  &names);
	if (!names.count || !names.items[0].file || !names.items[0].line)
		return;
	struct symbolized_frame source = names.items[0];

	if (source.line == builder->last_source.line &&
	    !strcmp(source.file, builder->last_source.file))
		return;
	builder->last_source = source;
	if (!source_files_holds(&builder->sources, source.file))
		add_source_warning(builder, source.file, address);
	buffer_format(&text, "%10s", "");
	text_append_printable(&text, frame_cache_shorten_path(builder->cache, source.file));
	buffer_format(&text, ":%u", source.line);
	if (names.count > 1 && source.function) {
		buffer_append_text(&text, ", in ");
		text_append_printable(&text, source.function);
	}
	buffer_append_text(&text, ":  ");
	source_files_append_line(&builder->sources, builder->search.root, source.file, source.line,
				 &text);
	add_line(builder->annotation, &text, 0, false);
}

/* Lines that have no samples may be in files that the profile does not know. */
static void check_source_files(struct builder *builder)
{
	CLEANUP(free_pointer_at) symbolized_frames names = { 0 };
	CLEANUP(arena_deinit) struct arena text = { 0 };

	vector_each(instruction, &builder->instructions) {
		uint64_t start = builder->start;

		names.count = 0;
		symbolize_address(builder->module.symbolizer, instruction->address, &start, &text,
				  &names);
		if (names.count && names.items[0].file)
			frame_cache_shorten_path(builder->cache, names.items[0].file);
	}
}

/* "FILE:LINE" of the innermost inlined function, or else the address. */
static string_id line_label(struct builder *builder, uint64_t address)
{
	CLEANUP(free_pointer_at) symbolized_frames names = { 0 };
	uint64_t start = builder->start;

	symbolize_address(builder->module.symbolizer, address, &start, &builder->annotation->text,
			  &names);
	if (!names.count || !names.items[0].file || !names.items[0].line)
		return frame_cache_format(builder->cache, "0x%" PRIx64, address);
	AUTO_FREE char *label = string_format(
		"%s:%u", frame_cache_shorten_path(builder->cache, names.items[0].file),
		names.items[0].line);

	return frame_cache_intern(builder->cache, label);
}

struct line_share {
	string_id label;
	/* The key ends here. */
	uint64_t period;
};

static int compare_line_shares(const void *left, const void *right)
{
	const struct line_share *a = left;
	const struct line_share *b = right;

	return a->period != b->period ? COMPARE(b->period, a->period) : COMPARE(a->label, b->label);
}

/* `periods` has one for each instruction. */
static void add_line_ranking(struct builder *builder, const struct code_part *part,
			     const uint64_t *periods)
{
	const struct profile *profile = builder->profile;
	INTERN_TABLE(struct line_share) shares = { 0 };
	LOCAL_BUFFER(text);

	for (size_t i = 0; i < builder->instructions.count; i++) {
		if (!periods[i])
			continue;
		struct line_share key = {
			.label = line_label(builder, builder->instructions.items[i].address)
		};
		uint32_t id = intern_table_add(&shares, &key, sizeof(key.label));

		shares.items[id].period += periods[i];
	}
	vector_sort(&shares, compare_line_shares);
	add_line(builder->annotation, &text, 0, false);
	buffer_append_text(&text, "Sorted summary for file ");
	text_append_printable(&text,
			      profile_text(profile, profile->modules.items[part->module].path));
	add_line(builder->annotation, &text, 0, false);
	buffer_append_text(&text, "----------------------------------------------");
	add_line(builder->annotation, &text, 0, false);
	add_line(builder->annotation, &text, 0, false);
	vector_each(share, &shares) {
		if (percent(share->period, part->period) <= NOTABLE_PERCENT)
			break;
		buffer_format(&text, " %7.2f %s", percent(share->period, part->period),
			      frame_text(builder->cache, share->label));
		add_line(builder->annotation, &text, 0, false);
	}
	add_line(builder->annotation, &text, 0, false);
	intern_table_deinit(&shares);
}

static void append_target_name(struct builder *builder, uint64_t target, struct buffer *text)
{
	CLEANUP(free_pointer_at) symbolized_frames names = { 0 };
	uint64_t start = target;

	symbolize_address(builder->module.symbolizer, target, &start, &builder->annotation->text,
			  &names);
	if (!names.count || !vector_last(&names).function) {
		buffer_format(text, "0x%" PRIx64, target);
		return;
	}
	text_append_printable(text, vector_last(&names).function);
	if (target != start)
		buffer_format(text, "+0x%" PRIx64, target - start);
}

static const char *arrow_for(const struct builder *builder, const struct instruction *instruction)
{
	if (instruction->kind == INSTRUCTION_PLAIN)
		return " ";
	if (instruction->kind == INSTRUCTION_RETURN)
		return BACK;
	if (instruction->kind == INSTRUCTION_CALL ||
	    instruction->target - builder->start >= builder->size)
		return AWAY;
	return instruction->target <= instruction->address ? UP : DOWN;
}

static void add_instruction(struct builder *builder, const struct instruction *instruction,
			    double share, bool is_jump_target)
{
	LOCAL_BUFFER(text);

	if (share > 0)
		buffer_format(&text, "%7.2f%%", share);
	buffer_format(&text, "%*s  %8" PRIx64 ":%c %s %-8s ", share > 0 ? 0 : 8, "",
		      instruction->address, is_jump_target ? '>' : ' ',
		      arrow_for(builder, instruction), instruction->mnemonic);
	if (!instruction->target)
		buffer_append_text(&text, instruction->operands);
	else if (instruction->kind == INSTRUCTION_JUMP &&
		 instruction->target - builder->start < builder->size)
		buffer_format(&text, "%" PRIx64, instruction->target);
	else
		append_target_name(builder, instruction->target, &text);
	while (text.data[text.size - 1] == ' ')
		text.size--;
	if (builder->request->ranks_lines && share > NOTABLE_PERCENT) {
		string_id label = line_label(builder, instruction->address);

		buffer_format(&text, " // %s", frame_text(builder->cache, label));
	}
	add_line(builder->annotation, &text, share, true);
}

static void add_instructions(struct builder *builder, const struct code_part *part, uint64_t shift)
{
	const instruction_vector *instructions = &builder->instructions;
	AUTO_FREE uint64_t *periods = NEW_ARRAY(uint64_t, instructions->count + 1);
	AUTO_FREE bool *is_target = NEW_ARRAY(bool, instructions->count + 1);

	/* Both are counted from 1, as the search returns them. */
	vector_each(hit, &part->hits)
		periods[vector_upper_bound(instructions, hit->address + shift)] += hit->period;
	vector_each(instruction, instructions) {
		if (instruction->kind == INSTRUCTION_JUMP &&
		    instruction->target - builder->start < builder->size)
			is_target[vector_upper_bound(instructions, instruction->target)] = true;
	}
	if (!builder->request->hides_source || builder->request->ranks_lines)
		check_source_files(builder);
	if (builder->request->ranks_lines)
		add_line_ranking(builder, part, periods + 1);
	for (size_t i = 0; i < instructions->count; i++) {
		if (!builder->request->hides_source)
			add_source_line(builder, instructions->items[i].address);
		add_instruction(builder, &instructions->items[i],
				percent(periods[i + 1], part->period), is_target[i + 1]);
	}
}

static struct error *explain_missing_code(const struct profile *profile,
					  const struct module *module, const char *name)
{
	const char *path = profile_text(profile, module->path);

	if (module->kind == MODULE_JIT)
		return error_create("%s is generated code, which a recording does not keep", name);
	if (module_is_kernel_image(module))
		return error_create("the code of %s is in the kernel; give the recorded kernel's "
				    "image with --vmlinux",
				    name);
	if (module->addressing == ADDRESS_OPAQUE)
		return error_create(
			"the input has no addresses for %s in a file that Sonde could read; "
			"annotate a program's function, in a recording or a perf.data",
			name);
	if (!remote_file_answers(OWN_ROOT, path))
		return error_create("%s is on a file system that does not answer, so %s cannot be "
				    "annotated; try again later, or give a copy with --symfs",
				    path, name);
	const char *fate =
		!access(path, F_OK)
			? "is not the file that was recorded (its build id or code differs)"
			: "is gone";

	return error_create("%s %s, so %s cannot be annotated; give a copy of the recorded file, "
			    "or the root of "
			    "its container, with --symfs",
			    path, fate, name);
}

static void add_heading(struct annotation *annotation, const struct code_parts *found,
			const struct code_part *part, const char *wanted, uint64_t total)
{
	const struct profile *profile = found->cache.profile;
	LOCAL_BUFFER(text);

	if (annotation->lines.count)
		add_line(annotation, &text, 0, false);
	buffer_format(&text, "# %s in ", frame_text(&found->cache, part->name));
	text_append_printable(&text,
			      profile_text(profile, profile->modules.items[part->module].path));
	buffer_format(&text, ": %" PRIu64 " sample%s, %.2f%% of all", part->samples,
		      text_plural(part->samples), percent(part->period, total));
	if (part->is_host && wanted) {
		buffer_append_text(&text, "; it has inlined ");
		text_append_printable(&text, wanted);
	}
	add_line(annotation, &text, 0, false);
}

static struct error *annotate_part(struct builder *builder, const struct code_parts *found,
				   const struct code_part *part, uint64_t total)
{
	const struct annotation_request *request = builder->request;
	const struct profile *profile = found->cache.profile;
	const struct module *module = &profile->modules.items[part->module];
	const char *name = frame_text(&found->cache, part->name);
	bool has_addresses =
		module->addressing == ADDRESS_LINKED || module->addressing == ADDRESS_KERNEL_TEXT;

	if (has_addresses)
		module_symbolizer_init(&builder->module, profile, part->module,
				       (struct module_search){ request->search, request->vmlinux,
							       .needs_code = true,
							       .tries_running = true });
	if (!builder->module.symbolizer)
		return explain_missing_code(profile, module, name);
	const struct elf_file *file = symbolizer_file(builder->module.symbolizer);
	uint64_t shift = builder->module.bias;

	if (builder->module.container_root >= 0 && request->search.root == OWN_ROOT)
		builder->search.root = builder->module.container_root;
	builder->profile = profile;
	builder->start = part->start + shift;
	builder->size = MIN(symbolizer_function_size(builder->module.symbolizer, builder->start),
			    LARGEST_FUNCTION);
	struct span code = elf_file_bytes_at(file, builder->start);

	if (!builder->size || code.size < builder->size)
		return error_create("%s does not hold the code of %s, or does not say where it "
				    "ends; give the unstripped program with --symfs",
				    profile_text(profile, module->path), name);
	disassemble(file->abi, request->syntax, (struct span){ code.data, builder->size },
		    builder->start, &builder->annotation->text, &builder->instructions);
	add_heading(builder->annotation, found, part, request->function, total);
	add_instructions(builder, part, shift);
	add_warning(builder->annotation,
		    request->hides_source ? NULL : symbolizer_problem(builder->module.symbolizer));
	return NULL;
}

struct error *annotation_build(struct annotation *annotation,
			       const struct stack_counts *stack_counts,
			       struct annotation_request request)
{
	CLEANUP(code_parts_deinit) struct code_parts found;
	struct error *first_error = NULL;

	code_parts_init(&found, stack_counts,
			&(struct code_query){ request.function, request.is_exact, request.event });
	if (request.function && !strcmp(request.function, NOT_SAMPLED_NAME))
		return error_create(NOT_SAMPLED_NAME " is CPU time that no sample covers, and has "
						     "no code; annotate a function");
	if (!found.parts.count || !found.parts.items[0].is_wanted)
		return error_create("no sample fell in %s, if there is such a function; `sonde "
				    "report` shows the "
				    "functions that have some",
				    request.function ? request.function : "any function");
	for (size_t i = 0; i < found.parts.count && found.parts.items[i].is_wanted; i++) {
		struct builder builder = { .annotation = annotation,
					   .request = &request,
					   .cache = &found.cache,
					   .search = request.search,
					   .module = NO_MODULE_SYMBOLIZER };
		struct error *error =
			annotate_part(&builder, &found, &found.parts.items[i],
				      stack_counts_total(stack_counts, request.event).period);

		module_symbolizer_deinit(&builder.module);
		vector_deinit(&builder.instructions);
		source_files_deinit(&builder.sources);
		if (first_error)
			error_destroy(error);
		else
			first_error = error;
	}
	return first_error;
}
