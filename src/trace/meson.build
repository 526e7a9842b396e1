sources += files(
  'catalog.c',
  'config.c',
  'contexts.c',
  'counters.c',
  'filter_compiler.c',
  'listing.c',
  'log_levels.c',
  'loss_report.c',
  'own_session.c',
  'plans.c',
  'preload_helpers.c',
  'programs.c',
  'rules.c',
  'rundir.c',
  'sessions.c',
  'stale_files.c',
  'trace_folder.c',
  'traced_run.c',
  'untraced.c',
  'viewing.c',
)

subdir('drainer')
subdir('kernel')
