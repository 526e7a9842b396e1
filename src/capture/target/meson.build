sources += files(
  'child.c',
  'target.c',
  'target_monitor.c',
  'target_probes.c',
  'target_run.c',
)
