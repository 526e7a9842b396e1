#include "doctor/doctor.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/off_cpu/wait_probes.h"
#include "capture/sampler.h"
#include "capture/sampling.h"
#include "capture/target/target_probes.h"
#include "dtrace/run/loader.h"
#include "dtrace/sources.h"
#include "linux/breakpoints.h"
#include "linux/system.h"
#include "linux/tracefs.h"
#include "symbols/files/debuginfod.h"
#include "symbols/kernel/kernel_symbolizer.h"
#include "trace/preload_helpers.h"
#include "watch/http_server.h"
#include "watch/push/push_client.h"

/* For each CPU. It lets perf copy as much of a stack as it can. */
#define WANTED_LOCKED_MEMORY MIB

/* Each check returns NULL, or what is missing and the fix. None of them takes a sample. */

static struct error *try_event(const char *name)
{
	CLEANUP(free_pointer_at) event_choices choices = { 0 };
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) id_vector online = { 0 };
	struct sampled_event event;

	system_online_cpus(&online);
	TRY(event_list_parse(name, &arena, &choices));
	return sampled_event_init(&event, choices.items, &(struct sampling_request){ 0 }, OWN_SCOPE,
				  &online);
}

static struct error *check_own_programs(void)
{
	return try_event("cpu-clock:u");
}

static struct error *check_kernel_time(void)
{
	return try_event("cpu-clock:k");
}

static struct error *check_hardware(void)
{
	return try_event("cycles:u");
}

static struct error *check_whole_cpus(void)
{
	long level = system_setting("perf_event_paranoid", 2);

	if (level > 0 && !system_is_perf_privileged())
		return error_create("kernel.perf_event_paranoid is %ld; run with sudo", level);
	return check_own_programs();
}

static struct error *check_deep_stacks(void)
{
	struct target_probes *probes = NULL;
	struct sampler *sampler;
	int program;

	TRY(sampler_create(ring_layout_for(1, 1), &sampler));
	struct error *error =
		target_probes_create(sampler, (struct target_settings){ 0 }, 0, &probes);

	if (!error)
		error = sampler_add_program(
			sampler, PROGRAM_TICK,
			(struct sampler_settings){ .stack_limit = SAMPLER_STACK_LIMIT }, &program);
	target_probes_destroy(probes);
	sampler_destroy(sampler);
	return error;
}

/* The BPF programs are loaded and attached, but record no thread. */
static struct error *check_waits(void)
{
	struct wait_probes *probes = NULL;
	struct sampler *sampler;

	TRY(sampler_create(ring_layout_for(1, 1), &sampler));
	struct error *error = wait_probes_create(sampler, &(struct wait_scope){ 0 }, &probes);

	wait_probes_destroy(probes);
	sampler_destroy(sampler);
	return error;
}

static struct error *check_kernel_names(void)
{
	struct profile profile;

	profile_init(&profile);
	struct kernel_symbolizer *names = kernel_symbolizer_create(&profile);
	bool are_known = kernel_symbolizer_has_symbols(names);

	kernel_symbolizer_destroy(names);
	profile_deinit(&profile);
	return are_known
		       ? NULL
		       : error_create("the kernel hides its symbols from this user; run with sudo "
				      "where BPF is allowed, or read recordings with --vmlinux");
}

static struct error *check_tracepoints(void)
{
	AUTO_CLOSE int directory = -1;

	return tracefs_open(&directory);
}

static struct error *check_scripts(void)
{
	CLEANUP(d_script_deinit) struct d_script script;
	CLEANUP(d_loader_deinit) struct d_loader loader = D_LOADER_CLOSED;

	d_script_init(&script);
	TRY(d_add_source(&script,
			 (struct d_source_request){ "BEGIN { strlen(execname); }", false, D_PROBE },
			 NULL));
	TRY(d_compile(&script));
	return d_loader_init(&loader, &script);
}

