/* What runtimes say about their code: perf maps as they grow, jitdump, and Python's line tables. */
#include <unistd.h>

#include "base/file.h"
#include "fuzz.h"
#include "runtimes/perf_map/jitdump.h"
#include "runtimes/python/lines.h"

#define STEP 0x80
#define END 0x2000
#define OLDEST_PYTHON 9
#define NEWEST_LINE_TABLE 11

static void check(const struct perf_map *map)
{
	for (uint64_t address = 0; address < END; address += STEP) {
		const struct perf_map_entry *entry = perf_map_find(map, address);

		fuzz_require(!entry ||
			     (entry->start <= address && address < entry->end && *entry->name));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(perf_map_deinit) struct perf_map map = { 0 };
	CLEANUP(jitdump_deinit)
	struct jitdump dump = { .fd = file_from_memory((struct span){ data, size / 2 }) };

	for (int is_final = 0; is_final <= 1; is_final++) {
		perf_map_update(&map, dump.fd, is_final);
		jitdump_advance(&dump, is_final ? UINT64_MAX : STEP);
		check(&map);
		check(&dump.code);
		file_write_all(dump.fd, data + size / 2, size - size / 2);
	}
	for (unsigned version = OLDEST_PYTHON; version <= NEWEST_LINE_TABLE; version++)
		python_line_at(cursor_over(data, size), version, 1, size);
	return 0;
}
