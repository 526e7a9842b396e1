#include "dtrace/syntax/macros.h"

#include <unistd.h>

static const char *argument(struct d_script *script, const char *at, size_t index, bool is_text)
{
	if (index < script->arguments.count) {
		script->is_argument_used.items[index] = true;
		return script->arguments.items[index];
	}
	if (!script->options.has_default_arguments)
		d_fail(script, at,
		       "macro argument $%zu is not defined; give it after the options, or add -x "
		       "defaultargs",
		       index);
	return is_text ? "" : "0";
}

static const char *named_macro(struct d_script *script, const char *at, const char *name)
{
	const struct {
		const char *name;
		long value;
	} macros[] = {
		{ "target", script->target }, { "pid", getpid() },  { "ppid", getppid() },
		{ "pgid", getpgrp() },	      { "sid", getsid(0) }, { "uid", getuid() },
		{ "euid", geteuid() },	      { "gid", getgid() },  { "egid", getegid() },
	};

	for (size_t i = 0; i < COUNT_OF(macros); i++) {
		if (!strcmp(macros[i].name, name))
			return d_format_text(script, "%ld", macros[i].value);
	}
	d_fail(script, at, "there is no macro variable $%s; use $1, $$1, $target or $pid", name);
}

const char *d_take_macro(struct d_script *script, const char **text, const char *at)
{
	bool is_text = (*text)[1] == '$';
	const char *name = *text + 1 + is_text;
	size_t digits = strspn(name, "0123456789");
	size_t length = digits ? digits : strspn(name, "abcdefghijklmnopqrstuvwxyz_");

	*text = name + length;
	if (digits)
		return argument(script, at, strtoull(name, NULL, 10), is_text);
	return named_macro(script, at, arena_copy_text(&script->arena, name, length));
}

const char *d_expand_macros(struct d_script *script, const char *text, size_t length)
{
	const char *end = text + length;
	const char *result = "";

	for (const char *macro; (macro = memchr(text, '$', (size_t)(end - text)));) {
		result = d_format_text(script, "%s%.*s", result, (int)(macro - text), text);
		text = macro;
		result = d_format_text(script, "%s%s", result, d_take_macro(script, &text, macro));
	}
	return d_format_text(script, "%s%.*s", result, (int)(end - text), text);
}
