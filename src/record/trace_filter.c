#include "record/trace_filter.h"

#include <inttypes.h>
#include <string.h>

#include "linux/procfs.h"

static void append_condition(struct buffer *filter, const char *context, const id_vector *ids)
{
	vector_each(id, ids)
		buffer_format(filter, "%s$ctx.%s == %u", id == ids->items ? "" : " || ", context,
			      *id);
}

/* A program knows only its own namespace's ids. One that has no /proc cannot name the namespace. */
static void append_tasks(struct buffer *filter, const char *context, const id_vector *ids)
{
	CLEANUP(free_pointer_at) id_vector inner_ids = { 0 };

	for (size_t i = 0; i < ids->count;) {
		uint64_t inode = procfs_pid_namespace((int32_t)ids->items[i]);

		buffer_append_text(filter, i ? " || (" : "(");
		for (inner_ids.count = 0;
		     i < ids->count &&
		     (!inner_ids.count || procfs_pid_namespace((int32_t)ids->items[i]) == inode);
		     i++) {
			int32_t inner = procfs_inner_id((int32_t)ids->items[i]);

			vector_push(&inner_ids, inner ? (uint32_t)inner : ids->items[i]);
		}
		append_condition(filter, context, &inner_ids);
		buffer_append_text(filter, ")");
		if (inode)
			buffer_format(filter, " && (!$ctx.pid_ns || $ctx.pid_ns == %" PRIu64 ")",
				      inode);
	}
}

struct error *trace_filter_to_target(struct session_config *config, const struct target *target)
{
	LOCAL_BUFFER(wanted);

	buffer_append_text(&wanted, "(");
	append_tasks(&wanted, "vpid", &target->pids);
	buffer_append_text(&wanted, target->pids.count && target->tids.count ? " || " : "");
	append_tasks(&wanted, "vtid", &target->tids);
	buffer_append_text(&wanted,
			   target_names_tasks(target) && target->cpus.count ? ") && (" : "");
	append_condition(&wanted, "cpu_id", &target->cpus);
	each_rule(rule, config) {
		AUTO_FREE char *filter = string_format("%s)%s%s%s", buffer_text(&wanted),
						       *rule->filter ? " && (" : "", rule->filter,
						       *rule->filter ? ")" : "");

		if (strlen(filter) >= sizeof(rule->filter))
			return error_usage(
				"the target has too many parts to trace; name fewer, or use -a");
		memcpy(rule->filter, filter, strlen(filter) + 1);
	}
	return NULL;
}
