sources += files(
  'notes.c',
  'text_table.c',
)

subdir('annotate')
subdir('findings')
subdir('flame')
subdir('html')
subdir('report')
subdir('script')
subdir('stat')
subdir('tui')
