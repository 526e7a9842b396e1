#include "dtrace/run/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <linux/membarrier.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "dtrace/probe_table.h"
#include "dtrace/probes.h"
#include "dtrace/providers/tail_calls.h"
#include "linux/bpf_loader.h"
#include "linux/rlimits.h"

#define LOG_SIZE (64 * MIB)
#define SETTLING_MICROSECONDS 10000

struct error *d_cannot_trace(struct error *reason)
{
	struct error *error = error_create("cannot trace, because %s", reason->message);

	error_destroy(reason);
	return error;
}

static struct error *create_map(struct d_loader *loader, const struct d_map *map)
{
	LIBBPF_OPTS(bpf_map_create_opts, options,
		    .map_flags = map->type == BPF_MAP_TYPE_ARRAY ? BPF_F_MMAPABLE : 0);
	int fd = -1;

	if (map->type == BPF_MAP_TYPE_RINGBUF) {
		struct error *error = bpf_ring_init(&loader->ring, "sonde_records", map->capacity,
						    loader->script->largest_record +
							    sizeof(struct d_fault_record));

		if (error)
			return d_cannot_trace(error);
		fd = file_duplicate(loader->ring.fd);
	} else if (map->capacity) {
		fd = bpf_map_create(map->type, "sonde_dtrace", map->key_size, map->value_size,
				    map->capacity, &options);
	}
	if (map->capacity && fd < 0)
		return errno == ENOMEM || errno == E2BIG
			       ? error_advise(
					 error_system(errno, "cannot make the script's tables"),
					 "lower aggsize, dynvarsize or strsize")
			       : d_cannot_trace(bpf_loader_explain(errno));
	vector_push(&loader->maps, fd);
	return NULL;
}

static size_t memory_size(const struct d_loader *loader)
{
	return loader->script->maps.items[D_MAP_MEMORY].value_size;
}

static struct error *fill_memory(struct d_loader *loader)
{
	const struct buffer *start = &loader->script->memory;
	void *memory = mmap(NULL, memory_size(loader), PROT_READ | PROT_WRITE, MAP_SHARED,
			    loader->maps.items[D_MAP_MEMORY], 0);

	if (memory == MAP_FAILED)
		return d_cannot_trace(bpf_loader_explain(errno));
	loader->shared = memcpy(memory, start->data, start->size);
	d_loader_set_wall_clock(loader);
	return NULL;
}

/* The verifier wants BTF for each function. All take the offset of a scratch area. */
static int describe_functions(const struct d_program *program, struct bpf_func_info *functions)
{
	struct btf *btf = btf__new_empty();

	if (!btf)
		return -1;
	int number = btf__add_int(btf, "long", sizeof(long), BTF_INT_SIGNED);
	int prototype = btf__add_func_proto(btf, number);

	btf__add_func_param(btf, "place", number);
	vector_each(function, &program->functions) {
		bool is_global = function->is_global && function->start;

		*functions++ = (struct bpf_func_info){
			function->start,
			(uint32_t)btf__add_func(btf, function->name,
						is_global ? BTF_FUNC_GLOBAL : BTF_FUNC_STATIC,
						prototype)
		};
	}
	uint32_t size = 0;
	const void *data = btf__raw_data(btf, &size);
	int fd = bpf_btf_load(data, size, NULL);

	btf__free(btf);
	return fd;
}

static struct error *explain_refusal(const struct d_program *program, int number)
{
	/* Without a descriptor for its BTF, a program is refused as invalid. */
	if (number == EPERM || number == ENOSYS || number == EMFILE || number == ENFILE ||
	    number == ENOMEM || rlimits_probe_files(1))
		return d_cannot_trace(bpf_loader_explain(number));
	if (number == E2BIG || number == ERANGE || number == EFAULT)
		return error_create(
			"the clauses on the %s provider's probes are too much for the kernel; "
			"shorten them, or split the script",
			program->provider->name);
	return error_create(
		"the kernel refused the clauses on the %s provider's probes (%s); D needs Linux "
		"5.17 or later. If this is that, Sonde is at fault: please report the script",
		program->provider->name, strerror(number));
}

