#include "formats/text/perf_script_cookies.h"

#include "model/kept_samples.h"

#define CHAIN_TITLE "DEFERRED CALLCHAIN [cookie: "

static uint64_t cookie_in(struct line word)
{
	uint64_t cookie;

	return line_parse_number(word, 16, &cookie) ? cookie : 0;
}

uint64_t script_cookie_of_frame(struct line line)
{
	struct line address = line_take_word(&line);

	return line_is(line_take_word(&line), "(cookie)") ? cookie_in(address) : 0;
}

uint64_t script_cookie_of_chain(struct line line)
{
	size_t title = line_find(line, CHAIN_TITLE);

	if (title == line.size)
		return 0;
	line = line_part(line, title + strlen(CHAIN_TITLE), line.size);
	return cookie_in(line_part(line, 0, line_find(line, "]")));
}

static void add_frames(struct script_cookies *cookies, stack_id id)
{
	const struct stack *stacks = cookies->import->profile->stacks.items;

	for (; id; id = stacks[id].caller)
		vector_push(&cookies->stack.locations, stacks[id].location);
}

static void deliver(struct script_cookies *cookies, struct sample sample,
		    const struct sample_payload *payload, stack_id chain)
{
	add_frames(cookies, sample.stack);
	add_frames(cookies, chain);
	sample.stack = stack_builder_finish(&cookies->stack, cookies->import->profile);
	sample.cut = chain ? CUT_NONE : CUT_UNREADABLE;
	sink_accept(&cookies->import->sink, &sample, payload);
}

static void release(struct script_cookies *cookies, struct kept_samples *samples, stack_id chain)
{
	vector_each(kept, &samples->each)
		deliver(cookies, kept->sample, kept->payload, chain);
	kept_samples_deinit(samples);
	free(samples);
}

static struct recent_chain *place_of(struct script_cookies *cookies, uint64_t cookie)
{
	return &cookies->recent[hash_mix(cookie, 0) % RECENT_CHAINS];
}

void script_cookies_add_sample(struct script_cookies *cookies, uint64_t cookie,
			       const struct sample *sample, const struct sample_payload *payload)
{
	const struct recent_chain *recent = place_of(cookies, cookie);

	if (recent->cookie == cookie) {
		deliver(cookies, *sample, payload, recent->stack);
		return;
	}
	if (!map_get(&cookies->waiting, cookie))
		map_put(&cookies->waiting, cookie, NEW(struct kept_samples));
	kept_samples_add(map_get(&cookies->waiting, cookie), sample, payload);
}

void script_cookies_add_chain(struct script_cookies *cookies, uint64_t cookie, stack_id chain)
{
	struct kept_samples *samples = map_get(&cookies->waiting, cookie);

	*place_of(cookies, cookie) = (struct recent_chain){ cookie, chain };
	if (!samples)
		return;
	map_remove(&cookies->waiting, cookie);
	release(cookies, samples, chain);
}

void script_cookies_finish(struct script_cookies *cookies)
{
	map_each(entry, &cookies->waiting)
		release(cookies, entry->value, 0);
	map_deinit(&cookies->waiting);
	stack_builder_deinit(&cookies->stack);
}
