#include "analysis/function_match.h"

#include "base/buffer.h"
#include "base/text.h"
#include "model/identity/short_paths.h"
#include "model/language.h"

#define BINARY_SEPARATOR " in "

/* A function, as the profile has it. */
struct subject {
	const char *name;
	const char *plain_name; /* without type arguments in brackets; NULL if it has none */
	const char *signature;
	const char *file;
	const char *binary;
	uint32_t line;
	const char *scope_separator; /* NULL if the scopes may not be left out */
};

static bool starts_name(const char *wanted, size_t length, const char *name)
{
	return !strncmp(name, wanted, length) &&
	       (strchr("(<", name[length]) || text_starts_with(name + length, " ("));
}

static bool means_name(const char *wanted, size_t length, const struct subject *subject)
{
	const char *separator = subject->scope_separator;
	size_t signature_length = strlen(subject->signature);
	int depth = 0;

	if (length > signature_length &&
	    !strncmp(wanted + length - signature_length, subject->signature, signature_length))
		length -= signature_length;
	if (starts_name(wanted, length, subject->name) ||
	    (subject->plain_name && starts_name(wanted, length, subject->plain_name)))
		return true;
	for (const char *next = subject->name; separator && *next; next++) {
		depth += (*next == '(' || *next == '<') - (*next == ')' || *next == '>');
		if (!depth && *next == *separator && text_starts_with(next, separator) &&
		    starts_name(wanted, length, next + strlen(separator)))
			return true;
	}
	return false;
}

/* FILE or FILE:LINE */
static bool means_place(const char *place, const struct subject *subject)
{
	AUTO_FREE char *with_line = string_format("%s:%u", subject->file, subject->line);

	return path_ends_with(subject->file, place) || path_ends_with(with_line, place);
}

/* `text` ends with the closing parenthesis. */
static bool means_qualifier(const char *text, const struct subject *subject)
{
	AUTO_FREE char *qualifier = string_format("%.*s", (int)strlen(text) - 1, text);

	if (means_place(qualifier, subject) || path_ends_with(subject->binary, qualifier))
		return true;
	for (char *separator = qualifier; (separator = strstr(separator, BINARY_SEPARATOR));
	     separator++) {
		if (!path_ends_with(subject->binary, separator + strlen(BINARY_SEPARATOR)))
			continue;
		*separator = '\0';
		return means_place(qualifier, subject);
	}
	return false;
}

/* "util.(*List[...]).Push" gives "util.(*List).Push". */
static const char *without_type_arguments(const char *name, struct buffer *out)
{
	int depth = 0;

	if (!strchr(name, '['))
		return NULL;
	for (const char *next = name; *next; next++) {
		if (*next == '[' && (depth || (next > name && next[-1] != ' ' && next[1] != ']')))
			depth++;
		else if (!depth)
			buffer_append_byte(out, (uint8_t)*next);
		else if (*next == ']')
			depth--;
	}
	return buffer_text(out);
}

/* In imported text the file is part of the name: "Orders.get (FILE)", or "(FILE:12)". */
static bool names_file_with(const char *name, const char *suffix)
{
	const char *next = text_ends_with(name, ")") ? strstr(name, " (") : NULL;

	while (next && (next = strstr(next, suffix))) {
		next += strlen(suffix);
		if (!strcmp(next, ")") || TEXT_STARTS_WITH_ANY(next, ":", " #"))
			return true;
	}
	return false;
}

static bool reads_as_script(const char *name)
{
	for (size_t i = 0; language_at(i); i++) {
		const char *suffix = language_at(i)->script_suffix;

		if (suffix && names_file_with(name, suffix))
			return true;
	}
	return false;
}

bool function_matches(const char *wanted, const struct profile *profile, module_id module,
		      const struct source_frame *frame)
{
	const struct declaration *declared = &frame->declaration;
	const struct module *binary = &profile->modules.items[module];
	bool is_script = binary->kind == MODULE_SCRIPT;
	struct subject subject = {
		.name = profile_text(profile, frame->function),
		.signature = profile_text(profile, declared->signature),
		.file = profile_text(profile,
				     declared->file && !is_script ? declared->file : frame->file),
		.binary = profile_text(profile, binary->path),
		.line = declared->line,
		.scope_separator = declared->is_local ? "::" : NULL,
	};
	size_t length = strlen(wanted);
	LOCAL_BUFFER(plain_name);

	subject.plain_name = without_type_arguments(subject.name, &plain_name);
	if (is_script || reads_as_script(subject.name))
		subject.scope_separator = ".";
	if (means_name(wanted, length, &subject))
		return true;
	if (!length || wanted[length - 1] != ')')
		return false;
	for (const char *open = wanted; (open = strstr(open, " (")); open++) {
		if (means_name(wanted, (size_t)(open - wanted), &subject) &&
		    means_qualifier(open + strlen(" ("), &subject))
			return true;
	}
	return false;
}
