/* Folders that Sonde makes for the user. They are private, and under sudo the user's own. */
#pragma once

/* Opens it, making all that is missing on the way, by the rules of base/trust.h. -1 sets errno. */
int folder_make(const char *path);
/* It fails with EEXIST if the name is taken. */
int folder_make_new(int above, const char *name);
/* A private file, open for writing. It too fails with EEXIST if the name is taken. */
int folder_create_file(int folder, const char *name);
/* With all that is in it. It follows no link. */
void folder_remove(const char *path);
