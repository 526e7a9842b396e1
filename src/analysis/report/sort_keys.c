#include "analysis/report/sort_keys.h"

#include <inttypes.h>

#include "analysis/caller.h"
#include "base/clock.h"
#include "model/identity/name_ordinals.h"

static string_id command_cell(struct frame_cache *cache, const struct stack_count *row)
{
	return frame_cache_thread_name(cache, row->thread);
}

static string_id with_ordinal(struct frame_cache *cache, string_id name, uint32_t ordinal)
{
	AUTO_FREE char *text = ordinal ? name_with_ordinal(frame_text(cache, name), ordinal) : NULL;

	return text ? frame_cache_intern(cache, text) : name;
}

static string_id thread_cell(struct frame_cache *cache, const struct stack_count *row)
{
	const struct thread *thread = &cache->profile->threads.items[row->thread];
	int32_t tid = thread->tid;
	const char *command = frame_text(cache, command_cell(cache, row));

	return tid < 0 ? frame_cache_format(cache, UNKNOWN_ID ":%s", command)
		       : with_ordinal(cache, frame_cache_format(cache, "%7d:%s", tid, command),
				      thread->name ? thread->ordinal : 0);
}

static string_id process_cell(struct frame_cache *cache, const struct stack_count *row)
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

static string_id cpu_cell(struct frame_cache *cache, const struct stack_count *row)
{
	return row->cpu == CPU_UNKNOWN || (!row->cpu && !profile_has_cpus(cache->profile))
		       ? frame_cache_intern(cache, UNKNOWN_ID)
		       : frame_cache_add_host(cache, frame_cache_format(cache, "%03u", row->cpu),
					      row->thread);
}

static string_id reason_cell(struct frame_cache *cache, const struct stack_count *row)
{
	return frame_cache_intern(cache, activity_name(row->activity));
}

static string_id caller_cell(struct frame_cache *cache, const struct stack_count *row)
{
	return caller_of_stack(cache, row->stack);
}

static string_id format_time(struct frame_cache *cache, const struct stack_count *row, int decimals,
			     uint64_t unit)
{
	uint64_t start = row->slice - 1;

	return row->slice ? frame_cache_format(cache, "%" PRIu64 ".%0*" PRIu64, start / SECOND,
					       decimals, start % SECOND / unit)
			  : frame_cache_intern(cache, UNKNOWN_ID);
}

static string_id time_cell(struct frame_cache *cache, const struct stack_count *row)
{
	return format_time(cache, row, 6, 1000);
}

static string_id nanosecond_time_cell(struct frame_cache *cache, const struct stack_count *row)
{
	return format_time(cache, row, 9, 1);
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
	{ "pid", "    Pid:Command", thread_cell, NULL },
	{ "tid", "    Tid:Command", thread_cell, NULL },
	{ "tgid", "   Tgid", process_cell, NULL },
	{ "cpu", "CPU", cpu_cell, NULL },
	{ "reason", "Reason", reason_cell, NULL },
	{ "caller", "Caller", caller_cell, NULL },
	{ "srcline", "Source:Line", NULL, line_cell },
	{ "srcfile", "Source File", NULL, file_cell },
};

const struct sort_key time_key = { "time", "Time", time_cell, NULL };
const struct sort_key nanosecond_time_key = { "time", "Time", nanosecond_time_cell, NULL };

/* In the order in which perf tries them on an abbreviation. */
static const char *const perf_keys[] = {
	"pid",
	"comm",
	"comm_nodigit",
	"dso",
	"symbol",
	"parent",
	"cpu",
	"socket",
	"srcline",
	"srcfile",
	"local_weight",
	"weight",
	"transaction",
	"trace",
	"trace_fields",
	"symbol_size",
	"dso_size",
	"cgroup",
	"cgroup_id",
	"ipc_null",
	"time",
	"code_page_size",
	"local_ins_lat",
	"ins_lat",
	"local_p_stage_cyc",
	"p_stage_cyc",
	"addr",
	"local_retire_lat",
	"retire_lat",
	"simd",
	"type",
	"typeoff",
	"symoff",
	"typecln",
	"parallelism",
	"tgid",
	"dso_from",
	"dso_to",
	"symbol_from",
	"symbol_to",
	"mispredict",
	"abort",
	"in_tx",
	"cycles",
	"srcline_from",
	"srcline_to",
	"ipc_lbr",
	"addr_from",
	"addr_to",
	"callchain_branch_predicted",
	"callchain_branch_abort",
	"callchain_branch_cycles",
	"symbol_daddr",
	"dso_daddr",
	"locked",
	"tlb",
	"mem",
	"snoop",
	"dcacheline",
	"symbol_iaddr",
	"phys_daddr",
	"data_page_size",
	"blocked",
	"overhead",
	"latency",
	"overhead_sys",
	"overhead_us",
	"overhead_guest_sys",
	"overhead_guest_us",
	"overhead_children",
	"latency_children",
	"sample",
	"period",
	"weight1",
	"weight2",
	"weight3",
	"op",
	"cache",
	"memory",
	"dtlb",
};

const char *sort_key_full_name(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(perf_keys); i++) {
		if (!strncasecmp(name, perf_keys[i], strlen(name)))
			return perf_keys[i];
	}
	return NULL;
}

const struct sort_key *sort_key_find(const char *name)
{
	const char *full_name = sort_key_full_name(name);

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		if (!strcmp(full_name ? full_name : name, keys[i].name))
			return &keys[i];
	}
	return NULL;
}

struct error *sort_key_refuse(const char *name, const char *choices)
{
	const char *full_name = sort_key_full_name(name);

	if (strpbrk(name, "{}"))
		return error_usage(
			"braces among sort keys are not supported: in perf they put keys "
			"on one level of --hierarchy; leave them out");
	if (full_name)
		return error_usage("the sort key '%s', as in perf, is not supported here; choose "
				   "from %s",
				   full_name, choices);
	return error_usage("unknown sort key '%s'; choose from %s", name, choices);
}

int sort_key_compare(const struct sort_key *key, const char *left, const char *right)
{
	bool is_time = key == &time_key || key == &nanosecond_time_key;
	size_t mark = key->of_frame == symbol_cell ? strlen("[.] ") : 0;

	if (is_time && strlen(left) != strlen(right))
		return COMPARE(strlen(left), strlen(right));
	return strcmp(left + mark, right + mark);
}

struct error *sort_order_add(struct sort_order *order, const struct sort_key *key, size_t *column)
{
	for (*column = 0; *column < order->count; ++*column) {
		if (order->keys[*column] == key)
			return NULL;
	}
	if (order->count == SORT_KEY_LIMIT)
		return error_usage("too many sort keys; give at most %d", SORT_KEY_LIMIT);
	order->keys[order->count++] = key;
	return NULL;
}

struct error *sort_order_parse(struct sort_order *order, const char *list)
{
	AUTO_FREE char *copy = string_copy(list);
	char *rest = NULL;

	for (char *name = strtok_r(copy, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
		const struct sort_key *key = sort_key_find(name);

		if (key)
			TRY(sort_order_add(order, key, &(size_t){ 0 }));
		else if (strcmp(name, "overhead") != 0) /* by which the rows are ordered anyway */
			return sort_key_refuse(name, SORT_KEY_NAMES);
	}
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
