sources += files(
  'dump.c',
  'embedded_trace.c',
  'recorder.c',
  'stat.c',
  'summary.c',
  'switch_output.c',
  'switch_output_names.c',
  'top.c',
  'trace_filter.c',
)
