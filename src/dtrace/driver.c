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
struct subject {
	struct target target;
	struct target_run run;
	int32_t pid;
	bool has_ended;
};

struct tracer {
	const struct d_driver_plan *plan;
	struct d_script script;
	struct signals signals;
	struct subject *subjects;
	size_t subject_count;
	struct output output;
	struct d_loader loader;
	struct d_consumer *consumer;
	struct guard waker;  /* sends SIGCONT if Sonde dies while the command is stopped */
	size_t remark_count; /* how many have been shown */
	uint64_t library_changes;
	uint64_t next_library_scan;
};

static void tracer_deinit(struct tracer *tracer)
{
	d_consumer_destroy(tracer->consumer);
	d_loader_deinit(&tracer->loader);
	guard_deinit(&tracer->waker);
	/* In reverse, since a held command has inherited the control channels of earlier ones. */
	for (size_t i = tracer->subject_count; i--;) {
		if (tracer->subjects[i].target.command)
			target_run_end(&tracer->subjects[i].run);
		target_run_deinit(&tracer->subjects[i].run);
		target_deinit(&tracer->subjects[i].target);
	}
	free(tracer->subjects);
	output_deinit(&tracer->output);
	signals_deinit(&tracer->signals);
	d_script_deinit(&tracer->script);
}

static struct error *gather_sources(struct tracer *tracer)
{
	const struct d_driver_plan *plan = tracer->plan;
	struct d_script *script = &tracer->script;
	const char *own_name = OWN_NAME;

	vector_each(request, &plan->sources) {
		TRY(d_add_source(script, *request,
				 plan->preprocesses ? &plan->preprocessor_options : NULL));
		own_name = request->is_file ? request->value : own_name;
	}
	if (!plan->sources.count)
		TRY(d_add_source(script, (struct d_source_request){ ":::", false, D_PROBE }, NULL));
	d_push(script, &script->arguments, own_name);
	vector_each(argument, &plan->arguments)
		d_push(script, &script->arguments, *argument);
	script->settings = plan->settings;
	script->lists_probes = plan->only_lists;
	script->lists_arguments = plan->is_verbose;
	return NULL;
}

/*
 * Node.js is asked for a perf map only if the script may take user stacks. The command is forked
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
static struct error *add_subjects(struct tracer *tracer)
{
	const struct d_driver_plan *plan = tracer->plan;
	size_t count = plan->commands.count + plan->pids.count;

	tracer->subjects = NEW_ARRAY(struct subject, count + 1);
	for (size_t i = 0; i < count; i++) {
		struct subject *subject = &tracer->subjects[tracer->subject_count++];

		if (i < plan->commands.count)
			subject->target.command = plan->commands.items[i];
		else
			vector_push(&subject->target.pids,
				    plan->pids.items[i - plan->commands.count]);
		TRY(target_run_init(&subject->run, &subject->target, &tracer->signals,
				    STREAMS_SHARED, purpose_of(&tracer->script)));
		subject->pid = subject->target.command ? subject->run.child.pid
						       : (int32_t)subject->target.pids.items[0];
	}
	char **command = plan->target_is_command ? tracer->subjects->target.command : NULL;
	AUTO_FREE char *program = command ? child_find_program(command[0]) : NULL;

	if (plan->target_is_command)
		tracer->script.launched_program =
			d_format_text(&tracer->script, "%s", program ? program : "");
	if (count)
		tracer->script.target =
			tracer->subjects[plan->target_is_command ? 0 : plan->commands.count].pid;
	return NULL;
}

static struct error *list_probes(struct tracer *tracer)
{
	buffer_append(&tracer->output.pending, tracer->script.listing.data,
		      tracer->script.listing.size);
	return output_flush(&tracer->output);
}

static void report_remarks(struct tracer *tracer)
{
	while (tracer->remark_count < tracer->script.remarks.count) {
		const struct d_remark *remark =
			&tracer->script.remarks.items[tracer->remark_count++];

		message("%s%s: %s", remark->function, remark->has_others ? " and others" : "",
			remark->reason);
	}
}

static void report_omissions(const struct d_script *script)
{
	if (script->left_out_count)
		message("left out %zu kernel function%s or tracepoint%s that could hang or "
			"recurse, or cannot be told apart",
			script->left_out_count, text_plural(script->left_out_count),
			text_plural(script->left_out_count));
	if (script->confuses_interrupts)
		message("interrupts count as part of the thread that they land on, since this "
			"kernel lacks CONFIG_KALLSYMS_ALL");
}

static void show_code(const struct d_script *script)
{
	vector_each(program, &script->programs) {
		const struct d_probe *probe =
			(*program)->probes.count ? (*program)->probes.items[0] : NULL;
		LOCAL_BUFFER(text);

		d_list_program(*program, &text);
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

static void wake(int process, const void *unused)
{
	(void)unused;
	syscall(SYS_pidfd_send_signal, process, SIGCONT, NULL, 0);
}

/* The command's PR_SET_PDEATHSIG is lost if it changes its user, so a guard process resumes it. */
static struct error *start_waker(struct tracer *tracer)
{
	if (!d_holds_for_libraries(&tracer->script))
		return NULL;
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, tracer->script.target, 0);

	return guard_init(&tracer->waker, process, wake, NULL);
}

