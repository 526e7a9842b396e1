/* Every kind of field, under LTTng's older names. */
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER kinds
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "./kinds_tp.h"

#if !defined(KINDS_TP_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define KINDS_TP_H
#include <lttng/tracepoint.h>
#include <stdbool.h>
#include <stdint.h>

/* clang-format off */
TRACEPOINT_ENUM(kinds, colour, TP_ENUM_VALUES(
	ctf_enum_auto("none") ctf_enum_value("red", 1) ctf_enum_range("some", 5, 9) ctf_enum_auto("ten")
	ctf_enum_value("below", -3) ctf_enum_value("six", 6)))

TRACEPOINT_EVENT(kinds, numbers, TP_ARGS(int, n, bool, truth, double, real), TP_FIELDS(
	ctf_integer(char, tiny, n) ctf_integer(bool, truth, truth) ctf_integer(uint64_t, wide, n)
	ctf_integer_hex(int, hex, -n) ctf_integer_hex(void *, pointer, (void *)(intptr_t)n)
	ctf_integer_network(int, network, n) ctf_integer_network_hex(short, network_hex, n)
	ctf_float(float, narrow, real) ctf_float(double, real, real)
	ctf_enum(kinds, colour, int, colour, n)))
TRACEPOINT_LOGLEVEL(kinds, numbers, TRACE_WARNING)

TRACEPOINT_EVENT(kinds, rows, TP_ARGS(const short *, items, size_t, count, const char *, text), TP_FIELDS(
	ctf_array(short, array, items, 2) ctf_array_hex(short, array_hex, items, 2)
	ctf_array_network(short, array_network, items, 2)
	ctf_array_network_hex(short, array_network_hex, items, 2) ctf_array_text(char, array_text, text, 4)
	ctf_sequence(short, sequence, items, size_t, count)
	ctf_sequence_hex(short, sequence_hex, items, uint8_t, count)
	ctf_sequence_network(short, sequence_network, items, unsigned, count)
	ctf_sequence_network_hex(short, sequence_network_hex, items, uint16_t, count)
	ctf_sequence_text(char, sequence_text, text, size_t, count)
	ctf_integer_nowrite(int, hidden, count) ctf_string_nowrite(hidden_text, text)
	ctf_float_nowrite(double, hidden_real, count) ctf_array_nowrite(short, hidden_array, items, 2)
	ctf_sequence_text_nowrite(char, hidden_sequence, text, size_t, count)))
TRACEPOINT_MODEL_EMF_URI(kinds, rows, "about:rows")

TRACEPOINT_EVENT_CLASS(kinds, said, TP_ARGS(const char *, text), TP_FIELDS(ctf_string(string, text)))
TRACEPOINT_EVENT_INSTANCE(kinds, said, asked, TP_ARGS(const char *, text))
TRACEPOINT_EVENT_INSTANCE(kinds, said, answered, TP_ARGS(const char *, text))
TRACEPOINT_LOGLEVEL(kinds, answered, TRACE_INFO)

TRACEPOINT_EVENT(TRACEPOINT_PROVIDER, bare, TP_ARGS(void), TP_FIELDS())
/* clang-format on */

#endif
#include <lttng/tracepoint-event.h>
