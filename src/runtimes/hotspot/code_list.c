#include "runtimes/hotspot/code_list.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "runtimes/hotspot/cache.h"
#include "symbols/elf/symbol_table.h"
#include "unwind/runtime.h"

struct lister {
	struct jvm_cache cache;
	struct code_list_style style;
	struct buffer *out;
	bool has_library;
	/* The line that is still growing. */
	uint64_t start;
	struct buffer name;
};

static void find_library(void *context, const struct mapped_range *range)
{
	struct lister *lister = context;
	int32_t pid = lister->cache.jvm.memory.tid;
	AUTO_CLOSE int fd = range->inode && !lister->has_library
				    ? mapped_file_open((struct mapper){ pid, 0 }, range)
				    : -1;
	struct elf_file *file = elf_file_create(fd);
	uint64_t shift;

	if (file && symbol_defined(file, JVM_MARKER).address &&
	    elf_file_code_bias(file, range->offset, range->size, &shift)) {
		jvm_init(&lister->cache.jvm, pid, file, range->offset - range->start + shift);
		lister->has_library = true;
	}
	elf_file_destroy(file);
}

static struct error *open_jvm(struct lister *lister, int32_t pid)
{
	struct jvm *jvm = &lister->cache.jvm;

	jvm->memory.tid = pid;
	if (!procfs_each_mapping(pid, find_library, lister) && errno == EACCES)
		return error_create("process %d belongs to another user; run with sudo", pid);
	if (!lister->has_library)
		return error_create(
			"process %d is no HotSpot JVM; `pgrep -a java` lists those that run", pid);
	if (!remote_memory_read(&jvm->memory, jvm->exports[0], &(char){ 0 }, 1) &&
	    jvm->memory.failure != EFAULT) {
		AUTO_FREE char *why = runtime_explain_refusal(jvm->memory.failure);

		return error_create("%s", why);
	}
	struct error *unknown = jvm_read_tables(jvm);
	struct error *error =
		unknown ? error_create("process %d is %s; Sonde knows " JVM_KNOWN_VERSIONS, pid,
				       unknown->message)
			: NULL;

	error_destroy(unknown);
	if (!error && !code_heaps_read(jvm, &lister->cache.heaps))
		return error_create("process %d is still starting; try again", pid);
	return error;
}

static bool append_method(struct lister *lister, struct scope scope, struct buffer *out)
{
	const struct known_method *known =
		jvm_cache_method(&lister->cache, scope.method, lister->cache.watched_at);

	if (!known)
		return false;
	const struct java_method *method = &known->method;

	if (lister->style.shows_dots)
		java_method_append_class(method, out);
	else
		buffer_format(out, "L%s;", method->holder.data);
	buffer_format(out, "::%s%s", method->name.data,
		      lister->style.shows_signatures ? method->signature.data : "");
	if (lister->style.shows_lines)
		buffer_format(out, "(%s:%u)", method->file.data,
			      java_method_line(&lister->cache.jvm, method, scope.bytecode));
	return true;
}

static bool name_code(struct lister *lister, const struct blob *blob, const struct pc_desc *desc,
		      struct buffer *name)
{
	struct scope scopes[INLINE_DEPTH_LIMIT];
	size_t count = blob_scopes(&lister->cache.jvm, blob, desc, scopes);
	bool is_named = true;

	name->size = 0;
	if (count > 1 && lister->style.unfolding == UNFOLD_INNERMOST) {
		is_named = append_method(lister, scopes[0], name);
		buffer_append_text(name, " in ");
		return is_named && append_method(lister, scopes[count - 1], name);
	}
	while (count-- && is_named) {
		is_named = append_method(lister, scopes[count], name);
		buffer_append_text(name, count ? "->" : "");
	}
	return is_named;
}

static void end_line(struct lister *lister, uint64_t end)
{
	if (end > lister->start && lister->name.size) {
		buffer_format(lister->out, "%" PRIx64 " %" PRIx64 " ", lister->start,
			      end - lister->start);
		text_append_printable(lister->out, buffer_text(&lister->name));
		buffer_append_byte(lister->out, '\n');
	}
	lister->start = end;
	lister->name.size = 0;
}

/* The code from `start` on has the scope of `desc`. */
static void add_range(struct lister *lister, const struct blob *blob, const struct pc_desc *desc,
		      uint64_t start)
{
	LOCAL_BUFFER(name);

	if (!name_code(lister, blob, desc, &name))
		name.size = 0;
	if (!strcmp(buffer_text(&name), buffer_text(&lister->name)))
		return;
	end_line(lister, start);
	buffer_append_text(&lister->name, buffer_text(&name));
}

static void list_blob(struct lister *lister, const struct blob *blob)
{
	size_t earlier = lister->out->size;
	uint64_t start = blob->start;

	lister->start = start;
	for (size_t i = 0; lister->style.unfolding && i < blob->pc_descs.count; i++) {
		add_range(lister, blob, &blob->pc_descs.items[i], start);
		start = blob->pc_descs.items[i].pc;
	}
	if (blob->kind >= BLOB_COMPILED)
		add_range(lister, blob, NULL, start);
	else
		buffer_append_text(&lister->name, blob->name.data);
	end_line(lister, blob->end);
	if (blob_current_identity(&lister->cache.jvm, blob) != blob->identity)
		lister->out->size = earlier;
}

static void list_heap(struct lister *lister, const struct code_heap *heap)
{
	struct jvm *jvm = &lister->cache.jvm;

	for (uint64_t block = 0; (block = code_heap_next_block(jvm, heap, block));) {
		CLEANUP(blob_deinit) struct blob blob = { 0 };

		jvm_cache_watch(&lister->cache);
		if (blob_read(jvm, block, &blob) && !blob.is_not_entrant)
			list_blob(lister, &blob);
	}
}

struct error *code_list_write(int32_t pid, struct code_list_style style, struct buffer *out)
{
	struct lister lister = { .style = style, .out = out };
	struct error *error = open_jvm(&lister, pid);

	for (size_t i = 0; !error && i < lister.cache.heaps.count; i++)
		list_heap(&lister, &lister.cache.heaps.each[i]);
	jvm_cache_deinit(&lister.cache);
	buffer_deinit(&lister.name);
	return error;
}
