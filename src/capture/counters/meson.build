sources += files(
  'count_rows.c',
  'counter_set.c',
  'counters.c',
  'thread_counters.c',
  'thread_listing.c',
)
