sources += files(
  'call_tree.c',
  'caller.c',
  'command_names.c',
  'counter_metrics.c',
  'coverage.c',
  'filter.c',
  'frames.c',
  'function_match.c',
  'idle_threads.c',
  'on_cpu_time.c',
  'profile_diff.c',
  'report_entries.c',
  'sample_window.c',
  'schedule.c',
  'sort_keys.c',
  'stack_counts.c',
  'target_name.c',
  'wait_ranking.c',
  'wall_time.c',
  'wall_time_stacks.c',
)

subdir('timeline')
subdir('trace')