static struct error *check_user_probes(void)
{
	if (error_discard(check_scripts()))
		return error_create("they need D scripts");
	return kernel_has_uprobes() ? NULL
				    : error_create("this kernel has no uprobes; use one built with "
						   "CONFIG_UPROBE_EVENTS");
}

static struct error *check_kernel_probes(void)
{
	AUTO_CLOSE int tracefs = -1;

	if (!kernel_has_kprobes())
		return error_create("this kernel has no kprobes; use the sdt and syscall "
				    "providers, or a distribution's stock kernel");
	TRY(tracefs_open(&tracefs));
	return faccessat(tracefs, "available_filter_functions", R_OK, AT_EACCESS)
		       ? error_create("the kernel lists no functions to trace; run with sudo, on "
				      "one built with CONFIG_DYNAMIC_FTRACE")
		       : NULL;
}

static struct error *check_sample_rate(void)
{
	long limit = system_setting("perf_event_max_sample_rate", DEFAULT_FREQUENCY);

	return limit >= DEFAULT_FREQUENCY ? NULL
					  : error_create("the kernel allows only %ld Hz; raise "
							 "kernel.perf_event_max_sample_rate",
							 limit);
}

static struct error *check_locked_memory(void)
{
	uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t free_of_charge = (uint64_t)system_setting("perf_event_mlock_kb", 0) * KIB;
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (!geteuid() || limit.rlim_cur / cpus + free_of_charge > WANTED_LOCKED_MEMORY)
		return NULL;
	return error_create("little memory may be locked, so less of each stack is copied; run "
			    "with sudo, or set `ulimit -l %llu`",
			    (unsigned long long)(cpus * WANTED_LOCKED_MEMORY / KIB));
}

static struct error *check_helpers(void)
{
	AUTO_FREE char *path = NULL;

	return preload_helper_locate(preload_helper_find("libc"), &path);
}

static struct error *check_debuginfod(void)
{
	TRY(debuginfod_load_library());
	return debuginfod_is_configured()
		       ? NULL
		       : error_create("DEBUGINFOD_URLS is not set; set it to your distribution's "
				      "server, or install debug packages");
}

static const struct {
	const char *ability;
	struct error *(*check)(void);
} checks[] = {
	{ "profile this user's programs", check_own_programs },
	{ "whole stacks, up to 2 MiB deep (BPF and BTF)", check_deep_stacks },
	{ "every wait's stack and waker (--off-cpu)", check_waits },
	{ "time in the kernel", check_kernel_time },
	{ "names of kernel functions", check_kernel_names },
	{ "whole CPUs and cgroups (-a, -C, -G)", check_whole_cpus },
	{ "the kernel's tracepoints", check_tracepoints },
	{ "D scripts (dtrace)", check_scripts },
	{ "D's pid and USDT providers", check_user_probes },
	{ "D's fbt provider", check_kernel_probes },
	{ "hardware counters", check_hardware },
	{ "the default sample rate", check_sample_rate },
	{ "full-size sample buffers", check_locked_memory },
	{ "download missing names", check_debuginfod },
	{ "serve profiles (watch --listen)", http_server_load_library },
	{ "push profiles (watch --push)", push_client_load_library },
	{ "trace libc, locks and calls (--preload)", check_helpers },
};

bool doctor_examine(struct buffer *out)
{
	struct utsname system = { 0 };

	uname(&system);
	buffer_format(out,
		      "Linux %s on %s, user %u, perf_event_paranoid %ld, kptr_restrict %ld\n\n",
		      system.release, system.machine, geteuid(),
		      system_setting("perf_event_paranoid", 0), system_setting("kptr_restrict", 0));
	for (size_t i = 0; i < COUNT_OF(checks); i++) {
		struct error *error = checks[i].check();

		buffer_format(out, "%-9s%s\n", error ? "missing" : "ok", checks[i].ability);
		if (error)
			buffer_format(out, "%11s%s\n", "", error->message);
		error_destroy(error);
	}
	return !error_discard(check_own_programs());
}
