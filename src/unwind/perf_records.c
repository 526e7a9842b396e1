#include "unwind/perf_records.h"

#include <sys/sysmacros.h>

#define WORD sizeof(uint64_t)
#define BRANCH_SIZE (3 * WORD)
#define BUILD_ID_ROOM 20

/* The word that follows those `parts` (PERF_SAMPLE_* bits) of a sample that its event has. */
static uint64_t word_after(const struct perf_event_attr *attributes, uint64_t parts,
			   struct cursor body)
{
	cursor_bytes(&body, WORD * (size_t)__builtin_popcountll(attributes->sample_type & parts));
	return cursor_u64(&body);
}

/* Any other record ends in a struct sample_id. This is the word before `parts` there. */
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

static struct address_list list_addresses(struct cursor words, address_vector *copy)
{
	if (!words.is_swapped && (uintptr_t)words.next % WORD == 0)
		return (struct address_list){ (const uint64_t *)words.next, words.left / WORD };
	for (copy->count = 0; words.left;)
		vector_push(copy, cursor_u64(&words));
	return (struct address_list){ copy->items, copy->count };
}

/* NULL for the frames of a guest or a hypervisor. */
static struct address_list *list_for_context(struct raw_sample *raw, uint64_t context)
{
	if (context == PERF_CONTEXT_KERNEL)
		return &raw->kernel_frames;
	return context == PERF_CONTEXT_USER || context == CONTEXT_USER_DEFERRED ? &raw->user_frames
										: NULL;
}

/* PERF_CONTEXT_* markers in the callchain say whose addresses follow. */
static void take_call_chain(struct perf_sample *sample, struct address_list *part,
			    struct cursor *body)
{
	struct address_list chain =
		list_addresses(take_items(body, cursor_u64(body), WORD), &sample->chain);

	if (chain.count >= 2 && chain.addresses[chain.count - 2] == CONTEXT_USER_DEFERRED)
		sample->cookie = chain.addresses[--chain.count];
	for (size_t start = 0, end = 0; start < chain.count; start = ++end) {
		while (end < chain.count && chain.addresses[end] < PERF_CONTEXT_MAX)
			end++;
		if (part && end > start)
			*part = (struct address_list){ chain.addresses + start, end - start };
		if (end < chain.count)
			part = list_for_context(&sample->raw, chain.addresses[end]);
	}
}

void perf_sample_set_user_frames(struct perf_sample *sample, struct cursor addresses)
{
	sample->raw.user_frames = list_addresses(addresses, &sample->user_chain);
}

/* With `--call-graph lbr`, each branch is a call that has not returned, the innermost first. */
static void use_branches_as_callers(struct perf_sample *sample, struct cursor branches)
{
	address_vector *frames = &sample->user_chain;

	frames->count = 0;
	vector_push(frames, sample->raw.user_frames.addresses[0]);
	while (branches.left) {
		struct cursor branch = cursor_slice(&branches, BRANCH_SIZE);

		/* A caller is looked up one byte before its return address. */
		vector_push(frames, cursor_u64(&branch) + 1);
	}
	sample->raw.user_frames = (struct address_list){ frames->items, frames->count };
}

