/* The option parser, and the --help that it prints from the same tables. */
#include "cli/options.h"

#include <stdio.h>
#include <string.h>

#include "base/embedded.h"
#include "base/parse.h"
#include "base/text.h"

#define HELP_COLUMN 28

struct match {
	const struct option_group *group;
	const struct option_spec *spec;
};

struct parser {
	struct command_line *line;
	const char *command_name;
	char **next;
};

struct option_group refused_options(const struct option_spec *specs)
{
	return (struct option_group){ .specs = specs };
}

static bool is_refused(const struct option_group *group)
{
	return !group->apply;
}

/* By name if one is given, else by letter. */
static struct match find(const struct command_line *line, int letter, const char *name,
			 size_t length)
{
	for (size_t i = 0; i < line->group_count; i++) {
		for (const struct option_spec *spec = line->groups[i].specs; spec->id; spec++) {
			if (name ? spec->name && strlen(spec->name) == length &&
					    !strncmp(spec->name, name, length)
				 : spec->id == letter)
				return (struct match){ &line->groups[i], spec };
		}
	}
	return (struct match){ 0 };
}

/* An earlier row with neither name nor help only adds perf's meaning to a letter. */
static bool keeps_letter(const struct command_line *line, const struct option_spec *spec)
{
	const struct option_spec *first = find(line, spec->id, NULL, 0).spec;

	return first == spec || (!first->name && !first->help);
}

/* Leaves out a letter or a name that an earlier option has taken. */
static void print_option(const struct command_line *line, const struct option_spec *spec)
{
	bool has_letter = spec->id < LONG_ONLY && keeps_letter(line, spec);
	bool has_name = spec->name && find(line, 0, spec->name, strlen(spec->name)).spec == spec;
	int width;

	if (!has_letter && !has_name)
		return;
	width = has_letter ? printf("  -%c%s", spec->id, has_name ? ", " : "") : printf("      ");
	if (has_name)
		width += printf("--%s", spec->name);
	if (spec->value)
		width += printf(spec->is_value ? " [%s]" : " %s", spec->value);
	printf("%*s%s\n", MAX(HELP_COLUMN - width, 2), "", spec->help);
}

/* In examples.txt they follow a line "[COMMAND]", up to a blank line. */
static void print_examples(const char *command_name)
{
	AUTO_FREE char *heading = string_format("[%s]\n", command_name);
	const char *found = strstr((const char *)embedded_examples_txt.data, heading);

	if (!found)
		return;
	printf("\nExamples:\n");
	for (const char *next = found + strlen(heading); *next && *next != '\n';) {
		int length = (int)strcspn(next, "\n");

		printf("  %.*s\n", length, next);
		next += length + (next[length] == '\n');
	}
}

static void print_help(struct command_line *line, const char *command_name)
{
	const char *title = "";

	printf("usage: %s\n\n%s\n", line->usage, line->summary);
	for (size_t i = 0; i < line->group_count; i++) {
		if (is_refused(&line->groups[i]))
			continue;
		if (line->groups[i].title && strcmp(line->groups[i].title, title) != 0) {
			title = line->groups[i].title;
			printf("\n%s:\n", title);
		}
		for (const struct option_spec *spec = line->groups[i].specs; spec->id; spec++) {
			if (spec->help)
				print_option(line, spec);
		}
	}
	print_examples(command_name);
	line->showed_help = true;
}

struct error *option_wrong(const char *option, const char *value, const char *expected)
{
	return error_usage("%s cannot be '%s'; give %s", option, value, expected);
}

struct error *option_refuse(const char *as_typed, const char *meaning)
{
	return error_usage("%s is not supported: in perf it %s", as_typed, meaning);
}

static struct error *refuse(const struct option_spec *spec, const char *as_typed)
{
	AUTO_FREE char *named = spec->name && strcmp(as_typed + 2, spec->name) != 0
					? string_format("%s (--%s)", as_typed, spec->name)
					: string_copy(as_typed);

	return option_refuse(named, spec->help);
}

/* The one option whose name starts with `prefix`, if there is just one. */
static struct match find_abbreviated(const struct command_line *line, const char *prefix)
{
	const char *found = NULL;

	for (size_t i = 0; i < line->group_count; i++) {
		for (const struct option_spec *spec = line->groups[i].specs; spec->id; spec++) {
			if (!spec->name || !text_starts_with(spec->name, prefix))
				continue;
			if (found && strcmp(found, spec->name) != 0)
				return (struct match){ 0 };
			found = spec->name;
		}
	}
	return found ? find(line, 0, found, strlen(found)) : (struct match){ 0 };
}

/*
 * perf also takes the opposite of each long name, and any abbreviation that is unique. An
 * abbreviation that worked here would stop working when a like name is added, so none does.
 */
