sources += files(
  'idle_threads.c',
  'on_cpu_time.c',
  'wait_ranking.c',
  'wall_time.c',
  'wall_time_stacks.c',
)