static void take_branch_stack(struct perf_sample *sample, uint64_t type, struct cursor *body)
{
	uint64_t count = cursor_u64(body);

	take_items(body, type & PERF_SAMPLE_BRANCH_HW_INDEX ? 1 : 0, WORD);
	struct cursor branches = take_items(body, count, BRANCH_SIZE);

	take_items(body, type & SAMPLE_BRANCH_COUNTERS ? count : 0, WORD);
	if (type & PERF_SAMPLE_BRANCH_CALL_STACK && branches.left && sample->raw.user_frames.count)
		use_branches_as_callers(sample, branches);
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

static void take_user_state(struct perf_sample *sample, uint64_t mask, struct cursor *body)
{
	struct cursor ahead = *body;

	/* The size of any other kind of registers is unknown. */
	if (cursor_u64(&ahead) > PERF_SAMPLE_REGS_ABI_64)
		cursor_fail(body);
	registers_from_perf(&sample->raw.registers, mask, body);
	take_stack_copy(sample, body);
}

/* A guest's or a hypervisor's address means nothing in the host's mappings. */
static bool is_of_host(const struct perf_event_header *header)
{
	return (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) <= PERF_RECORD_MISC_USER;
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
	sample->cookie = 0;
	take_if(&body, parts & PERF_SAMPLE_IDENTIFIER, 0);
	sample->address = take_if(&body, parts & PERF_SAMPLE_IP, 0);
	if (!is_of_host(header))
		sample->address = 0;
	raw->pid = parts & PERF_SAMPLE_TID ? (int32_t)cursor_u32(&body) : -1;
	raw->tid = parts & PERF_SAMPLE_TID ? (int32_t)cursor_u32(&body) : -1;
	raw->time = take_if(&body, parts & PERF_SAMPLE_TIME, 0);
	raw->data_address = take_if(&body, parts & PERF_SAMPLE_ADDR, 0);
	take_if(&body, parts & PERF_SAMPLE_ID, 0);
	take_if(&body, parts & PERF_SAMPLE_STREAM_ID, 0);
	if (parts & PERF_SAMPLE_CPU) {
		raw->cpu = cursor_u32(&body);
		cursor_u32(&body);
	}
	raw->period = take_if(&body, parts & PERF_SAMPLE_PERIOD,
			      attributes->freq ? 1 : attributes->sample_period);
	if (parts & PERF_SAMPLE_READ)
		sample->counters = take_counters(&body, attributes->read_format);
	if (parts & PERF_SAMPLE_CALLCHAIN)
		take_call_chain(sample, is_of_host(header) ? list_for_mode(raw, header) : NULL,
				&body);
	sample->raw.record = parts & PERF_SAMPLE_RAW ? cursor_slice(&body, cursor_u32(&body))
						     : (struct cursor){ 0 };
	if (parts & PERF_SAMPLE_BRANCH_STACK)
		take_branch_stack(sample, attributes->branch_sample_type, &body);
	if (is_native && (parts & user_state) == user_state)
		take_user_state(sample, attributes->sample_regs_user, &body);
	if (parts & PERF_SAMPLE_IP && !raw->kernel_frames.count && !raw->user_frames.count &&
	    (!raw->registers.abi || list_for_mode(raw, header) == &raw->kernel_frames))
		*list_for_mode(raw, header) = (struct address_list){ &sample->address, 1 };
	return !body.failed;
}

bool perf_sample_decode_off_cpu(struct perf_sample *sample)
{
	struct cursor payload = sample->raw.record;
	struct raw_sample *raw = &sample->raw;

	raw->pid = (int32_t)cursor_u32(&payload);
	raw->tid = (int32_t)cursor_u32(&payload);
	raw->period = cursor_u64(&payload);
	raw->kernel_frames.count = 0;
	raw->user_frames.count = 0;
	take_call_chain(sample, &raw->user_frames, &payload);
	return !payload.failed;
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

	if (pid > 0 && is_birth && tasks->on_fork)
		tasks->on_fork(tasks->fork_context, pid, tid, parent_pid, parent_tid);
	if (pid > 0 && is_birth)
		tasks_fork(tasks, pid, tid, parent_pid, parent_tid)->born_at = cursor_u64(&body);
	else if (pid > 0)
		tasks_exit(tasks, tid);
}

static void apply_kernel_symbol(struct kernel_symbolizer *names, struct cursor body)
{
	uint64_t address = cursor_u64(&body);
	uint32_t size = cursor_u32(&body);

	cursor_u16(&body); /* its kind */
	uint16_t flags = cursor_u16(&body);

	if (names && !(flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		kernel_symbolizer_add(names, address, size, cursor_string(&body));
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
