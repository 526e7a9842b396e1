/* Display names of functions, binaries and source files: as short as tells them apart. */
#include "unit.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/function_match.h"
#include "base/text.h"
#include "model/identity/function_set.h"
#include "symbols/kernel/kernel_symbolizer.h"

#define ROUNDS 300
#define MOST_PATHS 12
#define FUNCTION_COUNT 24

static char *random_path(void)
{
	LOCAL_BUFFER(path);

	for (uint32_t left = 1 + random_below(4); left; left--)
		buffer_format(&path, "/%c", 'a' + random_below(3));
	return string_copy(buffer_text(&path));
}

static bool another_ends_with(char *const *paths, size_t count, const char *own, const char *suffix)
{
	for (size_t i = 0; i < count; i++) {
		if (strcmp(paths[i], own) != 0 && path_ends_with(paths[i], suffix))
			return true;
	}
	return false;
}

TEST(a_short_path_is_the_shortest_that_no_other_ends_with)
{
	for (int round = 0; round < ROUNDS; round++) {
		CLEANUP(short_paths_deinit) struct short_paths set;
		size_t count = 1 + random_below(MOST_PATHS);
		char *paths[MOST_PATHS];
		path_id ids[MOST_PATHS];

		short_paths_init(&set);
		for (size_t i = 0; i < count; i++) {
			paths[i] = random_path();
			ids[i] = short_paths_add(&set, paths[i], 0);
		}
		for (size_t i = 0; i < count; i++) {
			const char *display_name = short_paths_get(&set, ids[i]);
			const char *slash = strchr(display_name, '/');

			assert_true(path_ends_with(paths[i], display_name));
			assert_false(another_ends_with(paths, count, paths[i], display_name));
			assert_true(!slash || another_ends_with(paths, count, paths[i], slash + 1));
		}
		while (count)
			free(paths[--count]);
	}
}

TEST(dots_in_a_path_make_no_other_file)
{
	CLEANUP(short_paths_deinit) struct short_paths set;

	short_paths_init(&set);
	path_id id = short_paths_add(&set, "/src/a/../include//./list.h", 0);

	assert_int_equal(short_paths_add(&set, "/../src/b/c/../../include/list.h", 0), id);
	assert_string_equal(short_paths_get(&set, id), "list.h");
	assert_int_equal(short_paths_add(&set, "./..", 0), 0);
}

/* Every choice that makes a function what it is. */
struct identity {
	uint32_t name;
	uint32_t folder; /* of its binary */
	uint32_t content;
	uint32_t file;
	uint32_t line;
	uint32_t ordinal;
};

static string_id number_text(struct profile *profile, const char *before, uint32_t number,
			     const char *after)
{
	AUTO_FREE char *text = string_format("%s%u%s", before, number, after);

	return strings_intern(&profile->strings, text);
}

/* As it is in the folder `root`. With a `shift` it was built there, with its lines moved down. */
static void add_function(struct profile *profile, struct identity identity, const char *root,
			 uint32_t shift)
{
	struct module module = { number_text(profile, root, identity.folder, "/tool"),
				 number_text(profile, "5d41402a",
					     100 * shift + 10 * identity.folder + identity.content,
					     ""),
				 MODULE_NATIVE, .addressing = ADDRESS_LINKED };
	string_id file = number_text(profile, shift ? root : "/old/", identity.file, "/util.c");
	struct source_frame frame = { number_text(profile, "f", identity.name, ""), file,
				      .declaration = { file, identity.line + shift,
						       identity.ordinal, .is_local = true } };
	uint64_t start = random_word();

	profile_name_location(profile,
			      profile_intern_location(profile,
						      profile_intern_module(profile, module), start,
						      start),
			      start, &frame, 1);
}

static void choose_identities(struct identity *identities, uint32_t contents)
{
	for (size_t i = 0; i < FUNCTION_COUNT; i++)
		identities[i] = (struct identity){ random_below(3),	   random_below(2),
						   random_below(contents), random_below(2),
						   1 + random_below(2),	   random_below(2) };
}

