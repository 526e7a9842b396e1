/* Folded stacks: "thread;outermost;...;innermost COUNT", one line for each distinct stack. */
#pragma once

#include "base/output.h"
#include "views/call_tree.h"

/* The tree must have been made for folding. */
void fold_write(const struct call_tree *tree, unsigned decimals, struct output *output);
