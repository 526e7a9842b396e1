#include "views/sort_keys.h"

#include "model/namesakes.h"
#include "views/caller.h"

static string_id command_cell(struct frame_cache *cache, const struct tally_row *row)
{
	return frame_cache_thread_name(cache, row->thread);
}

static string_id with_ordinal(struct frame_cache *cache, string_id name, uint32_t ordinal)
{
	AUTO_FREE char *text = ordinal ? name_with_ordinal(frame_text(cache, name), ordinal) : NULL;

	return text ? frame_cache_intern(cache, text) : name;
}

static string_id thread_cell(struct frame_cache *cache, const struct tally_row *row)
{
	const struct thread *thread = &cache->profile->threads.items[row->thread];
	int32_t tid = thread->tid;
	const char *command = frame_text(cache, command_cell(cache, row));

	return tid < 0 ? frame_cache_format(cache, UNKNOWN_ID ":%s", command)
		       : with_ordinal(cache, frame_cache_format(cache, "%7d:%s", tid, command),
				      thread->name ? thread->ordinal : 0);
}

static string_id process_cell(struct frame_cache *cache, const struct tally_row *row)
{
	const struct thread *thread = &cache->profile->threads.items[row->thread];

	if (thread->pid < 0)
		return frame_cache_intern(cache, UNKNOWN_ID);
	return frame_cache_add_host(cache,
				    with_ordinal(cache,
						 frame_cache_format(cache, "%7d", thread->pid),
						 thread->process_ordinal),
				    row->thread);
}

static string_id cpu_cell(struct frame_cache *cache, const struct tally_row *row)
{
	return row->cpu == CPU_UNKNOWN
		       ? frame_cache_intern(cache, UNKNOWN_ID)
		       : frame_cache_add_host(cache, frame_cache_format(cache, "%03u", row->cpu),
					      row->thread);
}

static string_id reason_cell(struct frame_cache *cache, const struct tally_row *row)
{
	return frame_cache_intern(cache, activity_name(row->activity));
}

static string_id caller_cell(struct frame_cache *cache, const struct tally_row *row)
{
	return caller_of_stack(cache, row->stack);
}

static string_id library_cell(struct frame_cache *cache, const struct frame *frame)
{
	(void)cache;
	return frame->library;
}

static string_id format_symbol(struct frame_cache *cache, const struct frame *frame, string_id name)
{
	bool is_kernel = cache->profile->modules.items[frame->module].kind == MODULE_KERNEL;

	return frame_cache_format(cache, "[%c] %s%s", is_kernel ? 'k' : '.',
				  frame_text(cache, name), frame->is_inlined ? " (inlined)" : "");
}

static string_id symbol_cell(struct frame_cache *cache, const struct frame *frame)
{
	return format_symbol(cache, frame, frame->name);
}

static string_id line_cell(struct frame_cache *cache, const struct frame *frame)
{
	return frame->file ? frame_cache_format(cache, "%s:%u", frame_text(cache, frame->file),
						frame->line)
			   : frame->name;
}

static string_id file_cell(struct frame_cache *cache, const struct frame *frame)
{
	return frame->file ? frame->file : frame_cache_intern(cache, "[unknown]");
}

/* As in perf, "pid" groups by thread. */
static const struct sort_key keys[] = {
	{ "comm", "Command", command_cell, NULL },
	{ "dso", "Shared Object", NULL, library_cell },
	{ "symbol", "Symbol", NULL, symbol_cell },
	{ "sym", "Symbol", NULL, symbol_cell },
	{ "pid", "    Pid:Command", thread_cell, NULL },
	{ "tid", "    Tid:Command", thread_cell, NULL },
	{ "tgid", "   Tgid", process_cell, NULL },
	{ "cpu", "CPU", cpu_cell, NULL },
	{ "reason", "Reason", reason_cell, NULL },
	{ "caller", "Caller", caller_cell, NULL },
	{ "srcline", "Source:Line", NULL, line_cell },
	{ "srcfile", "Source File", NULL, file_cell },
};

static struct error *add_key(struct sort_order *order, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		if (strcmp(name, keys[i].name) != 0)
			continue;
		if (order->count == SORT_KEY_LIMIT)
			return error_usage("too many sort keys; give at most %d", SORT_KEY_LIMIT);
		order->keys[order->count++] = &keys[i];
		return NULL;
	}
	/* Rows are always ordered by it. */
	if (!strcmp(name, "overhead"))
		return NULL;
	return error_usage("unknown sort key '%s'; choose from " SORT_KEY_NAMES, name);
}

struct error *sort_order_parse(struct sort_order *order, const char *list)
{
	AUTO_FREE char *copy = string_copy(list);
	char *rest = NULL;

	for (char *name = strtok_r(copy, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
		TRY(add_key(order, name));
	return NULL;
}

static bool has_library(const struct sort_order *order)
{
	for (size_t i = 0; i < order->count; i++) {
		if (order->keys[i]->of_frame == library_cell)
			return true;
	}
	return false;
}

string_id sort_order_frame_cell(const struct sort_order *order, size_t column,
				struct frame_cache *cache, const struct frame *frame)
{
	const struct sort_key *key = order->keys[column];

	if (key->of_frame == symbol_cell && has_library(order))
		return format_symbol(cache, frame, frame_name_in_library(cache, frame));
	return key->of_frame ? key->of_frame(cache, frame) : 0;
}

bool sort_order_shows_commands(const struct sort_order *order)
{
	for (size_t i = 0; i < order->count; i++) {
		if (order->keys[i]->of_row == command_cell || order->keys[i]->of_row == thread_cell)
			return true;
	}
	return false;
}

bool sort_order_uses_source(const struct sort_order *order)
{
	for (size_t i = 0; i < order->count; i++) {
		if (order->keys[i]->of_frame == line_cell ||
		    order->keys[i]->of_frame == file_cell || order->keys[i]->of_row == caller_cell)
			return true;
	}
	return false;
}
