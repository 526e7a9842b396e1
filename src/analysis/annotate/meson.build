sources += files(
  'code_parts.c',
  'source_age.c',
  'source_files.c',
)
