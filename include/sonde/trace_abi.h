/*
 * The ABI between traced programs and libsonde-trace. Include <sonde/trace.h> instead.
 *
 * A program or shared object lists its call sites and events in one ELF section, and a constructor
 * registers that section with the library. A call site fires an event; the event describes the
 * fields. The library binds the two by name, so they may lie in different objects.
 *
 * A user's sessions have one generation number, in shared memory, that changes with every change to
 * them. A call site remembers the generation in which it was last found disabled. So a disabled
 * tracepoint costs one comparison, and no other process ever writes into the program.
 *
 * These layouts are fixed for libsonde-trace.so.1.
 */
#ifndef SONDE_TRACE_ABI_H
#define SONDE_TRACE_ABI_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SONDE_EXTERN extern "C"
extern "C" {
#else
#define SONDE_EXTERN extern
#endif

#define SONDE_EXPORTED __attribute__((visibility("default")))
#define SONDE_HIDDEN __attribute__((visibility("hidden")))
#define SONDE_UNTRACED __attribute__((no_instrument_function, unused))
#define SONDE_INLINE static __inline__ SONDE_UNTRACED __attribute__((always_inline))

#if defined(__has_attribute) && __has_attribute(noplt)
#define SONDE_DIRECT __attribute__((noplt))
#else
#define SONDE_DIRECT
#endif
#if defined(__OPTIMIZE__) && (defined(__clang__) || __GNUC__ >= 8)
#define SONDE_UNROLLED _Pragma("GCC unroll 16")
#define SONDE_MOST_UNROLLED 16
#else
#define SONDE_UNROLLED
#define SONDE_MOST_UNROLLED 0
#endif

enum sonde_trace_level {
	SONDE_EMERG,
	SONDE_ALERT,
	SONDE_CRIT,
	SONDE_ERR,
	SONDE_WARNING,
	SONDE_NOTICE,
	SONDE_INFO,
	SONDE_DEBUG_SYSTEM,
	SONDE_DEBUG_PROGRAM,
	SONDE_DEBUG_PROCESS,
	SONDE_DEBUG_MODULE,
	SONDE_DEBUG_UNIT,
	SONDE_DEBUG_FUNCTION,
	SONDE_DEBUG_LINE,
	SONDE_DEBUG
};

enum sonde_trace_kind {
	SONDE_KIND_END,
	SONDE_KIND_INTEGER,
	SONDE_KIND_FLOAT,
	SONDE_KIND_STRING,
	SONDE_KIND_ARRAY,
	SONDE_KIND_SEQUENCE
};

#define SONDE_FLAG_SIGNED 1
#define SONDE_FLAG_HEX 2
#define SONDE_FLAG_BIG_ENDIAN 4
#define SONDE_FLAG_TEXT 8
#define SONDE_FLAG_UNWRITTEN 16 /* for filters only, as LTTng's `nowrite` */

/* One label of an enumeration. A list of labels ends with a NULL name. */
struct sonde_trace_label {
	const char *name;
	uint64_t first;
	uint64_t last;
	int follows_previous;
};

struct sonde_trace_field {
	const char *name;
	uint8_t kind;
	uint8_t size; /* in bytes, of a number or of an element */
	uint8_t flags;
	uint8_t length_size; /* of a sequence */
	uint32_t count;	     /* of an array */
	const struct sonde_trace_label *labels;
};

struct sonde_trace_value {
	uint64_t number; /* or a float's bits, or a sequence's length */
	const void *data;
};

typedef void (*sonde_trace_probe)(void);

struct sonde_trace_event {
	const char *name;
	const struct sonde_trace_field *fields;
	const char *signature; /* of the probe */
	sonde_trace_probe probe;
	const char *uri;
	int level;
	void *state; /* private to the library */
};

struct sonde_trace_site {
	const uint64_t *generation;
	uint64_t quiet_generation;
	const char *name;
	const char *signature;
	struct sonde_trace_module *module;
	/* The rest is set by the library. */
	uint64_t live_generation;
	int (*refresh)(struct sonde_trace_site *site);
	sonde_trace_probe own_probe;
	sonde_trace_probe foreign_probe; /* in an object that may be unloaded first */
	uint64_t foreign_calls;		 /* calls of foreign_probe that are under way */
	void *state;
};

enum sonde_trace_entry_kind {
	SONDE_ENTRY_SITE = 1,
	SONDE_ENTRY_EVENT,
	SONDE_ENTRY_LEVEL,
	SONDE_ENTRY_URI
};

struct sonde_trace_entry {
	int kind;
	int level;
	void *object;
	const char *uri;
};

struct sonde_trace_module {
	size_t size; /* of this structure */
	struct sonde_trace_entry *entries;
	struct sonde_trace_entry *end;
	/* The rest is set by the library. */
	void (*unregister)(struct sonde_trace_module *module);
	struct sonde_trace_module *next;
};

struct sonde_trace_room {
	char *bytes;
	void *writer;
};

SONDE_EXPORTED void sonde_trace_register(struct sonde_trace_module *module);
/* Writes an event. With a NULL `caller`, the ip context is this call's return address. */
SONDE_EXPORTED void sonde_trace_emit(const struct sonde_trace_event *event, const void *caller,
				     const struct sonde_trace_value *values);
/*
 * The fast path: reserves `size` bytes, which the caller fills in and commits. If `bytes` comes
 * back NULL, call sonde_trace_emit() instead.
 */
SONDE_EXPORTED SONDE_DIRECT struct sonde_trace_room
sonde_trace_reserve(const struct sonde_trace_event *event, const void *caller, size_t size);
SONDE_EXPORTED SONDE_DIRECT void sonde_trace_commit(void *writer);
/* Emits the lttng_ust_lib events for libraries loaded and unloaded since the last call. */
SONDE_EXPORTED void sonde_trace_note_libraries(void);

/* For tracelog(), or with a NULL `file` for tracef(). */
SONDE_EXPORTED int sonde_trace_message_is_enabled(const char *file, int level);
SONDE_EXPORTED void sonde_trace_message(const char *file, int line, const char *function, int level,
					const char *format, ...)
	__attribute__((format(printf, 5, 6)));
SONDE_EXPORTED void sonde_trace_vmessage(const char *file, int line, const char *function,
					 int level, const char *format, va_list arguments)
	__attribute__((format(printf, 5, 0)));

/* The linker defines these bounds of the section in each object. */
extern struct sonde_trace_entry __start_sonde_trace_entries[] __attribute__((weak)) SONDE_HIDDEN;
extern struct sonde_trace_entry __stop_sonde_trace_entries[] __attribute__((weak)) SONDE_HIDDEN;
extern struct sonde_trace_module sonde_trace_this_module SONDE_HIDDEN;
struct sonde_trace_module sonde_trace_this_module
	__attribute__((weak)) = { sizeof(struct sonde_trace_module), __start_sonde_trace_entries,
				  __stop_sonde_trace_entries, 0, 0 };

SONDE_INLINE int sonde_trace_is_enabled(struct sonde_trace_site *site)
{
	uint64_t now = __atomic_load_n(__atomic_load_n(&site->generation, __ATOMIC_RELAXED),
				       __ATOMIC_RELAXED);

	if (__builtin_expect(now == __atomic_load_n(&site->quiet_generation, __ATOMIC_RELAXED), 1))
		return 0;
	return now == __atomic_load_n(&site->live_generation, __ATOMIC_ACQUIRE) ||
	       (site->refresh && site->refresh(site));
}

SONDE_INLINE uint64_t sonde_trace_float_bits(size_t size, double value)
{
	float narrow = (float)value;
	uint32_t narrow_bits;
	uint64_t bits;

	__builtin_memcpy(&narrow_bits, &narrow, sizeof(narrow_bits));
	__builtin_memcpy(&bits, &value, sizeof(bits));
	return size == sizeof(narrow) ? narrow_bits : bits;
}

/* Copies `size` bytes of a string. The last is a zero even if another thread changes the string. */
SONDE_INLINE void sonde_trace_copy_string(char *to, const char *text, size_t size)
{
	if (size > 16) {
		__builtin_memcpy(to, text, size);
	} else if (size >= 8) {
		__builtin_memcpy(to, text, 8);
		__builtin_memcpy(to + size - 8, text + size - 8, 8);
	} else if (size >= 4) {
		__builtin_memcpy(to, text, 4);
		__builtin_memcpy(to + size - 4, text + size - 4, 4);
	} else {
		to[0] = text[0];
		to[size / 2] = text[size / 2];
	}
	to[size - 1] = 0;
}

/* `fields` is constant, so for numbers and strings this compiles to a few stores. */
SONDE_INLINE void sonde_trace_write(const struct sonde_trace_event *event,
				    const struct sonde_trace_field *fields, const void *caller,
				    const struct sonde_trace_value *values, size_t count)
{
	struct sonde_trace_room room = { 0, 0 };
	size_t sizes[SONDE_MOST_UNROLLED + 1] = { 0 };
	int is_simple = count <= SONDE_MOST_UNROLLED;
	size_t size = 0;
	size_t i;

	count = is_simple ? count : 0;
	SONDE_UNROLLED
	for (i = 0; i < count; i++) {
		if (fields[i].kind == SONDE_KIND_STRING && values[i].data)
			sizes[i] = __builtin_strlen((const char *)values[i].data) + 1;
		else if (fields[i].kind <= SONDE_KIND_FLOAT && fields[i].size <= sizeof(uint64_t))
			sizes[i] = fields[i].size;
		is_simple &= sizes[i] && !(fields[i].flags & SONDE_FLAG_UNWRITTEN);
		size += sizes[i];
	}
	if (is_simple)
		room = sonde_trace_reserve(event, caller, size);
	if (__builtin_expect(!room.bytes, 0)) {
		sonde_trace_emit(event, caller, values);
		return;
	}
	SONDE_UNROLLED
	for (i = 0; i < count; i++) {
		if (fields[i].kind == SONDE_KIND_STRING && values[i].data)
			sonde_trace_copy_string(room.bytes, (const char *)values[i].data, sizes[i]);
		else
			__builtin_memcpy(room.bytes, &values[i].number, fields[i].size);
		room.bytes += sizes[i];
	}
	sonde_trace_commit(room.writer);
}

#ifdef __cplusplus
}

