/*
 * How Sonde escapes a raw byte in a JSON string. Readers cannot take it from base/json.h, whose
 * names clash with json-c's.
 */
#pragma once

/* Precedes the two hex digits of a byte that is not UTF-8: a NUL, a backslash and an x, escaped. */
#define JSON_BYTE_MARK "\\u0000\\\\x"
