#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"

#define PLT_SUFFIX "@plt"
/* The demanglers use stack in proportion to the symbol's length. */
#define LONGEST_SYMBOL (16 * KIB)
/* A short symbol can refer back to itself until its name is gigabytes long. */
#define LONGEST_NAME (60 * KIB)

static void cut_compiler_suffix(char *name)
{
	static const char *const suffixes[] = { ".cold",     ".isra", ".part",	     ".constprop",
						".lto_priv", ".llvm", ".localalias", ".__uniq" };

	for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
			if (dot == name || !text_starts_with(dot, suffixes[i]))
				continue;
			char after = dot[strlen(suffixes[i])];

			if (after == '\0' || after == '.') {
				*dot = '\0';
				return;
			}
		}
	}
}

struct expansion {
	struct buffer *name;
	jmp_buf too_long;
};

static void collect(const char *text, size_t length, void *context)
{
	struct expansion *expansion = context;

	if (expansion->name->size + length > LONGEST_NAME)
		longjmp(expansion->too_long, 1);
	buffer_append(expansion->name, text, length);
}

static bool expand(const char *symbol, struct buffer *name)
{
	const int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP;
	struct expansion expansion = { .name = name };

	if (*symbol != '_' || strlen(symbol) > LONGEST_SYMBOL)
		return false;
	if (setjmp(expansion.too_long))
		return false;
	/* Rust first: its older names are valid C++ names too, with a hash as their last part. */
	if (rust_demangle_callback(symbol, options, collect, &expansion))
		return true;
	name->size = 0;
	return cplus_demangle_v3_callback(symbol, options | DMGL_NO_RECURSE_LIMIT, collect,
					  &expansion);
}

const char *demangle(struct arena *arena, const char *symbol)
{
	AUTO_FREE char *bare = string_copy(symbol);
	char *version = strchr(bare + !!*bare, '@');
	LOCAL_BUFFER(name);

	if (version)
		*version = '\0';
	cut_compiler_suffix(bare);
	if (!expand(bare, &name)) {
		name.size = 0;
		buffer_append_text(&name, bare);
	}
	if (text_ends_with(symbol, PLT_SUFFIX))
		buffer_append_text(&name, PLT_SUFFIX);
	return arena_copy_text(arena, buffer_text(&name), name.size);
}
