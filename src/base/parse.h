/*
 * Parses numbers, sizes, durations and lists from the command line. Each function takes the whole
 * text or fails.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

bool parse_unsigned(const char *text, uint64_t *value);
/* A finite number that is not negative. */
bool parse_decimal(const char *text, double *value);
/* Bytes, with an optional K, M or G. */
bool parse_size(const char *text, uint64_t *bytes);
/* Seconds with an optional fraction, and an optional us, ms, s, m or h. */
bool parse_duration(const char *text, uint64_t *nanoseconds);
/* Adds the numbers of "1,4-6", none above `highest`, and leaves `ids` sorted and distinct. */
bool parse_id_list(const char *text, uint32_t highest, id_vector *ids);
/* Adds the items of a comma-separated list. Commas inside brackets belong to their item. */
void parse_text_list(const char *text, struct arena *arena, text_vector *items);

/* Splits at blanks, with quotes and backslashes as in a shell. The list ends with NULL. */
bool parse_words(const char *text, struct arena *arena, char ***words);

int compare_ids(const void *left, const void *right);
void id_list_sort_distinct(id_vector *ids);
bool id_list_contains(const id_vector *ids, uint32_t id);
