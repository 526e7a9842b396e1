/*
 * Parts of `sonde watch`: service names from cgroups, secrets, Prometheus metrics, triggers and the
 * summary of a spike.
 */
#include <string.h>

#include "model/not_sampled.h"
#include "unit.h"
#include "views/findings/spike_summary.h"
#include "watch/prometheus.h"
#include "watch/secret.h"
#include "watch/services.h"
#include "watch/socket_address.h"
#include "watch/usage_readings.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(a_cgroup_names_its_service_and_container)
{
	static const char *const cases[][3] = {
		{ "0::/system.slice/nginx.service\n", "nginx", "" },
		{ "0::/system.slice/system-getty.slice/getty@tty1.service\n", "getty", "" },
		{ "0::/user.slice/user-1000.slice/user@1000.service/app.slice/a.scope\n", "", "" },
		{ "0::/system.slice/docker-" ID ".scope\n", "", "0123456789ab" },
		{ "5:cpu:/docker/" ID "\n1:name=systemd:/docker/" ID "\n", "", "0123456789ab" },
		{ "0::/kubepods.slice/kubepods-pod12ab_34cd.slice/cri-containerd-" ID ".scope\n",
		  "", "0123456789ab" },
		{ "0::/machine.slice/libpod-" ID ".scope/system.slice/cron.service\n", "cron",
		  "0123456789ab" },
		{ "0::/a" ID "\n", "", "" },
		{ "", "", "" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *unit = NULL;
		AUTO_FREE char *container = NULL;

		cgroup_text_parse(cases[i][0], &unit, &container);
		assert_string_equal(unit ? unit : "", cases[i][1]);
		assert_string_equal(container ? container : "", cases[i][2]);
	}
}

TEST(only_the_secret_itself_matches)
{
	for (int round = 0; round < 20000; round++) {
		char texts[2][6] = { "", "" };

		for (size_t i = 0; i < 2; i++) {
			for (size_t length = random_below(5) + !i; length--;)
				texts[i][length] = "ab"[random_below(2)];
		}
		assert_int_equal(secret_matches(&(struct secret){ .value = texts[0] }, texts[1]),
				 !strcmp(texts[0], texts[1]));
	}
}

TEST(only_loopback_is_loopback)
{
	assert_true(host_is_loopback("127.8.9.1") && host_is_loopback("[::1]") &&
		    host_is_loopback("LocalHost"));
	assert_false(host_is_loopback("127.0.0.1.example") || host_is_loopback("0.0.0.0") ||
		     host_is_loopback("::") || host_is_loopback(""));
}

static void add_sample(struct flight_recorder *recorder, const char *function, uint64_t count,
		       enum cut cut)
{
	struct profile *profile = &recorder->profile;
	struct source_frame frame = { .function = strings_intern(&profile->strings, function) };
	struct sample sample = { SECOND,
				 count,
				 count * MILLISECOND,
				 profile_intern_thread(profile, 1, 1, "server"),
				 profile_intern_stack(profile, 0,
						      profile_intern_named(profile, 0, &frame, 1)),
				 .cut = cut };

	flight_recorder_sink(recorder).accept(recorder, &sample);
}

static void add_not_sampled(struct flight_recorder *recorder, const char *name, int32_t id,
			    uint64_t count)
{
	thread_id thread = profile_intern_thread(&recorder->profile, id, id, name);
	struct sample row =
		not_sampled_row(&recorder->profile, thread, SECOND, count, count * MILLISECOND);

	flight_recorder_sink(recorder).accept(recorder, &row);
}

static void fill_ring(struct flight_recorder *recorder)
{
	flight_recorder_init(recorder);
	add_sample(recorder, "deep", 30, CUT_TOO_DEEP);
	for (int i = 0; i < 10; i++)
		add_sample(recorder, "shallow", 1, CUT_NONE);
	add_not_sampled(recorder, "server", 1, 100);
	add_not_sampled(recorder, "cc", -1, 200);
	add_not_sampled(recorder, "ld", -1, 300);
}

TEST(counters_and_triggers_weigh_samples_and_keep_the_rest_apart)
{
	CLEANUP(flight_recorder_deinit) struct flight_recorder recorder;
	struct function_usage function = { .name = "deep" };
	CLEANUP(free_pointer_at) usage_reading_vector readings = { 0 };
	LOCAL_BUFFER(text);

	fill_ring(&recorder);
	prometheus_write_metrics(&recorder, (struct incident_counts){ 0 }, NULL, &text);
	assert_non_null(strstr(buffer_text(&text), "\nsonde_samples_total 40\n"));
	assert_non_null(strstr(buffer_text(&text), "\nsonde_ring_samples 40\n"));
	assert_non_null(strstr(buffer_text(&text), "\nsonde_cut_stacks_total 30\n"));
	assert_non_null(strstr(buffer_text(&text), "\nsonde_not_sampled_total 600\n"));
	function_usage_read(&function, &recorder, 0, &readings);
	assert_int_equal(readings.count, 1);
	assert_float_equal(readings.items[0].percent, 75, 0.01);
}

TEST(a_spike_summary_says_what_is_unknown)
{
	CLEANUP(flight_recorder_deinit) struct flight_recorder recorder;
	LOCAL_BUFFER(text);

	fill_ring(&recorder);
	spike_summary_write(&recorder.profile, &recorder.window.samples, (struct time_span){ 0 },
			    (struct time_span){ SECOND, 2 * SECOND }, &text);
	assert_non_null(strstr(buffer_text(&text), " 60.0  unknown\n    4.0  CPU 0\n"));
	assert_non_null(strstr(buffer_text(&text), " 30.0  ld      unknown  unknown\n"));
	assert_non_null(strstr(buffer_text(&text), " 20.0  cc      unknown  unknown\n"));
	assert_non_null(strstr(buffer_text(&text), " 3.0  deep "));
}

TEST(time_with_no_pid_goes_by_its_command)
{
	CLEANUP(services_deinit) struct services services;

	services_init(&services);
	assert_int_not_equal(services_find(&services, -1, "cc", NULL),
			     services_find(&services, -1, "ld", NULL));
	uint32_t own = services_find(&services, getpid(), "worker", NULL);

	assert_int_equal(services_find(&services, -1, "worker", NULL), own);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cgroup_names_its_service_and_container),
		cmocka_unit_test(only_the_secret_itself_matches),
		cmocka_unit_test(only_loopback_is_loopback),
		cmocka_unit_test(counters_and_triggers_weigh_samples_and_keep_the_rest_apart),
		cmocka_unit_test(a_spike_summary_says_what_is_unknown),
		cmocka_unit_test(time_with_no_pid_goes_by_its_command),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
