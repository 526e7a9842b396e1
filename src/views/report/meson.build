sources += files(
  'report.c',
  'report_table.c',
  'report_tree.c',
  'wait_report.c',
)
