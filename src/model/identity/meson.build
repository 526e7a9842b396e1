sources += files(
  'binary_display_names.c',
  'function_display_names.c',
  'function_set.c',
  'name_ordinals.c',
  'short_paths.c',
  'thread_identity.c',
)
