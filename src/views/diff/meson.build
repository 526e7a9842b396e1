sources += files(
  'diff.c',
)
