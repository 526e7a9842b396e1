sources += files(
  'cpu_account.c',
  'cpu_diagnostics.c',
  'polled_usage.c',
  'proc_stat.c',
  'sched_times.c',
  'switch_times.c',
)
