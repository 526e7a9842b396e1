sources += files(
  'node_flags.c',
  'v8.c',
)
