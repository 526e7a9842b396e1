#include "watch/watch.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "capture/target/target_run.h"
#include "record/summary.h"
#include "watch/prometheus.h"

struct watch {
	struct watch_options *options;
	struct flight_recorder recorder;
	struct signals signals;
	struct target_run run;
	int requests; /* readable after SIGUSR1 */
	int wakeups;  /* epoll of the signals, `requests` and the HTTP server */
	struct triggers *triggers;
	struct incidents *incidents;
	struct http_server *http_server;
	struct push_intervals *intervals;
	size_t notes_shown;
};

static void write_metrics(void *context, struct buffer *out)
{
	const struct watch *watch = context;

	prometheus_write_metrics(&watch->recorder, incidents_counts(watch->incidents),
				 watch->intervals, out);
}

static struct error *prepare_wakeups(struct watch *watch)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	watch->requests = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	watch->wakeups = epoll_create1(EPOLL_CLOEXEC);
	return watch->requests < 0 || watch->wakeups < 0
		       ? error_system(errno, "cannot wait for signals")
		       : NULL;
}

static void wake_for(const struct watch *watch, int fd)
{
	epoll_ctl(watch->wakeups, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static struct error *start_outputs(struct watch *watch)
{
	struct watch_options *options = watch->options;

	TRY(triggers_create(&options->triggers, &options->recording.target, &watch->triggers));
	TRY(incidents_create(&options->incidents, &watch->recorder, &watch->signals.inherited_mask,
			     options->triggers.count, &watch->incidents));
	if (options->listen.address) {
		TRY(http_server_create(&options->listen, &watch->recorder, write_metrics, watch,
				       &watch->http_server));
		wake_for(watch, http_server_fd(watch->http_server));
	}
	return options->push.url
		       ? push_intervals_create(&options->push, &watch->recorder, &watch->intervals)
		       : NULL;
}

static void announce(const struct watch *watch)
{
	LOCAL_BUFFER(causes);

	vector_each(trigger, &watch->options->triggers) {
		trigger_describe(trigger, &causes);
		buffer_append_text(&causes, ", or ");
	}
	message("watching %s; it saves into %s on %sSIGUSR1 to process %d",
		profile_metadata(&watch->recorder.profile, METADATA_TARGET),
		watch->options->incidents.folder, buffer_text(&causes), getpid());
}

static struct error *start(struct watch *watch)
{
	struct record_options *options = &watch->options->recording;
	struct flight_recorder *recorder = &watch->recorder;

	options->sampling.is_endless = true;
	TRY(prepare_wakeups(watch));
	wake_for(watch, watch->signals.fd);
	wake_for(watch, watch->requests);
	/* The command is forked first, so that it has no thread, socket or lock of Sonde's. */
	TRY(target_run_init(&watch->run, &options->target, &watch->signals, STREAMS_SHARED,
			    RUN_TO_SAMPLE));
	/* The user's --run command must not inherit Sonde's capabilities. */
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	summary_add_metadata(&recorder->profile, options);
	TRY(capture_create(&options->target, target_run_child_pid(&watch->run), &options->sampling,
			   &recorder->profile, flight_recorder_sink(recorder), &recorder->capture));
	capture_start(recorder->capture);
	TRY(start_outputs(watch));
	coverage_explain_notes(&recorder->profile, &watch->notes_shown, say_to_user, NULL);
	announce(watch);
	return target_run_begin(&watch->run, options->duration);
}

static void take_requests(struct watch *watch, uint64_t now)
{
	struct signalfd_siginfo signal;

	while (read(watch->requests, &signal, sizeof(signal)) == sizeof(signal))
		incidents_request(watch->incidents, now);
}

static void tick(struct watch *watch, uint64_t now)
{
	struct flight_recorder *recorder = &watch->recorder;
	uint64_t needed = MIN(
		incidents_needs_from(watch->incidents, triggers_look_back(watch->triggers), now),
		MIN(http_server_needs_from(watch->http_server),
		    push_intervals_needs_from(watch->intervals)));

	flight_recorder_trim(recorder, needed);
	coverage_explain_notes(&recorder->profile, &watch->notes_shown, say_to_user, NULL);
	triggers_check(watch->triggers, recorder, clock_now(), incidents_consider,
		       watch->incidents);
	push_intervals_step(watch->intervals, now);
}

static void watch_until_over(struct watch *watch)
{
	uint64_t interval = triggers_interval(watch->triggers);
	uint64_t next_tick = clock_now() + interval;

	while (!target_run_is_over(&watch->run)) {
		capture_step(watch->recorder.capture, watch->wakeups,
			     MIN(next_tick, watch->run.deadline));
		uint64_t now = clock_now();

		take_requests(watch, now);
		if (now >= next_tick) {
			tick(watch, now);
			next_tick = now + interval;
		}
		incidents_step(watch->incidents, clock_now());
		http_server_step(watch->http_server, now);
	}
	capture_stop(watch->recorder.capture);
	coverage_explain_notes(&watch->recorder.profile, &watch->notes_shown, say_to_user, NULL);
}

struct error *watch_run(struct watch_options *options, int *status)
{
	struct watch watch = {
		.options = options, .requests = -1, .wakeups = -1, .run.child.channel = -1
	};

	flight_recorder_init(&watch.recorder);
	signals_init(&watch.signals);
	struct error *error = start(&watch);

	if (!error)
		watch_until_over(&watch);
	http_server_destroy(watch.http_server);
	incidents_destroy(watch.incidents);
	push_intervals_destroy(watch.intervals);
	triggers_destroy(watch.triggers);
	flight_recorder_deinit(&watch.recorder);
	if (watch.run.target)
		target_run_end(&watch.run);
	if (!error && !watch.run.was_stopped)
		message("the target has exited");
	*status = target_run_status(&watch.run);
	target_run_deinit(&watch.run);
	file_close(&watch.requests);
	file_close(&watch.wakeups);
	signals_deinit(&watch.signals);
	return error;
}
