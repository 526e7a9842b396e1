sources += files(
  'lanes.c',
  'pruning.c',
  'timeline.c',
  'weights.c',
)
