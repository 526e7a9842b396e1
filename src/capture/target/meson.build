sources += files(
  'child.c',
  'run.c',
  'target.c',
  'target_monitor.c',
  'target_probes.c',
)
