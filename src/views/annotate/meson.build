sources += files(
  'annotation.c',
)
