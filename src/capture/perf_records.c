#include "capture/perf_records.h"

#include <sys/sysmacros.h>

uint64_t perf_record_time(const struct perf_event_header *header, struct cursor body)
{
	/* A sample has its id and task first. Any other record has only the id after the time. */
	const size_t two_words = 2 * sizeof(uint64_t);

	cursor_bytes(&body, header->type == PERF_RECORD_SAMPLE ? two_words : body.left - two_words);
	return cursor_u64(&body);
}

uint64_t perf_sample_event_id(struct cursor body)
{
	return cursor_u64(&body);
}

/* Markers in the list say whose addresses follow. */
static void split_call_chain(struct cursor *body, struct raw_sample *sample)
{
	uint64_t count = cursor_u64(body);
	const uint64_t *addresses =
		(const uint64_t *)cursor_bytes(body, MIN(count, UINT16_MAX) * sizeof(uint64_t));
	struct address_list *part = NULL;

	for (size_t i = 0; addresses && i < count; i++) {
		if (addresses[i] < PERF_CONTEXT_MAX) {
			if (part)
				part->count++;
			continue;
		}
		part = addresses[i] == PERF_CONTEXT_KERNEL ? &sample->kernel_frames : NULL;
		if (addresses[i] == PERF_CONTEXT_USER)
			part = &sample->user_frames;
		if (part)
			*part = (struct address_list){ .addresses = &addresses[i + 1] };
	}
}

static void take_stack_copy(struct cursor *body, struct raw_sample *sample,
			    struct stack_piece *piece)
{
	registers_from_perf(&sample->registers, body);
	uint64_t room = cursor_u64(body);
	const uint8_t *bytes = cursor_bytes(body, room);
	uint64_t used = room ? cursor_u64(body) : 0;

	/* A task that has dropped its memory, on its way out, still has registers. */
	if (!used && sample->kernel_frames.count)
		sample->registers.abi = NULL;
	if (!sample->registers.abi)
		return;
	*piece = (struct stack_piece){ registers_sp(&sample->registers), MIN(used, room), bytes };
	sample->stack = (struct stack_copy){ .pieces = piece,
					     .count = 1,
					     .shortfall = used == room ? CUT_TOO_DEEP : CUT_NONE };
}

bool perf_sample_decode(const struct sampled_event *event, struct cursor body,
			struct raw_sample *sample, struct stack_piece *piece)
{
	uint64_t parts = event->attributes.sample_type;

	cursor_u64(&body); /* the event's id */
	sample->pid = (int32_t)cursor_u32(&body);
	sample->tid = (int32_t)cursor_u32(&body);
	sample->time = cursor_u64(&body);
	sample->period =
		parts & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : event->attributes.sample_period;
	if (parts & PERF_SAMPLE_CALLCHAIN)
		split_call_chain(&body, sample);
	if (parts & PERF_SAMPLE_STACK_USER)
		take_stack_copy(&body, sample, piece);
	return !body.failed;
}

static void apply_mapping(struct tasks *tasks, struct cursor body)
{
	int32_t pid = (int32_t)cursor_u32(&body);
	int32_t tid = (int32_t)cursor_u32(&body);
	struct mapped_range range = { .start = cursor_u64(&body) };

	range.size = cursor_u64(&body);
	range.offset = cursor_u64(&body);
	uint32_t major_number = cursor_u32(&body);

	range.device = makedev(major_number, cursor_u32(&body));
	range.inode = cursor_u64(&body);
	range.generation = cursor_u64(&body);
	cursor_u64(&body); /* protection and flags */
	range.path = cursor_string(&body);
	/* Tasks outside Sonde's pid namespace all have id 0. */
	if (!body.failed && pid > 0)
		tasks_map(tasks, pid, tid, &range);
}

static void apply_name(struct tasks *tasks, struct cursor body, bool is_exec)
{
	int32_t pid = (int32_t)cursor_u32(&body);
	int32_t tid = (int32_t)cursor_u32(&body);

	if (pid > 0)
		tasks_rename(tasks, pid, tid, cursor_string(&body), is_exec);
}

static void apply_birth_or_death(struct tasks *tasks, struct cursor body, bool is_birth)
{
	int32_t pid = (int32_t)cursor_u32(&body);
	int32_t parent_pid = (int32_t)cursor_u32(&body);
	int32_t tid = (int32_t)cursor_u32(&body);
	int32_t parent_tid = (int32_t)cursor_u32(&body);

	if (pid > 0 && is_birth)
		tasks_fork(tasks, pid, tid, parent_pid, parent_tid);
	else if (pid > 0)
		tasks_exit(tasks, tid);
}

static void apply_kernel_symbol(struct kernel_names *names, struct cursor body)
{
	uint64_t address = cursor_u64(&body);
	uint32_t size = cursor_u32(&body);

	cursor_u16(&body); /* its kind */
	uint16_t flags = cursor_u16(&body);

	if (names && !(flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		kernel_names_add(names, address, size, cursor_string(&body));
}

void perf_record_apply(struct resolver *resolver, const struct perf_event_header *header,
		       struct cursor body)
{
	switch (header->type) {
	case PERF_RECORD_MMAP2:
		apply_mapping(&resolver->tasks, body);
		break;
	case PERF_RECORD_COMM:
		apply_name(&resolver->tasks, body, header->misc & PERF_RECORD_MISC_COMM_EXEC);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		apply_birth_or_death(&resolver->tasks, body, header->type == PERF_RECORD_FORK);
		break;
	case PERF_RECORD_KSYMBOL:
		apply_kernel_symbol(resolver->kernel, body);
		break;
	default:
		break;
	}
}
