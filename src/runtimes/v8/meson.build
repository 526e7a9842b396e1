# Also named: node.js nodejs --perf-basic-prof
sources += files(
  'node_flags.c',
  'roles.c',
  'v8.c',
)
