sources += files(
  'text_table.c',
)

subdir('annotate')
subdir('diff')
subdir('dump')
subdir('findings')
subdir('flame')
subdir('html')
subdir('report')
subdir('script')
subdir('stat')
subdir('tui')
