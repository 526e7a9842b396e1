/* Roles that a recording gave must outlive copying, collecting and writing. */
#include <unistd.h>

#include "base/file.h"
#include "model/collector.h"
#include "model/roles.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "unit.h"

static location_id add_function(struct profile *profile, const char *path, const char *name)
{
	struct module module = { .path = strings_intern(&profile->strings, path),
				 .kind = MODULE_NATIVE };
	struct source_frame frame = { .function = strings_intern(&profile->strings, name) };

	return profile_intern_named(profile, profile_intern_module(profile, module), &frame, 1);
}

/* By its name, this function would be the user's. */
static location_id add_with_stored_role(struct profile *profile)
{
	location_id id = add_function(profile, "/bin/app", "park");
	struct function_role stored = { profile->locations.items[id].module,
					strings_intern(&profile->strings, "park"),
					.role = { ORIGIN_RUNTIME, AWAITS_WORK, true } };

	roles_store(profile, stored);
	return id;
}

static void assert_has_stored_role(const struct profile *profile, location_id id)
{
	struct frame_role role = role_of_location(profile, id);

	assert_string_equal(profile_function_at(profile, id), "park");
	assert_int_equal(role.origin, ORIGIN_RUNTIME);
	assert_int_equal(role.awaits, AWAITS_WORK);
	assert_true(role.is_interpreter_internal);
}

static void visit_location(void *id, const struct id_visitor *visitor)
{
	visitor->location(visitor->context, id);
}

TEST(a_stored_role_survives_collection)
{
	CLEANUP(profile_deinit) struct profile profile;

	profile_init(&profile);
	role_of_location(&profile, add_function(&profile, "/bin/gone", "forgotten"));
	location_id id = add_with_stored_role(&profile);

	collector_run(&(struct collector){ 0 }, &profile, visit_location, &id);
	assert_has_stored_role(&profile, id);
	assert_int_equal(profile.roles->functions.count, 1);
}

TEST(a_stored_role_is_written_and_read)
{
	CLEANUP(profile_deinit) struct profile profile;
	CLEANUP(profile_deinit) struct profile read;
	struct output output = { .fd = file_from_memory((struct span){ 0 }) };
	struct input input = { .fd = dup(output.fd), .name = "test" };

	profile_init(&profile);
	profile_init(&read);
	location_id id = add_with_stored_role(&profile);
	struct recording_writer *writer = recording_writer_create(&profile, &output);

	assert_null(recording_writer_finish(writer));
	recording_writer_destroy(writer);
	lseek(input.fd, 0, SEEK_SET);
	assert_null(recording_read(&input, &read, (struct sample_sink){ .accept = ignore_sample },
				   NULL, &(struct recording_health){ 0 }));
	assert_has_stored_role(&read, id);
	input_deinit(&input);
	output_deinit(&output);
}

TEST(a_role_follows_what_is_learned_later)
{
	CLEANUP(profile_deinit) struct profile profile;

	profile_init(&profile);
	location_id id = add_function(&profile, "/bin/host", "PyObject_Call");
	struct source_frame renamed = { .function = strings_intern(&profile.strings, "serve") };

	assert_int_equal(role_of_location(&profile, id).origin, ORIGIN_USER);
	profile.modules.items[profile.locations.items[id].module].is_interpreter = true;
	assert_true(role_of_location(&profile, id).is_interpreter_internal);
	profile_name_location(&profile, id, 0, &renamed, 1);
	assert_false(role_of_location(&profile, id).is_interpreter_internal);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stored_role_survives_collection),
		cmocka_unit_test(a_stored_role_is_written_and_read),
		cmocka_unit_test(a_role_follows_what_is_learned_later),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
