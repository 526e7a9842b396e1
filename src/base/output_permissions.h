/*
 * The permissions of output files: only those who may read every input of this run may read them.
 *
 * The inputs' readers are kept in one process-wide set, which no command has to pass on.
 * base/input.c adds each input, base/output.c applies the set as it publishes a file, and a run
 * that has added no input writes privately. So what a new command forgets errs on the private side.
 * Only the main thread uses the set.
 */
#pragma once

/* An open file, or a folder with all that is in it. A pipe's source is unknown, and so private. */
void output_permissions_add_file(int fd);
/* Data from running processes or the kernel makes the outputs private. */
void output_permissions_add_live(void);

/* Opens up a new file of mode 0600 in `folder`, as far as the umask and the inputs allow. */
void output_permissions_apply(int fd, int folder);
