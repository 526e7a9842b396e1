sources += files(
  'cpu_account.c',
  'cpu_times.c',
  'polled_usage.c',
  'remarks.c',
  'sched_times.c',
  'switch_times.c',
)
