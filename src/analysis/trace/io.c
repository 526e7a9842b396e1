/*
 * The `io` analysis: the bytes that threads read and wrote by system calls, and the latency of
 * block requests.
 */
#include "analysis/trace/analysis.h"
#include "base/text.h"
#include "model/trace/nesting.h"

#define SECTOR_SIZE 512
#define MINOR_BITS 20
/* In LTTng's own form of the field `rwbs`. */
#define LTTNG_WRITE 1
#define LTTNG_READ 4

enum direction {
	READ,
	WRITE,
	NEITHER
};

enum {
	BYTES, /* by direction */
	CALLS = BYTES + NEITHER,
	TIME
};

struct request {
	uint64_t time;
	uint64_t bytes;
	enum direction direction;
};

struct io {
	struct analysis_input *input;
	struct nesting calls;
	id_vector kinds;
	id_vector perf_kinds;
	struct map requests;
	totals_table threads;
	totals_table disks; /* by a host's device, and direction; `detail` is the host */
};

static enum direction direction_of_call(const char *name)
{
	if (TEXT_IS_ANY(name, "read", "readv", "pread64", "preadv", "preadv2", "recvfrom",
			"recvmsg"))
		return READ;
	return TEXT_IS_ANY(name, "write", "writev", "pwrite64", "pwritev", "pwritev2", "sendto",
			   "sendmsg", "sendfile", "sendfile64", "splice", "copy_file_range")
		       ? WRITE
		       : NEITHER;
}

static void add_call(void *context, const struct slice *slice, const struct trace_event *end)
{
	struct io *io = context;
	const struct profile *profile = io->input->profile;
	enum direction direction = direction_of_call(
		profile_function_at(profile, profile->stacks.items[slice->stack].location));
	const struct trace_value *result = end ? trace_event_field(profile, end, "ret") : NULL;

	if (!result || direction == NEITHER ||
	    !analysis_wants(io->input, slice->thread, slice->cpu, slice->start))
		return;
	struct totals_row *entry =
		totals_row_for(&io->threads, thread_key(profile, slice->thread), 0);

	entry->detail = end->thread;
	entry->sums[BYTES + direction] += (int64_t)result->number > 0 ? result->number : 0;
	entry->sums[CALLS]++;
	entry->sums[TIME] += slice->length;
}

static enum direction direction_of_request(const struct trace_value *flags)
{
	if (flags && flags->text && !flags->number)
		return memchr(flags->text, 'W', flags->length)	 ? WRITE
		       : memchr(flags->text, 'R', flags->length) ? READ
								 : NEITHER;
	return flags && flags->number & LTTNG_WRITE  ? WRITE
	       : flags && flags->number & LTTNG_READ ? READ
						     : NEITHER;
}

static void add_request(struct io *io, const struct trace_event *event, bool is_issue)
{
	const struct profile *profile = io->input->profile;
	uint64_t device = host_key(profile, event->thread,
				   (uint32_t)trace_event_number(profile, event, "dev"));
	uint64_t bytes = trace_event_number(profile, event, "nr_sector") * SECTOR_SIZE;
	uint64_t key = hash_mix(hash_mix(0, device), trace_event_number(profile, event, "sector"));

	/* A flush has no sectors by which to match its completion. */
	if (!bytes)
		return;
	AUTO_FREE struct request *request = map_remove(&io->requests, key);

	if (is_issue && analysis_wants(io->input, event->thread, event->cpu, event->time)) {
		struct request *issued = NEW(struct request);

		*issued = (struct request){ event->time, bytes,
					    direction_of_request(
						    trace_event_field(profile, event, "rwbs")) };
		map_put(&io->requests, key, issued);
	} else if (!is_issue && request) {
		struct totals_row *entry = totals_row_for(&io->disks, device, request->direction);

		entry->detail = thread_host(profile, event->thread);
		entry->sums[BYTES] += request->bytes;
		totals_row_add_length(entry, event->time - MIN(event->time, request->time));
	}
}

static void add(void *state, struct analysis_input *input, const struct trace_event *event)
{
	static const char *const names[] = { "issue", "complete", NULL };
	struct io *io = state;

	if (!io->input)
		*io = (struct io){ input, .calls = { input->profile, 1U << SLICE_SYSTEM_CALL,
						     add_call, .context = state } };
	unsigned place = class_place(&io->kinds, input->profile, event->class, "block_rq_", names) |
			 class_place(&io->perf_kinds, input->profile, event->class,
				     "block:block_rq_", names);

	if (place)
		add_request(io, event, place == 1);
	nesting_add(&io->calls, event);
}

static void report(void *state, struct analysis_input *input)
{
	static const char *const directions[] = { "read", "write", "other" };
	struct findings *findings = input->findings;
	struct io *io = state;

	findings_add_table(findings, "io",
			   "Bytes moved by system calls, to files, pipes and sockets alike", 0);
	vector_each(entry, &io->threads) {
		findings_add_row(findings, entry->sums[BYTES + READ] + entry->sums[BYTES + WRITE]);
		analysis_add_thread(input, entry->detail);
		findings_add_number(findings, "read", CELL_BYTES, entry->sums[BYTES + READ]);
		findings_add_number(findings, "written", CELL_BYTES, entry->sums[BYTES + WRITE]);
		findings_add_number(findings, "calls", CELL_COUNT, entry->sums[CALLS]);
		findings_add_number(findings, "total", CELL_TIME, entry->sums[TIME]);
	}
	findings_add_table(findings, "disks", "Disk requests", 0);
	vector_each(entry, &io->disks) {
		findings_add_row(findings, totals_row_length(entry));
		findings_add_text(findings, "requests", "%u:%u %s",
				  (unsigned)entry->key >> MINOR_BITS,
				  (unsigned)entry->key & ((1U << MINOR_BITS) - 1),
				  directions[entry->second_key]);
		analysis_add_host(input, entry->detail);
		findings_add_number(findings, "size", CELL_BYTES, entry->sums[BYTES]);
		findings_add_lengths(findings, &entry->lengths);
	}
	map_each(entry, &io->requests)
		free(entry->value);
	map_deinit(&io->requests);
	nesting_deinit(&io->calls);
	vector_deinit(&io->kinds);
	vector_deinit(&io->perf_kinds);
	totals_table_deinit(&io->threads);
	totals_table_deinit(&io->disks);
}

const struct analysis io_analysis = {
	"io", "record with --syscall '*', or trace the kernel's block_rq_* events",
	sizeof(struct io), add, report
};
