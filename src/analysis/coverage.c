#include "analysis/coverage.h"

#include <inttypes.h>

#include "base/dynamic_library.h"
#include "base/message.h"
#include "base/text.h"
#include "model/language.h"
#include "model/not_sampled.h"
#include "model/system_libraries.h"

#define NAMELESS_FILES_SHOWN 3
/* The share of the samples, in percent, below which a binary's missing names are not mentioned. */
#define NAMELESS_SHARE_SHOWN 1.0

void coverage_deinit(struct coverage *coverage)
{
	vector_deinit(&coverage->by_stack);
}

static void add_stack(struct coverage *coverage, stack_id stack, enum cut cut, uint64_t count)
{
	coverage->cuts[cut] += count;
	*vector_slot(&coverage->by_stack, stack) += count;
}

void coverage_add(struct coverage *coverage, const struct profile *profile,
		  const struct sample *sample)
{
	if (sample_is_not_sampled(profile, sample)) {
		coverage->not_sampled += sample->count;
		return;
	}
	coverage->samples += sample->count;
	coverage->of_first_event += sample->event ? 0 : sample->count;
	add_stack(coverage, sample->stack, sample->cut, sample->count);
}

void coverage_add_wait(struct coverage *coverage, const struct wait *wait)
{
	coverage->waits++;
	coverage->sampled_waits += wait_is_sampled(wait);
	if (wait->stack)
		add_stack(coverage, wait->stack, wait->cut, 1);
	else
		coverage->stackless_waits++;
}

double coverage_whole_percent(const struct coverage *coverage)
{
	uint64_t stacks = coverage_stacks(coverage);
	uint64_t tenths = stacks ? coverage->cuts[CUT_NONE] * 1000 / stacks : 0;

	return (double)tenths / 10;
}

void say_to_user(void *context, const char *sentence)
{
	(void)context;
	message("%s", sentence);
}

bool coverage_is_note(const char *key)
{
	return TEXT_IS_ANY(key, METADATA_NOTE, METADATA_RUNTIME, METADATA_GAP, METADATA_REMARK);
}

void coverage_explain_notes(const struct profile *profile, size_t *said, sentence_sink say,
			    void *context)
{
	for (; *said < profile->metadata.count; ++*said) {
		const struct metadata_entry *entry = &profile->metadata.items[*said];

		if (coverage_is_note(profile_text(profile, entry->key)))
			say(context, profile_text(profile, entry->value));
	}
}

static void say_count(sentence_sink say, void *context, uint64_t count, const char *noun,
		      const char *rest)
{
	AUTO_FREE char *sentence =
		string_format("%" PRIu64 " %s%s %s", count, noun, text_plural(count), rest);

	if (count)
		say(context, sentence);
}

static char *describe_depth_limit(const struct profile *profile)
{
	uint64_t limit = profile->events.count ? profile->events.items[0].stack_limit : 0;

	return string_format("cut for depth (at most %" PRIu64
			     " KiB is copied); the inner frames are right",
			     (limit + KIB / 2) / KIB);
}

void coverage_explain_losses(const struct coverage *coverage, const struct profile *profile,
			     sentence_sink say, void *context)
{
	say_count(say, context, profile->losses[LOSS_SAMPLES], "sample",
		  "lost because a buffer was full; lower -F, or raise -c");
	say_count(say, context, profile->losses[LOSS_PROCESS_RECORDS], "process record",
		  "lost, so some stacks may be cut or misnamed; give Sonde more CPU time, or "
		  "narrow the target");
	say_count(say, context, profile->losses[LOSS_THROTTLES], "pause",
		  "in sampling forced by the kernel, so time is undercounted; lower -F");
	say_count(say, context, profile->losses[LOSS_WAITS], "wait",
		  "lost, mostly to a full buffer; give Sonde more CPU time, or narrow the target");
	say_count(say, context, profile->losses[LOSS_EVENTS], "traced event",
		  "lost, so spans and calls may be missing or wrong; trace fewer, or raise "
		  "--num-subbuf if `sonde trace view` names no other limit");
	say_count(say, context, coverage->unplaced, "sample",
		  "of " NOT_SAMPLED_NAME
		  " time left out, as its CPU, process or thread is unknown; "
		  "some of it may belong here");
}

void coverage_explain_shortfall(const struct coverage *coverage, const struct profile *profile,
				sentence_sink say, void *context)
{
	coverage_explain_notes(profile, &(size_t){ 0 }, say, context);
	coverage_explain_losses(coverage, profile, say, context);
}

static char *describe_runtime_cut(void)
{
	LOCAL_BUFFER(owners);

	for (size_t i = 0; language_at(i); i++) {
		if (language_at(i)->title)
			buffer_format(&owners, "%s%s's", owners.size ? " or " : "",
				      language_at(i)->title);
	}
	return string_format("cut where %s frames could not be followed, as when they are being "
			     "built or the process has just begun or ended",
			     buffer_text(&owners));
}

