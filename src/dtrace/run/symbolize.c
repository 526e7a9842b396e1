#include "dtrace/run/symbolize.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/embedded.h"
#include "base/message.h"
#include "base/parse.h"
#include "base/text.h"
#include "capture/capture.h"
#include "capture/sampler.h"
#include "dtrace/providers/process.h"
#include "linux/bpf_loader.h"
#include "model/roles.h"
#include "unwind/resolver.h"

#define TIDY_INTERVAL (500 * MILLISECOND)

struct d_symbolizer {
	struct profile profile;
	struct kernel_symbolizer *kernel;
	struct target target;
	struct capture *capture; /* NULL if no user code is read */
	struct d_stack_sink sink;
	struct collector collector;
	struct map texts; /* by a hash of what they were made from, which may be ids */
	struct arena arena;
	size_t texts_size;
	struct buffer text;
	uint64_t next_tidy;
	uint64_t cut_count;
	bool writes_json;
};

static void accept_sample(void *context, const struct sample *sample)
{
	struct d_symbolizer *names = context;
	/* A thread of the kernel has no user stack. */
	bool is_cut = sample->cut && sample->stack;

	names->cut_count += is_cut;
	names->sink.accept(names->sink.context,
			   (struct d_user_stack){
				   sample->time, names->profile.threads.items[sample->thread].tid,
				   sample->cpu, sample->event, sample->stack, is_cut, true });
}

/* Returns whether the clause can fire in no other process than those that it adds. */
static bool add_processes(const struct d_script *script, const struct d_clause *clause,
			  id_vector *pids)
{
	bool are_all = true;

	if (clause->is_confined || clause->awaits_libraries)
		vector_push(pids,
			    (uint32_t)(script->target ? script->target
						      : (int32_t)script->watched_pids.items[0]));
	vector_each(item, &clause->probes) {
		const struct d_probe *probe = *item;
		bool is_own = probe->id == D_BEGIN_ID || probe->id == D_END_ID;
		uint32_t pid = (uint32_t)(probe->points.count ? probe->points.items[0]->binary->pid
							      : getpid());

		if ((is_own || probe->points.count) && (!pids->count || vector_last(pids) != pid))
			vector_push(pids, pid);
		are_all &= is_own || probe->points.count || clause->is_confined;
	}
	return are_all;
}

/* Returns whether there is any. */
static bool choose_target(const struct d_script *script, struct target *target)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };

	vector_each(clause, &script->clauses) {
		if ((*clause)->reads_user_code)
			target->whole_machine |= !add_processes(script, *clause, &pids);
	}
	vector_sort(&pids, compare_ids);
	for (size_t i = 0; !target->whole_machine && i < pids.count; i++) {
		if (!i || pids.items[i] != pids.items[i - 1])
			vector_push(&target->pids, pids.items[i]);
	}
	return !target_is_empty(target);
}

static struct bpf_program *copier_for(struct bpf_object *object, size_t context)
{
	AUTO_FREE char *name = string_format("sonde_stack_%zu", context);

	return bpf_object__find_program_by_name(object, name);
}

static struct error *load_copiers(const struct d_loader *loader, struct sampler **sampler)
{
	const int *tables = loader->maps.items + D_MAP_STACK_COPIERS;
	struct bpf_object *object = NULL;
	bool is_any_wanted = false;
	uint32_t key = 0;

	for (size_t i = 0; i < D_IN_TRAMPOLINE; i++)
		is_any_wanted |= tables[i] >= 0;
	if (!is_any_wanted)
		return NULL;
	TRY(sampler_create(ring_layout_for((size_t)get_nprocs(), 0), sampler));
	TRY(bpf_loader_open(embedded_d_user_stack_bpf_o, &object));
	for (size_t i = 0; i < D_IN_TRAMPOLINE; i++) {
		bpf_program__set_autoload(copier_for(object, i), tables[i] >= 0);
		bpf_program__set_expected_attach_type(copier_for(object, i),
						      d_attach_type((enum d_context)i));
	}
	TRY(sampler_load(*sampler, object,
			 (struct sampler_settings){ .stack_limit = SAMPLER_STACK_LIMIT }));
	for (size_t i = 0; i < D_IN_TRAMPOLINE; i++) {
		int fd = bpf_program__fd(copier_for(object, i));

		if (tables[i] >= 0 && bpf_map_update_elem(tables[i], &key, &fd, BPF_ANY))
			return bpf_loader_explain(errno);
	}
	return NULL;
}

struct error *d_symbolizer_create(const struct d_loader *loader, struct d_stack_sink sink,
				  struct d_symbolizer **names)
{
	*names = NEW(struct d_symbolizer);
	(*names)->sink = sink;
	(*names)->writes_json = loader->script->options.writes_json;
	profile_init(&(*names)->profile);
	if (!choose_target(loader->script, &(*names)->target))
		return NULL;
	struct tracking_client tracking_client = { NULL, sink.catch_up, sink.context };
	struct error *error = load_copiers(loader, &tracking_client.sampler);

