/*
 * One batch of jobs goes back and forth: the profile's thread fills it, the worker answers it in
 * place, and the profile's thread reads the answers. Whoever holds it owns it, so only the
 * hand-over takes the lock. The worker never touches the profile, and has its own view of each
 * file, because libelf objects cannot be shared between threads.
 */
#include "stacks/name_worker.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/file.h"
#include "symbols/namer.h"

struct name_source {
	int fd;
	struct file_version version;
	struct debug_search search;
	char *path;
	char *build_id;
	bool releases_pages;
	/* The rest is the worker's. */
	struct namer *namer;
	bool has_resident_pages;
	uint64_t checked_in;
	bool has_changed;
};

struct job {
	struct name_source *source;
	bool closes_source;
	location_id location; /* the worker does not read it */
	enum naming quality;
	const char *problem;
	uint64_t address;
	uint64_t function_start;
	size_t first_name;
	size_t name_count;
};

typedef VECTOR(struct job) job_vector;

enum batch_state {
	BATCH_EMPTY,
	BATCH_ASKED,
	BATCH_ANSWERED,
};

struct name_worker {
	struct profile *profile;
	job_vector waiting;
	pthread_t thread;
	bool has_thread;
	atomic_bool is_stopping;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	enum batch_state state; /* under the lock */
	uint64_t batches;
	job_vector batch;
	source_names names;
	struct arena text;
};

static void destroy_source(struct name_source *source)
{
	namer_destroy(source->namer);
	file_close(&source->fd);
	file_close(&source->search.root);
	free(source->path);
	free(source->build_id);
	free(source);
}

static const char *keep(struct name_worker *worker, const char *text)
{
	return text ? arena_copy_text(&worker->text, text, strlen(text)) : NULL;
}

static void answer(struct name_worker *worker, struct job *job)
{
	struct name_source *source = job->source;

	if (!source->namer)
		source->namer = namer_create(elf_file_create(source->fd), source->path,
					     source->build_id, source->search);
	source->has_resident_pages = true;
	job->quality = namer_quality(source->namer);
	job->first_name = worker->names.count;
	namer_look_up(source->namer, job->address, &job->function_start, &worker->text,
		      &worker->names);
	job->name_count = worker->names.count - job->first_name;
	job->problem = keep(worker, namer_problem(source->namer));
	/* The text may lie in a file that is closed at the end of this batch. */
	for (size_t i = job->first_name; i < worker->names.count; i++) {
		worker->names.items[i].function = keep(worker, worker->names.items[i].function);
		worker->names.items[i].file = keep(worker, worker->names.items[i].file);
		worker->names.items[i].declaration.file =
			keep(worker, worker->names.items[i].declaration.file);
	}
}

/* Checked after the answers were read, so that none can have come from a newer file. */
static bool is_unchanged(struct name_source *source, uint64_t batch)
{
	if (source->checked_in != batch)
		source->has_changed |= !file_version_holds(&source->version, source->fd);
	source->checked_in = batch;
	return !source->has_changed;
}

static void answer_slice(struct name_worker *worker, struct job *jobs, size_t count)
{
	for (struct job *job = jobs; job < jobs + count; job++) {
		if (!job->closes_source && !worker->is_stopping && !job->source->has_changed)
			answer(worker, job);
	}
	for (struct job *job = jobs; job < jobs + count; job++) {
		if (job->source->releases_pages && job->source->has_resident_pages)
			namer_release_pages(job->source->namer);
		job->source->has_resident_pages = false;
	}
}

static void answer_batch(struct name_worker *worker)
{
	for (size_t first = 0; first < worker->batch.count; first += LOOKUPS_BETWEEN_RELEASES)
		answer_slice(worker, &worker->batch.items[first],
			     MIN(worker->batch.count - first, LOOKUPS_BETWEEN_RELEASES));
	worker->batches++;
	vector_each(job, &worker->batch) {
		if (job->closes_source) {
			destroy_source(job->source);
		} else if (!is_unchanged(job->source, worker->batches)) {
			job->name_count = 0;
			job->quality = NAMING_NONE;
			job->problem = NULL;
		}
	}
}