void coverage_explain_stacks(const struct coverage *coverage, const struct profile *profile,
			     sentence_sink say, void *context)
{
	AUTO_FREE char *too_deep = describe_depth_limit(profile);
	AUTO_FREE char *in_runtime = describe_runtime_cut();
	const char *const reasons[CUT_COUNT] = {
		[CUT_TOO_DEEP] = too_deep,
		[CUT_OVERLOAD] = "cut to limit the load on the target; lower -F",
		[CUT_NO_UNWIND_DATA] = "cut at code with neither unwind tables nor frame pointers; "
				       "`sonde fold | grep -F '[cut]'` shows where",
		[CUT_UNREADABLE] = "cut where the stack could not be read, as when it is swapped "
				   "out or being switched",
		[CUT_FRAME_POINTERS] =
			"cut where the frame pointers end; record without --call-graph fp",
		[CUT_FORBIDDEN] = "cut because this user may not read the mappings or memory of a "
				  "running process; run with sudo, or add CAP_SYS_PTRACE",
		[CUT_RUNTIME] = in_runtime,
		[CUT_NO_FILE] =
			"cut at code whose file could not be read, or is not known for sure",
		[CUT_DAMAGED] = "cut by damage to the file",
	};

	say_count(say, context, coverage->sampled_waits, "short wait",
		  "sampled from more, because threads switched very often; each is weighted, so "
		  "totals are unbiased, and every long wait is kept");
	say_count(say, context, coverage->stackless_waits, "wait",
		  "ended before a stack could be taken");
	if (coverage->samples && profile_metadata(profile, METADATA_UNEVEN))
		say(context, profile_metadata(profile, METADATA_UNEVEN));
	for (int cut = CUT_NONE + 1; cut < CUT_COUNT; cut++)
		say_count(say, context, coverage->cuts[cut], "stack", reasons[cut]);
}

void coverage_explain_gaps(const struct coverage *coverage, const struct profile *profile,
			   sentence_sink say, void *context)
{
	coverage_explain_losses(coverage, profile, say, context);
	coverage_explain_stacks(coverage, profile, say, context);
}

struct nameless {
	uint64_t samples;
	module_id module;
	stack_id counted_for;
};

static int compare_nameless(const void *left, const void *right)
{
	const struct nameless *a = left;
	const struct nameless *b = right;

	return a->samples != b->samples ? COMPARE(b->samples, a->samples)
					: COMPARE(a->module, b->module);
}

/* Whether a module has symbols, but DWARF that could not be used. */
static bool lacks_debug_data(const struct module *module)
{
	return module->problem && module->kind == MODULE_NATIVE &&
	       module->symbol_quality >= SYMBOLS_SYMTAB;
}

static void count_nameless(const struct coverage *coverage, const struct profile *profile,
			   struct nameless *modules)
{
	for (stack_id leaf = 1; leaf < coverage->by_stack.count; leaf++) {
		for (stack_id id = coverage->by_stack.items[leaf] ? leaf : 0; id;
		     id = profile->stacks.items[id].caller) {
			const struct location *location =
				&profile->locations.items[profile->stacks.items[id].location];
			struct nameless *entry = &modules[location->module];

			if (location->module && entry->counted_for != leaf &&
			    (!*profile_function_at(profile, profile->stacks.items[id].location) ||
			     lacks_debug_data(&profile->modules.items[location->module])))
				*entry = (struct nameless){ entry->samples +
								    coverage->by_stack.items[leaf],
							    location->module, leaf };
		}
	}
}

/* How to get a module's names; NULL if the user can do nothing. */
static char *advice_for(const struct profile *profile, const struct module *module)
{
	const char *path = profile_text(profile, module->path);

	if (module->is_interpreter && !profile->shows_interpreter_internals)
		return NULL;
	if (module->problem)
		return string_copy(profile_text(profile, module->problem));
	if (module->addressing != ADDRESS_LINKED || *path != '/' ||
	    module->symbol_quality == SYMBOLS_DEBUG_INFO)
		return NULL;
	if (!module->build_id)
		return string_copy("put an unstripped copy in a folder and read the recording with "
				   "--symfs FOLDER");
	const char *package = library_debug_package(path);
	const char *download = program_is_static()
				       ? ""
				       : "use a debuginfod server that has it (DEBUGINFOD_URLS), ";

	return string_format("install %s, %sor give an unstripped copy with --symfs (build id %s)",
			     package ? package : "its debug package", download,
			     profile_text(profile, module->build_id));
}

void coverage_explain_names(const struct coverage *coverage, const struct profile *profile,
			    sentence_sink say, void *context)
{
	AUTO_FREE struct nameless *modules = NEW_ARRAY(struct nameless, profile->modules.count);
	size_t shown = 0;

	count_nameless(coverage, profile, modules);
	qsort(modules, profile->modules.count, sizeof(*modules), compare_nameless);
	for (size_t i = 0; i < profile->modules.count && shown < NAMELESS_FILES_SHOWN; i++) {
		const struct module *module = &profile->modules.items[modules[i].module];
		double share = percent(modules[i].samples, coverage_stacks(coverage));
		AUTO_FREE char *advice =
			share < NAMELESS_SHARE_SHOWN ? NULL : advice_for(profile, module);

		if (!advice)
			continue;
		AUTO_FREE char *sentence = string_format(
			lacks_debug_data(module)
				? "%s is in %.0f%% of stacks, and lacks debug data: %s"
				: "%s lacks names in %.0f%% of stacks: %s",
			profile_text(profile, module->path), share, advice);

		say(context, sentence);
		shown++;
	}
}
