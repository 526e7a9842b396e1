#include "formats/ctf/packets.h"

#define HEADER_SIZE sizeof(struct ctf_packet_header)

void ctf_packets_deinit(struct ctf_packets *packets)
{
	buffer_deinit(&packets->bytes);
	vector_deinit(&packets->counts);
}

static size_t rest_of_page(const struct ctf_packets *packets)
{
	return CTF_PAGE - (packets->offset + packets->bytes.size) % CTF_PAGE;
}

void ctf_packets_close(struct ctf_packets *packets, bool pads)
{
	struct buffer *bytes = &packets->bytes;

	if (!packets->is_open)
		return;
	size_t padding = pads || packets->room < 2 * HEADER_SIZE ? packets->room : 0;

	packets->header.content_bits = 8 * (bytes->size - packets->start);
	packets->header.packet_bits = packets->header.content_bits + 8 * padding;
	memcpy(bytes->data + packets->start, &packets->header, HEADER_SIZE);
	memset(bytes->data + bytes->size, 0, padding);
	bytes->size += padding;
	vector_push(&packets->counts, packets->event_count);
	packets->header.number++;
	packets->room = packets->event_count = packets->is_open = 0;
}

/* The buffers may have been reallocated since `earlier` was copied. */
void ctf_packets_rewind(struct ctf_packets *packets, struct ctf_packets earlier)
{
	packets->bytes.size = earlier.bytes.size;
	packets->counts.count = earlier.counts.count;
	earlier.bytes = packets->bytes;
	earlier.counts = packets->counts;
	*packets = earlier;
}

static void start_packet(struct ctf_packets *packets, uint64_t time, size_t size)
{
	size_t whole = rest_of_page(packets);

	if (whole < HEADER_SIZE + size)
		whole += (HEADER_SIZE + size - whole + CTF_PAGE - 1) / CTF_PAGE * CTF_PAGE;
	buffer_room(&packets->bytes, whole + SPARE_BYTES);
	packets->header.begin = packets->header.end = time;
	packets->start = packets->bytes.size;
	packets->bytes.size += HEADER_SIZE;
	packets->room = whole - HEADER_SIZE;
	packets->is_open = true;
}

void ctf_packets_open(struct ctf_packets *packets, uint64_t time, size_t size)
{
	ctf_packets_close(packets, HEADER_SIZE + size > packets->room);
	if (HEADER_SIZE + size > rest_of_page(packets) && rest_of_page(packets) < CTF_PAGE) {
		start_packet(packets, time, 0);
		ctf_packets_close(packets, true);
	}
	start_packet(packets, time, size);
}

void ctf_packets_add_empty(struct ctf_packets *packets, uint64_t time)
{
	ctf_packets_open(packets, time, 0);
	ctf_packets_close(packets, false);
}

void ctf_packets_add_first(struct ctf_packets *packets, uint64_t time)
{
	uint64_t discarded = packets->header.discarded;

	packets->header.discarded = 0;
	ctf_packets_add_empty(packets, time);
	packets->header.discarded = discarded;
}
