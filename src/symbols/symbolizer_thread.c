/*
 * One batch of jobs goes back and forth: the profile's thread fills it, the worker answers it in
 * place, and the profile's thread reads the answers. Whoever holds it owns it, so only the
 * hand-over takes the lock. The worker never touches the profile, and has its own view of each
 * file, because libelf objects cannot be shared between threads.
 */
#include "symbols/symbolizer_thread.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"

enum job_kind {
	JOB_LOOK_UP,
	JOB_ATTACH,
	JOB_DETACH,
	JOB_CLOSE,
};

struct job {
	struct symbol_source *source;
	enum job_kind kind;
	location_id location;	  /* the worker does not read it */
	struct binary_file *file; /* to attach */
	struct symbol_query query;
};

typedef VECTOR(struct job) job_vector;

enum batch_state {
	BATCH_EMPTY,
	BATCH_ASKED,
	BATCH_ANSWERED,
};

struct symbolizer_thread {
	struct profile *profile;
	job_vector waiting;
	pthread_t thread;
	bool has_thread;
	atomic_bool is_stopping;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	enum batch_state state; /* under the lock */
	job_vector batch;
	symbolized_frames frames;
	struct arena text;
};

static void run_job(struct symbolizer_thread *worker, struct job *job)
{
	switch (job->kind) {
	case JOB_LOOK_UP:
		if (!worker->is_stopping)
			symbol_source_look_up(job->source, &job->query, &worker->text,
					      &worker->frames);
		break;
	case JOB_ATTACH:
		if (worker->is_stopping)
			binary_file_close(job->file);
		else
			symbol_source_attach(job->source, *job->file, &worker->is_stopping);
		free(job->file);
		break;
	case JOB_DETACH:
		symbol_source_detach(job->source);
		break;
	default:
		symbol_source_destroy(job->source);
	}
}

static void answer_batch(struct symbolizer_thread *worker)
{
	struct job *unreleased = worker->batch.items;

	vector_each(job, &worker->batch) {
		if (job->kind == JOB_LOOK_UP)
			run_job(worker, job);
		if (job->kind == JOB_LOOK_UP && job - unreleased < LOOKUPS_BETWEEN_RELEASES &&
		    job < &vector_last(&worker->batch))
			continue;
		for (; unreleased <= job; unreleased++)
			symbol_source_release_pages(unreleased->source);
		if (job->kind != JOB_LOOK_UP)
			run_job(worker, job);
	}
}

static void *work(void *context)
{
	struct symbolizer_thread *worker = context;

	pthread_mutex_lock(&worker->lock);
	while (worker->state == BATCH_ASKED || !worker->is_stopping) {
		if (worker->state != BATCH_ASKED) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}
		pthread_mutex_unlock(&worker->lock);
		answer_batch(worker);
		pthread_mutex_lock(&worker->lock);
		worker->state = BATCH_ANSWERED;
		pthread_cond_broadcast(&worker->changed);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

struct symbolizer_thread *symbolizer_thread_create(struct profile *profile)
{
	struct symbolizer_thread *worker = NEW(struct symbolizer_thread);

	worker->profile = profile;
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->changed, NULL);
	worker->has_thread = !pthread_create(&worker->thread, NULL, work, worker);
	return worker;
}

void symbolizer_thread_destroy(struct symbolizer_thread *worker)
{
	if (!worker)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->is_stopping = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	if (worker->has_thread)
		pthread_join(worker->thread, NULL);
	vector_each(job, &worker->waiting)
		run_job(worker, job);
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	vector_deinit(&worker->waiting);
	vector_deinit(&worker->batch);
	vector_deinit(&worker->frames);
	arena_deinit(&worker->text);
	free(worker);
}

void symbolizer_thread_attach(struct symbolizer_thread *worker, struct symbol_source *source,
			      struct binary_file file)
{
	struct binary_file *kept = NEW(struct binary_file);

	*kept = file;
	vector_push(&worker->waiting, { source, JOB_ATTACH, .file = kept });
}

void symbolizer_thread_detach(struct symbolizer_thread *worker, struct symbol_source *source)
{
	vector_push(&worker->waiting, { source, .kind = JOB_DETACH });
}

void symbolizer_thread_close(struct symbolizer_thread *worker, struct symbol_source *source)
{
	vector_push(&worker->waiting, { source, .kind = JOB_CLOSE });
}

void symbolizer_thread_request(struct symbolizer_thread *worker, struct symbol_source *source,
			       location_id location)
{
	const struct location *entry = &worker->profile->locations.items[location];

	vector_push(&worker->waiting,
		    { source, JOB_LOOK_UP, location, .query = symbol_query_for(entry) });
}

static void take_answers(struct symbolizer_thread *worker)
{
	vector_each(job, &worker->batch) {
		if (job->kind == JOB_LOOK_UP)
			symbol_query_store(&job->query, &worker->frames, worker->profile,
					   job->location);
	}
	worker->batch.count = 0;
	worker->frames.count = 0;
	arena_deinit(&worker->text);
	worker->state = BATCH_EMPTY;
}

static void ask(struct symbolizer_thread *worker)
{
	job_vector empty = worker->batch;

	worker->batch = worker->waiting;
	worker->waiting = empty;
	worker->state = worker->has_thread ? BATCH_ASKED : BATCH_ANSWERED;
	/* A limit on processes may have denied the thread. Then symbolize here, however slowly. */
	if (!worker->has_thread)
		answer_batch(worker);
	pthread_cond_broadcast(&worker->changed);
}

bool symbolizer_thread_exchange(struct symbolizer_thread *worker, uint64_t timeout)
{
	struct timespec deadline = clock_deadline(clock_now() + timeout);
	bool is_done = false;

	pthread_mutex_lock(&worker->lock);
	while (!is_done) {
		if (worker->state == BATCH_ANSWERED)
			take_answers(worker);
		else if (worker->state == BATCH_EMPTY && worker->waiting.count)
			ask(worker);
		else if (worker->state == BATCH_EMPTY)
			is_done = true;
		else if (!timeout || pthread_cond_clockwait(&worker->changed, &worker->lock,
							    CLOCK_MONOTONIC, &deadline))
			break;
	}
	pthread_mutex_unlock(&worker->lock);
	return is_done;
}

void symbolizer_thread_visit_ids(struct symbolizer_thread *worker, const struct id_visitor *visitor)
{
	vector_each(job, &worker->waiting)
		visitor->location(visitor->context, &job->location);
	vector_each(job, &worker->batch)
		visitor->location(visitor->context, &job->location);
}
