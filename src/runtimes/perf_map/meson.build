# Also named: jitdump
sources += files(
  'jit_names.c',
  'jitdump.c',
  'perf_map.c',
  'remote_jitdump.c',
  'runtime.c',
)
