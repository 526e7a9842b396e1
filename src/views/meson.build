sources += files(
  'notes.c',
)

subdir('annotate')
subdir('findings')
subdir('flame')
subdir('html')
subdir('report')
subdir('script')
subdir('stat')
subdir('tui')
