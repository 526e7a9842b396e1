#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define PLT_SUFFIX "@plt"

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

const char *demangle(struct arena *arena, const char *symbol)
{
	const int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP;
	AUTO_FREE char *bare = string_copy(symbol);
	char *version = strchr(bare + !!*bare, '@');

	if (version)
		*version = '\0';
	cut_compiler_suffix(bare);
	/* Rust first: its older names are valid C++ names too, with a hash as their last part. */
	AUTO_FREE char *plain = rust_demangle(bare, options);

	if (!plain)
		plain = cplus_demangle_v3(bare, options);
	AUTO_FREE char *whole = string_format("%s%s", plain ? plain : bare,
					      text_ends_with(symbol, PLT_SUFFIX) ? PLT_SUFFIX : "");

	return arena_copy_text(arena, whole, strlen(whole));
}
