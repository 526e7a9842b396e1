/*
 * Feeds the drain as 256 busy CPUs would at 999 Hz, and prints the CPU time and the elapsed time
 * that it takes for each second of that. The samples are copies of this program's own stacks, laid
 * into rings as the BPF programs lay them; they are unwound, interned and written as in a
 * recording.
 *
 * usage: feeder THREADS ROUNDS
 */
#include <inttypes.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/hash.h"
#include "capture/drain.h"
#include "recording/writer.h"

#define CPU_COUNT_FED 256
#define FREQUENCY 999
#define DEPTH 60
/* The C library's three, main, take_snapshots and take_snapshot. */
#define FIXED_FRAMES 6
#define FRAME_SIZE 96
#define DISTINCT_STACKS 20000
/* A stack leaves an earlier one within so many frames of its end, as those of real programs do. */
#define FORK_DEPTH 24
#define TICKS_IN_A_ROUND 20
#define ROUNDS_IN_A_FLUSH 25

struct snapshot {
	uint8_t path[DEPTH];
	struct kernel_registers registers;
	struct buffer stack;
};

static struct snapshot snapshots[DISTINCT_STACKS];
/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C library's name */
extern char *__libc_stack_end;

static __attribute__((noinline)) void take_snapshot(struct snapshot *snapshot)
{
	static ucontext_t context;
	const greg_t *values = context.uc_mcontext.gregs;

	getcontext(&context);
	snapshot->registers = (struct kernel_registers){ .ip = (uint64_t)values[REG_RIP],
							 .sp = (uint64_t)values[REG_RSP],
							 .bp = (uint64_t)values[REG_RBP] };
	size_t size = (uint64_t)__libc_stack_end + sizeof(uint64_t) - snapshot->registers.sp;
	struct iovec copy = { buffer_room(&snapshot->stack, size), size };

	/* AddressSanitizer would object to a memcpy across frames. */
	snapshot->stack.size = (size_t)process_vm_readv(
		getpid(), &copy, 1, &(struct iovec){ (void *)snapshot->registers.sp, size }, 1, 0);
}

typedef long step_function(struct snapshot *snapshot, size_t depth);
static step_function *const steps[8];

/* Each saves a few registers, since restoring those is most of an unwinder's work. */
#define STEP(name, salt)                                                                           \
	static __attribute__((noinline)) long name(struct snapshot *snapshot, size_t depth)        \
	{                                                                                          \
		volatile char frame[FRAME_SIZE] = { salt };                                        \
		long sum = random();                                                               \
                                                                                                   \
		if (depth + 1 == DEPTH - FIXED_FRAMES)                                             \
			take_snapshot(snapshot);                                                   \
		else                                                                               \
			sum += steps[snapshot->path[depth + 1]](snapshot, depth + 1);              \
		return sum + frame[0] + snapshot->path[depth];                                     \
	}

STEP(step_0, 1)
STEP(step_1, 2)
STEP(step_2, 3)
STEP(step_3, 4)
STEP(step_4, 5)
STEP(step_5, 6)
STEP(step_6, 7)
STEP(step_7, 8)

static step_function *const steps[] = { step_0, step_1, step_2, step_3,
					step_4, step_5, step_6, step_7 };

static __attribute__((noinline)) void take_snapshots(void)
{
	for (size_t i = 0; i < DISTINCT_STACKS; i++) {
		size_t shared = i ? DEPTH - FIXED_FRAMES - 1 - (size_t)random() % FORK_DEPTH : 0;

		memcpy(snapshots[i].path, snapshots[(size_t)random() % MAX(i, 1)].path, shared);
		for (size_t depth = shared; depth < DEPTH; depth++)
			snapshots[i].path[depth] = (uint8_t)((size_t)random() % COUNT_OF(steps));
		steps[snapshots[i].path[0]](&snapshots[i], 0);
	}
}

