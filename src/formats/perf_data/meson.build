sources += files(
  'deferred_callchains.c',
  'folder.c',
  'metadata.c',
  'ordered_records.c',
  'reader.c',
  'replay.c',
  'tracing_data.c',
)
