sources += files(
  'annotation.c',
  'annotation_parts.c',
  'source_age.c',
  'source_files.c',
)
