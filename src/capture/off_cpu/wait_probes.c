#include "capture/off_cpu/wait_probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/file.h"
#include "base/map.h"
#include "linux/bpf_links.h"
#include "linux/perf_events.h"
#include "linux/system.h"

/* A control page and one of data. */
#define SELF_INTERRUPT_BUFFER_SIZE (2 * (size_t)getpagesize())

struct wait_probes {
	struct bpf_object *object; /* the sampler's */
	struct bpf_links links;
	bool needs_self_interrupt;
	struct map self_interrupt_buffers; /* by CPU */
	struct wait_control control;
};

static int map_fd(const struct wait_probes *probes, const char *name)
{
	return bpf_object__find_map_fd_by_name(probes->object, name);
}

static struct error *load(struct wait_probes *probes, struct sampler *sampler,
			  const struct wait_scope *scope)
{
	struct wait_settings settings = scope->settings;
	struct bpf_object *object = NULL;
	const uint8_t present = 1;

	TRY(bpf_loader_open(embedded_waits_bpf_o, &object));
	settings.needs_self_interrupt = probes->needs_self_interrupt;
	settings.has_cpu_list = scope->cpus.count != 0;
	bpf_program__set_autoload(
		bpf_object__find_program_by_name(
			object, probes->needs_self_interrupt ? "sonde_resumed" : "sonde_irq_work"),
		false);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "wanted_cpus"),
				 (uint32_t)scope->cpus.count + 1);
	bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.waits"), &settings,
				   sizeof(settings));
	TRY(sampler_load(sampler, object, scope->copying));
	probes->object = object;
	vector_each(cpu, &scope->cpus) {
		if (bpf_map_update_elem(map_fd(probes, "wanted_cpus"), cpu, &present, BPF_ANY))
			return bpf_loader_explain(errno);
	}
	return NULL;
}

/* Mapped read-only, a perf buffer overwrites itself, so nobody has to empty it. */
static struct error *map_self_interrupt_buffer(struct wait_probes *probes, uint32_t cpu)
{
	struct perf_event_attr attributes =
		perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);

	attributes.disabled = 0;
	attributes.sample_type = PERF_SAMPLE_RAW;
	attributes.sample_period = 1;
	attributes.wakeup_events = 1;
	AUTO_CLOSE int fd =
		perf_open(&attributes, (struct perf_scope){ ANY_TASK, false }, (int)cpu);
	void *memory =
		fd < 0 ? MAP_FAILED
		       : mmap(NULL, SELF_INTERRUPT_BUFFER_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	void *earlier = map_remove(&probes->self_interrupt_buffers, cpu);

	if (earlier)
		munmap(earlier, SELF_INTERRUPT_BUFFER_SIZE);
	if (memory != MAP_FAILED)
		map_put(&probes->self_interrupt_buffers, cpu, memory);
	if (memory == MAP_FAILED ||
	    bpf_map_update_elem(map_fd(probes, "irq_buffers"), &cpu, &fd, BPF_ANY))
		return error_advise(
			error_system(errno, "a perf buffer for CPU %u was refused", cpu),
			"run with sudo");
	return NULL;
}

struct error *wait_probes_add_cpu(struct wait_probes *probes, uint32_t cpu)
{
	return probes->needs_self_interrupt ? map_self_interrupt_buffer(probes, cpu) : NULL;
}

static struct error *set_up(struct wait_probes *probes, struct sampler *sampler,
			    const struct wait_scope *scope)
{
	CLEANUP(free_pointer_at) id_vector cpus = { 0 };

	probes->needs_self_interrupt = !bpf_loader_has_tracepoint("sched_exit_tp");
	TRY(load(probes, sampler, scope));
	system_online_cpus(&cpus);
	vector_each(cpu, &cpus)
		TRY(wait_probes_add_cpu(probes, *cpu));
	/* In this order, no interrupt's start is seen without its end. */
	return bpf_links_attach(&probes->links, probes->object);
}

struct error *wait_probes_create(struct sampler *sampler, const struct wait_scope *scope,
				 struct wait_probes **probes)
{
	*probes = NEW(struct wait_probes);
	struct error *error = set_up(*probes, sampler, scope);

	if (error)
		wait_probes_destroy(TAKE(*probes));
	return error;
}

void wait_probes_destroy(struct wait_probes *probes)
{
	if (!probes)
		return;
	bpf_links_deinit(&probes->links);
	map_each(entry, &probes->self_interrupt_buffers)
		munmap(entry->value, SELF_INTERRUPT_BUFFER_SIZE);
	map_deinit(&probes->self_interrupt_buffers);
	free(probes);
}

static void write_control(struct wait_probes *probes, enum iterator_mode mode)
{
	uint32_t key = 0;

	probes->control.mode = mode;
	(void)bpf_map_update_elem(map_fd(probes, ".data.control"), &key, &probes->control, BPF_ANY);
}

static void iterate(struct wait_probes *probes, wait_record_visitor visit, void *context)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(probes->links.iterator));
	struct wait_record record;
	size_t filled = 0;

	for (;;) {
		ssize_t size = read(fd, (char *)&record + filled, sizeof(record) - filled);

		if (size < 0 && (errno == EAGAIN || errno == EINTR))
			continue;
		if (size <= 0)
			return;
		filled = (filled + (size_t)size) % sizeof(record);
		if (!filled && visit)
			visit(context, &record);
	}
}

void wait_probes_start(struct wait_probes *probes, uint64_t time)
{
	probes->control.start_time = time;
	probes->control.price = WAIT_PRICE_WHEN_NEW;
	write_control(probes, ITERATE_BEGIN);
	iterate(probes, NULL, NULL);
	write_control(probes, ITERATE_LONG);
}

void wait_probes_set_price(struct wait_probes *probes, uint64_t price)
{
	if (probes->control.price == price)
		return;
	probes->control.price = price;
	write_control(probes, probes->control.mode);
}

void wait_probes_iterate(struct wait_probes *probes, enum iterator_mode mode,
			 wait_record_visitor visit, void *context)
{
	write_control(probes, mode);
	iterate(probes, visit, context);
}

void wait_probes_halt(struct wait_probes *probes, uint64_t time)
{
	probes->control.end_time = time;
	write_control(probes, ITERATE_END);
}

void wait_probes_finish(struct wait_probes *probes, wait_record_visitor visit, void *context)
{
	iterate(probes, visit, context);
	probes->control.is_detaching = true;
	write_control(probes, ITERATE_END);
	bpf_links_deinit(&probes->links);
}
