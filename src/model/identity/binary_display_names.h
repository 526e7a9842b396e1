/* Gives each binary and script of a set the shortest label that tells it from the others. */
#pragma once

#include "model/identity/function_set.h"

void binary_labels_assign(struct function_set *set);
