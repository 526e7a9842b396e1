/* Reads /proc/self/maps, because the loader's list needs a lock that no signal handler may take. */
#include "trace/statedump.h"

#include <errno.h>
#include <limits.h>
#include <sonde/trace.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "trace/binary.h"
#include "trace/emit.h"
#include "trace/process.h"

#define MOST_LIBRARIES 4096
#define PROCNAME                                                                                   \
	("procname", SONDE_KIND_ARRAY, 1, SONDE_FLAG_TEXT | SONDE_FLAG_SIGNED, 0,                  \
	 THREAD_NAME_SIZE + 1, 0, 0, name, (, const char *name))

SONDE_EVENT(lttng_ust_statedump, start, SONDE_DEBUG_LINE);
SONDE_EVENT(lttng_ust_statedump, procname, SONDE_DEBUG_LINE, PROCNAME);
SONDE_EVENT(lttng_ust_statedump, bin_info, SONDE_DEBUG_LINE, SONDE_HEX(uint64_t, baddr),
	    SONDE_INTEGER(uint64_t, memsz), SONDE_STRING(path), SONDE_INTEGER(uint8_t, is_pic),
	    SONDE_INTEGER(uint8_t, has_build_id), SONDE_INTEGER(uint8_t, has_debug_link));
SONDE_EVENT(lttng_ust_statedump, build_id, SONDE_DEBUG_LINE, SONDE_HEX(uint64_t, baddr),
	    SONDE_BYTES(build_id));
SONDE_EVENT(lttng_ust_statedump, fingerprint, SONDE_DEBUG_LINE, FINGERPRINT_FIELDS);
SONDE_EVENT(lttng_ust_statedump, end, SONDE_DEBUG_LINE);
SONDE_EVENT(lttng_ust_lib, load, SONDE_DEBUG_LINE, SONDE_HEX(uint64_t, baddr),
	    SONDE_INTEGER(uint64_t, memsz), SONDE_STRING(path),
	    SONDE_INTEGER(uint8_t, has_build_id), SONDE_INTEGER(uint8_t, has_debug_link));
SONDE_EVENT(lttng_ust_lib, build_id, SONDE_DEBUG_LINE, SONDE_HEX(uint64_t, baddr),
	    SONDE_BYTES(build_id));
SONDE_EVENT(lttng_ust_lib, fingerprint, SONDE_DEBUG_LINE, FINGERPRINT_FIELDS);
SONDE_EVENT(lttng_ust_lib, unload, SONDE_DEBUG_LINE, SONDE_HEX(uint64_t, baddr));

#define DUMP(slots, name, ...)                                                                     \
	emit_to(slots, &SONDE_NAME(event, lttng_ust_statedump, name), NULL,                        \
		(const struct sonde_trace_value[]){ __VA_ARGS__ })

struct library {
	uint64_t base;
	uint64_t inode;
	bool is_present;
};

/* Only the scanning thread uses these. A signal handler's stack could not hold them. */
static struct library known[MOST_LIBRARIES];
static size_t known_count;
static char lines[2 * PATH_MAX];

struct scan {
	uint32_t dumping; /* the channel slots that get the state dump */
	bool reports_changes;
	struct library first_page; /* the latest mapping at file offset 0 */
};

static bool note_presence(struct library library)
{
	for (size_t i = 0; i < known_count; i++) {
		if (known[i].base == library.base && known[i].inode == library.inode) {
			known[i].is_present = true;
			return true;
		}
	}
	if (known_count < MOST_LIBRARIES)
		known[known_count++] = library;
	return false;
}

static void report(const struct scan *scan, uint64_t base, const char *path, bool is_new)
{
	struct binary binary;

	if ((!scan->dumping && !is_new) || !binary_read(path, &binary))
		return;
	bool has_id = binary.build_id_size;
	struct fingerprint print = binary.fingerprint;

	DUMP(scan->dumping, bin_info, { base, 0 }, { binary.memory_size, 0 }, { 0, path },
	     { binary.is_relocatable, 0 }, { has_id, 0 }, { 0 });
	if (has_id)
		DUMP(scan->dumping, build_id, { base, 0 },
		     { binary.build_id_size, binary.build_id });
	if (print.size)
		DUMP(scan->dumping, fingerprint, { base, 0 }, { print.size, 0 },
		     { print.modified, 0 }, { print.checksum, 0 });
	if (is_new)
		SONDE_TRACE(lttng_ust_lib, load, base, binary.memory_size, path, has_id, 0);
	if (is_new && has_id)
		SONDE_TRACE(lttng_ust_lib, build_id, base, binary.build_id, binary.build_id_size);
	if (is_new && print.size)
		SONDE_TRACE(lttng_ust_lib, fingerprint, base, print.size, print.modified,
			    print.checksum);
}

