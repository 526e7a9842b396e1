/*
 * What the model and the analyses need to know of the system's own libraries. Each function takes
 * a path or a file's name. runtimes/native/libraries.c defines them, and has the names.
 */
#pragma once

#include "base/common.h"

bool library_is_dynamic_loader(const char *path);
bool library_is_vdso(const char *path);
/* The distribution's package that has its debug data, or NULL if that is unknown. */
const char *library_debug_package(const char *path);
