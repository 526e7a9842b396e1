sources += files(
  'diff.c',
  'report.c',
  'report_fields.c',
  'report_table.c',
  'report_tree.c',
  'spike_summary.c',
  'thread_list.c',
  'wait_report.c',
)
