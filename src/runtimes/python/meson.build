# Also named: cpython pypy gil __init__.py
sources += files(
  'frames.c',
  'generated_layouts.c',
  'interpreter.c',
  'lines.c',
  'objects.c',
  'python.c',
  'roles.c',
)
bpf_hooks = ['capture']