static struct error *load(struct d_loader *loader, const struct d_program *program)
{
	size_t count = program->code.count;
	AUTO_FREE struct bpf_insn *code = memcpy(NEW_ARRAY(struct bpf_insn, count),
						 program->code.items, count * sizeof(*code));
	AUTO_FREE struct bpf_func_info *functions =
		NEW_ARRAY(struct bpf_func_info, program->functions.count);
	AUTO_FREE char *log = getenv("SONDE_BPF_LOG") ? NEW_ARRAY(char, LOG_SIZE) : NULL;
	AUTO_CLOSE int btf =
		program->functions.count > 1 ? describe_functions(program, functions) : -1;
	LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log, .log_size = log ? LOG_SIZE : 0,
		    .expected_attach_type = program->function_id ? program->attach_type
								 : d_attach_type(program->context),
		    .attach_btf_id = program->function_id,
		    .prog_flags = program->may_sleep ? BPF_F_SLEEPABLE : 0);

	for (size_t i = 0; i < count; i++) {
		if (code[i].code == (BPF_LD | BPF_DW) && (code[i].src_reg == BPF_PSEUDO_MAP_FD ||
							  code[i].src_reg == BPF_PSEUDO_MAP_VALUE))
			code[i].imm = loader->maps.items[code[i].imm];
	}
	if (btf >= 0) {
		options.prog_btf_fd = (uint32_t)btf;
		options.func_info = functions;
		options.func_info_cnt = (uint32_t)program->functions.count;
		options.func_info_rec_size = sizeof(*functions);
	}
	int fd = bpf_prog_load(d_program_type(program), "sonde_dtrace", "Dual MIT/GPL", code, count,
			       &options);

	if (fd < 0 && log)
		fputs(log, stderr);
	if (fd < 0 && !(program->function_id && fd == -EINVAL))
		return explain_refusal(program, -fd);
	vector_push(&loader->programs, MAX(fd, -1));
	return NULL;
}

struct error *d_loader_init(struct d_loader *loader, const struct d_script *script)
{
	*loader = D_LOADER_CLOSED;
	loader->script = script;
	loader->links = (struct d_links){ script, .tick_cpu = -1, .started_at = clock_now(),
					  .is_quiet = script->options.is_quiet };
	rlimits_allow_many_files();
	vector_each(map, &script->maps)
		TRY(create_map(loader, map));
	loader->links.function_slots = loader->maps.items[D_MAP_FUNCTION_SLOTS];
	TRY(fill_memory(loader));
	vector_each(program, &script->programs) {
		d_show_progress(&loader->links, "loading", loader->programs.count,
				script->programs.count);
		TRY(load(loader, *program));
	}
	return NULL;
}

void d_loader_deinit(struct d_loader *loader)
{
	d_detach(&loader->links);
	if (loader->shared)
		munmap(TAKE(loader->shared), memory_size(loader));
	vector_each(fd, &loader->programs)
		file_close(fd);
	vector_each(fd, &loader->maps)
		file_close(fd);
	vector_deinit(&loader->programs);
	vector_deinit(&loader->maps);
	bpf_ring_deinit(&loader->ring);
}

static struct error *attach(struct d_loader *loader, size_t index)
{
	struct d_program *program = loader->script->programs.items[index];
	struct d_links *links = &loader->links;
	struct error *error =
		program->provider->attach(program, loader->programs.items[index], links);

	program->attached_count = program->probes.count;
	if (!error || !program->may_be_refused)
		return error;
	links->refused_count++;
	links->refused_name =
		program->probes.items[0]->names[program->function_id ? D_FUNCTION_NAME : D_PROBE];
	links->refusal = error->number;
	error_destroy(error);
	return NULL;
}

/* Refused probes are an error only if nothing is left to trace. */
static struct error *report_refusals(struct d_links *links)
{
	size_t count = links->refused_count;

	message_clear_progress();
	links->refused_count = 0;
	struct error *shortage = count ? rlimits_explain(links->refusal) : NULL;

	if (shortage && !links->fds.count && !links->timers.count)
		return d_cannot_trace(shortage);
	if (shortage) {
		message("%zu probe%s could not be attached, because %s", count, text_plural(count),
			shortage->message);
		error_destroy(shortage);
		return NULL;
	}
	if (count && !links->fds.count && !links->timers.count)
		return error_advise(error_system(links->refusal,
						 "the kernel would not attach a probe to %s",
						 links->refused_name),
				    "run with sudo, or probe a caller");
	if (count)
		message("the kernel would not attach %zu probe%s, such as one on %s (%s); the "
			"others are live",
			count, text_plural(count), links->refused_name, strerror(links->refusal));
	return NULL;
}

