/*
 * Garbage collection of a profile's interned ids: each root keeps its meaning, and nothing else is
 * kept.
 */
#include "unit.h"

#include <stdio.h>
#include <unistd.h>

#include "analysis/sample_window.h"
#include "arch/x86_64/kernel_layout.h"
#include "base/clock.h"
#include "base/text.h"
#include "dtrace/run/flowindent.h"
#include "model/collector.h"
#include "unwind/resolver.h"

enum id_kind {
	ID_STRING,
	ID_MODULE,
	ID_LOCATION,
	ID_STACK,
	ID_THREAD,
	ID_LABELS,
	ID_KIND_COUNT,
};

static uint64_t hash_text(uint64_t sum, const struct profile *profile, string_id id)
{
	const char *text = profile_text(profile, id);

	return hash_mix(sum + 1, hash_bytes(text, strlen(text)));
}

static uint64_t hash_module(const struct profile *profile, module_id id)
{
	const struct module *module = &profile->modules.items[id];
	uint64_t numbers[] = { module->kind, module->addressing, module->instance,
			       module->symbol_quality, module->is_interpreter };
	uint64_t sum = hash_text(hash_bytes(numbers, sizeof(numbers)), profile, module->path);

	return hash_text(hash_text(sum, profile, module->build_id), profile, module->problem);
}

static uint64_t hash_location(const struct profile *profile, location_id id)
{
	const struct location *location = &profile->locations.items[id];
	uint64_t sum = hash_mix(hash_module(profile, location->module), location->function_offset);

	if (profile_module_of(profile, id)->addressing != ADDRESS_OPAQUE)
		sum = hash_mix(sum, location->address);
	for (uint32_t i = 0; i < location->frame_count; i++) {
		const struct source_frame *frame =
			&profile->source_frames.items[location->first_frame + i];

		sum = hash_text(hash_text(sum + frame->line, profile, frame->function), profile,
				frame->file);
		sum = hash_text(
			hash_text(sum + frame->declaration.line, profile, frame->declaration.file),
			profile, frame->declaration.signature);
	}
	return sum;
}

static uint64_t hash_labels(const struct profile *profile, label_set_id id)
{
	uint64_t sum = 0;

	for (; id; id = profile->label_sets.items[id].rest) {
		const struct label *label = &profile->label_sets.items[id];

		sum = hash_text(sum + (uint64_t)label->number, profile, label->key);
		sum = hash_text(hash_text(sum, profile, label->text), profile, label->unit);
	}
	return sum;
}

/* Of all that an id stands for, and of no id. */
static uint64_t meaning_of(const struct profile *profile, enum id_kind kind, uint32_t id)
{
	uint64_t sum = 0;

	if (kind == ID_STRING)
		return hash_text(0, profile, id);
	if (kind == ID_MODULE)
		return hash_module(profile, id);
	if (kind == ID_LOCATION)
		return hash_location(profile, id);
	if (kind == ID_LABELS)
		return hash_labels(profile, id);
	if (kind == ID_THREAD)
		return hash_text(hash_bytes(&profile->threads.items[id], 2 * sizeof(int32_t)),
				 profile, profile->threads.items[id].name);
	for (; id; id = profile->stacks.items[id].caller)
		sum = hash_mix(sum + 1, hash_location(profile, profile->stacks.items[id].location));
	return sum;
}

static string_id make_string(struct profile *profile, uint64_t seed)
{
	AUTO_FREE char *text = string_format("text %u", (unsigned)(hash_mix(1, seed) % 500));

	return seed % 10 ? strings_intern(&profile->strings, text) : 0;
}

static module_id make_module(struct profile *profile, uint64_t seed)
{
	seed %= 40;
	return profile_intern_module(
		profile, (struct module){ .path = make_string(profile, seed),
					  .build_id = make_string(profile, seed + 1),
					  .kind = seed % 2 ? MODULE_NATIVE : MODULE_SCRIPT,
					  .addressing = seed % 2 ? ADDRESS_LINKED : ADDRESS_OPAQUE,
					  .instance = seed,
					  .symbol_quality = (uint16_t)(seed % SYMBOL_QUALITY_COUNT),
					  .is_interpreter = seed % 3 == 0,
					  .problem = make_string(profile, seed + 2) });
}

