/* The tables of perf's record, stat, top and list flags that Sonde refuses or ignores. */
#include "cli/perf_record_flags.h"

#include <string.h>

#include "base/text.h"

static const struct option_spec event_refusals[] = {
	REFUSED('v', "verbose", "adds debugging output; leave it out"),
	REFUSED(0, "all-user",
		"keeps every event to user code; add :u to each, as in -e cpu-clock:u"),
	REFUSED(0, "all-kernel",
		"keeps every event to the kernel; add :k to each, as in -e cpu-clock:k"),
	REFUSED(0, "group", "makes one group of all events; write -e '{a,b}'"),
	REFUSED(0, "control",
		"lets another program start and stop the events; -D and --duration set the times"),
	REFUSED(0, "pfm-events", "takes libpfm's names; give -e the raw code, such as r01c2"),
	{ 0 },
};

struct option_group perf_event_refusals(void)
{
	return refused_options(event_refusals);
}

static const struct option_spec sampling_refusals[] = {
	REFUSED('b', "branch-any", "records the last branches"),
	REFUSED('j', "branch-filter", "records the last branches"),
	REFUSED('m', "mmap-pages", "sizes the buffers; Sonde sizes its own, so leave it out"),
	REFUSED('r', "realtime", "runs perf at a real-time priority; run Sonde under `chrt`"),
	REFUSED(0, "all-cgroups", "records each sample's cgroup; -G chooses one"),
	REFUSED(0, "namespaces", "records each task's namespaces; leave it out"),
	REFUSED(0, "num-thread-synthesize", "sets how many threads read /proc; leave it out"),
	REFUSED(0, "proc-map-timeout", "limits the time for reading /proc; leave it out"),
	{ 0 },
};

struct option_group perf_sampling_refusals(void)
{
	return refused_options(sampling_refusals);
}

static const struct option_spec record_refusals[] = {
	REFUSED('B', "no-buildid", "leaves build ids out; Sonde needs them, so leave it out"),
	REFUSED('I', "intr-regs", "keeps registers in each sample; `sonde dtrace` can read them"),
	REFUSED('n', "no-samples", "takes no samples; `sonde stat` counts"),
	REFUSED('S', "snapshot",
		"takes snapshots of a hardware trace; `sonde watch` saves samples on SIGUSR1"),
	REFUSED('s', "stat", "keeps each thread's counts; use `sonde stat --per-thread`"),
	REFUSED('W', "weight", "keeps each sample's cost, such as a load's latency"),
	REFUSED(0, "affinity", "moves the reading thread between CPUs; leave it out"),
	REFUSED(0, "aio", "writes asynchronously; leave it out"),
	REFUSED(0, "aux-sample", "puts a hardware trace in each sample"),
	REFUSED(0, "buildid-all", "keeps the build ids of files without samples too; leave it out"),
	REFUSED(0, "buildid-mmap", "chooses how build ids are found; leave it out"),
	REFUSED(0, "clang-opt", "compiles an event from C; write a script for `sonde dtrace`"),
	REFUSED(0, "clang-path", "compiles an event from C; write a script for `sonde dtrace`"),
	REFUSED(0, "code-page-size", "keeps the page size of each sample's code"),
	REFUSED(0, "data-mmap", "records the mappings of data"),
	REFUSED(0, "data-page-size", "keeps the page size of each sample's data"),
	REFUSED(0, "debuginfod", "turns downloads on; set DEBUGINFOD_URLS"),
	REFUSED(0, "dry-run", "only checks the options; end them with --help"),
	REFUSED(0, "exclude-perf",
		"filters out perf's own hits; write --filter 'common_pid != PID'"),
	REFUSED(0, "kcore", "copies the kernel's code; give the readers --vmlinux"),
	REFUSED(0, "kernel-callchains",
		"keeps only the kernel's part of each stack; Sonde keeps both"),
	REFUSED(0, "user-callchains", "keeps only the user part of each stack; Sonde keeps both"),
	REFUSED(0, "latency", "records switches, to weigh samples by wall time; use --off-cpu"),
	REFUSED(0, "max-size", "stops at a size; use --switch-output=SIZE with --switch-max-files"),
	REFUSED(0, "mmap-flush", "sets how much is read at once; leave it out"),
	REFUSED(0, "no-buffering", "writes each record at once; Sonde writes twice a second"),
	REFUSED(0, "off-cpu-thresh",
		"sets which waits are kept singly; Sonde keeps all long ones, so leave it out"),
	REFUSED(0, "per-thread", "gives each thread a buffer; leave it out"),
	REFUSED(0, "phys-data", "keeps physical addresses; -d keeps virtual ones"),
	REFUSED(0, "running-time", "keeps the times of :S events; `sonde stat` counts"),
	REFUSED(0, "sample-identifier", "changes the layout of perf.data; leave it out"),
	REFUSED(0, "sample-mem-info", "keeps where each access was served from"),
	REFUSED(0, "setup-filter", "pins its BPF filter; leave it out"),
	REFUSED(0, "strict-freq", "fails if the rate is too high for the kernel; leave it out"),
	REFUSED(0, "switch-events", "records context switches; use --off-cpu"),
	REFUSED(0, "switch-output-event",
		"begins a new file at an event; send SIGUSR2 with --switch-output"),
	REFUSED(0, "synth", "chooses what is read from /proc; leave it out"),
	REFUSED(0, "tail-synthesize", "reads /proc at the end; leave it out"),
	REFUSED(0, "threads",
		"writes a file for each thread; Sonde adds threads as it needs them, so leave it "
		"out"),
	REFUSED(0, "timestamp-boundary",
		"notes the first and last sample's time; `sonde report --header` has the start"),
	REFUSED(0, "transaction", "keeps the flags of hardware transactions"),
	REFUSED(0, "user-regs", "keeps registers in each sample; `sonde dtrace` can read them"),
	REFUSED(0, "vmlinux",
		"names the kernel's image; give it to the reader, as in `sonde report --vmlinux`"),
	{ 0 },
};

