/*
 * A pool and its user's counters as the drainer sees them, while a program scribbles on both.
 *
 * The input is one byte of settings, and then steps: an action, a 16-bit offset, a length, and that
 * many bytes. Whatever they do, the trace must read back with every event that was kept.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/ctf/reader.h"
#include "formats/ctf/text.h"
#include "fuzz.h"
#include "trace/drainer/reclaim.h"
#include "trace/drainer/user_source.h"

#define POOL_NAME ".pool"
#define CHANNEL_ID 1
#define SHAPE ((struct pool_shape){ 4096, LARGEST_CATALOG })
#define MOST_DRAINS 8

enum action {
	WRITE_HEADER,
	WRITE_CHUNKS,
	WRITE_CATALOG,
	WRITE_RECORDS,
	DRAIN,
	CUT_SHORT,
	WRITE_LOSSES,
	ACTION_COUNT,
};

static int make_pool(int folder)
{
	const struct pool_header header = { POOL_MAGIC, .shape = SHAPE };
	int fd = openat(folder, POOL_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	fuzz_require(file_write_all(fd, &header, sizeof(header)) == sizeof(header) &&
		     !ftruncate(fd, (off_t)chunk_offset(SHAPE, 0)));
	return fd;
}

static void drain(struct user_source *source)
{
	user_source_drain(source);
	pool_reader_release(*source->pools.items);
	pool_reclaim(*source->pools.items);
}

static void write_losses(struct counters *counters, uint16_t index, struct cursor bytes)
{
	struct loss_counter *counter = &counters->losses[OWNED_BY_USER][index % LOSS_COUNTER_COUNT];

	if (bytes.left)
		memcpy(counter, bytes.next, MIN(bytes.left, sizeof(*counter)));
	counter->channel = CHANNEL_ID;
}

static void take_steps(struct cursor steps, int pool, struct user_source *source)
{
	const off_t places[] = { 0, POOL_CHUNKS_OFFSET, POOL_CATALOG_OFFSET,
				 (off_t)chunk_offset(SHAPE, 0) };

	for (int drains = 0; steps.left && drains < MOST_DRAINS;) {
		enum action action = cursor_u8(&steps) % ACTION_COUNT;
		uint16_t offset = cursor_u16(&steps);
		struct cursor bytes = cursor_slice(&steps, cursor_u8(&steps));

		if (action == DRAIN) {
			drain(source);
			drains++;
		} else if (action == CUT_SHORT) {
			fuzz_require(
				!ftruncate(pool, places[bytes.left % COUNT_OF(places)] + offset));
		} else if (action == WRITE_LOSSES) {
			write_losses(source->users.items->counters.shared, offset, bytes);
		} else if (bytes.left) {
			fuzz_require(pwrite(pool, bytes.next, bytes.left, places[action] + offset) >
				     0);
		}
	}
	drain(source);
}

static uint64_t count_events(const char *folder)
{
	CLEANUP(ctf_reader_deinit) struct ctf_reader reader = { 0 };
	struct ctf_printer printer = { 0 };
	LOCAL_BUFFER(text);
	uint64_t count = 0;

	if (error_discard(ctf_reader_add(&reader, folder)))
		return 0;
	for (const struct ctf_event *event; (event = ctf_reader_next(&reader)); count++)
		ctf_print_text(&printer, event, &text);
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct session_config config;
	struct cursor steps = cursor_over(data, size);
	const uint8_t context = cursor_u8(&steps);
	const char *path = fuzz_folder();
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int pool = make_pool(folder);
	struct ctf_writer *writer =
		ctf_writer_create((struct ctf_identity){ .name = "fuzz" }, folder);
	CLEANUP(user_source_deinit) struct user_source source;
	struct channel_sink *sink = source.sinks;

	/* No folder is watched, and closing the descriptor for that would take milliseconds. */
	source = (struct user_source){ .inotify = -1, .sink_count = 1 };
	cycle_clock_add(&source.clock, (struct clock_point){ 0 });
	config.channels[0] = (struct channel_config){ .domain = DOMAIN_USER,
						      .context_count = !!context_name(context),
						      .contexts = { context } };
	context_set_init(&sink->contexts, config.channels);
	sink->channel = ctf_writer_add_channel(writer, "channel", sink->contexts.fields, 0);
	sink->id = CHANNEL_ID;
	vector_push(&source.users,
		    { .pools = -1,
		      .counters.shared = mmap(NULL, sizeof(struct counters), PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) });
	vector_push(&source.pools, pool_reader_create(folder, POOL_NAME, sink));
	take_steps(steps, pool, &source);
	ctf_writer_flush(writer);
	fuzz_require(count_events(path) == sink->channel->kept_count);
	ctf_writer_destroy(writer);
	return 0;
}