/* The values and the call are one expression, so that a temporary string lasts long enough. */
extern "C++" {
template <size_t count>
SONDE_INLINE void sonde_trace_write_list(const sonde_trace_event *event,
					 const sonde_trace_field *fields, const void *caller,
					 const sonde_trace_value (&values)[count])
{
	sonde_trace_write(event, fields, caller, values, count - 1);
}
}
#define SONDE_EMIT(event, layout, caller, fields)                                                  \
	sonde_trace_write_list(event, layout, caller, { SONDE_EACH(VALUE, fields){ 0, 0 } })
#else
#define SONDE_EMIT(event, layout, caller, fields)                                                  \
	sonde_trace_write(event, layout, caller,                                                   \
			  (const struct sonde_trace_value[]){ SONDE_EACH(VALUE, fields){ 0, 0 } }, \
			  sizeof(layout) / sizeof(*(layout)) - 1)
#endif

#define SONDE_PASTE(a, b) SONDE_PASTE_(a, b)
#define SONDE_PASTE_(a, b) a##b
#define SONDE_TEXT(...) SONDE_TEXT_(__VA_ARGS__)
#define SONDE_TEXT_(...) #__VA_ARGS__
#define SONDE_UNWRAP(...) __VA_ARGS__
#define SONDE_LAST(...) SONDE_LAST_(__VA_ARGS__)
#define SONDE_LAST_(...) __VA_ARGS__##_END
#define SONDE_NAME(what, provider, name) SONDE_NAME_(what, provider, name)
#define SONDE_NAME_(what, provider, name) sonde_##what##_##provider##___##name

