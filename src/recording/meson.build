sources += files(
  'block_reader.c',
  'embedded_files.c',
  'reader.c',
  'recorded_trace.c',
  'role_block.c',
  'writer.c',
)