TEST(functions_share_a_display_name_if_and_only_if_they_are_one_in_either_build)
{
	for (int round = 0; round < ROUNDS; round++) {
		CLEANUP(function_set_deinit) struct function_set set;
		struct identity identities[FUNCTION_COUNT];
		struct function_ids ids[2];
		bool is_rebuilt = round % 2;

		/* Nothing says which of two builds at one path became which of two others. */
		choose_identities(identities, is_rebuilt ? 1 : 2);
		function_set_init(&set);
		set.is_comparison = true;
		for (uint32_t side = 0; side < 2; side++) {
			CLEANUP(profile_deinit) struct profile profile;

			profile_init(&profile);
			for (size_t i = 0; i < FUNCTION_COUNT; i++)
				add_function(&profile, identities[i], side ? "/new/" : "/old/",
					     is_rebuilt ? 7 * side : 0);
			ids[side] = function_set_add(&set, &profile);
		}
		function_set_assign_names(&set);
		for (size_t i = 0; i < FUNCTION_COUNT; i++) {
			string_id display_name =
				set.functions.items[ids[0].functions[i]].display_name;

			for (size_t j = 0; j < FUNCTION_COUNT; j++)
				assert_int_equal(display_name ==
							 set.functions.items[ids[1].functions[j]]
								 .display_name,
						 !memcmp(&identities[i], &identities[j],
							 sizeof(*identities)));
		}
		function_ids_deinit(&ids[0]);
		function_ids_deinit(&ids[1]);
	}
}

static bool means(const char *wanted, const char *name, enum module_kind kind, bool is_local)
{
	CLEANUP(profile_deinit) struct profile profile;

	profile_init(&profile);
	string_id file = strings_intern(&profile.strings, "/my (old) src/a in b.c");
	struct module module = { strings_intern(&profile.strings, "/bin/tool"), .kind = kind };
	struct source_frame frame = { strings_intern(&profile.strings, name), file,
				      .declaration = { file, 7, .is_local = is_local } };

	return function_matches(wanted, &profile, profile_intern_module(&profile, module), &frame);
}

TEST(a_name_may_lack_what_a_user_would_not_type)
{
	assert_true(means("f (my (old) src/a in b.c:7)", "f", MODULE_NATIVE, false));
	assert_true(means("f (a in b.c in tool)", "f(void (*)())", MODULE_NATIVE, false));
	assert_false(means("f (a in b.c:8)", "f", MODULE_NATIVE, false));
	assert_false(means("f ()", "f", MODULE_NATIVE, false));
	assert_true(means("step", "(anonymous namespace)::Parser::step", MODULE_NATIVE, true));
	assert_false(means("read", "std::istream::read(char*, long)", MODULE_NATIVE, false));
	assert_false(means("vector", "f<std::vector<int> >", MODULE_NATIVE, true));
	assert_true(means("<lambda>", "main.<locals>.<lambda>", MODULE_SCRIPT, false));
	assert_false(means("Orders", "Orders.get", MODULE_SCRIPT, false));
}

/* Of a kernel whose kallsyms is in perf's build-id cache, in a new home. */
static struct kernel_symbolizer *create_symbolizer(struct profile *profile, const char *kallsyms)
{
	static const char *const folders[] = { ".debug", ".debug/.build-id", ".debug/.build-id/5d",
					       ".debug/.build-id/5d/41402a" };
	char home[] = "home-XXXXXX";

	assert_non_null(mkdtemp(home));
	assert_int_equal(chdir(home), 0);
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		assert_int_equal(mkdir(folders[i], 0700), 0);
	FILE *file = fopen(".debug/.build-id/5d/41402a/kallsyms", "w");

	assert_non_null(file);
	fputs(kallsyms, file);
	fclose(file);
	setenv("HOME", ".", true);
	return kernel_symbolizer_create_recorded(
		profile, (struct recorded_kernel){ "5d41402a", .text_start = 0xffffffff81000000 });
}