struct error *d_loader_attach(struct d_loader *loader, int32_t launched)
{
	size_t count = loader->programs.count;
	size_t done = 0;

	loader->links.launched = launched;
	for (int is_early = 1; is_early >= 0; is_early--) {
		for (size_t i = 0; i < count; i++) {
			const struct d_program *program = loader->script->programs.items[i];

			if (!program->provider->attach || program->attaches_early != is_early)
				continue;
			d_show_progress(&loader->links, "attaching", done++, count);
			TRY(attach(loader, i));
		}
	}
	return report_refusals(&loader->links);
}

static void place_new_probes(struct d_script *script, struct d_program *program, size_t first)
{
	size_t next = first;

	while (next < script->probes.count &&
	       d_place_probe(script, program, script->probes.items[next]))
		next++;
	if (next < script->probes.count)
		message("%zu probes in %s found no room; narrow the description",
			script->probes.count - next, script->probes.items[next]->names[D_MODULE]);
	if (!script->options.is_quiet && first < script->probes.count)
		message("matched %zu more probe%s in %s", next - first, text_plural(next - first),
			script->probes.items[first]->names[D_MODULE]);
}

struct error *d_loader_extend(struct d_loader *loader, struct d_script *script)
{
	size_t first = script->probes.count;
	size_t first_binary = script->binaries.count;
	size_t index = 0;

	d_match_new_libraries(script);
	if (first_binary == script->binaries.count)
		return NULL;
	while (!script->programs.items[index]->may_grow)
		index++;
	struct d_program *program = script->programs.items[index];

	place_new_probes(script, program, first);
	if (program->follows_tail_calls)
		d_follow_tail_calls(script, program);
	for (size_t i = program->attached_count; i < program->probes.count; i++)
		d_write_probe_entries(script, program->probes.items[i], (char *)loader->shared);
	TRY(attach(loader, index));
	return report_refusals(&loader->links);
}

struct error *d_loader_fire(struct d_loader *loader, uint32_t probe_id)
{
	for (size_t i = 0; i < loader->programs.count; i++) {
		LIBBPF_OPTS(bpf_test_run_opts, options);

		if (d_runs_probe(loader->script->programs.items[i], probe_id) &&
		    bpf_prog_test_run_opts(loader->programs.items[i], &options))
			return d_cannot_trace(bpf_loader_explain(errno));
	}
	return NULL;
}

void d_loader_start(struct d_loader *loader)
{
	if (d_loader_has_stopped(loader))
		return;
	__atomic_store_n(&loader->shared->state, D_ACTIVE, __ATOMIC_RELEASE);
	vector_each(timer, &loader->links.timers)
		ioctl(timer->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void d_loader_stop(struct d_loader *loader)
{
	bool had_tracepoints = loader->links.fds.count;

	d_loader_halt(loader);
	d_detach(&loader->links);
	/* Closing a timer waits for its program. A tracepoint's ends within a grace period. */
	if (had_tracepoints && syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0))
		usleep(SETTLING_MICROSECONDS);
}

void d_loader_set_wall_clock(struct d_loader *loader)
{
	uint64_t offset = clock_read(CLOCK_REALTIME) - clock_now();
	uint64_t change = offset - loader->shared->wall_clock_offset;

	/* A smaller change comes from reading the two clocks one after the other. */
	if (MIN(change, -change) > MILLISECOND)
		__atomic_store_n(&loader->shared->wall_clock_offset, offset, __ATOMIC_RELAXED);
}

uint64_t d_loader_count_missed(const struct d_loader *loader)
{
	uint64_t count = 0;

	vector_each(fd, &loader->programs) {
		struct bpf_prog_info metadata = { 0 };
		uint32_t size = sizeof(metadata);

		/* A probe on a kernel function also skips what its own clauses call, which is no
		 * loss. */
		if (!loader->script->programs.items[fd - loader->programs.items]
			     ->detects_interrupts &&
		    *fd >= 0 && !bpf_obj_get_info_by_fd(*fd, &metadata, &size))
			count += metadata.recursion_misses;
	}
	return count;
}