static location_id make_location(struct profile *profile, uint64_t seed)
{
	module_id module = make_module(profile, seed);
	struct source_frame frames[3] = { 0 };
	bool is_by_name = profile->modules.items[module].addressing == ADDRESS_OPAQUE;
	size_t count = is_by_name || seed % 7 ? seed % 3 + 1 : 0;

	for (size_t i = 0; i < count; i++)
		frames[i] = (struct source_frame){
			.function = make_string(profile, seed + i),
			.file = make_string(profile, seed * 7 + i),
			.line = (uint32_t)(seed + i),
			.declaration = { .file = make_string(profile, seed * 3),
					 .line = (uint32_t)seed,
					 .signature = make_string(profile, seed * 5) }
		};
	if (is_by_name)
		return profile_intern_named(profile, module, frames, count);
	location_id id = profile_intern_location(profile, module, seed + 100, seed + 90);

	if (count)
		profile_name_location(profile, id, seed + 95, frames, count);
	return id;
}

static label_set_id make_labels(struct profile *profile, uint64_t seed)
{
	CLEANUP(free_pointer_at) label_vector labels = { 0 };

	for (; seed; seed /= 16) {
		string_id key = make_string(profile, seed % 4);
		string_id word = make_string(profile, seed % 16);

		if (seed % 3)
			vector_push(&labels, { key, .text = word });
		else
			vector_push(&labels, { key, .number = -(int64_t)seed, .unit = word });
	}
	return profile_intern_labels(profile, &labels);
}

/* The same seed gives the same thing. */
static uint32_t make(struct profile *profile, enum id_kind kind, uint64_t seed)
{
	stack_id stack = 0;

	if (kind == ID_STRING)
		return make_string(profile, seed);
	if (kind == ID_MODULE)
		return make_module(profile, seed);
	if (kind == ID_LOCATION)
		return make_location(profile, seed);
	if (kind == ID_LABELS)
		return make_labels(profile, seed);
	if (kind == ID_THREAD)
		return profile_intern_thread(profile, (int32_t)(seed % 9), (int32_t)seed,
					     profile_text(profile, make_string(profile, seed)));
	for (; seed; seed /= 4)
		stack = profile_intern_stack(profile, stack,
					     seed % 16 ? make_location(profile, seed % 64) : 0);
	return stack;
}

struct root {
	enum id_kind kind;
	uint64_t seed;
	uint32_t id;
	uint64_t meaning;
};

typedef VECTOR(struct root) root_vector;

static void list_roots(void *context, const struct id_visitor *visitor)
{
	void (*const visits[])(void *, uint32_t *) = { visitor->string,	  visitor->module,
						       visitor->location, visitor->stack,
						       visitor->thread,	  visitor->labels };

	vector_each(root, (root_vector *)context)
		visits[root->kind](visitor->context, &root->id);
}

static struct root random_root(struct profile *profile)
{
	struct root root = { random_below(ID_KIND_COUNT), random_below(3000), 0, 0 };

	root.id = make(profile, root.kind, root.seed);
	root.meaning = meaning_of(profile, root.kind, root.id);
	return root;
}

static void add_header(struct profile *profile)
{
	profile_add_metadata(profile, METADATA_NOTE, "a note");
	vector_push(&profile->events, { .name = strings_intern(&profile->strings, "cpu-clock") });
}

/* The size of a profile that has never held more than the roots. */
static size_t size_of_roots_alone(const root_vector *roots)
{
	CLEANUP(profile_deinit) struct profile fresh;

	profile_init(&fresh);
	add_header(&fresh);
	vector_each(root, roots)
		(void)make(&fresh, root->kind, root->seed);
	/* Naming a location again leaves its earlier frames behind. */
	fresh.source_frames.count = 0;
	vector_each(location, &fresh.locations)
		fresh.source_frames.count += location->frame_count;
	return profile_size(&fresh);
}

