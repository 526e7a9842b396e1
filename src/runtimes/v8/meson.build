# Also named: node.js nodejs
sources += files(
  'node_flags.c',
  'roles.c',
  'v8.c',
)
