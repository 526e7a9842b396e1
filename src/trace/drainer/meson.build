sources += files(
  'active_session.c',
  'channel_sink.c',
  'checkpoint.c',
  'chunk_decoder.c',
  'clock_watch.c',
  'cycle_clock.c',
  'drainer.c',
  'pool_reader.c',
  'reclaim.c',
  'thread_ids.c',
  'user_source.c',
)
