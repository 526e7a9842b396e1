#include "trace/kernel/source.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/heap.h"
#include "base/text.h"
#include "common/filter.h"
#include "common/payload.h"
#include "linux/procfs.h"
#include "trace/contexts.h"
#include "trace/kernel/perf_events.h"

#define MOST_FIELDS 256
#define INTEGER_FIELD(name)                                                                        \
	{                                                                                          \
		name, SONDE_KIND_INTEGER, sizeof(int), .flags = SONDE_FLAG_SIGNED                  \
	}

/* As LTTng's state dump numbers them. */
enum {
	WAITS_FOR_CPU = 2,
	IS_ZOMBIE = 4,
	WAITS = 5
};

struct ring_cursor {
	struct perf_ring *ring;
	uint32_t cpu;
	uint64_t reported_lost; /* by PERF_RECORD_LOST */
	uint64_t counted_lost;
	/* The next record: */
	struct perf_event_header header;
	struct cursor body;
};

struct kernel_source {
	uint32_t channel;
	struct kernel_perf_events events;
	struct ctf_channel *output;
	struct context_set contexts;
	VECTOR(struct ring_cursor) cursors; /* one for each perf ring */
	struct map threads;		    /* to a struct thread_record */
	bool was_active;
	heap_vector heap;
	struct buffer scratch;
};

struct sample {
	int32_t pid;
	const struct thread_record *thread;
	uint32_t cpu;
	uint64_t time;
	const struct sonde_trace_field *fields;
	const struct sonde_trace_value *values;
};

static void add_cursors(struct kernel_source *source)
{
	while (source->cursors.count < source->events.rings.count) {
		struct kernel_ring *ring = source->events.rings.items[source->cursors.count];

		vector_push(&source->cursors, { &ring->ring, .cpu = ring->cpu });
	}
}

struct error *kernel_source_create(const struct session_config *config, uint32_t channel,
				   struct kernel_source **result)
{
	struct kernel_source *source = *result = NEW(struct kernel_source);
	size_t ring_size = SHARED_PAGE;

	while (ring_size < channel_size(config, &config->channels[channel]) / config->cpu_count)
		ring_size *= 2;
	source->channel = channel;
	TRY(kernel_perf_events_init(&source->events, ring_size, config->command));
	add_cursors(source);
	return NULL;
}

void kernel_source_destroy(struct kernel_source *source)
{
	if (!source)
		return;
	map_each(entry, &source->threads)
		free(entry->value);
	map_deinit(&source->threads);
	kernel_perf_events_deinit(&source->events);
	vector_deinit(&source->heap);
	buffer_deinit(&source->scratch);
	vector_deinit(&source->cursors);
	free(source);
}

static struct thread_record *thread_of(struct kernel_source *source, int32_t tid)
{
	struct thread_record *thread = map_get(&source->threads, (uint64_t)tid);
	LOCAL_BUFFER(name);

	if (thread)
		return thread;
	thread = NEW(struct thread_record);
	thread->tid = tid;
	snprintf(thread->name, sizeof(thread->name), "%s",
		 !tid				  ? "swapper"
		 : procfs_thread_name(tid, &name) ? buffer_text(&name)
						  : "");
	map_put(&source->threads, (uint64_t)tid, thread);
	return thread;
}

static void write_event(struct kernel_source *source, uint16_t id, const struct sample *sample)
{
	size_t most = CONTEXTS_SIZE + payload_size(sample->fields, sample->values);
	uint8_t *start = (uint8_t *)buffer_room(&source->scratch, most + PAYLOAD_SLACK);
	size_t contexts_size = context_set_write(
		&source->contexts, (struct context_source){ sample->pid, sample->thread, NULL },
		start);
	size_t size = (size_t)(payload_put(start + contexts_size, start + most, sample->fields,
					   sample->values) -
			       start);
	char *place = ctf_channel_add(source->output, sample->cpu, id, sample->time, size);

	if (place)
		memcpy(place, start, size);
	if (place && source->contexts.hides_thread)
		ctf_put_thread_first(place, start);
}

/* Its stat file reads "TID (NAME) STATE PARENT ...". */
static void dump_thread(struct kernel_source *source, uint32_t pid, uint32_t tid)
{
	static const struct sonde_trace_field fields[] = {
		INTEGER_FIELD("tid"),	 INTEGER_FIELD("pid"),
		INTEGER_FIELD("ppid"),	 { "name", SONDE_KIND_STRING, .size = 1 },
		INTEGER_FIELD("status"), { 0 }
	};
	static const struct sonde_trace_event event = { "lttng_statedump_process_state", fields,
							.level = -1 };
	uint32_t parent;
	char state = procfs_state((int32_t)tid, &parent);

	if (!state)
		return;
	const struct thread_record *thread = thread_of(source, (int32_t)tid);
	const struct sonde_trace_value values[] = { { tid, NULL },
						    { pid, NULL },
						    { parent, NULL },
						    { 0, thread->name },
						    { state == 'R'   ? WAITS_FOR_CPU
						      : state == 'Z' ? IS_ZOMBIE
								     : WAITS,
						      NULL } };

	write_event(source, ctf_channel_event_id(source->output, &event),
		    &(struct sample){ (int32_t)pid, thread, source->cursors.items->cpu, clock_now(),
				      fields, values });
}

static void dump_state(struct kernel_source *source)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };
	CLEANUP(free_pointer_at) id_vector tids = { 0 };

	procfs_list_processes(&pids);
	vector_each(pid, &pids) {
		tids.count = 0;
		procfs_list_threads((int32_t)*pid, &tids);
		vector_each(tid, &tids)
			dump_thread(source, *pid, *tid);
	}
}

