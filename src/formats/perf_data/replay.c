#include "formats/perf_data/replay.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/text.h"
#include "formats/perf_data/deferred_callchains.h"
#include "symbols/files/module_files.h"
#include "unwind/perf_records.h"
#include "unwind/pointer_targets.h"

/* After this many exits, what the exited tasks held is freed. */
#define EXITS_IN_A_SWEEP 4096
/* perf's filter dropped these samples on purpose. */
#define MISC_LOST_SAMPLES_BPF 0x8000
/* `perf record --off-cpu` ends with its totals, and gives them times from here on. */
#define OFF_CPU_TIMESTAMP (UINT64_MAX << 32)

struct counter {
	uint64_t id;
	int64_t tid; /* an inherited counter is read for each thread; else 0 */
	uint64_t value;
};

struct replay {
	const struct import *import;
	const struct perf_metadata *metadata;
	struct resolver resolver;
	struct perf_sample sample;
	struct pointer_targets pointer_targets;
	INTERN_TABLE(struct counter) counters;
	struct deferred_callchains chains;
	size_t position; /* in the list of records */
	bool is_native;
	struct replay_gaps gaps;
	uint64_t exits;
	uint64_t lost_by_rings;
	uint64_t lost_by_events;
};

static bool metadata_matches(const struct profile *profile, const char *key, const char *expected)
{
	const char *value = profile_metadata(profile, key);

	return !value || !strcmp(value, expected);
}

static void start_kernel(struct replay *replay, const struct perf_mapping *mapping,
			 const char *build_id)
{
	/* The offset is the address of the symbol that the mapping is named after. */
	struct recorded_kernel kernel = {
		.build_id = *build_id
				    ? build_id
				    : perf_metadata_build_id(replay->metadata, KERNEL_MODULE_PATH),
		.text_start = mapping->range.offset ? mapping->range.offset : mapping->range.start,
		.kallsyms = replay->metadata->kallsyms,
		.may_be_running = replay->resolver.tasks.binaries.origin.is_this_machine,
	};

	if (!replay->resolver.kernel)
		replay->resolver.kernel =
			kernel_symbolizer_create_recorded(replay->import->profile, kernel);
}

static void apply_mapping(struct replay *replay, const struct perf_event_header *header,
			  struct cursor body)
{
	unsigned mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct perf_mapping mapping;
	LOCAL_BUFFER(build_id);

	/* The higher modes are those of guests. */
	if (header->misc & PERF_RECORD_MISC_MMAP_DATA || mode > PERF_RECORD_MISC_USER ||
	    !perf_mapping_decode(&mapping, header, body))
		return;
	text_append_hex(&build_id, mapping.build_id);
	mapping.range.build_id =
		build_id.size ? buffer_text(&build_id)
			      : perf_metadata_build_id(replay->metadata, mapping.range.path);
	if (mode == PERF_RECORD_MISC_KERNEL &&
	    text_starts_with(mapping.range.path, KERNEL_MODULE_PATH))
		start_kernel(replay, &mapping, buffer_text(&build_id));
	else if (mode == PERF_RECORD_MISC_KERNEL && replay->resolver.kernel)
		kernel_symbolizer_add_module(replay->resolver.kernel, mapping.range.start,
					     mapping.range.size, mapping.range.path);
	else if (mapping.pid > 0)
		tasks_map(&replay->resolver.tasks, mapping.pid, mapping.tid, &mapping.range);
}

static void deliver(struct replay *replay, const struct sample *sample)
{
	const struct sample_sink *sink = &replay->import->sink;
	const struct raw_sample *raw = &replay->sample.raw;
	struct sample_payload payload = { 0 };

	/* The other counters that a sample reads have no share in its payload. */
	if (sink->accept_with_payload && sample->event == raw->event)
		payload = pointer_targets_make_payload(
			&replay->pointer_targets, &replay->resolver, raw,
			replay->metadata->attributes.items[raw->event].sample_type);
	sink_accept(sink, sample, &payload);
}

