/* Formats and parses integers in a signal handler, where printf() and strtoll() are not safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Writes the number in that base, and a zero byte after it. Returns the zero byte's address. */
static inline char *put_number(char *at, uint64_t number, unsigned base)
{
	char *end = at + 1;

	for (uint64_t rest = number / base; rest; rest /= base)
		end++;
	*end = '\0';
	for (char *digit = end; digit > at; number /= base)
		*--digit = "0123456789abcdef"[number % base];
	return end;
}

/* Parses the next decimal number in the text, modulo 2^64, and advances past it. 0 if none. */
static inline uint64_t take_number(const char **text)
{
	uint64_t number = 0;

	*text += strcspn(*text, "-0123456789");
	bool is_negative = **text == '-';

	for (*text += is_negative; **text >= '0' && **text <= '9'; ++*text)
		number = number * 10 + (uint64_t)(**text - '0');
	return is_negative ? -number : number;
}
