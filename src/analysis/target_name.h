/* What a picture, a page or an export calls its target. They are sent on, so it has no arguments.
 */
#pragma once

/*
 * `target` is a METADATA_TARGET. Of a command it gives the program, and an interpreter's script,
 * module or main class. NULL gives NULL. The caller frees it.
 */
char *target_name(const char *target);