/* A sample with PERF_SAMPLE_READ stands for one sample of each counter that has advanced. */
static void deliver_counters(struct replay *replay, struct sample sample,
			     const struct perf_event_attr *attributes)
{
	uint64_t format = attributes->read_format;
	size_t times_size = sizeof(uint64_t) *
			    (size_t)__builtin_popcountll(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
								   PERF_FORMAT_TOTAL_TIME_RUNNING));
	struct cursor *words = &replay->sample.counters;
	bool is_group = format & PERF_FORMAT_GROUP;

	cursor_bytes(words, is_group ? sizeof(uint64_t) + times_size : 0);
	while (words->left) {
		uint64_t value = cursor_u64(words);

		cursor_bytes(words, is_group ? 0 : times_size);
		struct counter key = { cursor_u64(words),
				       .tid = attributes->inherit ? replay->sample.raw.tid : 0 };
		uint32_t index =
			intern_table_add(&replay->counters, &key, offsetof(struct counter, value));

		cursor_bytes(words, format & PERF_FORMAT_LOST ? sizeof(uint64_t) : 0);
		sample.event = perf_metadata_event(replay->metadata, key.id);
		sample.period = value - replay->counters.items[index].value;
		replay->counters.items[index].value = value;
		if (sample.period)
			deliver(replay, &sample);
	}
}

static void keep_innermost(struct perf_sample *sample)
{
	struct raw_sample *raw = &sample->raw;

	if (raw->registers.abi && !raw->user_frames.count)
		raw->user_frames = (struct address_list){
			&raw->registers.values[raw->registers.abi->program_counter], 1
		};
	raw->registers.abi = NULL;
	raw->kernel_frames.count = MIN(raw->kernel_frames.count, 1);
	raw->user_frames.count = MIN(raw->user_frames.count, 1 - raw->kernel_frames.count);
}

static bool decode_sample(struct replay *replay, const struct perf_event_header *header,
			  struct cursor body)
{
	const struct perf_metadata *metadata = replay->metadata;
	struct perf_sample *sample = &replay->sample;

	return record_event(metadata, header, body, &sample->raw.event) &&
	       perf_sample_decode(sample, &metadata->attributes.items[sample->raw.event], header,
				  body, replay->is_native) &&
	       (!perf_metadata_is_off_cpu(metadata, sample->raw.event) ||
		perf_sample_decode_off_cpu(sample));
}

/* False if the sample's user frames were deferred, and never came. */
static bool join_deferred_callchain(struct replay *replay)
{
	struct perf_sample *sample = &replay->sample;

	if (!sample->cookie)
		return true;
	const struct deferred_callchain *chain = deferred_callchains_find(
		&replay->chains, sample->cookie, sample->raw.tid, replay->position);

	if (!chain || !chain->addresses.left) {
		replay->gaps.missing_chains++;
		return false;
	}
	perf_sample_set_user_frames(sample, chain->addresses);
	return true;
}

static void apply_sample(struct replay *replay, const struct perf_event_header *header,
			 struct cursor body)
{
	struct raw_sample *raw = &replay->sample.raw;
	bool is_flat = replay->resolver.tasks.binaries.origin.merges_functions;

	if (!decode_sample(replay, header, body)) {
		replay->gaps.broken_samples++;
		return;
	}
	const struct perf_event_attr *attributes = &replay->metadata->attributes.items[raw->event];
	bool lacks_user_frames = !is_flat && !join_deferred_callchain(replay);

	replay->gaps.has_foreign_stacks |=
		!is_flat && !replay->is_native && attributes->sample_type & PERF_SAMPLE_STACK_USER;
	if (raw->time >= OFF_CPU_TIMESTAMP)
		raw->time = replay->import->profile->end_time;
	if (raw->kernel_frames.count && !replay->resolver.kernel)
		start_kernel(replay, &(struct perf_mapping){ 0 }, "");
	if (is_flat)
		keep_innermost(&replay->sample);
	struct sample sample = resolver_resolve(&replay->resolver, raw);