struct option_group perf_record_refusals(void)
{
	return refused_options(record_refusals);
}

static const struct option_spec stat_refusals[] = {
	REFUSED('B', "big-num", "separates thousands; Sonde never does, so leave it out"),
	REFUSED('b', "bpf-prog", "counts inside a BPF program"),
	REFUSED('g', "group", "makes one group of all events; write -e '{a,b}'"),
	REFUSED('M', "metrics", "computes a CPU model's metrics; give -e their events"),
	REFUSED('n', "null", "only measures the time; leave it out"),
	REFUSED('S', "sync", "calls sync() before each run; run `sync` first"),
	REFUSED('T', "transaction", "counts hardware transactions; give -e their events"),
	REFUSED(0, "affinity", "moves perf between CPUs to read them; leave it out"),
	REFUSED(0, "bpf-attr-map", "shares counters through BPF; leave it out"),
	REFUSED(0, "bpf-counters", "shares counters through BPF; leave it out"),
	REFUSED(0, "cputype", "keeps to one kind of core; name its PMU, as in -e cpu_core/cycles/"),
	REFUSED(0, "pmu-filter", "keeps to one PMU; name it, as in -e cpu_core/cycles/"),
	REFUSED(0, "for-each-cgroup", "counts several cgroups; run Sonde with -G for each"),
	REFUSED(0, "hybrid-merge",
		"adds up the kinds of core; Sonde's rows for them add up to the whole"),
	REFUSED(0, "interval-clear", "clears the screen at each interval; leave it out"),
	REFUSED(0, "iostat", "measures the traffic of PCIe ports"),
	REFUSED(0, "metric-no-group", "is for -M; give -e the events"),
	REFUSED(0, "metric-no-merge", "is for -M; give -e the events"),
	REFUSED(0, "metric-no-threshold", "is for -M; give -e the events"),
	REFUSED(0, "metric-only", "prints only the ratios; with -x they are the last two fields"),
	REFUSED(0, "no-csv-summary", "is for --summary; leave it out"),
	REFUSED(0, "no-merge", "shows each PMU of one name apart; name each in -e"),
	REFUSED(0, "per-cache", "adds up the CPUs of each cache; -A shows each CPU"),
	REFUSED(0, "per-cluster", "adds up the CPUs of each cluster; -A shows each CPU"),
	REFUSED(0, "per-core", "adds up the CPUs of each core; -A shows each CPU"),
	REFUSED(0, "per-die", "adds up the CPUs of each die; -A shows each CPU"),
	REFUSED(0, "per-node", "adds up the CPUs of each node; -A shows each CPU"),
	REFUSED(0, "per-socket", "adds up the CPUs of each socket; -A shows each CPU"),
	REFUSED(0, "percore-show-thread",
		"shows a core's count at each of its CPUs; -A shows each CPU's own"),
	REFUSED(0, "post", "runs a command after each run; use a loop in the shell"),
	REFUSED(0, "pre", "runs a command before each run; use a loop in the shell"),
	REFUSED(0, "quiet", "prints no counts; use -o /dev/null"),
	REFUSED(0, "record-tpebs", "samples the latency of retirement"),
	REFUSED(0, "tpebs-mode", "samples the latency of retirement"),
	REFUSED(0, "no-scale",
		"shows counts that are not scaled; multiply by the percentage beside each"),
	REFUSED(0, "smi-cost", "measures system management interrupts; count -e msr/smi/"),
	REFUSED(0, "summary", "adds a total to the intervals; add them up, with -x"),
	REFUSED(0, "table", "shows each run's time; -r shows their mean and spread"),
	REFUSED(0, "td-level", "is for --topdown; -d and the last line suggest a cause"),
	REFUSED(0, "topdown",
		"breaks down the pipeline's slots; -d and the last line suggest a cause"),
	{ 0 },
};

struct option_group perf_stat_refusals(void)
{
	return refused_options(stat_refusals);
}

