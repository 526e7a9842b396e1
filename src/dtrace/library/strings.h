/* The BPF library's subroutines on strings, and its conversions of numbers and addresses. */
#pragma once

#include "dtrace/library/library.h"

/* The arguments of a subroutine that returns a string. */
struct string_call {
	__u64 result;
	__u64 source;
	__s64 first;
	__s64 second;
};

long d_strlen(__u64 scratch)
{
	return (long)length_of(scratch, ((volatile struct d_call *)at(scratch))->arguments[0]);
}

struct compare_call {
	__u64 left;
	__u64 right;
	__s64 order;
};

STEP(compare_byte, struct compare_call)
{
	__u8 left = byte_at(call->left++);

	call->order = (__s64)left - byte_at(call->right++);
	return call->order || !left;
}

/* A null string comes before all others. */
long d_compare(__u64 scratch)
{
	volatile struct compare_call *call = at(scratch);
	long left_is_null = *(__u64 *)at(call->left) == D_NULL_STRING;
	long right_is_null = *(__u64 *)at(call->right) == D_NULL_STRING;

	if (left_is_null || right_is_null)
		return right_is_null - left_is_null;
	repeat(compare_byte, scratch);
	return call->order;
}

long d_strjoin(__u64 scratch)
{
	volatile struct string_call *call = at(scratch);
	__u64 end = copy_text(scratch, call->result, call->source, string_size());

	copy_text(scratch, end, (__u64)call->first, string_size() - (end - call->result));
	return 0;
}

/* A negative start counts from the end. A negative count leaves that many out at the end. */
long d_substr(__u64 scratch)
{
	volatile struct string_call *call = at(scratch);
	__s64 length = (__s64)length_of(scratch, call->source);
	__s64 start = call->first < 0 ? call->first + length : call->first;
	__s64 end = call->second < 0 ? length + call->second : start + call->second;

	if (start < 0)
		start = 0;
	if (start < length && end > start)
		copy_text(scratch, call->result, call->source + (__u64)start, (__u64)(end - start));
	return 0;
}

struct search_call {
	__u64 text;
	__u64 wanted;
	__s64 position; /* -1 if there is no match */
	__s64 direction;
	__s64 last; /* the last position at which a match could start */
	__u64 matched;
};

STEP(match_byte, struct search_call)
{
	if (call->position < 0 || call->position > call->last) {
		call->position = -1;
		return DONE;
	}
	__u8 wanted = byte_at(call->wanted + call->matched);

	if (!wanted)
		return DONE;
	if (wanted == byte_at(call->text + (__u64)call->position + call->matched++))
		return GO_ON;
	call->matched = 0;
	call->position += call->direction;
	return GO_ON;
}

long d_search(__u64 scratch)
{
	volatile struct search_call *call = at(scratch);

	call->last = (__s64)length_of(scratch, call->text);
	call->last -= (__s64)length_of(scratch, call->wanted);
	call->matched = 0;
	if (call->position < 0 && (call->direction > 0 || !byte_at(call->wanted)))
		call->position = 0;
	if (call->position > call->last && (call->direction < 0 || !byte_at(call->wanted)))
		call->position = call->last;
	return bpf_loop(STEP_LIMIT, match_byte, &scratch, 0) < STEP_LIMIT ? call->position
									  : D_GAVE_UP;
}

long d_character(__u64 scratch)
{
	volatile struct string_call *call = at(scratch);

	set_byte(call->result, call->source);
	return 0;
}

/* Adds `second` to each of the 26 letters that begin at `first`. */
STEP(shift_letter, struct string_call)
{
	__u8 byte = byte_at(call->source++);
	int is_letter = (__u64)(byte - call->first) <= 'z' - 'a';

	set_byte(call->result++, (__u64)(byte + (is_letter ? call->second : 0)));
	return !byte;
}

long d_shift_case(__u64 scratch)
{
	repeat(shift_letter, scratch);
	return 0;
}

struct strtok_call {
	__u64 result;
	__u64 source; /* a null string continues the last one */
	__u64 delimiters;
	__u64 rest; /* the firing's copy of the string, after a word with the position in it */
	__u64 next;
	__u64 delimiter;
	__u64 length;
};

STEP(try_delimiter, struct strtok_call)
{
	__u8 byte = byte_at(call->next);
	__u8 delimiter = byte_at(call->delimiter++);

	if (!byte || (byte == delimiter && call->length))
		return DONE;
	if (delimiter && byte != delimiter)
		return GO_ON;
	if (!delimiter)
		set_byte(call->result + call->length++, byte);
	call->next++;
	call->delimiter = call->delimiters;
	return GO_ON;
}

long d_strtok(__u64 scratch)
{
	volatile struct strtok_call *call = at(scratch);
	volatile __u64 *used = at(call->rest);
	__u64 text = call->rest + sizeof(*used);

	if (*(__u64 *)at(call->source) != D_NULL_STRING) {
		set_byte(copy_text(scratch, text, call->source, string_size()), 0);
		*used = 0;
	}
	call->next = text + *used;
	call->delimiter = call->delimiters;
	call->length = 0;
	repeat(try_delimiter, scratch);
	*used = call->next - text;
	if (!call->length)
		*(__u64 *)at(call->result) = D_NULL_STRING;
	return 0;
}

