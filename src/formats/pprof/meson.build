sources += files(
  'reader.c',
  'writer.c',
)
