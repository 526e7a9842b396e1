#include "dtrace/driver.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "capture/target/target_run.h"
#include "dtrace/generate/generate.h"
#include "dtrace/run/consumer.h"
#include "linux/guard.h"

/* Sonde takes this name, since scripts leave the tracer out with `execname != "dtrace"`. */
#define OWN_NAME "dtrace"
#define LIBRARY_SCAN_INTERVAL (250 * MILLISECOND)

/* A process that -c or -p names. */
struct traced_process {
	struct target target;
	struct target_run run;
	int32_t pid;
	bool has_ended;
};

struct driver {
	const struct d_driver_options *options;
	struct d_script script;
	struct signals signals;
	struct traced_process *processes;
	size_t process_count;
	struct output output;
	struct d_loader loader;
	struct d_consumer *consumer;
	struct guard resume_guard; /* sends SIGCONT if Sonde dies while the command is stopped */
	size_t warning_count;	   /* how many have been shown */
	uint64_t library_changes;
	uint64_t next_library_scan;
};

static void driver_deinit(struct driver *driver)
{
	d_consumer_destroy(driver->consumer);
	d_loader_deinit(&driver->loader);
	guard_deinit(&driver->resume_guard);
	/* In reverse, since a held command has inherited the control channels of earlier ones. */
	for (size_t i = driver->process_count; i--;) {
		if (driver->processes[i].target.command)
			target_run_end(&driver->processes[i].run);
		target_run_deinit(&driver->processes[i].run);
		target_deinit(&driver->processes[i].target);
	}
	free(driver->processes);
	output_deinit(&driver->output);
	signals_deinit(&driver->signals);
	d_script_deinit(&driver->script);
}

static struct error *add_sources(struct driver *driver)
{
	const struct d_driver_options *options = driver->options;
	struct d_script *script = &driver->script;
	const char *own_name = OWN_NAME;

	vector_each(request, &options->sources) {
		TRY(d_add_source(script, *request,
				 options->preprocesses ? &options->preprocessor_options : NULL));
		own_name = request->is_file ? request->value : own_name;
	}
	if (!options->sources.count)
		TRY(d_add_source(script, (struct d_source_request){ ":::", false, D_PROBE }, NULL));
	d_push(script, &script->arguments, own_name);
	vector_each(argument, &options->arguments)
		d_push(script, &script->arguments, *argument);
	script->settings = options->settings;
	script->lists_probes = options->only_lists;
	script->lists_arguments = options->is_verbose;
	return NULL;
}

/*
 * A runtime is asked for a perf map only if the script may take user stacks. The command is forked
 * before the script is compiled, so this goes by the source text.
 */
static enum target_run_purpose purpose_of(const struct d_script *script)
{
	vector_each(source, &script->sources) {
		if (strstr((*source)->text, "ustack") || strstr((*source)->text, "jstack"))
			return RUN_TO_SAMPLE;
	}
	return RUN_TO_COUNT;
}

/* Commands are forked now, so that $target is known, but are held before their exec. */
static struct error *add_processes(struct driver *driver)
{
	const struct d_driver_options *options = driver->options;
	size_t count = options->commands.count + options->pids.count;

	driver->processes = NEW_ARRAY(struct traced_process, count + 1);
	for (size_t i = 0; i < count; i++) {
		struct traced_process *process = &driver->processes[driver->process_count++];

		if (i < options->commands.count)
			process->target.command = options->commands.items[i];
		else
			vector_push(&process->target.pids,
				    options->pids.items[i - options->commands.count]);
		TRY(target_run_init(&process->run, &process->target, &driver->signals,
				    STREAMS_SHARED, purpose_of(&driver->script)));
		process->pid = process->target.command ? process->run.child.pid
						       : (int32_t)process->target.pids.items[0];
	}
	char **command = options->target_is_command ? driver->processes->target.command : NULL;
	AUTO_FREE char *program = command ? child_find_program(command[0]) : NULL;

	if (options->target_is_command)
		driver->script.launched_program =
			d_format_text(&driver->script, "%s", program ? program : "");
	if (count)
		driver->script.target =
			driver->processes[options->target_is_command ? 0 : options->commands.count]
				.pid;
	return NULL;
}

static struct error *list_probes(struct driver *driver)
{
	buffer_append(&driver->output.pending, driver->script.listing.data,
		      driver->script.listing.size);
	return output_flush(&driver->output);
}

static void report_warnings(struct driver *driver)
{
	while (driver->warning_count < driver->script.warnings.count) {
		const struct d_warning *warning =
			&driver->script.warnings.items[driver->warning_count++];

		message("%s%s: %s", warning->function, warning->has_others ? " and others" : "",
			warning->reason);
	}
}

static void report_omissions(const struct d_script *script)
{
	if (script->left_out_count)
		message("left out %zu kernel function%s or tracepoint%s that could hang or "
			"recurse, or cannot be told apart",
			script->left_out_count, text_plural(script->left_out_count),
			text_plural(script->left_out_count));
	if (script->cannot_detect_interrupts)
		message("interrupts count as part of the thread that they land on, since this "
			"kernel lacks CONFIG_KALLSYMS_ALL");
}

