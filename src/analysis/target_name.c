/*
 * Only a program's own grammar says which word is its script: in `ruby -I lib app.rb` the third,
 * in `ruby -e CODE TOKEN` none. So each launcher lists the options that are known to leave that
 * word where it is. Any other option ends the search, and the launcher alone is named. Options that
 * supply the code themselves, such as -c and -e, need no entry for that reason.
 */
#include "analysis/target_name.h"

#include <ctype.h>
#include <fnmatch.h>
#include <regex.h>
#include <string.h>

#include "base/memory.h"
#include "base/parse.h"
#include "base/text.h"
#include "model/language.h"

#define DIGITS "0123456789"
/* How target_describe() begins for all that is no command. */
#define RUNNING_TARGET                                                                             \
	"^((process|thread) [0-9]+( \\(|, | and (its|their) [0-9]+ descendant|$)|user [^ ']+ \\(|" \
	"(CPU [0-9]+|cgroup [^ '-][^ ']*|the whole machine)(, |$))"

/* Those that are not in the table of runtimes. */
static const struct launcher launchers[] = {
	{ "perl" LAUNCHER_VERSION, .kind = LAUNCHER_INTERPRETER,
	  .letters = DIGITS "alnpsStTUwWXC::F::i::I:m::M::" },
	{ "ruby" LAUNCHER_VERSION, .kind = LAUNCHER_INTERPRETER,
	  .letters = DIGITS "adlnpsSvwWC:E:I:r:",
	  .flags = "--jit --yjit --enable[-=]* --disable[-=]*" },
	{ "php" LAUNCHER_VERSION, .kind = LAUNCHER_INTERPRETER,
	  .letters = "nqfc:d:", .has_arguments_after_dashes = true },
	{ "sh bash dash ksh zsh", .kind = LAUNCHER_INTERPRETER,
	  .letters = "aefluvxEo:", .flags = "--login --noprofile --norc --posix" },
	{ "env", .kind = LAUNCHER_WRAPPER, .letters = "ivC:u:", .flags = "- --ignore-environment",
	  .valued = "--chdir --unset", .takes_settings = true },
	{ "sudo", .kind = LAUNCHER_WRAPPER,
	  .letters = "EHinPsg:u:D:", .flags = "--preserve-env --preserve-env=*",
	  .valued = "--user --group", .takes_settings = true },
	{ "timeout", .kind = LAUNCHER_WRAPPER,
	  .letters = "vk:s:", .flags = "--foreground --preserve-status",
	  .valued = "--kill-after --signal", .takes_number = true },
	{ "taskset", .kind = LAUNCHER_WRAPPER, .letters = "ac", .flags = "--cpu-list",
	  .takes_number = true },
	{ "chrt", .kind = LAUNCHER_WRAPPER, .letters = "bfior", .takes_number = true },
	{ "nice", .kind = LAUNCHER_WRAPPER, .letters = DIGITS "n:", .valued = "--adjustment" },
	{ "ionice", .kind = LAUNCHER_WRAPPER, .letters = "tc:n:" },
	{ "numactl", .kind = LAUNCHER_WRAPPER, .letters = "lC:i:m:N:", .flags = "--localalloc",
	  .valued = "--cpunodebind --interleave --membind --physcpubind" },
	{ "setpriv", .kind = LAUNCHER_WRAPPER, .letters = "", .flags = "--*-groups --no-new-privs",
	  .valued = "--re[ug]id --groups --*-caps" },
	{ "stdbuf", .kind = LAUNCHER_WRAPPER, .letters = "e:i:o:" },
	{ "time", .kind = LAUNCHER_WRAPPER, .letters = "apvf:o:" },
	{ "nohup", .kind = LAUNCHER_WRAPPER, .letters = "" },
	{ "setsid", .kind = LAUNCHER_WRAPPER, .letters = "cfw" },
	/* perf.data holds perf's own command line. */
	{ "perf perf_" LAUNCHER_VERSION, .kind = LAUNCHER_WRAPPER,
	  .letters = "abBdginNPqRsTvWc:C:D:e:F:G:j:k:m:o:p:r:t:u:I::S::z::",
	  .flags = "--*=* --all-* --buildid-* --no-* --off-cpu --per-thread --quiet --sample-cpu "
		   "--switch-events --switch-output --threads --timestamp --namespaces --kcore",
	  .valued = "--call-graph --cgroup --clockid --count --cpu --delay --event --filter --freq "
		    "--mmap-pages --output --pid --tid --uid",
	  .subcommand = "record" },
};

static bool matches_any(const char *word, const char *patterns)
{
	AUTO_FREE char *copy = string_copy(patterns ? patterns : "");

	for (char *rest = copy, *pattern; (pattern = strsep(&rest, " "));) {
		if (*pattern && !fnmatch(pattern, word, FNM_EXTMATCH))
			return true;
	}
	return false;
}

