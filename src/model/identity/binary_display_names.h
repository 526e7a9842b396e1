/* Gives each binary and script of a set the shortest display name that tells it from the others. */
#pragma once

#include "model/identity/function_set.h"

void binary_display_names_assign(struct function_set *set);
