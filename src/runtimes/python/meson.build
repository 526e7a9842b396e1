# Also named: cpython pypy
sources += files(
  'frames.c',
  'interpreter.c',
  'layouts.c',
  'lines.c',
  'objects.c',
  'python.c',
  'roles.c',
)
bpf_hooks = ['capture']