struct error *kernel_source_apply(struct kernel_source *source, const struct session_config *config,
				  struct ctf_channel *output)
{
	/* What is in the rings came under the earlier rules. */
	kernel_source_drain(source, true);
	source->output = output;
	context_set_init(&source->contexts, &config->channels[source->channel]);
	if (config->is_active && !source->was_active && !config->command)
		dump_state(source);
	source->was_active = config->is_active;
	return kernel_perf_events_apply(&source->events, config, source->channel);
}

static struct filter_value look_up(const void *context, const char *name, uint64_t index)
{
	const struct sample *sample = context;

	if (TEXT_IS_ANY(name, "$pid", "$vpid"))
		return filter_integer(sample->pid);
	if (TEXT_IS_ANY(name, "$tid", "$vtid"))
		return filter_integer(sample->thread->tid);
	if (!strcmp(name, "$cpu_id"))
		return filter_integer(sample->cpu);
	if (!strcmp(name, "$procname"))
		return filter_text(sample->thread->name, sizeof(sample->thread->name));
	return filter_find_field(sample->fields, sample->values, name, index);
}

static bool is_taken(const struct kernel_class *class, const struct sample *sample)
{
	vector_each(filter, &class->filters) {
		if (class->takes_all ||
		    filter_passes((const uint8_t *)filter->data, filter->size, look_up, sample))
			return true;
	}
	return false;
}

static void take_sample(struct kernel_source *source, struct cursor body, uint32_t cpu)
{
	struct sonde_trace_value values[MOST_FIELDS];
	struct sample sample = { (int32_t)cursor_u32(&body), .cpu = cpu, .values = values };

	sample.thread = thread_of(source, (int32_t)cursor_u32(&body));
	sample.time = cursor_u64(&body);
	cursor_u64(&body);
	struct cursor raw = cursor_slice(&body, cursor_u32(&body));
	struct span record = { raw.next, raw.left };
	struct kernel_class *class =
		kernel_perf_events_class_of(&source->events, sample.thread->tid, record, body);

	if (!class)
		return;
	sample.fields = class->event.description.fields;
	kernel_event_read(&class->event, record, values);
	if (!is_taken(class, &sample))
		return;
	if (!class->has_id)
		class->id = ctf_channel_event_id(source->output, &class->event.description);
	class->has_id = true;
	write_event(source, class->id, &sample);
}

/* An ended thread's name is kept for its last events, until its id is used again. */
static void follow_name(struct kernel_source *source, uint32_t type, struct cursor body)
{
	char name[THREAD_NAME_SIZE + 1];

	cursor_bytes(&body, type == PERF_RECORD_COMM ? sizeof(uint32_t) : 2 * sizeof(uint32_t));
	struct thread_record *thread = thread_of(source, (int32_t)cursor_u32(&body));

	snprintf(name, sizeof(name), "%s",
		 type == PERF_RECORD_COMM ? cursor_string(&body)
					  : thread_of(source, (int32_t)cursor_u32(&body))->name);
	memcpy(thread->name, name, sizeof(name));
}

static void count_lost(struct kernel_source *source, struct ring_cursor *cursor, uint64_t total)
{
	ctf_channel_count_lost(source->output, cursor->cpu,
			       total - MIN(total, cursor->counted_lost));
	cursor->counted_lost = MAX(total, cursor->counted_lost);
}

static void take_record(struct kernel_source *source, struct ring_cursor *cursor)
{
	struct cursor body = cursor->body;

	if (cursor->header.type == PERF_RECORD_SAMPLE && source->output) {
		take_sample(source, body, cursor->cpu);
	} else if (cursor->header.type == PERF_RECORD_COMM ||
		   cursor->header.type == PERF_RECORD_FORK) {
		follow_name(source, cursor->header.type, body);
	} else if (cursor->header.type == PERF_RECORD_LOST && source->output) {
		cursor_u64(&body);
		count_lost(source, cursor, cursor->reported_lost += cursor_u64(&body));
	}
	perf_ring_consume(cursor->ring, cursor->header.size);
}

/* A sample has its time after the ids, and any other record has it last. */
static bool peek(struct ring_cursor *cursor, struct heap_entry *entry)
{
	if (!perf_ring_peek(cursor->ring, cursor->ring->position, &cursor->header, &cursor->body))
		return false;
	struct cursor time = cursor->body;

	cursor_bytes(&time, cursor->header.type == PERF_RECORD_SAMPLE
				    ? sizeof(uint64_t)
				    : time.left - sizeof(uint64_t));
	*entry = (struct heap_entry){ (int64_t)cursor_u64(&time), cursor };
	return true;
}

size_t kernel_source_drain(struct kernel_source *source, bool is_thorough)
{
	struct heap_entry entry;
	size_t size = 0;

	kernel_perf_events_follow_cpus(&source->events);
	add_cursors(source);
	vector_each(cursor, &source->cursors) {
		perf_ring_refresh(cursor->ring);
		if (peek(cursor, &entry))
			heap_add(&source->heap, entry);
	}
	while (source->heap.count) {
		struct ring_cursor *cursor = source->heap.items[0].item;

		size += cursor->header.size;
		take_record(source, cursor);
		if (peek(cursor, &entry))
			heap_replace_first(&source->heap, entry);
		else
			heap_remove_first(&source->heap);
	}
	for (size_t i = 0; is_thorough && source->output && i < source->events.rings.count; i++)
		count_lost(source, &source->cursors.items[i],
			   kernel_perf_events_count_lost(&source->events, i));
	return size;
}
