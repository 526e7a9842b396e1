/* The tables and parsers of the flags that perf's report, script, diff and annotate share. */
#include "cli/perf_report_flags.h"

#include "base/parse.h"

enum {
	OPTION_TIME = LONG_ONLY,
};

static const struct option_spec time_specs[] = {
	{ OPTION_TIME, "time", "FROM,TO",
	  "only these seconds from the start, timestamps, or 10%-30%", NULL },
	{ 0 },
};

static struct error *apply_time(void *context, int id, const char *value)
{
	struct profile_reader *reader = context;

	(void)id;
	return perf_time_parse(&reader->time, &reader->filter, value);
}

struct option_group perf_time_options(struct profile_reader *reader)
{
	return (struct option_group){ "Filters", time_specs, apply_time, reader };
}

/* Not another option, nor the rest of a cluster of perf script's letters. */
static bool is_library(const char *word)
{
	return *word != '-' && word[strspn(word, "adDfGILlv")];
}

static const struct option_spec script_letter_specs[] = {
	{ 'd', NULL, "FILE,...", NULL, is_library },
	{ 0 },
};

static struct error *apply_script_letter(void *filter, int id, const char *value)
{
	return value ? filter_option(filter, id, value)
		     : option_refuse("-d (--debug-mode)",
				     "checks the order of the samples; here -d FILE is --dsos");
}

struct option_group perf_script_letters(struct filter *filter)
{
	return (struct option_group){ NULL, script_letter_specs, apply_script_letter, filter };
}

static const struct option_spec refused[] = {
	REFUSED('D', "dump-raw-trace", "dumps the raw records; `sonde script` prints the samples"),
	REFUSED('v', "verbose", "adds debugging output; leave it out"),
	REFUSED('m', "modules", "loads the symbols of kernel modules; leave it out"),
	REFUSED('I', "show-info",
		"adds the CPU topology to the header; `sonde report --header` "
		"prints what is known"),
	REFUSED(0, "demangle", "demangles names, as Sonde always does; leave it out"),
	REFUSED(0, "no-demangle", "leaves names mangled; Sonde always demangles them"),
	REFUSED(0, "addr2line-style", "chooses how lines are found; Sonde reads DWARF itself"),
	REFUSED(0, "unwind-style", "chooses the unwinder; Sonde has one"),
	REFUSED(0, "prefix", "moves the paths of source files; put them under --symfs"),
	REFUSED(0, "prefix-strip", "shortens the paths of source files; put them under --symfs"),
	REFUSED(0, "full-source-path", "shows whole paths; Sonde shows what tells files apart"),
	REFUSED(0, "max-stack", "cuts stacks at a depth; Sonde reads them whole"),
	REFUSED(0, "itrace", "decodes a hardware trace, such as Intel PT"),
	REFUSED(0, "switch-on", "starts at an event; give its time to --time"),
	REFUSED(0, "switch-off", "stops at an event; give its time to --time"),
	REFUSED(0, "group", "shows the events of a group side by side; Sonde shows one at a time"),
	REFUSED(0, "skip-empty", "hides events without samples; leave it out"),
	REFUSED(0, "percentage",
		"chooses what filtered shares are of; here -d and -S keep them "
		"absolute, and the other filters make them relative"),
	REFUSED(0, "percent-type",
		"chooses what an instruction's share is of; here it is always "
		"local-period"),
	REFUSED(0, "stdio-color", "colours plain text; Sonde's has no colours, so leave it out"),
	REFUSED(0, "gtk", "opens a window; `sonde view` makes a page for a web browser"),
	{ 0 },
};

struct option_group perf_report_refusals(void)
{
	return refused_options(refused);
}

static const struct option_spec viewing_refusals[] = {
	REFUSED(0, "kallsyms", "names a copy of /proc/kallsyms; give the kernel with --vmlinux"),
	REFUSED(0, "ignore-vmlinux", "keeps the kernel's image from being read; leave it out"),
	REFUSED(0, "demangle-kernel", "demangles the kernel's names; leave it out"),
	REFUSED(0, "addr2line", "names the program that finds lines; Sonde reads DWARF itself"),
	REFUSED(0, "objdump", "names the disassembler; Sonde has its own"),
	REFUSED(0, "stitch-lbr", "joins the stacks of last branch records"),
	REFUSED(0, "show-on-off-events", "shows the events of --switch-on and --switch-off"),
	REFUSED(0, "asm-raw", "shows each instruction's bytes; `objdump -d` does"),
	{ 0 },
};

struct option_group perf_viewing_refusals(void)
{
	return refused_options(viewing_refusals);
}

struct error *option_separator(const char *value, const char **separator)
{
	*separator = value;
	return *value && *value != '.'
		       ? NULL
		       : option_wrong("--field-separator", value,
				      "a character other than '.', which stands for it in names");
}

struct error *option_disassembler_style(const char *value, enum syntax *syntax)
{
	*syntax = strcmp(value, "intel") ? SYNTAX_ATT : SYNTAX_INTEL;
	return *syntax == SYNTAX_INTEL || !strcmp(value, "att")
		       ? NULL
		       : option_wrong("--disassembler-style", value,
				      "intel or att; only in perf does it go to objdump");
}

bool is_id_list(const char *word)
{
	CLEANUP(free_pointer_at) id_vector ids = { 0 };

	return parse_id_list(word, HIGHEST_TASK_ID, &ids);
}
