sources += files(
  'thread_dump.c',
)
