/* Reads a Java method's names and line numbers from HotSpot's Method and ConstMethod. */
#pragma once

#include "runtimes/hotspot/vm.h"

/* All zeroes is empty. */
struct java_method {
	struct buffer holder; /* "java/lang/String" */
	struct buffer name;
	struct buffer signature;
	struct buffer file;
	struct buffer lines;
	uint64_t bytecodes; /* their address */
	uint32_t bytecode_count;
};

void java_method_deinit(struct java_method *method);

static inline size_t java_method_size(const struct java_method *method)
{
	return sizeof(*method) + method->holder.capacity + method->name.capacity +
	       method->signature.capacity + method->file.capacity + method->lines.capacity;
}

/* Fills an empty `method`. False if there is none at that address. */
bool java_method_read(struct jvm *jvm, uint64_t address, struct java_method *method);
/* The line of a bytecode index; 0 if the method has no line number table. */
uint32_t java_method_line(const struct jvm *jvm, const struct java_method *method,
			  uint32_t bytecode);
/* Appends "java.lang.String". A lambda's class loses the number that differs in each run. */
void java_method_append_class(const struct java_method *method, struct buffer *out);
/* Appends "java/lang/String.java", or nothing if the class does not name its source file. */
void java_method_append_path(const struct java_method *method, struct buffer *out);
/* Appends "(int, java.lang.String[])". */
void java_method_append_parameters(const struct java_method *method, struct buffer *out);