static void show_code(const struct d_script *script)
{
	vector_each(program, &script->programs) {
		const struct d_probe *probe =
			(*program)->probes.count ? (*program)->probes.items[0] : NULL;
		LOCAL_BUFFER(text);

		d_disassemble(*program, &text);
		fprintf(stderr, "Disassembly of the program for %s:::%s\n%s\n",
			(*program)->provider->name, probe ? probe->names[D_PROBE] : "",
			buffer_text(&text));
	}
}

static void announce(const struct d_script *script)
{
	if (script->options.is_quiet)
		return;
	vector_each(source, &script->sources)
		message("%s matched %zu probe%s", (*source)->title, (*source)->match_count,
			text_plural((*source)->match_count));
	if (script->options.is_destructive)
		message("allowing destructive actions");
}

static void resume(int process, const void *unused)
{
	(void)unused;
	syscall(SYS_pidfd_send_signal, process, SIGCONT, NULL, 0);
}

/* The command's PR_SET_PDEATHSIG is lost if it changes its user, so a guard process resumes it. */
static struct error *start_resume_guard(struct driver *driver)
{
	if (!d_holds_for_libraries(&driver->script))
		return NULL;
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, driver->script.target, 0);

	return guard_init(&driver->resume_guard, process, resume, NULL);
}

static struct error *start(struct driver *driver)
{
	struct d_loader *loader = &driver->loader;
	struct traced_process *processes = driver->processes;

	TRY(start_resume_guard(driver));
	TRY(d_loader_init(loader, &driver->script));
	for (size_t i = 0; i < driver->options->commands.count; i++)
		TRY(child_load(&processes[i].run.child));
	TRY(d_consumer_create(&driver->script, loader, &driver->output,
			      &driver->signals.inherited_mask, &driver->consumer));
	TRY(d_loader_attach(loader,
			    driver->options->target_is_command ? driver->script.target : 0));
	epoll_ctl(loader->ring.wakeups, EPOLL_CTL_ADD, driver->signals.fd,
		  &(struct epoll_event){ .events = EPOLLIN });
	TRY(d_loader_fire(loader, D_BEGIN_ID));
	uint64_t end_of_begin = clock_now();

	/* Whoever waits for this line, or for BEGIN's output, must find the probes live. */
	d_loader_start(loader);
	announce(&driver->script);
	TRY(d_consumer_drain(driver->consumer, end_of_begin));
	for (size_t i = 0; i < driver->options->commands.count && !d_loader_has_stopped(loader);
	     i++)
		TRY(target_run_begin(&processes[i].run, 0));
	return NULL;
}

static bool processes_have_ended(struct driver *driver)
{
	size_t ended = 0;

	for (struct traced_process *process = driver->processes;
	     process < driver->processes + driver->process_count; process++) {
		bool had_ended = process->has_ended;

		process->has_ended = had_ended || (process->target.command
							   ? child_wait(&process->run.child, 0)
							   : target_has_exited(&process->target));
		ended += process->has_ended;
		if (process->has_ended && !had_ended && !driver->script.options.is_quiet)
			message("pid %d has exited", process->pid);
	}
	return ended && ended == driver->process_count;
}

/*
 * Attaches probes in newly loaded libraries. A launched command reports each load, and any other
 * process is polled.
 */
static struct error *follow_libraries(struct driver *driver)
{
	uint64_t changes =
		__atomic_load_n(&driver->loader.shared->library_changes, __ATOMIC_ACQUIRE);
	bool has_changed = changes != driver->library_changes;
	uint64_t now = clock_now();

	if (!has_changed && (!driver->script.watched_pids.count || now < driver->next_library_scan))
		return NULL;
	driver->library_changes = changes;
	driver->next_library_scan = now + LIBRARY_SCAN_INTERVAL;
	struct error *error = d_loader_extend(&driver->loader, &driver->script);

	report_warnings(driver);
	if (has_changed && driver->resume_guard.process && driver->processes[0].run.child.pid)
		kill(driver->script.target, SIGCONT);
	return error;
}

static struct error *trace(struct driver *driver, int *status)
{
	struct d_loader *loader = &driver->loader;

	TRY(start(driver));
	while (!d_loader_has_stopped(loader) && !processes_have_ended(driver)) {
		TRY(d_consumer_step(driver->consumer));
		if (signals_ask_to_stop(&driver->signals))
			d_consumer_interrupt(driver->consumer);
		d_follow_cpus(&loader->links);
		TRY(follow_libraries(driver));
	}
	d_loader_stop(loader);
	TRY(d_consumer_drain(driver->consumer, UINT64_MAX));
	TRY(d_loader_fire(loader, D_END_ID));
	TRY(d_consumer_finish(driver->consumer));
	*status = (uint8_t)loader->shared->exit_status;
	return NULL;
}

struct error *d_driver_run(const struct d_driver_options *options, int *status)
{
	CLEANUP(driver_deinit)
	struct driver driver = { options, .signals.fd = -1, .output.fd = -1,
				 .loader = D_LOADER_CLOSED };

	d_script_init(&driver.script);
	TRY(add_sources(&driver));
	prctl(PR_SET_NAME, OWN_NAME);
	signals_init(&driver.signals);
	TRY(add_processes(&driver));
	TRY(d_compile(&driver.script));
	report_omissions(&driver.script);
	report_warnings(&driver);
	if (options->shows_code)
		show_code(&driver.script);
	if (options->only_compiles)
		return NULL;
	TRY(output_init_appending(&driver.output, options->output_path));
	return options->only_lists ? list_probes(&driver) : trace(&driver, status);
}
