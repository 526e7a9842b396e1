/*
 * Creates and removes directories for the user. They are private, and under sudo belong to the
 * user.
 */
#pragma once

/*
 * Opens a directory, creating it as `mkdir -p` would, by the rules of base/trust.h. -1 sets errno.
 */
int folder_make(const char *path);
/* Creates and opens a directory. It fails with EEXIST if the name is taken. */
int folder_make_new(int above, const char *name);
/* A private file, open for writing. It too fails with EEXIST if the name is taken. */
int folder_create_file(int folder, const char *name);
/* Removes a directory recursively. It follows no link. */
void folder_remove(const char *path);