	if (error) {
		sampler_destroy(tracking_client.sampler);
		return d_cannot_trace(error);
	}
	TRY(capture_create(&(*names)->target, 0,
			   &(struct sampling_request){ .tracking_client = &tracking_client },
			   &(*names)->profile,
			   (struct sample_sink){ .accept = accept_sample, .context = *names },
			   &(*names)->capture));
	capture_start((*names)->capture);
	return NULL;
}

void d_symbolizer_destroy(struct d_symbolizer *names)
{
	if (!names)
		return;
	capture_destroy(names->capture);
	kernel_symbolizer_destroy(names->kernel);
	target_deinit(&names->target);
	profile_deinit(&names->profile);
	map_deinit(&names->texts);
	arena_deinit(&names->arena);
	buffer_deinit(&names->text);
	free(names);
}

void d_symbolizer_step(struct d_symbolizer *names, int wake_fd, uint64_t deadline)
{
	uint64_t now = clock_now();

	if (!names->capture) {
		if (deadline > now)
			poll(&(struct pollfd){ wake_fd, POLLIN, 0 }, 1,
			     (int)((deadline - now) / MILLISECOND) + 1);
		return;
	}
	capture_step(names->capture, wake_fd, deadline);
	if (now >= names->next_tidy) {
		names->next_tidy = now + TIDY_INTERVAL;
		capture_refresh(names->capture);
	}
}

bool d_symbolizer_await(struct d_symbolizer *names, uint64_t timeout)
{
	return !names->capture || capture_await_symbols(names->capture, timeout);
}

location_id d_locate_user_address(struct d_symbolizer *names, int32_t pid, uint64_t address,
				  uint64_t time)
{
	return resolver_locate(capture_resolver(names->capture), pid, address, time);
}

struct collection {
	struct d_symbolizer *names;
	root_lister list_roots;
	void *context;
};

static void list_all_roots(void *context, const struct id_visitor *visitor)
{
	const struct collection *collection = context;
	struct d_symbolizer *names = collection->names;

	collection->list_roots(collection->context, visitor);
	if (names->capture)
		capture_visit_ids(names->capture, visitor);
	kernel_symbolizer_visit_ids(names->kernel, visitor);
	map_deinit(&names->texts);
	arena_deinit(&names->arena);
	names->texts_size = 0;
}

void d_symbolizer_collect(struct d_symbolizer *names, root_lister list_roots, void *context)
{
	collector_step(&names->collector, &names->profile, names->texts_size, list_all_roots,
		       &(struct collection){ names, list_roots, context });
}

void d_symbolizer_report(struct d_symbolizer *names)
{
	const struct profile *profile = &names->profile;

	if (!names->capture)
		return;
	capture_refresh(names->capture);
	uint64_t lost = profile->losses[LOSS_SAMPLES];

	if (lost)
		message("%" PRIu64
			" user stack%s dropped, and read [lost]; take fewer, with a predicate",
			lost, text_plural(lost));
	if (names->cut_count)
		message("%" PRIu64
			" user stack%s cut short, and end in [cut]; `sonde record` says why",
			names->cut_count, text_plural(names->cut_count));
	vector_each(entry, &profile->metadata)
		message("%s", profile_text(profile, entry->value));
}

/* JSON has escapes of its own. A newline would end a frame. */
static void append_name(struct d_symbolizer *names, const char *name)
{
	if (names->writes_json && !strchr(name, '\n'))
		buffer_append_text(&names->text, name);
	else
		text_append_printable(&names->text, name);
}

static void append_module(struct d_symbolizer *names, const struct module *module)
{
	const char *name = text_base_name(profile_text(&names->profile, module->path));

	if (module->kind == MODULE_SCRIPT || module->kind == MODULE_JIT) {
		buffer_append_text(&names->text, module->kind == MODULE_SCRIPT ? "python" : "jit");
	} else if (text_starts_with(name, "[kernel")) {
		buffer_append_text(&names->text, "vmlinux");
	} else {
		AUTO_FREE char *bare =
			*name == '[' ? string_format("%.*s", (int)strcspn(name + 1, "]"), name + 1)
				     : NULL;

		append_name(names, bare ? bare : name);
	}
}

/* Its path within its package, if that is known. */
static const char *script_name(const struct profile *profile, const struct location *location)
{
	string_id path =
		location->frame_count
			? profile->source_frames.items[location->first_frame].declaration.file
			: 0;

	return path ? profile_text(profile, path)
		    : text_base_name(
			      profile_text(profile, profile->modules.items[location->module].path));
}

/* A caller's location lies just before its return address, which is what DTrace shows. */
static void append_location(struct d_symbolizer *names, location_id id, uint64_t address,
			    enum d_form form, bool is_caller)
{
	const struct profile *profile = &names->profile;
	const struct module *module = profile_module_of(profile, id);
	const struct location *location = &profile->locations.items[id];
	const char *function = profile_function_at(profile, id);
	bool has_offsets = module->kind == MODULE_NATIVE || module->kind == MODULE_KERNEL;
	bool shows_offset = has_offsets && form != D_FORM_FUNCTION;

