sources += files(
  'analysis.c',
  'analyzer.c',
  'events.c',
  'findings.c',
  'functions.c',
  'io.c',
  'latency.c',
  'locks.c',
  'memory.c',
  'schedule.c',
  'scheduler.c',
  'system_calls.c',
)