	/* Nothing tells whether a callchain that the kernel took is whole. */
	if (raw->registers.abi && !raw->user_frames.count)
		replay->import->profile->has_unjudged_stacks = false;
	else
		sample.cut = lacks_user_frames ? CUT_UNREADABLE : CUT_NONE;
	replay->import->profile->lacks_cpus |= !(attributes->sample_type & PERF_SAMPLE_CPU);
	profile_include_time(replay->import->profile, sample.time);
	if (attributes->sample_type & PERF_SAMPLE_READ && attributes->read_format & PERF_FORMAT_ID)
		deliver_counters(replay, sample, attributes);
	else
		deliver(replay, &sample);
}

static void apply(struct replay *replay, const struct perf_event_header *header, struct cursor body)
{
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		apply_sample(replay, header, body);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		apply_mapping(replay, header, body);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(&body);
		replay->lost_by_rings += cursor_u64(&body);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		if (!(header->misc & MISC_LOST_SAMPLES_BPF))
			replay->lost_by_events += cursor_u64(&body);
		break;
	case PERF_RECORD_THROTTLE:
		replay->import->profile->losses[LOSS_THROTTLES]++;
		break;
	default:
		perf_record_apply(&replay->resolver, header, body);
		if (header->type == PERF_RECORD_EXIT && ++replay->exits % EXITS_IN_A_SWEEP == 0)
			tasks_sweep(&replay->resolver.tasks);
	}
}

struct replay_gaps perf_data_replay(const struct import *import,
				    const struct perf_metadata *metadata,
				    const struct ordered_records *list)
{
	const size_t records_between_exchanges = 4096;
	struct replay replay = { .import = import, .metadata = metadata };
	struct profile *profile = import->profile;
	struct perf_event_header header = { 0 };
	struct utsname system = { 0 };

	uname(&system);
	replay.is_native = !list->is_swapped &&
			   (metadata_matches(profile, METADATA_ARCHITECTURE, system.machine) ||
			    metadata_matches(profile, METADATA_ARCHITECTURE, "i686"));
	resolver_init(&replay.resolver, profile, false);
	pointer_targets_add_strings(&replay.pointer_targets, metadata->printk_formats);
	replay.resolver.tasks.binaries.origin = (struct origin){
		.is_recorded = true,
		.is_this_machine = replay.is_native && profile_metadata(profile, METADATA_KERNEL) &&
				   metadata_matches(profile, METADATA_KERNEL, system.release) &&
				   metadata_matches(profile, METADATA_HOSTNAME, system.nodename),
		.merges_functions = import->detail == DETAIL_FLAT ||
				    (import->detail == DETAIL_FLAT_UNLESS_STACKS &&
				     !profile_metadata(profile, METADATA_CALL_GRAPH)),
		.root = import->search.root,
	};
	deferred_callchains_init(&replay.chains, metadata, list);
	for (; replay.position < list->records.count; replay.position++) {
		struct cursor body =
			ordered_records_open(list, &list->records.items[replay.position], &header);

		apply(&replay, &header, body);
		if (replay.position % records_between_exchanges == 0)
			symbolizer_thread_exchange(replay.resolver.symbolizer, 0);
	}
	while (!symbolizer_thread_exchange(replay.resolver.symbolizer, SECOND))
		continue;
	profile->has_fresh_names = true;
	/* A newer perf reports the same losses in both ways. */
	profile->losses[LOSS_SAMPLES] = MAX(replay.lost_by_rings, replay.lost_by_events);
	resolver_deinit(&replay.resolver);
	perf_sample_deinit(&replay.sample);
	pointer_targets_deinit(&replay.pointer_targets);
	intern_table_deinit(&replay.counters);
	deferred_callchains_deinit(&replay.chains);
	return replay.gaps;
}
