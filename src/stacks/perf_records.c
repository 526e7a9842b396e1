#include "stacks/perf_records.h"

#include <sys/sysmacros.h>

#define WORD sizeof(uint64_t)
#define BRANCH_SIZE (3 * WORD)
#define BUILD_ID_ROOM 20

/* The word that follows those `parts` of a sample that its event has. */
static uint64_t word_after(const struct perf_event_attr *attributes, uint64_t parts,
			   struct cursor body)
{
	cursor_bytes(&body, WORD * (size_t)__builtin_popcountll(attributes->sample_type & parts));
	return cursor_u64(&body);
}

/* Any other record ends in a few of a sample's parts. This is the word before `parts` there. */
static uint64_t word_before(const struct perf_event_attr *attributes, uint64_t parts,
			    struct cursor body)
{
	if (!attributes->sample_id_all)
		return 0;
	cursor_bytes(&body, body.left - WORD * (1 + (size_t)__builtin_popcountll(
							    attributes->sample_type & parts)));
	return cursor_u64(&body);
}

uint64_t perf_record_time(const struct perf_event_attr *attributes,
			  const struct perf_event_header *header, struct cursor body)
{
	if (!(attributes->sample_type & PERF_SAMPLE_TIME))
		return 0;
	if (header->type == PERF_RECORD_SAMPLE)
		return word_after(attributes,
				  PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID, body);
	return word_before(attributes,
			   PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
				   PERF_SAMPLE_IDENTIFIER,
			   body);
}

uint64_t perf_record_event_id(const struct perf_event_attr *attributes,
			      const struct perf_event_header *header, struct cursor body)
{
	bool is_sample = header->type == PERF_RECORD_SAMPLE;

	if (attributes->sample_type & PERF_SAMPLE_IDENTIFIER)
		return is_sample ? word_after(attributes, 0, body)
				 : word_before(attributes, 0, body);
	if (!(attributes->sample_type & PERF_SAMPLE_ID))
		return 0;
	return is_sample ? word_after(attributes,
				      PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
					      PERF_SAMPLE_ADDR,
				      body)
			 : word_before(attributes, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU, body);
}

static struct cursor take_items(struct cursor *body, uint64_t count, size_t size)
{
	return cursor_slice(body, MIN(count, UINT16_MAX) * size);
}