	if (module->kind == MODULE_UNKNOWN || (module->kind == MODULE_KERNEL && !*function)) {
		buffer_format(&names->text, "0x%" PRIx64, address);
		return;
	}
	append_module(names, module);
	if (form == D_FORM_MODULE)
		return;
	buffer_append_byte(&names->text, '`');
	append_name(names, *function || has_offsets ? function : "[unknown]");
	if (module->kind == MODULE_SCRIPT) {
		buffer_append_text(&names->text, " (");
		append_name(names, script_name(profile, location));
		buffer_append_byte(&names->text, ')');
	} else if (has_offsets && !*function) {
		buffer_format(&names->text, "0x%" PRIx64,
			      location->address - location->function_offset);
	}
	if (shows_offset && location->function_offset + is_caller)
		buffer_format(&names->text, "+0x%x", location->function_offset + is_caller);
}

/* The text that has been put together, from now on under `key`. */
static const char *keep(struct d_symbolizer *names, uint64_t key)
{
	char *text = arena_copy_text(&names->arena, buffer_text(&names->text), names->text.size);

	names->texts_size += names->text.size + sizeof(struct map_entry);
	names->text.size = 0;
	map_put(&names->texts, key, text);
	return text;
}

static location_id locate_in_kernel(struct d_symbolizer *names, uint64_t address)
{
	if (address < USER_ADDRESS_END)
		return 0;
	if (!names->kernel)
		names->kernel = kernel_symbolizer_create(&names->profile);
	return kernel_symbolizer_locate(names->kernel, address);
}

const char *d_name_kernel_stack(struct d_symbolizer *names, const uint64_t *frames, size_t count)
{
	uint64_t key = hash_bytes(frames, count * sizeof(*frames));
	const char *known = map_get(&names->texts, key);

	for (size_t i = 0; !known && i < count && frames[i]; i++) {
		location_id id = locate_in_kernel(names, frames[i] - (i > 0));

		/* How many of the tracing machinery's frames there are depends on the kernel's
		 * build. */
		if (!names->text.size &&
		    TEXT_STARTS_WITH_ANY(profile_function_at(&names->profile, id), "bpf_prog_",
					 "bpf_trampoline", "trace_call_bpf", "perf_trace_",
					 "bpf_trace_run", "__bpf_trace_", "__traceiter_"))
			continue;
		append_location(names, id, frames[i], D_FORM_FRAMES, i > 0);
		buffer_append_byte(&names->text, '\n');
	}
	return known ? known : keep(names, key);
}

static void list_shown(const struct profile *profile, stack_id stack, id_vector *locations)
{
	bool is_scripted = false;

	for (stack_id id = stack; id; id = profile->stacks.items[id].caller)
		is_scripted |=
			profile_module_of(profile, profile->stacks.items[id].location)->kind ==
			MODULE_SCRIPT;
	for (stack_id id = stack; id; id = profile->stacks.items[id].caller) {
		if (!is_scripted || !role_of_location(profile, profile->stacks.items[id].location)
					     .is_interpreter_internal)
			vector_push(locations, profile->stacks.items[id].location);
	}
}

const char *d_name_user_stack(struct d_symbolizer *names, struct d_user_stack stack,
			      const struct d_type *type)
{
	const struct profile *profile = &names->profile;
	uint64_t key =
		hash_mix(hash_mix(0, (uintptr_t)type), (uint64_t)stack.id << 1 | stack.is_cut);
	const char *known = map_get(&names->texts, key);
	CLEANUP(free_pointer_at) id_vector locations = { 0 };

	if (!stack.was_taken)
		return type->form == D_FORM_FRAMES ? "[lost]\n" : "[lost]";
	if (known)
		return known;
	list_shown(profile, stack.id, &locations);
	if (type->form != D_FORM_FRAMES) {
		append_location(names, locations.count > 1 ? locations.items[1] : 0, 0, type->form,
				true);
		return keep(names, key);
	}
	size_t count = type->count ? MIN(type->count, locations.count) : locations.count;

	for (size_t i = 0; i < count; i++) {
		append_location(names, locations.items[i], 0, D_FORM_FRAMES,
				i || locations.items[0] !=
						profile->stacks.items[stack.id].location);
		buffer_append_byte(&names->text, '\n');
	}
	if (stack.is_cut && (!type->count || count < type->count))
		buffer_append_text(&names->text, "[cut]\n");
	return keep(names, key);
}

const char *d_name_user_address(struct d_symbolizer *names, uint64_t address, location_id location,
				enum d_form form)
{
	uint64_t key = hash_mix(hash_mix(hash_mix(0, form), address), location);
	const char *known = map_get(&names->texts, key);

	if (known)
		return known;
	append_location(names, location, address, form, false);
	return keep(names, key);
}

const char *d_name_kernel_address(struct d_symbolizer *names, uint64_t address, enum d_form form)
{
	return d_name_user_address(names, address, locate_in_kernel(names, address), form);
}