/* A line reads "START-END r-xp OFFSET DEVICE INODE PATH". */
static void scan_line(struct scan *scan, char *line)
{
	uint64_t start = strtoull(line, &line, 16);
	const char *path = strchr(line, '/');

	if (!path)
		return;
	const char *access = strchr(line, ' ') + 1;
	uint64_t offset = strtoull(access + strlen("r-xp"), &line, 16);
	uint64_t inode = strtoull(strchr(line + 1, ' '), NULL, 10);

	if (!offset && (inode != scan->first_page.inode || access[2] != 'x'))
		scan->first_page = (struct library){ start, inode, true };
	if (access[2] != 'x' || access[3] != 'p' || inode != scan->first_page.inode ||
	    !scan->first_page.is_present)
		return;
	bool is_known = note_presence(scan->first_page);

	report(scan, scan->first_page.base, path, scan->reports_changes && !is_known);
	scan->first_page.is_present = false;
}

static void forget_absent(void)
{
	for (size_t i = known_count; i--;) {
		if (known[i].is_present)
			continue;
		SONDE_TRACE(lttng_ust_lib, unload, known[i].base);
		known[i] = known[--known_count];
	}
}

static void scan_mappings(struct scan scan)
{
	AUTO_CLOSE int fd = open_at(AT_FDCWD, "/proc/self/maps", O_RDONLY);
	size_t size = 0;
	long added;

	for (size_t i = 0; i < known_count; i++)
		known[i].is_present = fd < 0;
	while ((added = syscall(SYS_read, fd, lines + size, sizeof(lines) - size)) > 0) {
		char *line = lines;

		size += (size_t)added;
		for (char *end; (end = memchr(line, '\n', (size_t)(lines + size - line)));
		     line = end + 1) {
			*end = '\0';
			scan_line(&scan, line);
		}
		size -= (size_t)(line - lines);
		memmove(lines, line, size);
	}
	forget_absent();
}

static uint32_t slots_of(const struct sonde_trace_event *event)
{
	const struct event_state *state = LOAD(event->state);

	return state ? LOAD(state->channels) : 0;
}

static uint32_t slots_due(void)
{
	return (slots_of(&SONDE_NAME(event, lttng_ust_statedump, start)) |
		slots_of(&SONDE_NAME(event, lttng_ust_statedump, bin_info)) |
		slots_of(&SONDE_NAME(event, lttng_ust_statedump, procname))) &
	       ~LOAD(process->dumped);
}

static bool start_scanning(void)
{
	return !__atomic_exchange_n(&process->is_scanning, true, __ATOMIC_ACQUIRE);
}

/* In a child of fork the catalog has the parent's slots, until the rule tables are read again. */
static uint32_t take_slots_due(void)
{
	HOLD_LOCK;

	process_refresh();
	uint32_t slots = slots_due();

	__atomic_or_fetch(&process->dumped, slots, __ATOMIC_RELAXED);
	return slots;
}

void statedump_if_due(void)
{
	char name[THREAD_NAME_SIZE + 1] = "";

	if (!slots_due() || !start_scanning())
		return;
	uint32_t slots = take_slots_due();

	prctl(PR_GET_NAME, name);
	DUMP(slots, start, { 0 });
	DUMP(slots, procname, { 0, name });
	scan_mappings((struct scan){ .dumping = slots, .reports_changes = known_count });
	DUMP(slots, end, { 0 });
	STORE(process->is_scanning, false);
}

void sonde_trace_note_libraries(void)
{
	KEEP_ERRNO;

	if ((!SONDE_ENABLED(lttng_ust_lib, load) && !SONDE_ENABLED(lttng_ust_lib, unload)) ||
	    !start_scanning())
		return;
	scan_mappings((struct scan){ .reports_changes = true });
	STORE(process->is_scanning, false);
}