static const struct launcher *find_launcher(const char *program)
{
	for (size_t i = 0; language_at(i); i++) {
		const struct launcher *launcher = language_at(i)->launcher;

		if (launcher && matches_any(text_base_name(program), launcher->programs))
			return launcher;
	}
	for (size_t i = 0; i < COUNT_OF(launchers); i++) {
		if (matches_any(text_base_name(program), launchers[i].programs))
			return &launchers[i];
	}
	return NULL;
}

/* What a launcher is to run. */
struct operand {
	const char *option; /* such as "-jar", or NULL */
	const char *name;   /* NULL if it is in doubt */
	char **words;	    /* from the name on */
};

/* Returns how many words a cluster such as -uXdev takes, or 0 to end the search. */
static size_t measure_letters(const struct launcher *launcher, char **words,
			      struct operand *operand)
{
	/* Perl finds further options after a space. */
	if (strpbrk(*words, " \t\n"))
		return 0;
	for (const char *letter = *words + 1; *letter; letter++) {
		const char *known = *letter == ':' ? NULL : strchr(launcher->letters, *letter);

		if (!known)
			return 0;
		if (*letter == launcher->module_letter) {
			*operand =
				(struct operand){ "-m", .name = letter[1] ? letter + 1 : words[1] };
			return 0;
		}
		if (known[1] == ':')
			return letter[1] || known[2] == ':' ? 1 : 2;
	}
	return (*words)[1] ? 1 : 0;
}

/* The same for any option. */
static size_t measure_option(const struct launcher *launcher, char **words, struct operand *operand)
{
	AUTO_FREE char *key = string_format("%.*s", (int)strcspn(*words, "="), *words);

	if (matches_any(*words, launcher->shown)) {
		operand->option = *words;
		return 1;
	}
	if (matches_any(*words, launcher->flags))
		return 1;
	if (matches_any(key, launcher->valued))
		return strchr(*words, '=') ? 1 : 2;
	return measure_letters(launcher, words, operand);
}

static struct operand find_operand(const struct launcher *launcher, char **words)
{
	struct operand operand = { 0 };

	while (*words && **words == '-' && strcmp(*words, "--") != 0) {
		size_t count = measure_option(launcher, words, &operand);

		if (!count || !words[count - 1])
			return operand;
		words += count;
	}
	words += *words && !strcmp(*words, "--") && !launcher->has_arguments_after_dashes;
	if (launcher->takes_number && (!*words || !isdigit((unsigned char)**words++)))
		return operand;
	while (launcher->takes_settings && *words && **words != '/' && strchr(*words, '='))
		words++;
	return (struct operand){ operand.option, *words, words };
}

/* Not an option, a file of options such as @FILE, a setting, a URL or code. */
static bool may_be_name(const char *word)
{
	return word && *word && !strchr("-+@", *word) && !strpbrk(word, "=:;$\n");
}

static void append_word(struct buffer *name, const char *word)
{
	if (name->size)
		buffer_append_byte(name, ' ');
	text_append_shell_word(name, word);
}

/* Returns the command that it wraps, or NULL. */
static char **append_program(struct buffer *name, char **words)
{
	const struct launcher *launcher = find_launcher(*words);
	const char *subcommand = launcher ? launcher->subcommand : NULL;
	struct operand operand = { 0 };

	if (subcommand && words[1] && !strcmp(words[1], subcommand)) {
		append_word(name, *words);
		append_word(name, subcommand);
		operand = find_operand(launcher, words + 2);
		return may_be_name(operand.name) ? operand.words : NULL;
	}
	if (launcher && !subcommand)
		operand = find_operand(launcher, words + 1);
	if (!launcher || !may_be_name(operand.name)) {
		append_word(name, *words);
		return NULL;
	}
	if (launcher->kind == LAUNCHER_WRAPPER)
		return operand.words;
	append_word(name, *words);
	if (operand.option)
		append_word(name, operand.option);
	append_word(name, operand.name);
	return NULL;
}

static bool is_running_target(const char *target)
{
	regex_t pattern;

	if (regcomp(&pattern, RUNNING_TARGET, REG_EXTENDED | REG_NOSUB))
		return false;
	bool matches = !regexec(&pattern, target, 0, NULL, 0);

	regfree(&pattern);
	return matches;
}

char *target_name(const char *target)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	LOCAL_BUFFER(name);
	char **words;

	if (!target)
		return NULL;
	if (is_running_target(target))
		return string_copy(target);
	if (!parse_words(target, &arena, &words) || !*words)
		return NULL;
	while (words)
		words = append_program(&name, words);
	return string_copy(buffer_text(&name));
}
