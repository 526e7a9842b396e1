/* Folded stacks: "thread;outermost;...;innermost COUNT", one line for each distinct stack. */
#pragma once

#include "analysis/call_graph/call_tree.h"
#include "base/output.h"

/* The tree must have been made for folding. */
void fold_write(const struct call_tree *tree, unsigned decimals, struct output *output);
