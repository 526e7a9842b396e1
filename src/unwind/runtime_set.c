#include "unwind/runtime_set.h"

#include "base/text.h"
#include "symbols/elf/symbol_table.h"

void runtime_set_deinit(struct runtime_set *set)
{
	for (size_t i = 0; i < runtime_kind_count; i++) {
		struct runtime *runtime = set->each[i];

		if (!runtime)
			continue;
		struct runtime *last = vector_last(&runtime->services->all);

		last->index = runtime->index;
		runtime->services->all.items[last->index] = last;
		runtime->services->all.count--;
		runtime->kind->destroy(runtime);
	}
	*set = (struct runtime_set){ 0 };
}

/* `runtime` may be NULL. */
static void add_runtime(struct runtime_set *set, size_t index, struct runtime *runtime)
{
	set->was_tried[index] = true;
	set->each[index] = runtime;
	if (!runtime)
		return;
	set->completes_samples |= runtime->kind->complete != NULL;
	runtime->index = (uint32_t)runtime->services->all.count;
	vector_push(&runtime->services->all, runtime);
}

bool runtime_is_likely(const char *path)
{
	const char *name = text_base_name(path);

	for (size_t i = 0; i < runtime_kind_count; i++) {
		if (runtime_kinds[i]->usual_file &&
		    text_starts_with(name + (text_starts_with(name, "lib") ? strlen("lib") : 0),
				     runtime_kinds[i]->usual_file))
			return true;
	}
	return false;
}

/* The runtimes whose marker symbols the binary defines, as a bit for each. */
static uint16_t kinds_in(struct binary *binary)
{
	for (size_t i = 0; !binary->was_examined && i < runtime_kind_count; i++)
		binary->runtime_kinds |=
			(uint16_t)((runtime_kinds[i]->marker &&
				    symbol_defined(binary->file, runtime_kinds[i]->marker)
						    .address != 0)
				   << i);
	binary->was_examined = true;
	return binary->runtime_kinds;
}

void runtime_set_discover(struct runtime_set *set, struct runtime_services *services, int32_t pid,
			  struct address_space *space)
{
	if (!space->has_new_binaries)
		return;
	space->has_new_binaries = false;
	vector_each(mapping, &space->mappings) {
		uint16_t found = mapping->is_ready && mapping->binary && mapping->binary->file
					 ? kinds_in(mapping->binary)
					 : 0;

		for (size_t i = 0; i < runtime_kind_count; i++) {
			struct runtime common = { runtime_kinds[i], services, .pid = pid };

			if (found >> i & 1 && !set->was_tried[i])
				add_runtime(set, i, common.kind->create(common, mapping));
		}
	}
}

void runtime_set_expect_generated_code(struct runtime_set *set, struct runtime_services *services,
				       int32_t pid, struct mapper mapper)
{
	for (size_t i = 0; !set->has_generated_code && i < runtime_kind_count; i++) {
		struct runtime common = { runtime_kinds[i], services, .pid = pid };

		if (common.kind->create_for_generated_code)
			add_runtime(set, i, common.kind->create_for_generated_code(common, mapper));
	}
	set->has_generated_code = true;
}

void runtime_set_use_code_log(const struct runtime_set *set, const struct binary *log,
			      struct mapper mapper, const struct mapped_range *range)
{
	for (size_t i = 0; i < runtime_kind_count; i++) {
		const struct runtime_kind *kind = runtime_kinds[i];

		if (set->each[i] && kind->is_code_log && kind->is_code_log(log->path))
			kind->use_code_log(set->each[i], log->source.fd, mapper, range);
	}
}

enum generated_step runtime_set_step(const struct runtime_set *set, const struct raw_sample *raw,
				     struct generated_frame frame)
{
	enum generated_step step = GENERATED_FOREIGN;

	for (size_t i = 0; step == GENERATED_FOREIGN && i < runtime_kind_count; i++) {
		if (set->each[i] && runtime_kinds[i]->step)
			step = runtime_kinds[i]->step(set->each[i], raw, frame);
	}
	return step;
}

void runtime_set_complete(const struct runtime_set *set, struct runtime_sample *sample)
{
	for (size_t i = 0; i < runtime_kind_count; i++) {
		if (set->each[i] && runtime_kinds[i]->complete)
			runtime_kinds[i]->complete(set->each[i], sample);
	}
}

void runtime_set_catch_up(const struct runtime_set *set)
{
	for (size_t i = 0; i < runtime_kind_count; i++) {
		if (set->each[i] && runtime_kinds[i]->catch_up)
			runtime_kinds[i]->catch_up(set->each[i]);
	}
}

void runtime_services_watch(const struct runtime_services *services)
{
	vector_each(runtime, &services->all) {
		if ((*runtime)->kind->watch)
			(*runtime)->kind->watch(*runtime);
	}
}

void runtime_services_visit_ids(const struct runtime_services *services,
				const struct id_visitor *visitor)
{
	vector_each(runtime, &services->all)
		(*runtime)->kind->visit_ids(*runtime, visitor);
}

char **runtime_adjust_command(char **command, const char *program, struct arena *arena)
{
	char **adjusted = command;

	for (size_t i = 0; adjusted == command && i < runtime_kind_count; i++) {
		if (runtime_kinds[i]->adjust_command)
			adjusted = runtime_kinds[i]->adjust_command(command, program, arena);
	}
	return adjusted;
}

bool runtime_is_code_log(const char *path)
{
	for (size_t i = 0; i < runtime_kind_count; i++) {
		if (runtime_kinds[i]->is_code_log && runtime_kinds[i]->is_code_log(path))
			return true;
	}
	return false;
}

bool runtime_owns_map(const char *name)
{
	for (size_t i = 0; i < runtime_kind_count; i++) {
		const char *prefix = runtime_kinds[i]->language.name;

		if (text_starts_with(name, prefix) && name[strlen(prefix)] == '_')
			return true;
	}
	return false;
}

const struct convention *runtime_convention_of(const struct elf_file *file)
{
	const struct convention *convention = NULL;

	for (size_t i = 0; !convention && i < runtime_kind_count; i++) {
		if (runtime_kinds[i]->find_convention)
			convention = runtime_kinds[i]->find_convention(file);
	}
	return convention ? convention : &c_convention;
}
