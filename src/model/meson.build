sources += files(
  'collector.c',
  'counts.c',
  'labels.c',
  'not_sampled.c',
  'open_waits.c',
  'payload.c',
  'profile.c',
  'profile_copy.c',
  'roles.c',
  'stack_builder.c',
  'strings.c',
  'wait.c',
)

subdir('identity')
subdir('timeline')
subdir('trace')
