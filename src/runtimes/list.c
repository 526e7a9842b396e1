/*
 * The table of runtimes, from the list in meson.build. The layers below declare the parts that they
 * use, and this file defines them, so those layers include nothing of any runtime.
 */
#include "runtimes/list.h"

#include "unwind/runtime.h"

#define DECLARE(name) extern const struct runtime_kind name##_runtime;
#define ADDRESS(name) &name##_runtime,

EACH_RUNTIME(DECLARE)

const struct runtime_kind *const runtime_kinds[] = { EACH_RUNTIME(ADDRESS) };
const size_t runtime_kind_count = COUNT_OF(runtime_kinds);

_Static_assert(COUNT_OF(runtime_kinds) <= RUNTIME_KIND_LIMIT, "raise RUNTIME_KIND_LIMIT");

const struct language *language_at(size_t index)
{
	return index < runtime_kind_count ? &runtime_kinds[index]->language : NULL;
}

const struct function_table_reader *function_table_reader_at(size_t index)
{
	return index < runtime_kind_count ? &runtime_kinds[index]->function_table : NULL;
}