static void *work(void *context)
{
	struct name_worker *worker = context;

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

struct name_worker *name_worker_create(struct profile *profile)
{
	struct name_worker *worker = NEW(struct name_worker);

	worker->profile = profile;
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->changed, NULL);
	worker->has_thread = !pthread_create(&worker->thread, NULL, work, worker);
	return worker;
}

void name_worker_destroy(struct name_worker *worker)
{
	if (!worker)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->is_stopping = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	if (worker->has_thread)
		pthread_join(worker->thread, NULL);
	vector_each(job, &worker->waiting) {
		if (job->closes_source)
			destroy_source(job->source);
	}
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	vector_deinit(&worker->waiting);
	vector_deinit(&worker->batch);
	vector_deinit(&worker->names);
	arena_deinit(&worker->text);
	free(worker);
}

struct name_source *name_worker_open(struct name_worker *worker, module_id module, int fd,
				     struct file_version version, struct debug_search search,
				     bool releases_pages)
{
	const struct module *entry = &worker->profile->modules.items[module];
	struct name_source *source = NEW(struct name_source);

	*source = (struct name_source){
		.fd = fd,
		.version = version,
		.search = search,
		.releases_pages = releases_pages,
		.path = string_copy(profile_text(worker->profile, entry->path)),
		.build_id = string_copy(profile_text(worker->profile, entry->build_id)),
	};
	return source;
}

void name_worker_close(struct name_worker *worker, struct name_source *source)
{
	vector_push(&worker->waiting, { .source = source, .closes_source = true });
}

void name_worker_request(struct name_worker *worker, struct name_source *source,
			 location_id location)
{
	const struct location *entry = &worker->profile->locations.items[location];

	vector_push(&worker->waiting,
		    { .source = source,
		      .location = location,
		      .address = entry->address,
		      .function_start = entry->address - entry->function_offset });
}

static void take_answers(struct name_worker *worker)
{
	vector_each(job, &worker->batch) {
		module_id id = worker->profile->locations.items[job->location].module;
		struct module *module = &worker->profile->modules.items[id];

		module->naming = MAX(module->naming, (uint32_t)job->quality);
		if (job->problem && !module->problem)
			module->problem = strings_intern(&worker->profile->strings, job->problem);
		if (job->name_count)
			name_location(worker->profile, job->location, job->function_start,
				      vector_from(&worker->names, job->first_name),
				      job->name_count);
	}
	worker->batch.count = 0;
	worker->names.count = 0;
	arena_deinit(&worker->text);
	worker->state = BATCH_EMPTY;
}

static void ask(struct name_worker *worker)
{
	job_vector empty = worker->batch;

	worker->batch = worker->waiting;
	worker->waiting = empty;
	worker->state = worker->has_thread ? BATCH_ASKED : BATCH_ANSWERED;
	/* A limit on processes may have denied the thread. Slow names are better than none. */
	if (!worker->has_thread)
		answer_batch(worker);
	pthread_cond_broadcast(&worker->changed);
}

bool name_worker_exchange(struct name_worker *worker, uint64_t patience)
{
	struct timespec deadline = clock_deadline(clock_now() + patience);
	bool is_done = false;

	pthread_mutex_lock(&worker->lock);
	while (!is_done) {
		if (worker->state == BATCH_ANSWERED)
			take_answers(worker);
		else if (worker->state == BATCH_EMPTY && worker->waiting.count)
			ask(worker);
		else if (worker->state == BATCH_EMPTY)
			is_done = true;
		else if (!patience || pthread_cond_clockwait(&worker->changed, &worker->lock,
							     CLOCK_MONOTONIC, &deadline))
			break;
	}
	pthread_mutex_unlock(&worker->lock);
	return is_done;
}

void name_worker_visit_ids(struct name_worker *worker, const struct id_visitor *visitor)
{
	vector_each(job, &worker->waiting)
		visitor->location(visitor->context, &job->location);
	vector_each(job, &worker->batch)
		visitor->location(visitor->context, &job->location);
}
