sources += files(
  'script.c',
  'script_fields.c',
  'tracepoint_fields.c',
)
