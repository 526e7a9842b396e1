sources += files(
  'nesting.c',
  'trace_event.c',
)
