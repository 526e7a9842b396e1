/* `sonde doctor`: prints what this kernel and user allow. doctor/doctor.c has the checks. */
#include "doctor/doctor.h"
#include "base/output.h"
#include "cli/commands.h"
#include "cli/options.h"

struct error *command_doctor(char **argv, int *status)
{
	struct command_line line = {
		.usage = "sonde doctor",
		.summary = "Shows what this kernel and user allow, and the fix for each thing "
			   "missing.\nIt exits with 1 if Sonde cannot record at all.",
	};
	LOCAL_OUTPUT(output);

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	TRY(output_init(&output, "-", OUTPUT_SHARED));
	*status = !doctor_examine(&output.pending);
	return output_flush(&output);
}