TEST(a_collection_keeps_exactly_what_the_roots_mean)
{
	CLEANUP(profile_deinit) struct profile profile;
	CLEANUP(free_pointer_at) root_vector roots = { 0 };
	struct collector collector = { 0 };

	profile_init(&profile);
	(void)random_root(&profile);
	add_header(&profile);
	for (int round = 0; round < 300; round++) {
		for (size_t left = random_below(roots.count + 1); left; left--) {
			roots.items[random_below(roots.count)] = vector_last(&roots);
			roots.count--;
		}
		for (size_t left = random_below(300); left; left--) {
			struct root root = random_root(&profile);

			if (random_below(3) == 0)
				vector_push(&roots, root);
		}
		collector_run(&collector, &profile, list_roots, &roots);
		assert_int_equal(profile_size(&profile), size_of_roots_alone(&roots));
		vector_each(root, &roots) {
			assert_int_equal(meaning_of(&profile, root->kind, root->id), root->meaning);
			assert_int_equal(make(&profile, root->kind, root->seed), root->id);
		}
		assert_string_equal(profile_metadata(&profile, METADATA_NOTE), "a note");
		assert_true(profile_event_is_clock(&profile, profile.events.items));
	}
}

TEST(under_test_an_id_that_was_not_visited_says_so)
{
	CLEANUP(profile_deinit) struct profile profile;
	root_vector none = { 0 };

	profile_init(&profile);
	location_id missed = make_location(&profile, 1);

	setenv("SONDE_COLLECT_ALWAYS", "1", true);
	assert_true(collector_step(&(struct collector){ 0 }, &profile, 0, list_roots, &none));
	unsetenv("SONDE_COLLECT_ALWAYS");
	assert_true(text_starts_with(profile_function_at(&profile, missed), "[stale id"));
}

static void list_window(void *window, const struct id_visitor *visitor)
{
	sample_window_visit_ids(window, visitor);
}

static uint64_t fingerprint(const struct profile *profile, const struct sample *sample)
{
	return meaning_of(profile, ID_THREAD, sample->thread) ^
	       meaning_of(profile, ID_STACK, sample->stack) ^
	       meaning_of(profile, ID_LABELS, sample->labels);
}

TEST(a_window_keeps_its_samples_true_in_tables_that_stay_small)
{
	CLEANUP(profile_deinit) struct profile profile;
	struct sample_window window = { 0 };
	struct collector collector = { 0 };

	profile_init(&profile);
	for (uint64_t time = 1000; time < 50000; time++) {
		struct sample sample = { .time = time,
					 .thread = make(&profile, ID_THREAD, time / 20),
					 .labels = make(&profile, ID_LABELS, time / 50) };

		for (int depth = 0; depth < 5; depth++)
			sample.stack = profile_intern_stack(
				&profile, sample.stack,
				make_location(&profile, time / 5 + random_below(30)));
		sample.period = fingerprint(&profile, &sample);
		sample_window_add(&window, &sample);
		if (time % 500)
			continue;
		sample_window_trim(&window, time - 1000);
		collector_step(&collector, &profile, 0, list_window, &window);
		vector_each(kept, &window.samples)
			assert_int_equal(fingerprint(&profile, kept), kept->period);
		assert_in_range(window.samples.count, MIN(time - 999, 1000), 1001);
		assert_true(profile.stacks.count < 70000 && profile.threads.count < 2500 &&
			    profile_size(&profile) < 400 * KIB);
	}
	vector_deinit(&window.samples);
}

/* A resolver, and the latest locations that it has given. */
struct named_code {
	struct resolver resolver;
	location_id held[8];
};

static void list_named_code(void *context, const struct id_visitor *visitor)
{
	struct named_code *code = context;

	resolver_visit_ids(&code->resolver, visitor);
	for (size_t i = 0; i < COUNT_OF(code->held); i++)
		visitor->location(visitor->context, &code->held[i]);
}

