/*
 * Runs the D compiler's stages in order: pragmas, parser, probe matching, checker, code generator.
 */
#include "base/embedded.h"
#include "dtrace/check/check.h"
#include "dtrace/generate/generate.h"
#include "dtrace/probes.h"
#include "dtrace/syntax/directives.h"
#include "dtrace/syntax/parser.h"
#include "dtrace/types.h"

static void check_arguments_are_used(struct d_script *script)
{
	for (size_t i = 1; i < script->arguments.count; i++) {
		if (!script->is_argument_used.items[i] && !script->options.allows_unused_arguments)
			d_fail(script, NULL,
			       "extraneous argument '%s' ($%zu is not referenced); leave it out, "
			       "or "
			       "add -x argref",
			       script->arguments.items[i], i);
	}
}

static void run_stages(struct d_script *script)
{
	script->prelude = (struct d_source){ .title = "Sonde's prelude",
					     .path = "prelude.d",
					     .text = (const char *)embedded_prelude_d.data,
					     .is_prelude = true };
	for (size_t i = 0; i < script->arguments.count; i++)
		d_push(script, &script->is_argument_used, false);
	/* Options such as strsize apply to all of a script, wherever they stand. */
	vector_each(source, &script->sources)
		d_apply_directives(script, *source);
	vector_each(setting, &script->settings)
		d_fail_with(script, NULL, d_options_set(&script->options, *setting, false));
	d_make_basic_types(script);
	d_parse(script, &script->prelude);
	vector_each(source, &script->sources)
		d_parse(script, *source);
	d_match_probes(script);
	if (script->lists_probes) {
		d_list_probes(script);
		return;
	}
	check_arguments_are_used(script);
	d_check(script);
	d_generate(script);
}

struct error *d_compile(struct d_script *script)
{
	if (!setjmp(script->escape))
		run_stages(script);
	return TAKE(script->error);
}
