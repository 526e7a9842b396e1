sources += files(
  'activity.c',
  'builder.c',
  'loaded_input.c',
  'reduction.c',
  'stack_copier.c',
  'traced.c',
)
