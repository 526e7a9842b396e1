/* The files that a program makes in its user's runtime folder. It keeps none of them open. */
#pragma once

#include "trace/system.h"

#define FILE_NAME_SIZE 64

/* Notes where the folders are, which a later change of the environment does not move. */
void folder_locate(void);
/* NULL if the folder cannot be used. */
const struct control *folder_map_control(void);

/* A file that is being made under a hidden name. Whatever maps it holds its lock. */
struct new_file {
	int folder;
	int fd;
	char name[FILE_NAME_SIZE];
};

/* Call new_file_deinit() even after a failure. The name starts with `prefix`. */
bool new_file_init(struct new_file *file, const char *folder, const char *prefix, size_t size);
void new_file_deinit(struct new_file *file);
bool new_file_publish(struct new_file *file);

/* Lets `sonde trace list` see the catalog, in place of any earlier one. */
void folder_announce(const uint8_t *catalog, size_t size);
void folder_withdraw(void);
