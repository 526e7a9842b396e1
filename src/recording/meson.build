sources += files(
  'blocks.c',
  'embedded_files.c',
  'reader.c',
  'writer.c',
)
