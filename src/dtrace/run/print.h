/* DTrace's text output: printf() formats, traced values, and aggregations. */
#pragma once

#include "dtrace/run/aggregations.h"

#define D_SHELL_VARIABLE "SONDE_TEXT_"

/* It owns its strings. */
typedef VECTOR(char *) d_environment;

struct d_printer {
	const struct d_script *script;
	struct d_symbolizer *symbolizer;
	struct buffer *out;
	/* For a shell command, gets "NAME=TEXT" for each text that a traced process may have
	 * chosen. */
	d_environment *variables;
	bool keeps_bytes; /* since JSON will escape them */
};

/* One aggregation's part in a line. */
struct d_cell {
	const struct d_table *table;
	const struct d_row *row; /* NULL if it lacks the line's keys */
};

struct d_line {
	const struct d_value *values;
	const struct d_cell *cells;
	size_t cell_count;
};

/* printf.c */
void d_print_format(const struct d_printer *printer, const d_format *format, struct d_line line);
/* A line for each frame, indented. */
void d_print_frames(const struct d_printer *printer, struct span frames, int indent);

/* print.c */
void d_print_traced(const struct d_printer *printer, const struct d_value *value);
/* An aggregation's line in the default format. */
void d_print_line(const struct d_printer *printer, struct d_line line);

/* Several aggregations joined by their keys, and sorted as the options say. */
struct d_join {
	VECTOR(struct d_cell) cells;
	VECTOR(size_t) starts; /* of each line's cells */
	size_t width;
	const struct d_options *options;
};

/* join.c */
void d_join_init(struct d_join *join, const struct d_options *options,
		 struct d_table *const *tables, size_t count);
void d_join_deinit(struct d_join *join);
struct d_line d_join_line(const struct d_join *join, size_t index);