TEST(a_kernel_function_never_takes_the_place_of_one_that_is_held)
{
	CLEANUP(profile_deinit) struct profile profile;
	struct named_code code = { 0 };
	struct collector collector = { 0 };
	const uint64_t address = KERNEL_IMAGE_END + 0x1000;

	profile_init(&profile);
	resolver_init(&code.resolver, &profile, false);
	code.resolver.kernel = kernel_symbolizer_create_recorded(
		&profile, (struct recorded_kernel){ .build_id = "" });
	for (int i = 0; i < 200; i++) {
		AUTO_FREE char *name = string_format("bpf_prog_%d.cold", i);
		AUTO_FREE char *shown = string_format("bpf_prog_%d", i);
		location_id *held = &code.held[random_below(COUNT_OF(code.held))];

		kernel_symbolizer_add(code.resolver.kernel, address, 64, name);
		*held = kernel_symbolizer_locate(code.resolver.kernel, address + 8);
		collector_run(&collector, &profile, list_named_code, &code);
		assert_string_equal(profile_function_at(&profile, *held), shown);
		assert_int_equal(kernel_symbolizer_locate(code.resolver.kernel, address + 8),
				 *held);
	}
	resolver_deinit(&code.resolver);
}

TEST(a_resolver_reuses_no_stack_from_before_a_collection)
{
	CLEANUP(profile_deinit) struct profile profile;
	struct named_code code = { 0 };
	struct stack_builder *builder = &code.resolver.stack;

	profile_init(&profile);
	resolver_init(&code.resolver, &profile, false);
	for (uint64_t round = 0; round < 20; round++) {
		size_t depth = 1 + random_below(3);

		for (size_t i = 0; i < depth; i++)
			vector_push(&builder->locations, make_location(&profile, round + i));
		(void)stack_builder_finish(builder, &profile);
		assert_int_equal(profile.stacks.count, 1 + depth);
		collector_run(&(struct collector){ 0 }, &profile, list_named_code, &code);
	}
	resolver_deinit(&code.resolver);
}

static location_id locate_generated(struct tasks *tasks, int32_t pid, uint64_t address)
{
	struct task *task = tasks_get(tasks, pid, pid);
	CLEANUP(free_pointer_at) id_vector locations = { 0 };

	tasks_expect_generated_code(tasks, task);
	runtime_set_step(&task->process->runtimes, &(struct raw_sample){ .tid = pid },
			 (struct generated_frame){ address, .locations = &locations, .time = 1 });
	assert_int_equal(locations.count, 1);
	return vector_last(&locations);
}

/* A shared location would get the name that the later process gives it. */
TEST(processes_with_one_pid_never_share_generated_code)
{
	CLEANUP(profile_deinit) struct profile profile;
	struct named_code code = { 0 };
	struct collector collector = { 0 };
	struct tasks *tasks = &code.resolver.tasks;
	const int32_t pid = getpid();

	profile_init(&profile);
	resolver_init(&code.resolver, &profile, false);
	for (int i = 0; i < 200; i++) {
		tasks_rename(tasks, pid, pid, "next", true);
		location_id id = locate_generated(tasks, pid, 0x1000);

		for (size_t other = 0; other < COUNT_OF(code.held); other++)
			assert_int_not_equal(code.held[other], id);
		code.held[random_below(COUNT_OF(code.held))] = id;
		collector_run(&collector, &profile, list_named_code, &code);
	}
	resolver_deinit(&code.resolver);
}

/* Even after its pid has gone to another process. */
TEST(generated_code_gets_a_name_that_is_listed_after_a_collection)
{
	CLEANUP(profile_deinit) struct profile profile;
	struct named_code code = { 0 };
	struct tasks *tasks = &code.resolver.tasks;
	const int32_t pid = getpid();
	AUTO_FREE char *path = string_format("/tmp/perf-%d.map", pid);

	profile_init(&profile);
	resolver_init(&code.resolver, &profile, false);
	for (uint64_t seed = 0; seed < 100; seed++)
		(void)make_location(&profile, seed);
	(void)tasks_get(tasks, pid, pid + 1);
	code.held[0] = locate_generated(tasks, pid, 0x1004);
	code.held[1] = locate_generated(tasks, pid, 0x2004);
	tasks_forget_process(tasks, pid);
	collector_run(&(struct collector){ 0 }, &profile, list_named_code, &code);
	FILE *map = fopen(path, "w");

	assert_non_null(map);
	fputs("1000 10 first\n2000 10 second\n", map);
	fclose(map);
	resolver_deinit(&code.resolver);
	unlink(path);
	assert_string_equal(profile_function_at(&profile, code.held[0]), "first");
	assert_string_equal(profile_function_at(&profile, code.held[1]), "second");
}

