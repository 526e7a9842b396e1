#include "dtrace/providers/kernel_functions.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "dtrace/providers/binaries.h"
#include "dtrace/providers/provider.h"
#include "linux/tracefs.h"
#include "symbols/files/module_files.h"
#include "symbols/kernel/kernel_symbolizer.h"
#include "symbols/kernel/symbol_printer.h"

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
	return map_get(&functions->by_name, key_of(module, name));
}

/* Cuts "NAME [MODULE]" to the name, and returns the module. */
static const char *cut_off_module(char *name)
{
	char *bracket = strchr(name, '[');

	if (bracket)
		bracket[strcspn(bracket, "]")] = '\0';
	name[strcspn(name, " \t")] = '\0';
	return bracket ? bracket + 1 : "vmlinux";
}

/* A line reads "ADDRESS NAME [MODULE]", where only the name is sure to be. */
static void add_line(struct d_script *script, struct d_kernel_functions *functions, uint32_t number)
{
	char *line = TAKE(functions->lines.items[number]);
	uint64_t address = functions->lists_addresses ? strtoull(line, &line, 16) : 0;
	char *name = line + strspn(line, " ");
	const char *module = cut_off_module(name);

	if (!*name || strstr(name, ".cold") || text_starts_with(name, "__ftrace_invalid"))
		return;
	struct d_kernel_function *function = d_find_kernel_function(functions, module, name);

	if (!function) {
		uint64_t key = key_of(module, name);

		function = D_NEW(script, struct d_kernel_function, name, module, number,
				 .is_left_out =
					 could_hang(name) || map_get(&functions->blacklist, key));
		d_push(script, &functions->known, function);
		map_put(&functions->by_name, key, function);
	}
	d_push(script, &function->addresses, address);
	/* Its name alone would not say which function is meant. */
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

/* A lone kprobe refuses the functions of kprobes/blacklist. Lines read "START-END<tab>NAME". */
static void read_blacklist(struct d_script *script, struct d_kernel_functions *functions)
{
	char *rest = read_list(script, AT_FDCWD, "/sys/kernel/debug/kprobes/blacklist");

	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *name = strchr(line, '\t');

		if (name)
			map_put(&functions->blacklist, key_of("vmlinux", name + 1), line);
	}
}

/*
 * ftrace lists the address of each function's call to __fentry__, which may follow an endbr64. A
 * kprobe_multi link finds its cookie by the function's start.
 */
static bool step_back_to_starts(struct d_kernel_functions *functions)
{
	struct symbol_printer *printer = NULL;
	struct symbol_answer answer;

	if (error_discard(symbol_printer_create(&printer)))
		return false;
	vector_each(function, &functions->known) {
		vector_each(address, &(*function)->addresses) {
			if (((*function)->probes[0] || (*function)->probes[1]) &&
			    symbol_printer_ask(printer, *address, &answer))
				*address -= answer.offset;
		}
	}
	symbol_printer_destroy(printer);
	return true;
}

/*
 * Lines of kallsyms read "ADDRESS TYPE NAME [MODULE]". As for the kernel, a name's first one
 * counts.
 */
static bool look_up_starts(struct d_kernel_functions *functions)
{
	const size_t name_offset = strlen("0123456789abcdef t ");
	LOCAL_BUFFER(text);
	char *rest =
		file_read_trusted(AT_FDCWD, "/proc/kallsyms", &text) ? buffer_text(&text) : NULL;
	uint64_t address = 0;

	for (char *line; (line = strsep(&rest, "\n")) && strlen(line) > name_offset;) {
		const char *module = cut_off_module(line + name_offset);
		struct d_kernel_function *function =
			d_find_kernel_function(functions, module, line + name_offset);

		if (function && !function->addresses.items[0])
			function->addresses.items[0] = address = strtoull(line, NULL, 16);
	}
	return address;
}

bool d_find_kernel_function_starts(struct d_kernel_functions *functions)
{
	return functions->lists_addresses ? step_back_to_starts(functions)
					  : look_up_starts(functions);
}

static void read_functions(struct d_script *script, struct d_kernel_functions *functions)
{
	AUTO_CLOSE int tracefs = -1;

	functions->obstacle = "this kernel withholds function tracing, as it has no kprobes or no "
			      "ftrace; the providers that work here are dtrace, syscall, profile, "
			      "pid, USDT, sdt, proc, sched and io";
	if (!kernel_has_kprobes())
		return;
	if (error_discard(tracefs_open(&tracefs))) {
		functions->obstacle =
			"this user may not list the kernel's functions; run with sudo";
		return;
	}
	functions->attaches_many = kernel_has_kprobe_multi();
	char *rest = functions->attaches_many
			     ? read_list(script, tracefs, "available_filter_functions_addrs")
			     : NULL;

	functions->lists_addresses = rest;
	if (!rest)
		rest = read_list(script, tracefs, "available_filter_functions");
	if (rest)
		functions->obstacle = NULL;
	for (char *line; (line = strsep(&rest, "\n"));)
		d_push(script, &functions->lines, line);
	if (!functions->attaches_many)
		read_blacklist(script, functions);
}

static void release(void *object)
{
	struct d_kernel_functions *functions = object;

	map_deinit(&functions->by_name);
	map_deinit(&functions->blacklist);
}

struct d_kernel_functions *d_kernel_functions(struct d_script *script, const char *pattern)
{
	struct d_kernel_functions *functions = script->kernel_functions;
	size_t prefix_length = strcspn(pattern, "*?[\\");

	if (!functions) {
		functions = script->kernel_functions = d_allocate(script, sizeof(*functions));
		d_push(script, &script->releases, { release, functions });
		read_functions(script, functions);
	}
	for (uint32_t i = 0; i < functions->lines.count; i++) {
		const char *line = functions->lines.items[i];
		const char *space = line && functions->lists_addresses ? strchr(line, ' ') : NULL;

		if (line && !strncmp(space ? space + 1 : line, pattern, prefix_length))
			add_line(script, functions, i);
	}
	return functions;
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
