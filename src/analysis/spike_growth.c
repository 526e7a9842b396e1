#include "analysis/spike_growth.h"

#include "analysis/frames.h"

/* In percent of a core. Less is noise at any sampling rate that `sonde watch` uses. */
#define LEAST_GROWTH 0.5

enum aspect {
	BY_CPU,
	BY_THREAD,
	BY_SELF,
	BY_TOTAL,
	BY_STACK,
};

struct growth {
	uint32_t aspect;
	uint32_t id;
	string_id library;
	/* The key ends here. */
	double percents[2]; /* of a core: in the calm, and in the spike */
	const struct sample *last_sample;
};

struct comparison {
	const struct profile *profile;
	struct frame_cache cache;
	frame_vector frames;
	INTERN_TABLE(struct growth) growths;
	bool has_calm;
};

/* A sample counts once for each key, however often a function recurs in it. */
static void count(struct comparison *comparison, struct growth key, const struct sample *sample,
		  bool is_spike, double share)
{
	uint32_t id = intern_table_add(&comparison->growths, &key,
				       offsetof(struct growth, library) + sizeof(key.library));
	struct growth *growth = &comparison->growths.items[id];

	growth->percents[is_spike] += growth->last_sample == sample ? 0 : share;
	growth->last_sample = sample;
}

/* Rows that several threads share have no tid, and stay apart by their command and pid. */
static struct growth key_of_thread(const struct profile *profile, thread_id id)
{
	const struct thread *thread = &profile->threads.items[id];

	if (thread->tid >= 0)
		return (struct growth){ BY_THREAD, .id = (uint32_t)thread->tid };
	return (struct growth){ BY_THREAD, (uint32_t)thread->pid, .library = thread->name };
}

static void add_sample(struct comparison *comparison, const struct sample *sample, bool is_spike,
		       double share)
{
	uint64_t path = 0;

	frames_of_stack(&comparison->cache, sample->stack, &comparison->frames);
	vector_each(frame, &comparison->frames) {
		string_id name = frame_name_in_library(&comparison->cache, frame);

		count(comparison, (struct growth){ BY_TOTAL, name, .library = frame->library },
		      sample, is_spike, share);
		if (frame == comparison->frames.items)
			count(comparison,
			      (struct growth){ BY_SELF, name, .library = frame->library }, sample,
			      is_spike, share);
		path = hash_mix(path, frame->name);
	}
	count(comparison, (struct growth){ BY_STACK, .id = (uint32_t)path }, sample, is_spike,
	      share);
	count(comparison, (struct growth){ BY_CPU, .id = sample->cpu }, sample, is_spike, share);
	count(comparison, key_of_thread(comparison->profile, sample->thread), sample, is_spike,
	      share);
}

static double growth_of(const struct growth *growth)
{
	return growth->percents[1] - growth->percents[0];
}

static void add_id(struct findings *findings, const char *key, int32_t id)
{
	if (id < 0)
		findings_add_text(findings, key, UNKNOWN_ID);
	else
		findings_add_number(findings, key, CELL_COUNT, (uint64_t)id);
}

static void name_row(struct comparison *comparison, const struct growth *growth,
		     struct findings *findings)
{
	struct frame_cache *cache = &comparison->cache;
	thread_id thread = growth->last_sample->thread;

	if (growth->aspect == BY_CPU && growth->id == CPU_UNKNOWN) {
		findings_add_text(findings, "core", UNKNOWN_ID);
	} else if (growth->aspect == BY_CPU) {
		findings_add_text(findings, "core", "CPU %u", growth->id);
	} else if (growth->aspect == BY_THREAD) {
		findings_add_text(findings, "thread", "%s",
				  frame_text(cache, frame_cache_thread_name(cache, thread)));
		add_id(findings, "pid", comparison->profile->threads.items[thread].pid);
		add_id(findings, "tid", comparison->profile->threads.items[thread].tid);
	} else {
		findings_add_text(findings, "function", "%s", frame_text(cache, growth->id));
		findings_add_text(findings, "in", "%s", frame_text(cache, growth->library));
	}
}

/* A poll-mode thread does not grow, and is still the one that matters, so cores and threads are all
 * listed. */
static void add_table(struct comparison *comparison, enum aspect aspect, const char *title,
		      struct findings *findings)
{
	findings_add_table(findings, "", title, 0);
	vector_each(growth, &comparison->growths) {
		if (growth->aspect != aspect ||
		    (aspect <= BY_THREAD ? growth->percents[1] : growth_of(growth)) < LEAST_GROWTH)
			continue;
		findings_add_row(findings, (uint64_t)(1000 * (MAX(growth_of(growth), 0) +
							      growth->percents[1] / 10)));
		if (comparison->has_calm)
			findings_add_real(findings, "calm", growth->percents[0]);
		findings_add_real(findings, "spike", growth->percents[1]);
		name_row(comparison, growth, findings);
	}
}

static void find_stack(struct comparison *comparison, struct spike_growth *result)
{
	const struct growth *most = NULL;

	vector_each(growth, &comparison->growths) {
		if (growth->aspect == BY_STACK &&
		    growth_of(growth) >= (most ? growth_of(most) : LEAST_GROWTH))
			most = growth;
	}
	if (!most)
		return;
	frames_of_stack(&comparison->cache, most->last_sample->stack, &comparison->frames);
	result->has_stack = true;
	result->stack_growth = growth_of(most);
	vector_each(frame, &comparison->frames) {
		const char *name = frame_text(&comparison->cache, frame->name);

		vector_push(&result->stack,
			    arena_copy_text(&result->findings.arena, name, strlen(name)));
	}
}

void spike_growth_init(struct spike_growth *result, const struct profile *profile,
		       const sample_vector *samples, struct time_span calm, struct time_span spike)
{
	struct comparison comparison = { profile, .has_calm = calm.from < calm.until };
	struct findings *findings = &result->findings;

	*result = (struct spike_growth){ 0 };
	frame_cache_init(&comparison.cache, profile, true);
	vector_each(sample, samples) {
		bool is_spike = sample->time >= spike.from;
		struct time_span span = is_spike ? spike : calm;

		if (sample->time >= span.from && sample->time < span.until)
			add_sample(&comparison, sample, is_spike,
				   percent(sample->period, span.until - span.from));
	}
	add_table(&comparison, BY_CPU, "Cores", findings);
	add_table(&comparison, BY_THREAD, "Threads", findings);
	add_table(&comparison, BY_SELF,
		  comparison.has_calm ? "Functions that grew, by their own time"
				      : "Functions, by their own time",
		  findings);
	add_table(&comparison, BY_TOTAL,
		  comparison.has_calm ? "Functions that grew, with all that they call"
				      : "Functions, with all that they call",
		  findings);
	findings_sort(findings);
	find_stack(&comparison, result);
	frame_cache_deinit(&comparison.cache);
	vector_deinit(&comparison.frames);
	intern_table_deinit(&comparison.growths);
}

void spike_growth_deinit(struct spike_growth *result)
{
	vector_deinit(&result->stack);
	findings_deinit(&result->findings);
}
