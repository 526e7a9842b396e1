#include "base/thread_pool.h"

#include <pthread.h>

#include "base/vector.h"

struct thread_pool {
	VECTOR(pthread_t) threads;
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	pthread_cond_t is_done;
	/* The rest is under the lock. */
	pool_work work;
	void *context;
	size_t wanted_count;
	size_t joined_count;
	size_t busy_count;
	bool is_stopping;
};

static void *help(void *context)
{
	struct thread_pool *pool = context;

	pthread_mutex_lock(&pool->lock);
	while (!pool->is_stopping) {
		if (pool->joined_count >= pool->wanted_count) {
			pthread_cond_wait(&pool->has_work, &pool->lock);
			continue;
		}
		size_t number = ++pool->joined_count;

		pool->busy_count++;
		pthread_mutex_unlock(&pool->lock);
		pool->work(pool->context, number);
		pthread_mutex_lock(&pool->lock);
		if (!--pool->busy_count)
			pthread_cond_signal(&pool->is_done);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

struct thread_pool *thread_pool_create(void)
{
	struct thread_pool *pool = NEW(struct thread_pool);

	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->has_work, NULL);
	pthread_cond_init(&pool->is_done, NULL);
	return pool;
}

void thread_pool_destroy(struct thread_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->is_stopping = true;
	pthread_cond_broadcast(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
	vector_each(thread, &pool->threads)
		pthread_join(*thread, NULL);
	pthread_cond_destroy(&pool->is_done);
	pthread_cond_destroy(&pool->has_work);
	pthread_mutex_destroy(&pool->lock);
	vector_deinit(&pool->threads);
	free(pool);
}

void thread_pool_run(struct thread_pool *pool, size_t helper_count, pool_work work, void *context)
{
	pthread_t thread;

	while (pool->threads.count < helper_count && !pthread_create(&thread, NULL, help, pool))
		vector_push(&pool->threads, thread);
	pthread_mutex_lock(&pool->lock);
	pool->work = work;
	pool->context = context;
	pool->wanted_count = helper_count;
	pool->joined_count = 0;
	pthread_cond_broadcast(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
	work(context, 0);
	pthread_mutex_lock(&pool->lock);
	pool->wanted_count = 0;
	while (pool->busy_count)
		pthread_cond_wait(&pool->is_done, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
}
