sources += files(
  'binary_file.c',
  'binary_identity.c',
  'debug_files.c',
  'debuginfod.c',
  'file_version.c',
  'module_files.c',
  'remote_file.c',
)
