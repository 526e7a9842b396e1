#include "runtimes/hotspot/frames_x86_64.h"

#include <string.h>

#define PUSH_RBP 0x55
#define POP_RBP 0x5d
#define RETURN 0xc3
/* A frame is built within this many bytes of code. */
#define PROLOGUE_REACH 32

/* An instruction's first bytes, and its whole size. */
struct pattern {
	const char *start;
	size_t size;
};

static bool has_at(struct code_point point, size_t offset, const char *bytes)
{
	return offset <= point.code.size && strlen(bytes) <= point.code.size - offset &&
	       !memcmp(point.code.data + offset, bytes, strlen(bytes));
}

enum hotspot_stage hotspot_stage_in_prologue(struct code_point point)
{
	/* sub rsp, with an imm8 and with an imm32 */
	for (size_t back = 4; back <= MIN(point.offset, PROLOGUE_REACH); back++) {
		if (has_at(point, point.offset - back, "\x48\x83\xec") ||
		    (back >= 7 && has_at(point, point.offset - back, "\x48\x81\xec")))
			return HOTSPOT_FRAME_UNSAVED;
	}
	/* What follows the push is that sub, or mov rbp, rsp. */
	if (point.offset && point.code.data[point.offset - 1] == PUSH_RBP &&
	    has_at(point, point.offset, "\x48"))
		return HOTSPOT_FRAME_PUSHED;
	return point.offset >= 4 && has_at(point, point.offset - 4, "\x55\x48\x8b\xec")
		       ? HOTSPOT_FRAME_PUSHED
		       : HOTSPOT_FRAME_NONE;
}

/* Between the frame's end and the return, a method polls for a safepoint. */
static bool returns_from(struct code_point point, size_t offset)
{
	static const struct pattern polls[] = {
		{ "\x49\x3b\xa7", 7 }, { "\x49\x3b\x67", 4 }, { "\x0f\x87", 6 },
		{ "\x85\x05", 6 },     { "\x4d\x8b\x97", 7 }, { "\x49\xba", 10 },
		{ "\x41\x85\x02", 3 },
	};

	for (size_t i = 0; i < COUNT_OF(polls); i++)
		offset += has_at(point, offset, polls[i].start) ? polls[i].size : 0;
	return offset < point.code.size && point.code.data[offset] == RETURN;
}

enum hotspot_stage hotspot_stage_in_body(struct code_point point)
{
	if (point.offset < point.code.size && point.code.data[point.offset] == POP_RBP)
		return HOTSPOT_FRAME_PUSHED;
	return returns_from(point, point.offset) ? HOTSPOT_FRAME_NONE : HOTSPOT_FRAME_WHOLE;
}

/* The interpreter leaves a frame by pop r13; mov rsp, rbx; jmp r13. */
enum hotspot_stage hotspot_stage_in_interpreter(struct code_point point)
{
	if (has_at(point, point.offset, "\x41\x5d\x48\x8b\xe3"))
		return HOTSPOT_FRAME_NONE;
	return has_at(point, point.offset, "\x48\x8b\xe3\x41\xff\xe5") ||
			       has_at(point, point.offset, "\x41\xff\xe5")
		       ? HOTSPOT_FRAME_POPPED
		       : HOTSPOT_FRAME_WHOLE;
}
