sources += files(
  'push_client.c',
  'push_intervals.c',
  'push_queue.c',
  'push_thread.c',
)