static struct error *explain_unknown(const struct parser *parser, const char *as_typed)
{
	if (as_typed[1] == '-' && as_typed[2]) {
		const char *name = as_typed + 2;
		AUTO_FREE char *opposite = text_starts_with(name, "no-")
						   ? string_copy(name + strlen("no-"))
						   : string_format("no-%s", name);
		struct match whole = find_abbreviated(parser->line, name);

		if (find(parser->line, 0, opposite, strlen(opposite)).spec)
			return error_usage(
				"%s is not supported: in perf it undoes --%s; give neither",
				as_typed, opposite);
		if (whole.spec && is_refused(whole.group))
			return refuse(whole.spec, as_typed);
		if (whole.spec)
			return error_usage("unknown option %s; if it is short for --%s, write that",
					   as_typed, whole.spec->name);
	}
	return error_usage("unknown option %s; `sonde %s --help` lists the options", as_typed,
			   parser->command_name);
}

/* `attached` is what followed the option in the same word, or NULL. */
static struct error *apply(struct parser *parser, struct match match, const char *as_typed,
			   const char *attached)
{
	const struct option_spec *spec = match.spec;
	const char *value = attached;

	if (!spec)
		return explain_unknown(parser, as_typed);
	if (is_refused(match.group))
		return refuse(spec, as_typed);
	if (!spec->value && value)
		return error_usage("%s takes no value", as_typed);
	if (spec->value && !value && *parser->next &&
	    (!spec->is_value || spec->is_value(*parser->next)))
		value = *parser->next++;
	if (spec->value && !value && !spec->is_value)
		return error_usage("%s needs a value: %s %s", as_typed, as_typed, spec->value);
	return match.group->apply(match.group->context, spec->id, value);
}

static struct error *parse_long(struct parser *parser, const char *word)
{
	size_t length = strcspn(word, "=");
	AUTO_FREE char *as_typed = string_format("%.*s", (int)length, word);

	return apply(parser, find(parser->line, 0, word + 2, length - 2), as_typed,
		     word[length] ? word + length + 1 : NULL);
}

/* Where the value may be left out, a last letter or two are options if they can be, as in -gn. */
static bool is_attached_value(const struct command_line *line, const struct option_spec *spec,
			      const char *rest)
{
	if (!spec->value || !*rest)
		return false;
	return !spec->is_value ||
	       (spec->is_value(rest) && (strlen(rest) > 2 || !find(line, *rest, NULL, 0).spec));
}

static struct error *parse_letters(struct parser *parser, const char *word)
{
	for (const char *letter = word + 1; *letter; letter++) {
		struct match match = find(parser->line, *letter, NULL, 0);
		const char as_typed[] = { '-', *letter, '\0' };
		bool takes_rest =
			match.spec && is_attached_value(parser->line, match.spec, letter + 1);

		TRY(apply(parser, match, as_typed, takes_rest ? letter + 1 : NULL));
		if (takes_rest)
			break;
	}
	return NULL;
}

static struct error *take_operand(struct parser *parser, bool follows_dashes)
{
	struct command_line *line = parser->line;
	const char *word = parser->next[-1];

	if (line->starts_command && line->starts_command(word, follows_dashes))
		line->command = parser->next - 1;
	else if (line->operands)
		vector_push(line->operands, word);
	else if (line->file && !*line->file)
		*line->file = word;
	else if (line->second_file && !*line->second_file)
		*line->second_file = word;
	else
		return error_usage("unexpected argument '%s'; the usage is: %s", word, line->usage);
	return NULL;
}

struct error *options_parse(struct command_line *line, char **argv)
{
	struct parser parser = { line, argv[0], argv + 1 };
	bool follows_dashes = false;

	while (*parser.next && !line->command && !line->showed_help) {
		const char *word = *parser.next++;

		if (follows_dashes || word[0] != '-' || !word[1])
			TRY(take_operand(&parser, follows_dashes));
		else if (!strcmp(word, "--"))
			follows_dashes = true;
		else if (!strcmp(word, "-h") || !strcmp(word, "--help"))
			print_help(line, argv[0]);
		else
			TRY(word[1] == '-' ? parse_long(&parser, word)
					   : parse_letters(&parser, word));
	}
	return NULL;
}

struct error *option_duration(const char *value, uint64_t *nanoseconds)
{
	return parse_duration(value, nanoseconds) && *nanoseconds
		       ? NULL
		       : option_wrong("--duration", value, "seconds, such as 30 or 0.5");
}

bool any_word_starts_command(const char *word, bool follows_dashes)
{
	(void)word;
	(void)follows_dashes;
	return true;
}
