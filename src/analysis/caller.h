/* The one function that best says where in a program a stack is. */
#pragma once

#include "analysis/frames.h"

#define NO_STACK_NAME "[no stack]"

/*
 * The innermost function outside the kernel and the language's own libraries; failing that, the
 * innermost outside the kernel; failing that, outside the scheduler.
 */
string_id caller_of_stack(struct frame_cache *cache, stack_id stack);