static void make_rings(struct sample_rings *rings, struct ring_layout layout)
{
	size_t page = (size_t)getpagesize();

	for (uint32_t i = 0; i < layout.count; i++) {
		char *memory = mmap(NULL, 4 * page + layout.size, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
		struct sample_ring added = { .ring = BPF_RING_CLOSED };

		added.ring.size = layout.size;
		added.ring.consumer_page = (uint64_t *)memory;
		added.ring.producer_page = (uint64_t *)(memory + page);
		vector_push(&rings->each, added);
	}
}

static void *reserve(struct bpf_ring *ring, size_t size)
{
	uint64_t *position = (uint64_t *)ring->producer_page;
	char *start = (char *)position + getpagesize() + (*position & (ring->size - 1));

	*(uint64_t *)start = size;
	*position += BPF_RINGBUF_HDR_SZ + size;
	if (*position - *ring->consumer_page > ring->size)
		abort();
	return start + BPF_RINGBUF_HDR_SZ;
}

static void add_sample(struct bpf_ring *ring, uint32_t cpu, uint64_t time, int pid)
{
	const struct snapshot *snapshot = &snapshots[(size_t)random() % DISTINCT_STACKS];
	struct sampler_head *head = reserve(ring, sizeof(*head));

	*head = (struct sampler_head){ { SAMPLER_SAMPLE, cpu },
				       time,
				       SECOND / FREQUENCY,
				       .pid = pid,
				       .tid = pid + (int)cpu,
				       .cpu = cpu,
				       .stride = 1,
				       .stride_for_depth = 1,
				       .has_user_state = 1,
				       .name = "worker",
				       .registers = snapshot->registers };
	for (size_t done = 0; done < snapshot->stack.size; head->piece_count++) {
		struct sampler_piece *piece = reserve(ring, sizeof(*piece));

		piece->record = (struct sampler_record){ SAMPLER_PIECE, cpu };
		piece->address = snapshot->registers.sp + done;
		piece->size = MIN(STACK_PAGE_SIZE - piece->address % STACK_PAGE_SIZE,
				  snapshot->stack.size - done);
		memcpy(piece->bytes, snapshot->stack.data + done, piece->size);
		done += piece->size;
	}
}

static void feed_round(struct sample_rings *rings, struct ring_layout layout)
{
	uint64_t time = clock_now() - SECOND;
	int pid = getpid();

	for (size_t i = 0; i < (size_t)TICKS_IN_A_ROUND * CPU_COUNT_FED; i++) {
		/* Neighbours in time are in different rings. */
		uint32_t cpu = (uint32_t)(i * 73 % CPU_COUNT_FED);

		add_sample(&rings->each.items[cpu / layout.cpus_per_ring].ring, cpu, time + i, pid);
	}
}

struct receiver {
	struct recording_writer *writer;
	uint64_t whole_count;
	stack_id last_stack;
	uint64_t checksum; /* the same, however many threads unwind */
};

static void accept_sample(void *context, const struct sample *sample)
{
	struct receiver *receiver = context;

	receiver->whole_count += !sample->cut;
	receiver->last_stack = sample->stack;
	receiver->checksum = hash_mix(receiver->checksum, sample->stack);
	recording_writer_add(receiver->writer, sample);
}

static void measure(struct drain *drain, struct ring_layout layout, long round_count,
		    struct receiver *receiver)
{
	const double seconds_fed = (double)round_count * TICKS_IN_A_ROUND / FREQUENCY;
	const struct profile *profile = drain->resolver->profile;
	uint64_t cpu_time = 0;
	uint64_t elapsed = 0;
	size_t depth = 0;

	for (int round = 1; round <= round_count; round++) {
		feed_round(drain->rings, layout);
		cpu_time -= clock_read(CLOCK_PROCESS_CPUTIME_ID);
		elapsed -= clock_now();
		drain_rings(drain);
		if (round % ROUNDS_IN_A_FLUSH == 0)
			error_discard(recording_writer_flush(receiver->writer));
		cpu_time += clock_read(CLOCK_PROCESS_CPUTIME_ID);
		elapsed += clock_now();
	}
	for (stack_id id = receiver->last_stack; id; id = profile->stacks.items[id].caller)
		depth++;
	printf("%.3f cores, %.3f s a second, %.1f%% whole, %zu frames, checksum %" PRIx64 "\n",
	       seconds_of(cpu_time) / seconds_fed, seconds_of(elapsed) / seconds_fed,
	       percent(receiver->whole_count,
		       (uint64_t)round_count * TICKS_IN_A_ROUND * CPU_COUNT_FED),
	       depth, receiver->checksum);
}

int main(int argc, char **argv)
{
	static const struct target target;
	static struct event_set events = { .target = &target };
	static struct target_monitor monitor = { .account.period = SECOND / FREQUENCY };
	static struct sample_rings rings;
	static struct resolver resolver;
	static struct receiver receiver;
	static struct profile profile;
	static struct output output;
	static struct drain drain;
	struct ring_layout layout = ring_layout_for(CPU_COUNT_FED, FREQUENCY);

	if (argc != 3 || error_discard(output_init(&output, "/dev/null", OUTPUT_PRIVATE)))
		return 2;
	vector_push(&events.events, { .choice.type = PERF_TYPE_SOFTWARE,
				      .attributes.sample_period = SECOND / FREQUENCY });
	take_snapshots();
	make_rings(&rings, layout);
	profile_init(&profile);
	resolver_init(&resolver, &profile, false);
	tasks_scan(&resolver.tasks, getpid());
	monitor.tasks = &resolver.tasks;
	receiver.writer = recording_writer_create(&profile, &output);
	drain = (struct drain){ &events, .rings = &rings, .resolver = &resolver,
				.monitor = &monitor,
				.sink = { .accept = accept_sample, .context = &receiver } };
	/* Feeding looks like rest to the drain, so it is not left to choose. */
	drain.batch.helper_count = MIN(strtoul(argv[1], NULL, 10) - 1, MOST_UNWINDING_THREADS - 1);
	drain.batch.pool = thread_pool_create();
	drain.batch.judged_at = INT64_MAX;
	measure(&drain, layout, strtol(argv[2], NULL, 10), &receiver);
	return 0;
}
