#include "unwind/runtime_set.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "linux/system.h"
#include "symbols/elf/symbol_table.h"

/* A note stays for as long as the capture does, which may meet new files for ever. */
#define UNKNOWN_FILES_NOTED 20

char *runtime_explain_refusal(int number)
{
	long scope = system_setting("yama/ptrace_scope", 0);

	if (number == ENOSYS)
		return string_copy(
			"process_vm_readv is not available here; in a container, allow it");
	if (scope < 3 && geteuid() == 0)
		return string_copy("even root may not read the process's memory here; add "
				   "CAP_SYS_PTRACE, or allow it in the security policy");
	if (scope >= 1 && scope < 3)
		return string_format(
			"this user may not read the process's memory while "
			"kernel.yama.ptrace_scope is %ld; run with sudo, %sor set it to 0",
			scope, scope == 1 ? "let Sonde start the program, " : "");
	return string_copy(scope ? "kernel.yama.ptrace_scope is 3, which forbids reading a "
				   "process's memory until the next boot"
				 : "this user may not read the process's memory; run with sudo, or "
				   "add CAP_SYS_PTRACE");
}

void runtime_note_refusal(struct profile *profile, const char *language, int number)
{
	AUTO_FREE char *why = runtime_explain_refusal(number);

	profile_add_metadata_once(profile, METADATA_RUNTIME, "%s frames are missing, because %s",
				  language, why);
}

void runtime_note_unknown(struct runtime_services *services, const char *path, const char *version,
			  const char *known)
{
	struct profile *profile = services->profile;
	size_t entry_count = profile->metadata.count;

	if (services->unknown_count < UNKNOWN_FILES_NOTED)
		profile_add_metadata_once(
			profile, METADATA_RUNTIME,
			"%s is %s, so only its native frames are shown; Sonde knows %s", path,
			version, known);
	else
		profile_add_metadata_once(
			profile, METADATA_RUNTIME,
			"only the first %d runtimes of unknown versions are listed",
			UNKNOWN_FILES_NOTED);
	services->unknown_count += profile->metadata.count - entry_count;
}

void runtime_set_deinit(struct runtime_set *set)
{
	for (size_t i = 0; i < runtime_kind_count; i++) {
		struct runtime *runtime = set->each[i];
		size_t place = 0;

		if (!runtime)
			continue;
		while (runtime->services->all.items[place] != runtime)
			place++;
		runtime->services->all.items[place] = vector_last(&runtime->services->all);
		runtime->services->all.count--;
		runtime->kind->destroy(runtime);
	}
	*set = (struct runtime_set){ 0 };
}

bool runtime_set_is_empty(const struct runtime_set *set)
{
	for (size_t i = 0; i < runtime_kind_count; i++) {
		if (set->each[i])
			return false;
	}
	return true;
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

/* A bit for each kind. */
static uint8_t kinds_in(struct binary *binary)
{
	for (size_t i = 0; !binary->was_examined && i < runtime_kind_count; i++)
		binary->runtime_kinds |=
			(uint8_t)((runtime_kinds[i]->marker &&
				   symbol_defined(binary->file, runtime_kinds[i]->marker).address !=
					   0)
				  << i);
	binary->was_examined = true;
	return binary->runtime_kinds;
}

void runtime_set_discover(struct runtime_set *set, struct runtime_services *services, int32_t pid,
			  struct address_space *space)
{
	if (!space->has_news)
		return;
	space->has_news = false;
	vector_each(mapping, &space->mappings) {
		uint8_t found = mapping->is_ready && mapping->binary && mapping->binary->file
					? kinds_in(mapping->binary)
					: 0;

		for (size_t i = 0; i < runtime_kind_count; i++) {
			if (!(found >> i & 1) || set->was_tried[i])
				continue;
			set->was_tried[i] = true;
			set->each[i] = runtime_kinds[i]->create(
				(struct runtime){ runtime_kinds[i], services, pid }, mapping);
			if (set->each[i])
				vector_push(&services->all, set->each[i]);
		}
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
