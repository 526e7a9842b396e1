/*
 * Preloaded, it plays a hybrid Intel CPU by the rules of the kernel's perf_init_event() and
 * x86_pmu_event_init(). CPU 0 belongs to cpu_core and CPU 1 to cpu_atom; tests/support/hybrid.py
 * makes their folders in sysfs.
 *
 * Every event counts nanoseconds on its own kind of core, as if that ran at 1 GHz. cpu_atom lacks
 * the cache events. With HYBRID_MULTIPLEX=PMU, that PMU's counters are on it for half of the time.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CORE_TYPE PERF_TYPE_RAW
#define ATOM_TYPE 1000
#define DESCRIPTOR_LIMIT 65536
#define ARGUMENT_COUNT 6

/* By descriptor; 0 if it is not a hardware event. */
static uint32_t pmu_types[DESCRIPTOR_LIMIT];

static uint32_t pmu_type_of(int fd)
{
	return fd >= 0 && fd < DESCRIPTOR_LIMIT ? pmu_types[fd] : 0;
}

static long real_syscall(long number, const long *arguments)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");

	return real(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
		    arguments[5]);
}

static int real_open(const struct perf_event_attr *attributes, int task, int cpu, int leader,
		     long flags)
{
	long arguments[ARGUMENT_COUNT] = { (long)attributes, task, cpu, leader, flags };

	return (int)real_syscall(SYS_perf_event_open, arguments);
}

static int refuse(int number)
{
	errno = number;
	return -1;
}

static int open_event(struct perf_event_attr attributes, int task, int cpu, int leader, long flags)
{
	uint32_t type = attributes.type;

	if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)
		type = attributes.config >> PERF_PMU_TYPE_SHIFT ?: PERF_TYPE_RAW;
	else if (type != CORE_TYPE && type != ATOM_TYPE)
		return real_open(&attributes, task,
				 pmu_type_of(leader) ? pmu_types[leader] == ATOM_TYPE : cpu, leader,
				 flags);
	int own_cpu = type == ATOM_TYPE;

	if ((type != CORE_TYPE && type != ATOM_TYPE) || (cpu != -1 && cpu != own_cpu) ||
	    (type == ATOM_TYPE && attributes.type == PERF_TYPE_HW_CACHE))
		return refuse(ENOENT);
	if (pmu_type_of(leader) && pmu_types[leader] != type)
		return refuse(EINVAL);
	attributes.type = PERF_TYPE_SOFTWARE;
	attributes.config = PERF_COUNT_SW_CPU_CLOCK;
	attributes.config1 = attributes.config2 = attributes.precise_ip = 0;
	/* The kernel itself gives such an event all of the task's time as its time enabled. */
	int fd = real_open(&attributes, task, own_cpu, pmu_type_of(leader) ? leader : -1, flags);

	if (fd >= 0 && fd < DESCRIPTOR_LIMIT)
		pmu_types[fd] = type;
	return fd;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
	long arguments[ARGUMENT_COUNT];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < ARGUMENT_COUNT; i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	if (number != SYS_perf_event_open)
		return real_syscall(number, arguments);
	return open_event(*(struct perf_event_attr *)arguments[0], (int)arguments[1],
			  (int)arguments[2], (int)arguments[3], arguments[4]);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t read(int fd, void *data, size_t size)
{
	long arguments[ARGUMENT_COUNT] = { fd, (long)data, (long)size };
	ssize_t result = real_syscall(SYS_read, arguments);
	const char *shared = getenv("HYBRID_MULTIPLEX");
	struct {
		uint64_t value, enabled, running;
	} *reading = data;

	if (result == sizeof(*reading) && shared &&
	    pmu_type_of(fd) == (strcmp(shared, "cpu_atom") ? CORE_TYPE : ATOM_TYPE)) {
		reading->value /= 2;
		reading->running /= 2;
	}
	return result;
}

int close(int fd)
{
	long arguments[ARGUMENT_COUNT] = { fd };

	if (pmu_type_of(fd))
		pmu_types[fd] = 0;
	return (int)real_syscall(SYS_close, arguments);
}