static const struct option_spec top_refusals[] = {
	REFUSED(0, "dump-symtab", "prints the symbol table; `nm` does"),
	REFUSED('f', "count-filter", "hides rows with few samples; -E limits the rows"),
	REFUSED('H', "hierarchy",
		"nests the columns; press s to save, and use `sonde report --hierarchy`"),
	REFUSED('n', "show-nr-samples",
		"adds a column of counts; press s to save, and use `sonde report -n`"),
	REFUSED('w', "column-widths", "fixes the widths of the columns; leave it out"),
	REFUSED(0, "branch-history", "adds the last branches to stacks"),
	REFUSED(0, "fields", "chooses the columns; use --sort"),
	REFUSED(0, "force", "skips checks of ownership; leave it out"),
	REFUSED(0, "group-sort-idx",
		"orders by one event of a group; the key e shows the next event"),
	REFUSED(0, "ignore-callees", "cuts stacks at a function; Enter shows a function's callers"),
	REFUSED(0, "max-stack", "cuts stacks at a depth; --call-graph dwarf,BYTES limits the copy"),
	REFUSED(0, "overwrite",
		"drops old samples when the buffers are full; Sonde lowers the rate, so leave it "
		"out"),
	REFUSED(0, "percent-limit", "hides small rows; -E limits the rows"),
	REFUSED(0, "percentage", "chooses what filtered shares are of; leave it out"),
	REFUSED(0, "prefix", "moves the paths of source files"),
	REFUSED(0, "prefix-strip", "shortens the paths of source files"),
	REFUSED(0, "raw-trace", "shows tracepoints' fields; use `sonde record` and `sonde script`"),
	REFUSED(0, "show-total-period",
		"adds a column of periods; press s to save, and use `sonde report`"),
	REFUSED(0, "switch-off", "stops at an event; Space pauses"),
	REFUSED(0, "switch-on", "starts at an event; Space pauses"),
	REFUSED(0, "sym-annotate", "annotates a function from the start; press a on its row"),
	{ 0 },
};

struct option_group perf_top_refusals(void)
{
	return refused_options(top_refusals);
}

static const struct option_spec list_refusals[] = {
	REFUSED('d', "desc", "describes each event; Sonde has only their names"),
	REFUSED('v', "long-desc", "describes each event; Sonde has only their names"),
	REFUSED('j', "json", "prints JSON; the first word of each line is an event"),
	REFUSED(0, "cputype", "keeps to one kind of core; give a pattern, such as 'cpu_core/*'"),
	REFUSED(0, "unit", "keeps to one PMU; give a pattern, such as 'msr/*'"),
	REFUSED(0, "debug", "adds debugging output; leave it out"),
	REFUSED(0, "deprecated",
		"adds the outdated events of a CPU model's table; Sonde has no such tables"),
	REFUSED(0, "details",
		"shows each event's codes; /sys/bus/event_source/devices has those of PMUs"),
	REFUSED(0, "raw-dump", "prints only the names; the first word of each line is an event"),
	{ 0 },
};

struct option_group perf_list_refusals(void)
{
	return refused_options(list_refusals);
}

static struct error *apply_default(void *context, int id, const char *value)
{
	(void)context;
	if (id == 'k' && !TEXT_IS_ANY(value, "mono", "monotonic", "CLOCK_MONOTONIC", "1"))
		return option_refuse(
			"-k (--clockid) with another clock than mono",
			"chooses the samples' clock; Sonde's is always CLOCK_MONOTONIC");
	return id == 'z' && value
		       ? option_refuse("-z (--compression-level) with a level",
				       "sets how hard to compress; give -z alone, or leave it out")
		       : NULL;
}

static bool is_level(const char *word)
{
	return *word && !word[strspn(word, "0123456789")];
}

static struct option_group defaults(const struct option_spec *specs)
{
	return (struct option_group){ .specs = specs, .apply = apply_default };
}

struct option_group perf_record_defaults(void)
{
	static const struct option_spec specs[] = {
		{ 'k', "clockid", "CLOCK", NULL, NULL },
		{ 'N', "no-buildid-cache", NULL, NULL, NULL },
		{ 'P', "period", NULL, NULL, NULL },
		{ 'R', "raw-samples", NULL, NULL, NULL },
		{ 'T', "timestamp", NULL, NULL, NULL },
		{ 'z', "compression-level", "LEVEL", NULL, is_level },
		{ LONG_ONLY, "no-bpf-event", NULL, NULL, NULL },
		{ LONG_ONLY, "sample-cpu", NULL, NULL, NULL },
		{ 0 },
	};

	return defaults(specs);
}

struct option_group perf_stat_defaults(void)
{
	static const struct option_spec specs[] = {
		{ LONG_ONLY, "no-big-num", NULL, NULL, NULL },
		{ LONG_ONLY, "scale", NULL, NULL, NULL },
		{ 0 },
	};

	return defaults(specs);
}

struct option_group perf_top_defaults(void)
{
	static const struct option_spec specs[] = {
		{ 'z', "zero", NULL, NULL, NULL },
		{ LONG_ONLY, "no-bpf-event", NULL, NULL, NULL },
		{ 0 },
	};

	return defaults(specs);
}

struct option_group perf_list_defaults(void)
{
	static const struct option_spec specs[] = {
		{ LONG_ONLY, "no-desc", NULL, NULL, NULL },
		{ 0 },
	};

	return defaults(specs);
}
