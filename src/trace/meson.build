sources += files(
  'catalog.c',
  'config.c',
  'contexts.c',
  'filter_compiler.c',
  'find_trace.c',
  'listing.c',
  'log_levels.c',
  'loss_report.c',
  'pool_counters.c',
  'preload_helpers.c',
  'program_listing.c',
  'rule_table.c',
  'rules.c',
  'rundir.c',
  'sessions.c',
  'stale_files.c',
  'trace_folder.c',
  'traced_run.c',
  'transient_session.c',
  'untraced.c',
  'view.c',
)

subdir('drainer')
subdir('kernel')