#define HIGHEST_BASE 36
#define LETTER_DIGITS_START 10

static __always_inline __u64 digit_character(__u64 digit)
{
	return digit < LETTER_DIGITS_START ? '0' + digit : 'a' + digit - LETTER_DIGITS_START;
}

struct lltostr_call {
	__u64 result;
	__u64 number;
	__u64 base;
	__u64 unit; /* the value of the next digit's position */
	__u64 length;
};

STEP(raise_unit, struct lltostr_call)
{
	if (call->number / call->unit < call->base)
		return DONE;
	call->unit *= call->base;
	return GO_ON;
}

static __always_inline void spell(volatile struct lltostr_call *call, __u64 character)
{
	if (call->length < string_size())
		set_byte(call->result + call->length++, character);
}

STEP(spell_digit, struct lltostr_call)
{
	spell(call, digit_character(call->number / call->unit % call->base));
	call->unit /= call->base;
	return !call->unit;
}

/* Only base 10 has a sign, and bases 8 and 16 have C's prefixes. A wrong base gives null. */
long d_lltostr(__u64 scratch)
{
	volatile struct lltostr_call *call = at(scratch);

	call->unit = 1;
	call->length = 0;
	if (call->base < 2 || call->base > HIGHEST_BASE) {
		*(__u64 *)at(call->result) = D_NULL_STRING;
		return 0;
	}
	if (call->base == 10 && (__s64)call->number < 0) {
		call->number = -call->number;
		spell(call, '-');
	}
	if (call->base == 16 || (call->base == 8 && call->number))
		spell(call, '0');
	if (call->base == 16)
		spell(call, 'x');
	repeat(raise_unit, scratch);
	repeat(spell_digit, scratch);
	return 0;
}

struct strtoll_call {
	__u64 next;
	__u64 base;
	__u64 number;
};

STEP(skip_blank, struct strtoll_call)
{
	if (byte_at(call->next) != ' ' && byte_at(call->next) != '\t')
		return DONE;
	call->next++;
	return GO_ON;
}

STEP(read_digit, struct strtoll_call)
{
	__u64 byte = byte_at(call->next++);
	__u64 letter = (byte | ('a' - 'A')) - 'a';
	__u64 digit = byte - '0' <= 9 ? byte - '0' : letter + LETTER_DIGITS_START;

	if (digit >= call->base || (byte - '0' > 9 && letter > 'z' - 'a'))
		return DONE;
	call->number = call->number * call->base + digit;
	return GO_ON;
}

long d_strtoll(__u64 scratch)
{
	volatile struct strtoll_call *call = at(scratch);

	repeat(skip_blank, scratch);
	__u8 sign = byte_at(call->next);

	call->next += sign == '-' || sign == '+';
	int has_zero = byte_at(call->next) == '0';
	int has_prefix = has_zero && (byte_at(call->next + 1) | ('a' - 'A')) == 'x';

	if (!call->base)
		call->base = has_prefix ? 16 : has_zero ? 8 : 10;
	if (call->base == 16 && has_prefix)
		call->next += 2;
	call->number = 0;
	repeat(read_digit, scratch);
	return (long)(sign == '-' ? -call->number : call->number);
}

#define ADDRESS_GROUPS 8

struct ipv6_call {
	__u64 result;
	__u64 halves[2]; /* of an IPv6 address, each with its first group on top */
	__u64 group;
	__u64 run;
	__u64 gap; /* where the longest run of zeroes starts */
	__u64 gap_size;
};

static __always_inline __u64 take_group(volatile struct ipv6_call *call)
{
	__u64 group = call->group++;

	return (group < 4 ? call->halves[0] : call->halves[1]) >> (3 - group % 4) * 16 & 0xffff;
}

STEP(find_gap, struct ipv6_call)
{
	call->run = take_group(call) ? 0 : call->run + 1;
	if (call->run > call->gap_size) {
		call->gap_size = call->run;
		call->gap = call->group - call->run;
	}
	return call->group == ADDRESS_GROUPS;
}

STEP(spell_group, struct ipv6_call)
{
	int is_in_gap = call->gap_size > 1 && call->group - call->gap < call->gap_size;

	if (is_in_gap ? call->group == call->gap : call->group != 0)
		set_byte(call->result++, ':');
	__u64 group = take_group(call);

	if (is_in_gap && call->group == ADDRESS_GROUPS)
		set_byte(call->result++, ':');
	for (int shift = 12; shift >= 0 && !is_in_gap; shift -= 4) {
		if (group >> shift || !shift)
			set_byte(call->result++, digit_character(group >> shift & 0xf));
	}
	return call->group == ADDRESS_GROUPS;
}

/* Formats an IPv6 address as RFC 5952 does. The result needs room for 39 characters. */
long d_spell_ipv6(__u64 scratch)
{
	volatile struct ipv6_call *call = at(scratch);

	call->group = call->run = call->gap_size = 0;
	repeat(find_gap, scratch);
	call->group = 0;
	repeat(spell_group, scratch);
	return 0;
}
