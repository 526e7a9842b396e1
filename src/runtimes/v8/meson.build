sources += files(
  'node_flags.c',
)
