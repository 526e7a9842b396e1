sources += files(
  'caller.c',
  'command_names.c',
  'counter_metrics.c',
  'coverage.c',
  'cpu_load.c',
  'filter.c',
  'frames.c',
  'function_match.c',
  'notes.c',
  'profile_diff.c',
  'sample_window.c',
  'spike_growth.c',
  'stack_counts.c',
  'target_name.c',
)

subdir('annotate')
subdir('call_graph')
subdir('off_cpu')
subdir('report')
subdir('timeline')
subdir('trace')
