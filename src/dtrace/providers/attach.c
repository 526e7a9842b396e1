/*
 * Attaches and detaches the providers' BPF programs, and counts the probes that the kernel refuses.
 */
#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "dtrace/providers/provider.h"
#include "linux/rlimits.h"

#define TIMEOUT (500 * MILLISECOND)

void d_show_progress(struct d_links *links, const char *doing, size_t done, size_t total)
{
	if (clock_now() > links->started_at + TIMEOUT)
		message_progress("%s: %zu of %zu", doing, done, total);
}

struct error *d_advise(struct error *error, const char *usual_fix)
{
	struct error *shortage = rlimits_explain(error->number);

	error = error_advise(error, "%s", shortage ? shortage->message : usual_fix);
	error_destroy(shortage);
	return error;
}

struct error *d_attach_tracepoint(const char *name, int fd, struct d_links *links)
{
	int link = bpf_raw_tracepoint_open(name, fd);

	if (link < 0)
		return d_advise(error_system(errno, "cannot attach to %s",
					     name ? name : "a kernel function"),
				"leave that probe out");
	vector_push(&links->fds, link);
	return NULL;
}

void d_count_refusal(struct d_links *links, const struct breakpoint *points, size_t count)
{
	links->refused_count += count;
	links->refused_name = points->name;
	links->refusal = errno;
}

/* One refused probe fails its whole multi link, so the others are found by bisection. */
static void attach_range(const struct breakpoint_request *request, const struct breakpoint *points,
			 size_t count, struct d_links *links)
{
	int link = breakpoints_attach(request, points, count);

	if (link >= 0) {
		vector_push(&links->fds, link);
		if (request->is_return && request->is_multi)
			vector_push(&links->return_links, link);
	} else if (count == 1 || errno == ESRCH || errno == EPERM || errno == EACCES) {
		d_count_refusal(links, points, count);
	} else {
		attach_range(request, points, count / 2, links);
		attach_range(request, points + count / 2, count - count / 2, links);
	}
}

void d_attach_breakpoints(const struct breakpoint_request *request, const struct breakpoint *points,
			  size_t count, struct d_links *links)
{
	size_t step = request->is_multi ? count : 1;

	for (size_t done = 0; done < count; done += step) {
		d_show_progress(links, "attaching", done, count);
		attach_range(request, points + done, step, links);
	}
}

void d_detach(struct d_links *links)
{
	size_t total = links->fds.count + links->kprobe_events.count;
	size_t done = 0;

	vector_each(timer, &links->timers)
		file_close(&timer->fd);
	vector_each(fd, &links->return_links)
		links->missed_returns += breakpoints_count_missed_returns(*fd);
	vector_each(event, &links->kprobe_events)
		links->missed_returns += kprobe_event_count_missed_returns(*event);
	links->started_at = clock_now();
	vector_each(fd, &links->fds) {
		d_show_progress(links, "detaching", done++, total);
		file_close(fd);
	}
	vector_each(event, &links->kprobe_events) {
		d_show_progress(links, "detaching", done++, total);
		kprobe_event_destroy(*event);
	}
	message_clear_progress();
	vector_deinit(&links->timers);
	vector_deinit(&links->fds);
	vector_deinit(&links->return_links);
	vector_deinit(&links->kprobe_events);
}

static struct error *attach_to_switches(const struct d_program *program, int fd,
					struct d_links *links)
{
	(void)program;
	return d_attach_tracepoint("sched_switch", fd, links);
}

const struct d_provider d_switch_provider = {
	.name = "vtimestamp",
	.attach = attach_to_switches,
};
