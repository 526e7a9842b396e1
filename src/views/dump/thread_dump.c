#include "views/dump/thread_dump.h"

#include "analysis/caller.h"
#include "analysis/stack_counts.h"

static void write_frame(struct frame_cache *cache, const struct frame *frame, struct buffer *out)
{
	enum module_kind kind = cache->profile->modules.items[frame->module].kind;
	AUTO_FREE char *name = frame_name_with_line(
		frame_text(cache, frame->line ? frame->name : frame_name_in_library(cache, frame)),
		frame->line ? frame_text(cache, frame->file) : "", frame->line);

	buffer_format(out, "    %s", name);
	if (kind == MODULE_KERNEL)
		buffer_append_text(out, " [kernel]");
	else if (kind == MODULE_NATIVE && !frame->line &&
		 !strstr(name, frame_text(cache, frame->library)))
		buffer_format(out, " (%s)", frame_text(cache, frame->library));
	buffer_append_byte(out, '\n');
}

static void write_thread(struct frame_cache *cache, const struct thread_snapshot *snapshot,
			 struct thread_dump_style style, struct buffer *out)
{
	CLEANUP(free_pointer_at) frame_vector frames = { 0 };

	buffer_format(out, "Thread %d \"%s\": ", snapshot->tid,
		      frame_text(cache, frame_cache_thread_name(cache, snapshot->thread)));
	buffer_format(out, snapshot->activity ? "waiting (%s)" : "%s",
		      activity_name(snapshot->activity));
	buffer_append_text(out, snapshot->holds_interpreter_lock ? ", holds the GIL\n" : "\n");
	if (!snapshot->stack) {
		buffer_append_text(out, "    " NO_STACK_NAME "\n");
		return;
	}
	frames_of_stack(cache, snapshot->stack, &frames);
	style.shows_kernel |=
		cache->profile->modules.items[vector_last(&frames).module].kind == MODULE_KERNEL;
	vector_each(frame, &frames) {
		if (style.shows_kernel ||
		    cache->profile->modules.items[frame->module].kind != MODULE_KERNEL)
			write_frame(cache, frame, out);
	}
	if (snapshot->is_cut)
		buffer_append_text(out, "    " CUT_FRAME_NAME "\n");
}

static void write_heading(struct frame_cache *cache, const struct thread_snapshot *first,
			  struct buffer *out)
{
	buffer_format(out, "Process %d \"%s\"\n\n", first->pid,
		      frame_text(cache, frame_cache_thread_name(cache, first->thread)));
}

void thread_dump_write(const struct profile *profile, const thread_snapshots *threads,
		       struct thread_dump_style style, struct output *output)
{
	CLEANUP(frame_cache_deinit) struct frame_cache cache;

	frame_cache_init(&cache, profile, true);
	vector_each(snapshot, threads) {
		if (snapshot != threads->items)
			buffer_append_byte(&output->pending, '\n');
		if (threads->items->pid != vector_last(threads).pid &&
		    (snapshot == threads->items || snapshot->pid != snapshot[-1].pid))
			write_heading(&cache, snapshot, &output->pending);
		write_thread(&cache, snapshot, style, &output->pending);
		output_drain(output);
	}
}