static struct error *start(struct tracer *tracer)
{
	struct d_loader *loader = &tracer->loader;
	struct subject *subjects = tracer->subjects;

	TRY(start_waker(tracer));
	TRY(d_loader_init(loader, &tracer->script));
	for (size_t i = 0; i < tracer->plan->commands.count; i++)
		TRY(child_load(&subjects[i].run.child));
	TRY(d_consumer_create(&tracer->script, loader, &tracer->output,
			      &tracer->signals.inherited_mask, &tracer->consumer));
	TRY(d_loader_attach(loader, tracer->plan->target_is_command ? tracer->script.target : 0));
	epoll_ctl(loader->ring.wakeups, EPOLL_CTL_ADD, tracer->signals.fd,
		  &(struct epoll_event){ .events = EPOLLIN });
	TRY(d_loader_fire(loader, D_BEGIN_ID));
	uint64_t end_of_begin = clock_now();

	/* Whoever waits for this line, or for BEGIN's output, must find the probes live. */
	d_loader_start(loader);
	announce(&tracer->script);
	TRY(d_consumer_drain(tracer->consumer, end_of_begin));
	for (size_t i = 0; i < tracer->plan->commands.count && !d_loader_has_stopped(loader); i++)
		TRY(target_run_begin(&subjects[i].run, 0));
	return NULL;
}

static bool subjects_have_ended(struct tracer *tracer)
{
	size_t ended = 0;

	for (struct subject *subject = tracer->subjects;
	     subject < tracer->subjects + tracer->subject_count; subject++) {
		bool had_ended = subject->has_ended;

		subject->has_ended = had_ended || (subject->target.command
							   ? child_wait(&subject->run.child, 0)
							   : target_has_exited(&subject->target));
		ended += subject->has_ended;
		if (subject->has_ended && !had_ended && !tracer->script.options.is_quiet)
			message("pid %d has exited", subject->pid);
	}
	return ended && ended == tracer->subject_count;
}

/*
 * Attaches probes in newly loaded libraries. A launched command reports each load, and any other
 * process is polled.
 */
static struct error *follow_libraries(struct tracer *tracer)
{
	uint64_t changes =
		__atomic_load_n(&tracer->loader.shared->library_changes, __ATOMIC_ACQUIRE);
	bool has_changed = changes != tracer->library_changes;
	uint64_t now = clock_now();

	if (!has_changed && (!tracer->script.watched_pids.count || now < tracer->next_library_scan))
		return NULL;
	tracer->library_changes = changes;
	tracer->next_library_scan = now + LIBRARY_SCAN_INTERVAL;
	struct error *error = d_loader_extend(&tracer->loader, &tracer->script);

	report_remarks(tracer);
	if (has_changed && tracer->waker.process && tracer->subjects[0].run.child.pid)
		kill(tracer->script.target, SIGCONT);
	return error;
}

static struct error *trace(struct tracer *tracer, int *status)
{
	struct d_loader *loader = &tracer->loader;

	TRY(start(tracer));
	while (!d_loader_has_stopped(loader) && !subjects_have_ended(tracer)) {
		TRY(d_consumer_step(tracer->consumer));
		if (signals_ask_to_stop(&tracer->signals))
			d_consumer_interrupt(tracer->consumer);
		d_follow_cpus(&loader->links);
		TRY(follow_libraries(tracer));
	}
	d_loader_stop(loader);
	TRY(d_consumer_drain(tracer->consumer, UINT64_MAX));
	TRY(d_loader_fire(loader, D_END_ID));
	TRY(d_consumer_finish(tracer->consumer));
	*status = (uint8_t)loader->shared->exit_status;
	return NULL;
}

struct error *d_driver_run(const struct d_driver_plan *plan, int *status)
{
	CLEANUP(tracer_deinit)
	struct tracer tracer = { plan, .signals.fd = -1, .output.fd = -1,
				 .loader = D_MACHINE_CLOSED };

	d_script_init(&tracer.script);
	TRY(gather_sources(&tracer));
	prctl(PR_SET_NAME, OWN_NAME);
	signals_init(&tracer.signals);
	TRY(add_subjects(&tracer));
	TRY(d_compile(&tracer.script));
	report_omissions(&tracer.script);
	report_remarks(&tracer);
	if (plan->shows_code)
		show_code(&tracer.script);
	if (plan->only_compiles)
		return NULL;
	TRY(output_init_appending(&tracer.output, plan->output_path));
	return plan->only_lists ? list_probes(&tracer) : trace(&tracer, status);
}