/*
 * Fields are a sequence of tuples: (name, kind, size, flags, length size, count, labels, number,
 * data, parameters). Macros A and B take turns to expand them, and the name that is left over at
 * the end is pasted into one that expands to nothing.
 */
#define SONDE_EACH(what, fields) SONDE_LAST(SONDE_##what##_A fields)
#define SONDE_FIELD_A(...) SONDE_FIELD(__VA_ARGS__) SONDE_FIELD_B
#define SONDE_FIELD_B(...) SONDE_FIELD(__VA_ARGS__) SONDE_FIELD_A
#define SONDE_FIELD_A_END
#define SONDE_FIELD_B_END
#define SONDE_VALUE_A(...) SONDE_VALUE(__VA_ARGS__) SONDE_VALUE_B
#define SONDE_VALUE_B(...) SONDE_VALUE(__VA_ARGS__) SONDE_VALUE_A
#define SONDE_VALUE_A_END
#define SONDE_VALUE_B_END
#define SONDE_FIELD(name, kind, size, flags, length_size, count, labels, ...)                      \
	{ name, kind, size, flags, length_size, count, labels },
#define SONDE_VALUE(name, kind, size, flags, length_size, count, labels, number, data, ...)        \
	{ (uint64_t)(number), (const void *)(data) },
