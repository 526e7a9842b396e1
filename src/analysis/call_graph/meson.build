sources += files(
  'call_branches.c',
  'call_tree.c',
)
