#include <string.h>

#include "live/watch/secret.h"
#include "live/watch/services.h"
#include "live/watch/socket_address.h"
#include "unit.h"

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cgroup_names_its_service_and_container),
		cmocka_unit_test(only_the_secret_itself_matches),
		cmocka_unit_test(only_loopback_is_loopback),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