TEST(the_kernels_statics_stay_apart_in_its_image_and_in_a_module)
{
	static const struct {
		uint64_t address;
		const char *display_name;
	} samples[] = {
		{ 0xffffffff81000104, "init_once (#1)" },
		{ 0xffffffff81000204, "init_once (#2)" },
		{ 0xffffffffc0000004, "show (#1)" },
		{ 0xffffffffc0000008, "show (#1)" },
		{ 0xffffffffc0002104, "show (#2)" },
		{ 0xffffffffc0002204, "alone" },
		{ 0xffffffffc0002304, "alone" },
		{ 0xffffffffc0100044, "bpf_prog_1f_tick" },
		{ 0xffffffffc0100884, "bpf_prog_1f_tick" },
	};
	CLEANUP(profile_deinit) struct profile profile;
	CLEANUP(function_set_deinit) struct function_set set;
	location_id locations[COUNT_OF(samples)];

	profile_init(&profile);
	struct kernel_symbolizer *symbolizer =
		create_symbolizer(&profile, "ffffffff81000000 T _text\n"
					    "ffffffff81000100 t init_once\n"
					    "ffffffff81000200 t init_once\n"
					    "ffffffffc0000000 t show\t[xfs]\n"
					    "ffffffffc0002100 t show\t[xfs]\n"
					    "ffffffffc0002200 t alone\t[xfs]\n"
					    "ffffffffc0002300 t alone.cold\t[xfs]\n"
					    "ffffffffc0100040 t bpf_prog_1f_tick\t[bpf]\n"
					    "ffffffffc0100880 t bpf_prog_1f_tick\t[bpf]\n");

	for (size_t i = 0; i < COUNT_OF(samples); i++)
		locations[i] = kernel_symbolizer_locate(symbolizer, samples[i].address);
	kernel_symbolizer_destroy(symbolizer);
	function_set_init(&set);
	CLEANUP(function_ids_deinit) struct function_ids ids = function_set_add(&set, &profile);

	function_set_assign_names(&set);
	for (size_t i = 0; i < COUNT_OF(samples); i++) {
		uint32_t function =
			ids.functions[profile.locations.items[locations[i]].first_frame];

		assert_string_equal(
			function_set_text(&set, set.functions.items[function].display_name),
			samples[i].display_name);
	}
}

TEST(an_offset_comes_with_the_symbol_that_it_counts_from)
{
	static const struct {
		uint64_t address;
		struct symbol_offset wanted;
	} pointers[] = {
		{ 0xffffffff81000104, { "do_exit", 4 } },
		{ 0xffffffff81000208, { "do_exit.cold", 8 } },
		{ 0xffffffff81000310, { "do_execveat_common.isra.0", 16 } },
		{ 0xffffffff81000400, { "__x64_sys_getpid", 0 } },
		{ 0xffffffff81000208, { "do_exit.cold", 8 } },
	};
	CLEANUP(profile_deinit) struct profile profile;

	profile_init(&profile);
	struct kernel_symbolizer *symbolizer =
		create_symbolizer(&profile, "ffffffff81000000 T _text\n"
					    "ffffffff81000100 T do_exit\n"
					    "ffffffff81000200 t do_exit.cold\n"
					    "ffffffff81000300 t do_execveat_common.isra.0\n"
					    "ffffffff81000400 T __ia32_sys_getpid\n"
					    "ffffffff81000500 T _etext\n");

	for (size_t i = 0; i < COUNT_OF(pointers); i++) {
		struct symbol_offset found =
			kernel_symbolizer_symbol_at(symbolizer, pointers[i].address);

		assert_string_equal(found.symbol, pointers[i].wanted.symbol);
		assert_int_equal(found.offset, pointers[i].wanted.offset);
	}
	kernel_symbolizer_destroy(symbolizer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_short_path_is_the_shortest_that_no_other_ends_with),
		cmocka_unit_test(dots_in_a_path_make_no_other_file),
		cmocka_unit_test(
			functions_share_a_display_name_if_and_only_if_they_are_one_in_either_build),
		cmocka_unit_test(a_name_may_lack_what_a_user_would_not_type),
		cmocka_unit_test(the_kernels_statics_stay_apart_in_its_image_and_in_a_module),
		cmocka_unit_test(an_offset_comes_with_the_symbol_that_it_counts_from),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
