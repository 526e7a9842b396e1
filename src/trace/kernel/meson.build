sources += files(
  'events.c',
  'perf_events.c',
  'source.c',
  'system_calls.c',
)
