/* Prints the probes that -l lists, and with -v their arguments. */
#include "dtrace/probes.h"
#include "dtrace/providers/provider.h"
#include "dtrace/types.h"

static int compare_probes(const void *left, const void *right)
{
	return COMPARE((*(struct d_probe *const *)left)->id, (*(struct d_probe *const *)right)->id);
}

static void list_arguments(struct d_script *script, const struct d_probe *probe)
{
	for (unsigned i = 0; probe->provider->argument; i++) {
		struct d_argument argument = probe->provider->argument(script, probe, i);

		if (!argument.field && i >= D_ARGUMENT_COUNT)
			return;
		if (!argument.type)
			continue;
		bool is_string = argument.field &&
				 argument.field->kind == TRACEPOINT_DYNAMIC_ARRAY &&
				 argument.type->target->is_character;

		buffer_format(&script->listing, "\targs[%u]: %s%s%s\n", i,
			      is_string ? "string" : d_type_name(script, argument.type),
			      argument.field ? ", or args->" : "",
			      argument.field ? argument.field->name : "");
	}
}

void d_list_probes(struct d_script *script)
{
	vector_sort(&script->probes, compare_probes);
	buffer_format(&script->listing, "%5s %10s %17s %33s %s\n", "ID", "PROVIDER", "MODULE",
		      "FUNCTION", "NAME");
	vector_each(probe, &script->probes) {
		const char *const *names = (*probe)->names;

		buffer_format(&script->listing, "%5u %10s %17s %33s %s\n", (*probe)->id, names[0],
			      names[1], names[2], names[3]);
		if (script->lists_arguments)
			list_arguments(script, *probe);
	}
}
