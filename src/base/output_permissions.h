/*
 * Who may read what Sonde writes: only those who may read all that this run has taken in.
 *
 * The account is the process's, and no command passes it on. base/input.c adds each input,
 * base/output.c asks as it publishes, and a run that has added nothing writes privately. So what a
 * new command forgets errs on the private side. Only the main thread uses it.
 */
#pragma once

/* An open file, or a folder with all that is in it. A pipe's source is unknown, and so private. */
void output_permissions_add_file(int fd);
/* What is taken from running processes or the kernel is private. */
void output_permissions_add_live(void);

/* Opens up a new file of mode 0600 in `folder`, as far as the umask and the inputs allow. */
void output_permissions_apply(int fd, int folder);
