/* A recording; or the blocks of one chunk, as no mutation would get past the checksums. */
#include <zstd.h>

#include "base/buffer.h"
#include "fuzz.h"
#include "recording/format.h"

static void wrap(const uint8_t *blocks, size_t size, struct buffer *file)
{
	const struct recording_header header = { RECORDING_MAGIC, RECORDING_VERSION, 0 };
	struct chunk_header chunk = { CHUNK_MAGIC, .unpacked_size = (uint32_t)size };
	LOCAL_BUFFER(packed);
	size_t room = ZSTD_compressBound(size);

	packed.size = ZSTD_compress(buffer_room(&packed, room), room, blocks, size, 1);
	chunk.stored_size = (uint32_t)packed.size;
	chunk.payload_checksum = recording_checksum(packed.data, packed.size);
	chunk.header_checksum = chunk_header_checksum(&chunk);
	buffer_append(file, &header, sizeof(header));
	buffer_append(file, &chunk, sizeof(chunk));
	buffer_append(file, packed.data, packed.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	LOCAL_BUFFER(file);

	if (size && *data == (uint8_t)*RECORDING_MAGIC)
		buffer_append(&file, data, size);
	else
		wrap(data, size, &file);
	fuzz_any_view(fuzz_file("input", (struct span){ (const uint8_t *)file.data, file.size }),
		      size);
	return 0;
}
