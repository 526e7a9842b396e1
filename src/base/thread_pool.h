/* A fork-join thread pool: workers help the calling thread with one job at a time. */
#pragma once

#include "base/common.h"

struct thread_pool;

/* A worker takes tasks from `context`, and returns when none is left. */
typedef void (*pool_work)(void *context, size_t thread);

struct thread_pool *thread_pool_create(void);
void thread_pool_destroy(struct thread_pool *pool);

/*
 * Calls `work` as thread 0, and on up to `helper_count` others, numbered from 1. Those that get no
 * CPU before the first call returns are left out. Returns when all calls have.
 */
void thread_pool_run(struct thread_pool *pool, size_t helper_count, pool_work work, void *context);
