#include "dtrace/providers/kernel_functions.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "dtrace/providers/binaries.h"
#include "dtrace/providers/provider.h"
#include "kernel/tracefs.h"
#include "stacks/kernel_names.h"
#include "symbols/kallsyms.h"
#include "symbols/module_files.h"

/*
 * Locks, RCU and preemption are what a probe is itself made of. The idle loop and the edges of an
 * interrupt run where RCU is off or where the context cannot be told. The rest is tracing.
 */
static bool could_hang(const char *name)
{
	static const char *const parts[] = { "rcu_",	"_rcu",	    "spin_",	 "spinlock",
					     "rwlock",	"preempt_", "idle",	 "bpf",
					     "ftrace",	"kprobe",   "kretprobe", "fprobe",
					     "rethook", "lockdep",  "irq_work",	 "_nofault" };
	const char *bare = name + strspn(name, "_");

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		if (strstr(name, parts[i]))
			return true;
	}
	return TEXT_STARTS_WITH_ANY(
		bare, "raw_read_", "raw_write_", "pv_", "kvm_wait", "kvm_kick_cpu", "htab_",
		"pcpu_freelist", "lookup_nulls_elem", "lookup_elem_raw", "alloc_htab", "free_htab",
		"trace_", "traceiter", "tracing_", "perf_trace_", "syscall_trace_enter",
		"syscall_exit_work", "syscall_exit_to_user", "migrate_disable", "migrate_enable",
		"irq_enter", "irq_exit", "nmi_", "do_softirq", "handle_softirqs", "tick_irq_enter",
		"tick_nohz_irq_exit", "sched_clock", "ktime_get_mono_fast", "native_safe_halt",
		"native_halt", "ct_", "stop_machine", "multi_cpu_stop");
}

static uint64_t key_of(const char *module, const char *name)
{
	return hash_mix(hash_bytes(module, strlen(module)), hash_bytes(name, strlen(name)));
}

struct d_kernel_function *d_find_kernel_function(const struct d_kernel_functions *functions,
						 const char *module, const char *name)
{
	uintptr_t index = (uintptr_t)map_get(&functions->indexes, key_of(module, name));

	return index ? &functions->all.items[index - 1] : NULL;
}

/* A line reads "ADDRESS NAME [MODULE]", where only the name is sure to be. */
static void add_line(struct d_script *script, struct d_kernel_functions *functions, char *line,
		     bool has_address)
{
	uint64_t address = has_address ? strtoull(line, &line, 16) : 0;
	char *name = line + strspn(line, " ");
	char *bracket = strchr(name, '[');
	const char *module = bracket ? bracket + 1 : "vmlinux";

	if (bracket)
		bracket[strcspn(bracket, "]")] = '\0';
	name[strcspn(name, " ")] = '\0';
	if (!*name || strstr(name, ".cold") || text_starts_with(name, "__ftrace_invalid"))
		return;
	struct d_kernel_function *function = d_find_kernel_function(functions, module, name);

	if (!function) {
		d_push(script, &functions->all, { name, module, .is_left_out = could_hang(name) });
		map_put(&functions->indexes, key_of(module, name), (void *)functions->all.count);
		function = &vector_last(&functions->all);
	}
	d_push(script, &function->addresses, address);
	/* Its name alone would not say which is meant. */
	function->is_left_out |= function->addresses.count > 1 && !address;
}

/* NULL if it cannot be read. */
static char *read_list(struct d_script *script, int directory, const char *path)
{
	LOCAL_BUFFER(text);

	return file_read_trusted(directory, path, &text)
		       ? arena_copy_text(&script->arena, buffer_text(&text), text.size)
		       : NULL;
}

/* A lone kprobe refuses these. Lines read "START-END<tab>NAME". */
static void leave_out_blacklisted(struct d_script *script, struct d_kernel_functions *functions)
{
	char *rest = read_list(script, AT_FDCWD, "/sys/kernel/debug/kprobes/blacklist");

	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *name = strchr(line, '\t');
		struct d_kernel_function *function =
			name ? d_find_kernel_function(functions, "vmlinux", name + 1) : NULL;

		if (function)
			function->is_left_out = true;
	}
}

/*
 * The list has each function's call to ftrace, which may follow a branch target's marker. A kprobe
 * link finds its cookie by the function's start.
 */
void d_find_kernel_function_starts(struct d_kernel_functions *functions)
{
	struct kallsyms list = { 0 };
	LOCAL_BUFFER(text);

	if (functions->has_starts || !functions->attaches_many)
		return;
	functions->has_starts = true;
	file_read_trusted(AT_FDCWD, "/proc/kallsyms", &text);
	kallsyms_parse(&list, buffer_text(&text));
	vector_each(function, &functions->all) {
		vector_each(address, &function->addresses) {
			const struct kernel_symbol *symbol = kallsyms_find(&list, *address);

			*address = symbol ? symbol->address : 0;
		}
	}
	kallsyms_deinit(&list);
}

static void read_functions(struct d_script *script, struct d_kernel_functions *functions)
{
	AUTO_CLOSE int tracefs = -1;

	functions->obstacle =
		"this kernel withholds function tracing, as it has no kprobes or no ftrace; the "
		"providers "
		"that work here are dtrace, syscall, profile, pid, USDT, sdt, proc, sched and io";
	if (!kernel_has_kprobes())
		return;
	if (error_discard(tracefs_open(&tracefs))) {
		functions->obstacle =
			"this user may not list the kernel's functions; run with sudo";
		return;
	}
	char *rest = read_list(script, tracefs, "available_filter_functions_addrs");
	bool has_addresses = rest;

	if (!rest)
		rest = read_list(script, tracefs, "available_filter_functions");
	if (rest)
		functions->obstacle = NULL;
	for (char *line; (line = strsep(&rest, "\n"));)
		add_line(script, functions, line, has_addresses);
	functions->attaches_many = kernel_attaches_many_kprobes();
	if (!functions->attaches_many)
		leave_out_blacklisted(script, functions);
}

static void release(void *functions)
{
	map_deinit(&((struct d_kernel_functions *)functions)->indexes);
}

struct d_kernel_functions *d_kernel_functions(struct d_script *script)
{
	if (!script->kernel_functions) {
		script->kernel_functions = d_allocate(script, sizeof(*script->kernel_functions));
		d_push(script, &script->releases, { release, script->kernel_functions });
		read_functions(script, script->kernel_functions);
	}
	return script->kernel_functions;
}

const char *d_kernel_function_source(struct d_script *script, const char *name)
{
	if (!script->vmlinux) {
		AUTO_FREE char *build_id = kernel_running_build_id();
		struct utsname system = { 0 };

		uname(&system);
		script->vmlinux = d_adopt_binary(
			script, module_open_vmlinux(system.release, build_id), "vmlinux", -1);
	}
	const struct elf_file *file = script->vmlinux->file;
	uint64_t address = file ? symbol_address(file, name) : 0;

	return address ? d_source_at(script, script->vmlinux, address) : NULL;
}
