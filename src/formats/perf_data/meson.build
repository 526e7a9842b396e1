sources += files(
  'deferred_chains.c',
  'folder.c',
  'metadata.c',
  'reader.c',
  'record_list.c',
  'replay.c',
  'tracing_data.c',
)