#define SONDE_FIELDS(fields)                                                                       \
	{                                                                                          \
		SONDE_EACH(FIELD, fields)                                                          \
		{                                                                                  \
			0, SONDE_KIND_END, 0, 0, 0, 0, 0                                           \
		}                                                                                  \
	}

#define SONDE_POINTER_CLASS 5
#define SONDE_SIGN(type)                                                                           \
	(__builtin_classify_type((type)0) != SONDE_POINTER_CLASS && (type)-1 < (type)1             \
		 ? SONDE_FLAG_SIGNED                                                               \
		 : 0)

#if defined(__has_attribute) && __has_attribute(retain)
#define SONDE_KEPT used, retain
#else
#define SONDE_KEPT used
#endif
#define SONDE_ENTRY(variable, kind, level, object, uri)                                            \
	static struct sonde_trace_entry variable                                                   \
		__attribute__((SONDE_KEPT, section("sonde_trace_entries"),                         \
			       aligned(8))) = { kind, level, object, uri };

/* Until a call site is registered, it compares quiet_generation with itself, and so is disabled. */
#define SONDE_SITE(provider, name, signature)                                                      \
	struct sonde_trace_site SONDE_NAME(                                                        \
		site, provider, name) = { &SONDE_NAME(site, provider, name).quiet_generation,      \
					  0,                                                       \
					  SONDE_TEXT(provider) ":" SONDE_TEXT(name),               \
					  signature,                                               \
					  &sonde_trace_this_module,                                \
					  0,                                                       \
					  0,                                                       \
					  0,                                                       \
					  0,                                                       \
					  0,                                                       \
					  0 };                                                     \
	SONDE_ENTRY(SONDE_NAME(site_entry, provider, name), SONDE_ENTRY_SITE, 0,                   \
		    &SONDE_NAME(site, provider, name), 0)

#define SONDE_EVENT_OBJECT(provider, name, fields, signature, probe, uri, level)                   \
	static struct sonde_trace_event SONDE_NAME(event, provider, name) = {                      \
		SONDE_TEXT(provider) ":" SONDE_TEXT(name), fields, signature, probe, uri, level, 0 \
	};                                                                                         \
	SONDE_ENTRY(SONDE_NAME(event_entry, provider, name), SONDE_ENTRY_EVENT, 0,                 \
		    &SONDE_NAME(event, provider, name), 0)

/* The priority runs these before the program's own constructors, and after its destructors. */
#define SONDE_REGISTRATION(tag, priority, how)                                                     \
	static SONDE_UNTRACED                                                                      \
		__attribute__((constructor(priority))) void sonde_trace_load_##tag(void)           \
	{                                                                                          \
		if (!sonde_trace_this_module.unregister)                                           \
			how(&sonde_trace_this_module);                                             \
	}                                                                                          \
	static SONDE_UNTRACED                                                                      \
		__attribute__((destructor(priority))) void sonde_trace_unload_##tag(void)          \
	{                                                                                          \
		if (sonde_trace_this_module.unregister)                                            \
			sonde_trace_this_module.unregister(&sonde_trace_this_module);              \
	}

#endif