TEST(a_sample_from_long_after_an_exit_leaves_no_task_behind)
{
	CLEANUP(profile_deinit) struct profile profile;
	struct resolver resolver;
	const int32_t pids[] = { getpid(), INT32_MAX };

	profile_init(&profile);
	resolver_init(&resolver, &profile, false);
	for (size_t i = 0; i < COUNT_OF(pids); i++)
		(void)resolver_resolve(&resolver,
				       &(struct raw_sample){ 1, .pid = pids[i], .tid = pids[i] });
	tasks_sweep(&resolver.tasks);
	/* The rings may still hold samples of it. */
	assert_true(tasks_has_process(&resolver.tasks, pids[1]));
	tasks_sweep(&resolver.tasks);
	assert_false(tasks_has_process(&resolver.tasks, pids[1]));
	assert_true(tasks_has_running_process(&resolver.tasks, pids[0]));
	resolver_deinit(&resolver);
}

TEST(notes_on_unknown_runtimes_do_not_grow_with_their_files)
{
	CLEANUP(profile_deinit) struct profile profile;
	struct runtime_services services = { .profile = &profile };

	profile_init(&profile);
	for (int i = 0; i < 1000; i++) {
		AUTO_FREE char *path = string_format("/build/%d/python", i / 30);

		runtime_warn_unknown(&services, path, "CPython 2.7", "others");
	}
	assert_int_equal(profile.metadata.count, 21);
	assert_string_equal(profile_text(&profile, vector_last(&profile.metadata).value),
			    "only the first 20 runtimes of unknown versions are listed");
}

static void fire(struct d_flowindent *flow, struct buffer *out, uint32_t thread, uint64_t time,
		 const struct d_probe *probe)
{
	out->size = 0;
	d_flowindent_print(flow, out, &(struct d_record){ .time = time, .thread = thread }, probe);
}

static struct d_probe system_call(const char *function, const char *name)
{
	return (struct d_probe){ .provider = &d_syscall_provider,
				 .names = { [D_FUNCTION_NAME] = function, [D_PROBE] = name } };
}

TEST(flowindent_forgets_threads_that_have_exited_and_no_call_that_is_open)
{
	struct d_script script = { .options = { .indents_flow = true, .shows_flow_times = true } };
	CLEANUP(d_flowindent_deinit) struct d_flowindent flow = { .script = &script };
	const struct d_probe wait = system_call("wait4", "entry");
	const struct d_probe waited = system_call("wait4", "return");
	const struct d_probe leave = system_call("exit_group", "entry");
	LOCAL_BUFFER(out);

	fire(&flow, &out, 1, SECOND, &wait);
	for (uint32_t thread = 2; thread < 20000; thread++) {
		fire(&flow, &out, thread, SECOND + thread * MILLISECOND, &leave);
		assert_true(flow.threads.count < 3100);
	}
	fire(&flow, &out, 1, 31 * SECOND, &waited);
	assert_non_null(strstr(buffer_text(&out), " 30000000.000 us"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_collection_keeps_exactly_what_the_roots_mean),
		cmocka_unit_test(under_test_an_id_that_was_not_visited_says_so),
		cmocka_unit_test(a_window_keeps_its_samples_true_in_tables_that_stay_small),
		cmocka_unit_test(a_kernel_function_never_takes_the_place_of_one_that_is_held),
		cmocka_unit_test(a_resolver_reuses_no_stack_from_before_a_collection),
		cmocka_unit_test(processes_with_one_pid_never_share_generated_code),
		cmocka_unit_test(generated_code_gets_a_name_that_is_listed_after_a_collection),
		cmocka_unit_test(a_sample_from_long_after_an_exit_leaves_no_task_behind),
		cmocka_unit_test(notes_on_unknown_runtimes_do_not_grow_with_their_files),
		cmocka_unit_test(
			flowindent_forgets_threads_that_have_exited_and_no_call_that_is_open),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