static struct cursor take_counters(struct cursor *body, uint64_t format)
{
	size_t times = (size_t)__builtin_popcountll(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	size_t each =
		1 + (size_t)__builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	struct cursor start = *body;
	uint64_t members = cursor_u64(&start);

	return take_items(body,
			  format & PERF_FORMAT_GROUP ? 1 + times + MIN(members, UINT16_MAX) * each
						     : times + each,
			  WORD);
}

static struct address_list *list_for_mode(struct raw_sample *raw,
					  const struct perf_event_header *header)
{
	return (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL
		       ? &raw->kernel_frames
		       : &raw->user_frames;
}

/* Markers in the list say whose addresses follow. */
static void split_call_chain(struct perf_sample *sample, struct address_list *part,
			     struct cursor chain)
{
	const uint64_t *addresses = (const uint64_t *)chain.next;
	size_t count = chain.left / WORD;

	if (chain.is_swapped || (uintptr_t)chain.next % WORD) {
		for (sample->swapped.count = 0; chain.left;)
			vector_push(&sample->swapped, cursor_u64(&chain));
		addresses = sample->swapped.items;
	}
	for (size_t start = 0, end = 0; start < count; start = ++end) {
		while (end < count && addresses[end] < PERF_CONTEXT_MAX)
			end++;
		if (part && end > start)
			*part = (struct address_list){ addresses + start, end - start };
		part = end < count && addresses[end] == PERF_CONTEXT_KERNEL
			       ? &sample->raw.kernel_frames
			       : NULL;
		if (end < count && addresses[end] == PERF_CONTEXT_USER)
			part = &sample->raw.user_frames;
	}
}

static void take_stack_copy(struct perf_sample *sample, struct cursor *body)
{
	struct raw_sample *raw = &sample->raw;
	uint64_t room = cursor_u64(body);
	const uint8_t *bytes = cursor_bytes(body, room);
	uint64_t used = room ? cursor_u64(body) : 0;

	if (!raw->registers.abi || !bytes)
		return;
	sample->piece =
		(struct stack_piece){ registers_sp(&raw->registers), MIN(used, room), bytes };
	raw->stack = (struct stack_copy){ .pieces = &sample->piece,
					  .count = 1,
					  .shortfall = used == room ? CUT_TOO_DEEP : CUT_NONE };
	/* A task that has dropped its memory, on its way out, still has registers. */
	if (!used && raw->kernel_frames.count)
		raw->registers.abi = NULL;
}

static void take_user_state(struct perf_sample *sample, const struct perf_event_attr *attributes,
			    struct cursor *body)
{
	if (attributes->sample_type & PERF_SAMPLE_RAW)
		cursor_bytes(body, cursor_u32(body));
	if (attributes->sample_type & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t count = cursor_u64(body);

		cursor_bytes(body, attributes->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX
					   ? WORD
					   : 0);
		take_items(body, count, BRANCH_SIZE);
	}
	registers_from_perf(&sample->raw.registers, attributes->sample_regs_user, body);
	take_stack_copy(sample, body);
}

static uint64_t take_if(struct cursor *body, uint64_t is_present, uint64_t otherwise)
{
	return is_present ? cursor_u64(body) : otherwise;
}

bool perf_sample_decode(struct perf_sample *sample, const struct perf_event_attr *attributes,
			const struct perf_event_header *header, struct cursor body, bool is_native)
{
	const uint64_t user_state = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	uint64_t parts = attributes->sample_type;
	struct raw_sample *raw = &sample->raw;

	raw->kernel_frames.count = 0;
	raw->user_frames.count = 0;
	raw->registers.abi = NULL;
	take_if(&body, parts & PERF_SAMPLE_IDENTIFIER, 0);
	sample->address = take_if(&body, parts & PERF_SAMPLE_IP, 0);
	raw->pid = parts & PERF_SAMPLE_TID ? (int32_t)cursor_u32(&body) : -1;
	raw->tid = parts & PERF_SAMPLE_TID ? (int32_t)cursor_u32(&body) : -1;
	raw->time = take_if(&body, parts & PERF_SAMPLE_TIME, 0);
	take_items(&body,
		   (uint64_t)__builtin_popcountll(
			   parts & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)),
		   WORD);
	if (parts & PERF_SAMPLE_CPU) {
		raw->cpu = cursor_u32(&body);
		cursor_u32(&body);
	}
	raw->period = take_if(&body, parts & PERF_SAMPLE_PERIOD,
			      attributes->freq ? 1 : attributes->sample_period);
	if (parts & PERF_SAMPLE_READ)
		sample->counters = take_counters(&body, attributes->read_format);
	if (parts & PERF_SAMPLE_CALLCHAIN)
		split_call_chain(sample, list_for_mode(raw, header),
				 take_items(&body, cursor_u64(&body), WORD));
	if (is_native && (parts & user_state) == user_state)
		take_user_state(sample, attributes, &body);
	if (parts & PERF_SAMPLE_IP && !raw->kernel_frames.count && !raw->user_frames.count &&
	    (!raw->registers.abi || list_for_mode(raw, header) == &raw->kernel_frames))
		*list_for_mode(raw, header) = (struct address_list){ &sample->address, 1 };
	return !body.failed;
}

static void take_file_identity(struct perf_mapping *mapping, const struct perf_event_header *header,
			       struct cursor *body)
{
	if (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		size_t size = cursor_u8(body);

		cursor_bytes(body, 3);
		mapping->build_id = (struct span){ cursor_bytes(body, BUILD_ID_ROOM),
						   MIN(size, BUILD_ID_ROOM) };
	} else {
		uint32_t major_number = cursor_u32(body);

		mapping->range.device = makedev(major_number, cursor_u32(body));
		mapping->range.inode = cursor_u64(body);
		mapping->range.generation = cursor_u64(body);
	}
	cursor_u64(body); /* protection and flags */
}

bool perf_mapping_decode(struct perf_mapping *mapping, const struct perf_event_header *header,
			 struct cursor body)
{
	*mapping = (struct perf_mapping){ .pid = (int32_t)cursor_u32(&body) };
	mapping->tid = (int32_t)cursor_u32(&body);
	mapping->range.start = cursor_u64(&body);
	mapping->range.size = cursor_u64(&body);
	mapping->range.offset = cursor_u64(&body);
	if (header->type == PERF_RECORD_MMAP2)
		take_file_identity(mapping, header, &body);
	mapping->range.path = cursor_string(&body);
	return !body.failed;
}

static void apply_name(struct tasks *tasks, struct cursor body, bool is_exec)
{
	int32_t pid = (int32_t)cursor_u32(&body);
	int32_t tid = (int32_t)cursor_u32(&body);

	/* Tasks outside the recorder's pid namespace all have id 0. */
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
		tasks_fork(tasks, pid, tid, parent_pid, parent_tid)->born_at = cursor_u64(&body);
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
