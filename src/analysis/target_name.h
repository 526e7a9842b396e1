/*
 * The name of a recording's target, for the title of a flame graph, a page or an export. Such files
 * are shared, so the name leaves out the command's arguments.
 */
#pragma once

/*
 * `target` is a METADATA_TARGET. Of a command it gives the program, and an interpreter's script,
 * module or main class. NULL gives NULL. The caller frees it.
 */
char *target_name(const char *target);
